"""Steps that change a locked ticket. The action that calls them saves it."""

from datetime import UTC, datetime
from typing import Any

from django.utils import timezone

from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.audit.models import AuditEvent
from supportdesk.core.lib.errors import TooLarge
from supportdesk.core.lib.prepared import store
from supportdesk.core.lib.words import index_of
from supportdesk.core.tenants.access import Actor
from supportdesk.core.webhooks import actions as webhooks
from supportdesk.core.webhooks.models import Kind
from tickets.models import Message, Priority, Status, Ticket
from tickets.queries import has_more_messages_than
from tickets.rules import MAX_THREAD, message_digest, words_of


def append_message(actor: Actor, ticket: Ticket, *, is_import: bool = False, **fields: Any) -> Message:
    message = new_message(ticket, **fields)
    store(message)
    store(added_event(actor, message, is_import=is_import))
    return message


def new_message(
    ticket: Ticket, *, sent_at: datetime | None = None, not_before: datetime | None = None, **fields: Any
) -> Message:
    """It takes its place in the thread by its time, but not in the future and not ahead of `not_before`."""
    now = timezone.now()
    sent_at = sent_at.astimezone(UTC) if sent_at else now
    position = min(max(sent_at, not_before or sent_at), now)
    message = Message(tenant_id=ticket.tenant_id, ticket=ticket, sent_at=sent_at, position=position, **fields)
    if not message.delivery_id:
        is_first = ticket._state.adding
        message.words = words_of(message, *([ticket.subject, ticket.summary] if is_first else []))
    return message


def added_event(actor: Actor, message: Message, *, is_import: bool) -> AuditEvent:
    return audit.entry_for(
        Event.MESSAGE_ADDED,
        actor=actor,
        target=message,
        author=message.author,
        digest=message_digest(message, message.ticket.salt),
        # Retention goes by the time of this event, unless the message is history.
        **({"imported": True} if is_import else {}),
    )


def index_subject(ticket: Ticket) -> None:
    """For a subject or summary that didn't come with the first message."""
    ticket.words = index_of(f"{ticket.subject}\n{ticket.summary}", ticket.tenant_id)


def require_room(ticket: Ticket, author: str) -> None:
    """Only two machines that answer each other get this far. Each author has a limit, so they shut nobody else out."""
    if has_more_messages_than(MAX_THREAD - 1, ticket, author):
        detail = f"This ticket has {MAX_THREAD:,} {author} messages, which is the limit. Go on under a new ticketId."
        raise TooLarge("thread_too_long", detail)


def await_answer(ticket: Ticket, message: Message) -> None:
    """A customer's message reopens the ticket, whatever its status."""
    if not ticket.unanswered or ticket.status == Status.CLOSED:
        ticket.waiting_since = message.position
    ticket.unanswered = [*ticket.unanswered, message.pk]
    ticket.status = Status.OPEN
    ticket.rejections = 0
    ticket.instructions = []
    ticket.is_spam = False
    ticket.wants_follow_up = False


def end_snooze(actor: Actor, ticket: Ticket, cause: str) -> None:
    if ticket.snoozed_until:
        ticket.snoozed_until = None
        ticket.snooze_note = ""
        audit.record(Event.SNOOZE_ENDED, actor=actor, target=ticket, cause=cause)


def mark_answered(ticket: Ticket, message_ids: list[int]) -> None:
    """Record a reply to these messages. Any others keep the ticket open."""
    ticket.unanswered = sorted(set(ticket.unanswered) - set(message_ids))
    ticket.replied_at = ticket.waiting_since = timezone.now()
    ticket.wants_follow_up = False
    _wait_from_oldest(ticket)
    if not ticket.unanswered:
        ticket.rejections = 0
        ticket.instructions = []
        ticket.maybe_answered = False
    if ticket.status != Status.CLOSED:
        ticket.status = Status.OPEN if ticket.unanswered else Status.SENT


def mark_unanswered(ticket: Ticket, message_ids: list[int]) -> None:
    """Take back `mark_answered`, for a reply that turned out not to have arrived."""
    ticket.unanswered = sorted({*ticket.unanswered, *message_ids})
    _wait_from_oldest(ticket)


def stop_awaiting(ticket: Ticket, message_ids: list[int]) -> None:
    """These messages are no longer this ticket's to answer."""
    ticket.unanswered = [pk for pk in ticket.unanswered if pk not in message_ids]
    _wait_from_oldest(ticket)


def _wait_from_oldest(ticket: Ticket) -> None:
    if ticket.unanswered:
        ticket.waiting_since = Message.objects.filter(pk__in=ticket.unanswered).earliest("position").position


def urgency_of(ticket: Ticket) -> dict[str, object]:
    """For an event that asks people to look, so that a workflow can choose whom to tell."""
    return {"team": ticket.team and ticket.team.name, "priority": Priority(ticket.priority).name.lower()}


def announce(kind: Kind, ticket: Ticket, **data: object) -> bool:
    """Returns whether any endpoint hears of it."""
    about = {"ticketId": ticket.external_id, "ticketVersion": ticket.revision}
    return webhooks.stage(kind, tenant_id=ticket.tenant_id, ticket_id=ticket.pk, data=about | data)
