"""Taking in a ticket and its next message."""

from dataclasses import replace
from typing import Any

from django.db import transaction
from django.utils import timezone

from approvals.actions.revisions import ask_for_draft, close, raise_revision
from approvals.delivery.actions.reports import absorb_bounce, absorb_echo, known_echo
from approvals.delivery.models import Channel, Delivery
from approvals.delivery.rules import is_mail_report, quoted_ids
from approvals.queries import current_recipient
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.addresses import find_email
from supportdesk.core.lib.db import lock_names
from supportdesk.core.lib.errors import Conflict, Invalid
from supportdesk.core.lib.rows import read_ahead, run
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.tenants.access import Actor, Permission, save
from supportdesk.desk.actions.changes import apply_details, cleaned_details
from supportdesk.desk.incoming import Incoming, IncomingMessage
from tickets.actions.customers import blanks_of, customer_for, fill_blanks
from tickets.actions.threads import append_message, await_answer, mark_answered, require_room
from tickets.erasure import message_marks, ticket_marks, tombstones
from tickets.models import Attention, Author, Message, Priority, Status, Ticket
from tickets.queries import lock_if_known
from tickets.rules import Identity, clean_ticket_id


@transaction.atomic(savepoint=False)
def take_in(*, actor: Actor, incoming: Incoming) -> tuple[Ticket, bool]:
    """Create or update the ticket and add the message. Returns the ticket and whether it is new."""
    actor.require(Permission.PROPOSE)
    ticket_id = clean_ticket_id(incoming.ticket_id) if incoming.ticket_id else _ticket_id_of_mail(actor, incoming)
    lock_names(f"ticket {actor.tenant_id} {ticket_id}")
    if not (ticket := lock_if_known(actor, external_id=ticket_id)):
        return _create(actor, ticket_id, incoming), True
    if ticket.follows_erasure:
        _refuse_erased(actor, ticket_id, incoming.message)
    _update(actor, ticket, incoming)
    return ticket, False


def _ticket_id_of_mail(actor: Actor, incoming: Incoming) -> str:
    """The ticket that the mail's references name. Else an id made from the mail, so that a repeat finds it."""
    message = incoming.message or IncomingMessage()
    mail_ids = message.references[::-1]
    if is_mail_report(message.sender or incoming.customer.email, message.body):
        mail_ids += quoted_ids(message.body)
    if not (mail_ids or message.email_message_id):
        raise Invalid("ticketId is required. Only mail, with a message.emailMessageId or references, can do without.")
    if message.author == Author.AGENT:
        mail_ids.append(message.email_message_id)  # It may be an echo of ours.
    known: dict[str, str] = {}
    for model in (Message, Delivery):
        rows = actor.scoped(
            model.objects.filter(ticket__erased_at=None).exclude(email_message_id=""), team="ticket__team_id"
        )
        known.update(rows.filter(email_message_id__in=mail_ids).values_list("email_message_id", "ticket__external_id"))
    if ticket_id := next((known[each] for each in mail_ids if each in known), ""):
        return ticket_id
    sender = (find_email(message.sender) or incoming.customer.email).lower() or repr(incoming.customer)
    mail = message.email_message_id or repr((incoming.subject, message.external_id, message.body))
    return f"M-{fingerprint(sender + mail)[:12].upper()}"


def _refuse_erased(actor: Actor, ticket_id: str, message: IncomingMessage | None, *, is_new: bool = False) -> int:
    """A late retry mustn't bring an erased customer back, though they may write again.

    Returns the last revision of an erased ticket that had this id, or 0.
    """
    ids = {field: getattr(message, field, "") for field in ("external_id", "email_message_id", "body")}
    own, of_message = ticket_marks(actor.tenant_id, ticket_id), message_marks(actor.tenant_id, ticket_id, **ids)
    found = tombstones(actor.tenant_id, [*own, *of_message])
    writes_again = message and message.author == Author.CUSTOMER
    if (message and found.keys() & of_message) or (is_new and found.keys() & own and not writes_again):
        raise Conflict("erased", "This was erased. Only a new message from the customer starts the ticket again.")
    return max(found.get(mark, 0) for mark in own)


def _create(actor: Actor, ticket_id: str, incoming: Incoming) -> Ticket:
    # It is stored once, at the end, under this id. Its message's key is checked at the commit.
    reserved = run("SELECT nextval('tickets_ticket_id_seq')")
    message, identity = incoming.message, incoming.customer
    if message and not incoming.ticket_id and not identity.identifiers and message.sender:
        identity = Identity.clean(email=message.sender, name=identity.name)
    read_ahead(lambda: _details(actor, incoming))
    erased_at_revision = _refuse_erased(actor, ticket_id, message, is_new=True)
    details = {"channel": Channel.DEFAULT} | _details(actor, incoming)
    if actor.team_ids and "team" not in details:
        if len(actor.team_ids) > 1:
            raise Invalid("team is required, because this token is limited to several teams.")
        details["team_id"] = actor.team_ids[0]
    ticket = Ticket(tenant=actor.tenant, external_id=ticket_id, customer=customer_for(actor, identity), **details)
    ticket.priority = incoming.priority or Priority.NORMAL
    ticket.revision, ticket.follows_erasure = erased_at_revision + 1, bool(erased_at_revision)
    [(ticket.pk,)] = reserved
    audit.record(Event.TICKET_CREATED, actor=actor, target=ticket, customer=ticket.customer_id)
    if message and (stored := _store(actor, ticket, _with_sender(ticket, message, incoming), incoming)):
        _count(ticket, stored, incoming)
    _finish(actor, ticket, incoming, "customer_message", is_history=incoming.is_import)
    return ticket


