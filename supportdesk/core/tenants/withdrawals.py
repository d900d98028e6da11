"""Access that was taken away goes on the erasure list, so that a restore doesn't give it back.

An entry is a hash that stands for the token or the membership, and the time in microseconds.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import TypeVar

from django.utils import timezone

from supportdesk.core.lib import ledger
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.tenants.models import Membership, Token

G = TypeVar("G", Membership, Token)


def note_withdrawal(grant: Membership | Token) -> None:
    """Call it before the change is saved, so that the row's history shows whether a database has seen it."""
    ledger.keep([f"withdrawn:{_mark(grant)}:{_microseconds(timezone.now())}"])


def withdrawn_since_backup(grants: Iterable[G], entries: Iterable[str]) -> list[G]:
    """Those whose withdrawal this database hasn't seen."""
    latest = {mark: int(at) for mark, at in sorted(ledger.fields_of("withdrawn", entries))}
    if not latest:
        return []
    return [each for each in grants if _mark(each) in latest and not _has_seen(each, latest[_mark(each)])]


def _has_seen(grant: Membership | Token, withdrawn_at: int) -> bool:
    """A change that was made after a restore doesn't show that the backup knew of an earlier withdrawal."""
    restored_at = grant.tenant.restored_at
    changes = _changes(grant)
    if restored_at and withdrawn_at < _microseconds(restored_at):
        changes = [at for at in changes if at < _microseconds(restored_at)]
    return any(at >= withdrawn_at for at in changes)


def _mark(grant: Membership | Token) -> str:
    """A restored database gives the same row numbers out again, so the moment of creation is part of it."""
    return fingerprint(f"{grant._meta.label} {grant.pk} {min(_changes(grant), default=0)}")[:16]


def _changes(grant: Membership | Token) -> list[int]:
    return [_microseconds(at) for at in grant.history.values_list("history_date", flat=True)]


def _microseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1_000_000)
