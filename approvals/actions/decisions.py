"""A reviewer's verdicts: approve, reject, undo."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction

from approvals import gate
from approvals.actions import drafts, waits
from approvals.actions.asking import ask_for_draft, expect_draft_unasked
from approvals.actions.revisions import cancel_delivery, close, forget_failures, status_without
from approvals.delivery.actions.outbox import enqueue
from approvals.delivery.models import UNSENT, Delivery
from approvals.edits import Edits
from approvals.models import Decision, Draft, DraftState, Origin, Reason, Stop, Then, Verdict
from approvals.queries import closed_its_ticket, dropped_extras, feedback_for, feedback_of, lock_draft
from approvals.rules import clean_note
from approvals.saved.actions.suspending import count_approval, count_fault
from approvals.saved.blanks import blanks_in
from approvals.saved.models import Suspension
from approvals.warnings import refresh_warnings
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import lock_names
from supportdesk.core.lib.errors import Conflict, Invalid
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.tenants.access import Actor, Permission, save
from supportdesk.core.webhooks.models import Kind
from tickets.actions.threads import announce, end_snooze
from tickets.queries import visible_policies

# A page that was open for longer was left alone.
MAX_SECONDS_COUNTED = 15 * 60
NEEDS_ANOTHER = "needs_another_reviewer"


@dataclass(frozen=True)
class Seen:
    """What the reviewer had in front of them. Where `policy_id` is None, it is the policy of the draft."""

    digest: str
    ticket_version: int
    policy_id: int | None = None
    # The `warning_key`s on their screen, where the form says so.
    warnings: Collection[str] | None = None
    # How long it had been on their screen, where their browser says so.
    seconds: int = 0

    @property
    def time_taken(self) -> dict[str, int]:
        """For the audit event, from which the figures by reviewer are counted."""
        return {"seconds": min(self.seconds, MAX_SECONDS_COUNTED)} if self.seconds else {}


def warning_key(warning: dict[str, Any], body: str) -> str:
    """Stays the same while an edit only moves the flagged text."""
    return fingerprint(warning["code"] + (body[warning["start"] : warning["end"]] or warning["detail"]))[:10]


@transaction.atomic
def approve_draft(
    *,
    actor: Actor,
    draft_id: UUID,
    seen: Seen,
    edits: Edits | None = None,
    acknowledged: bool = False,
    then: str = Then.WAIT,
) -> Draft:
    """Approve the draft or, given `edits` that change it, its next version. Returns the version that now stands.

    That is still pending where it needs someone else's approval.
    """
    draft = lock_draft(actor, draft_id, need=Permission.REVIEW)
    ticket = draft.ticket
    edits = edits or Edits()
    done = _already_approved(actor, draft, seen, edits)
    if done:
        return done
    _require_as_seen(draft, seen)
    drafts.require_own_thread(ticket)
    drafts.require_nothing_in_flight(ticket)
    stop = gate.why_outdated(ticket, draft)
    if stop:
        raise Conflict(stop, str(stop.label))
    approval = _decision(actor, draft, seen, verdict=Verdict.APPROVE, then=then)
    approval.expires_at = approval.created_at + timedelta(hours=actor.tenant.approval_ttl_hours)
    changes = edits.changes_to(draft)
    if changes:
        draft = drafts.edit(actor, draft, changes, may_be_approved_at_once=True)
        approval.draft = draft
        approval.digest = draft.digest
        approval.ticket_revision = draft.ticket_revision

    *earlier, (_, fault) = gate.approval_faults(ticket, draft, [*draft.decisions.all(), approval], approval.created_at)
    if fault == Stop.OWN_TEXT and changes:
        drafts.announce_waiting(draft, NEEDS_ANOTHER)
        return draft
    if fault:
        raise Conflict(fault, str(fault.label))
    _require_carried(draft)
    _require_filled(draft)
    _bring_warnings_up_to_date(draft)
    valid = [each for each, its_fault in earlier if not its_fault]
    stop = gate.why_stopped(ticket, draft, [*valid, approval], approval.created_at)
    if stop == Stop.NEEDS_LEAD and changes:
        drafts.announce_waiting(draft, NEEDS_ANOTHER)
        return draft
    if stop and stop != Stop.NEEDS_SECOND:
        raise Conflict(stop, str(stop.label))
    _require_acknowledged(draft, seen, acknowledged)
    is_enough = not stop
    if is_enough:
        record_decision(actor, approval, Event.DRAFT_APPROVED, **seen.time_taken)
        release(draft, [*valid, approval])
        count_approval(draft)
    elif all(each.reviewer_id != actor.id for each in valid):
        record_decision(actor, approval, Event.DRAFT_APPROVED, **seen.time_taken)
        draft.has_first_approval = True
        draft.save(update_fields=["has_first_approval"])
        drafts.announce_waiting(draft, NEEDS_ANOTHER)
    return draft


def _already_approved(actor: Actor, draft: Draft, seen: Seen, edits: Edits) -> Draft | None:
    """A double click: this reviewer has approved this text from this page, and that stands."""
    if draft.state == DraftState.EDITED:
        versions = draft.ticket.drafts.filter(previous=draft, origin=Origin.EDITED)
    elif draft.state == DraftState.APPROVED:
        versions = draft.ticket.drafts.filter(pk=draft.pk)
    else:
        return None
    mine = versions.filter(decisions__reviewer=actor.user, state__in=[DraftState.PENDING, DraftState.APPROVED]).first()
    return mine if mine and not edits.changes_to(mine) and seen.digest == draft.digest else None


def _require_as_seen(draft: Draft, seen: Seen) -> None:
    if draft.state in (DraftState.APPROVED, DraftState.REJECTED):
        raise Conflict("already_decided", f"This draft has already been {draft.state}.")
    if draft.state != DraftState.PENDING or seen.ticket_version != draft.ticket.revision:
        raise Conflict(Stop.TICKET_CHANGED, str(Stop.TICKET_CHANGED.label))
    if seen.digest != draft.digest:
        raise Conflict(Stop.DRAFT_CHANGED, str(Stop.DRAFT_CHANGED.label))


def _require_carried(draft: Draft) -> None:
    dropped = dropped_extras(draft, draft.ticket)
    if dropped:
        names = ", ".join(str(each.label) for each in dropped)
        raise Conflict(Stop.CANNOT_CARRY, f"Whatever sends this reply would drop: {names}. Take that out first.")


def _require_filled(draft: Draft) -> None:
    for blank in blanks_in(draft.body):
        raise Invalid(f"The reply still has the blank {{{blank}}}. Fill it in, or take it out.", "empty_blank")


def _bring_warnings_up_to_date(draft: Draft) -> None:
    """Two reviewers may approve the same refund on two tickets at once, so a customer's actions take turns."""
    if draft.actions:
        lock_names(f"actions {draft.ticket.customer_id}")
    refresh_warnings(draft)


