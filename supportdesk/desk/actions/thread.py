"""Adding a message from outside to a locked ticket's thread: telling a repeat, an echo and a bounce from news."""

from dataclasses import replace
from datetime import timedelta

from django.utils import timezone

from approvals.delivery.actions.reports import absorb_echo, absorb_report, holds_our_text, known_echo
from approvals.rules import subject_for
from supportdesk.core.lib.subjects import topic_of
from supportdesk.core.lib.text import one_line
from supportdesk.core.tenants.access import Actor
from supportdesk.desk.incoming import Incoming, IncomingMessage
from tickets.actions.threads import append_message, await_answer, mark_answered, require_room
from tickets.files import store_files
from tickets.identity import Identity, sender_key_of
from tickets.models import Author, Message, Ticket
from tickets.queries import thread_messages
from tickets.rules import MAX_SUBJECT

UNDATED_DOUBTED_FOR = timedelta(days=1)


def with_sender(
    ticket: Ticket, message: IncomingMessage, claimed: Identity, *, is_customer: bool, is_whole_mail: bool
) -> IncomingMessage:
    """`sender` is kept where it isn't a main address of the ticket's customer."""
    if message.author not in (Author.CUSTOMER, Author.AUTO):
        return message
    sender = message.sender or claimed.email or ("" if is_customer else claimed.phone or claimed.external_id)
    if not sender or replace(message, sender=sender).is_from(Identity.of(ticket.customer)):
        return replace(message, sender="")
    if is_whole_mail and claimed.email:
        # It is its writer's, even where From names a form that passed it on.
        return replace(message, sender=sender, sender_key="" if is_customer else sender_key_of(claimed.email))
    # The caller has said that the customer wrote it, whoever else has the address that it gave for them.
    is_vouched_for = is_customer and not message.sender
    return replace(message, sender=sender, sender_key="" if is_vouched_for else sender_key_of(sender))


def original_of(ticket: Ticket, message: IncomingMessage, *, main: Ticket, comes_with_draft: bool) -> Message | None:
    """The stored message that this one repeats.

    That is by its id, else by its Message-ID and text. With neither, it must equal one with the same time or, if it
    has no time either, the last one. A second draft for a message may come after the team's notes on the first.
    `main` is the ticket whose thread it joins, which for a duplicate is another.
    """
    stored = ticket.messages
    own_id = message.external_id or message.email_message_id
    for replied_on in _may_be_echo_from(ticket, main, message):
        echoed = known_echo(replied_on, own_id=own_id, body=message.body)
        if echoed:
            return replied_on.messages.filter(delivery_id=echoed.pk).first()
    by_id = stored.filter(external_id=message.external_id).first() if message.external_id else None
    if by_id:
        return by_id
    if message.email_message_id:
        same_id = stored.filter(email_message_id=message.email_message_id, delivery_id=None)
        return next((each for each in same_id if _is_same_mail(ticket, each, message)), None)
    if own_id:
        return None
    if message.sent_at:
        candidates = stored.filter(sent_at=message.sent_at, body=message.body)
    elif comes_with_draft:
        candidates = thread_messages(main).exclude(author=Author.NOTE).order_by("-pk")[:1]
    else:
        candidates = thread_messages(main).order_by("-pk")[:1]
    return next((each for each in candidates if _says_the_same(ticket, each, message)), None)


def _may_be_echo_from(ticket: Ticket, main: Ticket, message: IncomingMessage) -> list[Ticket]:
    """The tickets of whose replies it may be one. A helpdesk may copy the main ticket's reply to a duplicate."""
    if message.author != Author.AGENT:
        return []
    tickets = [ticket] if main is ticket else [ticket, main]
    return [each for each in tickets if each.draft_count]


