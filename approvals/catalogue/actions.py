"""Changing the catalogue."""

from typing import Any

from django.db import transaction

from approvals.catalogue.arguments import check_kind
from approvals.delivery.actions.health import give_another_chance, try_waiting_deliveries
from approvals.delivery.models import ActionKind, Approver
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.text import one_line, require_storable
from supportdesk.core.tenants.access import Actor, Permission, one, sign
from supportdesk.core.tenants.signals import approvals_may_have_lapsed
from supportdesk.core.webhooks import destinations


@transaction.atomic
def save_action_kind(
    *, actor: Actor, name: str, new: bool, url: str = "", header_token: str = "", **values: Any
) -> str:
    """Returns the signing secret if one was made. What isn't given stays as it is."""
    actor.require(Permission.CONFIGURE)
    kind = ActionKind() if new else _lock_kind(actor, name)
    if new:
        destinations.claim_name(actor, kind, name)
    if url or new:
        destinations.point(actor, kind, url, schemes=("https", "http"))
    secret = destinations.signing_secret_if_new(kind) if url else ""
    for field in values.keys() & {"sentence", "limit_argument"}:
        values[field] = one_line(values[field], 1000)
    if values.get("approver") == Approver.REVIEWER:
        values.setdefault("limit_argument", "")
    if values.get("limit_argument") == "":
        values.setdefault("limit", None)
    if "schema" in values:
        values["schema"] = require_storable(values["schema"], "schema").strip()
    if not values.get("paused"):
        give_another_chance(kind)
    destinations.store(actor, kind, header_token=header_token, values=values)
    check_kind(kind)
    try_waiting_deliveries(kind)
    rule = {"approver": kind.approver, "limit": str(kind.limit or "")}
    event = Event.ACTION_KIND_CREATED if new else Event.ACTION_KIND_CHANGED
    audit.record(event, actor=actor, target=kind, name=kind.name, origin=kind.origin, paused=kind.paused, **rule)
    approvals_may_have_lapsed.send(ActionKind, tenant_id=actor.tenant_id)
    return secret


def _lock_kind(actor: Actor, name: str) -> ActionKind:
    return one(actor.scoped(ActionKind.objects.select_for_update(no_key=True)), name=name.strip().lower())


@transaction.atomic
def remove_action_kind(*, actor: Actor, name: str) -> None:
    """What it did stays on record. An approved draft that still needs it goes back for review."""
    actor.require(Permission.CONFIGURE)
    kind = _lock_kind(actor, name)
    audit.record(Event.ACTION_KIND_REMOVED, actor=actor, target=kind, name=kind.name, origin=kind.origin)
    sign(kind, by=actor)
    kind.delete()
    approvals_may_have_lapsed.send(ActionKind, tenant_id=actor.tenant_id)
