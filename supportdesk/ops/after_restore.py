"""Making a restored database safe. It doesn't know what was sent since its backup, so it must assume nothing."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime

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
from approvals.saved.actions.suspending import suspend
from approvals.saved.models import Suspension
from approvals.saved.queries import unended_approvals
from approvals.warnings import maybe_answered
from conversations.models import Source as MemorySource
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib import ledger
from supportdesk.core.lib.db import lock_names, past_the_triggers
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.actions.invitations import withdraw_invitation
from supportdesk.core.tenants.actions.people import remove_member
from supportdesk.core.tenants.actions.tenants import change_settings
from supportdesk.core.tenants.actions.tokens import revoke_token
from supportdesk.core.tenants.models import Invitation, Membership, Role, Tenant, Token
from supportdesk.core.tenants.withdrawals import withdrawn_since_backup
from supportdesk.mail.models import Inbox
from supportdesk.privacy.actions.erasing import erase_again
from supportdesk.privacy.ledger import erasures_among
from supportdesk.privacy.models import Erasure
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
    Tenant.objects.update(restored_from=made_at, restored_at=timezone.now(), is_copy=True)
    for actor in map(Actor.command_line, Tenant.objects.all()):
        change_settings(actor=actor, values={"paused": True})
        audit.record(Event.RESTORED, actor=actor, target=actor.tenant, unknown=_doubt_deliveries(actor))
        _doubt_tickets(actor)
        _doubt_endings(actor)
        for approval in actor.scoped(unended_approvals()):  # It may have been suspended since.
            suspend(actor, approval, Suspension.RESTORED)
        for invitation in actor.scoped(Invitation.objects.all()):  # It may have been used or withdrawn since.
            withdraw_invitation(actor=actor, invitation_id=invitation.pk)
    # Mail that came after the backup is read again, and may be of someone who has been erased since.
    Inbox.objects.update(paused=True)
    erase_again(erasures_among(ledger.listed()))  # A worker finishes them, if `restore` doesn't get to.
    withdraw_again(ledger.listed())
    Session.objects.all().delete()
    connection.cursor().execute(f"DELETE FROM procrastinate_workers; DROP TABLE {UNFINISHED}")


@transaction.atomic
def withdraw_again(entries: list[str]) -> None:
    """End the listed tokens and memberships that a restore has brought back.

    A member who lost only some rights is removed too, since the list doesn't say what they kept.
    """
    for token in withdrawn_since_backup(Token.objects.filter(revoked_at=None), entries):
        revoke_token(actor=Actor.command_line(token.tenant), token_id=token.pk, is_listed=True)
    for member in withdrawn_since_backup(Membership.objects.all(), entries):
        remove_member(actor=Actor.command_line(member.tenant), email=member.user.email, is_listed=True)


def access_ended_since(moment: datetime) -> Iterator[str]:
    """A line for the operator on each token and member, and on each tenant that this has left with no admin."""
    for token in Token.objects.filter(revoked_at__gte=moment).select_related("tenant"):
        yield f"{token.tenant.slug}: revoked the token {token.name} again."
    removed = list(Membership.history.filter(history_type="-", history_date__gte=moment))
    for member in removed:
        yield f"{member.tenant.slug}: removed {member.user.email}, whose access was cut after the backup."
    for tenant in {member.tenant for member in removed}:
        if not Membership.objects.filter(tenant=tenant, role=Role.ADMIN).exists():
            yield f"{tenant.slug} has no admin now. Add one with `supportdesk user add`."


@transaction.atomic
def go_live() -> int:
    """Returns how many tenants were still a copy. Their sending and their inboxes stay paused."""
    copies = list(Tenant.objects.filter(is_copy=True).select_for_update(no_key=True))
    Tenant.objects.filter(is_copy=True).update(is_copy=False)
    for actor in map(Actor.command_line, copies):
        audit.record(Event.WENT_LIVE, actor=actor, target=actor.tenant)
        actor.scoped(MemorySource.objects.all()).update(due_at=timezone.now())
        actor.scoped(Erasure.objects.filter(finished_at=None)).update(due_at=timezone.now())
    return len(copies)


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