def _is_same_mail(ticket: Ticket, stored: Message, message: IncomingMessage) -> bool:
    """One mail may come through two aliases, of which one adds a footer. A copy that brings a further file is kept."""
    if not {file.sha256 for file in message.files if file.data} <= {each.get("sha256") for each in stored.attachments}:
        return False
    if stored.body == message.body:
        return True
    shorter, longer = sorted((" ".join(each.body.split()) for each in (stored, message)), key=len)
    return stored.author == message.author and _has_same_sender(ticket, stored, message) and shorter in longer


def _says_the_same(ticket: Ticket, stored: Message, message: IncomingMessage) -> bool:
    attachments = message.fields_on(ticket)["attachments"]
    is_same = (stored.author, stored.body, stored.attachments) == (message.author, message.body, attachments)
    return is_same and _has_same_sender(ticket, stored, message)


def _has_same_sender(ticket: Ticket, stored: Message, message: IncomingMessage) -> bool:
    """Two people may both write “+1”. All of the customer's own addresses are one sender."""
    if message.author not in (Author.CUSTOMER, Author.AUTO):
        return True
    senders = {stored.sender_key, message.sender_key}
    return len(senders) == 1 or senders - {""} <= ticket.customer.address_keys


def store_message(
    actor: Actor, ticket: Ticket, message: IncomingMessage, incoming: Incoming, *, main: Ticket
) -> Message | None:
    """Add it to the thread, unless it is our own reply. Returns it if a right reply depends on it."""
    if any(_is_echo(actor, each, message) for each in _may_be_echo_from(ticket, main, message)):
        return None
    require_room(ticket, message.author)
    subject = one_line(incoming.subject, MAX_SUBJECT)
    is_new_topic = topic_of(subject) not in ("", topic_of(ticket.subject), topic_of(subject_for(ticket)))
    if not incoming.ticket_id and message.author == Author.CUSTOMER and is_new_topic:
        message = replace(message, subject=subject)
    store_files(ticket, message.files)
    # A mail's date is its sender's word. One that reaches us after our reply is shown after it.
    replied_at = max(filter(None, [ticket.replied_at, main.replied_at]), default=None)
    not_before = replied_at if incoming.is_whole_mail and not incoming.is_import else None
    stored = append_message(
        actor, ticket, is_import=incoming.is_import, not_before=not_before, **message.fields_on(ticket)
    )
    if message.report:
        absorb_report(actor, ticket, message.report)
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
    """On the main ticket, or on the duplicate that the message came to."""
    later = Message.objects.filter(author=Author.AGENT, sent_at__gt=message.sent_at)
    return later.filter(ticket__in={ticket.pk, message.ticket_id}).exists()


def _may_predate_restore(ticket: Ticket, incoming: Incoming) -> bool:
    """Then it may have been answered since the backup, and now come again. One with no time may for a day."""
    restored_at = ticket.tenant.restored_at
    if not restored_at or not incoming.message:
        return False
    return (incoming.message.sent_at or timezone.now() - UNDATED_DOUBTED_FOR) < restored_at


def update_unanswered(ticket: Ticket, message: Message, incoming: Incoming) -> None:
    """A customer's message awaits an answer, and a colleague's gives one to those before it."""
    if message.author == Author.CUSTOMER:
        if not (incoming.is_import and _has_later_reply(ticket, message)):
            await_answer(ticket, message)
            ticket.maybe_answered = ticket.maybe_answered or _may_predate_restore(ticket, incoming)
        return
    if ticket.draft_count and holds_our_text(ticket, body=message.body, sent_at=message.sent_at):
        return  # It may be no more than our own reply, which answers only what its draft saw.
    earlier = Message.objects.filter(pk__in=ticket.unanswered)
    if message.ticket_id != ticket.pk:  # What was said on a duplicate may be only that it is one.
        earlier = earlier.filter(ticket=message.ticket_id)
    if incoming.message and incoming.message.sent_at:
        earlier = earlier.filter(sent_at__lt=message.sent_at)
    mark_answered(ticket, list(earlier.values_list("pk", flat=True)))
