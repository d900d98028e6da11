"""Putting a ticket off until another day, and bringing it back then."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from approvals.actions.asking import ask_for_draft
from approvals.actions.drafts import require_version
from approvals.actions.revisions import raise_revision
from approvals.queries import pending_draft
from approvals.rules import clean_note
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.days import read_coming_day
from supportdesk.core.lib.errors import Conflict, Invalid
from supportdesk.core.lib.work import apart_from_the_rest
from supportdesk.core.tenants.access import Actor, Permission, save
from supportdesk.core.tenants.hours import start_of_work_on, today_for
from supportdesk.core.tenants.models import Tenant
from supportdesk.desk.actions.changes import add_note, instruct_agent
from supportdesk.desk.actions.restoring import put_back_in_line, require_put_aside_as
from tickets.actions.threads import end_snooze
from tickets.models import UNDELIVERED, Status, Ticket
from tickets.queries import lock_if_free, lock_ticket

LONGEST = timedelta(days=366)
BATCH = 500
FOLLOW_UP = "The customer has been answered, and hasn't written since. Write the follow-up that is now due."


def end_of_snooze(tenant: Tenant, typed: str) -> datetime:
    """When work begins on the day that was typed."""
    if not typed.strip():
        raise Invalid("Say until when, such as Monday, 3 days or 25 Jan.", field="until")
    today = today_for(tenant, timezone.now())
    day = read_coming_day(typed, "Until", today=today)
    if not today < day <= today + LONGEST:
        raise Invalid(f"{day:%d %b %Y} isn't between tomorrow and a year from now.", field="until")
    return start_of_work_on(tenant, day)


@transaction.atomic
def snooze_ticket(
    *, actor: Actor, ticket_pk: int, ticket_version: int, until: datetime, note: str = "", keeps_draft: bool = False
) -> None:
    """A draft that waits is put aside, unless the person has just approved it. An approved reply still goes out."""
    ticket = lock_ticket(actor, need=Permission.REVIEW, pk=ticket_pk)
    note = clean_note(note)
    if (ticket.snoozed_until, ticket.snooze_note) == (until, note):
        return
    require_version(ticket, ticket_version)
    if ticket.status == Status.CLOSED or ticket.duplicate_of_id:
        raise Conflict("ticket_closed", "The ticket is closed. Reopen it to snooze it.")
    if ticket.status != Status.DRAFTED or (pending_draft(ticket) and not keeps_draft):
        raise_revision(actor, ticket, "snoozed")
    ticket.snoozed_until = until
    ticket.snooze_note = note
    ticket.claimed_by = None
    save(ticket, by=actor)
    audit.record(Event.TICKET_SNOOZED, actor=actor, target=ticket, until=until.isoformat())
    if note:
        add_note(actor=actor, ticket_pk=ticket.pk, body=f"For when the snooze ends: {note}")


@transaction.atomic
def undo_snooze(*, actor: Actor, ticket_pk: int, shown: str) -> bool:
    """Returns whether it was snoozed."""
    ticket = lock_ticket(actor, need=Permission.REVIEW, pk=ticket_pk)
    if not ticket.snoozed_until:
        return False
    require_put_aside_as(ticket, shown)
    end_snooze(actor, ticket, "undone")
    put_back_in_line(actor, ticket)
    return True


def end_due_snoozes(*, now: datetime) -> None:
    """One whose reply is still in review or on its way waits for that, so that its follow-up isn't lost."""
    due = Ticket.objects.filter(snoozed_until__lte=now).exclude(status=Status.DRAFTED)
    for ticket_pk in due.order_by("snoozed_until").values_list("pk", flat=True)[:BATCH]:
        with apart_from_the_rest(), transaction.atomic():
            ticket = lock_if_free(ticket_pk)
            if ticket and due.filter(pk=ticket_pk).exists():
                _wake(Actor.worker(ticket.tenant), ticket)


def _wake(actor: Actor, ticket: Ticket) -> None:
    told = [FOLLOW_UP] if ticket.is_answered else []
    told += [ticket.snooze_note] if ticket.snooze_note else []
    end_snooze(actor, ticket, "due")
    if ticket.attention not in UNDELIVERED:  # A reply that failed meanwhile still needs a person.
        raise_revision(actor, ticket, "snooze_ended")
    ticket.status = Status.OPEN
    ticket.rejections = 0
    if not ticket.unanswered:
        ticket.wants_follow_up = True
        ticket.waiting_since = timezone.now()
    if told:
        instruct_agent(ticket, " ".join(told))
    save(ticket, by=actor)
    ask_for_draft(ticket, "snooze_ended")
