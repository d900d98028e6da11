"""Retention for transcripts, in our copy and, where it lets us, in the source."""

from collections import Counter, defaultdict
from contextlib import suppress
from datetime import datetime
from typing import Any

from django.db.models import Count, Exists, Min, OuterRef, Q, QuerySet

from conversations.actions.sessions import reattach
from conversations.erasure import bar_turns, syncs_held
from conversations.models import HUSK, Role, Session, Turn
from conversations.sources.base import SourceError
from conversations.sources.postgres import MemoryTable
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import delete_rows, lock_names, update_rows
from supportdesk.core.tenants.access import Actor


def old_sessions(tenant_id: int, before: datetime) -> QuerySet[Session]:
    old = Turn.objects.filter(tenant_id=tenant_id, at__lt=before)
    return Session.objects.filter(tenant_id=tenant_id, pk__in=old.values("session_id"))


def purge_sessions(actor: Actor, session_pks: list[int], before: datetime, store: Any) -> int:
    """The sessions are of one source. `store` is that source, opened, or None. Returns how many turns went."""
    with syncs_held(actor.tenant_id):
        wanted = Session.objects.filter(pk__in=session_pks)
        lock_names(*(f"pushed {name}" for name in wanted.values_list("name", flat=True)))
        sessions = list(wanted.select_for_update().order_by("pk").only("name", "source_id", "ticket_id"))
        if not sessions:
            return 0
        turns = Turn.objects.filter(session__in=session_pks)
        expired = _expired(turns, before)
        counts = _count_by_session(expired)
        _delete_turns(sessions, expired, store)
        audit.record_all(
            audit.entry_for(Event.TURNS_PURGED, actor=actor, target=session, turns=counts[session.pk])
            for session in sessions
            if counts[session.pk]
        )
        reattach(actor.tenant_id, Q(pk__in=session_pks))  # Before their mentions go.
        delete_rows(wanted.filter(~Exists(Turn.objects.filter(session=OuterRef("pk")))))
        left = _count_by_session(turns)
        for session in sessions:
            session.turn_count = left[session.pk]
            session.mentions = []
        update_rows(sessions, ["turn_count", "mentions"])
        return counts.total()


def _count_by_session(turns: QuerySet[Turn]) -> Counter[int]:
    counted = turns.exclude(role=HUSK).values("session_id").annotate(count=Count("pk"))
    return Counter(dict(counted.values_list("session_id", "count")))


def _expired(turns: QuerySet[Turn], before: datetime) -> QuerySet[Turn]:
    """All of a session in which nothing was said since. Of any other, the exchanges that ended before."""
    kept = turns.filter(at__gte=before).exclude(role=HUSK)
    first_kept = dict(kept.values("session_id").annotate(first=Min("position")).values_list("session_id", "first"))
    expired = ~Q(session__in=list(first_kept))
    for session_pk, position in first_kept.items():
        cut = _last_cut(session_pk, position)
        expired |= Q(session=session_pk) & (Q(role=HUSK) if cut is None else Q(position__lt=cut))
    return turns.filter(expired)


def _last_cut(session_pk: int, first_kept: int) -> int | None:
    """A cut falls before a prompt that follows an answer, so that no tool call loses its result."""
    turns = Turn.objects.filter(session=session_pk, position__lte=first_kept).exclude(role=HUSK)
    cut = None
    previous = None
    for turn in turns.order_by("position", "id").only("position", "role", "text").iterator():
        if turn.role == Role.HUMAN and previous and previous.role == Role.AI and previous.text:
            cut = turn.position
        previous = turn
    return cut


def _delete_turns(sessions: list[Session], expired: QuerySet[Turn], store: Any) -> None:
    """A turn that its source goes on holding stays as a husk, so that it isn't copied again."""
    live = expired.filter(removed_at=None, source__isnull=False)
    rows = defaultdict(list)
    for session_pk, row_id, checksum in live.order_by("position").values_list("session_id", "row_id", "checksum"):
        rows[session_pk].append((row_id, checksum))
    deleted = _delete_at_source({each: rows[each.pk] for each in sessions if rows[each.pk]}, store)
    husks = live.exclude(session__in=deleted)
    source = sessions[0].source
    if source and source.removed_at:
        # Its store still has them, and may be added again.
        bar_turns(expired.filter(removed_at=source.removed_at))
    delete_rows(expired.exclude(pk__in=husks.values("pk")))
    husks.update(role=HUSK, text="", raw="", words="")


def _delete_at_source(rows: dict[Session, list[tuple[Any, int]]], store: Any) -> list[Session]:
    """Returns the sessions whose rows are gone. We hold locks meanwhile, so a store that fails is asked no further."""
    deleted: list[Session] = []
    if not store or not rows:
        return deleted
    with suppress(SourceError):
        if isinstance(store, MemoryTable):
            store.delete_rows([row for its_rows in rows.values() for row in its_rows])
            deleted += rows
        else:
            for session, its_rows in rows.items():
                if store.drop_oldest(session.name, [checksum for _, checksum in its_rows]):
                    deleted.append(session)
    return [] if store.hides_rows else deleted
