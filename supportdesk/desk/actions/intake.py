"""Taking in a ticket and its next message."""

from typing import NamedTuple

from django.db import transaction
from django.db.models import Model

from approvals.actions.asking import ask_for_draft
from approvals.actions.drafts import require_version
from approvals.actions.revisions import close, raise_revision
from approvals.delivery.models import Channel
from approvals.queries import current_envelope, live_draft
from conversations.actions.keys import first_conversation
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import lock_names
from supportdesk.core.lib.errors import Conflict, Invalid
from supportdesk.core.lib.prepared import store
from supportdesk.core.tenants.access import Actor, Permission, save
from supportdesk.desk.actions.changes import apply_details, cleaned_details, instruct_agent, is_same
from supportdesk.desk.actions.spam import is_from_blocked_sender, keep_aside
from supportdesk.desk.actions.thread import original_of, store_message, update_unanswered, with_sender
from supportdesk.desk.incoming import Incoming, IncomingMessage
from supportdesk.desk.mail_rules import first_customer, with_report, without_own_address
from supportdesk.desk.models import SeenCall
from supportdesk.desk.queries import has_had_call
from supportdesk.desk.snapshot import Beginning
from supportdesk.desk.threads import ticket_id_of_mail
from tickets.actions.customers import assign_customer, has_news, learn_addresses, lock_identity
from tickets.actions.threads import added_event, end_snooze, index_subject, new_message
from tickets.details import clean_context
from tickets.erasure import give_up_id, message_marks, ticket_marks
from tickets.files import store_files
from tickets.identity import Identity
from tickets.models import Address, Attention, Author, Message, Priority, Standing, Status, Ticket
from tickets.people import addresses_of, is_customer_of, lock_customer
from tickets.queries import customer_wrote_after, lock_if_known, lock_main_of, new_ids_and_tombstones, tombstones
from tickets.rules import clean_ticket_id


class Intake(NamedTuple):
    ticket: Ticket
    # What the ticket began with, if it is new.
    beginning: Beginning | None = None
    # The call's message if it was stored now, or else the stored one that it repeats.
    added: Message | None = None
    repeated: Message | None = None
    # Whether the call raised the ticket's revision, or made the ticket.
    is_news: bool = False


@transaction.atomic(savepoint=False)
def take_in(*, actor: Actor, incoming: Incoming) -> Intake:
    """Create or update the ticket and add the message. The ticket stays locked."""
    actor.require(Permission.PROPOSE)
    incoming = without_own_address(with_report(incoming), actor.tenant)
    if incoming.is_whole_mail:
        lock_names(f"mail {actor.tenant_id} {incoming.customer.email.lower()}")  # Two on one subject share a ticket.
    ticket_id = clean_ticket_id(incoming.ticket_id) if incoming.ticket_id else ticket_id_of_mail(actor, incoming)
    lock_names(f"ticket {actor.tenant_id} {ticket_id}")
    ticket = lock_if_known(actor, external_id=ticket_id)
    if ticket and ticket.customer.erased_at:
        give_up_id(ticket)  # Their erasure has begun, and hasn't got to this ticket yet.
        ticket = None
    if not ticket:
        return _create(actor, ticket_id, incoming)
    if ticket.follows_erasure:
        _, of_message = _marks(actor, ticket_id, incoming.message)
        _refuse_erased(incoming.message, was_erased=bool(tombstones(actor.tenant_id, of_message)))
    return _update(actor, ticket, incoming)


def _marks(actor: Actor, ticket_id: str, message: IncomingMessage | None) -> tuple[list[str], list[str]]:
    """By which an erased ticket with this id would be known, and by which the message would."""
    ids = {field: getattr(message, field, "") for field in ("external_id", "email_message_id", "body")}
    return ticket_marks(actor.tenant_id, ticket_id), message_marks(actor.tenant_id, ticket_id, **ids)


def _refuse_erased(message: IncomingMessage | None, *, was_erased: bool, ticket_was_erased: bool = False) -> None:
    """A late retry mustn't bring an erased customer back, though they may write again."""
    writes_again = message and message.author == Author.CUSTOMER
    if (message and was_erased) or (ticket_was_erased and not writes_again):
        raise Conflict("erased", "This was erased. Only a new message from the customer starts the ticket again.")


