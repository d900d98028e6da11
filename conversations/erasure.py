"""Forgetting memory: in our copy, in n8n's stores, and for every later sync."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from conversations.models import Conversation, Fact, Forgotten, OverruledFact, Session, Source, Turn
from conversations.rules import keys_of
from conversations.sources.base import Row
from supportdesk.core.lib.db import copy_rows, delete_rows
from supportdesk.core.lib.vault import keyed_ever
from tickets.identity import addresses_in, key_of
from tickets.models import Kind

_BAR = ("tenant", "mark", "is_name", "source_id", "erasure_id")


def _name_marks(tenant_id: int, name: str) -> list[int]:
    return [int(mark[:15], 16) for mark in keyed_ever("tombstone", f"{tenant_id} {name.lower()}")]


def _spellings(name: str) -> set[str]:
    """The name and, if it is an email or a phone, the key that its other spellings have too."""
    return {name, *(key_of(kind, value) for kind, value in addresses_in(name).items() if kind != Kind.ID)}


def bar_names(
    tenant_id: int, names: Iterable[str], *, source_id: int | None = None, erasure_id: int | None = None
) -> None:
    marks = {_name_marks(tenant_id, spelling)[0] for name in names for spelling in _spellings(name)}
    copy_rows(Forgotten, _BAR, [(tenant_id, mark, True, source_id, erasure_id) for mark in marks])


def bar_turns(turns: QuerySet[Turn], *, erasure_id: int | None = None) -> None:
    copied = set(turns.exclude(source=None).values_list("tenant_id", "checksum", "source_id"))
    copy_rows(Forgotten, _BAR, [(tenant, checksum, False, source, erasure_id) for tenant, checksum, source in copied])


def unforgotten(source: Source, rows: Sequence[Row]) -> Sequence[Row]:
    """Without what was erased. A row under a barred name is barred itself, so it stays out when the name is freed."""
    applies = Q(is_name=False) | Q(source_id=None) | Q(source_id=source.pk)
    bars = Forgotten.objects.filter(applies, tenant_id=source.tenant_id).exclude(until__lt=timezone.now())
    if not rows or not bars.exists():
        return rows
    barred_rows = bars.filter(is_name=False, mark__in=[row.checksum for row in rows])
    checksums = set(barred_rows.values_list("mark", flat=True))
    fresh = [row for row in rows if row.checksum not in checksums]
    erasures = _barred_sessions(source, {row.session for row in fresh}, bars.filter(is_name=True))
    under_barred_names = [row for row in fresh if row.session in erasures]
    copy_rows(
        Forgotten,
        _BAR,
        [(source.tenant_id, row.checksum, False, source.pk, erasures[row.session]) for row in under_barred_names],
    )
    return [row for row in fresh if row.session not in erasures]


def _barred_sessions(source: Source, names: set[str], bars: QuerySet[Forgotten]) -> dict[str, int | None]:
    """Each with the erasure that barred it. One that we still hold is someone else's, however like theirs its name."""
    held = Session.objects.filter(tenant_id=source.tenant_id, source=source, name__in=names)
    marked = [
        (name, mark)
        for name in names - set(held.values_list("name", flat=True))
        for key in keys_of(name)
        for spelling in _spellings(key)
        for mark in _name_marks(source.tenant_id, spelling)
    ]
    erasures = dict(bars.filter(mark__in=[mark for _, mark in marked]).values_list("mark", "erasure_id"))
    return {name: erasures[mark] for name, mark in marked if mark in erasures}


@contextmanager
def syncs_held(tenant_id: int) -> Iterator[None]:
    """A transaction during which no source of the tenant is read."""
    with transaction.atomic():
        list(Source.objects.filter(tenant_id=tenant_id).order_by("pk").select_for_update(no_key=True).values("pk"))
        yield


def forget_sessions(pks: Collection[int], *, erasure_id: int) -> int:
    """Call it with `syncs_held`. Returns how many turns went."""
    turns = Turn.objects.filter(session__in=list(pks))
    bar_turns(turns, erasure_id=erasure_id)
    delete_rows(Session.objects.filter(pk__in=list(pks)))
    return delete_rows(turns)


def forget_facts_and_keys(customer_pk: int) -> None:
    for model in (Conversation, Fact, OverruledFact):
        delete_rows(model._default_manager.filter(customer_id=customer_pk))
