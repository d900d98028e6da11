"""Taking in a ticket and its next message."""

import re
from dataclasses import replace
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from approvals.actions.revisions import ask_for_draft, close, raise_revision
from approvals.delivery.actions.reports import absorb_bounce, absorb_echo
from approvals.delivery.models import Channel, Delivery
from approvals.delivery.rules import is_from_mail_system
from approvals.queries import current_recipient
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import lock_names
from supportdesk.core.lib.errors import Conflict, Invalid, NotFound
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.tenants.access import Actor, Permission, save
from supportdesk.desk.actions.changes import apply_details, cleaned_details
from supportdesk.desk.incoming import Incoming, IncomingMessage
from tickets.actions.customers import customer_for, fill_blanks
from tickets.actions.threads import append_message, await_answer, mark_answered
from tickets.models import Attention, Author, Message, Priority, Status, Ticket
from tickets.queries import lockable
from tickets.rules import Identity, clean_ticket_id


@transaction.atomic
def take_in(*, actor: Actor, incoming: Incoming) -> tuple[Ticket, bool]:
    """Create or update the ticket and add the message. Returns the ticket and whether it is new."""
    actor.require(Permission.PROPOSE)
    ticket_id = clean_ticket_id(incoming.ticket_id) if incoming.ticket_id else _ticket_id_of_mail(actor, incoming)
    lock_names(f"ticket {actor.tenant_id} {ticket_id}")
    ticket = lockable(actor.scoped(Ticket.objects.filter(external_id=ticket_id))).first()
    if not ticket:
        return _create(actor, ticket_id, incoming), True
    if not actor.reaches(ticket.team_id):
        raise NotFound("ticket")
    ticket.tenant = actor.tenant
    _update(actor, ticket, incoming)
    return ticket, False


def _ticket_id_of_mail(actor: Actor, incoming: Incoming) -> str:
    """The ticket that the mail's references name. Else an id made from the mail, so that a repeat finds it."""
    message = incoming.message
    if not message or not message.mail_ids:
        raise Invalid("ticketId is required. Only mail, with a message.emailMessageId or references, can do without.")
    mail_ids = message.mail_ids
    if is_from_mail_system(message.sender or incoming.customer.email):  # A bounce may only quote our Message-ID.
        mail_ids += re.findall(r"<[0-9a-f-]{36}@[!-=?-~]{1,200}>", message.body)[:10]
    known: dict[str, str] = {}
    for model in (Message, Delivery):
        rows = actor.scoped(model.objects.exclude(email_message_id=""), team="ticket__team_id")
        known.update(rows.filter(email_message_id__in=mail_ids).values_list("email_message_id", "ticket__external_id"))
    if ticket_id := next((known[each] for each in mail_ids if each in known), ""):
        return ticket_id
    mail = message.email_message_id or repr((incoming.customer, incoming.subject, message.external_id, message.body))
    return f"M-{fingerprint(mail)[:12].upper()}"


def _create(actor: Actor, ticket_id: str, incoming: Incoming) -> Ticket:
    details = {"channel": Channel.DEFAULT} | _details(actor, incoming)
    if actor.team_ids and "team" not in details:
        if len(actor.team_ids) > 1:
            raise Invalid("team is required, because this token is limited to several teams.")
        details["team_id"] = actor.team_ids[0]
    message, identity = incoming.message, incoming.customer
    if message and not incoming.ticket_id and not identity.identifiers and message.sender:
        identity = Identity.clean(email=message.sender, name=identity.name)
    ticket = Ticket(tenant=actor.tenant, external_id=ticket_id, customer=customer_for(actor, identity), **details)
    ticket.priority = incoming.priority or Priority.NORMAL
    ticket.save_without_historical_record()  # type: ignore[attr-defined]
    audit.record(Event.TICKET_CREATED, actor=actor, target=ticket)
    if message:
        _add(actor, ticket, _with_sender(ticket, message, incoming), incoming, is_first=True)
    _finish(actor, ticket, incoming, "customer_message")
    return ticket


