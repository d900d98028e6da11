"""Queries about customers: who may see them, and whom a name means."""

from collections import defaultdict
from collections.abc import Collection

from django.db.models import Count, Exists, Min, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce, Right

from supportdesk.core.lib import phones
from supportdesk.core.lib.addresses import find_email
from supportdesk.core.lib.db import holding
from supportdesk.core.lib.errors import Conflict, Invalid
from supportdesk.core.lib.prepared import fetch, fetch_one, run
from supportdesk.core.lib.words import RECENT, Query
from supportdesk.core.tenants.access import Actor, one
from tickets.identity import Identity, addresses_in, choose_holder, identifies, key_of, may_be_same, surely_means
from tickets.models import Address, Customer, Kind, Message, Standing, Ticket
from tickets.queries import newest_with_words, visible_tickets

MAX_MATCHING = 200
SHORTEST_PART = 4


def living_customers() -> QuerySet[Customer]:
    return Customer.objects.filter(erased_at=None, merged_into=None)


def visible_customers(actor: Actor) -> QuerySet[Customer]:
    customers = actor.scoped(living_customers())
    if actor.team_ids:
        return customers.filter(Exists(visible_tickets(actor).filter(customer=OuterRef("pk"))))
    return customers


def access_customer(actor: Actor, pk: int) -> Customer:
    merged = actor.scoped(Customer.objects.filter(pk=pk, merged_into__in=visible_customers(actor))).first()
    if merged:
        raise Conflict("merged", f"This record has been merged into that of {merged.merged_into}. Go on from there.")
    return one(visible_customers(actor), pk=pk)


def reaches_all_of(actor: Actor, customer: Customer) -> bool:
    """An address serves all of a customer's tickets, so only someone who sees them all may set it."""
    return not actor.team_ids or not customer.tickets.exclude(team_id__in=actor.team_ids).exists()


def customer_as_told_to(actor: Actor, ticket: Ticket) -> Identity:
    """A team's token learns nothing of a customer whom other teams serve too, beyond what this ticket came with."""
    return Identity.of(ticket.customer) if reaches_all_of(actor, ticket.customer) else Identity.given_on(ticket)


def may_know_address(actor: Actor, ticket: Ticket, address: str) -> bool:
    return reaches_all_of(actor, ticket.customer) or address in Identity.given_on(ticket).addresses.values()


def held_addresses() -> QuerySet[Address]:
    """Those that are or once were their customer's."""
    return Address.objects.exclude(standing=Standing.DISOWNED)


def tickets_that_came_from(actor: Actor, email: str, where: str, *params: object) -> list[Ticket]:
    """Of customers who still hold that address. Each mail asks this, so `held_addresses` is written out as SQL."""
    of_holders = f"""
        customer_id = ANY(ARRAY(
            SELECT customer.id FROM tickets_address AS address
            JOIN tickets_customer AS customer ON customer.id = customer_id
            WHERE address.tenant_id = %s AND key = %s AND standing <> '{Standing.DISOWNED}' AND erased_at IS NULL
        )) AND upper(from_email) = upper(%s)
    """
    writer = (actor.tenant_id, key_of(Kind.EMAIL, email), email)
    return actor.fetch(Ticket, f"{of_holders} AND {where}", *writer, *params, team="team_id")


def lock_customer(customer: Customer) -> Customer | None:
    """As they stand once locked, unless they have been purged."""
    return fetch_one(Customer, "id = %s FOR NO KEY UPDATE", customer.pk)


def addresses_of(customer: Customer) -> list[Address]:
    """Disowned ones too."""
    return fetch(Address, "customer_id = %s ORDER BY id + 0", customer.pk)


def is_customer_of(ticket: Ticket, identity: Identity, known: list[Address]) -> bool:
    """`known` are its customer's addresses. A helpdesk may go on sending one that has since been corrected here."""
    given = [Address(kind=kind, value=value) for kind, value in Identity.given_on(ticket).addresses.items()]
    return identity.is_among([*known, *given])


def find_customer(tenant_id: int, identity: Identity) -> Customer | None:
    for kind, value in identity.addresses.items():
        holders = _holders(tenant_id, key_of(kind, value)) if identifies(kind, value) else []
        customer = choose_holder(identity, kind, holders)
        if customer:
            return customer
    return None


def _holders(tenant_id: int, key: str) -> list[Customer]:
    """Those who use the address or, if nobody does, those who once did. Two are enough to tell, the barest first."""
    where = f"""
        it.tenant_id = %s AND it.key = %s AND it.standing <= {Standing.REPLACED}
        ORDER BY it.standing, customer.external_id <> '', customer.email <> '', customer.id LIMIT 2
    """
    found = fetch(Address, where, tenant_id, key, joining=["customer"])
    return [address.customer for address in found if address.standing == found[0].standing]


def may_be_someone_elses(customer: Customer, identity: Identity) -> bool:
    """Whether the customer lacks the identity's strongest address, while another customer has one of its addresses."""
    strongest = next(iter(identity.keys.values()), "")
    holders = held_addresses().filter(tenant_id=customer.tenant_id, key__in=identity.keys.values())
    return holders.exclude(customer=customer).exists() and not holders.filter(customer=customer, key=strongest).exists()


