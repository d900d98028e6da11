"""Pointing a tenant's webhooks at n8n, and keeping refused calls."""

import secrets
from contextlib import suppress
from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from approvals.delivery.actions.channels import save_channel
from approvals.delivery.queries import channels_by_name
from approvals.models import Extra
from supportdesk.core.lib import n8n
from supportdesk.core.lib.db import lock_names
from supportdesk.core.lib.errors import Conflict
from supportdesk.core.lib.text import canonical_name
from supportdesk.core.lib.vault import Unreadable, fingerprint
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.actions.tenants import change_settings
from supportdesk.core.tenants.actions.tokens import create_token
from supportdesk.core.tenants.models import Scope, Token
from supportdesk.core.webhooks.actions import save_endpoint
from supportdesk.core.webhooks.models import Destination, Endpoint, Kind
from supportdesk.n8n.models import RefusedCall
from supportdesk.n8n.shipped import webhook_path

ENDPOINT = "n8n redraft"
FACTS_ENDPOINT = "n8n facts"
NOTIFY_ENDPOINT = "n8n notify"
KINDS_KEPT = 30


@transaction.atomic
def connect_n8n(*, actor: Actor, address: str) -> str:
    """All that a workflow needs to ask for approval. Returns its token. An empty address leaves ours as it is."""
    if address:
        change_settings(actor=actor, values={"n8n_url": address})
    return create_token(actor=actor, name="n8n", scopes=[Scope.DRAFT, Scope.DELIVER])


@transaction.atomic
def point_at_n8n(
    *,
    actor: Actor,
    address: str,
    channel: str = "",
    new_token: bool = False,
    carries_all: bool = False,
    redrafts: bool = True,
    notifies: bool = False,
) -> str:
    """Aim events, and this channel's replies, at the shipped workflows. Returns their header token, if it is new.

    They share one credential in n8n, so the token stays while the address does. A new address moves them all.
    """
    actor.require(Permission.CONFIGURE)
    lock_names(f"n8n {actor.tenant_id}")
    kept_token = "" if new_token else _token_for(actor, address)
    token = kept_token or secrets.token_urlsafe(32)
    events, closed, deliver = (webhook_path(actor.tenant.slug, name) for name in ("events", "closed", "deliver"))
    known = set(actor.scoped(Endpoint.objects.all()).values_list("name", flat=True))
    endpoints = [(ENDPOINT, events, [Kind.TICKET_NEEDS_DRAFT])] if redrafts or ENDPOINT in known else []
    if actor.tenant.facts or FACTS_ENDPOINT in known:
        endpoints.append((FACTS_ENDPOINT, closed, [Kind.TICKET_CLOSED]))
    if notifies or NOTIFY_ENDPOINT in known:
        notify = webhook_path(actor.tenant.slug, "notify")
        endpoints.append((NOTIFY_ENDPOINT, notify, [Kind.DRAFT_WAITING, Kind.TICKET_OVERDUE]))
    for name, path, kinds in endpoints:
        save_endpoint(
            actor=actor, name=name, new=name not in known, url=address + path, header_token=token, kinds=kinds
        )

    existing = channels_by_name(actor.tenant)
    names = {each.name for each in existing.values() if _leads_to(each, deliver)}
    if channel:
        channel = canonical_name(channel, "channel")
        channel = existing[channel].name if channel in existing else channel
        if channel in existing and channel not in names:
            raise Conflict("exists", f"The channel {channel} already sends another way. Change it under Settings.")
        names.add(channel)
    for name in sorted(names):
        values: dict[str, Any] = {"carries": Extra.values} if carries_all and name == channel else {}
        save_channel(
            actor=actor, name=name, new=name not in existing, url=address + deliver, header_token=token, **values
        )
    if not actor.tenant.n8n_url:
        change_settings(actor=actor, values={"n8n_url": address})
    return "" if kept_token else token


def events_address(actor: Actor) -> str:
    """The address of the n8n that hears our events, with its path. Empty if that isn't set up."""
    return _connection(actor)[0]


def _token_for(actor: Actor, address: str) -> str:
    known_address, token = _connection(actor)
    return token if known_address == address else ""


def _connection(actor: Actor) -> tuple[str, str]:
    """The address and the header token of “Draft again” or, without that, of “Tell the team”."""
    for name, workflow in ((ENDPOINT, "events"), (NOTIFY_ENDPOINT, "notify")):
        endpoint = actor.scoped(Endpoint.objects.filter(name=name)).first()
        path = webhook_path(actor.tenant.slug, workflow)
        if endpoint and _leads_to(endpoint, path):
            credentials = endpoint.credentials()
            address = credentials.url.removesuffix(path)
            if n8n.ADDRESS.fullmatch(address):  # An admin may have put a login into it.
                return address, credentials.header_token
    return "", ""


def _leads_to(destination: Destination, path: str) -> bool:
    with suppress(Unreadable):
        return destination.credentials().url.endswith(path)
    return False


@transaction.atomic
def record_refusal(*, secret: str, **kind: Any) -> None:
    """Count it with its like, and keep only the latest kinds. A revoked token's call still goes to its tenant."""
    token = Token.objects.filter(fingerprint=fingerprint(secret)).first() if secret else None
    tenant_id = token.tenant_id if token else None
    calls = RefusedCall.objects.filter(tenant=tenant_id)
    lock_names(f"refused calls {tenant_id}")
    if not calls.filter(token=token, **kind).update(count=F("count") + 1, last_at=timezone.now()):
        RefusedCall.objects.create(tenant_id=tenant_id, token=token, **kind)
        calls.filter(pk__in=calls.order_by("-last_at", "-pk").values("pk")[KINDS_KEPT:]).delete()
