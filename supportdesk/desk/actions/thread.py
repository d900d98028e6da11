"""Adding a message from outside to a locked ticket's thread: telling a repeat, an echo and a bounce from news."""

from dataclasses import replace
from typing import Any

from django.utils import timezone

from approvals.delivery.actions.reports import absorb_bounce, absorb_echo, holds_our_text, known_echo
from approvals.delivery.rules import is_mail_report
from supportdesk.core.tenants.access import Actor
from supportdesk.desk.incoming import Incoming, IncomingMessage
from tickets.actions.threads import append_message, await_answer, mark_answered, require_room
from tickets.identity import Identity, sender_key_of
from tickets.models import Author, Message, Ticket


def with_sender(ticket: Ticket, message: IncomingMessage, claimed: Identity, *, is_customer: bool) -> IncomingMessage:
    """`sender` is kept where it isn't a main address of the ticket's customer."""
    if message.author not in (Author.CUSTOMER, Author.AUTO):
        return message
    sender = message.sender or claimed.email or ("" if is_customer else claimed.phone or claimed.external_id)
    if not sender or replace(message, sender=sender).is_from(Identity.of(ticket.customer)):
        return replace(message, sender="")
    # The caller has said that the customer wrote it, whoever else has the address that it gave for them.
    is_vouched_for = is_customer and not message.sender
    return replace(message, sender=sender, sender_key="" if is_vouched_for else sender_key_of(sender))


def original_of(ticket: Ticket, message: IncomingMessage, *, comes_with_draft: bool) -> Message | None:
    """The stored message that this one repeats.

    That is by its id, else by its Message-ID and text. With neither, it must equal one with the same time or, if it
    has no time either, the last one. A second draft for a message may come after the team's notes on the first.
    """
    stored = ticket.messages
    own_id = message.external_id or message.email_message_id
    may_be_echo = message.author == Author.AGENT and ticket.draft_count
    echoed = known_echo(ticket, own_id=own_id, body=message.body) if may_be_echo else None
    if echoed:
        return stored.filter(delivery_id=echoed.pk).first()
    by_id = stored.filter(external_id=message.external_id).first() if message.external_id else None
    if by_id:
        return by_id
    if message.email_message_id:
        return stored.filter(email_message_id=message.email_message_id, body=message.body, delivery_id=None).first()
    if own_id:
        return None
    if message.sent_at:
        candidates = stored.filter(sent_at=message.sent_at, body=message.body)
    elif comes_with_draft:
        candidates = stored.exclude(author=Author.NOTE).order_by("-pk")[:1]
    else:
        candidates = stored.order_by("-pk")[:1]
    return next((each for each in candidates if _says_the_same(ticket, each, message)), None)


def _says_the_same(ticket: Ticket, stored: Message, message: IncomingMessage) -> bool:
    author = Author.AUTO if _is_report(ticket, message) else message.author
    if (stored.author, stored.body, stored.attachments) != (author, message.body, message.attachments):
        return False
    if author not in (Author.CUSTOMER, Author.AUTO):
        return True
    # Two people may both write “+1”. All of the customer's own addresses are one sender.
    senders = {stored.sender_key, message.sender_key}
    return len(senders) == 1 or senders - {""} <= ticket.customer.address_keys


def _is_report(ticket: Ticket, message: IncomingMessage) -> bool:
    return bool(ticket.draft_count) and message.author != Author.NOTE and is_mail_report(message.sender, message.body)


def store_message(actor: Actor, ticket: Ticket, message: IncomingMessage, incoming: Incoming) -> Message | None:
    """Add it to the thread, unless it is our own reply. Returns it if a right reply depends on it."""
    if message.author == Author.AGENT and ticket.draft_count and _is_echo(actor, ticket, message):
        return None
    is_report = _is_report(ticket, message)
    fields: dict[str, Any] = vars(message) | {"delivery_id": None}
    if is_report:
        fields["author"] = Author.AUTO
    require_room(ticket, fields["author"])
    stored = append_message(actor, ticket, is_import=incoming.is_import, **fields)
    if is_report:
        absorb_bounce(actor, ticket, references=message.references, body=message.body, subject=incoming.subject)
    return stored if stored.author in (Author.CUSTOMER, Author.AGENT) else None


def _is_echo(actor: Actor, ticket: Ticket, message: IncomingMessage) -> bool:
    return absorb_echo(
        actor,
        ticket,
        ids={message.delivery_id, message.external_id, message.email_message_id},
        own_id=message.external_id or message.email_message_id,
        body=message.body,
        sent_at=message.sent_at or timezone.now(),
    )


def _has_later_reply(ticket: Ticket, message: Message) -> bool:
    return ticket.messages.filter(author=Author.AGENT, sent_at__gt=message.sent_at).exists()


def update_unanswered(ticket: Ticket, message: Message, incoming: Incoming) -> None:
    """A customer's message awaits an answer, and a colleague's gives one to those before it."""
    if message.author == Author.CUSTOMER:
        if not (incoming.is_import and _has_later_reply(ticket, message)):
            await_answer(ticket, message)
        return
    if ticket.draft_count and holds_our_text(ticket, body=message.body, sent_at=message.sent_at):
        return  # It may be no more than our own reply, which answers only what its draft saw.
    earlier = ticket.messages.filter(pk__in=ticket.unanswered)
    if incoming.message and incoming.message.sent_at:
        earlier = earlier.filter(sent_at__lt=message.sent_at)
    mark_answered(ticket, list(earlier.values_list("pk", flat=True)))
