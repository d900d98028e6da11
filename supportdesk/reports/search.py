"""One search over tickets, customers, messages, drafts and the agent's memory."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.urls import reverse

from approvals.models import Decision, Draft
from approvals.queries import visible_drafts
from conversations.models import Turn
from conversations.queries import visible_turns
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.text import one_line
from supportdesk.core.lib.words import MAX_QUERY, Query
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.forms import within
from supportdesk.reports.outcomes import Outcome, having, outcome_of
from tickets.models import Message, Ticket
from tickets.queries import customers_known_as, visible_tickets

__all__ = ["MAX_PAGES", "Filters", "Hit", "Outcome", "search"]

PAGE, MAX_PAGES = 50, 20
RECENT = 5000


@dataclass(frozen=True)
class Filters:
    since: date | None = None
    until: date | None = None
    channel: str = ""
    agent: str = ""
    reviewer: str = ""
    outcome: str = ""


@dataclass(frozen=True)
class Hit:
    kind: str
    title: str
    snippet: list[tuple[str, bool]]
    url: str
    at: datetime | None = None
    ticket: Ticket | None = None
    outcome: Outcome | None = None
    row: Any = None


def search(actor: Actor, typed: str, filters: Filters, page: int = 1) -> tuple[list[Hit], bool]:
    """A page of hits, newest first, and whether there is another. The trail records the search without its text."""
    actor.require(Permission.AUDIT)
    typed = one_line(typed.replace("\x00", ""), MAX_QUERY + 1)
    query = Query.parse(typed)
    if not query.terms:
        return [], False
    audit.record(Event.SEARCHED, actor=actor, target=actor.tenant)
    tsquery, wanted = query.tsquery(actor.tenant_id), page * PAGE + 1
    found = [
        (at, kind, pk)
        for kind, (rows, time) in _haystacks(actor, filters).items()
        for pk, at in _newest(actor, rows.filter(within(time, filters.since, filters.until)), time, tsquery, wanted)
    ]
    found = sorted(found, key=lambda each: each[:2], reverse=True)[(page - 1) * PAGE :]
    named = _named(actor, typed, query) if page == 1 and filters == Filters() else []
    return named + _hits(query, found[:PAGE]), len(found) > PAGE and page < MAX_PAGES


def _haystacks(actor: Actor, filters: Filters) -> dict[str, tuple[QuerySet, str]]:
    channel, agent, reviewer = (
        one_line(each, 254) for each in (filters.channel.lower(), filters.agent, filters.reviewer)
    )
    drafts, turns = visible_drafts(actor), visible_turns(actor)
    messages = actor.scoped(Message.objects.all(), team="ticket__team_id")
    if channel:
        drafts, messages = drafts.filter(channel=channel), messages.filter(ticket__channel=channel)
        turns = turns.filter(session__ticket__channel=channel)
    if agent:
        name, _, version = agent.rpartition(" ")
        drafts = drafts.filter(
            Q(agent_name__iexact=agent) | Q(agent_name__iexact=name, agent_version=version.lstrip("v"))
        )
    if reviewer:
        drafts = drafts.filter(Exists(Decision.objects.filter(draft=OuterRef("pk"), reviewer_email=reviewer.lower())))
    if filters.outcome:
        drafts = drafts.filter(having(filters.outcome))
    only_drafts = {"draft": (drafts, "created_at")}
    if agent or reviewer or filters.outcome:
        return dict(only_drafts)
    return {**only_drafts, "message": (messages, "position"), "turn": (turns, "at")}


def _newest(actor: Actor, rows: QuerySet, time: str, tsquery: str, wanted: int) -> list[tuple[Any, datetime]]:
    """Try the newest rows, where a common word is found at once, and only then the index, which finds a rare one.

    Left to choose, the planner walks every row for an absent word, or sorts every match of a common one.
    """
    matches = rows.filter(words__finds=tsquery).values_list("pk", time)
    everything = actor.scoped(rows.model._default_manager.order_by(f"-{time}")).values_list(time, flat=True)
    if edge := everything[RECENT : RECENT + 1].first():
        recent = list(matches.filter(**{f"{time}__gte": edge}).order_by(f"-{time}", "-pk")[:wanted])
        if len(recent) == wanted:
            return recent
    unindexed_time = F(time) + timedelta(0)
    return list(matches.order_by(unindexed_time.desc(), "-pk")[:wanted])


def _named(actor: Actor, typed: str, query: Query) -> list[Hit]:
    customers = list(customers_known_as(actor, typed)[:5])
    tickets = [
        *visible_tickets(actor).filter(external_id__in=[typed, typed.upper()]),
        *visible_tickets(actor).filter(customer__in=customers).order_by("-pk")[:10],
    ]
    details = (" ".join([each.email, each.phone, each.external_id]) for each in customers)
    return [
        Hit("customer", str(each), query.snippet(text), reverse("admin:timeline", args=[each.pk]))
        for each, text in zip(customers, details, strict=True)
    ] + [
        Hit(
            "ticket",
            each.subject,
            query.snippet(f"{each} {each.summary}"),
            each.get_absolute_url(),
            each.created_at,
            each,
        )
        for each in dict.fromkeys(tickets)
    ]


def _hits(query: Query, found: list[tuple[datetime, str, Any]]) -> list[Hit]:
    sources: dict[str, QuerySet] = {
        "draft": Draft.objects.select_related("ticket", "delivery"),
        "message": Message.objects.select_related("ticket"),
        "turn": Turn.objects.select_related("session__ticket").defer("raw"),
    }
    rows = {kind: each.in_bulk([pk for _, its, pk in found if its == kind]) for kind, each in sources.items()}
    return [_hit(query, rows[kind][pk], at) for at, kind, pk in found if pk in rows[kind]]


def _hit(query: Query, row: Draft | Message | Turn, at: datetime) -> Hit:
    if isinstance(row, Turn):
        dated, about = at if row.is_dated else None, row.session.ticket
        return Hit(
            "turn",
            about.subject if about else row.session.name,
            query.snippet(row.text),
            row.get_absolute_url(),
            dated,
            about,
            row=row,
        )
    ticket, snippet = row.ticket, query.snippet(row.body)
    if isinstance(row, Draft):
        return Hit("draft", ticket.subject, snippet, row.get_absolute_url(), at, ticket, outcome_of(row), row)
    url = f"{ticket.get_absolute_url()}?message={row.pk}#message-{row.pk}"
    return Hit("message", ticket.subject, snippet, url, at, ticket, row=row)
