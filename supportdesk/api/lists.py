"""The lists of tickets and of proposals. Each joins its resource's router, since a path's methods must share one."""

from datetime import datetime
from typing import Annotated, Any

from django.db.models import BooleanField, ExpressionWrapper
from django.http import HttpResponse
from pydantic import Field

from approvals.models import Draft, DraftState, Origin
from approvals.queries import needing_reply, visible_drafts
from supportdesk.api.calls import Call, Token, newest_first, paged, respond
from supportdesk.api.fields import PROBLEMS, Output, Word
from supportdesk.api.proposals import ProposalOut, proposal_view
from supportdesk.api.proposals import router as proposals_router
from supportdesk.api.tickets import router as tickets_router
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.tenants.access import Permission
from tickets.models import Status
from tickets.queries import access_ticket, tagged, visible_tickets


class ListedTicket(Output):
    ticket_id: str
    ticket_version: int
    status: Status
    needs_reply: bool
    subject: str
    channel: str
    team: str | None
    tags: list[str]
    external_url: str | None
    created_at: datetime
    url: str


class Tickets(Output):
    items: list[ListedTicket]
    next: str | None


class ListedProposal(ProposalOut):
    origin: Origin = Field(description="`proposed` by the agent, `written` or `edited` by a person, or `copied`.")
    follow_up: bool
    created_at: datetime


class Proposals(Output):
    items: list[ListedProposal]
    next: str | None


@tickets_router.get("/tickets", auth=Token(Permission.READ), response={200: Tickets, **PROBLEMS})
def list_tickets(
    request: Call,
    needsReply: Annotated[bool, Word] | None = None,
    status: Annotated[Status, Word] | None = None,
    tag: str = "",
    cursor: str = "",
) -> HttpResponse:
    """Newest first, 100 at a time. Scope: `draft`."""
    tickets = visible_tickets(request.auth).filter(erased_at=None).order_by("-pk")
    if cursor:
        if not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 19):
            raise Invalid("cursor must be the `next` of an earlier page.")
        tickets = tickets.filter(pk__lt=int(cursor))
    if needsReply is not None:
        tickets = tickets.filter(needing_reply() if needsReply else ~needing_reply())
    if status:
        tickets = tickets.filter(status=status)
    if tag.strip():
        tickets = tagged(tickets, tag)
    tickets = tickets.annotate(needs_reply=ExpressionWrapper(needing_reply(), BooleanField()))
    return respond(paged(tickets.defer("context", "summary").prefetch_related("team"), _ticket_view))


def _ticket_view(ticket: Any) -> dict[str, Any]:
    return {
        "ticketId": ticket.external_id,
        "ticketVersion": ticket.revision,
        "status": ticket.status,
        "needsReply": ticket.needs_reply,
        "subject": ticket.subject,
        "channel": ticket.channel,
        "team": ticket.team and ticket.team.name,
        "tags": ticket.tags,
        "externalUrl": ticket.external_url or None,
        "createdAt": ticket.created_at,
        "url": ticket.url,
    }


@proposals_router.get("/proposals", auth=Token(Permission.READ), response={200: Proposals, **PROBLEMS})
def list_proposals(
    request: Call, state: Annotated[DraftState, Word] | None = None, ticketId: str = "", cursor: str = ""
) -> HttpResponse:
    """Every version of every draft, newest first, 100 at a time. Scope: `draft`."""
    visible = visible_drafts(request.auth)
    drafts = newest_first(visible.exclude(body="").prefetch_related("ticket"), cursor, among=visible)
    if state:
        drafts = drafts.filter(state=state)
    if ticketId.strip():
        drafts = drafts.filter(ticket=access_ticket(request.auth, need=Permission.READ, external_id=ticketId.strip()))
    return respond(paged(drafts, _listed_proposal_view))


def _listed_proposal_view(draft: Draft) -> dict[str, Any]:
    return proposal_view(draft) | {
        "origin": draft.origin,
        "followUp": bool(draft.follows_up),
        "createdAt": draft.created_at,
    }
