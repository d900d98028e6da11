"""The reads that nearly every request makes."""

from collections.abc import Collection

from supportdesk.core.lib.prepared import fetch, fetch_one
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.models import Membership, Team, Tenant, Token, User


def token_with(secret: str) -> Token | None:
    return fetch_one(Token, "fingerprint = %s", fingerprint(secret), joining=["tenant"])


def tenant_now(tenant_id: int) -> Tenant:
    [tenant] = fetch(Tenant, "id = %s", tenant_id)
    return tenant


def memberships_of(user: User) -> list[Membership]:
    memberships = fetch(Membership, "user_id = %s ORDER BY it.id", user.pk, joining=["tenant"])
    for membership in memberships:
        membership.user = user
    return memberships


def members_among(tenant_id: int, user_ids: Collection[int]) -> list[Membership]:
    where = "tenant_id = %s AND user_id = ANY(%s::bigint[])"
    return fetch(Membership, where, tenant_id, list(user_ids), joining=["user", "tenant"])


def team_called(actor: Actor, name: str) -> Team | None:
    return next(iter(actor.fetch(Team, "name = %s", name, team="id")), None)
