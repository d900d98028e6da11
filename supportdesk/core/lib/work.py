"""What the worker runs, and when it tries again."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.conf import settings

MAX_RETRY_AFTER = 6 * 3600


@dataclass(frozen=True)
class Job:
    """A claimed call to the outside.

    `call` runs in a thread of its own, after the claim is committed. `record` stores its result, and `renew` keeps
    the claim alive meanwhile. Jobs of one `lane` go to one destination and share a few threads.
    """

    lane: str
    call: Callable[[], Any]
    record: Callable[[Any], None]
    renew: Callable[[], object] = lambda: None


def retry_delay(attempts: int, at_least: float = 0) -> timedelta | None:
    """The wait after this many attempts, with jitter, or None when the schedule is used up."""
    if attempts > len(settings.RETRY_SECONDS):
        return None
    backoff = settings.RETRY_SECONDS[attempts - 1] * random.uniform(0.8, 1.2)
    return timedelta(seconds=max(backoff, min(at_least, MAX_RETRY_AFTER)))