def _require_acknowledged(draft: Draft, seen: Seen, acknowledged: bool) -> None:
    serious = {warning_key(warning, draft.body) for warning in draft.warnings if warning["serious"]}
    if serious and not (acknowledged and (seen.warnings is None or serious <= set(seen.warnings))):
        raise Invalid("This draft has serious warnings. Check them, tick the box, then approve.", "unacknowledged")


def _decision(actor: Actor, draft: Draft, seen: Seen, **fields: Any) -> Decision:
    policy_id = draft.policy_id if seen.policy_id is None else seen.policy_id or None
    return Decision.on(draft, by=actor, policy_id=policy_id, **fields)


def record_decision(actor: Actor, decision: Decision, event: Event, **more: object) -> None:
    decision.save()
    facts = {"digest": decision.digest, "revision": decision.ticket_revision, "role": actor.role}
    serious = sorted({each["code"] for each in decision.draft.warnings if each["serious"]})
    if serious:
        facts["warnings"] = ",".join(serious)
    audit.record(event, actor=actor, target=decision.draft, **facts, reason=decision.reason, **more)


def release(draft: Draft, approvals: list[Decision]) -> None:
    draft.state = DraftState.APPROVED
    draft.save(update_fields=["state"])
    if draft.version > 1:
        forget_failures(draft.ticket)
    reply = enqueue(draft, approvals)
    announce(
        Kind.DRAFT_APPROVED,
        draft.ticket,
        draftId=str(draft.pk),
        digest=draft.digest,
        deliveryId=reply and str(reply.pk),
    )


