"""Making a restored database safe. It doesn't know what was sent since its backup, so it must assume nothing."""

from dataclasses import asdict

from django.contrib.sessions.models import Session
from django.db import connection, transaction
from django.db.models import F, Func, JSONField, Value
from django.utils import timezone

from approvals.actions import waits
from approvals.delivery.actions.outcomes import Outcome, Source, mark_unknown, note
from approvals.delivery.models import UNSENT, Delivery, State
from approvals.delivery.queries import lock_delivery
from approvals.delivery.transports import transport_of
from approvals.models import Draft, DraftState, Wait, WaitState
from approvals.queries import channel_of
from approvals.warnings import maybe_answered
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import lock_names, past_the_triggers
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.actions.tenants import change_settings
from supportdesk.core.tenants.models import Tenant
from supportdesk.mail.models import Inbox
from supportdesk.privacy.actions.erasing import erase_again
from supportdesk.privacy.ledger import listed
from tickets.models import Status, Ticket

# A table that a restore creates along with the data. If it is cut short, the next command finds this and goes on.
UNFINISHED = "supportdesk_restore_unfinished"


def _is_unfinished() -> bool:
    query = "SELECT FROM pg_tables WHERE tablename = %s AND schemaname = current_schema"
    return bool(connection.cursor().execute(query, [UNFINISHED]).rowcount)


@transaction.atomic
def finish_restore() -> None:
    if not _is_unfinished():
        return
    lock_names(UNFINISHED)
    if not _is_unfinished():
        return
    [made_at] = connection.cursor().execute(f"SELECT made_at FROM {UNFINISHED}").fetchone()
    Tenant.objects.update(restored_from=made_at, restored_at=timezone.now())
    for actor in map(Actor.command_line, Tenant.objects.all()):
        change_settings(actor=actor, values={"paused": True})
        audit.record(Event.RESTORED, actor=actor, target=actor.tenant, unknown=_doubt_deliveries(actor))
        _doubt_tickets(actor)
        _doubt_endings(actor)
    # Mail that came after the backup is read again, and may be of someone who has been erased since.
    Inbox.objects.update(paused=True)
    erase_again(listed())  # A worker finishes them, if `restore` doesn't get to.
    Session.objects.all().delete()
    connection.cursor().execute(f"DELETE FROM procrastinate_workers; DROP TABLE {UNFINISHED}")


def _doubt_deliveries(actor: Actor) -> int:
    unsettled = actor.scoped(Delivery.objects.filter(state__in=[*UNSENT, State.SENDING])).values_list("pk", flat=True)
    for pk in unsettled:
        delivery = lock_delivery(actor, pk, need=Permission.RESOLVE)
        # It counts as attempted, so that a late receipt or echo can still settle it.
        delivery.maybe_sent = True
        delivery.attempt_count = max(1, delivery.attempt_count)
        channel = channel_of(delivery.ticket)
        if channel and not (delivery.wait_id or delivery.action) and not delivery.email_message_id:
            delivery.email_message_id = transport_of(channel).message_id(channel, str(pk))  # As it would have had.
        why = "It was unfinished in the backup that was restored, and may have gone out since."
        note(actor, delivery, Source.RESTORE, Outcome.UNKNOWN, why)
        mark_unknown(actor, delivery)
    return len(unsettled)


def _doubt_tickets(actor: Actor) -> None:
    """Later drafts get the warning from their ticket. Those that wait already have it added."""
    waiting = actor.scoped(Ticket.objects.filter(status__in=[Status.OPEN, Status.DRAFTED]))
    waiting.update(maybe_answered=True, claimed_by=None, claimed_until=None)
    warning = [asdict(maybe_answered(actor.tenant))]
    unwarned = actor.scoped(Draft.objects.filter(state=DraftState.PENDING))
    with past_the_triggers("no_update", Draft):
        unwarned.update(warnings=Func(Value(warning, JSONField()), F("warnings"), function="jsonb_concat"))


def _doubt_endings(actor: Actor) -> None:
    """A workflow that was to be told of a rejection may have been since, and may now wait for another draft."""
    untold = [WaitState.DUE, WaitState.CALLING]
    for pk in actor.scoped(Wait.objects.filter(state__in=untold)).values_list("pk", flat=True):
        waits.finish(actor, pk, WaitState.UNANSWERED, was=untold)
