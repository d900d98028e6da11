"""The list of erasures that is kept outside the database, so that a restore can repeat them.

An entry is a customer's row number and a hash of the moment when the row was made. It says nothing of the person.
"""

import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from django.conf import settings

from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.vault import fingerprint
from supportdesk.privacy.models import Erasure
from tickets.models import Customer

logger = logging.getLogger(__name__)
_ENTRY = re.compile(r"\berased:(\d{1,18}):([0-9a-f]{16}):(own|shared)\b")


class Entry(NamedTuple):
    customer_pk: int
    mark: str
    shared: bool

    def __str__(self) -> str:
        return f"erased:{self.customer_pk}:{self.mark}:{'shared' if self.shared else 'own'}"


def mark_of(customer: Customer) -> str:
    born = customer.history.order_by("history_id").values_list("history_date", flat=True).first()
    return fingerprint(f"{customer.tenant_id} {customer.pk} {born and born.timestamp()}")[:16]


def entries_of(erasure: Erasure) -> list[Entry]:
    """A backup from before a merge has the person under each of their records."""
    marks = {erasure.customer_id: erasure.mark} | erasure.merged_marks
    return [Entry(int(pk), mark, erasure.include_shared) for pk, mark in marks.items()]


def keep_entries(erasure: Erasure) -> None:
    """Before the commit, so that no erasure goes unlisted. In the log too, in case the machine is lost."""
    entries = entries_of(erasure)
    try:
        if not add_to_list(entries):
            return
    except OSError:
        logger.error("The erasure list can't be written. Check SUPPORTDESK_ERASURE_LIST.")
    logger.warning("Keep this for a restore: %s", " ".join(map(str, entries)))


def add_to_list(entries: Iterable[Entry]) -> bool:
    """Returns whether any was new."""
    known = set(listed())
    new = [entry for entry in entries if entry not in known]
    if new:
        settings.ERASURE_LIST.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with settings.ERASURE_LIST.open("a") as file:
            print(*new, sep="\n", file=file, flush=True)
            os.fsync(file.fileno())
    return bool(new)


def listed() -> list[Entry]:
    return _read(settings.ERASURE_LIST) if settings.ERASURE_LIST.exists() else []


def entries_in(path: Path) -> list[Entry]:
    """Of a list or a log that an operator names. Whatever else its lines hold is passed over."""
    entries = _read(path)
    if not entries and path.stat().st_size:
        raise Invalid(f"{path} names no erasure. An entry looks like erased:12:0123456789abcdef:own.")
    return entries


def _read(path: Path) -> list[Entry]:
    with path.open(errors="replace") as lines:
        return [Entry(int(pk), mark, extent == "shared") for line in lines for pk, mark, extent in _ENTRY.findall(line)]
