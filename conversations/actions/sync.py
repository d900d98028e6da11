"""Keeping our copy of each source up to date. We only read, and every step is stored, so a sync resumes anywhere."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Max, Q, QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

from conversations.actions.copying import copy_lists, copy_window
from conversations.actions.sessions import reattach
from conversations.claims import ATTACHMENT, Attached, weigh_claims
from conversations.models import SYNC_FIELDS, Session, Source
from conversations.sources.base import SourceError
from conversations.sources.postgres import MemoryTable
from supportdesk.core.lib.db import in_batches
from supportdesk.core.lib.work import take

EVERY = timedelta(seconds=15)
FULL_EVERY = timedelta(hours=1)
LONGEST_REST = timedelta(minutes=5)
AFTER_ERROR = timedelta(minutes=1)
# A row that commits late has an id just below the newest, so each pass looks back this far. A full one finds the rest.
LOOK_BACK = 2000
BEFORE_ALL = -(2**63)
SLICE_SECONDS = 10
# Imported on first use, since the Redis client takes a fifth of a second to load.
OPENERS: dict[str, str] = {
    Source.Kind.POSTGRES: "conversations.sources.postgres.open_table",
    Source.Kind.REDIS: "conversations.sources.redis.open_lists",
    Source.Kind.VECTORS: "conversations.sources.vectors.open_vectors",
}


def open_source(source: Source) -> AbstractContextManager[Any]:
    return import_string(OPENERS[source.kind])(source)


def sync_source(
    source: Source, *, afresh: bool = False, seconds: float | None = None, tell: Callable[[Source], None] | None = None
) -> None:
    """Go on with the pass under way, or begin one. `afresh` begins a full one. The outcome is left on `source`."""
    if source.kind == Source.Kind.VECTORS:
        return
    deadline = seconds and time.monotonic() + seconds
    try:
        with open_source(source) as store:
            while not _step(source, store, afresh) and not (deadline and time.monotonic() > deadline):
                afresh = False
                if tell:
                    tell(source)
    except SourceError as error:
        source.error = str(error)
        source.due_at = timezone.now() + AFTER_ERROR
        Source.objects.filter(pk=source.pk).update(error=source.error, due_at=source.due_at)


@transaction.atomic
def _step(source: Source, store: Any, afresh: bool) -> bool:
    """Returns whether the pass is over. Several processes may take turns at one."""
    opened_as = (source.encrypted_url, source.table)
    source.refresh_from_db(from_queryset=Source._base_manager.select_for_update(no_key=True))
    if opened_as != (source.encrypted_url, source.table):
        return True
    is_table = isinstance(store, MemoryTable)
    last_id = store.last_id() if is_table else 0
    if afresh or not source.pass_began_at:
        source.pass_began_at = now = timezone.now()
        is_stale = not source.verified_at or source.verified_at < now - FULL_EVERY
        source.pass_is_full = afresh or is_stale or last_id < source.high_water - LOOK_BACK
        source.cursor = 0 if not is_table else BEFORE_ALL if source.pass_is_full else source.high_water - LOOK_BACK
    is_over = copy_window(source, store) if is_table else copy_lists(source, store)
    source.progress = max(0, min(100, 100 * int(source.cursor) // last_id)) if last_id > 0 else 0
    source.error = ""
    source.due_at = timezone.now() + EVERY
    if is_over:
        _finish(source, store)
    Source.objects.filter(pk=source.pk).update(**{field: getattr(source, field) for field in SYNC_FIELDS})
    return is_over


def _finish(source: Source, store: Any) -> None:
    if not source.pass_is_full and source.pass_began_at:
        # A large Redis takes long to scan, so it is scanned less often.
        source.due_at += min(4 * (timezone.now() - source.pass_began_at), FULL_EVERY)
    if source.kind == Source.Kind.REDIS:
        source.due_at += _rest_while_idle(source)
    source.synced_at = timezone.now()
    source.pass_began_at = None
    if not source.pass_is_full:
        return
    source.verified_at = source.synced_at
    source.traits = store.traits()
    # A customer or a ticket may have become known since a session was copied.
    copied = Session.objects.filter(tenant_id=source.tenant_id, source=source).exclude(attached=Attached.KEY)
    for batch in in_batches(copied.only("name", "key", "mentions", "ruled_out", *ATTACHMENT)):
        changed = weigh_claims(source.tenant_id, batch)
        reattach(source.tenant_id, Q(pk__in=[session.pk for session in changed]))


def _rest_while_idle(source: Source) -> timedelta:
    """A pass costs a command for each session, and some hosts charge for those.

    Where sessions expire, one could come and go during a rest, so there is none.
    """
    if not source.traits.get("lasting") or source.traits["lasting"] < source.traits["sampled"]:
        return timedelta()
    sessions = Session.objects.filter(tenant_id=source.tenant_id, source=source)
    last_news = sessions.aggregate(last=Max("last_at"))["last"] or timezone.now()
    return min(max(timezone.now() - last_news, timedelta()) / 10, LONGEST_REST)


def _due(now: datetime) -> QuerySet[Source]:
    return Source.objects.filter(paused=False, due_at__lte=now).exclude(kind=Source.Kind.VECTORS)


def due_sources(*, now: datetime) -> list[int]:
    return list(_due(now).order_by("due_at").values_list("pk", flat=True))


def sync_slice(*, source_pk: int, now: datetime) -> None:
    """Go on with a due source's sync, for so short a time that a worker can stop after it."""
    if not take(_due(now).filter(pk=source_pk), until=now + AFTER_ERROR):
        return
    source = Source.objects.get(pk=source_pk)
    sync_source(source, seconds=SLICE_SECONDS)
    if source.pass_began_at and not source.error:
        Source.objects.filter(pk=source.pk).update(due_at=timezone.now())
