from collections.abc import Iterable
from typing import Protocol

from django.db import models

from supportdesk.core.audit.events import Event
from supportdesk.core.audit.models import AuditEvent
from supportdesk.core.audit.seals import SIGNED, recent_seal, signature
from supportdesk.core.lib.prepared import store


class Acting(Protocol):
    @property
    def tenant_id(self) -> int: ...
    @property
    def kind(self) -> str: ...
    @property
    def id(self) -> int: ...
    @property
    def name(self) -> str: ...


def record(event: Event, *, actor: Acting, target: models.Model, **data: object) -> None:
    """Write an event in the caller's transaction. `data` is for ids, codes and digests only."""
    store(entry_for(event, actor=actor, target=target, **data))


def record_all(entries: Iterable[AuditEvent]) -> None:
    """Many events from `entry_for`, in the caller's transaction."""
    AuditEvent.objects.bulk_create(entries)


def entry_for(event: Event, *, actor: Acting, target: models.Model, **data: object) -> AuditEvent:
    """The signed event, for a caller that stores it in one statement with what it is about."""
    kind = target._meta.model_name or ""
    entry = AuditEvent(
        tenant_id=actor.tenant_id,
        event=event,
        actor_kind=actor.kind,
        actor_id=actor.id or None,
        actor_name=actor.name,
        target_type=kind,
        target_id=str(target.pk),
        ticket_id=target.pk if kind == "ticket" else getattr(target, "ticket_id", None),
        data=data,
        follows=recent_seal(actor.tenant_id),
    )
    entry.signature = signature(getattr(entry, field) for field in SIGNED)
    return entry
