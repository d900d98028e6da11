"""Counting a pairing's approvals, and ending its standing approval."""

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from approvals.models import Draft, Origin, Stop
from approvals.saved.models import Pairing, StandingApproval, Suspension
from approvals.saved.queries import unended_approvals, why_suspended
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.queries import tenant_now


def count_approval(draft: Draft, change: int = 1) -> None:
    """People have approved it or, with -1, undone that."""
    if draft.pairing_id and not _has_counted_before(draft):
        Pairing.objects.filter(pk=draft.pairing_id, in_a_row__gte=-change).update(in_a_row=F("in_a_row") + change)


def _has_counted_before(draft: Draft) -> bool:
    """A text that came back doesn't count a second time, for example when it is sent again after a bounce."""
    if draft.origin == Origin.PROPOSED:
        return False
    approved = draft.ticket.deliveries.filter(draft__pairing=draft.pairing_id, decision__standing=None)
    return approved.exclude(draft=draft).exclude(stopped_for=Stop.UNDONE).exists()


def count_fault(actor: Actor, draft: Draft | None, why: Suspension) -> None:
    """A person found that this draft wouldn't do as it stood. The count starts again."""
    if draft and draft.pairing_id:
        Pairing.objects.filter(pk=draft.pairing_id).update(in_a_row=0)
        for approval in unended_approvals().filter(pairing=draft.pairing_id):
            suspend(actor, approval, why)


def suspend(actor: Actor, approval: StandingApproval, why: Suspension) -> None:
    """The gate then stops any reply that it let through and that hasn't gone out."""
    if StandingApproval.objects.filter(pk=approval.pk, ended_for="").update(ended_for=why, ended_at=timezone.now()):
        audit.record(Event.STANDING_ENDED, actor=actor, target=approval, reason=why)


@transaction.atomic
def suspend_lapsed(*, tenant_id: int, **_: object) -> None:
    """It is stored, so that changing a lead's rights or a setting back doesn't revive an approval."""
    for approval in unended_approvals().filter(tenant_id=tenant_id).order_by("pk"):
        why = why_suspended(approval, timezone.now())
        if why:
            suspend(Actor.worker(tenant_now(tenant_id)), approval, why)


def suspend_all_lapsed() -> None:
    for tenant_id in set(unended_approvals().values_list("tenant_id", flat=True)):
        suspend_lapsed(tenant_id=tenant_id)
