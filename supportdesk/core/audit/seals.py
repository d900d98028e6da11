"""The chain that makes tampering show. Its key is derived from SECRET_KEY, and is never in the database.

An event is signed as it is written, which needs no lock. Soon after, the worker seals a tenant's new events, by their
ids and signatures, onto that tenant's last seal.
"""

import json
import math
import time
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.db import transaction

from supportdesk.core.audit.models import AuditEvent, Seal
from supportdesk.core.lib.db import lock_names
from supportdesk.core.lib.vault import keyed

SIGNED = (
    "tenant_id",
    "at",
    "event",
    "actor_kind",
    "actor_id",
    "actor_name",
    "target_type",
    "target_id",
    "ticket_id",
    "data",
    "follows",
)
SEAL_SIZE = 5000
RECENT_SECONDS = 2
_recent: dict[int, tuple[float, str]] = {}
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=datetime.timestamp).encode


def signature(values: Iterable[Any], key: str = "") -> str:
    """Of an event's SIGNED fields."""
    return keyed("event", _canonical(list(values)), key)[:32]


def seal_digest(previous: str, tenant_id: int, number: int, events: Iterable[tuple[int, str]], key: str = "") -> str:
    covered = " ".join(f"{pk}:{signed}" for pk, signed in events)
    return keyed("seal", f"{previous} {tenant_id} {number} {covered}", key)


def latest_seal(tenant_id: int) -> Seal | None:
    return Seal.objects.filter(tenant_id=tenant_id).defer("event_ids").order_by("number").last()


def recent_seal(tenant_id: int) -> str:
    """Any recent seal will do, so a process looks only every few seconds."""
    looked_at, start = _recent.get(tenant_id, (-math.inf, ""))
    if time.monotonic() - looked_at > RECENT_SECONDS:
        seal = latest_seal(tenant_id)
        start = seal.digest[:16] if seal else ""
        _recent[tenant_id] = time.monotonic(), start
    return start


def seal_events(tenant_id: int | None = None) -> None:
    """One batch for each tenant with new events or, given a tenant, all of its own."""
    if tenant_id:
        while _seal_batch(tenant_id):
            pass
        return
    for each in set(AuditEvent.objects.filter(seal=None).values_list("tenant_id", flat=True)[:SEAL_SIZE]):
        _seal_batch(each)


@transaction.atomic
def _seal_batch(tenant_id: int) -> bool:
    lock_names(f"seal {tenant_id}")
    unsealed = AuditEvent.objects.filter(tenant_id=tenant_id, seal=None).order_by("pk")
    events = list(unsealed.values_list("pk", "signature")[:SEAL_SIZE])
    if not events:
        return False
    last = latest_seal(tenant_id)
    number = last.number + 1 if last else 1
    digest = seal_digest(last.digest if last else "", tenant_id, number, events)
    Seal.objects.create(tenant_id=tenant_id, number=number, digest=digest, event_ids=[pk for pk, _ in events])
    AuditEvent.objects.filter(pk__in=[pk for pk, _ in events]).update(seal=number)
    _recent.pop(tenant_id, None)
    return len(events) == SEAL_SIZE
