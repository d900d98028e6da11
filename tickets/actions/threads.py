"""Steps that change a locked ticket. The action that calls them saves it."""

from datetime import datetime
from typing import Any

from django.utils import timezone

from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.errors import TooLarge
from supportdesk.core.lib.rows import run, write
from supportdesk.core.lib.words import index_of
from supportdesk.core.tenants.access import Actor
from supportdesk.core.webhooks import actions as webhooks
from supportdesk.core.webhooks.models import Kind
from tickets.models import Message, Status, Ticket
from tickets.rules import MAX_THREAD, message_digest


def append_message(actor: Actor, ticket: Ticket, *, sent_at: datetime | None = None, **fields: Any) -> Message:
    now = timezone.now()
    if not fields.get("delivery_id"):
        attached = [each["name"] for each in fields.get("attachments", [])]
        about = [] if ticket.revision > 1 else [ticket.subject, ticket.summary]
        fields["words"] = index_of("\n".join([fields["body"], *attached, *about]), ticket.tenant_id)
    message = Message(
        tenant_id=ticket.tenant_id, ticket=ticket, sent_at=sent_at or now, position=min(sent_at or now, now), **fields
    )
    write(message)
    audit.record(
        Event.MESSAGE_ADDED,
        actor=actor,
        target=message,
        author=message.author,
        digest=message_digest(message, ticket.salt),
    )
    return message


def require_room(ticket: Ticket) -> None:
    """For messages from outside. Only two machines that answer each other get this far."""
    if run(f"SELECT 1 FROM tickets_message WHERE ticket_id = %s OFFSET {MAX_THREAD - 1} LIMIT 1", ticket.pk):
        detail = f"This ticket has {MAX_THREAD:,} messages, which is the limit. Go on under a new ticketId."
        raise TooLarge("thread_too_long", detail)


def await_answer(ticket: Ticket, message: Message) -> None:
    """A customer's message reopens the ticket, whatever its status."""
    if not ticket.unanswered or ticket.status == Status.CLOSED:
        ticket.waiting_since = message.position
    ticket.unanswered = [*ticket.unanswered, message.pk]
    ticket.status, ticket.rejections = Status.OPEN, 0


def mark_answered(ticket: Ticket, message_ids: list[int]) -> None:
    """Record a reply to these messages. Any others keep the ticket open."""
    ticket.unanswered = sorted(set(ticket.unanswered) - set(message_ids))
    ticket.replied_at = ticket.waiting_since = timezone.now()
    if ticket.unanswered:
        ticket.waiting_since = Message.objects.filter(pk__in=ticket.unanswered).earliest("position").position
    else:
        ticket.rejections, ticket.maybe_answered = 0, False
    if ticket.status != Status.CLOSED:
        ticket.status = Status.OPEN if ticket.unanswered else Status.SENT


def mark_unanswered(ticket: Ticket, message_ids: list[int]) -> None:
    """Take back `mark_answered`, for a reply that turned out not to have arrived."""
    ticket.unanswered = sorted({*ticket.unanswered, *message_ids})
    if ticket.unanswered:
        ticket.waiting_since = Message.objects.filter(pk__in=ticket.unanswered).earliest("position").position


def announce(kind: Kind, ticket: Ticket, **data: Any) -> None:
    about = {"ticketId": ticket.external_id, "ticketVersion": ticket.revision}
    webhooks.stage(kind, tenant_id=ticket.tenant_id, ticket_id=ticket.pk, data=about | data)
