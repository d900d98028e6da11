"""Closing a ticket as a duplicate of the same customer's other one, so that one reply goes out.

Messages stay on the ticket that they came to. The main ticket shows them in its thread, and holds those that await an
answer among its own `unanswered`.
"""

from datetime import datetime

from django.db import transaction

from approvals.actions import drafts
from approvals.actions.asking import ask_for_draft
from approvals.actions.revisions import forget_failures, put_aside, raise_revision
from approvals.models import Draft, Stop
from approvals.queries import live_draft, pending_draft, unresolved_delivery
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import lock_names
from supportdesk.core.lib.errors import Conflict, Invalid
from supportdesk.core.tenants.access import Actor, Permission, save
from supportdesk.desk.actions.changes import instruct_agent
from supportdesk.desk.actions.restoring import reopen, require_put_aside_as
from supportdesk.desk.actions.snoozing import FOLLOW_UP
from tickets.actions.threads import await_answer, end_snooze, mark_unanswered, stop_awaiting
from tickets.models import Message, Status, Ticket
from tickets.queries import lock_ticket

MAX_DUPLICATES = 50


@transaction.atomic
def close_as_duplicate(
    *, actor: Actor, ticket_pk: int, ticket_version: int, main_pk: int, cancel_reply: bool = False
) -> Ticket:
    """Returns the main ticket."""
    if main_pk in (0, ticket_pk):
        raise Invalid("Choose the ticket that this one repeats.")
    # A duplicate is always locked before its main ticket. Two people who join a pair both ways round take turns.
    lock_names(f"joining {min(ticket_pk, main_pk)} {max(ticket_pk, main_pk)}")
    ticket = lock_ticket(actor, need=Permission.REVIEW, pk=ticket_pk)
    main = lock_ticket(actor, need=Permission.REVIEW, pk=main_pk)
    if ticket.duplicate_of_id == main.pk:
        return main
    drafts.require_as_shown(ticket, ticket_version, cancel_reply=cancel_reply)
    drafts.require_own_thread(ticket)
    drafts.require_nothing_in_flight(ticket)
    _require_joinable(ticket, main)

    awaited = _still_to_answer(ticket, main)
    forget_failures(ticket)
    put_aside(actor, ticket, "duplicate")
    ticket.is_spam = False
    ticket.duplicate_of = main
    stop_awaiting(ticket, [message.pk for message in awaited])
    save(ticket, by=actor)
    audit.record(Event.MARKED_DUPLICATE, actor=actor, target=ticket, main=main.pk)

    main.duplicate_ids = [*main.duplicate_ids, ticket.pk]
    audit.record(Event.THREAD_JOINED, actor=actor, target=main, duplicate=ticket.pk)
    if awaited:
        _await_on_main(actor, main, awaited)
    else:
        save(main, by=actor)
    return main


def _require_joinable(ticket: Ticket, main: Ticket) -> None:
    if ticket.customer_id != main.customer_id:
        raise Conflict("customer_mismatch", f"{main} is another customer's.")
    if ticket.team_id != main.team_id:
        raise Conflict("team_mismatch", f"{main} is another team's. Move one of the two first.")
    if main.duplicate_of_id or main.is_spam:
        raise Conflict("ticket_closed", f"{main} is itself a duplicate, or spam. Choose another.")
    if ticket.duplicate_ids:
        raise Conflict("has_duplicates", f"This ticket has duplicates of its own. Close {main} as its duplicate.")
    if len(main.duplicate_ids) >= MAX_DUPLICATES:
        raise Conflict("has_duplicates", f"{main} has {MAX_DUPLICATES} duplicates, which is the limit.")


def _still_to_answer(ticket: Ticket, main: Ticket) -> list[Message]:
    """What came before the main ticket's reply has, in the person's judgement, been answered by it."""
    messages = ticket.messages.filter(pk__in=ticket.unanswered).order_by("position")
    answered_at = _answered_at(main)
    return list(messages.filter(position__gt=answered_at) if answered_at else messages)


def _answered_at(main: Ticket) -> datetime | None:
    """A follow-up on its way doesn't count. If it were stopped, the main ticket would ask for no other reply."""
    on_its_way = unresolved_delivery(main)
    if on_its_way and on_its_way.draft.body and on_its_way.draft.answers:
        return on_its_way.decision.created_at
    return main.replied_at if main.is_answered else None


