"""One search over tickets, customers, messages, drafts and the agent's memory."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.urls import reverse

from approvals.models import Decision, Draft
from approvals.queries import visible_drafts
from conversations.models import Role, Turn
from conversations.queries import visible_turns
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.rows import attach, fetch
from supportdesk.core.lib.text import one_line
from supportdesk.core.lib.words import MAX_QUERY, Query, newest_matches
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.forms import within
from supportdesk.reports.outcomes import Outcome, having, in_a_state_of, outcome_of
from tickets.models import Customer, Message, Ticket
from tickets.queries import customers_known_as, customers_matching, tickets_called, tickets_of, visible_tickets

__all__ = ["MAX_PAGES", "Filters", "Hit", "Outcome", "search"]

PAGE, MAX_PAGES = 50, 20
# A row's time, kind and id.
Found = tuple[datetime, str, Any]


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


class Haystack(NamedTuple):
    rows: QuerySet
    time: str
    # A further condition, whose newest rows an index can list. So a rare one costs no more than a common one.
    indexed: Q = Q()


def search(actor: Actor, typed: str, filters: Filters, page: int = 1) -> tuple[list[Hit], bool]:
    """A page of hits, newest first, and whether there is another. The trail records the search without its text."""
    actor.require(Permission.AUDIT)
    typed = one_line(typed.replace("\x00", ""), MAX_QUERY + 1)
    query = Query.parse(typed)
    is_filtered = filters != Filters()
    if not query.terms and (typed or not is_filtered):
        return [], False
    audit.record(Event.SEARCHED, actor=actor, target=actor.tenant)
    tsquery, wanted = query.tsquery(actor.tenant_id), page * PAGE + 1
    haystacks = _haystacks(actor, filters)
    said = haystacks | _only_turns(haystacks, ~Q(role=Role.TOOL))
    found = _newest(actor, said, filters, tsquery, wanted)
    if is_filtered and typed and (tickets := _tickets_known_by(actor, typed)):
        everything = Query([]).tsquery(actor.tenant_id)
        found = sorted({*found, *_newest(actor, _only_on(said, tickets), filters, everything, wanted)}, reverse=True)
    # A tool repeats its answer in every turn, which would bury what people said.
    found = found or _newest(actor, _only_turns(haystacks, Q(role=Role.TOOL)), filters, tsquery, wanted)
    found = found[(page - 1) * PAGE :]
    named = _named(actor, typed, query) if page == 1 and not is_filtered else []
    return named + _hits(query, found[:PAGE]), len(found) > PAGE and page < MAX_PAGES


def _haystacks(actor: Actor, filters: Filters) -> dict[str, Haystack]:
    channel, agent, reviewer = (
        one_line(each, 254) for each in (filters.channel.lower(), filters.agent, filters.reviewer)
    )
    drafts, turns = visible_drafts(actor), visible_turns(actor)
    messages = actor.scoped(Message.objects.all(), team="ticket__team_id")
    indexed = Q(channel=channel) if channel else Q()
    if channel:
        messages = messages.filter(ticket__channel=channel)
        turns = turns.filter(session__ticket__channel=channel)
    if agent:
        name, _, version = agent.rpartition(" ")
        named, versioned = Q(agent_name__iexact=agent), Q(agent_name__iexact=name, agent_version=version.lstrip("v"))
        # An index can't list either of two in order, so a name that no agent has is left out.
        indexed &= named | versioned if actor.scoped(Draft.objects.filter(named)).exists() else versioned
    if reviewer:
        drafts = drafts.filter(Exists(Decision.objects.filter(draft=OuterRef("pk"), reviewer_email=reviewer.lower())))
    if filters.outcome:
        drafts, indexed = drafts.filter(having(filters.outcome)), indexed & in_a_state_of(filters.outcome)
    only_drafts = {"draft": Haystack(drafts, "created_at", indexed)}
    if agent or reviewer or filters.outcome:
        return only_drafts
    return {**only_drafts, "message": Haystack(messages, "position"), "turn": Haystack(turns, "at")}


def _only_turns(haystacks: dict[str, Haystack], which: Q) -> dict[str, Haystack]:
    return {kind: each._replace(rows=each.rows.filter(which)) for kind, each in haystacks.items() if kind == "turn"}


def _only_on(haystacks: dict[str, Haystack], tickets: list[int]) -> dict[str, Haystack]:
    return {
        kind: each._replace(indexed=each.indexed & Q((f"{'session__' * (kind == 'turn')}ticket__in", tickets)))
        for kind, each in haystacks.items()
    }


def _tickets_known_by(actor: Actor, typed: str) -> list[int]:
    """By their id, or by their customer's id, email or phone."""
    theirs = visible_tickets(actor).filter(customer__in=list(customers_known_as(actor, typed)))
    return [pk for tickets in (tickets_called(actor, typed), theirs) for pk in tickets.values_list("pk", flat=True)]


def _newest(actor: Actor, haystacks: dict[str, Haystack], filters: Filters, tsquery: str, wanted: int) -> list[Found]:
    found: list[Found] = []
    is_narrowed = bool(actor.team_ids or filters.channel or filters.reviewer or filters.outcome)
    for kind, (rows, time, indexed) in haystacks.items():
        period = indexed & within(time, filters.since, filters.until)
        if len(found) >= wanted:  # Nothing older than these can be shown.
            period &= Q(**{f"{time}__gte": sorted(each[0] for each in found)[-wanted]})
        among = actor.scoped(rows.model._default_manager.filter(period))
        matches = newest_matches(
            rows.filter(period), tsquery, by=time, wanted=wanted, among=among, is_narrowed=is_narrowed
        )
        found += [(at, kind, pk) for pk, at in matches]
    return sorted(found, reverse=True)


def _named(actor: Actor, typed: str, query: Query) -> list[Hit]:
    customers = fetch(Customer, "id = ANY(%s::bigint[])", customers_matching(actor, typed)[:5]).all()
    tickets = [
        *tickets_called(actor, typed),
        *(tickets_of(actor, customers[0].pk, 10) if len(customers) == 1 else []),
    ]
    details = (" ".join([each.name, each.email, each.phone, each.external_id]) for each in customers)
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


def _hits(query: Query, found: list[Found]) -> list[Hit]:
    pks = {kind: [pk for _, its, pk in found if its == kind] for kind in ("draft", "message", "turn")}
    rows: dict[str, dict[Any, Any]] = {
        "draft": Draft.objects.select_related("delivery").in_bulk(pks["draft"]),
        "message": {each.pk: each for each in fetch(Message, "id = ANY(%s::bigint[])", pks["message"])},
        "turn": Turn.objects.select_related("session").defer("raw").in_bulk(pks["turn"]),
    }
    for about in (rows["draft"].values(), rows["message"].values(), (each.session for each in rows["turn"].values())):
        attach(list(about), "ticket")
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
