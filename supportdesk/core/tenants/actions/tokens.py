"""API tokens. Only a hash is stored, so a token is shown once."""

import secrets
from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import validate
from supportdesk.core.lib.errors import Invalid, Unauthenticated
from supportdesk.core.lib.text import one_line
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.tenants.access import Actor, Permission, one, save
from supportdesk.core.tenants.actions.tenants import team_ids
from supportdesk.core.tenants.models import Scope, Token

LAST_USE_PRECISION = timedelta(minutes=1)
MAX_DAYS = 3650


@transaction.atomic
def create_token(
    *, actor: Actor, name: str, scopes: Sequence[str] = (), teams: Sequence[str] = (), days: int | None = None
) -> str:
    actor.require(Permission.CONFIGURE)
    if days is not None and not 1 <= days <= MAX_DAYS:
        raise Invalid(f"A token can last 1 to {MAX_DAYS} days.")
    secret = f"sd_{secrets.token_urlsafe(32)}"
    token = Token(
        tenant=actor.tenant,
        name=one_line(name, 100),
        prefix=secret[:9],
        fingerprint=fingerprint(secret),
        scopes=sorted(set(scopes)) or [Scope.DRAFT],
        team_ids=team_ids(actor, teams),
        expires_at=timezone.now() + timedelta(days=days) if days else None,
    )
    validate(token, "name", "scopes")
    save(token, by=actor)
    audit.record(Event.TOKEN_CREATED, actor=actor, target=token, scopes=token.scopes, teams=token.team_ids)
    return secret


@transaction.atomic
def revoke_token(*, actor: Actor, token_id: int) -> None:
    actor.require(Permission.CONFIGURE)
    token = one(actor.scoped(Token.objects.select_for_update()), pk=token_id)
    if not token.revoked_at:
        token.revoked_at = timezone.now()
        save(token, by=actor)
        audit.record(Event.TOKEN_REVOKED, actor=actor, target=token)


def authenticate(secret: str) -> Actor:
    now = timezone.now()
    token = Token.objects.select_related("tenant").filter(fingerprint=fingerprint(secret)).first()
    if not token or not token.works_at(now):
        raise Unauthenticated("invalid_token", "This token is unknown, revoked or expired. Create a new one.")
    if not token.last_used_at or now - token.last_used_at > LAST_USE_PRECISION:
        Token.objects.filter(pk=token.pk).update(last_used_at=now)
    return Actor.token(token)
