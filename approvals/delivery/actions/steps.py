"""What an action's outcome does to the steps after it, and to its locked ticket."""

from approvals.actions import drafts
from approvals.actions.asking import ask_for_draft
from approvals.actions.revisions import cancel_delivery, close, other_approvers, raise_revision, status_without
from approvals.delivery.actions.settling import settle
from approvals.delivery.models import Delivery, State
from approvals.delivery.queries import twins_of
from approvals.models import Stop, Then
from approvals.queries import (
    done_elsewhere,
    live_draft,
    unresolved_delivery,
    unsent_delivery,
)
from supportdesk.core.tenants.access import Actor, save
from tickets.actions.threads import append_message
from tickets.models import Author
from tickets.queries import is_in_a_thread


def mark_done(actor: Actor, delivery: Delivery, *, is_disputed: bool) -> None:
    """The action joins the thread. It answers nobody, and raises no revision while steps are to follow it."""
    ticket = delivery.ticket
    draft = delivery.draft
    twins = twins_of(delivery) if delivery.state == State.FAILED else []
    was_run_again = any(not each.is_unsent and each.created_at > delivery.created_at for each in twins)
    settle(actor, delivery, State.SENT, is_disputed=is_disputed or was_run_again)
    if not is_in_a_thread(delivery.pk):
        append_message(
            actor,
            ticket,
            author=Author.NOTE,
            body=delivery.entry.get("summary", ""),
            owner_id=draft.owner_id,
            is_erased=not delivery.entry,
            sender=delivery.decision.reviewer_email,
            delivery_id=delivery.pk,
        )
    if draft.ticket_revision != ticket.revision:
        _take_out_of_later_version(actor, delivery)
    elif not draft.body and not unresolved_delivery(ticket):
        _end_without_reply(actor, delivery)
    save(ticket, by=actor)
    ask_for_draft(ticket, "action_done")


def _take_out_of_later_version(actor: Actor, done: Delivery) -> None:
    """A version that was made while the action was running, or was thought to have failed, still has it."""
    live = live_draft(done.ticket)
    if not live or live.pk == done.draft_id or not done_elsewhere(live):
        return
    live.ticket = done.ticket
    if drafts.has_anything_left(live):
        drafts.copy(actor, live, Stop.ACTION_DONE)
    else:
        raise_revision(actor, done.ticket, "action_done")


def _end_without_reply(actor: Actor, last: Delivery) -> None:
    """The customer hasn't been told, so the ticket needs a reply, unless the reviewer said to close it."""
    ticket = last.ticket
    raise_revision(actor, ticket, "action_done")
    ticket.status = status_without(last.draft, ticket)
    if last.decision.then == Then.CLOSE:
        close(actor, ticket, "approved_and_closed")


def mark_not_done(actor: Actor, delivery: Delivery) -> None:
    """The steps after it are stopped. Where the ticket is unchanged, all that is left goes back for review."""
    ticket = delivery.ticket
    draft = delivery.draft
    counted_as_done = delivery.state == State.SENT
    following = unsent_delivery(ticket)
    if not draft.body and not following:
        delivery.to_tell = other_approvers(actor, draft)
    settle(actor, delivery, State.FAILED)
    if following and following.draft_id == draft.pk:
        following.to_tell = other_approvers(actor, draft)
        cancel_delivery(actor, ticket, following, Stop.ACTION_FAILED)
    draft.ticket = ticket
    if draft.ticket_revision == ticket.revision and drafts.has_anything_left(draft):
        drafts.copy(actor, draft, Stop.ACTION_FAILED)
    elif counted_as_done and delivery.entry and not draft.owner_id:
        # The customer has been told of it, or a later version is about to tell them.
        drafts.bring_back_action(actor, draft, delivery.entry)
    else:
        ask_for_draft(ticket, "action_failed")
