"""Forgetting memory: in our copy, in n8n's stores, and for every later sync."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from conversations.models import Forgotten, Session, Source, Turn
from conversations.rules import keys_of
from conversations.sources.base import Row
from supportdesk.core.lib.db import copy_rows, delete_rows
from supportdesk.core.lib.vault import keyed_ever

_BAR = ("tenant", "mark", "is_name", "source_id", "erasure_id")


def _name_marks(tenant_id: int, name: str) -> list[int]:
    return [int(mark[:15], 16) for mark in keyed_ever("tombstone", f"{tenant_id} {name.lower()}")]


def bar_names(
    tenant_id: int, names: Iterable[str], *, source_id: int | None = None, erasure_id: int | None = None
) -> None:
    copy_rows(
        Forgotten, _BAR, [(tenant_id, _name_marks(tenant_id, name)[0], True, source_id, erasure_id) for name in names]
    )


def unforgotten(source: Source, rows: Sequence[Row]) -> Sequence[Row]:
    """Without what was erased. A row under a barred name is barred itself, so it stays out when the name is freed."""
    bars = Forgotten.objects.filter(Q(source_id=None) | Q(source_id=source.pk), tenant_id=source.tenant_id)
    bars = bars.exclude(until__lt=timezone.now())
    if not rows or not bars.exists():
        return rows
    names = {row.session for row in rows}
    # A session that we still hold is someone else's, however like theirs its name is.
    names -= set(
        Session.objects.filter(tenant_id=source.tenant_id, source=source, name__in=names).values_list("name", flat=True)
    )
    named = {mark: key for name in names for key in keys_of(name) for mark in _name_marks(source.tenant_id, key)}
    barred = dict(bars.filter(mark__in=[*named, *(row.checksum for row in rows)]).values_list("mark", "erasure_id"))
    keys = {key: barred[mark] for mark, key in named.items() if mark in barred}
    erasures = {name: keys[key] for name in names for key in keys_of(name) if key in keys}
    fresh = [row for row in rows if row.checksum not in barred]
    copy_rows(
        Forgotten,
        _BAR,
        [
            (source.tenant_id, row.checksum, False, source.pk, erasures[row.session])
            for row in fresh
            if row.session in erasures
        ],
    )
    return [row for row in fresh if row.session not in erasures]


@contextmanager
def syncs_held(tenant_id: int) -> Iterator[None]:
    """A transaction during which no source of the tenant is read."""
    with transaction.atomic():
        list(Source.objects.filter(tenant_id=tenant_id).order_by("pk").select_for_update(no_key=True).values("pk"))
        yield


def forget_sessions(pks: Collection[int], *, erasure_id: int) -> int:
    """Call it with `syncs_held`. Returns how many turns went."""
    turns = Turn.objects.filter(session__in=list(pks))
    copied = set(turns.exclude(source=None).values_list("tenant_id", "checksum", "source_id"))
    copy_rows(Forgotten, _BAR, [(tenant, checksum, False, source, erasure_id) for tenant, checksum, source in copied])
    delete_rows(Session.objects.filter(pk__in=list(pks)))
    return delete_rows(turns)
