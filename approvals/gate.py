"""The gate: the one place that decides whether a draft may go out.

It runs under the ticket's lock, at approval and again at every claim, and works everything out afresh.
"""

from collections.abc import Sequence
from datetime import datetime

from approvals.digests import digest_of
from approvals.models import Decision, Draft, Stop, Verdict
from approvals.queries import decisions_on, dropped_extras, envelope_now_for
from approvals.rules import Envelope
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.models import SecondReviewer
from supportdesk.core.tenants.queries import members_among
from tickets.models import Ticket
from tickets.queries import policy_for


def why_stopped(ticket: Ticket, draft: Draft, decisions: Sequence[Decision], now: datetime) -> Stop | None:
    """None if these decisions let the draft go out now."""
    stop = why_outdated(ticket, draft)
    if stop:
        return stop
    if dropped_extras(draft, ticket):
        return Stop.CANNOT_CARRY
    faults = approval_faults(ticket, draft, decisions, now)
    approvers = {approval.reviewer_id for approval, fault in faults if not fault}
    if len(approvers) >= approvals_needed(ticket, draft):
        return None
    return next((fault for _, fault in reversed(faults) if fault), Stop.NEEDS_SECOND)


def why_outdated(ticket: Ticket, draft: Draft) -> Stop | None:
    """What would stop the draft whoever approved it."""
    if draft.ticket_revision != ticket.revision or draft.channel != ticket.channel:
        return Stop.TICKET_CHANGED
    if draft.digest != digest_of(draft, ticket.salt):
        return Stop.DRAFT_CHANGED
    envelope = envelope_now_for(draft, ticket)
    if not envelope.recipient:
        return Stop.NO_RECIPIENT
    if not Envelope.of(draft).still_holds(envelope):
        return Stop.RECIPIENT_CHANGED
    return None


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


def standing_approvals(ticket: Ticket, draft: Draft, now: datetime) -> list[Decision]:
    return [approval for approval, fault in approval_faults(ticket, draft, decisions_on(draft), now) if not fault]


def awaits(ticket: Ticket, draft: Draft, user_id: int, now: datetime) -> bool:
    """Whether this person's approval would bring a pending draft nearer to going out."""
    if approvals_needed(ticket, draft) == 1:
        return not is_own_text(ticket, draft, user_id)
    return all(approval.reviewer_id != user_id for approval in standing_approvals(ticket, draft, now))


def is_own_text(ticket: Ticket, draft: Draft, user_id: int) -> bool:
    return ticket.tenant.second_reviewer == SecondReviewer.AUTHORED and user_id in draft.writer_ids


def approvals_needed(ticket: Ticket, draft: Draft) -> int:
    mode = ticket.tenant.second_reviewer
    return 2 if mode == SecondReviewer.ALWAYS or (mode == SecondReviewer.FLAGGED and draft.has_serious_warning) else 1


def _entitled(ticket: Ticket, user_ids: list[int]) -> set[int]:
    actors = map(Actor.member, members_among(ticket.tenant_id, user_ids))
    return {actor.id for actor in actors if actor.may(Permission.REVIEW, ticket.team_id)}
