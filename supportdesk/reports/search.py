"""One search over tickets, customers, messages, drafts and the agent's memory."""

import re
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.urls import reverse

from approvals.delivery.queries import drafts_with_deliveries
from approvals.models import Decision, Draft
from approvals.queries import visible_drafts
from conversations.models import Role, Session, Turn
from conversations.queries import sessions_called, visible_turns
from supportdesk.core.admin.filters import within
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.prepared import attach, fetch
from supportdesk.core.lib.text import one_line
from supportdesk.core.lib.words import MAX_QUERY, RECENT, Query, newest_matches
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.desk.records import Record
from supportdesk.reports.outcomes import Outcome, having, in_a_state_of, outcome_of
from tickets.models import Customer, Message, Ticket
from tickets.people import customers_matching, reaches_all_of
from tickets.queries import newest_with_words, tickets_called, visible_tickets

__all__ = ["MAX_PAGES", "Filters", "Hit", "Outcome", "search"]

PAGE = 50
MAX_PAGES = 20
NAMED = 5
# One word with a digit or a sign in it.
_SESSION_ID = re.compile(r"(?=.*[\W\d_])\S{4,}")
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
    tsquery = query.tsquery(actor.tenant_id)
    wanted = page * PAGE + 1
    haystacks = _haystacks(actor, filters)
    said = haystacks | _only_turns(haystacks, ~Q(role=Role.TOOL))
    found = _newest(actor, said, filters, tsquery, wanted)
    customers = customers_matching(actor, typed) if typed else []
    theirs = _of_whom_it_names(actor, typed, customers, said, filters, wanted) if is_filtered and typed else []
    found = sorted({*found, *theirs}, reverse=True)
    # A tool repeats its answer in every turn, which would bury what people said.
    found = found or _newest(actor, _only_turns(haystacks, Q(role=Role.TOOL)), filters, tsquery, wanted)
    found = found[(page - 1) * PAGE :]
    hits = _hits(query, found[:PAGE], anyway=theirs)
    if page == 1:
        named = [] if is_filtered else _named(actor, typed, query, customers)
        shown = {hit.ticket for hit in (*named, *hits)}
        hits = named + [hit for hit in _by_subject(actor, query, filters) if hit.ticket not in shown] + hits
    return hits, len(found) > PAGE and page < MAX_PAGES


def _haystacks(actor: Actor, filters: Filters) -> dict[str, Haystack]:
    channel, agent, reviewer = (
        one_line(each, 254) for each in (filters.channel.lower(), filters.agent, filters.reviewer)
    )
    drafts = visible_drafts(actor)
    turns = visible_turns(actor)
    messages = actor.scoped(Message.objects.all(), team="ticket__team_id")
    indexed = Q(channel=channel) if channel else Q()
    if channel:
        # The index of tickets by channel begins with the tenant.
        messages = messages.filter(ticket__tenant=actor.tenant_id, ticket__channel=channel)
        turns = turns.filter(session__ticket__tenant=actor.tenant_id, session__ticket__channel=channel)
    if agent:
        name, _, version = agent.rpartition(" ")
        named = Q(agent_name__iexact=agent)
        versioned = Q(agent_name__iexact=name, agent_version=version.lstrip("v"))
        # An index can't list either of two in order, so a name that no agent has is left out.
        indexed &= named | versioned if actor.scoped(Draft.objects.filter(named)).exists() else versioned
    if reviewer:
        read = Decision.objects.filter(draft=OuterRef("pk"), reviewer_email=reviewer.lower(), standing=None)
        drafts = drafts.filter(Exists(read))
    if filters.outcome:
        drafts = drafts.filter(having(filters.outcome))
        indexed = indexed & in_a_state_of(filters.outcome)
    only_drafts = {"draft": Haystack(drafts, "created_at", indexed)}
    if agent or reviewer or filters.outcome:
        return only_drafts
    return {**only_drafts, "message": Haystack(messages, "position"), "turn": Haystack(turns, "at")}


def _only_turns(haystacks: dict[str, Haystack], which: Q) -> dict[str, Haystack]:
    return {kind: each._replace(rows=each.rows.filter(which)) for kind, each in haystacks.items() if kind == "turn"}


