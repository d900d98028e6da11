"""Forgetting memory: in our copy, in n8n's stores, and for every later sync."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction
from django.db.models import QuerySet

from conversations.models import Forgotten, Session, Source, Turn
from conversations.rules import key_of
from conversations.sources.base import Row
from supportdesk.core.lib.db import copy_rows, delete_rows
from supportdesk.core.lib.vault import keyed


def _name_mark(tenant_id: int, name: str) -> int:
    return int(keyed("tombstone", f"{tenant_id} {name.lower()}")[:15], 16)


def bar_names(tenant_id: int, names: Iterable[str], *, erasure_id: int | None = None) -> None:
    copy_rows(
        Forgotten,
        ("tenant", "mark", "erasure_id"),
        [(tenant_id, _name_mark(tenant_id, name), erasure_id) for name in names],
    )


def _bar_rows(tenant_id: int, checksums: Iterable[int]) -> None:
    copy_rows(Forgotten, ("tenant", "mark"), [(tenant_id, checksum) for checksum in set(checksums)])


def unforgotten(tenant_id: int, rows: Sequence[Row]) -> Sequence[Row]:
    """Without those that were erased. A row under a barred name stays barred when the name is freed."""
    forgotten = Forgotten.objects.filter(tenant_id=tenant_id)
    if not rows or not forgotten.exists():
        return rows
    names = {
        name: {_name_mark(tenant_id, each) for each in (name, key_of(name))} for name in {row.session for row in rows}
    }
    asked = {row.checksum for row in rows}.union(*names.values())
    barred = set(forgotten.filter(mark__in=asked).values_list("mark", flat=True))
    fresh = [row for row in rows if row.checksum not in barred]
    _bar_rows(tenant_id, (row.checksum for row in fresh if names[row.session] & barred))
    return [row for row in fresh if not names[row.session] & barred]


@contextmanager
def syncs_held(tenant_id: int) -> Iterator[None]:
    """A transaction during which no source of the tenant is read."""
    with transaction.atomic():
        list(Source.objects.filter(tenant_id=tenant_id).order_by("pk").select_for_update(no_key=True).values("pk"))
        yield


def forget_sessions(tenant_id: int, sessions: QuerySet[Session]) -> None:
    """Call it with `syncs_held`."""
    pks: Collection[int] = list(sessions.values_list("pk", flat=True))
    turns = Turn.objects.filter(session__in=pks)
    _bar_rows(tenant_id, turns.exclude(source=None).values_list("checksum", flat=True))
    delete_rows(turns)
    delete_rows(Session.objects.filter(pk__in=pks))
