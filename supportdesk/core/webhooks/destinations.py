"""Saving a destination, and posting a signed webhook to one. Channels and event endpoints share both."""

import base64
import json
import math
import secrets
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from django.db import transaction
from django.utils import timezone
from standardwebhooks import Webhook

from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib import http, network
from supportdesk.core.lib.db import lock_names, validate
from supportdesk.core.lib.errors import Conflict, Invalid
from supportdesk.core.lib.text import canonical_name
from supportdesk.core.lib.vault import Unreadable, decrypt, encrypt
from supportdesk.core.tenants.access import Actor, Permission, one, save
from supportdesk.core.tenants.actions.tokens import MAX_OVERLAP_HOURS, OVERLAP_HOURS
from supportdesk.core.webhooks.models import Destination, Remote

MAX_OLD_SECRETS = 5
TOKEN_HEADER = "X-Supportdesk-Token"
DEFAULT_TIMEOUT = 30


def claim_name(actor: Actor, destination: Remote, name: str) -> None:
    model = type(destination)
    kind = destination._meta.verbose_name
    destination.tenant = actor.tenant
    destination.name = canonical_name(name, "name")
    lock_names(f"{kind} {actor.tenant_id} {destination.name}")
    if actor.scoped(model._default_manager.filter(name=destination.name)).exists():
        raise Conflict("exists", f"The {kind} {destination.name} already exists.", field="name")


def aim(actor: Actor, remote: Remote, url: str, *, schemes: tuple[str, ...]) -> None:
    parts = parse_url(url.strip(), schemes)
    remote.origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"
    remote.encrypted_url = encrypt(url.strip())
    remote.allow_private = actor.is_operator
    if not actor.is_operator:
        network.require_public(parts.hostname or "", field="url")


def point(actor: Actor, destination: Destination, url: str, *, schemes: tuple[str, ...]) -> None:
    before = destination.origin
    aim(actor, destination, url, schemes=schemes)
    if destination.origin != before:
        destination.encrypted_header_token = ""  # Or pointing it at one's own server would reveal the token.


def signing_secret_if_new(destination: Destination) -> str:
    """Gives it a signing secret if it has none, and then returns that to be shown once."""
    return "" if _has_signing_secret(destination) else _new_signing_secret(destination)


@transaction.atomic
def rotate_signing_secret(*, actor: Actor, model: type[Destination], name: str, hours: float = OVERLAP_HOURS) -> str:
    """Returns the new one. As Standard Webhooks has it, calls carry both signatures until the overlap ends."""
    actor.require(Permission.CONFIGURE)
    destination = one(actor.scoped(model._default_manager.select_for_update(no_key=True)), name=name.strip().lower())
    if not 0 <= hours <= MAX_OVERLAP_HOURS:
        raise Invalid(f"The overlap can be 0 to {MAX_OVERLAP_HOURS} hours.", field="hours")
    if not _has_signing_secret(destination):
        raise Conflict("no_secret", f"{destination} has no signing secret. Only a webhook has one.")
    # Whoever rotates twice may have lost the secret between, so the receiver may still have the one before that.
    newest = decrypt(destination.encrypted_signing_secret)
    still_valid = _signing_secrets(destination, newest, timezone.now())[:MAX_OLD_SECRETS]
    destination.encrypted_old_signing_secret = encrypt(" ".join(still_valid))
    destination.old_secret_until = timezone.now() + timedelta(hours=hours)
    secret = _new_signing_secret(destination)
    save(destination, by=actor)
    audit.record(Event.SECRET_ROTATED, actor=actor, target=destination, hours=hours)
    return secret


def _signing_secrets(destination: Destination, newest: str, now: datetime) -> list[str]:
    """The newest, and then the old ones whose overlap hasn't ended."""
    is_overlapping = destination.old_secret_until and now < destination.old_secret_until
    old = decrypt(destination.encrypted_old_signing_secret) if is_overlapping else ""
    return f"{newest} {old}".split()


def _new_signing_secret(destination: Destination) -> str:
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    destination.encrypted_signing_secret = encrypt(secret)
    return secret


def _has_signing_secret(destination: Destination) -> bool:
    try:
        return bool(destination.credentials().signing_secret)
    except Unreadable:
        destination.encrypted_signing_secret = ""
        destination.encrypted_old_signing_secret = ""
        destination.encrypted_header_token = ""
        return False


def parse_url(url: str, schemes: tuple[str, ...], *, field: str = "url") -> SplitResult:
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna")
        # Else a sign in a password has ended the login early, and part of it would pass for the host.
        is_whole = "#" not in url and (parts.scheme in ("http", "https") or "@" not in parts.path)
        fits = is_whole and host and parts.port != 0 and len(host) <= 253 and len(url) <= 2000
    except ValueError:
        fits = False
    if not fits or parts.scheme not in schemes or not url.isprintable() or " " in url:
        starts = " or ".join(f"{scheme}://" for scheme in schemes)
        raise Invalid(
            f"The URL must start with {starts} and name a host. Percent-encode signs in a password.", field=field
        )
    return parts


def store(actor: Actor, destination: Destination, *, header_token: str, values: dict[str, Any]) -> None:
    """An empty `header_token` leaves the stored one as it is."""
    header_token = header_token.strip()
    if header_token:
        if not (header_token.isascii() and header_token.isprintable() and len(header_token) <= 2000):
            raise Invalid("The header token must be at most 2,000 printable ASCII characters.", field="header_token")
        destination.encrypted_header_token = encrypt(header_token)
    for field, value in values.items():
        setattr(destination, field, value)
    validate(destination, *values)
    if destination.timeout and math.isnan(destination.timeout):
        raise Invalid("timeout must be a number.", field="timeout")
    save(destination, by=actor)


def post_signed(destination: Destination, message_id: str, payload: dict[str, Any]) -> http.Answer:
    """POST JSON, signed as in Standard Webhooks. The same id and payload always give the same body."""
    now = timezone.now()
    try:
        credentials = destination.credentials()
        signing_secrets = _signing_secrets(destination, credentials.signing_secret, now)
    except Unreadable as error:
        raise http.NotSent(str(error), lasting=False) from None
    body = json.dumps(payload, ensure_ascii=False, sort_keys=True)
    signatures = [Webhook(each).sign(message_id, now, body) for each in signing_secrets]
    headers = {
        "Content-Type": "application/json",
        "Idempotency-Key": message_id,
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }
    if credentials.header_token:
        headers[TOKEN_HEADER] = credentials.header_token
    parts = urlsplit(credentials.url)
    if parts.username:
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        headers["Authorization"] = "Basic " + base64.b64encode(login.encode()).decode()
    timeout = destination.timeout or DEFAULT_TIMEOUT
    return http.post(credentials.url, body.encode(), headers, timeout=timeout, allow_private=destination.allow_private)
