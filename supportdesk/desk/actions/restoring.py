"""The steps that the undoing of a snooze, a duplicate and a spam mark share."""

from approvals.actions import drafts
from approvals.actions.asking import ask_for_draft
from approvals.models import Draft, DraftState, Stop
from supportdesk.core.lib.errors import Conflict
from supportdesk.core.tenants.access import Actor, save
from tickets.models import Status, Ticket


def require_put_aside_as(ticket: Ticket, shown: str) -> None:
    if shown != ticket.put_aside_as:
        raise Conflict("stale_ticket", "The ticket has since been put aside in another way, so nothing was undone.")


def reopen(actor: Actor, ticket: Ticket) -> None:
    if ticket.status == Status.CLOSED:
        ticket.status = Status.SENT if ticket.is_answered else Status.OPEN
    put_back_in_line(actor, ticket)


def put_back_in_line(actor: Actor, ticket: Ticket) -> None:
    """Save a locked ticket that was put aside. It gets back the draft that this voided, if nothing happened since."""
    voided = ticket.drafts.filter(state=DraftState.SUPERSEDED, ticket_revision=ticket.revision - 1, owner=None).first()
    if voided and ticket.status in (Status.OPEN, Status.SENT) and _still_fits(voided, ticket):
        voided.ticket = ticket
        if drafts.has_anything_left(voided):
            drafts.copy(actor, voided, Stop.PUT_BACK)
            return
    save(ticket, by=actor)
    ask_for_draft(ticket, "reopened")


def _still_fits(draft: Draft, ticket: Ticket) -> bool:
    """A message to a duplicate raises only the main ticket's revision, so the messages themselves are compared."""
    has_later_message = max(ticket.unanswered, default=0) > max(draft.answers, default=0)
    return set(draft.answers) <= set(ticket.unanswered) and not has_later_message
