"""What became of a text. Only a delivery says that a customer was told it; the agent's memory never does."""

from collections import defaultdict
from datetime import datetime
from uuid import UUID

from django.db.models import Q, QuerySet, TextChoices
from django.utils.translation import gettext_lazy as _

from approvals.delivery.models import IN_FLIGHT, UNSENT, State
from approvals.models import Draft, DraftState

COMPARED_DRAFTS = 500


class Outcome(TextChoices):
    DELIVERED = "delivered", _("Delivered")
    HANDED = "handed", _("Handed to the workflow")
    UNCERTAIN = "uncertain", _("May have been delivered")
    UNDELIVERED = "undelivered", _("Approved, but didn't arrive")
    NO_REPLY = "no_reply", _("Approved, with no reply")
    WAITING = "waiting", _("Waiting, not sent")
    REJECTED = "rejected", _("Rejected, never sent")
    EDITED = "edited", _("Edited, never sent as it was")
    SUPERSEDED = "superseded", _("Superseded, never sent")


WENT_OUT = (Outcome.DELIVERED, Outcome.HANDED)
_BY_DELIVERY = {
    State.SENT: Outcome.DELIVERED,
    **dict.fromkeys(IN_FLIGHT, Outcome.UNCERTAIN),
    **dict.fromkeys([State.FAILED, State.BOUNCED], Outcome.UNDELIVERED),
    **dict.fromkeys(UNSENT, Outcome.WAITING),
}
_BY_DRAFT = {
    DraftState.PENDING: Outcome.WAITING,
    DraftState.APPROVED: Outcome.NO_REPLY,
    DraftState.REJECTED: Outcome.REJECTED,
    DraftState.EDITED: Outcome.EDITED,
    DraftState.SUPERSEDED: Outcome.SUPERSEDED,
}


def outcome_of(draft: Draft) -> Outcome:
    """Select its delivery with it."""
    delivery = getattr(draft, "delivery", None)
    if delivery and delivery.is_only_handed:
        return Outcome.HANDED
    return (delivery and _BY_DELIVERY.get(delivery.state)) or _BY_DRAFT[DraftState(draft.state)]


def having(outcome: str) -> Q:
    if outcome == Outcome.HANDED:
        return Q(delivery__is_only_handed=True)
    states = [state for state, its in _BY_DELIVERY.items() if its == outcome]
    by_delivery = Q(delivery__state__in=states, delivery__is_only_handed=False)
    no_delivery = Q(delivery=None) | Q(delivery__state=State.CANCELLED)
    return by_delivery | Q(no_delivery, state__in=[state for state, its in _BY_DRAFT.items() if its == outcome])


def in_a_state_of(outcome: str) -> Q:
    """What `having` implies of the draft's own row."""
    states = [state for state, its in _BY_DRAFT.items() if its == outcome]
    return Q() if outcome in (*_BY_DELIVERY.values(), Outcome.HANDED) else Q(state__in=states)


def comparable(text: str) -> str:
    return " ".join(text.split())


def _weight(draft: Draft) -> tuple[bool, datetime]:
    return outcome_of(draft) in WENT_OUT, draft.created_at


def drafts_by_text(drafts: QuerySet[Draft]) -> dict[str, list[Draft]]:
    """To tell what became of something that the agent remembers saying: each time it was drafted, delivered ones last.

    A copy that went back for review stands for its original.
    """
    latest = list(drafts.select_related("delivery", "ticket").order_by("-created_at")[:COMPARED_DRAFTS])
    by_pk = {draft.pk: draft for draft in latest}
    by_text = defaultdict[str, dict[UUID, Draft]](dict)
    for draft in sorted(latest, key=_weight):
        original = draft
        while original.previous_id in by_pk and by_pk[original.previous_id].body == original.body:
            original = by_pk[original.previous_id]
        by_text[comparable(draft.body.removesuffix(original.signature))][original.pk] = draft
    return {text: sorted(same.values(), key=_weight) for text, same in by_text.items()}
