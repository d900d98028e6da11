"""Claims give two reviewers different drafts. They are a courtesy: the gate alone keeps decisions apart."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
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


class _StillLocked(Exception):
    """The wait for a ticket's lock ran out."""


def claim_next(*, actor: Actor, selection: Selection, skipping: Collection[int] = ()) -> Draft | None:
    """Claim the most urgent draft that is free, and let go of any other. Call it with no transaction open."""
    actor.require(Permission.REVIEW)
    draft = _claim_first(actor, _free_tickets(actor, selection), skipping)
    claimed = _claimed_by(actor)
    _let_go(claimed.exclude(pk=draft.ticket_id) if draft else claimed)
    return draft


def next_draft(actor: Actor, selection: Selection, skipping: Collection[int]) -> Draft | None:
    """The draft that `claim_next` would claim now."""
    for ticket in _one_by_one(_free_tickets(actor, selection), skipping):
        if draft := _draft_that_awaits(actor, ticket):
            return draft
    return None


def claim_ticket(*, actor: Actor, ticket_pk: int) -> bool:
    """Claim a free ticket whose draft awaits this person, and let go of others. Call it with no transaction open."""
    actor.require(Permission.REVIEW)
    free = visible_tickets(actor).filter(unclaimed(actor, timezone.now()))
    if not _claim(actor, free.filter(pk=ticket_pk), waits=False):
        return False
    _let_go(_claimed_by(actor).exclude(pk=ticket_pk))
    return True


def renew_claim(*, actor: Actor, ticket_pk: int) -> None:
    """It never takes a claim back, because a page's last poll can arrive after its reviewer has moved on."""
    actor.require(Permission.REVIEW)
    _claim(actor, _claimed_by(actor).filter(pk=ticket_pk), waits=False)


def _free_tickets(actor: Actor, selection: Selection) -> QuerySet[Ticket]:
    """Some queues also hold tickets that have no draft yet."""
    return selection.tickets(actor).filter(up_for(actor, timezone.now()), status=Status.DRAFTED)


def _claimed_by(actor: Actor) -> QuerySet[Ticket]:
    return actor.scoped(Ticket.objects.filter(claimed_by=actor.user))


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


def _claim_first(actor: Actor, free: QuerySet[Ticket], skipping: Collection[int]) -> Draft | None:
    """A locked ticket is waited for, since its draft may well be free. Once one wait has run out, no other is begun."""
    waits = True
    for ticket in _one_by_one(free, skipping):
        try:
            if draft := _claim(actor, free.filter(pk=ticket.pk), waits=waits):
                return draft
        except _StillLocked:
            waits = False
    return None


def _claim(actor: Actor, if_free: QuerySet[Ticket], *, waits: bool) -> Draft | None:
    with _waiting_for_one_ticket() if waits else transaction.atomic():
        ticket = lockable(if_free, skip_locked=not waits).first()
        draft = _draft_that_awaits(actor, ticket) if ticket else None
        if draft:
            until = timezone.now() + CLAIM_LASTS
            Ticket.objects.filter(pk=draft.ticket_id).update(claimed_by=actor.user, claimed_until=until)
        return draft


def _let_go(claimed: QuerySet[Ticket]) -> None:
    """A claim on a ticket that stays locked is left to run out."""
    with suppress(_StillLocked):
        for ticket_pk in claimed.values_list("pk", flat=True):
            with _waiting_for_one_ticket():
                claimed.filter(pk=ticket_pk).update(claimed_by=None, claimed_until=None)


@contextmanager
def _waiting_for_one_ticket() -> Iterator[None]:
    """Each ticket has a transaction of its own, because a lock that is held during a wait could cause a deadlock."""
    try:
        with transaction.atomic():
            wait_briefly_for_locks(WAIT_MILLISECONDS)
            yield
    except OperationalError as error:
        if is_lock_timeout(error):
            raise _StillLocked from error
        raise


def release_tickets_of(*, actor: Actor, user_id: int, **_: object) -> None:
    """Someone who has left has nothing open, and the tickets that waited for them wait for anyone."""
    actor.scoped(Ticket.objects.filter(claimed_by=user_id)).update(claimed_by=None, claimed_until=None)
    waiting = actor.scoped(Ticket.objects.filter(assignee=user_id, status__in=[Status.OPEN, Status.DRAFTED]))
    for ticket_pk in waiting.order_by("pk").values_list("pk", flat=True):
        triage_ticket(actor=actor, ticket_pk=ticket_pk, assignee=None)