@transaction.atomic
def reject_draft(*, actor: Actor, draft_id: UUID, seen: Seen, reason: str, note: str = "") -> Draft:
    draft = lock_draft(actor, draft_id, need=Permission.REVIEW)
    ticket = draft.ticket
    note = clean_note(note)
    if draft.decisions.filter(verdict=Verdict.REJECT, reviewer=actor.user, reason=reason, note=note).exists():
        return draft
    _require_as_seen(draft, seen)
    if reason not in Reason.values:
        raise Invalid("Choose a reason for the rejection.", "no_reason")
    rejection = _decision(actor, draft, seen, verdict=Verdict.REJECT, reason=reason, note=note)
    if not visible_policies(actor).filter(pk=rejection.policy_id or 0).exists():
        rejection.policy_id = draft.policy_id
    record_decision(actor, rejection, Event.DRAFT_REJECTED, **seen.time_taken)
    count_fault(actor, draft, Suspension.REJECTED)
    draft.state = DraftState.REJECTED
    ticket.status = status_without(draft, ticket)
    end_snooze(actor, ticket, "reply_stopped")
    draft.save(update_fields=["state"])
    feedback = feedback_for(ticket) or feedback_of(rejection) | {"earlier": []}
    announce(Kind.DRAFT_REJECTED, ticket, draftId=str(draft.pk), feedback=feedback)
    # A workflow that waits gets no text with a rejection, so that it has none to send by mistake.
    without_text = {name: value for name, value in feedback.items() if name != "body"}
    workflow_redrafts = waits.end(draft.wait_id, DraftState.REJECTED, without_text)
    if reason == Reason.NO_REPLY_NEEDED:
        close(actor, ticket, "no_reply_needed")
        forget_failures(ticket)
    elif not draft.follows_up or ticket.wants_follow_up:
        ticket.rejections += 1
        if ticket.handed_over:
            audit.record(Event.TICKET_HANDED_OVER, actor=actor, target=ticket)
        if workflow_redrafts:
            expect_draft_unasked(ticket)
        else:
            ask_for_draft(ticket, "rejected")
    save(ticket, by=actor)
    return draft


@transaction.atomic
def undo_approval(*, actor: Actor, draft_id: UUID) -> Draft:
    """Stop a reply that no worker has claimed, or take back a closing. The text goes up for review again."""
    draft = lock_draft(actor, draft_id, need=Permission.REVIEW)
    undone = draft.ticket.drafts.filter(previous=draft, returned_for=Stop.UNDONE).first()
    if undone:
        return undone
    if closed_its_ticket(draft):
        audit.record(Event.TICKET_REOPENED, actor=actor, target=draft.ticket)
        return drafts.copy(actor, draft, Stop.UNDONE)
    if draft.state == DraftState.PENDING and draft.decisions.exists():  # The first of two approvals.
        return drafts.copy(actor, draft, Stop.UNDONE)
    delivery = Delivery.objects.filter(draft=draft, state__in=UNSENT).order_by("step").first()
    if not delivery:
        raise Conflict("too_late", "Too late to undo: this reply is no longer waiting to be sent.")
    cancel_delivery(actor, draft.ticket, delivery, Stop.UNDONE)
    if not delivery.decision.standing_id:
        count_approval(draft, -1)
    return drafts.copy(actor, draft, Stop.UNDONE)
