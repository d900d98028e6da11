"""Setting up, testing and provisioning memory sources."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from django.db import transaction
from django.utils import timezone

from conversations.actions.sync import open_source
from conversations.models import Source, Turn
from conversations.sources import postgres, provisioning
from conversations.sources.base import SourceError
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import validate
from supportdesk.core.lib.errors import Conflict, Invalid
from supportdesk.core.lib.vault import Unreadable, decrypt, new_password
from supportdesk.core.tenants.access import Actor, Permission, one, save
from supportdesk.core.tenants.actions.tenants import require_operator
from supportdesk.core.tenants.copies import require_live
from supportdesk.core.webhooks import destinations


@transaction.atomic
def save_source(*, actor: Actor, name: str, new: bool, url: str = "", kind: str = "", **values: Any) -> None:
    """For an existing source, an empty `url` keeps the stored one."""
    actor.require(Permission.CONFIGURE)
    if new:
        source = Source()
        destinations.claim_name(actor, source, name)
    else:
        source = one(actor.scoped(Source.objects.select_for_update(no_key=True)), name=name.strip().lower())
    if url or new:
        destinations.aim(actor, source, url, schemes=("postgresql", "postgres", "redis", "rediss"))
    is_redis = source.origin.startswith("redis")
    kind = Source.Kind.VECTORS if kind in ("vector", "supabase") else kind
    source.kind = source.kind or kind or (Source.Kind.REDIS if is_redis else Source.Kind.POSTGRES)
    if is_redis != (source.kind == Source.Kind.REDIS):
        raise Invalid(f"This URL isn't one for a source of the kind {source.kind}.", field="url")
    if url or values.get("table", source.table) != source.table:
        source.traits = {}
    for field, value in values.items():
        setattr(source, field, value)
    validate(source, "kind", *values)
    if not is_redis:
        try:
            postgres.table_name(source.table)
            postgres.tls_options(urlsplit(url).query, may_name_file=actor.is_operator)
        except SourceError as error:
            raise Invalid(str(error)) from None
    if new:
        _carry_on_from_earlier(actor, source)
    source.due_at = timezone.now()
    source.verified_at = None
    source.pass_began_at = None
    save(source, by=actor)
    event = Event.SOURCE_CREATED if new else Event.SOURCE_CHANGED
    audit.record(event, actor=actor, target=source, origin=source.origin, paused=source.paused)


def _carry_on_from_earlier(actor: Actor, source: Source) -> None:
    """A store that was removed and is added again gets its old row, so that what we copied or erased is known again.

    Any other shares the salt of the tenant's last source, so that an erased row is known wherever it turns up.
    """
    earlier = actor.scoped(Source._base_manager.order_by("-pk"))
    removed = earlier.filter(kind=source.kind, removed_at__isnull=False).select_for_update(no_key=True)
    same = max(removed, key=lambda each: _likeness(each, source), default=None)
    if same and any(_likeness(same, source)):
        Turn.objects.filter(source=same, removed_at=same.removed_at).update(removed_at=None)
        source.pk = same.pk
        source.salt = same.salt
        source._state.adding = False
    else:
        source.salt = earlier.values_list("salt", flat=True).first() or source.salt


def _likeness(removed: Source, added: Source) -> tuple[bool, bool]:
    """For the same database and table: whether they have the same server, and whether they have the same name."""
    database = _database_of(added)
    is_redis = added.kind == Source.Kind.REDIS
    is_same_table = is_redis or postgres.table_name(removed.table) == postgres.table_name(added.table)
    if not is_same_table or removed.traits.get("database", database) != database:
        return False, False
    return _server_of(removed) == _server_of(added), removed.name == added.name


def _server_of(source: Source) -> tuple[str | None, int]:
    address = urlsplit(source.origin)
    return address.hostname, address.port or (6379 if source.kind == Source.Kind.REDIS else 5432)


def _database_of(source: Source) -> str:
    usual = "0" if source.kind == Source.Kind.REDIS else "postgres"
    return urlsplit(decrypt(source.encrypted_url)).path.strip("/") or usual


@transaction.atomic
def remove_source(*, actor: Actor, name: str) -> None:
    """Our copy stays. Erasure and retention no longer reach the store, until it is added again."""
    actor.require(Permission.CONFIGURE)
    source = one(actor.scoped(Source.objects.select_for_update(no_key=True)), name=name.strip().lower())
    with suppress(Unreadable):
        source.traits = {"database": _database_of(source)}
    source.removed_at = timezone.now()
    source.encrypted_url = ""
    save(source, by=actor)
    Turn.objects.filter(source=source, removed_at=None).update(removed_at=source.removed_at)
    audit.record(Event.SOURCE_REMOVED, actor=actor, target=source)


def check_source(*, actor: Actor, name: str) -> Source:
    """Connect and look at it. What is wrong, if anything, is in the `error` of the result."""
    actor.require(Permission.CONFIGURE)
    source = one(actor.scoped(Source.objects.all()), name=name.strip().lower())
    try:
        with open_source(source) as store:
            source.traits = store.traits()
            source.error = ""
    except SourceError as error:
        source.error = str(error)
    Source.objects.filter(pk=source.pk).update(traits=source.traits, error=source.error)
    return source


@transaction.atomic
def provision_source(*, actor: Actor, name: str, admin_url: str, again: bool = False) -> dict[str, str]:
    """Create a memory table in that database, and add it as a source. Returns what n8n's credential needs.

    `again` keeps a table that this tenant had under this name, and gives its role a new password.
    """
    require_operator(actor.user)
    require_live(actor.tenant_id)
    role = re.sub(r"[^a-z0-9]", "_", f"n8n_{actor.tenant.slug}_{name.lower()}")[:63]
    password = new_password()
    parts = urlsplit(admin_url)
    table = f"{role}.{postgres.DEFAULT_TABLE}"
    login = role + provisioning.pooler_suffix(admin_url)
    url = parts._replace(netloc=f"{login}:{password}@{parts.netloc.rpartition('@')[2]}").geturl()
    had = actor.scoped(Source._base_manager.filter(name=name.strip().lower(), table=table))
    if had.exists() != again:
        detail = "was never provisioned." if again else "was provisioned before. Add --again for a new password."
        raise Conflict("exists", f"The memory source {name} {detail}")
    is_new = not had.filter(removed_at=None).exists()
    save_source(actor=actor, name=name, new=is_new, url=url, kind=Source.Kind.POSTGRES, table=table)
    provisioning.provision(admin_url, role, password, again=again)
    where = {"host": parts.hostname or "", "port": str(parts.port or 5432), "database": parts.path[1:]}
    return where | {"user": login, "password": password, "table": table, "url": url}
