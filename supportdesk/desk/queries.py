"""What a ticket's pages show."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet

from approvals.delivery.models import Delivery
from supportdesk.core.tenants.access import ROLES, Permission
from supportdesk.core.tenants.models import Membership, User
from tickets.models import Message, Ticket
from tickets.queries import latest_messages

THREAD_PAGE = 50


def colleagues(ticket: Ticket) -> QuerySet[User]:
    """Everyone who may work on this ticket."""
    roles = [role for role, granted in ROLES.items() if Permission.WRITE in granted]
    reach = Q(team_ids=[]) | Q(team_ids__contains=[ticket.team_id or 0])
    members = Membership.objects.filter(reach, tenant_id=ticket.tenant_id, role__in=roles)
    return User.objects.filter(pk__in=members.values("user_id"), is_active=True).order_by("email")


@dataclass(frozen=True)
class Thread:
    entries: list[dict[str, Any]]
    # The id of the page's first message, where there are earlier ones.
    earlier_than: int | None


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
