from collections.abc import Collection
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Lower, Right

from conversations.models import Conversation, Fact, Session, Turn
from conversations.rules import email_in, key_of, keys_of, phone_in
from supportdesk.core.lib.addresses import same_phone
from supportdesk.core.lib.errors import NotFound
from supportdesk.core.tenants.access import Actor, Permission
from tickets.models import PHONE_ENDING, Customer


def visible_conversations(actor: Actor) -> QuerySet[Conversation]:
    return actor.scoped(Conversation.objects.all(), team="ticket__team_id")


def visible_sessions(actor: Actor) -> QuerySet[Session]:
    """A transcript follows its ticket's team. One with no ticket, or that reaches beyond, needs the whole tenant."""
    sessions = actor.scoped(Session.objects.filter(turn_count__gt=0), team="ticket__team_id")
    if not actor.team_ids:
        return sessions
    elsewhere = Conversation.objects.filter(key=OuterRef("key")).exclude(ticket__team_id__in=actor.team_ids)
    return sessions.filter(~Exists(elsewhere), customer_ids__len__lte=1)


def visible_turns(actor: Actor) -> QuerySet[Turn]:
    turns = actor.scoped(Turn.objects.all())
    return turns.filter(session__in=visible_sessions(actor).values("pk")) if actor.team_ids else turns


def sessions_under(actor: Actor, key: str) -> list[Session]:
    """By our key or a source's session id. A key of ours that nothing was said under has none."""
    actor.require(Permission.AUDIT)
    if key.isprintable():
        candidates = visible_sessions(actor).filter(key=key_of(key)).order_by("pk")
        sessions = [session for session in candidates if key in keys_of(session.name)]
        if sessions or visible_conversations(actor).filter(key=key).exists():
            return sessions
    raise NotFound("conversation")


def following(turn: Turn) -> Q:
    return Q(position__gte=turn.position) & ~Q(position=turn.position, pk__lte=turn.pk)


def customers_named(tenant_id: int, names: Collection[str]) -> dict[str, list[int]]:
    """For each name, the customers who have it as their id, else as their email or phone in any usual spelling."""
    customers = Customer.objects.filter(tenant_id=tenant_id)
    emails = {name: email for name in names if (email := email_in(name))}
    phones = {name: phone for name in names if (phone := phone_in(name))}
    by_id = _grouped(customers.exclude(external_id=""), F("external_id"), names)
    by_email = _grouped(customers, Lower("email"), emails.values())
    by_ending = _grouped(customers, Right("phone", PHONE_ENDING), [each[-PHONE_ENDING:] for each in phones.values()])
    named = {}
    for name in names:
        near = by_ending.get(phones.get(name, "")[-PHONE_ENDING:], [])
        found = (
            by_id.get(name)
            or by_email.get(emails.get(name, ""))
            or [c for c in near if same_phone(c.phone, phones[name])]
        )
        named[name] = [customer.pk for customer in found]
    return named


def _grouped(customers: QuerySet[Customer], by: Any, values: Collection[str]) -> dict[str, list[Customer]]:
    groups: dict[str, list[Customer]] = {}
    for customer in customers.annotate(by=by).filter(by__in=list(values)):
        groups.setdefault(customer.by, []).append(customer)
    return groups


def visible_facts(actor: Actor) -> QuerySet[Fact]:
    return actor.scoped(Fact.objects.defer("vector"), team="ticket__team_id")


def facts_about(actor: Actor, customer_pk: int) -> QuerySet[Fact]:
    """Newest first."""
    return visible_facts(actor).filter(customer_id=customer_pk).order_by("-confirmed_at", "-pk")