def _create(actor: Actor, ticket_id: str, incoming: Incoming) -> Intake:
    message = incoming.message
    identity = first_customer(incoming, ticket_id)
    of_ticket, of_message = _marks(actor, ticket_id, message)
    ticket_pk, message_pk, erased = new_ids_and_tombstones(actor.tenant_id, [*of_ticket, *of_message])
    _refuse_erased(
        message, was_erased=bool(erased.keys() & of_message), ticket_was_erased=bool(erased.keys() & of_ticket)
    )
    erased_at_revision = max(erased.get(mark, 0) for mark in of_ticket)
    details = {"channel": Channel.DEFAULT} | _details(actor, incoming)
    if actor.team_ids and "team" not in details:
        if len(actor.team_ids) > 1:
            raise Invalid("team is required, because this token is limited to several teams.")
        details["team_id"] = actor.team_ids[0]
    ticket = Ticket(tenant=actor.tenant, external_id=ticket_id, **details)
    is_new_customer = assign_customer(actor, ticket, identity)
    ticket.priority = incoming.priority or Priority.NORMAL
    ticket.revision = erased_at_revision + 1
    ticket.follows_erasure = bool(erased_at_revision)
    # It is stored at the end, in one statement with all that belongs to it.
    ticket.pk = ticket_pk
    beginning = Beginning([], first_conversation(ticket), is_new_customer)
    created = audit.entry_for(Event.TICKET_CREATED, actor=actor, target=ticket, customer=ticket.customer_id)
    rows = [created, SeenCall(ticket_id=ticket.pk, mark=incoming.mark(ticket.salt)), beginning.conversation]
    if message:
        message = with_sender(ticket, message, identity, is_customer=True, is_whole_mail=incoming.is_whole_mail)
        first = _first_message(ticket, message_pk, message, incoming)
        rows += [first, added_event(actor, first, is_import=incoming.is_import)]
        beginning.messages.append(first)
    else:
        index_subject(ticket)
    is_spam = is_from_blocked_sender(ticket, next(iter(beginning.messages), None))
    if incoming.close or is_spam:
        store(*rows)  # Their events come before that of closing.
        rows = []
    if is_spam:
        keep_aside(actor, ticket, quietly=True)
    _finish(
        actor,
        ticket,
        "customer_message",
        *rows,
        closes=incoming.close,
        incoming=incoming,
        is_history=incoming.is_import,
    )
    return Intake(ticket, beginning, added=next(iter(beginning.messages), None), is_news=True)


def _first_message(ticket: Ticket, pk: int, message: IncomingMessage, incoming: Incoming) -> Message:
    """With no reply before it, it is no echo. A report that starts a ticket is about no reply that we know."""
    first = new_message(ticket, pk=pk, **message.fields_on(ticket))
    store_files(ticket, message.files)
    if message.report:
        ticket.attention = Attention.UNTIED
    if first.author in (Author.CUSTOMER, Author.AGENT):
        update_unanswered(ticket, first, incoming)
    return first


def _note_call(ticket: Ticket, incoming: Incoming) -> bool:
    """Returns whether the call is new to this ticket."""
    mark = incoming.mark(ticket.salt)
    if has_had_call(ticket, mark):
        return False
    store(SeenCall(ticket_id=ticket.pk, mark=mark))
    return True


def _refuse_earlier_context(ticket: Ticket, incoming: Incoming) -> None:
    """For a call that came before. With no message to date it, it may be a late retry or a status gone back."""
    if incoming.message or incoming.ticket_version is not None or not incoming.context:
        return
    if not is_same(ticket.context, clean_context(incoming.context)):
        raise Conflict(
            "context_seen_before",
            "This ticket has had this very call before, and another context since. If the call is a late retry, drop "
            "it. If the context has gone back, send it again with the ticket's ticketVersion.",
        )


def _update(actor: Actor, ticket: Ticket, incoming: Incoming) -> Intake:
    """A duplicate stores its message, and its main ticket takes all that follows from it, and the context.

    The rest of a call to a duplicate, such as a subject, a team or a closing, is about it alone and changes nothing.
    """
    known = addresses_of(ticket.customer) if incoming.customer.addresses else []
    is_customer = is_customer_of(ticket, incoming.customer, known)
    if not is_customer and incoming.ticket_id:
        fix = "Send the id, email or phone that it has, or PATCH the ticket."
        raise Conflict("customer_mismatch", f"This ticket belongs to another customer. {fix}")
    message = incoming.message and with_sender(
        ticket, incoming.message, incoming.customer, is_customer=is_customer, is_whole_mail=incoming.is_whole_mail
    )
    is_duplicate = bool(ticket.duplicate_of_id)
    main = lock_main_of(ticket) if is_duplicate else ticket
    original = original_of(ticket, message, main=main, comes_with_draft=bool(incoming.draft)) if message else None
    if incoming.draft and (original or not message) and _would_refuse_draft(main, original):
        return Intake(main, repeated=original)
    is_new_call = _note_call(ticket, incoming)
    # Closing a ticket that has been answered undoes nothing, and a helpdesk sends the same call each time.
    closes = incoming.close and not is_duplicate and (is_new_call or (not message and main.status == Status.SENT))
    if not is_new_call and not closes and (original or not message):
        _refuse_earlier_context(ticket, incoming)
        return Intake(main, repeated=original)
    closes = closes and _may_close(main, incoming, original)

    is_live = main.is_waiting and bool(main.unanswered) and main.attention != Attention.IMPORTED
    said = store_message(actor, ticket, message, incoming, main=main) if message and not original else None
    if said and incoming.is_import and is_live and said.sent_at < main.waiting_since:
        return Intake(main, added=said)  # History from before what the customer is waiting on.
    changed = []
    if is_new_call:
        # An out-of-office, a bounce, an echo and a mail found by its references have subjects of their own.
        stands_for = original or said
        is_aside = message and message.author != Author.NOTE and (not stands_for or stands_for.author == Author.AUTO)
        is_overtaken = incoming.draft and said and customer_wrote_after(said, main)
        if incoming.ticket_id and not is_aside and not is_overtaken:
            details = _take_context(actor, ticket, incoming) if is_duplicate else _details(actor, incoming)
            changed = apply_details(actor, main, details)
    if is_new_call and not is_duplicate:
        if is_customer and _learn_recipient(actor, ticket, incoming.customer, known):
            changed.append("recipient")
        _set_priority(actor, ticket, incoming.priority)

    cause = f"{said.author}_message" if said else "ticket_changed"
    if said or changed:
        raise_revision(actor, main, cause)
    if said:
        _take_message(actor, main, said, incoming)
    if said or changed or (closes and main.status != Status.CLOSED):
        _finish(actor, main, cause, closes=closes, incoming=incoming, is_history=incoming.is_import and not is_live)
    return Intake(main, added=said, repeated=original, is_news=bool(said or changed))


