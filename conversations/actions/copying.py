"""Bringing our copy in line with a part of a source. Each step runs under the source's lock, and may be repeated."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

from django.db.models import Count, F, Max, OuterRef, QuerySet, Subquery, Sum
from django.utils import timezone

from conversations.actions.sessions import sessions_named
from conversations.actions.turns import store_turns
from conversations.erasure import unforgotten
from conversations.models import KEY_PREFIX, Conversation, Session, Source, Turn
from conversations.rules import key_of, survivors
from conversations.sources.base import Row
from conversations.sources.postgres import MemoryTable
from supportdesk.core.lib.db import in_batches, update_rows

if TYPE_CHECKING:
    from conversations.sources.redis import MemoryLists

# n8n rewrites a session by deleting it and inserting the survivors one by one. We may look in between.
REWRITE_TAKES = timedelta(minutes=10)
FLUSH_ROWS = 5000


def _live(source: Source) -> QuerySet[Turn]:
    return Turn.objects.filter(source=source, removed_at=None)


def copy_window(source: Source, table: MemoryTable) -> bool:
    """Compare the ids after the cursor, and move it on. Returns whether the table's end was reached."""
    after = int(source.cursor)
    ours = _live(source).filter(row_id__gt=after)
    if ours.order_by("row_id").values("row_id").first() and (last_id := _end_if_same(table, ours, after)) is not None:
        source.cursor = last_id
        return False
    rows = table.rows_after(after)
    if not rows:
        if not table.hides_rows:
            _mark_removed(ours)
        source.high_water = max(after, 0)
        return True
    source.cursor = rows[-1].id or 0
    theirs = {(row.id, row.checksum) for row in rows}
    known = ours.filter(row_id__lte=source.cursor).values_list("pk", "row_id", "checksum")
    stored = {(row_id, checksum): pk for pk, row_id, checksum in known}
    if not table.hides_rows:  # Or a row that we don't see may only be hidden.
        _mark_removed(Turn.objects.filter(pk__in=[pk for key, pk in stored.items() if key not in theirs]))
    _add_rows(source, table, [row for row in rows if (row.id, row.checksum) not in stored])
    return False


def _end_if_same(table: MemoryTable, ours: QuerySet[Turn], after: int) -> int | None:
    sums = table.sums_after(after)
    if sums.last_id is None:
        return None
    total = Sum(F("checksum").bitxor(F("row_id")), default=0)
    found = ours.filter(row_id__lte=sums.last_id).aggregate(rows=Count("row_id"), total=total)
    return sums.last_id if (found["rows"], found["total"]) == (sums.rows, sums.total) else None


def _ours(source: Source, rows: Sequence[Row]) -> Sequence[Row]:
    """Two tenants may share a store. What is under the other's keys isn't copied, and so is never purged."""
    keys = {name: key_of(name) for name in {row.session for row in rows} if name.startswith(KEY_PREFIX)}
    others = Conversation.objects.filter(key__in=list(keys.values())).exclude(tenant_id=source.tenant_id)
    theirs = set(others.values_list("key", flat=True))
    return unforgotten(source, [row for row in rows if keys.get(row.session) not in theirs])


def _add_rows(source: Source, table: MemoryTable, rows: list[Row]) -> None:
    by_name: dict[str, list[Row]] = defaultdict(list)
    for row in _ours(source, rows):
        by_name[row.session].append(row)
    sessions = sessions_named(source.tenant_id, source.pk, by_name)
    if _notice_rewrites(source, table, [session.pk for session in sessions.values() if session.pk]):
        sessions = sessions_named(source.tenant_id, source.pk, by_name)
    additions = [(each, _new_among(by_name[name], _lately_removed(source, each))) for name, each in sessions.items()]
    store_turns(source.tenant_id, additions)


