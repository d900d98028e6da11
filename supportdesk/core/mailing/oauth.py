"""Logging in to a mail server by OAuth 2 (XOAUTH2), with a refresh token or else as the application itself."""

import json
import secrets
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any
from urllib.parse import urlencode, urlsplit

from django.db import connection, transaction

from supportdesk.core.lib import http, network
from supportdesk.core.lib.db import lock_names
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.text import one_line
from supportdesk.core.lib.vault import Unreadable, decrypt, encrypt
from supportdesk.core.mailing.servers import LoginRefused
from supportdesk.core.tenants.access import Actor
from supportdesk.core.webhooks.destinations import parse_url

FIELDS = ("token_url", "client_id", "client_secret", "refresh_token", "scope")
SECRETS = ("client_secret", "refresh_token")
TIMEOUT = 15
# A token is given up this many seconds before it expires.
MARGIN = 60
# By the id of their grant: each token, and when it expires. They are never stored.
_tokens: dict[str, tuple[str, float]] = {}


@dataclass(frozen=True, repr=False)
class Grant:
    token_url: str = ""
    client_id: str = ""
    client_secret: str = ""
    refresh_token: str = ""
    scope: str = ""
    allow_private: bool = False
    # New each time that an admin saves it.
    id: str = ""


def grant_of(remote: Any) -> Grant | None:
    """`remote` is a channel or an inbox."""
    return Grant(**json.loads(decrypt(remote.encrypted_oauth))) if remote.encrypted_oauth else None


def is_same_grant(remote: Any, other: Any) -> bool:
    """A new refresh token doesn't make it another, but an admin's change does."""
    with suppress(Unreadable):
        ids = [getattr(grant_of(each), "id", None) for each in (remote, other) if each]
        return len(ids) == 2 and ids[0] == ids[1]
    return True


def set_grant(actor: Actor, remote: Any, given: dict[str, str]) -> None:
    """What isn't given stays. An empty `token_url` ends the use of OAuth."""
    grant = Grant()
    with suppress(Unreadable):
        grant = grant_of(remote) or grant
    values = {name: text.strip() for name, text in given.items() if text.strip() or name not in SECRETS}
    if values.get("token_url", grant.token_url) != grant.token_url:
        # The secrets are forgotten, or naming one's own server would reveal them.
        grant = replace(grant, client_secret="", refresh_token="", allow_private=actor.is_operator)
    grant = replace(grant, **values, id=secrets.token_hex(16))  # type: ignore[arg-type]
    if not grant.token_url and any(values.values()):
        raise Invalid("token_url is needed to log in by OAuth.", field="token_url")
    if grant.token_url:
        _check(grant)
    remote.encrypted_oauth = encrypt(json.dumps(asdict(grant))) if grant.token_url else ""


def _check(grant: Grant) -> None:
    parts = parse_url(grant.token_url, ("https", "http"), field="token_url")
    if parts.scheme == "http" and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
        raise Invalid("token_url must start with https://, since it is sent a secret.", field="token_url")
    if not grant.allow_private:
        network.require_public(urlsplit(grant.token_url).hostname or "", field="token_url")
    if not grant.client_id:
        raise Invalid("client_id is needed to log in by OAuth.", field="client_id")
    if not (grant.client_secret or grant.refresh_token):
        raise Invalid("client_secret or a refresh token is needed to log in by OAuth.", field="client_secret")


def login_string(remote: Any, user: str) -> str:
    """For XOAUTH2, before base64. Raises `LoginRefused`, or `OSError` where waiting may help."""
    grant = grant_of(remote)
    assert grant
    if not _is_fresh(grant):
        was_connected = connection.connection is not None
        try:
            _renew(remote, grant)
        finally:
            if not was_connected:
                connection.close()  # A sending thread has a connection for this alone.
    return f"user={user}\x01auth=Bearer {_tokens[grant.id][0]}\x01\x01"


def forget_token(remote: Any) -> None:
    """The server didn't take it."""
    grant = grant_of(remote)
    if grant and grant.id in _tokens:
        _tokens[grant.id] = (_tokens[grant.id][0], 0)


def _is_fresh(grant: Grant) -> bool:
    return grant.id in _tokens and _tokens[grant.id][1] > time.monotonic()


@transaction.atomic
def _renew(remote: Any, grant: Grant) -> None:
    """An answer may replace the refresh token, so workers take turns, and each starts from the stored one."""
    lock_names(f"oauth {grant.id}")
    if _is_fresh(grant):
        return
    row = type(remote).objects.filter(pk=remote.pk)
    stored = row.first() or remote
    latest = grant_of(stored)
    grant = latest if latest and latest.id == grant.id else grant
    answer = _ask(grant)
    if grant is latest and grant.refresh_token and answer.get("refresh_token"):
        renewed = encrypt(json.dumps(asdict(replace(grant, refresh_token=str(answer["refresh_token"])))))
        row.filter(encrypted_oauth=stored.encrypted_oauth).update(encrypted_oauth=renewed)
    seconds = str(answer.get("expires_in", ""))
    _tokens[grant.id] = (
        str(answer["access_token"]),
        time.monotonic() - MARGIN + (int(seconds) if seconds.isdecimal() else 300),
    )


def _ask(grant: Grant) -> dict[str, Any]:
    """RFC 6749, sections 4.4 and 6."""
    form = {name: getattr(grant, name) for name in FIELDS if name != "token_url" and getattr(grant, name)}
    form["grant_type"] = "refresh_token" if grant.refresh_token else "client_credentials"
    headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
    try:
        answer = http.post(
            grant.token_url, urlencode(form).encode(), headers, timeout=TIMEOUT, allow_private=grant.allow_private
        )
    except (http.NotSent, http.NotAnswered) as error:
        raise OSError(f"The OAuth token endpoint failed. {error}") from None
    if answer.status == 200 and answer.fields.get("access_token"):
        return answer.fields
    error_code = one_line(str(answer.fields.get("error", "")), 60)
    said = f"The OAuth token endpoint answered HTTP {answer.status} {error_code}".strip()
    if answer.status >= 500 or answer.status in (408, 429):
        raise OSError(f"{said}.")
    raise LoginRefused(f"{said}. Check its URL, the client's id and secret, and the refresh token.")
