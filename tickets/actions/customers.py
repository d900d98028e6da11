"""Finding the customer that a caller means, and keeping the addresses that they come with."""

from collections.abc import Collection
from dataclasses import replace

from django.db import transaction

from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import lock_names
from supportdesk.core.lib.errors import NotFound
from supportdesk.core.lib.prepared import store
from supportdesk.core.tenants.access import Actor, save
from tickets.identity import Identity, key_of, seem_two_people
from tickets.models import Address, Customer, Kind, Message, Standing, Ticket
from tickets.people import (
    addresses_of,
    anyone_wrote_from,
    find_customer,
    id_is_taken,
    lock_customer,
    may_be_someone_elses,
    reaches_all_of,
    visible_customers,
    with_whose,
)
from tickets.queries import lockable


def assign_customer(actor: Actor, ticket: Ticket, identity: Identity) -> bool:
    """Give the ticket to the customer whom the identity names. Returns whether they are new. The caller saves it."""
    identity.require_address()
    lock_identity(actor, identity)
    customer, known = _find_and_lock(actor, identity)
    if customer:
        if seem_two_people(identity, Identity.of(customer)):
            customer.maybe_joined = True
            Customer.objects.filter(pk=customer.pk).update(maybe_joined=True)
        learn_addresses(actor, customer, identity, known)
    else:
        if len(identity.addresses) > 1:  # With one, whoever else has it would have matched, or shares it already.
            settle_messages_from(actor.tenant_id, identity.keys.values())
        customer = create_customer(actor, identity)
    ticket.customer = customer
    identity.without([each.key for each in known if each.standing == Standing.DISOWNED]).put_on(ticket)
    return not known


def lock_identity(actor: Actor, identity: Identity) -> None:
    """Take this after any ticket's lock, and before a customer's."""
    lock_names(*(f"customer {actor.tenant_id} {key}" for key in identity.keys.values()))


def _find_and_lock(actor: Actor, identity: Identity) -> tuple[Customer | None, list[Address]]:
    """Whoever had the lock may have erased, purged, merged or split the customer. Then we look again."""
    while found := find_customer(actor.tenant_id, identity):
        customer = lock_customer(found)
        known = addresses_of(found)
        held = {each.key for each in known if each.standing != Standing.DISOWNED}
        if customer and held & set(identity.keys.values()):
            return customer, known
    return None, []


def lock_with_tickets(
    actor: Actor, customer_pks: Collection[int], *, identity: Identity | None = None
) -> tuple[list[Customer], list[Ticket]]:
    """Lock customers and all of their tickets, and the addresses of an `identity` that is to become theirs.

    Tickets are always locked first. So if a new one arrives before we have its customer, we let go and start again.
    """
    theirs = actor.scoped(Ticket.objects.filter(customer__in=customer_pks)).order_by("pk")
    while True:
        with transaction.atomic():
            tickets = list(lockable(theirs))
            lock_identity(actor, identity or Identity())
            wanted = visible_customers(actor).filter(pk__in=customer_pks).order_by("pk")
            customers = {each.pk: each for each in wanted.select_for_update(no_key=True)}
            if len(customers) != len(customer_pks):
                raise NotFound("customer")
            if theirs.count() == len(tickets):
                for ticket in tickets:
                    ticket.customer = customers[ticket.customer_id]
                return [customers[pk] for pk in customer_pks], tickets
            transaction.set_rollback(True)


def create_customer(actor: Actor, identity: Identity) -> Customer:
    # Ids are unique, so a placeholder can't stand as one.
    main = replace(identity, external_id=identity.addresses.get(Kind.ID, ""))
    customer = Customer(tenant=actor.tenant, **vars(main))
    save(customer, by=actor)
    if identity.addresses:
        store(*(new_address(customer, kind, value) for kind, value in identity.addresses.items()))
    return customer


def new_address(customer: Customer, kind: str, value: str) -> Address:
    return Address(tenant_id=customer.tenant_id, customer=customer, kind=kind, value=value, key=key_of(kind, value))


def settle_messages_from(tenant_id: int, keys: Collection[str]) -> None:
    """Before an address gets a second holder: what its only holder wrote on others' tickets stays theirs."""
    if not anyone_wrote_from(tenant_id, keys):
        return
    unsettled = Message.objects.filter(tenant_id=tenant_id, sender_key__in=keys, owner=None).exclude(sender_key="")
    for pk, whose, on_ticket_of in with_whose(unsettled).values_list("pk", "whose", "ticket__customer_id"):
        if whose != on_ticket_of:
            Message.objects.filter(pk=pk).update(owner=whose)


def _news(customer: Customer, identity: Identity, known: list[Address]) -> Identity:
    new = identity.without([each.key for each in known if each.standing != Standing.UNCONFIRMED])
    return replace(new, name="" if customer.name else new.name)


def has_news(customer: Customer, identity: Identity, known: list[Address]) -> bool:
    """Whether the identity has an address or a name that the customer lacks."""
    new = _news(customer, identity, known)
    return bool(new.addresses or new.name)


def learn_addresses(actor: Actor, customer: Customer, identity: Identity, known: list[Address]) -> None:
    """Keep what is new of a locked customer, and fill their blanks. Nothing is overwritten."""
    new = _news(customer, identity, known)
    if not has_news(customer, identity, known) or (new.addresses and may_be_someone_elses(customer, identity)):
        return
    if new.external_id and id_is_taken(customer, new.external_id):
        new = replace(new, external_id="")
    is_trusted = reaches_all_of(actor, customer)
    settle_messages_from(actor.tenant_id, new.keys.values())
    for kind, value in new.addresses.items():
        keep_address(customer, kind, value, Standing.IN_USE if is_trusted else Standing.UNCONFIRMED)
    fields = [*new.addresses, *(["name"] if new.name else [])]
    if fields and is_trusted:
        set_main(actor, customer, Identity.of(customer).filled_from(new))
        audit.record(Event.CUSTOMER_CHANGED, actor=actor, target=customer, fields=fields)


def keep_address(customer: Customer, kind: str, value: str, standing: Standing) -> None:
    """Add it, or change the spelling and standing that it has."""
    values = {"tenant_id": customer.tenant_id, "kind": kind, "value": value, "standing": standing}
    customer.addresses.update_or_create(key=key_of(kind, value), defaults=values)


def set_main(actor: Actor, customer: Customer, identity: Identity) -> None:
    if identity != Identity.of(customer):
        vars(customer).update(vars(identity))
        save(customer, by=actor)