def _notice_rewrites(source: Source, table: MemoryTable, session_pks: list[int]) -> bool:
    """A rewrite gives every row a new id, so a session whose last row is still there hasn't had one."""
    last = Turn.objects.filter(session=OuterRef("pk"), removed_at=None).order_by("-position").values("pk")[:1]
    lasts = Session.objects.filter(pk__in=session_pks).values_list(Subquery(last), flat=True)
    gone = _gone(table, Turn.objects.filter(pk__in=list(lasts)))
    if not gone:
        return False
    rewritten = Turn.objects.filter(session__in={turn.session_id for turn in gone}, removed_at=None)
    _mark_removed(Turn.objects.filter(pk__in=[turn.pk for turn in _gone(table, rewritten)]))
    return True


def _gone(table: MemoryTable, turns: QuerySet[Turn]) -> list[Turn]:
    known = list(turns.only("session_id", "row_id", "checksum"))
    present = table.present([turn.row_id for turn in known if turn.row_id is not None])
    return [turn for turn in known if (turn.row_id, turn.checksum) not in present]


def _mark_removed(turns: QuerySet[Turn]) -> None:
    now = timezone.now()
    if Session.objects.filter(pk__in=turns.values("session_id")).update(lost_rows_at=now):
        turns.update(removed_at=now)


def _lately_removed(source: Source, session: Session) -> list[Turn]:
    """The turns that a rewrite still under way could bring back."""
    since = (source.pass_began_at or timezone.now()) - REWRITE_TAKES
    if not session.lost_rows_at or session.lost_rows_at < since:
        return []
    last_live = session.turns.filter(removed_at=None).aggregate(last=Max("position", default=-1))["last"]
    removed = session.turns.filter(removed_at__gte=since, position__gt=last_live, is_left_behind=False)
    return list(removed.order_by("position").only("session_id", "checksum", "removed_at"))


def _new_among(rows: Sequence[Row], earlier: Sequence[Turn]) -> Sequence[Row]:
    """Rows that repeat earlier turns keep those alive, under their new ids. Returns the others."""
    if not earlier:
        return rows
    same = survivors([turn.checksum for turn in earlier], [row.checksum for row in rows])
    revived = [Turn(pk=earlier[old].pk, row_id=rows[new].id) for new, old in same.items() if earlier[old].removed_at]
    update_rows(revived, ["row_id", "removed_at"])
    kept = set(same.values())
    lost = [turn.pk for old, turn in enumerate(earlier) if not turn.removed_at and old not in kept]
    if lost:
        _mark_removed(Turn.objects.filter(pk__in=lost))
    if len(same) < len(rows):
        left = [turn.pk for old, turn in enumerate(earlier) if old not in kept]
        Turn.objects.filter(pk__in=left).update(is_left_behind=True)
    return [row for new, row in enumerate(rows) if new not in same]


def copy_lists(source: Source, lists: "MemoryLists") -> bool:
    """Read the lists of one SCAN step that have changed. Returns whether the scan is over."""
    cursor, marks = lists.scan(int(source.cursor))
    additions: list[tuple[Session, Sequence[Row]]] = []
    for name, session in sessions_named(source.tenant_id, source.pk, marks).items():
        if session.mark == marks[name] and not source.pass_is_full:
            continue
        earlier = _lately_removed(source, session)
        if session.pk:
            earlier[:0] = (
                session.turns.filter(removed_at=None).order_by("position").only("session_id", "checksum", "removed_at")
            )
        rows = _new_among(_ours(source, lists.rows(name)), earlier)
        if rows or (session.pk and session.mark != marks[name]):
            session.mark = marks[name]
            additions.append((session, rows))
        if sum(len(rows) for _, rows in additions) > FLUSH_ROWS:
            store_turns(source.tenant_id, additions)
            additions = []
    store_turns(source.tenant_id, additions)
    source.cursor = cursor
    if not cursor:
        _notice_expiry(source, lists)
    return not cursor


def _notice_expiry(source: Source, lists: "MemoryLists") -> None:
    in_redis = Session.objects.filter(tenant_id=source.tenant_id, source=source, mark__isnull=False)
    for batch in in_batches(in_redis.only("name")):
        expired = in_redis.filter(name__in=lists.missing([session.name for session in batch]))
        _mark_removed(Turn.objects.filter(session__in=expired, removed_at=None))
        expired.update(mark=None)
