"""Finding the customer that a caller means. Customers are never merged."""

from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import lock_names
from supportdesk.core.tenants.access import Actor, save
from tickets.models import Customer
from tickets.queries import customers_with, reaches_all_of
from tickets.rules import IDENTIFIERS, Identity


def customer_for(actor: Actor, identity: Identity) -> Customer:
    """The customer with this id, else email, else phone; or a new one."""
    identity.require_identifier()
    lock_identity(actor, identity)
    if customer := find_customer(actor, identity):
        fill_blanks(actor, customer, identity)
        return customer
    customer = Customer(tenant=actor.tenant, **vars(identity))
    save(customer, by=actor)
    return customer


def lock_identity(actor: Actor, identity: Identity) -> None:
    lock_names(*(f"customer {actor.tenant_id} {value.lower()}" for value in identity.identifiers.values()))


def find_customer(actor: Actor, identity: Identity) -> Customer | None:
    for field, value in identity.identifiers.items():
        for customer in customers_with(actor, field, value):
            if identity.is_of(customer):
                return customer
    return None


def fill_blanks(actor: Actor, customer: Customer, identity: Identity) -> None:
    if not blanks_of(customer, identity) or not reaches_all_of(actor, customer):
        return
    lock_identity(actor, identity)
    customer.refresh_from_db(from_queryset=Customer.objects.select_for_update(no_key=True))
    blanks = [] if customer.erased_at else blanks_of(customer, identity)
    if "external_id" in blanks and id_is_taken(actor, identity.external_id):
        blanks.remove("external_id")
    for field in blanks:
        setattr(customer, field, getattr(identity, field))
    if blanks:
        save(customer, by=actor)
        audit.record(Event.CUSTOMER_CHANGED, actor=actor, target=customer, fields=blanks)


def id_is_taken(actor: Actor, external_id: str) -> bool:
    return bool(customers_with(actor, "external_id", external_id))


def blanks_of(customer: Customer, identity: Identity) -> list[str]:
    return [field for field in (*IDENTIFIERS, "name") if getattr(identity, field) and not getattr(customer, field)]
