"""Finding the ticket of a mail that comes with no ticket id."""

from datetime import timedelta

from django.utils import timezone

from approvals.delivery.matching import deliveries_named, delivery_reported
from approvals.delivery.models import Channel
from approvals.delivery.queries import visible_replies
from supportdesk.core.lib.addresses import find_email
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.subjects import topic_of
from supportdesk.core.lib.text import canonical_name, one_line
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.tenants.access import Actor
from supportdesk.desk.incoming import Incoming, IncomingMessage
from tickets.models import Author, Message, Ticket
from tickets.people import tickets_that_came_from
from tickets.rules import MAX_SUBJECT

RECENT = timedelta(days=14)
TICKETS_COMPARED = 50


def ticket_id_of_mail(actor: Actor, incoming: Incoming) -> str:
    """That of a known ticket. Else an id made from the mail, so that a repeat finds it."""
    message = incoming.message or IncomingMessage()
    names_a_mail = message.references or message.email_message_id or (message.report and message.report.ids)
    if not (names_a_mail or incoming.is_whole_mail):
        raise Invalid("ticketId is required. Only mail, with a message.emailMessageId or references, can do without.")
    if message.report:
        deliveries = visible_replies(actor).filter(ticket__customer__erased_at=None)
        delivery = delivery_reported(deliveries, message.report)
        known = delivery.ticket.external_id if delivery else ""
    else:
        known = _having(actor, incoming, message) or _by_ids(actor, message) or _on_same_subject(actor, incoming)
    if known:
        return known
    sender = (find_email(message.sender) or incoming.customer.email).lower() or repr(incoming.customer)
    if incoming.is_whole_mail:
        sender = incoming.customer.email.lower() or sender  # The same, whether or not it came through a group.
    mail = message.email_message_id or repr((incoming.subject, message.external_id, message.body))
    return f"M-{fingerprint(sender + mail)[:12].upper()}"


def _by_ids(actor: Actor, message: IncomingMessage) -> str:
    """The nearest mail that it refers to. One that claims to be ours may be an echo, and so refer to itself."""
    mail_ids = [message.email_message_id, message.delivery_id] if message.author == Author.AGENT else []
    mail_ids = [each for each in (*mail_ids, *reversed(message.references)) if each]
    if not mail_ids:
        return ""
    messages = actor.scoped(Message.objects.filter(ticket__customer__erased_at=None), team="ticket__team_id")
    messages = messages.exclude(email_message_id="").filter(email_message_id__in=mail_ids)
    known = dict(messages.values_list("email_message_id", "ticket__external_id"))
    deliveries = visible_replies(actor).filter(ticket__customer__erased_at=None)
    known |= {each: delivery.ticket.external_id for each, delivery in deliveries_named(deliveries, mail_ids).items()}
    return next((known[each] for each in mail_ids if each in known), "")


def _tickets_of_writer(actor: Actor, incoming: Incoming, where: str, *params: object) -> list[Ticket]:
    """Those that came from the address of a whole mail's writer, and meet this further condition."""
    email = incoming.customer.email
    if not email or not incoming.is_whole_mail or (incoming.message and incoming.message.author == Author.AGENT):
        return []
    return tickets_that_came_from(actor, email, where, *params)


def _having(actor: Actor, incoming: Incoming, message: IncomingMessage) -> str:
    """The one that has this very mail."""
    column = "email_message_id" if message.email_message_id else "external_id"
    has_it = f"(SELECT true FROM tickets_message WHERE ticket_id = it.id AND {column} = %s LIMIT 1)"
    found = _tickets_of_writer(actor, incoming, f"{has_it} ORDER BY id + 0 LIMIT 1", getattr(message, column))
    return found[0].external_id if found else ""


def _on_same_subject(actor: Actor, incoming: Incoming) -> str:
    topic = topic_of(one_line(incoming.subject, MAX_SUBJECT))
    if not topic:
        return ""
    channel = canonical_name(incoming.channel or Channel.DEFAULT, "channel")
    where = "channel = %s AND greatest(created_at, waiting_since) > %s ORDER BY id + 0 DESC LIMIT %s"
    recent = _tickets_of_writer(actor, incoming, where, channel, timezone.now() - RECENT, TICKETS_COMPARED)
    return next((ticket.external_id for ticket in recent if topic_of(ticket.subject) == topic), "")
