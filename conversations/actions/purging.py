"""Retention for transcripts, in our copy and, where it lets us, in the source."""

from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet

from conversations.actions.sessions import reattach
from conversations.erasure import bar_turns, syncs_held
from conversations.models import HUSK, Role, Session, Turn
from conversations.sources.base import SourceError
from conversations.sources.postgres import MemoryTable
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import delete_rows, lock_names
from supportdesk.core.tenants.access import Actor


def old_sessions(tenant_id: int, before: datetime) -> QuerySet[Session]:
    old = Turn.objects.filter(tenant_id=tenant_id, at__lt=before)
    return Session.objects.filter(tenant_id=tenant_id, pk__in=old.values("session_id"))


def expired_turns(session: Session, before: datetime) -> QuerySet[Turn]:
    """Whole exchanges only: the cut falls before a prompt that follows an answer, so no tool call loses its result."""
    turns = session.turns.exclude(role=HUSK).order_by("position", "id")
    first_kept = turns.filter(at__gte=before).first()
    if not first_kept:
        return session.turns.all()
    cut = None
    previous = None
    for turn in turns.filter(position__lte=first_kept.position).only("position", "role", "text").iterator():
        if turn.role == Role.HUMAN and previous and previous.role == Role.AI and previous.text:
            cut = turn.position
        previous = turn
    return session.turns.filter(position__lt=cut) if cut is not None else session.turns.filter(role=HUSK)


def purge_session(actor: Actor, session_pk: int, before: datetime, store: Any) -> int:
    """`store` is its source, opened, or None. Returns how many turns went."""
    with syncs_held(actor.tenant_id):
        lock_names(*(f"pushed {name}" for name in Session.objects.filter(pk=session_pk).values_list("name", flat=True)))
        session = Session.objects.select_for_update().filter(pk=session_pk).first()
        if not session:
            return 0
        expired = expired_turns(session, before)
        count = expired.exclude(role=HUSK).count()
        live = expired.filter(removed_at=None, source__isnull=False)
        if live.exists() and not _deleted_at_source(
            session, list(live.order_by("position").values_list("row_id", "checksum")), store
        ):
            live.update(role=HUSK, text="", raw="", words="")
            expired = expired.exclude(pk__in=live.values("pk"))
        if session.source and session.source.removed_at:
            # Its store still has them, and may be added again.
            bar_turns(expired.filter(removed_at=session.source.removed_at))
        delete_rows(Turn.objects.filter(pk__in=list(expired.values_list("pk", flat=True))))
        if count:
            audit.record(Event.TURNS_PURGED, actor=actor, target=session, turns=count)
        left = session.turns.exclude(role=HUSK).count()
        reattach(actor.tenant_id, Q(pk=session_pk))  # Before its mentions go.
        Session.objects.filter(pk=session_pk).update(turn_count=left, mentions=[])
        if not left and not session.turns.exists():
            session.delete()
        return count


def _deleted_at_source(session: Session, rows: list[tuple[Any, int]], store: Any) -> bool:
    try:
        if isinstance(store, MemoryTable):
            store.delete_rows(rows)
        elif store:
            store.drop_oldest(session.name, [checksum for _, checksum in rows])
    except SourceError:
        return False
    return bool(store) and not store.hides_rows