def _of_whom_it_names(
    actor: Actor, typed: str, customers: list[int], haystacks: dict[str, Haystack], filters: Filters, wanted: int
) -> list[Found]:
    """All that passes the filters in these customers' records, and on the ticket with this id."""
    tickets = list(tickets_called(actor, typed).values_list("pk", flat=True))
    if not tickets and not customers:
        return []
    record = Record(actor.tenant_id, customers)
    sessions = [*record.memory().theirs, *Session.objects.filter(ticket__in=tickets)]
    on_tickets = Q(ticket__in=[*tickets, *record.ticket_pks])
    conditions = {
        "draft": on_tickets & (Q(ticket__in=tickets) | Q(pk__in=record.drafts().values("pk"))),
        "message": on_tickets & (Q(ticket__in=tickets) | Q(pk__in=record.messages().values("pk"))),
        "turn": Q(session__in=sessions),
    }
    narrowed = {kind: each._replace(indexed=each.indexed & conditions[kind]) for kind, each in haystacks.items()}
    return _newest(actor, narrowed, filters, Query([]).tsquery(actor.tenant_id), wanted)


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


def _named(actor: Actor, typed: str, query: Query, customer_pks: list[int]) -> list[Hit]:
    """The customers, tickets and sessions that are called so."""
    customers = list(Customer.objects.filter(pk__in=customer_pks[:NAMED]))
    tickets = list(tickets_called(actor, typed))
    if len(customers) == 1:
        theirs = visible_tickets(actor).filter(pk__in=Record(actor.tenant_id, customer_pks).ticket_pks)
        tickets += theirs.order_by("-pk")[: 2 * NAMED]
    # A team's token learns nothing of a customer whom other teams serve too.
    shown = [each for each in customers if actor.user or reaches_all_of(actor, each)]
    hits = [_customer_hit(query, each) for each in shown] + [
        _ticket_hit(query, each) for each in dict.fromkeys(tickets)
    ]
    if not hits and _SESSION_ID.fullmatch(typed):
        for session in sessions_called(actor, typed, among_newest=RECENT).order_by("-last_at")[:NAMED]:
            hits.append(Hit("conversation", session.name, [], session.get_absolute_url(), session.last_at))
    return hits


def _customer_hit(query: Query, customer: Customer) -> Hit:
    details = " ".join([customer.name, customer.email, customer.phone, customer.external_id])
    return Hit("customer", str(customer), query.snippet(details), reverse("admin:timeline", args=[customer.pk]))


def _ticket_hit(query: Query, ticket: Ticket) -> Hit:
    snippet = query.snippet(f"{ticket} {ticket.summary}")
    return Hit("ticket", ticket.subject, snippet, ticket.get_absolute_url(), ticket.created_at, ticket)


def _by_subject(actor: Actor, query: Query, filters: Filters) -> list[Hit]:
    """For a subject or summary that has changed. The first one is found with the first message."""
    if filters.agent or filters.reviewer or filters.outcome or not query.terms:
        return []
    tickets = visible_tickets(actor).filter(within("created_at", filters.since, filters.until))
    if filters.channel:
        tickets = tickets.filter(channel=one_line(filters.channel.lower(), 254))
    found = Ticket.objects.filter(pk__in=newest_with_words(actor, tickets, query, wanted=PAGE)).order_by("-pk")
    return [_ticket_hit(query, each) for each in found if not query.is_misled_by(f"{each.subject} {each.summary}")]


def _hits(query: Query, found: list[Found], *, anyway: list[Found]) -> list[Hit]:
    """Without those whose number only ends as the typed one does, unless they are wanted `anyway`."""
    pks = {kind: [pk for _, its, pk in found if its == kind] for kind in ("draft", "message", "turn")}
    drafts = drafts_with_deliveries(pks["draft"])
    messages = fetch(Message, "it.id = ANY(%s::bigint[])", pks["message"], joining=["ticket"])
    turns = list(Turn.objects.select_related("session").defer("raw").filter(pk__in=pks["turn"])) if pks["turn"] else []
    attach([turn.session for turn in turns], "ticket")
    loaded: dict[str, list[Any]] = {"draft": drafts, "message": messages, "turn": turns}
    rows = {kind: {row.pk: row for row in its} for kind, its in loaded.items()}
    hits = []
    for at, kind, pk in found:
        row = rows[kind].get(pk)
        if row and ((at, kind, pk) in anyway or not query.is_misled_by(row.text if kind == "turn" else row.body)):
            hits.append(_hit(query, row, at))
    return hits


def _hit(query: Query, row: Draft | Message | Turn, at: datetime) -> Hit:
    if isinstance(row, Turn):
        dated = at if row.is_dated else None
        about = row.session.ticket
        return Hit(
            "turn",
            about.subject if about else row.session.name,
            query.snippet(row.text),
            row.get_absolute_url(),
            dated,
            about,
            row=row,
        )
    ticket = row.ticket
    snippet = query.snippet(row.body)
    if isinstance(row, Draft):
        return Hit("draft", ticket.subject, snippet, row.get_absolute_url(), at, ticket, outcome_of(row), row)
    url = f"{ticket.get_absolute_url()}?message={row.pk}#message-{row.pk}"
    return Hit("message", ticket.subject, snippet, url, at, ticket, row=row)
