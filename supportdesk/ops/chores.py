"""Periodic work, on procrastinate: each tick runs once, on whichever worker is free.

Every chore finds its work in our own tables, so a tick that is lost with its worker loses nothing.
"""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from django.contrib.sessions.backends.db import SessionStore
from django.utils import timezone
from procrastinate import PsycopgConnector
from procrastinate.contrib.django import app
from procrastinate.contrib.django.utils import connector_params
from procrastinate.exceptions import AlreadyEnqueued, ConnectorException
from procrastinate.jobs import Status

from approvals.actions.asking import ask_again
from approvals.saved.actions.suspending import suspend_all_lapsed
from conversations.actions.facts import embed_ahead
from conversations.actions.sync import due_sources, sync_slice
from supportdesk.core.audit.seals import seal_events
from supportdesk.core.lib.words import join_pending_words
from supportdesk.core.lib.work import HEARTBEAT_SECONDS, SILENT_SECONDS
from supportdesk.core.tenants.models import CacheEntry
from supportdesk.desk.actions.overdue import announce_overdue
from supportdesk.desk.actions.snoozing import end_due_snoozes
from supportdesk.desk.actions.subscriptions import mail_subscribers
from supportdesk.desk.actions.summaries import send_summaries
from supportdesk.desk.erasure import forget_abandoned_uploads
from supportdesk.mail.actions.polling import due_inboxes, read_inbox
from supportdesk.privacy.actions.erasing import run_due_erasures
from supportdesk.privacy.actions.retention import run_due_purges
from supportdesk.reports.quality.actions import take_in_new_seals

logger = logging.getLogger(__name__)
SYNCS_AT_ONCE = 2
INBOXES_AT_ONCE = 3


@contextmanager
def _logged(name: str) -> Iterator[None]:
    """procrastinate's own log would quote the error. The next tick tries again."""
    try:
        yield
    except Exception:
        logger.exception("The periodic job %s failed.", name)


def _every(schedule: str, name: str, work: Callable[[], object]) -> None:
    """In cron's notation, with seconds last. Only one of a name runs at a time, and only one waits."""

    def chore(timestamp: int) -> None:
        with _logged(name):
            work()

    app.periodic(cron=schedule)(app.task(name=name, lock=name, queueing_lock=name)(chore))


def _start_syncs() -> None:
    """Each in a job of its own, in few lanes, so that sources that hang hold up no other chore."""
    for pk in due_sources(now=timezone.now()):
        with suppress(AlreadyEnqueued):
            _sync.configure(lock=f"sync {pk % SYNCS_AT_ONCE}", queueing_lock=f"source {pk}").defer(source_pk=pk)


@app.task(name="sync")
def _sync(source_pk: int) -> None:
    with _logged("sync"):
        sync_slice(source_pk=source_pk, now=timezone.now())


def _start_inboxes() -> None:
    for pk in due_inboxes(timezone.now()).values_list("pk", flat=True):
        with suppress(AlreadyEnqueued):
            _inbox.configure(lock=f"inbox {pk % INBOXES_AT_ONCE}", queueing_lock=f"inbox {pk}").defer(inbox_pk=pk)


@app.task(name="inbox")
def _inbox(inbox_pk: int) -> None:
    with _logged("inbox"):
        read_inbox(inbox_pk=inbox_pk, now=timezone.now())


def _tidy() -> None:
    forget_abandoned_uploads(now=timezone.now())
    suspend_all_lapsed()
    SessionStore.clear_expired()
    CacheEntry.objects.filter(expires__lt=timezone.now()).delete()


_every("* * * * * */2", "seal", seal_events)
_every("* * * * * */2", "sources", _start_syncs)
_every("* * * * * */2", "inboxes", _start_inboxes)
_every("* * * * * */2", "erasures", lambda: run_due_erasures(now=timezone.now()))
_every("* * * * * */5", "figures", take_in_new_seals)
_every("* * * * * */5", "purges", lambda: run_due_purges(now=timezone.now()))
_every("* * * * * */5", "drafts", lambda: ask_again(now=timezone.now()))
_every("* * * * * */10", "snoozes", lambda: end_due_snoozes(now=timezone.now()))
_every("* * * * * */30", "overdue", lambda: announce_overdue(now=timezone.now()))
_every("* * * * *", "subscriptions", lambda: mail_subscribers(now=timezone.now()))
_every("* * * * * */10", "facts", embed_ahead)
_every("* * * * *", "summaries", lambda: send_summaries(now=timezone.now()))
_every("* * * * *", "words", join_pending_words)
_every("0 * * * *", "tidy", _tidy)


class Chores(threading.Thread):
    """procrastinate's worker ends when PostgreSQL restarts, so it is started again until we stop."""

    def __init__(self, stopping: threading.Event) -> None:
        super().__init__(daemon=True)
        self.stopping = stopping

    def run(self) -> None:
        while not self.stopping.is_set():
            try:
                asyncio.run(self._work())
            except ConnectorException:
                pass
            except Exception:
                logger.exception("The periodic jobs failed, and start again.")
            self.stopping.wait(1)

    async def _work(self) -> None:
        connector = PsycopgConnector(kwargs=connector_params(), min_size=1, max_size=2, timeout=5)
        with app.replace_connector(connector):
            async with app.open_async():
                worker = asyncio.create_task(
                    app.run_worker_async(
                        concurrency=3 + SYNCS_AT_ONCE + INBOXES_AT_ONCE,
                        delete_jobs="always",
                        install_signal_handlers=False,
                        fetch_job_polling_interval=1,
                        update_heartbeat_interval=HEARTBEAT_SECONDS,
                        stalled_worker_timeout=SILENT_SECONDS,
                    )
                )
                try:
                    await self._watch(worker)
                finally:
                    worker.cancel()
                    with suppress(asyncio.CancelledError):
                        await worker

    async def _watch(self, worker: asyncio.Task[None]) -> None:
        """A killed worker's jobs stay “doing”, and would hold their locks for ever."""
        while not worker.done():
            for job in await app.job_manager.get_stalled_jobs(seconds_since_heartbeat=SILENT_SECONDS):
                with suppress(ConnectorException):  # Another worker was first.
                    await app.job_manager.finish_job(job, Status.FAILED, delete_job=True)
            for _ in range(5 * HEARTBEAT_SECONDS):
                if self.stopping.is_set():
                    return
                await asyncio.sleep(0.2)
