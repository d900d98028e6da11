"""Raising a ticket's revision, and all that follows from it. Each step takes a locked ticket; its caller saves it."""

from django.utils import timezone

from approvals.actions import waits
from approvals.delivery.models import UNSENT, Delivery, State
from approvals.models import Draft, DraftState, Stop
from approvals.queries import decisions_on, pending_draft, unsent_delivery
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.prepared import store
from supportdesk.core.tenants.access import Actor
from supportdesk.core.webhooks.models import Kind
from tickets.actions.threads import announce, end_snooze
from tickets.models import Status, Ticket


def raise_revision(
    actor: Actor,
    ticket: Ticket,
    cause: str,
    *,
    voided_as: str = DraftState.SUPERSEDED,
    stop: Stop = Stop.TICKET_CHANGED,
    keeps_wait: bool = False,
) -> None:
    """Something that a right reply depends on has changed: void the draft or unsent reply written before it.

    A workflow that waits for that draft is told so, unless the next version `keeps_wait`.
    """
    ticket.revision += 1
    ticket.attention = ""
    if ticket.status != Status.DRAFTED:
        return
    ticket.status = Status.OPEN
    voided = pending_draft(ticket)
    unsent = None if voided else unsent_delivery(ticket)
    if voided:
        _void(actor, ticket, voided, cause, voided_as)
    elif unsent:
        voided = unsent.draft
        unsent.to_tell = other_approvers(actor, voided)
        cancel_delivery(actor, ticket, unsent, stop, cause=cause, voided_as=voided_as)
    else:
        return
    ticket.status = status_without(voided, ticket)
    if not keeps_wait:
        waits.end(voided.wait_id)


def other_approvers(actor: Actor, draft: Draft) -> list[int]:
    approvers = {each.reviewer_id for each in decisions_on(draft) if not each.standing_id}
    return sorted(approvers - {actor.id} if actor.user else approvers)


def status_without(draft: Draft, ticket: Ticket) -> str:
    """A follow-up that comes to nothing leaves the ticket as it found it."""
    return draft.follows_up if draft.follows_up and not ticket.unanswered else Status.OPEN


def forget_failures(ticket: Ticket) -> None:
    """A person has approved another reply or closed the ticket, so its failed replies no longer ask for one."""
    Delivery.objects.filter(ticket=ticket, state__in=[State.FAILED, State.BOUNCED]).update(needs_person=False)


def cancel_delivery(
    actor: Actor, ticket: Ticket, delivery: Delivery, stop: Stop, *, cause: str = "", voided_as: str = ""
) -> None:
    """With every step of its draft that hasn't begun."""
    draft = delivery.draft
    others = draft.steps.filter(state__in=UNSENT).exclude(pk=delivery.pk) if draft.actions else []
    for step in (delivery, *others):
        step.state = State.CANCELLED
        step.waiting_for = ""
        step.settled_at = timezone.now()
        step.stopped_for = stop
        step.needs_person = False
        store(step)
        audit.record(Event.DELIVERY_CANCELLED, actor=actor, target=step, reason=stop)
    if draft.state == DraftState.APPROVED:  # An action that was running may be cancelled after the rest.
        _void(actor, ticket, draft, cause or stop, voided_as or DraftState.SUPERSEDED)


def _void(actor: Actor, ticket: Ticket, draft: Draft, cause: str, state: str) -> None:
    draft.state = state
    draft.save(update_fields=["state"])
    if state == DraftState.SUPERSEDED:
        audit.record(Event.DRAFT_SUPERSEDED, actor=actor, target=draft, cause=cause)
        end_snooze(actor, ticket, "reply_stopped")  # It was snoozed in the belief that this would go out.
        announce(Kind.DRAFT_SUPERSEDED, ticket, draftId=str(draft.pk), cause=cause)


def close(actor: Actor, ticket: Ticket, cause: str, *, quietly: bool = False) -> None:
    if ticket.status == Status.CLOSED:
        return
    raise_revision(actor, ticket, "closed")
    ticket.status = Status.CLOSED
    ticket.wants_follow_up = False
    # A helpdesk closes what has been answered, and knows nothing of a follow-up that was promised.
    if not (actor.kind == "token" and ticket.is_answered):
        end_snooze(actor, ticket, "closed")
    audit.record(Event.TICKET_CLOSED, actor=actor, target=ticket, cause=cause)
    if not quietly:
        announce(Kind.TICKET_CLOSED, ticket, cause=cause)


def put_aside(actor: Actor, ticket: Ticket, cause: str, *, quietly: bool = False) -> None:
    """Close it as spam or as a duplicate. Its revision rises even if it was closed, so no earlier Undo works."""
    if ticket.status == Status.CLOSED:
        raise_revision(actor, ticket, cause)
    close(actor, ticket, cause, quietly=quietly)
    end_snooze(actor, ticket, "closed")
