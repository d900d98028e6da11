"""Changes that a person or a token makes to a ticket."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypedDict, Unpack

from django.db import transaction
from django.utils import timezone

from approvals.actions import waits
from approvals.actions.asking import ask_for_draft
from approvals.actions.drafts import require_as_shown, require_own_thread, require_version
from approvals.actions.revisions import close, forget_failures, raise_revision
from approvals.queries import feedback_for, has_begun_actions, live_draft, needs_reply, waiting_workflow
from approvals.rules import clean_note
from approvals.saved.actions.suspending import count_fault
from approvals.saved.models import Suspension
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.errors import Conflict, Invalid
from supportdesk.core.lib.text import canonical_name, kept, one_line
from supportdesk.core.tenants.access import Actor, Permission, save
from supportdesk.core.tenants.actions.tenants import team_named
from supportdesk.desk.queries import colleagues
from tickets.actions.threads import append_message, end_snooze, index_subject
from tickets.details import as_text, clean_context, clean_external_url, clean_tags
from tickets.models import Author, Message, Status, Ticket
from tickets.queries import lock_ticket, lockable
from tickets.rules import MAX_MESSAGE, MAX_SUBJECT, MAX_SUMMARY

MAX_INSTRUCTIONS = 20
# The same note from the same person within this time is a reload or a double click.
REPEAT_WITHIN = timedelta(minutes=10)
# No reply depends on these.
LABELS = ("tags", "external_url")


def cleaned_details(actor: Actor, details: dict[str, Any]) -> dict[str, Any]:
    """These fields as they are stored."""
    cleaners: dict[str, Callable[[Any], object]] = {
        "subject": lambda text: one_line(text, MAX_SUBJECT),
        "summary": lambda text: kept(text, MAX_SUMMARY),
        "channel": lambda name: canonical_name(name, "channel"),
        "team": lambda name: team_named(actor, name) if name or actor.team_ids else None,
        "context": clean_context,
        "tags": clean_tags,
        "external_url": clean_external_url,
    }
    return {field: cleaners[field](value) for field, value in details.items()}


def apply_details(actor: Actor, ticket: Ticket, details: dict[str, Any]) -> list[str]:
    """Returns the changed fields that a reply depends on. For any, the caller raises the revision and saves."""
    changed = [field for field, value in details.items() if not is_same(getattr(ticket, field), value)]
    for field in changed:
        setattr(ticket, field, details[field])
    if "team" in changed:
        _move_duplicates_along(actor, ticket)
    if {"subject", "summary"} & set(changed):
        index_subject(ticket)
    if changed:
        audit.record(Event.TICKET_CHANGED, actor=actor, target=ticket, fields=changed, customer=ticket.customer_id)
    outdating = [field for field in changed if field not in LABELS]
    if "context" in outdating and has_begun_actions(ticket):
        outdating.remove("context")  # The action itself may have changed the order's status.
    if changed and not outdating:
        save(ticket, by=actor)
    return outdating


def _move_duplicates_along(actor: Actor, ticket: Ticket) -> None:
    """A thread is one team's, since whoever may read the main ticket reads its duplicates' messages."""
    if ticket.duplicate_of:
        raise Conflict("has_duplicates", f"A duplicate has the team of its main ticket. Move {ticket.duplicate_of}.")
    # Others lock a duplicate before its main ticket, so waiting for one here could deadlock.
    duplicates = list(lockable(Ticket.objects.filter(pk__in=ticket.duplicate_ids), skip_locked=True))
    if len(duplicates) < len(ticket.duplicate_ids):
        raise Conflict("has_duplicates", "One of its duplicates is being changed just now. Try again.")
    for duplicate in duplicates:
        duplicate.team = ticket.team
        save(duplicate, by=actor)
        about = {"fields": ["team"], "customer": duplicate.customer_id}
        audit.record(Event.TICKET_CHANGED, actor=actor, target=duplicate, **about)


def is_same(stored: object, given: object) -> bool:
    if isinstance(stored, dict) and isinstance(given, dict):
        return as_text(stored) == as_text(given)
    return stored == given


def revise(actor: Actor, ticket: Ticket, cause: str) -> None:
    raise_revision(actor, ticket, cause)
    save(ticket, by=actor)
    ask_for_draft(ticket, cause)


@transaction.atomic
def change_ticket(*, actor: Actor, ticket_pk: int, ticket_version: int, **details: object) -> None:
    ticket = lock_ticket(actor, need=Permission.REVIEW, pk=ticket_pk)
    require_version(ticket, ticket_version)
    if apply_details(actor, ticket, cleaned_details(actor, details)):
        revise(actor, ticket, "ticket_changed")


@transaction.atomic
def add_note(*, actor: Actor, ticket_pk: int, body: str) -> Message:
    ticket = lock_ticket(actor, need=Permission.WRITE, pk=ticket_pk)
    if not body.strip():
        raise Invalid("The note is blank.", field="note")
    note: dict[str, Any] = {"author": Author.NOTE, "body": kept(body, MAX_MESSAGE), "sender": actor.name}
    just_added = ticket.messages.filter(**note, position__gt=timezone.now() - REPEAT_WITHIN).first()
    return just_added or append_message(actor, ticket, **note)


@transaction.atomic
def close_ticket(*, actor: Actor, ticket_pk: int, ticket_version: int, cancel_reply: bool = False) -> None:
    """Only the ticket as the person saw it, so that a message that has just come in isn't closed unread."""
    ticket = lock_ticket(actor, need=Permission.REVIEW, pk=ticket_pk)
    if ticket.status != Status.CLOSED:
        require_as_shown(ticket, ticket_version, cancel_reply=cancel_reply)
        forget_failures(ticket)
        close(actor, ticket, "by_person")
        save(ticket, by=actor)


