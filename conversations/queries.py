from collections.abc import Collection

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.expressions import RawSQL

from conversations.models import Conversation, Fact, Session, Turn
from conversations.rules import key_of, keys_of
from supportdesk.core.lib.db import holding
from supportdesk.core.lib.errors import NotFound
from supportdesk.core.lib.prepared import fetch_one
from supportdesk.core.tenants.access import Actor, Permission
from tickets.models import Ticket


def visible_conversations(actor: Actor) -> QuerySet[Conversation]:
    return actor.scoped(Conversation.objects.all(), team="ticket__team_id")


def latest_conversation(ticket: Ticket, principal: str, channel: str) -> Conversation | None:
    where = "ticket_id = %s AND customer_id = %s AND principal = %s AND channel = %s ORDER BY epoch DESC LIMIT 1"
    return fetch_one(Conversation, where, ticket.pk, ticket.customer_id, principal, channel)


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


def sessions_called(actor: Actor, typed: str, *, among_newest: int | None = None) -> QuerySet[Session]:
    """Those whose id holds this text. No index finds that, so a quick search asks older ones only how they begin."""
    sessions = visible_sessions(actor)
    if among_newest is None:
        return sessions.filter(holding("name", typed))
    newest = actor.scoped(Session.objects.order_by("-last_at", "-id")).values("pk")[:among_newest]
    recent = Session.objects.filter(holding("name", typed), pk__in=newest).values("pk")
    beginning = actor.scoped(Session.objects.filter(handle__startswith=typed.lower())).values("pk")[:among_newest]
    return sessions.filter(pk__in=recent.union(beginning))


def mentioning(names: Collection[str]) -> Q:
    """Sessions whose prompts have one of these. Shown a long list, PostgreSQL would read every session instead."""
    spellings = [*names, *(name.lower() for name in names)]
    return Q(mentions__overlap=RawSQL("SELECT %s::text[]", [spellings]))


def visible_facts(actor: Actor) -> QuerySet[Fact]:
    return actor.scoped(Fact.objects.defer("vector"), team="ticket__team_id")


def facts_about(actor: Actor, customer_pk: int) -> QuerySet[Fact]:
    """Newest first."""
    return visible_facts(actor).filter(customer_id=customer_pk).order_by("-confirmed_at", "-pk")
