"""Asking n8n for a draft, and asking again while none comes."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from approvals.models import DraftRequest
from approvals.queries import feedback_for, needs_reply
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.prepared import run
from supportdesk.core.lib.work import apart_from_the_rest
from supportdesk.core.tenants.access import Actor, save
from supportdesk.core.webhooks.models import Kind, OutgoingEvent
from tickets.actions.threads import announce
from tickets.models import Attention, Ticket
from tickets.queries import lock_if_free

BATCH = 2000


def ask_for_draft(ticket: Ticket, cause: str) -> None:
    """Tell n8n, if the locked ticket needs a reply."""
    if needs_reply(ticket) and _announce(ticket, cause):
        _expect_draft(ticket, times=1, now=timezone.now())


def expect_draft_unasked(ticket: Ticket) -> None:
    """A workflow owns the redraft, and may not make one. Then a person is shown the ticket, and no event is raised."""
    _expect_draft(ticket, times=len(settings.DRAFT_WAIT_SECONDS), now=timezone.now())


def _announce(ticket: Ticket, cause: str) -> bool:
    return announce(Kind.TICKET_NEEDS_DRAFT, ticket, cause=cause, feedback=feedback_for(ticket))


def _expect_draft(ticket: Ticket, *, times: int, now: datetime) -> None:
    """An upsert, which the ORM would take longer to build than PostgreSQL takes to run."""
    statement = """
        INSERT INTO approvals_draftrequest (ticket_id, ticket_revision, times, due_at) VALUES (%s, %s, %s, %s)
        ON CONFLICT (ticket_id) DO UPDATE
        SET ticket_revision = excluded.ticket_revision, times = excluded.times, due_at = excluded.due_at
        RETURNING ticket_id
    """
    run(statement, ticket.pk, ticket.revision, times, now + timedelta(seconds=settings.DRAFT_WAIT_SECONDS[times - 1]))


def ask_again(*, now: datetime) -> None:
    """A model that is down fails the workflow after n8n has taken our event, so nobody else would try again."""
    due = DraftRequest.objects.filter(due_at__lte=now)
    for ticket_pk in due.order_by("due_at").values_list("pk", flat=True)[:BATCH]:
        with apart_from_the_rest(), transaction.atomic():
            ticket = lock_if_free(ticket_pk)
            request = due.filter(pk=ticket_pk).first()
            if ticket and request:
                _follow_up_on(request, ticket, now)


def _follow_up_on(request: DraftRequest, ticket: Ticket, now: datetime) -> None:
    if request.ticket_revision != ticket.revision or not needs_reply(ticket):
        request.delete()
    elif request.times < len(settings.DRAFT_WAIT_SECONDS) and (_is_unheard(ticket) or _announce(ticket, "no_draft")):
        _expect_draft(ticket, times=request.times + 1, now=now)
    else:
        request.delete()
        actor = Actor.worker(ticket.tenant)
        ticket.attention = Attention.NO_DRAFT
        save(ticket, by=actor)
        audit.record(Event.NO_DRAFT_CAME, actor=actor, target=ticket)


def _is_unheard(ticket: Ticket) -> bool:
    """Whether the last request is still on its way to every endpoint, so that another would only draft twice."""
    requests = OutgoingEvent.objects.filter(ticket_id=ticket.pk, kind=Kind.TICKET_NEEDS_DRAFT)
    latest_states = requests.order_by("endpoint_id", "-created_at").distinct("endpoint_id").values_list("state")
    return set(latest_states) == {(OutgoingEvent.State.WAITING,)}
