"""Each token's rate, kept in its row so that it holds across processes.

A process draws a few calls' worth at a time, so most calls write nothing. The same write records the last use.
"""

import math
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import F, Q, Value
from django.db.models.functions import Greatest

from supportdesk.core.lib.errors import TooFast
from supportdesk.core.tenants.models import Token

LAST_USE_PRECISION = timedelta(minutes=1)
DRAWS_IN_A_BURST = 500
_drawn: dict[str, int] = {}


def count_call(token: Token, now: datetime) -> None:
    left = _drawn.get(token.fingerprint, 0)
    if left <= 0:
        left = _draw(token, now)
    elif not token.last_used_at or now - token.last_used_at > LAST_USE_PRECISION:
        Token.objects.filter(pk=token.pk).update(last_used_at=now)
    _drawn[token.fingerprint] = left - 1


def _draw(token: Token, now: datetime) -> int:
    calls = max(1, settings.RATE_BURST // DRAWS_IN_A_BURST)
    each = timedelta(seconds=1 / settings.RATE_PER_SECOND)
    credit = now + each * (settings.RATE_BURST - calls)
    within_its_rate = Token.objects.filter(Q(rate_limit_until=None) | Q(rate_limit_until__lte=credit), pk=token.pk)
    if within_its_rate.update(
        rate_limit_until=Greatest(F("rate_limit_until"), Value(now)) + each * calls, last_used_at=now
    ):
        return calls
    wait = max(1, math.ceil(((token.rate_limit_until or credit) - credit).total_seconds()))
    allowed = f"{settings.RATE_BURST:,} calls in a burst, then {settings.RATE_PER_SECOND:g} a second"
    raise TooFast("too_fast", f"A token may make {allowed}. Try again in {wait} s.", retryAfter=wait)
