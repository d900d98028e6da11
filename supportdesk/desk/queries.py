"""What a ticket's pages show."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet

from approvals.delivery.models import Delivery
from supportdesk.core.tenants.access import ROLES, Permission
from supportdesk.core.tenants.models import Membership, Tenant, User
from tickets.models import Message, Ticket
from tickets.queries import latest_messages

THREAD_PAGE = 50
LEAD_IN = 3


def _members_who_may(permission: Permission) -> QuerySet[Membership]:
    roles = [role for role, granted in ROLES.items() if permission in granted]
    return Membership.objects.filter(role__in=roles, user__is_active=True)


def reviewers(tenant: Tenant) -> QuerySet[Membership]:
    return _members_who_may(Permission.REVIEW).filter(tenant=tenant)


def colleagues(ticket: Ticket) -> QuerySet[User]:
    """Everyone who may work on this ticket."""
    reach = Q(team_ids=[]) | Q(team_ids__contains=[ticket.team_id or 0])
    members = _members_who_may(Permission.WRITE).filter(reach, tenant_id=ticket.tenant_id)
    return User.objects.filter(pk__in=members.values("user_id")).order_by("email")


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
    messages = ticket.messages.all()
    if wanted := showing and messages.filter(pk=showing).first():
        before = messages.filter(position__gt=wanted.position).order_by("position")[THREAD_PAGE // 2 :].first()
    if before:
        messages = messages.filter(Q(position__lt=before.position) | Q(position=before.position, pk__lt=before.pk))
    page = latest_messages(messages, THREAD_PAGE + 1)
    earlier_than, page = page[1].pk if len(page) > THREAD_PAGE else None, page[-THREAD_PAGE:]
    if earlier_than and not before:
        missed = set(ticket.unanswered) - {message.pk for message in page}
        page = latest_messages(messages.filter(pk__in=missed), THREAD_PAGE) + page
    ours = [message.delivery_id for message in page if message.delivery_id]
    states = dict(Delivery.objects.filter(pk__in=ours).values_list("pk", "state"))
    entries = [
        {
            "message": message,
            "delivery_state": message.delivery_id and states.get(message.delivery_id),
            "is_unanswered": ticket.is_waiting and message.pk in ticket.unanswered,
        }
        for message in page
    ]
    return Thread(entries, earlier_than)