def _update(actor: Actor, ticket: Ticket, incoming: Incoming) -> None:
    is_customer = not incoming.customer.identifiers or incoming.customer.is_of(ticket.customer)
    if not is_customer and incoming.ticket_id:
        detail = (
            "This ticket belongs to another customer. Send the id, email or phone that it has, or PATCH the ticket."
        )
        raise Conflict("customer_mismatch", detail)
    message = incoming.message and _with_sender(ticket, incoming.message, incoming)
    original = message and _original_of(ticket, message)
    if original and ticket.messages.filter(pk__gt=original.pk, author=Author.CUSTOMER).exists():
        return  # An old call again. What it says of the ticket is out of date.
    if message and not original:
        require_room(ticket)
    is_live = ticket.is_waiting and bool(ticket.unanswered) and ticket.attention != Attention.IMPORTED
    said = _store(actor, ticket, message, incoming) if message and not original else None
    if said and incoming.is_import and is_live and said.sent_at < ticket.waiting_since:
        return  # History from before what the customer is waiting on.

    # An out-of-office, a bounce, an echo and a mail found by its references have subjects of their own.
    is_aside = message and (message.author == Author.AUTO or (message.author != Author.NOTE and not (said or original)))
    changed = apply_details(actor, ticket, _details(actor, incoming)) if incoming.ticket_id and not is_aside else []
    if is_customer and _fills_recipient(actor, ticket, incoming.customer):
        changed.append("recipient")
    if incoming.priority not in (None, ticket.priority):
        ticket.priority = incoming.priority or Priority.NORMAL
        audit.record(Event.TICKET_TRIAGED, actor=actor, target=ticket, priority=ticket.priority)
        save(ticket, by=actor)
    cause = f"{said.author}_message" if said else "ticket_changed"
    if said or changed:
        raise_revision(actor, ticket, cause)
    if said:
        _count(ticket, said, incoming)
    if said or changed or (incoming.close and ticket.status != Status.CLOSED):
        _finish(actor, ticket, incoming, cause, is_history=incoming.is_import and not is_live)


def _details(actor: Actor, incoming: Incoming) -> dict[str, object]:
    given = {field: getattr(incoming, field) for field in ("subject", "summary", "channel", "team")}
    return cleaned_details(actor, {field: value for field, value in given.items() if value.strip()})


def _fills_recipient(actor: Actor, ticket: Ticket, identity: Identity) -> bool:
    if not blanks_of(ticket.customer, identity):
        return False
    before = current_recipient(ticket)
    fill_blanks(actor, ticket.customer, identity)
    return current_recipient(ticket) != before


def _finish(actor: Actor, ticket: Ticket, incoming: Incoming, cause: str, *, is_history: bool) -> None:
    if incoming.close:
        close(actor, ticket, "requested", quietly=incoming.is_import)
    if is_history and ticket.status == Status.OPEN:
        ticket.attention = Attention.IMPORTED
    save(ticket, by=actor)
    ask_for_draft(ticket, cause)


def _original_of(ticket: Ticket, message: IncomingMessage) -> Message | None:
    """The stored message that this one repeats: by its id, else by its Message-ID and text, else by being the last."""
    stored, own_id = ticket.messages, message.external_id or message.email_message_id
    if (
        message.author == Author.AGENT
        and ticket.draft_count
        and (echoed := known_echo(ticket, own_id=own_id, body=message.body))
    ):
        return stored.filter(delivery_id=echoed.pk).first()
    if message.external_id and (original := stored.filter(external_id=message.external_id).first()):
        return original
    if message.email_message_id:
        return stored.filter(email_message_id=message.email_message_id, body=message.body, delivery_id=None).first()
    last = None if own_id else stored.order_by("pk").last()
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


def _store(actor: Actor, ticket: Ticket, message: IncomingMessage, incoming: Incoming) -> Message | None:
    """Add it to the thread, unless it is our own reply. Returns it if a right reply depends on it."""
    if message.author == Author.AGENT and ticket.draft_count and _is_echo(actor, ticket, message):
        return None
    is_report = (
        bool(ticket.draft_count) and message.author != Author.NOTE and is_mail_report(message.sender, message.body)
    )
    fields: dict[str, Any] = vars(message) | {"delivery_id": None}
    if is_report:
        fields["author"] = Author.AUTO
    stored = append_message(actor, ticket, **fields)
    if is_report:
        absorb_bounce(actor, ticket, references=message.references, body=message.body, subject=incoming.subject)
    return stored if stored.author in (Author.CUSTOMER, Author.AGENT) else None


def _count(ticket: Ticket, message: Message, incoming: Incoming) -> None:
    """A customer's message awaits an answer, and a colleague's gives one to those before it."""
    if message.author == Author.AGENT:
        earlier = ticket.messages.filter(pk__in=ticket.unanswered)
        if incoming.message and incoming.message.sent_at:
            earlier = earlier.filter(sent_at__lt=message.sent_at)
        mark_answered(ticket, list(earlier.values_list("pk", flat=True)))
    elif not (incoming.is_import and ticket.messages.filter(author=Author.AGENT, sent_at__gt=message.sent_at).exists()):
        await_answer(ticket, message)


def _is_echo(actor: Actor, ticket: Ticket, message: IncomingMessage) -> bool:
    return absorb_echo(
        actor,
        ticket,
        ids={message.delivery_id, message.external_id, message.email_message_id},
        own_id=message.external_id or message.email_message_id,
        body=message.body,
        sent_at=message.sent_at or timezone.now(),
    )
