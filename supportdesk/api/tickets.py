from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal

from django.db import transaction
from django.db.models import BooleanField, ExpressionWrapper
from django.http import HttpResponse
from ninja import Body, Router
from pydantic import Field

from approvals.queries import needing_reply
from supportdesk.api.calls import IDEMPOTENT, Answer, Call, Token, paged, perform, respond
from supportdesk.api.fields import PROBLEMS, Bytes, Count, Input, Moment, Object, Output, Text, Texts, Word
from supportdesk.api.snapshots import Snapshot
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.tenants.access import Permission
from supportdesk.desk.actions.addresses import change_ticket_customer
from supportdesk.desk.actions.intake import take_in
from supportdesk.desk.incoming import Incoming, IncomingMessage
from supportdesk.desk.snapshot import DEFAULT_WINDOW, snapshot_of
from tickets.files import NewFile
from tickets.identity import Identity
from tickets.models import Author, Priority, Status
from tickets.queries import lock_ticket, tagged, visible_tickets

router = Router(tags=["Tickets"], by_alias=True)


class CustomerIn(Input):
    id: Text = ""
    email: Text = ""
    phone: Text = ""
    name: Text = ""

    def identity(self) -> Identity:
        return Identity.clean(external_id=self.id, email=self.email, phone=self.phone, name=self.name)


class Attachment(Input):
    name: Text = ""
    url: Text = Field("", description="Shown to the reviewer, and never fetched.")
    content_type: Text = ""
    data: Bytes | None = Field(None, description="In base64. Then we keep the file, and need no `url`.")


class MessageIn(Input):
    id: Text = Field("", description="Your id for it. A known id makes it a repeat.")
    author: Annotated[Author, Word] = Author.CUSTOMER
    body: Text = ""
    html: Text = Field("", description="Turned into text, where there is no body.")
    sent_at: Moment | None = None
    sender: Text = Field("", alias="from", description="Where it isn't from the customer.")
    reply_to: Text = Field("", description="Who wrote it, where `customer` is one of your own addresses.")
    cc: Texts = []
    attachments: list[Attachment] = []
    email_message_id: Text = ""
    references: Texts = []
    delivery_id: Text = Field("", description="For an `agent` message that echoes a reply of ours.")

    def incoming(self) -> IncomingMessage:
        fields = {name: value for name, value in self if name not in ("id", "html", "attachments")}
        links = [{"name": each.name, "url": each.url} for each in self.attachments if not each.data]
        files = [NewFile.clean(each.name, each.content_type, each.data) for each in self.attachments if each.data]
        return IncomingMessage(external_id=self.id, attachments=links, files=files, **fields).cleaned(html=self.html)


class TicketFields(Input):
    ticket_id: Text = Field("", description="Required, except for mail that has a Message-ID or references.")
    subject: Text = ""
    summary: Text = ""
    channel: Text = Field("", description="`email` unless given.")
    team: Text = ""
    context: Object = Field({}, description="Names and values, such as an order's status. It replaces the last one.")
    tags: Texts = []
    external_url: Text = Field("", description="A link to the ticket in your helpdesk.")
    priority: Annotated[Literal["low", "normal", "high", "urgent"], Word] | None = None
    customer: CustomerIn = CustomerIn()
    message: MessageIn | None = None
    status: Annotated[Literal["closed", "open"], Word] = Field("open", description="Only `closed` changes anything.")
    is_import: Annotated[bool, Word] = Field(
        False, alias="import", description="History: no events, no call for a draft."
    )

    def incoming(self) -> Incoming:
        return Incoming(
            ticket_id=self.ticket_id,
            subject=self.subject,
            summary=self.summary,
            channel=self.channel,
            team=self.team,
            context=self.context,
            tags=self.tags,
            external_url=self.external_url,
            priority=Priority[self.priority.upper()] if self.priority else None,
            customer=self.customer.identity(),
            message=self.message.incoming() if self.message and self.message.model_fields_set else None,
            close=self.status == "closed",
            is_import=self.is_import,
        )


class TicketIn(TicketFields):
    ticket_version: Count | None = Field(None, description="The version that you saw. A stale close is refused.")

    def incoming(self) -> Incoming:
        return replace(super().incoming(), ticket_version=self.ticket_version)


class TicketPatch(Input):
    customer: CustomerIn
    never_theirs: Annotated[bool, Word] = Field(False, description="In a correction: the old address wasn't theirs.")
    earlier_wrote: Annotated[bool, Word] = Field(
        False, description="In a hand-over: the earlier customer wrote the messages so far, which stay theirs."
    )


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


@router.post(
    "/tickets",
    auth=Token(Permission.PROPOSE),
    response={200: Snapshot, 201: Snapshot, **PROBLEMS},
    openapi_extra=IDEMPOTENT,
)
def post_ticket(request: Call, given: Body[TicketIn]) -> HttpResponse:
    """Create or update a ticket, add its message, and get the snapshot for the agent. Scope: `draft`."""
    incoming = given.incoming()

    def work() -> Answer:
        intake = take_in(actor=request.auth, incoming=incoming)
        snapshot = snapshot_of(request.auth, intake.ticket, beginning=intake.beginning)
        return Answer(snapshot, intake.ticket, created=intake.beginning is not None)

    return perform(request, work)


@router.get("/tickets/{path:ticketId}", auth=Token(Permission.READ), response={200: Snapshot, **PROBLEMS})
def get_ticket(
    request: Call, ticketId: str, window: Annotated[int, Field(ge=1, le=500)] = DEFAULT_WINDOW
) -> HttpResponse:
    """The snapshot, with the latest `window` messages and the unanswered ones. Scope: `draft`."""
    with transaction.atomic():
        ticket = lock_ticket(request.auth, need=Permission.READ, external_id=ticketId.strip())
        return respond(snapshot_of(request.auth, ticket, window))


@router.patch("/tickets/{path:ticketId}", auth=Token(Permission.ADDRESS), response={200: Snapshot, **PROBLEMS})
def patch_ticket(request: Call, ticketId: str, given: Body[TicketPatch]) -> HttpResponse:
    """Change the customer, and so the recipient. That voids any draft or unsent reply. Scope: `manage`."""

    def work() -> Answer:
        identity = given.customer.identity()
        ticket = change_ticket_customer(
            actor=request.auth,
            ticket_id=ticketId.strip(),
            identity=identity,
            never_theirs=given.never_theirs,
            earlier_wrote=given.earlier_wrote,
        )
        return Answer(snapshot_of(request.auth, ticket), ticket)

    return perform(request, work)


@router.get("/tickets", auth=Token(Permission.READ), response={200: Tickets, **PROBLEMS})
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
