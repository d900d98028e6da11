"""Claims give two reviewers different drafts. They are a courtesy: the gate alone keeps decisions apart."""

from collections.abc import Collection
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from approvals import gate
from approvals.models import Draft
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.desk.queues import Selection, pending_drafts, unclaimed, up_for
from tickets.models import Ticket
from tickets.queries import lockable, visible_tickets

CLAIM_LASTS = timedelta(minutes=3)


@transaction.atomic
def claim_next(*, actor: Actor, selection: Selection, skipping: Collection[int] = ()) -> Draft | None:
    """Claim the most urgent draft that is free, and let go of any other."""
    actor.require(Permission.REVIEW)
    now = timezone.now()
    passed = set(skipping)
    free = selection.tickets(actor).filter(up_for(actor, now))
    while ticket := lockable(free.exclude(pk__in=passed), skip_locked=True).first():
        ticket.tenant = actor.tenant
        draft = pending_drafts(actor).filter(ticket=ticket).first()
        if draft and gate.awaits(ticket, draft, actor.id, now):
            _hold_only(actor, ticket)
            return draft
        passed.add(ticket.pk)
    _hold_only(actor, None)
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
