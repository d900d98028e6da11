"""Who is acting, and what they may do. Authority comes from a login or a token, never from a payload."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.db import DataError
from django.db.models import Model, QuerySet
from django.utils import timezone

from supportdesk.core.lib.errors import Forbidden, NotFound
from supportdesk.core.lib.rows import write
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

    def scoped(self, rows: QuerySet[M], *, team: str | None = None) -> QuerySet[M]:
        """The rows of this tenant and, given the path to their team, of this actor's teams."""
        rows = rows.filter(tenant_id=self.tenant_id)
        return rows.filter(**{f"{team}__in": self.team_ids}) if team and self.team_ids else rows


def one(rows: QuerySet[M], **lookup: Any) -> M:
    """A row by an id from outside. Given scoped rows, another tenant's looks exactly like a missing one."""
    try:
        return rows.get(**lookup)
    except (rows.model.DoesNotExist, ValidationError, ValueError, DataError):  # type: ignore[attr-defined]
        raise NotFound(str(rows.model._meta.verbose_name)) from None


def save(row: Model, *, by: Actor) -> None:
    """Save a row that keeps a change history, under this actor's name."""
    history = {"history_type": "+" if row._state.adding else "~", "history_date": timezone.now()}
    write(row, history | {"history_user_id": by.user and by.user.pk, "history_change_reason": by.name})
