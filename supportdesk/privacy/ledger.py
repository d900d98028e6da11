"""The list of erasures that is kept outside the database, so that a restore can repeat them.

An entry is a customer's row number and a hash of the moment when the row was made. It says nothing of the person.
"""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from django.conf import settings
from django.db import transaction

from supportdesk.core.lib.vault import fingerprint
from supportdesk.privacy.models import Erasure
from tickets.models import Customer

logger = logging.getLogger(__name__)
_ENTRY = re.compile(r"\berased:(\d{1,18}):([0-9a-f]{16}):(own|shared)\b")


class Entry(NamedTuple):
    customer_pk: int
    mark: str
    shared: bool


def mark_of(customer: Customer) -> str:
    born = customer.history.order_by("history_id").values_list("history_date", flat=True).first()
    return fingerprint(f"{customer.tenant_id} {customer.pk} {born and born.timestamp()}")[:16]


def entry_of(erasure: Erasure) -> str:
    return f"erased:{erasure.customer_id}:{erasure.mark}:{'shared' if erasure.include_shared else 'own'}"


def keep_entry(erasure: Erasure) -> None:
    """In the list and in the log, since a machine may be lost together with its files."""
    entry = entry_of(erasure)
    transaction.on_commit(lambda: _append(entry), robust=True)


def _append(entry: str) -> None:
    logger.warning("Keep this for a restore: %s", entry)
    settings.ERASURE_LIST.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with settings.ERASURE_LIST.open("a") as file:
        print(entry, file=file, flush=True)
        os.fsync(file.fileno())


def read_entries(lines: Iterable[str]) -> Iterator[Entry]:
    """From lists or logs, in any order. Whatever else the lines hold is passed over."""
    for line in lines:
        for number, mark, extent in _ENTRY.findall(line):
            yield Entry(int(number), mark, extent == "shared")
