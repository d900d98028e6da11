"""The queues. Between them and the Deliveries screen, every unanswered ticket is in front of someone."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from approvals.delivery.models import Delivery
from approvals.delivery.queries import visible_deliveries
from approvals.models import Draft, DraftState, Origin
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.hours import overdue_before
from supportdesk.core.tenants.models import SecondReviewer
from supportdesk.desk.queries import reviewers
from tickets.models import CAME_BACK, Status, Ticket
from tickets.queries import tagged, visible_tickets

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

MOST_URGENT = ("-priority", "waiting_since", "id")
_OPEN_AND_AWAKE = Q(status=Status.OPEN, snoozed_until=None)


def pending_drafts(actor: Actor) -> QuerySet[Draft]:
    return actor.scoped(Draft.objects.filter(state=DraftState.PENDING))


def _with_pending(actor: Actor, *conditions: Q) -> QuerySet[Ticket]:
    drafts = pending_drafts(actor).filter(*conditions, ticket=OuterRef("pk"))
    return visible_tickets(actor).filter(Exists(drafts), status=Status.DRAFTED)


def to_review(actor: Actor) -> QuerySet[Ticket]:
    """A subquery for each ticket. With EXISTS, PostgreSQL would read every pending draft to show a few."""
    draft = Draft.objects.filter(state=DraftState.PENDING, ticket=OuterRef("pk")).values("ticket_id")[:1]
    return visible_tickets(actor).alias(draft=Subquery(draft)).filter(status=Status.DRAFTED, draft__isnull=False)


def mine(actor: Actor) -> QuerySet[Ticket]:
    return visible_tickets(actor).filter(Q(status=Status.DRAFTED) | _OPEN_AND_AWAKE, assignee=actor.user)


def needing_second(actor: Actor) -> QuerySet[Ticket]:
    """An edit of an action stays pending where its editor may not approve it alone."""
    has_first_approval = Q(has_first_approval=True)
    for_its_actions = ~Q(actions=[]) & (has_first_approval | Q(origin=Origin.EDITED))
    if actor.tenant.second_reviewer == SecondReviewer.OFF:
        return _with_pending(actor, for_its_actions)
    if actor.tenant.second_reviewer == SecondReviewer.AUTHORED:
        return _with_pending(actor, ~Q(writer_ids=[]) | for_its_actions)
    return _with_pending(actor, has_first_approval | for_its_actions)


def needing_draft(actor: Actor) -> QuerySet[Ticket]:
    return visible_tickets(actor).filter(_OPEN_AND_AWAKE)


def snoozed(actor: Actor) -> QuerySet[Ticket]:
    return visible_tickets(actor).filter(snoozed_until__isnull=False)


def spam(actor: Actor) -> QuerySet[Ticket]:
    return visible_tickets(actor).filter(is_spam=True)


def came_back(actor: Actor) -> QuerySet[Ticket]:
    returned = pending_drafts(actor).exclude(returned_for="").values("ticket_id")
    stuck = actor.scoped(Ticket.objects.filter(attention__in=CAME_BACK)).values("pk")
    return visible_tickets(actor).filter(pk__in=returned.union(stuck))


def troubled_deliveries(actor: Actor) -> QuerySet[Delivery]:
    return visible_deliveries(actor).filter(needs_person=True)


def unclaimed(actor: Actor, now: datetime) -> Q:
    return Q(claimed_by=None) | Q(claimed_by=actor.user) | Q(claimed_until__lte=now)


def up_for(actor: Actor, now: datetime) -> Q:
    """Tickets that no other reviewer has claimed or is assigned. A second approval is for anyone."""
    others = reviewers(actor.tenant).exclude(user=actor.user).values("user_id")
    for_anyone = ~Q(assignee__in=others) | Q(pk__in=needing_second(actor).values("pk"))
    return unclaimed(actor, now) & for_anyone


def overdue(actor: Actor, now: datetime) -> QuerySet[Ticket]:
    waiting = visible_tickets(actor).filter(status__in=[Status.OPEN, Status.DRAFTED], snoozed_until=None)
    return waiting.filter(waiting_since__lte=overdue_before(actor.tenant, now)).exclude(unanswered=[])


@dataclass(frozen=True)
class Queue:
    slug: str
    title: "StrOrPromise"
    tickets: Callable[[Actor], QuerySet[Ticket]]
    when_empty: "StrOrPromise"
    order: tuple[str, ...] = MOST_URGENT
    # Whether it has drafts to go through.
    is_reviewed: bool = True
    # Whether its query names the person who looks, and whether it holds the time. Its count is prepared by these.
    is_personal: bool = False
    is_timed: bool = False


QUEUES = {
    queue.slug: queue
    for queue in (
        Queue("review", _("To review"), to_review, _("Drafts appear here as n8n proposes them.")),
        Queue(
            "mine",
            _("Mine"),
            mine,
            _("Assign a ticket to yourself on its page, and it waits for you here."),
            is_personal=True,
        ),
        Queue("second", _("Needs a second reviewer"), needing_second, _("No draft waits for a second person.")),
        Queue(
            "needs-draft",
            _("Needs a draft"),
            needing_draft,
            _("Every open ticket has a draft or a reply."),
            is_reviewed=False,
        ),
        Queue(
            "overdue",
            _("Overdue"),
            lambda actor: overdue(actor, timezone.now()),
            _("Nobody is past the reply-time target."),
            is_timed=True,
        ),
        Queue(
            "came-back",
            _("Came back"),
            came_back,
            _("Replies that expire, are stopped or fail come back here, as do tickets that get no draft."),
        ),
        Queue(
            "snoozed",
            _("Snoozed"),
            snoozed,
            _("Press Z on a ticket or a draft to put it off until another day."),
            order=("snoozed_until", "id"),
            is_reviewed=False,
        ),
        Queue(
            "spam",
            _("Spam"),
            spam,
            _("What is marked as spam is kept here, and so is later mail from a blocked sender."),
            order=("-waiting_since", "-id"),
            is_reviewed=False,
        ),
    )
}


@dataclass(frozen=True)
class Selection:
    """A queue, narrowed to a team, a channel or a tag."""

    queue: str = "review"
    team: str = ""
    channel: str = ""
    tag: str = ""

    def tickets(self, actor: Actor) -> QuerySet[Ticket]:
        tickets = QUEUES[self.queue].tickets(actor)
        if self.team:
            tickets = tickets.filter(team__name=self.team)
        if self.channel:
            tickets = tickets.filter(channel=self.channel)
        if self.tag:
            tickets = tagged(tickets, self.tag)
        return tickets.order_by(*QUEUES[self.queue].order)
