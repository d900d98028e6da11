"""Whether a channel works, as its last answer showed. One that refuses our account is held, and its replies wait."""

import re
from datetime import datetime, timedelta

from django.db.models import F, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from approvals.delivery.models import Channel, Delivery, State
from approvals.delivery.transports import NoAnswer, Refused, Result
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.text import one_line
from supportdesk.core.mailing.oauth import is_same_grant
from supportdesk.core.tenants.access import Actor

# A quota comes back by itself. This is seldom enough that the bad logins lock no account.
TRY_HELD_EVERY = timedelta(minutes=15)


def note_health(actor: Actor, channel: Channel, result: Result) -> None:
    """`channel` is as it was for the call. If an admin has changed it since, the result says nothing of it."""
    if isinstance(result, NoAnswer):
        return
    is_down = isinstance(result, Refused) and (result.is_about_account or result.is_unreachable)
    if not is_down and not channel.down_since:
        return
    same = {field: getattr(channel, field) for field in ("pk", "encrypted_url", "encrypted_header_token")}
    row = Channel.objects.filter(**same)
    if channel.encrypted_oauth and not is_same_grant(channel, row.first()):
        return
    if not isinstance(result, Refused) or not is_down:
        if row.update(down_since=None, trouble="", held_until=None):
            try_waiting_replies(channel)
        return
    now = timezone.now()
    without_addresses = re.sub(r"\S+@\S+", "…", one_line(result.detail, 500))  # One may be a customer's.
    row.update(down_since=Coalesce(F("down_since"), Value(now)), trouble=without_addresses)
    if result.is_about_account:
        if row.filter(held_until=None).update(held_until=now):
            audit.record(Event.CHANNEL_HELD, actor=actor, target=channel)
        row.update(held_until=now + TRY_HELD_EVERY)


def take_turn_to_try(channel: Channel, now: datetime) -> bool:
    """Whether this worker may try one reply on a channel that is held."""
    return bool(Channel.objects.filter(pk=channel.pk, held_until__lte=now).update(held_until=now + TRY_HELD_EVERY))


def try_waiting_replies(channel: Channel) -> None:
    """Those that wait for another attempt. A reply's time to undo is never cut short."""
    now = timezone.now()
    waiting = Delivery.objects.filter(tenant_id=channel.tenant_id, channel__in=channel.names, wait=None)
    deferred = waiting.filter(state=State.QUEUED, attempt_count__gt=0, due_at__gt=now)
    free = deferred.select_for_update(no_key=True, skip_locked=True).values("pk")
    Delivery.objects.filter(pk__in=free).update(due_at=now)
