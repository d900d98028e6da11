"""Tenants, their settings and their teams."""

import math
import re
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from django.db import transaction
from django.utils import timezone

from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib import n8n, network
from supportdesk.core.lib.addresses import clean_email, find_email, mailbox_of
from supportdesk.core.lib.db import lock_names, validate
from supportdesk.core.lib.errors import Conflict, Forbidden, Invalid
from supportdesk.core.lib.text import canonical_name, one_line
from supportdesk.core.tenants import hours
from supportdesk.core.tenants.access import Actor, Permission, save
from supportdesk.core.tenants.copies import require_live
from supportdesk.core.tenants.models import Membership, Role, Team, Tenant, User
from supportdesk.core.tenants.queries import team_called
from supportdesk.core.tenants.signals import approvals_may_have_lapsed

RETENTION = ("retention_days", "transcript_retention_days", "legal_hold")
SETTINGS = (
    *RETENTION,
    "name",
    "n8n_url",
    "hold_seconds",
    "approval_ttl_hours",
    "second_reviewer",
    "max_proposal_chars",
    "reply_target_minutes",
    "time_zone",
    "business_hours",
    "holidays",
    "standing_approvals",
    "domains",
    "phones",
    "own_addresses",
    "forbidden_phrases",
    "facts",
    "require_two_factor",
    "paused",
)
LISTS = ("business_hours", "holidays", "domains", "phones", "own_addresses", "forbidden_phrases")
OF_CHECKS = ("domains", "phones", "forbidden_phrases", "check_severities")
MAX_LIST = 500


def require_operator(user: User | None) -> None:
    """The command line, which has no user, counts as one."""
    if user and not user.is_superuser:
        raise Forbidden("forbidden", "Only an operator, who runs the installation, can do this.")


@transaction.atomic
def create_tenant(*, operator: User | None, slug: str, name: str = "") -> Tenant:
    """`operator` becomes its first admin. It is None on the command line."""
    require_operator(operator)
    tenant = Tenant(slug=slug.strip().lower(), name=one_line(name or slug, 100))
    validate(tenant, "slug", "name")
    lock_names(f"tenant {tenant.slug}")
    if Tenant.objects.filter(slug=tenant.slug).exists():
        raise Conflict("exists", f"There is already a tenant called {tenant.slug}.", field="slug")
    membership = Membership(tenant=tenant, user=operator, role=Role.ADMIN) if operator else None
    actor = Actor.member(membership) if membership else Actor.command_line(tenant)
    save(tenant, by=actor)
    audit.record(Event.TENANT_CREATED, actor=actor, target=tenant)
    if membership:
        save(membership, by=actor)
        audit.record(Event.MEMBER_ADDED, actor=actor, target=membership, user=actor.id, role=Role.ADMIN, teams=[])
    return tenant


@transaction.atomic
def change_settings(*, actor: Actor, values: dict[str, Any]) -> Tenant:
    # Whoever answers for deliveries may stop them, if they answer for every team's.
    only_pausing = set(values) == {"paused"} and not actor.team_ids
    actor.require(Permission.RESOLVE if only_pausing else Permission.CONFIGURE)
    unknown = sorted(set(values) - set(SETTINGS))
    if unknown:
        raise Invalid(f"There is no setting called {unknown[0]}. Choose from {', '.join(SETTINGS)}.")
    return store_settings(actor, lock_tenant(actor), values)


def lock_tenant(actor: Actor) -> Tenant:
    return Tenant.objects.select_for_update(no_key=True).get(pk=actor.tenant_id)


