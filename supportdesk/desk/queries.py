"""What a ticket's pages and its snapshot show."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from approvals.delivery.models import HANDED, Delivery
from approvals.models import Decision, Draft
from supportdesk.core.lib import quotes
from supportdesk.core.lib.prepared import fetch, run
from supportdesk.core.tenants.access import Actor, Permission, roles_with
from supportdesk.core.tenants.models import Membership, Tenant, User
from tickets.models import Author, Message, Ticket
from tickets.queries import latest_messages, messages_to_answer, thread_condition, thread_messages, with_unanswered

THREAD_PAGE = 50
LEAD_IN = 3
# A longer message is shown whole only while it is to be answered, or when it is asked for.
CLIPPED_AFTER = 10_000
# A reply that bounced or failed, or that went to an earlier customer, stays in the thread, but this one never read it.
_ARRIVED = """
    (delivery_id IS NULL OR (SELECT state FROM delivery_delivery WHERE id = it.delivery_id) = 'sent')
    AND (author <> 'agent' OR owner_id IS NULL OR owner_id = %s)
"""
_SHOWN_STATES = f"""
    SELECT it.id, CASE WHEN is_only_handed THEN '{HANDED}' ELSE it.state END,
        CASE WHEN usual_recipient <> '' THEN recipient END
    FROM delivery_delivery AS it JOIN approvals_draft AS draft ON draft.id = draft_id WHERE it.id = ANY(%s::uuid[])
"""


def reviewers(tenant: Tenant) -> QuerySet[Membership]:
    roles = roles_with(Permission.REVIEW)
    return Membership.objects.filter(tenant=tenant, role__in=roles, user__is_active=True)


def colleagues(ticket: Ticket) -> list[User]:
    """Everyone who may work on this ticket."""
    members = fetch(Membership, "tenant_id = %s ORDER BY email", ticket.tenant_id, joining=["user", "tenant"])
    return [each.user for each in members if Actor.member(each).may(Permission.WRITE, ticket.team_id)]


def versions_of(ticket: Ticket, numbers: list[int]) -> list[tuple[Draft, list[Decision], Delivery | None]]:
    """These drafts, newest first, each with its decisions and its delivery."""
    drafts = fetch(
        Draft,
        "ticket_id = %s AND version = ANY(%s::int[]) ORDER BY version DESC",
        ticket.pk,
        numbers,
        joining=["policy"],
    )
    decisions = fetch(Decision, "ticket_id = %s ORDER BY it.id + 0", ticket.pk, joining=["policy"])
    deliveries = {each.reply_of_id: each for each in fetch(Delivery, "ticket_id = %s", ticket.pk)}
    return [
        (draft, [each for each in decisions if each.draft_id == draft.pk], deliveries.get(draft.pk)) for draft in drafts
    ]


def has_had_call(ticket: Ticket, mark: int) -> bool:
    return bool(run("SELECT 1 FROM desk_seencall WHERE ticket_id = %s AND mark = %s", ticket.pk, mark))


def last_event(ticket: Ticket) -> int:
    # `+ 0` stops PostgreSQL from reading the primary key's index backwards until it meets this ticket.
    in_thread, key = thread_condition(ticket)
    [(last,)] = run(f"SELECT max(id + 0) FROM audit_auditevent WHERE {in_thread}", key)
    return last or 0


def other_senders(draft: Draft) -> list[str]:
    """Of the messages that it answers, where they didn't come from the customer's main address."""
    query = "SELECT sender FROM tickets_message WHERE id = ANY(%s::bigint[]) AND sender <> ''"
    return [sender for (sender,) in run(query, draft.answers)]


def with_people(ticket_pks: list[int]) -> list[Ticket]:
    """These tickets in this order, each with all that a row of a queue shows."""
    where = "it.id = ANY(%s::bigint[]) ORDER BY array_position(%s::bigint[], it.id)"
    return fetch(Ticket, where, ticket_pks, ticket_pks, joining=["customer", "team", "assignee", "claimed_by"])


def pending_drafts_of(tickets: list[Ticket]) -> dict[int, Draft]:
    drafts = fetch(Draft, "ticket_id = ANY(%s::bigint[]) AND state = 'pending'", [ticket.pk for ticket in tickets])
    return {draft.ticket_id: draft for draft in drafts}


def latest_readable_messages(ticket: Ticket, count: int) -> list[Message]:
    """Newest first, without notes and without replies that the customer never read."""
    return latest_messages(ticket, count, f"AND author <> 'note' AND {_ARRIVED}", ticket.customer_id)


class Reply(NamedTuple):
    ticket_pk: int
    body: str
    sent_at: datetime
    delivery_id: UUID | None


def replies_on(tickets: list[Ticket], customer_pk: int, *, each: int) -> list[Reply]:
    """What the customer was really told on these tickets. The agent's own memory holds rejected drafts too."""
    answered = [ticket.pk for ticket in tickets if ticket.replied_at]
    if not answered:
        return []
    holes = ", ".join(["(%s::bigint)"] * len(answered))  # Given an array, PostgreSQL would plan it anew each time.
    query = f"""
        SELECT earlier, body, sent_at, delivery_id FROM (VALUES {holes}) AS given (earlier), LATERAL (
            SELECT body, sent_at, delivery_id, position, id FROM tickets_message AS it
            WHERE ticket_id = earlier AND author = 'agent' AND {_ARRIVED}
            ORDER BY position DESC, id DESC LIMIT {each}
        ) AS reply ORDER BY position, id
    """
    return list(map(Reply._make, run(query, *answered, customer_pk)))


