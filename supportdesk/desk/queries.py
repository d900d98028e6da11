"""What a ticket's pages show."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from approvals.delivery.models import Delivery
from approvals.models import Decision, Draft
from supportdesk.core.lib.rows import attach, fetch, run
from supportdesk.core.tenants.access import ROLES, Actor, Permission
from supportdesk.core.tenants.models import Membership, Tenant, User
from tickets.models import Message, Ticket
from tickets.queries import latest_messages, messages_to_answer, with_unanswered

THREAD_PAGE = 50
LEAD_IN = 3
# A longer message is shown whole only while it is to be answered, or when it is asked for.
CLIPPED_AFTER = 10_000


def reviewers(tenant: Tenant) -> QuerySet[Membership]:
    roles = [role for role, granted in ROLES.items() if Permission.REVIEW in granted]
    return Membership.objects.filter(tenant=tenant, role__in=roles, user__is_active=True)


def colleagues(ticket: Ticket) -> list[User]:
    """Everyone who may work on this ticket."""
    members = fetch(Membership, "tenant_id = %s ORDER BY email", ticket.tenant_id, joining="user tenant")
    return [each.user for each in members if Actor.member(each).may(Permission.WRITE, ticket.team_id)]


def versions_of(ticket: Ticket, numbers: list[int]) -> list[tuple[Draft, list[Decision], Delivery | None]]:
    """These drafts, newest first, each with its decisions and its delivery."""
    drafts = fetch(Draft, "ticket_id = %s AND version = ANY(%s::int[]) ORDER BY version DESC", ticket.pk, numbers)
    decisions = fetch(Decision, "ticket_id = %s ORDER BY id + 0", ticket.pk)
    deliveries = {each.draft_id: each for each in fetch(Delivery, "ticket_id = %s", ticket.pk)}
    attach(drafts.all(), "policy")
    attach(decisions.all(), "policy")
    return [
        (draft, [each for each in decisions if each.draft_id == draft.pk], deliveries.get(draft.pk)) for draft in drafts
    ]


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
    if wanted := showing and ticket.messages.filter(pk=showing).first():
        before = ticket.messages.filter(position__gt=wanted.position).order_by("position")[THREAD_PAGE // 2 :].first()
    earlier, bound = ("AND (position, id) < (%s, %s)", [before.position, before.pk]) if before else ("", [])
    page = latest_messages(ticket, THREAD_PAGE + 1, earlier, *bound).all()[::-1]
    earlier_than, page = page[1].pk if len(page) > THREAD_PAGE else None, page[-THREAD_PAGE:]
    if earlier_than and not before:
        page = with_unanswered(ticket, page)
    is_long = any(len(message.body) > CLIPPED_AFTER for message in page)
    whole = {showing, *messages_to_answer(ticket)} if is_long else set()
    ours = [message.delivery_id for message in page if message.delivery_id]
    states = dict(run("SELECT id, state FROM delivery_delivery WHERE id = ANY(%s::uuid[])", ours).all()) if ours else {}
    entries = [
        {
            "message": message,
            "delivery_state": message.delivery_id and states.get(message.delivery_id),
            "is_unanswered": ticket.is_waiting and message.pk in ticket.unanswered,
            "clip": None if message.pk in whole or len(message.body) <= CLIPPED_AFTER else CLIPPED_AFTER,
        }
        for message in page
    ]
    return Thread(entries, earlier_than)
