"""Who is acting, and what they may do. Authority comes from a login or a token, never from a payload."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

from django.core.exceptions import ValidationError
from django.db import DataError
from django.db.models import Model, QuerySet

from supportdesk.core.lib.errors import Forbidden, NotFound
from supportdesk.core.lib.prepared import fetch, store
from supportdesk.core.tenants.models import Membership, Role, Scope, Tenant, Token, User

M = TypeVar("M", bound=Model)


class Permission(StrEnum):
    READ = "read tickets"
    READ_DELIVERIES = "read deliveries"
    READ_POLICIES = "read policies"
    PROPOSE = "post tickets and proposals"
    REMEMBER = "use the agent's memory"
    WRITE = "write replies and notes"
    REVIEW = "decide on drafts and tickets"
    ADDRESS = "change a ticket's customer or address"
    DELIVER = "release replies and report receipts"
    RESOLVE = "resolve deliveries"
    SET_POLICY = "change policies"
    LINK = "link conversations and attach sessions"
    MERGE = "merge or split customers"
    AUDIT = "read transcripts and the audit trail"
    ERASE = "erase customers or hold their records"
    CONFIGURE = "change the set-up"


P = Permission
_READER = frozenset({P.READ, P.READ_DELIVERIES, P.READ_POLICIES})
_DRAFTER = _READER | {P.WRITE}
_REVIEWER = _DRAFTER | {P.REVIEW, P.ADDRESS}
_LEAD = _REVIEWER | {P.RESOLVE, P.SET_POLICY, P.AUDIT, P.REMEMBER, P.LINK, P.MERGE, P.ERASE}
ROLES: dict[str, frozenset[Permission]] = {
    Role.DRAFTER: _DRAFTER,
    Role.REVIEWER: _REVIEWER,
    Role.LEAD: _LEAD,
    Role.ADMIN: _LEAD | {P.CONFIGURE},
    Role.AUDITOR: _READER | {P.AUDIT},
}
# No scope holds REVIEW: a token never approves.
SCOPES: dict[str, frozenset[Permission]] = {
    Scope.DRAFT: _READER | {P.PROPOSE, P.REMEMBER},
    Scope.DELIVER: frozenset({P.READ_DELIVERIES, P.DELIVER}),
    Scope.AUDIT: frozenset({P.AUDIT}),
    Scope.MANAGE: frozenset({P.READ_POLICIES, P.SET_POLICY, P.ADDRESS}),
}


def roles_with(permission: Permission) -> list[str]:
    return [role for role, granted in ROLES.items() if permission in granted]


@dataclass(frozen=True)
class Actor:
    tenant: Tenant
    kind: str
    name: str
    permissions: frozenset[Permission]
    id: int = 0  # Of the user or token.
    team_ids: tuple[int, ...] = ()
    role: str = ""
    user: User | None = None
    is_operator: bool = False

    @classmethod
    def member(cls, membership: Membership) -> "Actor":
        user = membership.user
        return cls(
            tenant=membership.tenant,
            kind="user",
            name=user.email,
            permissions=ROLES[membership.role] if user.is_active else frozenset(),
            id=user.pk,
            team_ids=tuple(membership.team_ids),
            role=membership.role,
            user=user,
            is_operator=user.is_superuser,
        )

    @classmethod
    def token(cls, token: Token) -> "Actor":
        permissions = frozenset().union(*(SCOPES[scope] for scope in token.scopes))
        return cls(token.tenant, "token", token.name, permissions, id=token.pk, team_ids=tuple(token.team_ids))

    @classmethod
    def command_line(cls, tenant: Tenant) -> "Actor":
        return cls(tenant, "command", "command line", frozenset(Permission) - {P.REVIEW}, is_operator=True)

    @classmethod
    def worker(cls, tenant: Tenant) -> "Actor":
        return cls(tenant, "worker", "supportdesk", _READER)

    @property
    def tenant_id(self) -> int:
        return self.tenant.pk

    @property
    def can(self) -> dict[str, bool]:
        """For templates: `actor.can.REVIEW`."""
        return {permission.name: True for permission in self.permissions}

    def require(self, permission: Permission) -> None:
        if permission in self.permissions:
            return
        if self.kind != "token":
            raise Forbidden("forbidden", f"Your role doesn't let you {permission}.")
        scopes = " or ".join(f"`{scope}`" for scope, granted in SCOPES.items() if permission in granted)
        fix = f"Use one with the {scopes} scope." if scopes else "Only a person can."
        raise Forbidden("missing_scope", f"This token can't {permission}. {fix}")

    def require_whole_tenant(self, permission: Permission) -> None:
        self.require(permission)
        if self.team_ids:
            raise Forbidden("forbidden", "This concerns every team, and your access is limited to some.")

    def reaches(self, team_id: int | None) -> bool:
        return not self.team_ids or team_id in self.team_ids

    def may(self, permission: Permission, team_id: int | None) -> bool:
        return permission in self.permissions and self.reaches(team_id)

    def limits(self, team: str | None) -> dict[str, list[int]]:
        """The one statement of what this actor may reach: for the tenant and the team, the values that are allowed."""
        limits = {"tenant_id": [self.tenant_id]}
        if team and self.team_ids:
            limits[team] = list(self.team_ids)
        return limits

    def scoped(self, rows: QuerySet[M], *, team: str | None = None) -> QuerySet[M]:
        """The rows of this tenant and, given the path to their team, of this actor's teams."""
        return rows.filter(**{f"{field}__in": allowed for field, allowed in self.limits(team).items()})

    def fetch(
        self, model: type[M], where: str, *params: object, team: str | None = None, joining: Sequence[str] = ()
    ) -> list[M]:
        """The same by a prepared statement. `team` is a path as for `scoped`, through a key that is in `joining`."""
        conditions = []
        values = []
        for field, allowed in self.limits(team).items():
            column = field.replace("__", ".") if "__" in field else f"it.{field}"
            conditions.append(f"{column} IN ({', '.join(['%s'] * len(allowed))})")
            values += allowed
        return fetch(model, " AND ".join([*conditions, where]), *values, *params, joining=joining)


def one(rows: QuerySet[M], **lookup: object) -> M:
    """A row by an id from outside. Given scoped rows, another tenant's looks exactly like a missing one."""
    try:
        return rows.get(**lookup)
    except (rows.model.DoesNotExist, ValidationError, ValueError, DataError):  # type: ignore[attr-defined]
        raise NotFound(str(rows.model._meta.verbose_name)) from None


def save(row: Model, *others: Model, by: Actor) -> None:
    """Save a row that keeps a change history, under this actor's name, and any others in the same statement."""
    sign(row, by=by)
    store(row, *others)


def sign(row: Model, *, by: Actor) -> None:
    """Tell django-simple-history who makes the next change to this row."""
    vars(row).update(_history_user=by.user, _change_reason=by.name)
