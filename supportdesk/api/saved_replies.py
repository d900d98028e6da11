from typing import Any

from django.http import HttpResponse
from ninja import Body, Router
from pydantic import Field

from approvals.saved.actions.replies import clean_language, save_reply
from approvals.saved.blanks import blanks_in, fill
from approvals.saved.models import SavedReply
from approvals.saved.queries import best_first, current_replies, replies_for
from supportdesk.api.calls import Answer, Call, Token, perform, respond
from supportdesk.api.fields import PROBLEMS, Input, Output, Text
from supportdesk.core.tenants.access import Permission
from tickets.people import customer_as_told_to
from tickets.queries import access_ticket

router = Router(tags=["Saved replies"], by_alias=True)
BEST_MATCHES = 20


class SavedReplyIn(Input):
    title: Text = Field(description="What it is for. The agent and the reviewers search by this.")
    body: Text = Field(description="Blanks are {customer.name}, {customer.firstName}, {ticket.id} and {context.KEY}.")
    team: Text | None = Field(None, description="Left out, it stays as it is, and a new reply is for every team.")
    language: Text | None = Field(None, description="Such as de. Left out, it stays, or is told from a new text.")


class SavedReplyOut(Output):
    name: str
    version: int
    title: str
    body: str
    blanks: list[str]
    team: str | None
    language: str | None


class SavedReplies(Output):
    items: list[SavedReplyOut]
    next: None


@router.get("/saved-replies", auth=Token(Permission.READ_POLICIES), response={200: SavedReplies, **PROBLEMS})
def list_saved_replies(request: Call, q: str = "", ticketId: str = "", language: str = "") -> HttpResponse:
    """All of them or, with `q`, the 20 that match it best. Scope: `draft` or `manage`.

    With `ticketId`, only those for its team whose blanks it can fill. That needs `draft`.
    """
    actor = request.auth
    ticket = access_ticket(actor, need=Permission.READ, external_id=ticketId.strip()) if ticketId.strip() else None
    replies = replies_for(actor, ticket) if ticket else current_replies(actor)
    if language.strip():
        replies = replies.filter(language__in=[clean_language(language), ""])
    found = best_first(replies, q)
    if ticket:
        customer = customer_as_told_to(actor, ticket)
        found = [each for each in found if not fill(each.body, ticket, customer).empty]
    return respond({"items": list(map(_view, found[:BEST_MATCHES] if q.strip() else found)), "next": None})


@router.put("/saved-replies/{path:name}", auth=Token(Permission.SET_POLICY), response={200: SavedReplyOut, **PROBLEMS})
def put_saved_reply(request: Call, name: str, given: Body[SavedReplyIn]) -> HttpResponse:
    """Store the next version. That suspends any standing approval of the last. Scope: `manage`."""
    return perform(request, lambda: Answer(_view(save_reply(actor=request.auth, name=name, **dict(given)))))


def _view(reply: SavedReply) -> dict[str, Any]:
    return {
        "name": reply.name,
        "version": reply.version,
        "title": reply.title,
        "body": reply.body,
        "blanks": blanks_in(reply.body),
        "team": reply.team and reply.team.name,
        "language": reply.language or None,
    }
