"""Raising a ticket's revision, and all that follows from it. Each step takes a locked ticket; its caller saves it."""

from django.utils import timezone

from approvals.delivery.models import Delivery, State
from approvals.models import Draft, DraftState, Stop
from approvals.queries import feedback_for, needs_reply, pending_draft, unresolved_delivery
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.prepared import store
from supportdesk.core.tenants.access import Actor
from supportdesk.core.webhooks.models import Kind
from tickets.actions.threads import announce
from tickets.models import Status, Ticket


def raise_revision(actor: Actor, ticket: Ticket, cause: str, *, voided_as: str = DraftState.SUPERSEDED) -> None:
    """Something that a right reply depends on has changed: void the draft or unsent reply written before it."""
    ticket.revision += 1
    ticket.attention = ""
    if ticket.status != Status.DRAFTED:
        return
    ticket.status = Status.OPEN
    pending = pending_draft(ticket)
    if pending:
        _void(actor, ticket, pending, cause, voided_as)
    elif (unsent := unresolved_delivery(ticket)) and unsent.is_unsent:
        cancel_delivery(actor, ticket, unsent, Stop.TICKET_CHANGED, cause=cause, voided_as=voided_as)


def forget_failures(ticket: Ticket) -> None:
    """A person has approved another reply or closed the ticket, so its failed replies no longer ask for one."""
    Delivery.objects.filter(ticket=ticket, state__in=[State.FAILED, State.BOUNCED]).update(needs_person=False)


def cancel_delivery(
    actor: Actor, ticket: Ticket, delivery: Delivery, stop: Stop, *, cause: str = "", voided_as: str = ""
) -> None:
    delivery.state = State.CANCELLED
    delivery.waiting_for = ""
    delivery.settled_at = timezone.now()
    delivery.stopped_for = stop
    delivery.needs_person = False
    store(delivery)
    audit.record(Event.DELIVERY_CANCELLED, actor=actor, target=delivery, reason=stop)
    _void(actor, ticket, delivery.draft, cause or stop, voided_as or DraftState.SUPERSEDED)


def _void(actor: Actor, ticket: Ticket, draft: Draft, cause: str, state: str) -> None:
    draft.state = state
    draft.save(update_fields=["state"])
    if state == DraftState.SUPERSEDED:
        audit.record(Event.DRAFT_SUPERSEDED, actor=actor, target=draft, cause=cause)
        announce(Kind.DRAFT_SUPERSEDED, ticket, draftId=str(draft.pk), cause=cause)


def ask_for_draft(ticket: Ticket, cause: str) -> None:
    """Tell n8n, if the ticket needs a reply."""
    if needs_reply(ticket):
        announce(Kind.TICKET_NEEDS_DRAFT, ticket, cause=cause, feedback=feedback_for(ticket))


def close(actor: Actor, ticket: Ticket, cause: str, *, quietly: bool = False) -> None:
    if ticket.status == Status.CLOSED:
        return
    raise_revision(actor, ticket, "closed")
    ticket.status = Status.CLOSED
    audit.record(Event.TICKET_CLOSED, actor=actor, target=ticket, cause=cause)
    if not quietly:
        announce(Kind.TICKET_CLOSED, ticket, cause=cause)
