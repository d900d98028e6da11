"""A lead's say in the checks: which are serious, and which domains and phone numbers are the team's own."""

from collections.abc import Mapping

from django.db import transaction

from approvals.checks.kinds import FIXED
from supportdesk.core.lib.detectors import is_shared_by_strangers
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.actions.tenants import lock_tenant, store_settings

SEVERITIES = ("serious", "mild")


@transaction.atomic
def set_severities(*, actor: Actor, severities: Mapping[str, str]) -> None:
    """By code. An empty one goes back to what the check says itself."""
    actor.require_whole_tenant(Permission.SET_POLICY)
    for code, severity in severities.items():
        if code in FIXED or severity not in ("", *SEVERITIES):
            raise Invalid(f"The check {code} can't be made {severity or 'usual'}.")
    tenant = lock_tenant(actor)
    chosen = {code: severity for code, severity in {**tenant.check_severities, **severities}.items() if severity}
    store_settings(actor, tenant, {"check_severities": chosen})


@transaction.atomic
def mark_as_ours(*, actor: Actor, domain: str = "", phone: str = "") -> None:
    actor.require_whole_tenant(Permission.SET_POLICY)
    tenant = lock_tenant(actor)
    if domain and is_shared_by_strangers(domain):
        raise Invalid(f"Anyone can have a page under {domain}. Put the link itself into your policy.")
    added = {"domains": [*tenant.domains, domain]} if domain else {"phones": [*tenant.phones, phone]}
    store_settings(actor, tenant, added)


@transaction.atomic
def unmark_as_ours(*, actor: Actor, value: str) -> None:
    actor.require_whole_tenant(Permission.SET_POLICY)
    tenant = lock_tenant(actor)
    left = {name: [each for each in getattr(tenant, name) if each != value] for name in ("domains", "phones")}
    store_settings(actor, tenant, left)
