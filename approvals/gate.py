"""The gate: the one place that decides whether a draft may go out.

It runs under the ticket's lock, at approval and again at every claim, and works everything out afresh.
"""

from collections.abc import Collection, Sequence
from datetime import datetime

from approvals.catalogue.entries import approvers_for, are_all_offered, catalogue_of
from approvals.delivery.models import Approver, State
from approvals.digests import digest_of
from approvals.models import Decision, Draft, Origin, Stop, Verdict
from approvals.queries import decisions_on, done_elsewhere, dropped_extras, envelope_now_for
from approvals.rules import Envelope
from approvals.saved.models import StandingApproval
from approvals.saved.queries import why_suspended
from approvals.warnings import is_flagged
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.models import SecondReviewer
from supportdesk.core.tenants.queries import members_among
from tickets.models import Ticket
from tickets.queries import has_team_note, policy_for


def why_stopped(ticket: Ticket, draft: Draft, decisions: Sequence[Decision], now: datetime) -> Stop | None:
    """None if these decisions let the draft go out now."""
    stop = why_outdated(ticket, draft)
    if stop:
        return stop
    if dropped_extras(draft, ticket):
        return Stop.CANNOT_CARRY
    stop = why_actions_cannot_run(draft)
    if stop:
        return stop
    faults = approval_faults(ticket, draft, decisions, now)
    approvers = {approval.reviewer_id for approval, fault in faults if not fault}
    if len(approvers) >= approvals_needed(ticket, draft):
        return Stop.NEEDS_LEAD if lacks_lead(ticket, draft, approvers) else None
    return next((fault for _, fault in reversed(faults) if fault), Stop.NEEDS_SECOND)


def why_outdated(ticket: Ticket, draft: Draft) -> Stop | None:
    """What would stop the draft whoever approved it."""
    if draft.ticket_revision != ticket.revision or draft.channel != ticket.channel:
        return Stop.TICKET_CHANGED
    if draft.digest != digest_of(draft, ticket.salt):
        return Stop.DRAFT_CHANGED
    envelope = envelope_now_for(draft, ticket)
    if draft.body and not envelope.recipient:
        return Stop.NO_RECIPIENT
    if not Envelope.of(draft).still_holds(envelope):
        return Stop.RECIPIENT_CHANGED
    return None


def why_actions_cannot_run(draft: Draft) -> Stop | None:
    if not draft.actions:
        return None
    if done_elsewhere(draft):
        return Stop.ACTION_DONE
    done = draft.steps.filter(state=State.SENT).values_list("action_key", flat=True)
    still_to_do = [each for each in draft.actions if each["key"] not in done]
    return None if are_all_offered(catalogue_of(draft.tenant_id), still_to_do) else Stop.ACTION_UNFIT


def approval_faults(
    ticket: Ticket, draft: Draft, decisions: Sequence[Decision], now: datetime
) -> list[tuple[Decision, Stop | None]]:
    """Each approval, and why it doesn't count, if it doesn't."""
    approvals = [decision for decision in decisions if decision.verdict == Verdict.APPROVE]
    if not approvals:
        return []
    policy = policy_for(ticket)
    entitled = _entitled(ticket, [approval.reviewer_id for approval in approvals])

    def fault(approval: Decision) -> Stop | None:
        if approval.ticket_revision != ticket.revision:
            return Stop.TICKET_CHANGED
        if approval.digest != draft.digest:
            return Stop.DRAFT_CHANGED
        if approval.standing and not _still_stands(approval.standing, ticket, draft, now):
            return Stop.STANDING_ENDED
        if approval.policy_id != (policy and policy.pk):
            return Stop.POLICY_CHANGED
        if approval.reviewer_id not in entitled:
            return Stop.APPROVER_LOST_RIGHT
        if not approval.expires_at or approval.expires_at <= now:
            return Stop.EXPIRED
        if is_own_text(ticket, draft, approval.reviewer_id):
            return Stop.OWN_TEXT
        return None

    return [(approval, fault(approval)) for approval in approvals]


def _still_stands(standing: StandingApproval, ticket: Ticket, draft: Draft, now: datetime) -> bool:
    is_its_own = draft.origin == Origin.PROPOSED and draft.pairing_id == standing.pairing_id
    wants_a_person = ticket.tenant.second_reviewer != SecondReviewer.OFF or has_team_note(ticket)
    return is_its_own and not wants_a_person and not why_suspended(standing, now)


def valid_approvals(ticket: Ticket, draft: Draft, now: datetime) -> list[Decision]:
    return [approval for approval, fault in approval_faults(ticket, draft, decisions_on(draft), now) if not fault]


def awaits(ticket: Ticket, draft: Draft, user_id: int, now: datetime) -> bool:
    """Whether this person's approval would bring a pending draft nearer to going out."""
    if approvals_needed(ticket, draft) == 1:
        return not is_own_text(ticket, draft, user_id) and not lacks_lead(ticket, draft, [user_id])
    others = [approval.reviewer_id for approval in valid_approvals(ticket, draft, now)]
    return user_id not in others and not (others and lacks_lead(ticket, draft, [*others, user_id]))


def is_own_text(ticket: Ticket, draft: Draft, user_id: int) -> bool:
    return ticket.tenant.second_reviewer == SecondReviewer.AUTHORED and user_id in draft.writer_ids


def approvals_needed(ticket: Ticket, draft: Draft) -> int:
    mode = ticket.tenant.second_reviewer
    by_setting = mode == SecondReviewer.ALWAYS or (mode == SecondReviewer.FLAGGED and is_flagged(ticket, draft))
    return 2 if by_setting or Approver.TWO in _approvers_of_actions(draft) else 1


def lacks_lead(ticket: Ticket, draft: Draft, user_ids: Collection[int]) -> bool:
    """Whether an action needs a lead's approval, and none of these people is one."""
    return Approver.LEAD in _approvers_of_actions(draft) and not _entitled(ticket, list(user_ids), Permission.RESOLVE)


def _approvers_of_actions(draft: Draft) -> set[str]:
    return approvers_for(catalogue_of(draft.tenant_id), draft.actions) if draft.actions else set()


def _entitled(ticket: Ticket, user_ids: list[int], need: Permission = Permission.REVIEW) -> set[int]:
    actors = map(Actor.member, members_among(ticket.tenant_id, user_ids))
    return {actor.id for actor in actors if actor.may(need, ticket.team_id)}
