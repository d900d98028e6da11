"""Correcting a customer's addresses, and giving a ticket to someone else."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from django.db import transaction

from approvals.models import Draft
from approvals.queries import current_envelope
from conversations.actions.handing_over import hand_over_facts
from conversations.actions.sessions import withdraw_claims
from conversations.models import Fact
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.errors import Conflict, Forbidden, Invalid, NotFound
from supportdesk.core.tenants.access import Actor, Permission, one, save
from supportdesk.desk.actions.changes import revise
from supportdesk.desk.actions.duplicates import require_unjoined
from tickets.actions.customers import assign_customer, keep_address, lock_with_tickets, set_main, settle_messages_from
from tickets.identity import KINDS, Identity, key_of
from tickets.models import Address, Author, Customer, Kind, Standing, Ticket
from tickets.people import addresses_of, id_is_taken, is_customer_of, may_be_someone_elses, reaches_all_of, with_whose
from tickets.queries import access_ticket, lock_ticket


@contextmanager
def redirecting(actor: Actor, tickets: Sequence[Ticket]) -> Iterator[None]:
    """Saves what the block changes of these locked tickets. One whose reply would go elsewhere loses its draft."""
    before = [(current_envelope(ticket), Identity.given_on(ticket), ticket.customer_id) for ticket in tickets]
    yield
    for ticket, (envelope, given, customer_id) in zip(tickets, before, strict=True):
        if ticket.customer_id != customer_id:
            record_new_customer(actor, ticket)
        if not envelope.still_holds(current_envelope(ticket)):
            revise(actor, ticket, "recipient_changed")
        elif ticket.customer_id != customer_id or Identity.given_on(ticket) != given:
            save(ticket, by=actor)


def record_new_customer(actor: Actor, ticket: Ticket) -> None:
    audit.record(Event.TICKET_CHANGED, actor=actor, target=ticket, fields=["customer"], customer=ticket.customer_id)


def _lock_for_correction(actor: Actor, customer_pk: int, identity: Identity) -> tuple[Customer, list[Ticket]]:
    actor.require(Permission.ADDRESS)
    [customer], tickets = lock_with_tickets(actor, [customer_pk], identity=identity)
    if not reaches_all_of(actor, customer):
        raise Forbidden("forbidden", "Only someone with access to every team can change this customer.")
    return customer, tickets


@transaction.atomic
def change_customer(*, actor: Actor, customer_pk: int, identity: Identity, never_theirs: bool = False) -> None:
    """Set their main addresses. One that this replaces still finds them, unless it was `never_theirs`."""
    customer, tickets = _lock_for_correction(actor, customer_pk, identity)
    with redirecting(actor, tickets):
        _correct(actor, customer, tickets, identity, never_theirs)


def _correct(actor: Actor, customer: Customer, tickets: list[Ticket], new: Identity, never_theirs: bool) -> None:
    new.require_address()
    old = Identity.of(customer)
    fields = [field for field in vars(new) if getattr(old, field) != getattr(new, field)]
    if not fields:
        return
    if Kind.ID in fields and new.external_id and Kind.ID not in new.addresses:
        raise Invalid(f"“{new.external_id}” can't be an id, since it tells nobody apart.", field="external_id")
    if Kind.ID in fields and new.external_id and id_is_taken(customer, new.external_id):
        raise Conflict("exists", "Another customer has that id. If they are the same person, a lead can merge them.")
    set_main(actor, customer, new)
    audit.record(Event.CUSTOMER_CHANGED, actor=actor, target=customer, fields=fields, disowned=never_theirs)
    for kind in set(fields) & set(KINDS):
        _replace_address(customer, tickets, kind, getattr(old, kind), getattr(new, kind), never_theirs)


def _replace_address(
    customer: Customer, tickets: list[Ticket], kind: str, old: str, new: str, never_theirs: bool
) -> None:
    for ticket in tickets:
        given = Identity.given_on(ticket)
        if getattr(given, kind) and key_of(kind, getattr(given, kind)) == key_of(kind, old):
            replace(given, **{kind: new}).put_on(ticket)
    if key_of(kind, new):
        settle_messages_from(customer.tenant_id, [key_of(kind, new)])
        keep_address(customer, kind, new, Standing.IN_USE)
    if key_of(kind, old) not in ("", key_of(kind, new)):
        standing = Standing.DISOWNED if never_theirs else Standing.REPLACED
        customer.addresses.filter(key=key_of(kind, old)).update(standing=standing)
        if never_theirs:
            withdraw_claims(customer, names=[old])


@transaction.atomic
def set_address_standing(*, actor: Actor, customer_pk: int, address_pk: int, is_theirs: bool) -> None:
    """Mark an address as never theirs, or take that back."""
    customer, tickets = _lock_for_correction(actor, customer_pk, Identity())
    address = one(customer.addresses.all(), pk=address_pk)
    if is_theirs == (address.standing != Standing.DISOWNED):
        return
    with redirecting(actor, tickets):
        if is_theirs:
            customer.addresses.filter(pk=address.pk).update(standing=Standing.REPLACED)
        else:
            disown(actor, customer, tickets, [address])
            withdraw_claims(customer, names=[address.value])
    audit.record(Event.CUSTOMER_CHANGED, actor=actor, target=customer, fields=[address.kind], disowned=not is_theirs)


def disown(actor: Actor, customer: Customer, tickets: Sequence[Ticket], addresses: Sequence[Address]) -> None:
    """Where one was their main address, another of its kind that is in use takes its place."""
    keys = [address.key for address in addresses]
    customer.addresses.filter(key__in=keys).update(standing=Standing.DISOWNED)
    in_use = customer.addresses.filter(standing=Standing.IN_USE).order_by("-pk")
    others = Identity(**dict(in_use.values_list("kind", "value")))
    set_main(actor, customer, Identity.of(customer).without(keys).filled_from(others))
    for ticket in tickets:
        Identity.given_on(ticket).without(keys).put_on(ticket)


@transaction.atomic
def change_ticket_customer(
    *, actor: Actor, ticket_id: str, identity: Identity, never_theirs: bool = False, earlier_wrote: bool = False
) -> Ticket:
    """Give the ticket to another customer or, where the identity is its own customer's, correct their address.

    What was written to the earlier customer stays theirs. So do the customer's messages if the `earlier_wrote` them.
    """
    ticket = access_ticket(actor, need=Permission.ADDRESS, external_id=ticket_id)
    identity.require_address()
    if ticket.customer.erased_at:
        raise NotFound("ticket")
    held = [each for each in addresses_of(ticket.customer) if each.standing != Standing.DISOWNED]
    fits = bool(identity.addresses) and is_customer_of(ticket, identity, held)
    is_another = may_be_someone_elses(ticket.customer, identity)
    if (fits or never_theirs) and not is_another:
        _correct_through(actor, ticket, identity, never_theirs)
    elif never_theirs:
        raise Invalid(
            "neverTheirs is for a correction, but another customer has that address. Leave it out to move the ticket."
        )
    else:
        _hand_over(actor, lock_ticket(actor, need=Permission.ADDRESS, pk=ticket.pk), identity, earlier_wrote)
    return lock_ticket(actor, need=Permission.ADDRESS, pk=ticket.pk)


def _correct_through(actor: Actor, seen: Ticket, identity: Identity, never_theirs: bool) -> None:
    """An address that they already use only redirects this ticket. Any other replaces their main one too."""
    customer, tickets = _lock_for_correction(actor, seen.customer_id, identity)
    if seen not in tickets:
        raise Conflict("stale_ticket", "The ticket has just passed to another customer. Read it again.")
    ticket = tickets[tickets.index(seen)]
    in_use = customer.addresses.filter(standing=Standing.IN_USE).values_list("key", flat=True)
    with redirecting(actor, tickets):
        _correct(actor, customer, tickets, identity.without(in_use).filled_from(Identity.of(customer)), never_theirs)
        identity.filled_from(Identity.given_on(ticket)).put_on(ticket)


def _hand_over(actor: Actor, ticket: Ticket, identity: Identity, earlier_wrote: bool) -> None:
    earlier = ticket.customer
    if earlier.erased_at:
        raise NotFound("ticket")
    theirs = with_whose(ticket.messages.filter(owner=None)).filter(whose=earlier.pk).exclude(author=Author.NOTE)
    staying = list((theirs if earlier_wrote else theirs.filter(author=Author.AGENT)).values_list("pk", flat=True))
    assign_customer(actor, ticket, identity)
    if ticket.customer != earlier:
        require_unjoined(ticket)
        ticket.messages.filter(pk__in=staying).update(owner=earlier)
        Draft.objects.filter(ticket=ticket, owner=None).update(owner=earlier)
        if earlier_wrote:
            Fact.objects.filter(ticket=ticket).delete()
        else:
            hand_over_facts(giver_pk=earlier.pk, taker_pk=ticket.customer_id, ticket_pks=[ticket.pk])
        ticket.context = {}  # It was looked up for the earlier customer.
        ticket.instructions = []
        ticket.snooze_note = ""
        record_new_customer(actor, ticket)
    revise(actor, ticket, "recipient_changed")
