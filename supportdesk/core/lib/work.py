"""What the worker runs, and when it tries again."""

import logging
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import InterfaceError, OperationalError, transaction
from django.db.models import QuerySet

from supportdesk.core.lib.prepared import run

MAX_RETRY_AFTER = 6 * 3600
# A worker that has been silent for this long is taken for dead.
HEARTBEAT_SECONDS = 5
SILENT_SECONDS = 20


@dataclass(frozen=True)
class Job:
    """A claimed call to the outside.

    `call` runs in a thread of its own, after the claim is committed. `record` stores its result, and `renew` keeps
    the claim alive meanwhile. Jobs of one `lane` go to one destination and share a few threads.
    """

    lane: str
    call: Callable[[], Any]
    record: Callable[[Any], None] = lambda result: None
    renew: Callable[[], object] = lambda: None


@contextmanager
def apart_from_the_rest() -> Iterator[None]:
    """A fault in one item is logged, and the others go on. Losing the database stops them all."""
    try:
        yield
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        logging.getLogger(__name__).exception("One item of work failed.")


def retry_delay(attempts: int, at_least: float = 0) -> timedelta | None:
    """The wait after this many attempts, with jitter, or None when the schedule is used up."""
    if attempts > len(settings.RETRY_SECONDS):
        return None
    backoff = settings.RETRY_SECONDS[attempts - 1] * random.uniform(0.8, 1.2)
    return timedelta(seconds=max(backoff, min(at_least, MAX_RETRY_AFTER)))


@transaction.atomic
def take(due: QuerySet, *, until: datetime) -> bool:
    """Claim a row that has a `due_at`, unless another worker has."""
    free = due.select_for_update(no_key=True, of=["self"], skip_locked=True).values("pk")
    return bool(due.model._default_manager.filter(pk__in=free).update(due_at=until))


def count_workers() -> int:
    """The live ones, by the database's clock, which also stamps the heartbeats."""
    query = "SELECT count(*) FROM procrastinate_workers WHERE last_heartbeat > now() - %s::int * interval '1 second'"
    [(count,)] = run(query, SILENT_SECONDS)
    return count
