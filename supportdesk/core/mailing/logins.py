"""Storing a mail server's login on a channel or an inbox."""

from typing import Any
from urllib.parse import urlsplit

from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.vault import decrypt
from supportdesk.core.mailing.oauth import set_grant
from supportdesk.core.mailing.servers import PORTS, Server
from supportdesk.core.tenants.access import Actor


def set_login(actor: Actor, remote: Any, *, origin_before: str, oauth: dict[str, str] | None) -> None:
    """Call it once the URL is set. A token is sent only to the host that it was given for."""
    if urlsplit(remote.origin).hostname != urlsplit(origin_before).hostname:
        remote.encrypted_oauth = ""
    if oauth:
        set_grant(actor, remote, oauth)
    if urlsplit(remote.origin).scheme not in PORTS:
        remote.encrypted_oauth = ""
    if oauth and remote.encrypted_oauth and not Server.of(decrypt(remote.encrypted_url)).user:
        raise Invalid("user is needed to log in by OAuth. It is the mailbox's address.", field="user")
