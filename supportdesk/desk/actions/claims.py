"""Claims give two reviewers different drafts. They are a courtesy: the gate alone keeps decisions apart."""

from collections.abc import Collection, Iterator
from datetime import timedelta

from django.db import OperationalError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from approvals import gate
from approvals.models import Draft
from approvals.queries import pending_draft
from supportdesk.core.lib.db import is_lock_timeout, wait_briefly_for_locks
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.desk.actions.changes import triage_ticket
from supportdesk.desk.queues import Selection, unclaimed, up_for
from tickets.models import Status, Ticket
from tickets.queries import lockable, visible_tickets

CLAIM_LASTS = timedelta(minutes=3)
# Polls, notes and claims lock a ticket for a moment. Only work such as an erasure locks it for longer than this.
WAIT_MILLISECONDS = 2000


def claim_next(*, actor: Actor, selection: Selection, skipping: Collection[int] = ()) -> Draft | None:
    """Claim the most urgent draft that is free, and let go of any other.

    A locked ticket is waited for, since its draft may well be free. Once one wait has run out, no other is begun.
    """
    actor.require(Permission.REVIEW)
    free = _free_tickets(actor, selection)
    waits = True
    for ticket in _one_by_one(free, skipping):
        try:
            if draft := _claim(actor, free.filter(pk=ticket.pk), waits=waits):
                return draft
        except OperationalError as error:
            if not is_lock_timeout(error):
                raise
            waits = False
    with transaction.atomic():
        _hold_only(actor, None)
    return None


def next_draft(actor: Actor, selection: Selection, skipping: Collection[int]) -> Draft | None:
    """The draft that `claim_next` would claim now."""
    for ticket in _one_by_one(_free_tickets(actor, selection), skipping):
        if draft := _draft_that_awaits(actor, ticket):
            return draft
    return None


def claim_ticket(*, actor: Actor, ticket_pk: int) -> None:
    """Take or renew the claim on an open page, unless someone else has it or its draft no longer waits."""
    actor.require(Permission.REVIEW)
    free = visible_tickets(actor).filter(unclaimed(actor, timezone.now()))
    _claim(actor, free.filter(pk=ticket_pk), waits=False)


def _free_tickets(actor: Actor, selection: Selection) -> QuerySet[Ticket]:
    return selection.tickets(actor).filter(up_for(actor, timezone.now()))


def _one_by_one(tickets: QuerySet[Ticket], skipping: Collection[int]) -> Iterator[Ticket]:
    passed = set(skipping)
    while ticket := tickets.exclude(pk__in=passed).first():
        yield ticket
        passed.add(ticket.pk)


def _draft_that_awaits(actor: Actor, ticket: Ticket) -> Draft | None:
    ticket.tenant = actor.tenant
    draft = pending_draft(ticket)
    if not draft or not gate.awaits(ticket, draft, actor.id, timezone.now()):
        return None
    draft.ticket = ticket
    return draft


@transaction.atomic
def _claim(actor: Actor, if_free: QuerySet[Ticket], *, waits: bool) -> Draft | None:
    """Each ticket has a transaction of its own, so that no lock is held during a wait, which could deadlock."""
    if waits:
        wait_briefly_for_locks(WAIT_MILLISECONDS)
    ticket = lockable(if_free, skip_locked=not waits).first()
    draft = _draft_that_awaits(actor, ticket) if ticket else None
    if draft:
        _hold_only(actor, ticket)
    return draft


def _hold_only(actor: Actor, ticket: Ticket | None) -> None:
    held = lockable(actor.scoped(Ticket.objects.filter(claimed_by=actor.user)), skip_locked=True)
    Ticket.objects.filter(pk__in=held.values("pk")).update(claimed_by=None, claimed_until=None)
    if ticket:
        Ticket.objects.filter(pk=ticket.pk).update(claimed_by=actor.user, claimed_until=timezone.now() + CLAIM_LASTS)


def release_tickets_of(*, actor: Actor, user_id: int, **_: object) -> None:
    """Someone who has left has nothing open, and the tickets that waited for them wait for anyone."""
    actor.scoped(Ticket.objects.filter(claimed_by=user_id)).update(claimed_by=None, claimed_until=None)
    waiting = actor.scoped(Ticket.objects.filter(assignee=user_id, status__in=[Status.OPEN, Status.DRAFTED]))
    for ticket_pk in waiting.order_by("pk").values_list("pk", flat=True):
        triage_ticket(actor=actor, ticket_pk=ticket_pk, assignee=None)
