"""API tokens. Only a hash is stored, so a token is shown once."""

import secrets
from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import validate
from supportdesk.core.lib.errors import Conflict, Invalid, Unauthenticated
from supportdesk.core.lib.text import one_line
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.tenants.access import Actor, Permission, one, save
from supportdesk.core.tenants.actions.rates import count_call
from supportdesk.core.tenants.actions.tenants import team_ids
from supportdesk.core.tenants.models import Scope, Token
from supportdesk.core.tenants.queries import token_with
from supportdesk.core.tenants.withdrawals import note_withdrawal

OVERLAP_HOURS = 24
MAX_OVERLAP_HOURS = 720
MAX_DAYS = 3650


@transaction.atomic
def create_token(
    *, actor: Actor, name: str, scopes: Sequence[str] = (), teams: Sequence[str] = (), days: int | None = None
) -> str:
    actor.require(Permission.CONFIGURE)
    if days is not None and not 1 <= days <= MAX_DAYS:
        raise Invalid(f"A token can last 1 to {MAX_DAYS} days.", field="days")
    lifetime = timedelta(days=days) if days else None
    return _issue(actor, one_line(name, 100), sorted(set(scopes)) or [Scope.DRAFT], team_ids(actor, teams), lifetime)


def _issue(actor: Actor, name: str, scopes: list[str], teams: list[int], lifetime: timedelta | None) -> str:
    token = Token(tenant=actor.tenant, name=name, scopes=scopes, team_ids=teams)
    secret = give_secret(token)
    token.expires_at = token.created_at + lifetime if lifetime else None
    validate(token, "name", "scopes")
    save(token, by=actor)
    audit.record(Event.TOKEN_CREATED, actor=actor, target=token, scopes=token.scopes, teams=token.team_ids)
    return secret


def give_secret(token: Token) -> str:
    """Returns it. The caller saves the token."""
    secret = f"sd_{secrets.token_urlsafe(32)}"
    token.prefix = secret[:9]
    token.fingerprint = fingerprint(secret)
    return secret


@transaction.atomic
def rotate_token(*, actor: Actor, token_id: int, hours: float = OVERLAP_HOURS) -> str:
    """Returns its successor. The old one works for `hours` more, unless it was to expire sooner."""
    actor.require(Permission.CONFIGURE)
    old = one(actor.scoped(Token.objects.select_for_update()), pk=token_id)
    now = timezone.now()
    if not 0 <= hours <= MAX_OVERLAP_HOURS:
        raise Invalid(f"The overlap can be 0 to {MAX_OVERLAP_HOURS} hours.", field="hours")
    if not old.works_at(now) or old.rotated_at:
        raise Conflict("token_ended", "This token has ended, or was rotated already. Create a new one.")
    lifetime = old.expires_at - old.created_at if old.expires_at else None
    secret = _issue(actor, old.name, old.scopes, old.team_ids, lifetime)
    note_withdrawal(old)
    old.rotated_at = now
    old.expires_at = min(filter(None, [old.expires_at, now + timedelta(hours=hours)]))
    save(old, by=actor)
    audit.record(Event.TOKEN_ROTATED, actor=actor, target=old, hours=hours)
    return secret


@transaction.atomic
def revoke_token(*, actor: Actor, token_id: int, is_listed: bool = False) -> None:
    """`is_listed` says that the erasure list has this already."""
    actor.require(Permission.CONFIGURE)
    token = one(actor.scoped(Token.objects.select_for_update()), pk=token_id)
    if token.revoked_at:
        return
    if not is_listed:
        note_withdrawal(token)
    token.revoked_at = timezone.now()
    save(token, by=actor)
    audit.record(Event.TOKEN_REVOKED, actor=actor, target=token)


def authenticate(secret: str) -> Actor:
    now = timezone.now()
    token = token_with(secret)
    if not token or not token.works_at(now):
        raise Unauthenticated("invalid_token", "This token is unknown, revoked or expired. Create a new one.")
    count_call(token, now)
    return Actor.token(token)
