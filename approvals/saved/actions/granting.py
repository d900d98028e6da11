"""A lead gives or withdraws a standing approval."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from approvals.saved.actions.suspending import suspend, suspend_lapsed
from approvals.saved.blank_types import BlankType, Kind, clean_type
from approvals.saved.blanks import blanks_in
from approvals.saved.models import IN_A_ROW, Pairing, StandingApproval, Suspension
from approvals.saved.queries import policy_of, unended_approvals, visible_pairings
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import validate
from supportdesk.core.lib.errors import Conflict, Invalid
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.tenants.access import Actor, Permission, one
from supportdesk.core.tenants.hours import today_for
from supportdesk.core.tenants.signals import approvals_may_have_lapsed

LASTS = timedelta(days=30)


def why_not_yet(actor: Actor, pairing: Pairing) -> str:
    """Empty if a lead could approve this pairing in advance."""
    if not pairing.reply.is_current:
        return "The saved reply has been changed or removed. A new version starts its own count."
    if not pairing.token.works_at(timezone.now()):
        return "Its token has ended. A new token starts its own count."
    if not pairing.is_earned:
        return f"People must approve it unedited {IN_A_ROW} times in a row. So far they have {pairing.in_a_row} times."
    if not actor.tenant.standing_approvals:
        return "Standing approvals are turned off. An admin can allow them under Settings."
    return ""


@transaction.atomic
def give_standing_approval(
    *,
    actor: Actor,
    pairing_pk: int,
    blanks: dict[str, tuple[str, list[str]]],
    policy_seen: int,
    sample_percent: int,
    daily_cap: int,
) -> StandingApproval:
    """`blanks` has, for each, its kind and what that kind needs. `policy_seen` is 0 where there was none."""
    pairing = _lock_pairing(actor, pairing_pk)
    suspend_lapsed(tenant_id=actor.tenant_id)
    obstacle = why_not_yet(actor, pairing)
    if obstacle:
        raise Conflict("not_earned", obstacle)
    if unended_approvals().filter(pairing=pairing).exists():
        raise Conflict("exists", "It has a standing approval already. Withdraw that to give another.")
    policy = policy_of(pairing)
    if policy_seen != (policy.pk if policy else 0):
        raise Conflict("policy_changed", "The policy has changed since this page was opened. Open it again.")
    now = timezone.now()
    approval = StandingApproval(
        tenant=actor.tenant,
        pairing=pairing,
        lead_id=actor.id,
        lead_role=actor.role,
        lead_team_ids=list(actor.team_ids),
        policy=policy,
        text_digest=fingerprint(pairing.reply.body),
        blanks=_clean_types(pairing, blanks),
        sample_percent=sample_percent,
        daily_cap=daily_cap,
        expires_at=now + LASTS,
        used_on=today_for(actor.tenant, now),
    )
    # Giving it again doesn't start the day's count again.
    earlier_today = pairing.approvals.filter(used_on=approval.used_on).order_by("pk").last()
    approval.used_that_day = earlier_today.used_that_day if earlier_today else 0
    validate(approval, "sample_percent", "daily_cap")
    approval.save()
    facts = {"name": pairing.reply.name, "version": pairing.reply.version, "digest": approval.text_digest}
    limits = {"token": pairing.token_id, "sample": approval.sample_percent, "cap": approval.daily_cap}
    audit.record(Event.STANDING_GIVEN, actor=actor, target=approval, **facts, **limits)
    return approval


def _lock_pairing(actor: Actor, pk: int) -> Pairing:
    """Only a logged-in lead has both permissions: no token and no command may review."""
    actor.require(Permission.REVIEW)
    actor.require(Permission.SET_POLICY)
    return one(visible_pairings(actor).select_for_update(no_key=True, of=["self"]), pk=pk)


def _clean_types(pairing: Pairing, given: dict[str, tuple[str, list[str]]]) -> dict[str, BlankType]:
    types = {blank: clean_type(blank, *given.get(blank, ("", []))) for blank in blanks_in(pairing.reply.body)}
    if sum(each["kind"] == Kind.GIVEN_NAME for each in types.values()) > 1:
        raise Invalid("Only one blank can be a name, since several could make a sentence.")
    return types


@transaction.atomic
def withdraw_standing_approval(*, actor: Actor, pairing_pk: int) -> bool:
    """Returns whether there was one to withdraw."""
    approvals = list(unended_approvals().filter(pairing=_lock_pairing(actor, pairing_pk)))
    for approval in approvals:
        suspend(actor, approval, Suspension.WITHDRAWN)
    approvals_may_have_lapsed.send(StandingApproval, tenant_id=actor.tenant_id)
    return bool(approvals)