@dataclass(frozen=True)
class Thread:
    entries: list[dict[str, Any]]
    # The id of the page's first message, where there are earlier ones.
    earlier_than: int | None

    @property
    def parts(self) -> dict[str, list[dict[str, Any]]]:
        """For the review screen, which folds all but what is unanswered and the few messages before it."""
        first = next((n for n, entry in enumerate(self.entries) if entry["is_unanswered"]), len(self.entries))
        cut = first - LEAD_IN if first > LEAD_IN + 1 else 0
        return {"folded": self.entries[:cut], "shown": self.entries[cut:]}


def thread_of(ticket: Ticket, *, before: Message | None = None, showing: int = 0) -> Thread:
    """The latest page of messages, with any unanswered ones from before it, since a reply answers those too."""
    wanted = showing and thread_messages(ticket).filter(pk=showing).first()
    if wanted:
        later = thread_messages(ticket).filter(position__gt=wanted.position)
        before = later.order_by("position")[THREAD_PAGE // 2 :].first()
    earlier, bound = ("AND (position, id) < (%s, %s)", [before.position, before.pk]) if before else ("", [])
    page = latest_messages(ticket, THREAD_PAGE + 1, earlier, *bound)[::-1]
    earlier_than = page[1].pk if len(page) > THREAD_PAGE else None
    page = page[-THREAD_PAGE:]
    if earlier_than and not before:
        page = with_unanswered(ticket, page)
    is_long = any(len(message.body) > CLIPPED_AFTER for message in page)
    whole = {showing, *messages_to_answer(ticket)} if is_long else set()
    ours = [message.delivery_id for message in page if message.delivery_id]
    shown = run(_SHOWN_STATES, ours) if ours else []
    states = {pk: state for pk, state, _ in shown}
    chosen = {pk: recipient for pk, _, recipient in shown}
    pieces = _with_quotes_folded(page)
    duplicates = Ticket.objects.in_bulk(ticket.duplicate_ids)
    entries = [
        {
            "message": message,
            "came_to": duplicates.get(message.ticket_id),
            "pieces": pieces.get(message.pk),
            "delivery_state": message.delivery_id and states.get(message.delivery_id),
            "chosen_recipient": chosen.get(message.delivery_id),
            "is_unanswered": ticket.is_waiting and message.pk in ticket.unanswered,
            "clip": None if message.pk in whole or len(message.body) <= CLIPPED_AFTER else CLIPPED_AFTER,
        }
        for message in page
    ]
    return Thread(entries, earlier_than)


def _with_quotes_folded(page: list[Message]) -> dict[int, list[tuple[bool, str]]]:
    """A quote is folded only where its words stand above it on this page."""
    quoting = {message.pk for message in page[1:] if quotes.may_quote(message.body)}
    pieces = {}
    known = ""
    for message in page if quoting else []:
        if message.pk in quoting:
            pieces[message.pk] = quotes.split_repeats(message.body, known)
        if message.author != Author.NOTE:
            known += quotes.comparable(message.body[:CLIPPED_AFTER])
    return pieces
