"""Playing a ticket's story through the product's own actions, so that the demo holds nothing that use couldn't."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, Self
from unittest import mock

from django.utils import timezone

from approvals.actions.decisions import Seen, approve_draft, reject_draft, undo_approval
from approvals.actions.proposals import Proposal, propose_draft
from approvals.delivery.actions.outbox import claim_deliveries
from approvals.delivery.actions.reports import record_receipt
from approvals.edits import Edits
from approvals.models import Draft
from supportdesk.core.tenants.access import Actor
from supportdesk.desk.actions.changes import add_note, triage_ticket
from supportdesk.desk.actions.intake import take_in
from supportdesk.desk.incoming import Incoming, IncomingMessage
from tickets.identity import Identity
from tickets.models import Author, Ticket

USUAL_AGENT: dict[str, Any] = {"agent_version": "13", "cost": Decimal("0.0038")}


@contextmanager
def clock_at(moment: datetime) -> Iterator[None]:
    """Drafts and events can't be dated afterwards, so they are made with the clock turned back."""
    with mock.patch("django.utils.timezone.datetime", wraps=datetime) as clock:
        clock.now.return_value = moment
        yield


class Story:
    def __init__(
        self, n8n: Actor, reviewer: Actor, ticket_id: str, customer: Identity, subject: str, **more: Any
    ) -> None:
        self.n8n = n8n
        self.reviewer = reviewer
        self.incoming = Incoming(ticket_id=ticket_id, customer=customer, subject=subject, **more)

    @property
    def ticket(self) -> Ticket:
        return Ticket.objects.get(tenant=self.n8n.tenant, external_id=self.incoming.ticket_id)

    @property
    def draft(self) -> Draft:
        return self.ticket.drafts.latest("version")

    def says(self, body: str, minutes_ago: float = 0, author: str = Author.CUSTOMER, **more: Any) -> Self:
        message = IncomingMessage(author, body, sent_at=timezone.now() - timedelta(minutes=minutes_ago), **more)
        take_in(actor=self.n8n, incoming=replace(self.incoming, message=message))
        return self

    def drafted(self, body: str, *actions: dict[str, Any], saved_reply: str = "", **more: Any) -> Self:
        provenance = {"agent_name": "drafter", "runtime": "workflow", "model": "demo-model"} | USUAL_AGENT | more
        propose_draft(
            actor=self.n8n,
            ticket_id=self.incoming.ticket_id,
            ticket_version=self.ticket.revision,
            proposal=Proposal(body, saved_reply, actions=list(actions), provenance=provenance),
        )
        return self

    def _decision(self) -> dict[str, Any]:
        draft = self.draft
        return {"actor": self.reviewer, "draft_id": draft.pk, "seen": Seen(draft.digest, draft.ticket_revision)}

    def rejected(self, reason: str, note: str = "") -> Self:
        reject_draft(**self._decision(), reason=reason, note=note)
        return self

    def approved(self, *, replacing: tuple[str, str] = ("", ""), **more: Any) -> Self:
        approve_draft(**self._decision(), edits=Edits(self.draft.body.replace(*replacing)), acknowledged=True, **more)
        return self

    def delivered(self, **approval: Any) -> Self:
        return self.approved(**approval).sent()

    def sent(self) -> Self:
        for job in claim_deliveries(now=timezone.now()):
            job.record(job.call())
        return self

    def bounced(self, detail: str) -> Self:
        record_receipt(actor=self.n8n, delivery_id=self.draft.delivery.pk, outcome="bounced", detail=detail)
        return self

    def undone(self) -> Self:
        undo_approval(actor=self.reviewer, draft_id=self.draft.pk)
        return self

    def closed(self) -> Self:
        take_in(actor=self.n8n, incoming=replace(self.incoming, close=True))
        return self

    def noted(self, body: str) -> Self:
        add_note(actor=self.reviewer, ticket_pk=self.ticket.pk, body=body)
        return self

    def assigned(self, priority: int) -> Self:
        triage_ticket(actor=self.reviewer, ticket_pk=self.ticket.pk, assignee=self.reviewer.id, priority=priority)
        return self
