"""Claims give two reviewers different drafts. They are a courtesy: the gate alone keeps decisions apart."""

from collections.abc import Collection
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from approvals import gate
from approvals.models import Draft
from approvals.queries import pending_draft
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.desk.actions.changes import triage_ticket
from supportdesk.desk.queues import Selection, unclaimed, up_for
from tickets.models import Status, Ticket
from tickets.queries import lockable, visible_tickets

CLAIM_LASTS = timedelta(minutes=3)


@transaction.atomic
def claim_next(*, actor: Actor, selection: Selection, skipping: Collection[int] = ()) -> Draft | None:
    """Claim the most urgent draft that is free, and let go of any other."""
    actor.require(Permission.REVIEW)
    draft = next_draft(actor, selection, skipping, locking=True)
    _hold_only(actor, draft.ticket if draft else None)
    return draft


def next_draft(actor: Actor, selection: Selection, skipping: Collection[int], *, locking: bool = False) -> Draft | None:
    now = timezone.now()
    passed = set(skipping)
    free = selection.tickets(actor).filter(up_for(actor, now))
    free = lockable(free, skip_locked=True) if locking else free
    while ticket := free.exclude(pk__in=passed).first():
        ticket.tenant = actor.tenant
        draft = pending_draft(ticket)
        if draft and gate.awaits(ticket, draft, actor.id, now):
            draft.ticket = ticket
            return draft
        passed.add(ticket.pk)
    return None


@transaction.atomic
def claim_ticket(*, actor: Actor, ticket_pk: int) -> None:
    """Take or renew the claim on an open page, unless someone else has it."""
    actor.require(Permission.REVIEW)
    free = unclaimed(actor, timezone.now())
    ticket = lockable(visible_tickets(actor).filter(free, pk=ticket_pk), skip_locked=True).first()
    if ticket:
        _hold_only(actor, ticket)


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
