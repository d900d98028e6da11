"""Forgetting what drafts, decisions and deliveries say. Their states, times and costs stay, so reports don't shift."""

from django.db.models import QuerySet
from django.utils import timezone

from approvals.actions.waits import CALLED
from approvals.delivery.models import Attempt, Delivery, State
from approvals.models import Decision, Draft, DraftRequest, Wait, WaitState
from supportdesk.core.lib.db import delete_rows, past_the_triggers
from supportdesk.core.lib.personal import emptied


def scrub_drafts(drafts: QuerySet[Draft]) -> None:
    """None may be pending, held or queued. A reply that is on its way can't be recalled, and we stop following it."""
    pks = list(drafts.values_list("pk", flat=True))
    deliveries = Delivery.objects.filter(draft__in=pks)
    deliveries.filter(state=State.SENDING).update(state=State.UNKNOWN, waiting_for="", settled_at=timezone.now())
    deliveries.update(**emptied(Delivery), needs_person=False)
    followed = Wait.objects.filter(pk__in=deliveries.values("wait_id"), state__in=CALLED, outcome="")
    followed.update(state=WaitState.UNANSWERED, encrypted_url="")
    # A workflow that waits is still told that its draft is void.
    Wait.objects.filter(ticket__in=drafts.values("ticket_id"), proposal_id__in=pks).update(**emptied(Wait))
    with past_the_triggers("no_update", Draft, Decision, Attempt):
        Attempt.objects.filter(delivery__in=deliveries).update(**emptied(Attempt))
        Decision.objects.filter(draft__in=pks).update(**emptied(Decision))
        Draft.objects.filter(pk__in=pks).update(**emptied(Draft))


def delete_replies(ticket_pks: list[int]) -> None:
    with past_the_triggers("no_delete", Attempt, Delivery, Decision, Draft):
        delete_rows(Attempt.objects.filter(delivery__in=Delivery.objects.filter(ticket__in=ticket_pks)))
        for model in (Delivery, Decision, Draft, Wait, DraftRequest):
            delete_rows(model._base_manager.filter(ticket__in=ticket_pks))
