"""The shape of the snapshot, for the OpenAPI document."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from approvals.models import Extra, Reason
from supportdesk.api.actions import OfferedAction, TakenAction
from supportdesk.api.facts import FactOut
from supportdesk.api.fields import Output
from supportdesk.api.files import FileOut
from supportdesk.api.policies import PolicyOut
from tickets.models import Author, Status


class CustomerOut(Output):
    id: str | None
    email: str | None
    phone: str | None
    name: str | None


class MessageOut(Output):
    id: str
    author: Author
    subject: str | None = Field(description="A mail's own, where that isn't the ticket's.")
    body: str
    sent_at: datetime
    unanswered: bool
    erased: bool
    sent_outside: bool = Field(description="A colleague's reply, which supportdesk didn't deliver.")
    sender: str | None = Field(alias="from")
    cc: list[str]
    attachments: list[FileOut]


class EarlierFeedback(Output):
    reason: Reason | Literal["requested"] = Field(description="`requested` is an instruction, and no rejection.")
    note: str


class Feedback(EarlierFeedback):
    draft_id: str | None
    body: str | None = Field(description="The text that was rejected.")
    actions: list[str] = Field([], description="What its cards said, where it had actions.")
    earlier: list[EarlierFeedback] = Field(description="What else was said since the customer wrote, oldest first.")


class SentReply(Output):
    body: str
    sent_at: datetime
    sent_outside: bool


class EarlierTicket(Output):
    ticket_id: str
    subject: str
    status: Status
    replies: list[SentReply]


class NewestFacts(Output):
    notice: str
    items: list[FactOut]


class Snapshot(Output):
    ticket_id: str
    ticket_version: int = Field(description="Send it back with the proposal.")
    status: Status
    needs_reply: bool = Field(description="Draft only when this is true.")
    snoozed_until: datetime | None
    duplicate_of: str | None = Field(description="The ticket that shows this one's messages, and answers them.")
    spam: bool
    subject: str
    summary: str
    channel: str
    carries: list[Extra] = Field(description="What a reply on that channel may have beside its text.")
    team: str | None
    context: dict[str, Any]
    tags: list[str]
    external_url: str | None
    customer: CustomerOut
    messages: list[MessageOut]
    policy: PolicyOut
    actions: list[OfferedAction] = Field(description="What a proposal may ask to have done.")
    actions_taken: list[TakenAction] = Field(description="Done, failed or unsettled, here and on `earlierTickets`.")
    feedback: Feedback | None
    earlier_tickets: list[EarlierTicket]
    facts: NewestFacts | None = Field(description="The newest five, where the tenant has turned facts on.")
    conversation_key: str = Field(description="The session key for n8n's chat memory.")
    url: str