def _take_message(actor: Actor, ticket: Ticket, said: Message, incoming: Incoming) -> None:
    update_unanswered(ticket, said, incoming)
    if said.author == Author.CUSTOMER and not incoming.is_import:
        if ticket.snooze_note:
            instruct_agent(ticket, f"The customer wrote before the snooze ended. It was for this: {ticket.snooze_note}")
        end_snooze(actor, ticket, "customer_message")
    if is_from_blocked_sender(ticket, said):
        keep_aside(actor, ticket, quietly=True)


def _would_refuse_draft(ticket: Ticket, message: Message | None) -> bool:
    """Then a call that brings no new message changes nothing, or its details would void the draft that stands."""
    live = live_draft(ticket)
    return bool(live and live.writer_ids) or bool(message and customer_wrote_after(message, ticket))


def _may_close(ticket: Ticket, incoming: Incoming, original: Message | None) -> bool:
    """Only a caller who has seen all that the customer wrote closes their ticket."""
    if ticket.status == Status.CLOSED:
        return True
    if incoming.ticket_version is not None:
        require_version(ticket, incoming.ticket_version)
        return True
    return not (original and any(pk > original.pk for pk in ticket.unanswered))


def _details(actor: Actor, incoming: Incoming) -> dict[str, object]:
    texts = {field: getattr(incoming, field) for field in ("subject", "summary", "channel", "team", "external_url")}
    given = {field: text for field, text in texts.items() if text.strip()}
    given |= {field: getattr(incoming, field) for field in ("context", "tags") if getattr(incoming, field)}
    return cleaned_details(actor, given)


def _take_context(actor: Actor, duplicate: Ticket, incoming: Incoming) -> dict[str, object]:
    """Returns it for the main ticket. The duplicate keeps it too, to know a repeat and in case it is parted again."""
    details = cleaned_details(actor, {"context": incoming.context} if incoming.context else {})
    if apply_details(actor, duplicate, details):
        attention = duplicate.attention  # It gets no new draft, so a reply of its own that failed still needs a person.
        raise_revision(actor, duplicate, "ticket_changed")
        duplicate.attention = attention
        save(duplicate, by=actor)
    return details


def _learn_recipient(actor: Actor, ticket: Ticket, identity: Identity, known: list[Address]) -> bool:
    """Keep what the call adds of the ticket's own customer. Returns whether that changes where a reply goes."""
    given = Identity.given_on(ticket)
    filled = given.filled_from(identity.without([each.key for each in known if each.standing != Standing.IN_USE]))
    is_news = has_news(ticket.customer, identity, known)
    if filled == given and not is_news:
        return False
    before = current_envelope(ticket)
    if is_news:
        lock_identity(actor, identity)
        ticket.customer = lock_customer(ticket.customer) or ticket.customer
        learn_addresses(actor, ticket.customer, identity, addresses_of(ticket.customer))
    filled.put_on(ticket)
    save(ticket, by=actor)
    return not before.still_holds(current_envelope(ticket))


def _set_priority(actor: Actor, ticket: Ticket, priority: int | None) -> None:
    if priority is not None and priority != ticket.priority:
        ticket.priority = priority
        audit.record(Event.TICKET_TRIAGED, actor=actor, target=ticket, priority=priority)
        save(ticket, by=actor)


def _finish(
    actor: Actor, ticket: Ticket, cause: str, *rows: Model, closes: bool, incoming: Incoming, is_history: bool
) -> None:
    if closes:
        close(actor, ticket, "requested", quietly=incoming.is_import)
    if is_history and ticket.status == Status.OPEN:
        ticket.attention = Attention.IMPORTED
    save(ticket, *rows, by=actor)
    if not incoming.draft:
        ask_for_draft(ticket, incoming.cause or cause)
