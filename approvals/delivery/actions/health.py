"""Whether a receiver works, as its last answer showed. One that refuses our account is held."""

import re
from datetime import datetime, timedelta

from django.db.models import F, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from approvals.delivery.models import Channel, Delivery, Receiver, State
from approvals.delivery.transports import NoAnswer, Refused, Result
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.text import one_line
from supportdesk.core.mailing.oauth import is_same_grant
from supportdesk.core.tenants.access import Actor

# A quota comes back by itself. This is seldom enough that the bad logins lock no account.
TRY_HELD_EVERY = timedelta(minutes=15)


def note_health(actor: Actor, receiver: Receiver, result: Result) -> None:
    """`receiver` is as it was for the call. If an admin has changed it since, the result says nothing of it."""
    if isinstance(result, NoAnswer):
        return
    is_down = isinstance(result, Refused) and (result.is_about_account or result.is_unreachable)
    if not is_down and not receiver.down_since:
        return
    same = {field: getattr(receiver, field) for field in ("pk", "encrypted_url", "encrypted_header_token")}
    row = type(receiver)._default_manager.filter(**same)
    if isinstance(receiver, Channel) and receiver.encrypted_oauth and not is_same_grant(receiver, row.first()):
        return
    if not isinstance(result, Refused) or not is_down:
        if row.update(down_since=None, trouble="", held_until=None):
            try_waiting_deliveries(receiver)
        return
    now = timezone.now()
    without_addresses = re.sub(r"\S+@\S+", "…", one_line(result.detail, 500))  # One may be a customer's.
    row.update(down_since=Coalesce(F("down_since"), Value(now)), trouble=without_addresses)
    if result.is_about_account:
        if row.filter(held_until=None).update(held_until=now):
            audit.record(Event.CHANNEL_HELD, actor=actor, target=receiver)
        row.update(held_until=now + TRY_HELD_EVERY)


def give_another_chance(receiver: Receiver) -> None:
    """An admin has changed or resumed it. The caller saves it."""
    receiver.down_since = None
    receiver.trouble = ""
    receiver.held_until = None


def take_turn_to_try(receiver: Receiver, now: datetime) -> bool:
    """Whether this worker may try one delivery to a receiver that is held."""
    return bool(
        type(receiver)
        ._default_manager.filter(pk=receiver.pk, held_until__lte=now)
        .update(held_until=now + TRY_HELD_EVERY)
    )


def try_waiting_deliveries(receiver: Receiver) -> None:
    """Those that wait for another attempt. A reply's time to undo is never cut short."""
    now = timezone.now()
    waiting = Delivery.objects.filter(receiver.has_it, tenant_id=receiver.tenant_id)
    deferred = waiting.filter(state=State.QUEUED, attempt_count__gt=0, due_at__gt=now)
    free = deferred.select_for_update(no_key=True, skip_locked=True).values("pk")
    Delivery.objects.filter(pk__in=free).update(due_at=now)
