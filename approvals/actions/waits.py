"""Steps that begin and end a workflow's wait. Each needs the wait's ticket locked."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone

from approvals.models import Draft, DraftState, Wait, WaitState
from approvals.queries import open_waits_under
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib import n8n, work
from supportdesk.core.lib.db import lock_names
from supportdesk.core.lib.errors import Conflict
from supportdesk.core.lib.personal import emptied
from supportdesk.core.lib.prepared import store
from supportdesk.core.lib.vault import encrypt, fingerprint
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.models import Tenant
from tickets.models import Ticket

UNTOLD = (WaitState.WAITING, WaitState.DUE)
CALLED = (WaitState.CALLING, WaitState.UNANSWERED)
QUICK_RETRIES = 8


@dataclass(frozen=True, repr=False)
class Resume:
    """Where an execution waits. The URL is a secret."""

    url: str
    execution: str
    carries: list[str]

    @classmethod
    def checked(cls, url: str, tenant: Tenant, carries: list[str]) -> "Resume | None":
        url = url.strip()
        return cls(url, n8n.execution_of(url, tenant.n8n_url), carries) if url else None

    @property
    def mark(self) -> str:
        return fingerprint(self.url)


def begin(actor: Actor, ticket: Ticket, resume: Resume, *, proposal_id: UUID, metadata: str) -> Wait:
    """Returns the wait, which the caller stores. A refusal comes before any change.

    A URL serves one draft at a time. News of an earlier one would be taken for news of this one, so none is sent.
    """
    lock_names(f"wait {resume.mark}")
    earlier = open_waits_under(ticket.tenant_id, resume.mark)
    if any(each.ticket_id != ticket.pk and each.state in UNTOLD for each in earlier):
        fix = "Put the nodes in Loop Over Items with a batch size of 1, or use “Ask for approval”."
        raise Conflict("execution_busy", f"This execution already waits for another ticket's draft. {fix}")
    for each in earlier:
        finish(actor, each.pk, WaitState.UNANSWERED if each.state in CALLED else WaitState.GONE, was=WaitState.values)
    return Wait(
        tenant_id=ticket.tenant_id,
        ticket=ticket,
        proposal_id=proposal_id,
        address=ticket.tenant.n8n_url,
        encrypted_url=encrypt(resume.url),
        url_mark=resume.mark,
        execution_mark=fingerprint(resume.execution),
        metadata=metadata,
        carries=resume.carries,
    )


def turn_away(actor: Actor, proposal: Draft, resume: Resume, *, metadata: str) -> None:
    """For a second execution that repeats a call. The first keeps the draft."""
    wait = begin(actor, proposal.ticket, resume, proposal_id=proposal.pk, metadata=metadata)
    wait.state = WaitState.DUE
    wait.outcome = DraftState.SUPERSEDED
    wait.due_at = timezone.now()
    store(wait)


def end(wait_id: UUID | None, outcome: str = DraftState.SUPERSEDED, feedback: dict[str, Any] | None = None) -> bool:
    """Have a worker tell the workflow that it has nothing to send. Returns whether it was still waiting."""
    ending = {"outcome": outcome, "feedback": feedback or {}, "due_at": timezone.now()}
    return move(wait_id, WaitState.DUE, was=[WaitState.WAITING], **ending)


def move(wait_id: UUID | None, state: WaitState, *, was: Collection[str], **values: object) -> bool:
    """Returns whether it was in one of those states. Most drafts have no wait, and then this does nothing."""
    return bool(wait_id and Wait.objects.filter(pk=wait_id, state__in=was).update(state=state, **values))


def finish(actor: Actor, wait_id: UUID | None, state: WaitState, *, was: Collection[str]) -> bool:
    """Nothing more will be sent to it, so forget how to."""
    if not wait_id or not move(wait_id, state, was=was, encrypted_url="", due_at=None, **emptied(Wait)):
        return False
    wait = Wait.objects.get(pk=wait_id)
    facts = {"draft": str(wait.proposal_id), "state": state, "outcome": wait.outcome}
    audit.record(Event.WAIT_ENDED, actor=actor, target=wait, **facts)
    return True


def retry_delay(attempts: int, at_least: float) -> timedelta | None:
    """An execution is often busy for a moment, with the last decision of its batch. So we back off later than usual."""
    return work.retry_delay(max(1, attempts - QUICK_RETRIES), at_least)