def _await_on_main(actor: Actor, main: Ticket, messages: list[Message]) -> None:
    """Its unsent draft stays, as a new version, so that a workflow which waits can still send the one reply."""
    live = live_draft(main)
    pks = [message.pk for message in messages]
    owes_follow_up = main.wants_follow_up or (bool(main.snoozed_until) and main.is_answered)
    end_snooze(actor, main, "duplicate_joined")
    if live and drafts.has_anything_left(live):
        mark_unanswered(main, pks)
        live.ticket = main
        live.maybe_unseen = [*live.maybe_unseen, *pks]
        drafts.copy(actor, live, Stop.THREAD_JOINED)
        return
    raise_revision(actor, main, "duplicate_joined")
    await_answer(main, messages[0])
    main.wants_follow_up = owes_follow_up  # It is still owed if the joining is undone.
    mark_unanswered(main, pks)
    save(main, by=actor)
    ask_for_draft(main, "duplicate_joined")


@transaction.atomic
def undo_duplicate(*, actor: Actor, ticket_pk: int, shown: str) -> bool:
    """Those of its messages that still await an answer come back to it. Returns whether it was a duplicate."""
    ticket = lock_ticket(actor, need=Permission.REVIEW, pk=ticket_pk)
    if not ticket.duplicate_of_id:
        return False
    require_put_aside_as(ticket, shown)
    main = lock_ticket(actor, need=Permission.REVIEW, pk=ticket.duplicate_of_id)
    returning = list(ticket.messages.filter(pk__in=main.unanswered).values_list("pk", flat=True))
    if returning and unresolved_delivery(main):
        detail = (
            f"A reply to these messages is on its way on {main}. Undo its approval first, or wait until it is sent."
        )
        raise Conflict("delivery_unresolved", detail)
    main.duplicate_ids = [pk for pk in main.duplicate_ids if pk != ticket.pk]
    audit.record(Event.THREAD_PARTED, actor=actor, target=main, duplicate=ticket.pk)
    _take_from_main(actor, main, returning)

    ticket.duplicate_of = None
    mark_unanswered(ticket, returning)
    if not ticket.unanswered and not ticket.replied_at:
        ticket.replied_at = main.replied_at  # Its messages were answered there.
    audit.record(Event.DUPLICATE_UNDONE, actor=actor, target=ticket)
    reopen(actor, ticket)
    return True


def _take_from_main(actor: Actor, main: Ticket, message_pks: list[int]) -> None:
    if not message_pks:
        save(main, by=actor)
        return
    pending = pending_draft(main)
    stop_awaiting(main, message_pks)
    if pending and (main.unanswered or _came_before(pending, message_pks)):
        pending.follows_up = _first_version_of(pending).follows_up
        pending.ticket = main
        pending.maybe_unseen = [pk for pk in pending.maybe_unseen if pk not in message_pks]
        drafts.copy(actor, pending, Stop.THREAD_PARTED)
        return
    raise_revision(actor, main, "duplicate_parted")
    if main.is_answered and main.wants_follow_up:
        instruct_agent(main, FOLLOW_UP)
    elif main.is_answered and main.status == Status.OPEN:
        main.status = Status.SENT
    save(main, by=actor)
    ask_for_draft(main, "duplicate_parted")


def _came_before(draft: Draft, message_pks: list[int]) -> bool:
    """Whether its text was first written without these messages, as a follow-up is."""
    return set(_first_version_of(draft).answers).isdisjoint(message_pks)


def _first_version_of(draft: Draft) -> Draft:
    while draft.previous:
        draft = draft.previous
    return draft


def require_unjoined(ticket: Ticket, *, together_with: list[int] | None = None) -> None:
    """Before it passes to another customer, who would else be shown this one's messages."""
    joined = {*ticket.duplicate_ids, *filter(None, [ticket.duplicate_of_id])}
    if joined - set(together_with or []):
        detail = f"{ticket} is joined to another ticket as a duplicate. Undo that before it passes to someone else."
        raise Conflict("has_duplicates", detail)
