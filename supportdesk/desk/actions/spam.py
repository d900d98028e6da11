"""Keeping spam aside, and blocking its sender."""

from django.db import transaction

from approvals.actions.drafts import require_as_shown, require_own_thread
from approvals.actions.revisions import forget_failures, put_aside
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.errors import Conflict, NotFound
from supportdesk.core.tenants.access import Actor, Permission, one, save
from supportdesk.desk.actions.restoring import reopen, require_put_aside_as
from tickets.models import Author, Customer, Message, Ticket
from tickets.people import lock_customer, reaches_all_of, visible_customers
from tickets.queries import latest_messages, lock_ticket


@transaction.atomic
def mark_as_spam(*, actor: Actor, ticket_pk: int, ticket_version: int, block: bool, cancel_reply: bool = False) -> None:
    ticket = lock_ticket(actor, need=Permission.REVIEW, pk=ticket_pk)
    if not ticket.is_spam:
        require_as_shown(ticket, ticket_version, cancel_reply=cancel_reply)
        require_own_thread(ticket)
        forget_failures(ticket)
        keep_aside(actor, ticket)
        save(ticket, by=actor)
    if block:
        _require_customer_wrote_last(ticket)
        _set_blocked(actor, ticket.customer, is_blocked=True)


def keep_aside(actor: Actor, ticket: Ticket, *, quietly: bool = False) -> None:
    """The ticket is locked, and the caller saves it."""
    put_aside(actor, ticket, "spam", quietly=quietly)
    ticket.is_spam = True
    audit.record(Event.MARKED_SPAM, actor=actor, target=ticket)


def is_from_blocked_sender(ticket: Ticket, message: Message | None) -> bool:
    if not message or not ticket.customer.is_blocked:
        return False
    return message.author == Author.CUSTOMER and not message.is_from_other_than(ticket.customer)


def _require_customer_wrote_last(ticket: Ticket) -> None:
    for last in latest_messages(ticket, 1, "AND author = 'customer'"):
        if last.is_from_other_than(ticket.customer):
            detail = "The last message isn't from this ticket's customer, so the wrong person would be blocked."
            raise Conflict("not_the_sender", f"{detail} Untick the box.")


@transaction.atomic
def undo_spam(*, actor: Actor, ticket_pk: int, shown: str) -> bool:
    """What isn't spam came from someone who isn't a spammer, so a block is lifted too. Returns whether it was spam."""
    ticket = lock_ticket(actor, need=Permission.REVIEW, pk=ticket_pk)
    if not ticket.is_spam:
        return False
    require_put_aside_as(ticket, shown)
    ticket.is_spam = False
    audit.record(Event.SPAM_UNDONE, actor=actor, target=ticket)
    reopen(actor, ticket)
    if reaches_all_of(actor, ticket.customer):
        _set_blocked(actor, ticket.customer, is_blocked=False)
    return True


@transaction.atomic
def unblock_sender(*, actor: Actor, customer_pk: int) -> None:
    actor.require(Permission.REVIEW)
    _set_blocked(actor, one(visible_customers(actor), pk=customer_pk), is_blocked=False)


def _set_blocked(actor: Actor, seen: Customer, *, is_blocked: bool) -> None:
    customer = lock_customer(seen)
    if not customer or customer.erased_at:
        raise NotFound("customer")
    if customer.is_blocked == is_blocked:
        return
    if not reaches_all_of(actor, customer):
        detail = "Other teams serve this sender too, so only someone with access to every team can change a block."
        raise Conflict("shared_customer", detail)
    customer.is_blocked = is_blocked
    save(customer, by=actor)
    audit.record(Event.SENDER_BLOCKED if is_blocked else Event.SENDER_UNBLOCKED, actor=actor, target=customer)
