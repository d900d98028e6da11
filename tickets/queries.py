from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from supportdesk.core.lib.addresses import find_email
from supportdesk.core.lib.errors import NotFound
from supportdesk.core.lib.prepared import Pick, fetch, fetch_one, run
from supportdesk.core.lib.text import storable
from supportdesk.core.lib.words import Query, newest_matches
from supportdesk.core.tenants.access import Actor, Permission, one
from supportdesk.core.tenants.models import Team
from tickets.models import Customer, Message, Policy, Ticket
from tickets.rules import MAX_ANSWERED, MAX_ANSWERED_CHARS

MAX_OFFERED = 100
COMMON_TAG = 500
_TOMBSTONES = """
    SELECT mark, max(revision) AS revision FROM tickets_tombstone
    WHERE tenant_id = %s AND mark = ANY(%s::text[]) AND (until IS NULL OR until > %s) GROUP BY mark
"""


def visible_tickets(actor: Actor) -> QuerySet[Ticket]:
    return actor.scoped(Ticket.objects.all(), team="team_id")


def tagged(tickets: QuerySet[Ticket], typed: str) -> QuerySet[Ticket]:
    """A rare tag's tickets are found through its index. Left to choose, PostgreSQL would walk all, newest first."""
    tag = " ".join(storable(typed).split()).lower()
    with_it = tickets.exclude(tags=[]).filter(tags__contains=[tag])  # The first is the condition of their index.
    some = list(with_it.order_by().values_list("pk", flat=True)[:COMMON_TAG])
    return with_it if len(some) == COMMON_TAG else tickets.filter(pk__in=some)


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
    """Where a person or token starts to change a ticket, its drafts or its deliveries. An erased one is refused."""
    actor.require(need)
    ticket = lock_if_known(actor, pk=pk, external_id=external_id)
    if not ticket:
        raise NotFound("ticket")
    return ticket


def lock_if_known(actor: Actor, *, pk: int = 0, external_id: str = "") -> Ticket | None:
    """With its customer. None if the tenant has no such ticket. Like `lockable`, it joins nothing."""
    where = "id = %s FOR NO KEY UPDATE" if pk else "external_id = %s FOR NO KEY UPDATE"
    # Another team's ticket is looked for too, because its id is taken.
    for ticket in actor.fetch(Ticket, where, pk or storable(external_id)):
        if ticket.erased_at or not actor.reaches(ticket.team_id):
            raise NotFound("ticket")
        ticket.tenant = actor.tenant
        return with_customer(ticket)
    return None


def lock_main_of(duplicate: Ticket) -> Ticket:
    """The ticket that a locked duplicate is part of. Both are one team's."""
    [main] = fetch(Ticket, "id = %s FOR NO KEY UPDATE", duplicate.duplicate_of_id)
    main.tenant = duplicate.tenant
    return with_customer(main)


def lock_if_free(ticket_pk: int) -> Ticket | None:
    """For a worker, which goes on to another ticket where it would have to wait."""
    ticket = fetch_one(Ticket, "id = %s FOR NO KEY UPDATE SKIP LOCKED", ticket_pk)
    return ticket and with_customer(ticket)


def with_customer(ticket: Ticket) -> Ticket:
    [ticket.customer] = fetch(Customer, "id = %s", ticket.customer_id)
    return ticket


def has_more_messages_than(count: int, ticket: Ticket, author: str) -> bool:
    query = "SELECT 1 FROM tickets_message WHERE ticket_id = %s AND author = %s OFFSET %s LIMIT 1"
    return bool(run(query, ticket.pk, str(author), count))


def is_in_a_thread(delivery_id: UUID) -> bool:
    return bool(run("SELECT 1 FROM tickets_message WHERE delivery_id = %s", delivery_id))


def tombstones(tenant_id: int, marks: list[str]) -> dict[str, int]:
    """The last revision under each of these marks that still stands."""
    return dict(run(_TOMBSTONES, tenant_id, marks, timezone.now()))


def new_ids_and_tombstones(tenant_id: int, marks: list[str]) -> tuple[int, int, dict[str, int]]:
    """An id for a ticket and one for its first message, with what `tombstones` says."""
    query = f"""
        SELECT nextval('tickets_ticket_id_seq'), nextval('tickets_message_id_seq'), json_object_agg(mark, revision)
        FROM ({_TOMBSTONES}) AS found
    """
    [(ticket_pk, message_pk, found)] = run(query, tenant_id, marks, timezone.now())
    return ticket_pk, message_pk, found or {}


def tickets_mentioning(actor: Actor, typed: str) -> list[int]:
    """Of the newest 200 messages with those words, and the newest 200 subjects."""
    query = Query.parse(typed)
    messages = actor.scoped(Message.objects.all(), team="ticket__team_id")
    found = Message.objects.filter(pk__in=newest_with_words(actor, messages, query, by="position"))
    said = [ticket for ticket, body in found.values_list("ticket_id", "body") if not query.is_misled_by(body)]
    return [*said, *newest_with_words(actor, visible_tickets(actor), query)]


def newest_with_words(
    actor: Actor, rows: QuerySet, query: Query, *, by: str = "id", wanted: int = 200, as_beginnings: bool = False
) -> list[int]:
    if not query.terms:
        return []
    tsquery = query.tsquery_of_beginnings(actor.tenant_id) if as_beginnings else query.tsquery(actor.tenant_id)
    among = actor.scoped(rows.model._default_manager.all())
    matches = newest_matches(rows, tsquery, by=by, wanted=wanted, among=among, is_narrowed=bool(actor.team_ids))
    return [pk for pk, _ in matches]


