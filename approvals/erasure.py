"""Forgetting what drafts, decisions and deliveries say. Their states, times and costs stay, so reports don't shift."""

from django.db.models import QuerySet
from django.utils import timezone

from approvals.actions.waits import CALLED
from approvals.delivery.models import Attempt, Delivery, State
from approvals.digests import digest_of
from approvals.models import Decision, Draft, DraftRequest, Wait, WaitState
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.audit.models import AuditEvent
from supportdesk.core.lib.db import delete_rows, past_the_triggers
from supportdesk.core.lib.personal import emptied
from supportdesk.core.tenants.access import Actor


def scrub_drafts(drafts: QuerySet[Draft]) -> None:
    """None may be pending, held or queued. A reply that is on its way can't be recalled, and we stop following it."""
    pks = list(drafts.values_list("pk", flat=True))
    deliveries = Delivery.objects.filter(draft__in=pks)
    deliveries.filter(state=State.SENDING).update(state=State.UNKNOWN, waiting_for="", settled_at=timezone.now())
    deliveries.update(**emptied(Delivery), needs_person=False)
    # On a ticket that lives on as someone else's, nothing more can go out until a lead has settled these.
    deliveries.filter(state=State.UNKNOWN, draft__owner__isnull=False).update(needs_person=True)
    followed = Wait.objects.filter(pk__in=deliveries.values("wait_id"), state__in=CALLED, outcome="")
    followed.update(state=WaitState.UNANSWERED, encrypted_url="")
    # A workflow that waits is still told that its draft is void.
    Wait.objects.filter(ticket__in=drafts.values("ticket_id"), proposal_id__in=pks).update(**emptied(Wait))
    with past_the_triggers("no_update", Draft, Decision, Attempt):
        Attempt.objects.filter(delivery__in=deliveries).update(**emptied(Attempt))
        Decision.objects.filter(draft__in=pks).update(**emptied(Decision))
        Draft.objects.filter(pk__in=pks).update(**emptied(Draft))


def scrub_address(actor: Actor, draft: Draft, email: str, salt: str) -> None:
    """From a reply to someone else. Its digest then no longer fits, so the trail records that of what is left."""
    was_intact = digest_of(draft, salt) in (draft.digest, *_digests_after_erasures(draft))
    draft.cc = [each for each in draft.cc if each.lower() != email]
    if draft.recipient.lower() == email:
        draft.recipient = ""
        draft.addresses = {}
    warnings = [each for each in draft.warnings if each["code"] != "unknown_cc"]
    deliveries = Delivery.objects.filter(draft=draft)
    deliveries.filter(detail__icontains=email).update(detail="")
    with past_the_triggers("no_update", Draft, Attempt):
        Attempt.objects.filter(delivery__in=deliveries, detail__icontains=email).update(detail="")
        left = {"cc": draft.cc, "recipient": draft.recipient, "addresses": draft.addresses, "warnings": warnings}
        Draft.objects.filter(pk=draft.pk).update(**left)
    audit.record(Event.ADDRESS_ERASED, actor=actor, target=draft, digest=digest_of(draft, salt) if was_intact else "")


def _digests_after_erasures(draft: Draft) -> list[str]:
    events = AuditEvent.objects.filter(ticket_id=draft.ticket_id, event=Event.ADDRESS_ERASED, target_id=str(draft.pk))
    return [each.data["digest"] for each in events if each.data["digest"]]


def delete_replies(ticket_pks: list[int]) -> None:
    with past_the_triggers("no_delete", Attempt, Delivery, Decision, Draft):
        delete_rows(Attempt.objects.filter(delivery__in=Delivery.objects.filter(ticket__in=ticket_pks)))
        for model in (Delivery, Decision, Draft, Wait, DraftRequest):
            delete_rows(model._base_manager.filter(ticket__in=ticket_pks))