@transaction.atomic
def reopen_ticket(*, actor: Actor, ticket_pk: int) -> None:
    ticket = lock_ticket(actor, need=Permission.REVIEW, pk=ticket_pk)
    require_own_thread(ticket)
    if not ticket.is_waiting:
        ticket.status = Status.OPEN
        ticket.is_spam = False
        end_snooze(actor, ticket, "reopened")
        ticket.waiting_since = timezone.now()
        save(ticket, by=actor)
        audit.record(Event.TICKET_REOPENED, actor=actor, target=ticket)
        ask_for_draft(ticket, "reopened")


@transaction.atomic
def request_redraft(
    *, actor: Actor, ticket_pk: int, ticket_version: int, cancel_reply: bool = False, instruction: str = ""
) -> None:
    """Put any draft aside and ask the agent again, even if the ticket had been handed over to a person."""
    ticket = lock_ticket(actor, need=Permission.REVIEW, pk=ticket_pk)
    require_as_shown(ticket, ticket_version, cancel_reply=cancel_reply)
    instruction = clean_note(instruction)
    if instruction:
        instruct_agent(ticket, instruction)
        add_note(actor=actor, ticket_pk=ticket.pk, body=f"To the agent, for a new draft: {instruction}")
        _pass_on_to_workflow(ticket)
    count_fault(actor, live_draft(ticket), Suspension.REJECTED)
    ticket.rejections = 0
    end_snooze(actor, ticket, "requested")
    revise(actor, ticket, "requested")
    if not needs_reply(ticket):
        raise Conflict("nothing_to_answer", "The agent drafts only for an unanswered message with no reply on its way.")
    audit.record(Event.REDRAFT_REQUESTED, actor=actor, target=ticket)


def instruct_agent(ticket: Ticket, note: str) -> None:
    """It comes with the next request for a draft, as feedback. The caller saves the ticket."""
    told = {"note": note, "at": timezone.now().isoformat()}
    ticket.instructions = [*ticket.instructions, told][-MAX_INSTRUCTIONS:]


def _pass_on_to_workflow(ticket: Ticket) -> None:
    wait = waiting_workflow(ticket)
    feedback = wait and feedback_for(ticket)
    if wait and feedback:
        waits.end(wait.pk, feedback={name: value for name, value in feedback.items() if name != "body"})


class Triage(TypedDict, total=False):
    assignee: int | None
    priority: int


@transaction.atomic
def triage_ticket(*, actor: Actor, ticket_pk: int, **values: Unpack[Triage]) -> bool:
    """What isn't given stays as it is. Returns whether anything changed."""
    ticket = lock_ticket(actor, need=Permission.WRITE, pk=ticket_pk)
    assignee = values.get("assignee", ticket.assignee_id)
    priority = values.get("priority", ticket.priority)
    if (assignee, priority) == (ticket.assignee_id, ticket.priority):
        return False
    if assignee not in (None, ticket.assignee_id, *(each.pk for each in colleagues(ticket))):
        raise Invalid("That person can't work on this ticket.", field="assignee")
    ticket.assignee_id = assignee
    ticket.priority = priority
    save(ticket, by=actor)
    audit.record(Event.TICKET_TRIAGED, actor=actor, target=ticket, assignee=assignee, priority=priority)
    return True
