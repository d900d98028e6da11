"""A mail server's URL, for SMTP and IMAP alike."""

import ipaddress
import socket
from dataclasses import dataclass
from urllib.parse import quote, unquote, urlsplit

from supportdesk.core.lib.errors import Invalid

PORTS = {"smtp": 587, "smtps": 465, "imap": 143, "imaps": 993}
NO_STARTTLS = "starttls=off"


class LoginRefused(Exception):
    """The account needs an admin. Trying again at once would only get it locked."""


@dataclass(frozen=True, repr=False)
class Server:
    scheme: str
    host: str
    port: int
    user: str = ""
    password: str = ""
    folder: str = ""
    # For a relay on this machine with a certificate of its own making.
    skips_starttls: bool = False

    @classmethod
    def of(cls, url: str) -> "Server":
        parts = urlsplit(url)
        return cls(
            scheme=parts.scheme,
            host=parts.hostname or "",
            port=parts.port or PORTS[parts.scheme],
            user=unquote(parts.username or ""),
            password=unquote(parts.password or ""),
            folder=unquote(parts.path.strip("/")),
            skips_starttls=parts.query == NO_STARTTLS,
        )

    @property
    def url(self) -> str:
        if not self.host or any(sign in self.host for sign in "/@?# "):
            raise Invalid("host must be a name alone, such as mail.example.com.", field="host")
        login = f"{quote(self.user, safe='')}:{quote(self.password, safe='')}@" if self.user else ""
        host = f"[{self.host.strip('[]')}]" if self.host.count(":") > 1 else self.host
        folder = f"/{quote(self.folder)}" if self.folder else ""
        return f"{self.scheme}://{login}{host}:{self.port}{folder}{f'?{NO_STARTTLS}' if self.skips_starttls else ''}"

    @property
    def speaks_tls_at_once(self) -> bool:
        return self.scheme in ("smtps", "imaps")

    def wants_starttls(self, sock: socket.socket, *, is_offered: bool) -> bool:
        """Only on loopback may it do without."""
        if self.speaks_tls_at_once:
            return False
        on_loopback = ipaddress.ip_address(sock.getpeername()[0]).is_loopback
        return not on_loopback or (is_offered and not self.skips_starttls)


def with_login_encoded(url: str) -> str:
    """People paste a password as it is. All before the last @ of a mail server's URL is its login."""
    scheme, separator, rest = url.strip().partition("://")
    login, at, address = rest.rpartition("@")
    if scheme.lower() not in PORTS or not at:
        return url
    user, colon, password = login.partition(":")
    return f"{scheme}{separator}{quote(user, safe='%')}{colon}{quote(password, safe='%')}@{address}"