def store_settings(actor: Actor, tenant: Tenant, values: dict[str, Any]) -> Tenant:
    """The tenant is locked, and the caller has made sure that the actor may change these."""
    if values.get("paused") is False:
        require_live(tenant.pk)
    if "n8n_url" in values:
        values = values | _n8n_settings(actor, tenant, values["n8n_url"])
    before = {key: getattr(tenant, key) for key in values}
    for key, value in values.items():
        setattr(tenant, key, value)
    for name in LISTS:
        if len(getattr(tenant, name)) > MAX_LIST:
            raise Invalid(f"{name} can have {MAX_LIST} entries.", field=name)
    tenant.domains = list(dict.fromkeys(map(_domain, tenant.domains)))
    tenant.phones = list(dict.fromkeys(map(_phone, tenant.phones)))
    own = (mailbox_of(clean_email(each, "own_addresses")) for each in tenant.own_addresses)
    tenant.own_addresses = list(dict.fromkeys(own))
    tenant.time_zone = hours.clean_zone(tenant.time_zone)
    tenant.business_hours = list(dict.fromkeys(map(hours.clean_hours, tenant.business_hours)))
    tenant.holidays = list(dict.fromkeys(map(hours.clean_holiday, tenant.holidays)))
    validate(tenant, *values)
    if math.isnan(tenant.approval_ttl_hours):
        raise Invalid("approval_ttl_hours must be a number.", field="approval_ttl_hours")
    if values.get("facts") and not find_spec("fastembed"):
        raise Invalid(
            "Facts need the `facts` extra. In the checkout, run `pip install '.[facts]'`.",
            "extra_missing",
            field="facts",
        )
    changed = {key: getattr(tenant, key) for key in values if getattr(tenant, key) != before[key]}
    if changed.keys() & OF_CHECKS:
        tenant.checks_changed_at = timezone.now()
    if changed:
        save(tenant, by=actor)
        audit.record(Event.TENANT_CHANGED, actor=actor, target=tenant, **changed)
    if changed.keys() & {"second_reviewer", "standing_approvals"}:
        approvals_may_have_lapsed.send(Tenant, tenant_id=tenant.pk)
    return tenant


def add_own_address(actor: Actor, text: str) -> None:
    """For a channel's From, and for an inbox's login if that is an address."""
    address = find_email(text)
    tenant = lock_tenant(actor)
    if address and not tenant.is_own_address(address):
        change_settings(actor=actor, values={"own_addresses": [*tenant.own_addresses, address]})


def _n8n_settings(actor: Actor, tenant: Tenant, typed: str) -> dict[str, object]:
    address = n8n.clean_address(typed, "n8n_url") if typed.strip() else ""
    if address == tenant.n8n_url and not actor.is_operator:
        return {"n8n_url": address}
    if address and not actor.is_operator:
        network.require_public(urlsplit(address).hostname or "", field="n8n_url")
    return {"n8n_url": address, "n8n_may_be_private": actor.is_operator}


def _phone(text: str) -> str:
    phone = " ".join(text.split())
    if not re.fullmatch(r"[+(]*(?:\d[ ()./\u2011-]*){7,17}", phone):
        raise Invalid(f"phones: {text!r} isn't a phone number, such as +44 20 7946 0958.", field="phones")
    return phone


def _domain(text: str) -> str:
    """`https://Acme.com/help`, `*.acme.com` and `@acme.com` all mean acme.com."""
    domain = re.sub(r"^\w+://|^\*?[.@]", "", text.strip().lower()).partition("/")[0]
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)+", domain):
        raise Invalid(f"domains: {text!r} isn't a domain, such as acme.com.", field="domains")
    return domain


@transaction.atomic
def add_team(*, actor: Actor, name: str) -> Team:
    actor.require(Permission.CONFIGURE)
    return team_named(actor, name)


def team_named(actor: Actor, name: str) -> Team:
    """A team comes into being when it is first named, by someone who isn't limited to teams."""
    name = canonical_name(name, "team")
    team = team_called(actor, name)
    if team:
        return team
    if actor.team_ids:
        raise Forbidden("team_not_allowed", f"Your access is limited to teams, and {name!r} isn't one of them.")
    team, created = Team.objects.get_or_create(tenant=actor.tenant, name=name)
    if created:
        audit.record(Event.TEAM_CREATED, actor=actor, target=team)
    return team


def team_ids(actor: Actor, names: Iterable[str]) -> list[int]:
    return sorted({team_named(actor, name).pk for name in names})
