"""The worker's outboxes, of replies, of events and of news for waiting workflows.

Any number can run: they meet only in row locks. One thread claims work and records its outcome, and each job has a
thread of its own. A result waits in memory until it is stored, so a PostgreSQL restart loses none.
"""

import logging
import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection
from django.utils import timezone

from approvals.delivery.actions.outbox import claim_deliveries, sweep_deliveries
from approvals.delivery.actions.resuming import claim_endings, sweep_endings
from supportdesk.core.lib.db import is_lock_timeout
from supportdesk.core.lib.work import Job, apart_from_the_rest
from supportdesk.core.webhooks.actions import claim_events

logger = logging.getLogger(__name__)
POLL_SECONDS = 0.2
_CRASHED = object()


class Outboxes:
    def __init__(self) -> None:
        self.stopping = threading.Event()
        self.running: list[Job] = []
        self.finished: queue.SimpleQueue[tuple[Job, Any]] = queue.SimpleQueue()
        # Results whose ticket was locked. They are tried again in turn, and hold up nothing meanwhile.
        self.put_aside: list[tuple[Job, Any]] = []
        self.last_run: dict[Callable[[], None], float] = {}
        self.outage_since: float | None = None

    def run(self) -> None:
        """Until told to stop, and then until every call in flight is recorded."""
        while self.running or not self.stopping.is_set():
            try:
                self._turn()
                self.outage_since = None
            except (OperationalError, InterfaceError) as error:
                if is_lock_timeout(error):
                    continue
                connection.close()
                if self._outlasts_patience():
                    return
                time.sleep(0.5)
            except Exception:
                logger.exception("The worker failed, and carries on.")
                time.sleep(1)

    def _outlasts_patience(self) -> bool:
        if not self.outage_since:
            self.outage_since = time.monotonic()
            logger.warning("The worker has lost the database, and will keep trying.")
        return self.stopping.is_set() and time.monotonic() - self.outage_since > settings.LEASE_SECONDS

    def _turn(self) -> None:
        self._record_finished()
        self._every(0.5, self._try_put_aside)
        self._every(settings.LEASE_SECONDS / 4, self._renew)
        if not self.stopping.is_set():
            busy = Counter(job.lane for job in self.running) - Counter(job.lane for job, _ in self.put_aside)
            self._start(claim_deliveries(now=timezone.now(), busy=busy))
            self._start(claim_endings(now=timezone.now(), busy=busy))
            self._start(claim_events(now=timezone.now(), busy=busy))
            self._every(1, self._sweep)

    def _every(self, seconds: float, chore: Callable[[], None]) -> None:
        if time.monotonic() - self.last_run.get(chore, -seconds) >= seconds:
            self.last_run[chore] = time.monotonic()
            with apart_from_the_rest():
                chore()

    def _renew(self) -> None:
        for job in self.running:
            job.renew()

    def _try_put_aside(self) -> None:
        """One at a time, since each may wait a moment for its lock."""
        if self.put_aside:
            self.finished.put(self.put_aside.pop(0))

    def _sweep(self) -> None:
        sweep_deliveries(now=timezone.now())
        sweep_endings(now=timezone.now())

    def _start(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            self.running.append(job)
            threading.Thread(target=self._call, args=[job], daemon=True).start()

    def _call(self, job: Job) -> None:
        try:
            self.finished.put((job, job.call()))
        except Exception:
            logger.exception("A call failed in a way that says nothing of its outcome. Its claim will run out.")
            self.finished.put((job, _CRASHED))

    def _record_finished(self) -> None:
        """Waits a moment for the first result, which is also the pause between polls."""
        with suppress(queue.Empty):
            self._record(*self.finished.get(timeout=POLL_SECONDS))
            while True:
                self._record(*self.finished.get_nowait())

    def _record(self, job: Job, result: Any) -> None:
        try:
            if result is not _CRASHED:
                job.record(result)
        except (OperationalError, InterfaceError) as error:
            if is_lock_timeout(error):
                self.put_aside.append((job, result))
                return
            self.finished.put((job, result))
            raise
        except Exception:
            logger.exception("A result couldn't be stored. Its claim will run out.")
        self.running.remove(job)