def _update(actor: Actor, ticket: Ticket, incoming: Incoming) -> None:
    revision, message = ticket.revision, incoming.message
    is_customer = not incoming.customer.identifiers or incoming.customer.is_of(ticket.customer)
    if not is_customer and incoming.ticket_id:
        detail = (
            "This ticket belongs to another customer. Send the id, email or phone that it has, or PATCH the ticket."
        )
        raise Conflict("customer_mismatch", detail)
    if message and (original := _original_of(ticket, message)):
        if ticket.messages.filter(pk__gt=original.pk, author=Author.CUSTOMER).exists():
            return  # An old call again. What it says of the ticket is out of date.
        message = None
    # A mail found by its references has a reply's subject, which is no news about the ticket.
    changed = apply_details(actor, ticket, _details(actor, incoming)) if incoming.ticket_id else []
    if is_customer and incoming.customer != Identity() and _fills_recipient(actor, ticket, incoming.customer):
        changed.append("recipient")
    reprioritised = incoming.priority not in (None, ticket.priority)
    if reprioritised:
        ticket.priority = incoming.priority or Priority.NORMAL
        audit.record(Event.TICKET_TRIAGED, actor=actor, target=ticket, priority=ticket.priority)
    if message:
        _add(actor, ticket, _with_sender(ticket, message, incoming), incoming)
    if changed and ticket.revision == revision:
        raise_revision(actor, ticket, "ticket_changed")
    if ticket.revision != revision or (incoming.close and ticket.status != Status.CLOSED):
        _finish(actor, ticket, incoming, "customer_message" if message else "ticket_changed")
    elif reprioritised:
        save(ticket, by=actor)


def _details(actor: Actor, incoming: Incoming) -> dict[str, object]:
    given = {field: getattr(incoming, field) for field in ("subject", "summary", "channel", "team")}
    return cleaned_details(actor, {field: value for field, value in given.items() if value.strip()})


def _fills_recipient(actor: Actor, ticket: Ticket, identity: Identity) -> bool:
    if all(getattr(ticket.customer, field) for field, value in vars(identity).items() if value):
        return False
    before = current_recipient(ticket)
    fill_blanks(actor, ticket.customer, identity)
    return current_recipient(ticket) != before


def _finish(actor: Actor, ticket: Ticket, incoming: Incoming, cause: str) -> None:
    if incoming.close:
        close(actor, ticket, "requested", quietly=incoming.is_import)
    if incoming.is_import and ticket.status == Status.OPEN:
        ticket.attention = Attention.IMPORTED
    save(ticket, by=actor)
    if ticket.attention not in (Attention.FAILED, Attention.BOUNCED):
        ask_for_draft(ticket, cause)


def _original_of(ticket: Ticket, message: IncomingMessage) -> Message | None:
    """The stored message that this one repeats."""
    ids = {field: value for field in ("external_id", "email_message_id") if (value := getattr(message, field))}
    if ids:
        return ticket.messages.filter(Q(**ids, _connector=Q.OR)).first()
    last = ticket.messages.order_by("pk").last()
    same = last and (last.author, last.body, last.attachments) == (message.author, message.body, message.attachments)
    return last if same else None


def _with_sender(ticket: Ticket, message: IncomingMessage, incoming: Incoming) -> IncomingMessage:
    """`sender` is kept where it isn't an address of the ticket's customer, which flags the message."""
    if message.author not in (Author.CUSTOMER, Author.AUTO):
        return message
    customer, claimed = ticket.customer, incoming.customer
    if not message.sender:
        message = replace(message, sender=claimed.email or ("" if claimed.is_of(customer) else claimed.phone))
    return (
        replace(message, sender="")
        if message.is_from(customer.email, customer.phone, customer.external_id)
        else message
    )


def _add(actor: Actor, ticket: Ticket, message: IncomingMessage, incoming: Incoming, *, is_first: bool = False) -> None:
    if message.author == Author.AGENT and ticket.draft_count and _is_echo(actor, ticket, message):
        return
    from_mail_system = bool(ticket.draft_count) and is_from_mail_system(message.sender)
    fields: dict[str, Any] = vars(message) | {"delivery_id": None}
    if from_mail_system:
        fields["author"] = Author.AUTO
    stored = append_message(actor, ticket, **fields)
    if from_mail_system:
        absorb_bounce(actor, ticket, references=message.references, body=message.body, subject=incoming.subject)
    if stored.author in (Author.NOTE, Author.AUTO):
        return
    if not is_first:
        raise_revision(actor, ticket, f"{stored.author}_message")
    if stored.author == Author.AGENT:
        earlier = ticket.messages.filter(pk__in=ticket.unanswered)
        if message.sent_at:
            earlier = earlier.filter(sent_at__lt=message.sent_at)
        mark_answered(ticket, list(earlier.values_list("pk", flat=True)))
    elif not (incoming.is_import and ticket.messages.filter(author=Author.AGENT, sent_at__gt=stored.sent_at).exists()):
        await_answer(ticket, stored)


def _is_echo(actor: Actor, ticket: Ticket, message: IncomingMessage) -> bool:
    return absorb_echo(
        actor,
        ticket,
        ids={message.delivery_id, message.external_id, message.email_message_id},
        own_id=message.external_id or message.email_message_id,
        body=message.body,
        sent_at=message.sent_at or timezone.now(),
    )
