"""An erasure's entries in the erasure list, by which a restore repeats it.

An entry is a customer's row number and a hash of the moment when the row was made. It says nothing of the person.
"""

from collections.abc import Iterable
from typing import NamedTuple

from supportdesk.core.lib import ledger
from supportdesk.core.lib.vault import fingerprint
from supportdesk.privacy.models import Erasure
from tickets.models import Customer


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
    ledger.keep([str(entry) for entry in entries_of(erasure)])


def erasures_among(entries: Iterable[str]) -> list[Entry]:
    return [Entry(int(pk), mark, extent == "shared") for pk, mark, extent in ledger.fields_of("erased", entries)]