def visible_teams(actor: Actor) -> QuerySet[Team]:
    return actor.scoped(Team.objects.order_by("name"), team="pk")


def visible_policies(actor: Actor) -> QuerySet[Policy]:
    policies = actor.scoped(Policy.objects.all())
    if actor.team_ids:
        return policies.filter(Q(topic=Policy.DEFAULT_TOPIC) | Q(topic__in=visible_teams(actor).values("name")))
    return policies


def policy_for(ticket: Ticket) -> Policy | None:
    pick = policy_pick(ticket)
    return fetch_one(Policy, pick.where, *pick.params)


def policy_pick(ticket: Ticket) -> Pick:
    """The latest revision for the ticket's team or, where that has none, for the default topic."""
    where = """
        tenant_id = %s AND topic IN (%s, (SELECT name FROM tenants_team WHERE id = %s))
        ORDER BY topic = %s, number DESC LIMIT 1
    """
    return Pick(Policy, where, [ticket.tenant_id, Policy.DEFAULT_TOPIC, ticket.team_id, Policy.DEFAULT_TOPIC])


def policy_label(policy: Policy | None) -> str:
    return policy.label if policy else "0"


def thread_condition(ticket: Ticket) -> tuple[str, object]:
    """SQL for the messages of its thread, and that SQL's one parameter."""
    if ticket.duplicate_ids:
        return "ticket_id = ANY(%s::bigint[])", ticket.thread_pks
    return "ticket_id = %s", ticket.pk


def thread_messages(ticket: Ticket) -> QuerySet[Message]:
    return Message.objects.filter(ticket__in=ticket.thread_pks)


def has_team_note(ticket: Ticket) -> bool:
    """The record of an action is a note too, and doesn't count."""
    return bool(latest_messages(ticket, 1, "AND author = 'note' AND delivery_id IS NULL"))


def latest_messages(ticket: Ticket, count: int, condition: str = "", *params: object) -> list[Message]:
    """Newest first. `condition` is SQL that starts with AND."""
    in_thread, key = thread_condition(ticket)
    where = f"{in_thread} {condition} ORDER BY position DESC, id DESC LIMIT %s"
    return fetch(Message, where, key, *params, count)


def customer_wrote_after(message: Message, ticket: Ticket) -> bool:
    later = "AND author = 'customer' AND (position, id) > (%s, %s)"
    return bool(latest_messages(ticket, 1, later, message.position, message.pk))


def thread_addresses(ticket: Ticket) -> list[str]:
    """The customer's email, and those who wrote or were copied in lately. None is our own, or an earlier customer's."""
    in_thread, key = thread_condition(ticket)
    query = f"""
        SELECT sender, cc FROM tickets_message
        WHERE {in_thread} AND author = 'customer' AND (sender <> '' OR cc <> '{{}}')
        AND (owner_id IS NULL OR owner_id = %s) ORDER BY position DESC, id DESC LIMIT 50
    """
    named = [each for sender, cc in run(query, key, ticket.customer_id) for each in (sender, *cc)]
    emails: dict[str, str] = {}
    for email in filter(None, map(find_email, [ticket.from_email, ticket.customer.email, *named])):
        emails.setdefault(email.lower(), email)
    return [email for email in emails.values() if not ticket.tenant.is_own_address(email)][:MAX_OFFERED]


def messages_to_answer(ticket: Ticket) -> list[int]:
    """The unanswered messages that the next reply answers: the oldest, as far as they can be shown at once."""
    oldest = sorted(ticket.unanswered)[:MAX_ANSWERED]
    if len(oldest) <= 1:
        return oldest
    query = """
        SELECT id FROM (
            SELECT id, sum(length(body) + length(attachments::text) + length(cc::text)) OVER (ORDER BY id) AS so_far
            FROM tickets_message WHERE id = ANY(%s::bigint[])
        ) AS sized WHERE so_far <= %s ORDER BY id
    """
    return [pk for (pk,) in run(query, oldest, MAX_ANSWERED_CHARS)] or oldest[:1]


def with_unanswered(ticket: Ticket, messages: list[Message]) -> list[Message]:
    """These messages and all that the next reply answers, in the thread's order."""
    shown = {message.pk for message in messages}
    is_whole = shown.issuperset(ticket.unanswered)
    missing = [] if is_whole else [pk for pk in messages_to_answer(ticket) if pk not in shown]
    added = Message.objects.filter(pk__in=missing) if missing else []
    return sorted([*messages, *added], key=lambda message: (message.position, message.pk))


def tickets_of(actor: Actor, customer_pk: int, count: int, *, but: int = 0) -> list[Ticket]:
    """Newest first, as far as this actor may see them."""
    # The array has PostgreSQL find the customer's tickets first. Else it may walk all of the tenant's, newest first.
    where = f"""
        id = ANY(ARRAY(SELECT id FROM tickets_ticket WHERE customer_id = %s AND id <> %s))
        ORDER BY id + 0 DESC LIMIT {count}
    """
    return actor.fetch(Ticket, where, customer_pk, but, team="team_id")


def earlier_tickets(actor: Actor, ticket: Ticket, count: int) -> list[Ticket]:
    return tickets_of(actor, ticket.customer_id, count, but=ticket.pk)
