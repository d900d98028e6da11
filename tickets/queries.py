import re

from django.db.models import Exists, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Lower, Right
from django.db.models.lookups import Exact

from supportdesk.core.lib.addresses import clean_phone
from supportdesk.core.lib.errors import NotFound
from supportdesk.core.lib.postgres.batch import Rows
from supportdesk.core.lib.rows import fetch, fetch_one
from supportdesk.core.lib.text import storable
from supportdesk.core.lib.words import Query, newest_matches
from supportdesk.core.tenants.access import Actor, Permission, one
from supportdesk.core.tenants.models import Team
from tickets.models import PHONE_ENDING, Customer, Message, Policy, Ticket


def visible_tickets(actor: Actor) -> QuerySet[Ticket]:
    return actor.scoped(Ticket.objects.all(), team="team_id")


def ids_meant_by(typed: str) -> list[str]:
    """A person who types t-42 may mean T-42."""
    return [typed, typed.upper()]


def tickets_called(actor: Actor, typed: str) -> QuerySet[Ticket]:
    return visible_tickets(actor).filter(external_id__in=ids_meant_by(typed))


def access_ticket(actor: Actor, *, need: Permission, **lookup: object) -> Ticket:
    actor.require(need)
    return one(visible_tickets(actor), **lookup)


def lockable(tickets: QuerySet[Ticket], *, skip_locked: bool = False) -> QuerySet[Ticket]:
    """Join nothing to this. A statement that waited for the lock sees other tables as they were before the wait."""
    return tickets.select_for_update(no_key=True, of=["self"], skip_locked=skip_locked)


def lock_ticket(actor: Actor, *, need: Permission, pk: int = 0, external_id: str = "") -> Ticket:
    """Every change to a ticket, or to its drafts and deliveries, starts here. An erased one takes none."""
    actor.require(need)
    if not (ticket := lock_if_known(actor, pk=pk, external_id=external_id)):
        raise NotFound("ticket")
    return ticket


def lock_if_known(actor: Actor, *, pk: int = 0, external_id: str = "") -> Ticket | None:
    """None if the tenant has no such ticket. Like `lockable`, it joins nothing."""
    key, value = ("id", pk) if pk else ("external_id", storable(external_id))
    if ticket := fetch_one(Ticket, f"tenant_id = %s AND {key} = %s FOR NO KEY UPDATE", actor.tenant_id, value):
        if ticket.erased_at or not actor.reaches(ticket.team_id):
            raise NotFound("ticket")
        ticket.tenant = actor.tenant
    return ticket


def visible_customers(actor: Actor) -> QuerySet[Customer]:
    customers = actor.scoped(Customer.objects.filter(erased_at=None))
    if actor.team_ids:
        return customers.filter(Exists(visible_tickets(actor).filter(customer=OuterRef("pk"))))
    return customers


def reaches_all_of(actor: Actor, customer: Customer) -> bool:
    """An address serves all of a customer's tickets, so only someone who sees them all may set it."""
    return not actor.team_ids or not customer.tickets.exclude(team_id__in=actor.team_ids).exists()


def customers_with(actor: Actor, field: str, value: str) -> list[Customer]:
    """Oldest first. `field` is one of IDENTIFIERS, and an email may be in any case."""
    same = "lower(email) = lower(%s)" if field == "email" else f"{field} <> '' AND {field} = %s"
    return sorted(fetch(Customer, f"tenant_id = %s AND {same}", actor.tenant_id, value), key=lambda each: each.pk)


def customers_known_as(actor: Actor, name: str) -> QuerySet[Customer]:
    """By id, email or phone, as a person would type it."""
    known = Q(~Q(external_id=""), external_id=name) | Q(Exact(Lower("email"), Lower(Value(name))))
    if re.fullmatch(r"[\d\s()+./-]{5,}", name):
        digits = clean_phone(name).lstrip("+0")
        known |= Q(Exact(Right("phone", PHONE_ENDING), digits[-PHONE_ENDING:]), phone__endswith=digits)
        known |= Q(phone__in=[clean_phone(name), digits])
    return visible_customers(actor).filter(known)


def customers_matching(actor: Actor, typed: str) -> list[int]:
    """The customer whom it identifies or, failing that, the newest 200 with those words in their name."""
    found = list(customers_known_as(actor, typed).values_list("pk", flat=True))
    return found or _newest_with_words(visible_customers(actor), "pk", actor, typed)


def tickets_mentioning(actor: Actor, typed: str) -> list[int]:
    """Of the newest 200 messages with those words. A ticket's first message holds those of its subject too."""
    return _newest_with_words(actor.scoped(Message.objects.all(), team="ticket__team_id"), "ticket_id", actor, typed)


def _newest_with_words(rows: QuerySet, field: str, actor: Actor, typed: str) -> list[int]:
    if not (query := Query.parse(typed)).terms:
        return []
    among, by = actor.scoped(rows.model._default_manager.all()), "position" if rows.model is Message else "id"
    tsquery, is_narrowed = query.tsquery(actor.tenant_id), bool(actor.team_ids)
    matches = newest_matches(rows, tsquery, by=by, wanted=200, among=among, is_narrowed=is_narrowed, giving=field)
    return [key for key, _ in matches]


def visible_teams(actor: Actor) -> QuerySet[Team]:
    return actor.scoped(Team.objects.order_by("name"), team="pk")


def visible_policies(actor: Actor) -> QuerySet[Policy]:
    policies = actor.scoped(Policy.objects.all())
    if actor.team_ids:
        return policies.filter(Q(topic=Policy.DEFAULT_TOPIC) | Q(topic__in=visible_teams(actor).values("name")))
    return policies


def policy_for(ticket: Ticket) -> Policy | None:
    """The latest revision for the ticket's team or, where that has none, for the default topic."""
    where = """
        tenant_id = %s AND topic IN (%s, (SELECT name FROM tenants_team WHERE id = %s))
        ORDER BY topic = %s, number DESC LIMIT 1
    """
    return fetch_one(Policy, where, ticket.tenant_id, Policy.DEFAULT_TOPIC, ticket.team_id, Policy.DEFAULT_TOPIC)


def policy_label(policy: Policy | None) -> str:
    return policy.label if policy else "0"


def latest_messages(ticket: Ticket, count: int, condition: str = "", *params: object) -> Rows[Message]:
    """Newest first. `condition` is SQL that starts with AND."""
    where = f"ticket_id = %s {condition} ORDER BY position DESC, id DESC LIMIT %s"
    return fetch(Message, where, ticket.pk, *params, count)


def tickets_of(actor: Actor, customer_pk: int, count: int, *, but: int = 0) -> Rows[Ticket]:
    """Newest first, as far as this actor may see them."""
    # With sums, or the planner may walk all of the tenant's tickets in search of this customer's.
    where = f"""
        tenant_id + 0 = %s AND customer_id = %s AND id <> %s AND (%s OR team_id = ANY(%s::bigint[]))
        ORDER BY id + 0 DESC LIMIT {count}
    """
    return fetch(Ticket, where, actor.tenant_id, customer_pk, but, not actor.team_ids, list(actor.team_ids))


def earlier_tickets(actor: Actor, ticket: Ticket, count: int) -> Rows[Ticket]:
    return tickets_of(actor, ticket.customer_id, count, but=ticket.pk)