def anyone_wrote_from(tenant_id: int, keys: Collection[str]) -> bool:
    query = "SELECT 1 FROM tickets_message WHERE tenant_id = %s AND sender_key = ANY(%s::text[]) AND sender_key <> ''"
    return bool(run(f"{query} LIMIT 1", tenant_id, list(keys)))


def id_is_taken(customer: Customer, external_id: str) -> bool:
    in_use = Address.objects.filter(tenant_id=customer.tenant_id, standing=Standing.IN_USE)
    return in_use.filter(key=key_of(Kind.ID, external_id)).exclude(customer=customer).exists()


def customers_named(tenant_id: int, names: Collection[str]) -> dict[str, dict[int, bool]]:
    """For each name, everyone who may have or have had it as their id, email or phone, and whether that is sure."""
    readings = [(name, kind, value) for name in names for kind, value in addresses_in(name).items()]
    near = defaultdict(list)
    keys = [key_of(kind, value) for _, kind, value in readings if kind != Kind.PHONE]
    endings = [value[-phones.ENDING :] for _, kind, value in readings if kind == Kind.PHONE]
    for address in _by_key_or_ending(tenant_id, keys, endings):
        near[address.key[-phones.ENDING :] if address.kind == Kind.PHONE else address.key].append(address)

    named: dict[str, dict[int, bool]] = {name: {} for name in names}
    for name, kind, value in readings:
        for address in near[value[-phones.ENDING :] if kind == Kind.PHONE else key_of(kind, value)]:
            if identifies(address.kind, address.value) and may_be_same(kind, value, address.value):
                was_sure = named[name].get(address.customer_id, False)
                named[name][address.customer_id] = was_sure or surely_means(kind, value, address.value)
    return named


def _by_key_or_ending(tenant_id: int, keys: list[str], endings: list[str]) -> QuerySet[Address]:
    addresses = held_addresses().filter(tenant_id=tenant_id).alias(ending=Right("key", phones.ENDING))
    return addresses.filter(Q(key__in=keys) | Q(kind=Kind.PHONE, ending__in=endings))


def customers_known_as(actor: Actor, typed: str) -> QuerySet[Customer]:
    """By id, email or phone, as a person would type it. An address that identifies nobody is found as it was stored."""
    pks = set(customers_named(actor.tenant_id, [typed])[typed])
    if not pks and ("@" in typed or not any(map(str.isalpha, typed))):
        key = key_of(Kind.EMAIL, find_email(typed)) or key_of(Kind.PHONE, phones.clean_phone(typed))
        as_stored = actor.scoped(held_addresses()).filter(key=key)
        pks = set(as_stored.values_list("customer_id", flat=True))
    return visible_customers(actor).filter(pk__in=pks)


def customers_matching(actor: Actor, typed: str) -> list[int]:
    """The customers whom it identifies or, failing that, the newest whose name holds it."""
    known = list(customers_known_as(actor, typed).values_list("pk", flat=True)[:MAX_MATCHING])
    found = known or newest_with_words(actor, visible_customers(actor), Query.parse(typed), as_beginnings=True)
    if found or not typed.isalpha() or len(typed) < SHORTEST_PART:
        return found
    # No index finds the middle of a name, so only the newest customers are looked through.
    older = actor.scoped(Customer.objects.order_by("-pk")).values_list("pk", flat=True)[RECENT:].first()
    holding_it = visible_customers(actor).filter(holding("name", typed), pk__gt=older or 0)
    return list(holding_it.values_list("pk", flat=True)[:MAX_MATCHING])


def whom_it_names(actor: Actor, typed: str) -> tuple[Ticket | None, Customer]:
    """A ticket's id, or a customer's id, email or phone."""
    ticket = visible_tickets(actor).filter(external_id=typed, customer__erased_at=None).first()
    customers = {*customers_known_as(actor, typed)[:2], *([ticket.customer] if ticket else [])}
    if not customers:
        raise Invalid("No ticket or customer has that.")
    if len(customers) > 1:
        raise Invalid("That could be several customers. Give another of their addresses, or another ticket's id.")
    return ticket, customers.pop()


def namesakes_of(customer: Customer) -> QuerySet[Customer]:
    """The other customers who have one of this one's addresses. They may be the same person, or share a mailbox."""
    keys = [each.key for each in held_addresses().filter(customer=customer) if identifies(each.kind, each.value)]
    holders = held_addresses().filter(tenant_id=customer.tenant_id, key__in=keys).exclude(customer=customer)
    return Customer.objects.filter(pk__in=holders.values("customer_id")).order_by("pk")


def with_whose(messages: QuerySet[Message]) -> QuerySet:
    """Adds `whose`: its owner if it has one, else the one customer who has its sender's address, else its ticket's."""
    holders = held_addresses().filter(tenant_id=OuterRef("tenant_id"), key=OuterRef("sender_key")).values("key")
    sole_holder = holders.annotate(count=Count("pk"), first=Min("customer_id")).filter(count=1).values("first")
    return messages.annotate(whose=Coalesce("owner_id", Subquery(sole_holder), "ticket__customer_id"))
