"""Telling a workflow that it has nothing to send, and hearing that one has stopped waiting.

An approval takes the outbox, as any reply does.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from approvals.actions import drafts, waits
from approvals.actions.asking import ask_for_draft
from approvals.actions.revisions import cancel_delivery
from approvals.delivery.queries import due_waits_by_tenant
from approvals.delivery.transports import Accepted, NoAnswer, Refused, Result, resume
from approvals.models import DraftState, Stop, Wait, WaitState
from approvals.queries import live_draft, open_waits_under, unsent_delivery
from supportdesk.core.lib.db import lock_names, wait_briefly_for_locks
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.lib.work import Job
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.webhooks.destinations import DEFAULT_TIMEOUT
from tickets.models import Ticket
from tickets.queries import lock_ticket, lockable

CALLS_PER_TENANT = 4


def is_being_called(wait: Wait) -> bool:
    """n8n can lose one of two calls that reach an execution together, so they take turns. Call it in a transaction."""
    lock_names(f"execution {wait.execution_mark}")
    return Wait.objects.filter(state=WaitState.CALLING, execution_mark=wait.execution_mark).exists()


def claim_endings(*, now: datetime, busy: Mapping[str, int] | None = None) -> Iterator[Job]:
    for tenant_pk, due in due_waits_by_tenant(now, each=4 * CALLS_PER_TENANT).items():
        lane = f"endings {tenant_pk}"
        room = CALLS_PER_TENANT - (busy or {}).get(lane, 0)
        yield from islice(filter(None, (_claim(lane, pk, now) for pk in due)), max(room, 0))


@transaction.atomic
def _claim(lane: str, wait_pk: UUID, now: datetime) -> Job | None:
    due = Wait.objects.filter(state=WaitState.DUE, due_at__lte=now, pk=wait_pk).select_related("tenant", "ticket")
    wait = due.select_for_update(no_key=True, of=["self"], skip_locked=True).first()
    if not wait or is_being_called(wait):
        return None
    wait.state = WaitState.CALLING
    wait.attempts += 1
    wait.due_at = now + timedelta(seconds=DEFAULT_TIMEOUT + settings.LEASE_SECONDS)
    wait.save(update_fields=["state", "attempts", "due_at"])
    return Job(lane, partial(resume.tell, wait, wait.tenant, wait.ticket.external_id), partial(_record, wait))


@transaction.atomic
def _record(wait: Wait, result: Result) -> None:
    """After a lost answer it isn't told again: by then the same URL may wait for the next draft."""
    wait_briefly_for_locks()
    ticket = lockable(Ticket.objects.filter(pk=wait.ticket_id)).first()
    actor = Actor.worker(wait.tenant)
    calling = [WaitState.CALLING]
    if not isinstance(result, Refused):
        waits.finish(
            actor, wait.pk, WaitState.TOLD if isinstance(result, Accepted) else WaitState.UNANSWERED, was=calling
        )
        return
    delay = None if result.permanent else waits.retry_delay(wait.attempts, result.retry_after)
    if delay is not None:
        waits.move(wait.pk, WaitState.DUE, was=calling, due_at=timezone.now() + delay)
    elif waits.finish(actor, wait.pk, WaitState.GONE, was=calling) and ticket and wait.outcome == DraftState.REJECTED:
        ask_for_draft(ticket, "rejected")  # The redraft was that workflow's to make.


def sweep_endings(*, now: datetime) -> None:
    """The claims of workers that died. A call with an approval has no `due_at` here, as its delivery has one."""
    for wait in Wait.objects.filter(state=WaitState.CALLING, due_at__lte=now).select_related("tenant"):
        _record(wait, NoAnswer("The worker stopped."))


@transaction.atomic
def stop_waiting(*, actor: Actor, resume_url: str) -> Ticket | None:
    """An execution has given up. Its text goes back for review, so that nobody approves it for that workflow.

    Returns the ticket, if anything was waiting under the URL.
    """
    actor.require(Permission.PROPOSE)
    wait = next(iter(open_waits_under(actor.tenant_id, fingerprint(resume_url.strip()))), None)
    if not wait:
        return None
    ticket = lock_ticket(actor, need=Permission.PROPOSE, pk=wait.ticket_id)
    if not waits.finish(actor, wait.pk, WaitState.GONE, was=waits.UNTOLD):
        return None
    draft = live_draft(ticket)
    if draft and draft.wait_id == wait.pk:
        delivery = unsent_delivery(ticket)
        if delivery and delivery.draft_id == draft.pk:
            cancel_delivery(actor, ticket, delivery, Stop.WORKFLOW_GONE)
        draft.ticket = ticket
        drafts.copy(actor, draft, Stop.WORKFLOW_GONE)
    return ticket
