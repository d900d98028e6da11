import re

from django.db.models import Exists, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Lower, Right
from django.db.models.lookups import Exact

from supportdesk.core.lib.addresses import clean_phone
from supportdesk.core.lib.words import Query, newest_matches
from supportdesk.core.tenants.access import Actor, Permission, one
from supportdesk.core.tenants.models import Team
from tickets.models import PHONE_ENDING, Customer, Message, Policy, Ticket


def visible_tickets(actor: Actor) -> QuerySet[Ticket]:
    return actor.scoped(Ticket.objects.all(), team="team_id")


def access_ticket(actor: Actor, *, need: Permission, **lookup: object) -> Ticket:
    actor.require(need)
    return one(visible_tickets(actor), **lookup)


def lockable(tickets: QuerySet[Ticket], *, skip_locked: bool = False) -> QuerySet[Ticket]:
    """Join nothing to this. A statement that waited for the lock sees other tables as they were before the wait."""
    return tickets.select_for_update(no_key=True, of=["self"], skip_locked=skip_locked)


def lock_ticket(actor: Actor, *, need: Permission, **lookup: object) -> Ticket:
    """Every change to a ticket, or to its drafts and deliveries, starts here. An erased one takes none."""
    actor.require(need)
    ticket = one(lockable(visible_tickets(actor).filter(erased_at=None)), **lookup)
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


def same_identifier(field: str, value: str) -> Q:
    return Q(Exact(Lower("email"), Lower(Value(value)))) if field == "email" else Q(**{field: value})


def customers_known_as(actor: Actor, name: str) -> QuerySet[Customer]:
    """By id, email or phone, as a person would type it."""
    known = Q(~Q(external_id=""), external_id=name) | same_identifier("email", name)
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
    return [
        key
        for key, _ in newest_matches(rows, query.tsquery(actor.tenant_id), by=by, wanted=200, among=among, giving=field)
    ]


def visible_teams(actor: Actor) -> QuerySet[Team]:
    return actor.scoped(Team.objects.order_by("name"), team="pk")


def visible_policies(actor: Actor) -> QuerySet[Policy]:
    policies = actor.scoped(Policy.objects.all())
    if actor.team_ids:
        return policies.filter(Q(topic=Policy.DEFAULT_TOPIC) | Q(topic__in=visible_teams(actor).values("name")))
    return policies


def policy_for(ticket: Ticket) -> Policy | None:
    """The latest revision for the ticket's team or, where that has none, for the default topic."""
    topics = [ticket.team.name, Policy.DEFAULT_TOPIC] if ticket.team else [Policy.DEFAULT_TOPIC]
    latest = Policy.objects.filter(tenant_id=ticket.tenant_id, topic__in=topics).order_by("topic", "-number")
    by_topic = {policy.topic: policy for policy in latest.distinct("topic")}
    return next((by_topic[topic] for topic in topics if topic in by_topic), None)


def policy_label(policy: Policy | None) -> str:
    return policy.label if policy else "0"


def latest_messages(messages: QuerySet[Message], count: int) -> list[Message]:
    """Oldest first."""
    return list(messages.order_by("-position", "-id")[:count])[::-1]


def earlier_tickets(actor: Actor, ticket: Ticket) -> QuerySet[Ticket]:
    """The customer's other tickets, newest first, as far as this actor may see them."""
    return visible_tickets(actor).filter(customer_id=ticket.customer_id).exclude(pk=ticket.pk).order_by("-id")
