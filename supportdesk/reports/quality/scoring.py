"""What became of one proposal, as numbers that can be summed."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from rapidfuzz.distance import Levenshtein

from approvals.delivery.models import State
from approvals.models import Decision, Draft, DraftState, Verdict

NANO = 10**9
WORDING = ("body", "cc", "format", "attachments")
# Stored by position, so add new ones at the end.
MEASURES = (
    *("proposals", "unedited", "edited", "rejected", "superseded", "pending"),
    *(
        "rejected_wrong",
        "rejected_incomplete",
        "rejected_tone",
        "rejected_policy",
        "rejected_no_reply_needed",
        "rejected_other",
    ),
    *("edit_permille", "warned", "decided", "decision_seconds", "first_replies", "first_reply_seconds"),
    *("failed", "unknown", "costed", "nano_cost", "tokens_only", "prompt_tokens", "completion_tokens"),
    *("actions_approved", "actions_changed", "actions_removed"),
    "standing",
)
# How many of them, from the start, are also summed for each check.
PER_CHECK = 4


def lineage_of(proposal: Draft, versions: Sequence[Draft]) -> list[Draft]:
    """It and the versions made from it, up to one that was rejected or whose reply stands.

    Anything made from those later is a person's own reply.
    """
    lineage = [proposal]
    for draft in versions:
        if draft.previous_id in {each.pk for each in lineage} and not _is_settled(lineage[-1]):
            lineage.append(draft)
    return lineage


def _delivery_state(draft: Draft) -> str | None:
    """That of its reply or, with none, of its last action."""
    if draft.actions and not draft.body:
        return draft.steps.order_by("step").values_list("state", flat=True).last()
    return draft.delivery.state if hasattr(draft, "delivery") else None


def _is_settled(draft: Draft) -> bool:
    return draft.state == DraftState.REJECTED or _delivery_state(draft) not in (
        None,
        State.CANCELLED,
        State.FAILED,
        State.BOUNCED,
    )


def score(lineage: Sequence[Draft], first_reply: tuple[Draft, datetime] | None) -> list[int]:
    """`first_reply` is the ticket's first reply, if it was ours, and when the customer had asked."""
    proposal = lineage[0]
    states = set(map(_delivery_state, lineage))
    found = {
        "proposals": 1,
        "warned": int(bool(proposal.warnings)),
        "failed": int(bool(states & {State.FAILED, State.BOUNCED})),
        "unknown": int(State.UNKNOWN in states),
        **_verdict(lineage),
        **_cost(proposal),
        **_actions(lineage),
    }
    decided = [decision.created_at for draft in lineage for decision in _read_by_a_person(draft)]
    if decided:
        found |= {"decided": 1, "decision_seconds": _seconds(proposal.created_at, min(decided))}
    if first_reply and first_reply[0] in lineage:
        sent, asked_at = first_reply
        found |= {"first_replies": 1, "first_reply_seconds": _seconds(asked_at, sent.delivery.claimed_at or asked_at)}
    return [found.get(measure, 0) for measure in MEASURES]


def _read_by_a_person(draft: Draft) -> list[Decision]:
    return [decision for decision in draft.decisions.all() if not decision.standing_id]


def _seconds(start: datetime, end: datetime) -> int:
    return max(0, round((end - start).total_seconds()))


def _actions(lineage: Sequence[Draft]) -> Counter[str]:
    """Each proposed action counts by the last approved version that had it. One that is done is in no later version."""
    proposed = lineage[0].actions
    approved = [each for each in lineage if _delivery_state(each)] if proposed else []
    counts: Counter[str] = Counter()
    for action in proposed if approved else []:
        kept = [each for draft in approved for each in draft.actions if each["key"] == action["key"]]
        if not kept:
            counts["actions_removed"] += 1
        else:
            counts["actions_approved" if kept[-1]["arguments"] == action["arguments"] else "actions_changed"] += 1
    return counts


def _has_other_actions(lineage: Sequence[Draft]) -> bool:
    counts = _actions(lineage)
    keys = {each["key"] for each in lineage[0].actions}
    is_added_to = any(each["key"] not in keys for each in lineage[-1].actions)
    return is_added_to or bool(counts["actions_changed"] or counts["actions_removed"])


def _verdict(lineage: Sequence[Draft]) -> dict[str, int]:
    """An approval counts even if the customer then wrote and stopped the send: the draft was good."""
    proposal = lineage[0]
    final = lineage[-1]
    if final.state != DraftState.REJECTED and not _delivery_state(final):
        # A reply that didn't arrive stays accepted while its copy waits to be sent again.
        final = next((each for each in lineage[::-1] if _delivery_state(each) in (State.FAILED, State.BOUNCED)), final)
    if _delivery_state(final) and not _read_by_a_person(final):
        return {"standing": 1}
    if _delivery_state(final):
        is_readdressed = final.usual_recipient or final.is_subject_chosen
        is_reworded = any(getattr(final, field) != getattr(proposal, field) for field in WORDING)
        if not (is_readdressed or is_reworded or _has_other_actions(lineage)):
            return {"unedited": 1}
        before, after = (each.body.removesuffix(proposal.signature).split() for each in (proposal, final))
        return {"edited": 1, "edit_permille": round(1000 * Levenshtein.normalized_distance(before, after))}
    if final.state == DraftState.REJECTED:
        reasons = [each.reason for each in final.decisions.all() if each.verdict == Verdict.REJECT]
        return {"rejected": 1, f"rejected_{reasons[0]}": 1}
    return {"pending" if final.state == DraftState.PENDING else "superseded": 1}


def _cost(proposal: Draft) -> dict[str, int]:
    if proposal.cost is not None:
        return {"costed": 1, "nano_cost": int(proposal.cost * NANO)}
    if proposal.prompt_tokens is None or proposal.completion_tokens is None:
        return {}
    return {"tokens_only": 1, "prompt_tokens": proposal.prompt_tokens, "completion_tokens": proposal.completion_tokens}
