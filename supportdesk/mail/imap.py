"""Reading a mailbox with the standard library's client, on our guarded socket."""

import imaplib
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import IO, Any, NamedTuple

from dateutil.parser import parse as parse_date
from django.conf import settings
from django.utils import dateformat, translation
from imap_tools.utils import encode_folder, quote

from supportdesk.core.lib.network import Connection, tls
from supportdesk.core.lib.text import one_line
from supportdesk.core.lib.vault import Unreadable, decrypt
from supportdesk.core.mailing import oauth
from supportdesk.core.mailing.servers import LoginRefused, Server
from supportdesk.core.tenants.copies import NOT_LIVE, is_copy
from supportdesk.mail.models import Inbox

# For each command.
TIMEOUT = 60
CHUNK = 4 * 2**20


class Trouble(Exception):
    """Why the mailbox can't be read, and what to check."""

    def __init__(self, detail: str, *, is_about_login: bool = False) -> None:
        super().__init__(one_line(detail, 500))
        self.is_about_login = is_about_login


class Listed(NamedTuple):
    uid: int
    size: int
    arrived_at: datetime
    is_read: bool


class _Client(imaplib.IMAP4):
    def __init__(self, connection: Connection, server: Server) -> None:
        self.connection = connection
        self.server = server
        super().__init__(server.host, server.port)

    def _create_socket(self, timeout: object) -> socket.socket:
        sock = self.connection.open(self.host, self.port)
        return tls().wrap_socket(sock, server_hostname=self.host) if self.server.speaks_tls_at_once else sock


class Mailbox:
    def __init__(self, client: _Client) -> None:
        self.client = client
        folder = client.server.folder or "INBOX"
        status, said = client.select(encode_folder(folder), readonly=True)  # type: ignore[arg-type]
        if status != "OK":
            raise Trouble(f"The folder {folder} can't be opened: {_text(said[0]).rstrip('.')}. Check its name.")
        self.count = int(said[0] or 0)
        self.uid_validity = int(client.response("UIDVALIDITY")[1][0] or 0)

    def _ask(self, command: str, *arguments: str) -> list[Any]:
        self.client.connection.allow(TIMEOUT)
        status, answer = self.client.uid(command, *arguments)
        if status != "OK":
            raise Trouble(f"The server refused to {command.lower()}: {_text(answer[0])}.")
        return list(filter(None, answer))

    def last_uid(self) -> int:
        return max(self._search("UID", "*"), default=0) if self.count else 0

    def uids_after(self, uid: int) -> list[int]:
        """`N:*` names the last mail even if it comes before N."""
        return [each for each in self._search("UID", f"{uid + 1}:*") if each > uid] if self.count else []

    def uids_since(self, day: datetime) -> list[int]:
        with translation.override(None):
            return self._search("SINCE", dateformat.format(day, "d-M-Y"))

    def _search(self, *keys: str) -> list[int]:
        return sorted(int(each) for line in self._ask("SEARCH", *keys) for each in line.split())

    def listing(self, uids: list[int]) -> list[Listed]:
        """Oldest first, without any that has been deleted since."""
        found = {}
        for start in range(0, len(uids), 500):
            batch = ",".join(map(str, uids[start : start + 500]))
            for line in map(_text, self._ask("FETCH", batch, "(UID RFC822.SIZE INTERNALDATE FLAGS)")):
                fields = dict(re.findall(r'(UID|RFC822\.SIZE|INTERNALDATE) "?(\d+(?=[ )])|[^"]+)', line))
                if len(fields) == 3:  # The server also tells us of other changes, such as flags.
                    uid = int(fields["UID"])
                    found[uid] = Listed(
                        uid, int(fields["RFC822.SIZE"]), parse_date(fields["INTERNALDATE"]), "\\Seen" in line
                    )
        return [found[uid] for uid in uids if uid in found]

    def download(self, mail: Listed, file: IO[bytes]) -> bool:
        """A large mail comes in pieces. Returns False if it has been deleted since it was listed."""
        for start in range(0, settings.MAX_POSTED_MAIL_BYTES, CHUNK):
            piece = f"<{start}.{CHUNK}>" if mail.size > CHUNK else ""
            answer = self._ask("FETCH", str(mail.uid), f"(BODY.PEEK[]{piece})")
            data = next((each[1] for each in answer if isinstance(each, tuple)), b"")
            file.write(data)
            if not piece or len(data) < CHUNK:
                break
        is_there = bool(file.tell())
        if not is_there and self.listing([mail.uid]) and mail.size:
            raise Trouble("The server lists a mail that it doesn't give out. We will ask again.")
        file.seek(0)
        return is_there


@contextmanager
def opened(inbox: Inbox, *, timeout: float = TIMEOUT) -> Iterator[Mailbox]:
    """Whatever goes wrong with the server, in the block too, is raised as `Trouble`."""
    if is_copy(inbox.tenant_id):
        raise Trouble(NOT_LIVE)
    with Connection(timeout, inbox.allow_private) as connection:
        client = None
        try:
            client = _Client(connection, Server.of(decrypt(inbox.encrypted_url)))
            _log_in(client, inbox)
            yield Mailbox(client)
            connection.allow(1)
            with suppress(OSError, imaplib.IMAP4.error):
                client.logout()
        except (LoginRefused, Unreadable) as error:
            raise Trouble(str(error), is_about_login=True) from None
        except (OSError, imaplib.IMAP4.error) as error:
            if not client and "unexpected response" in str(error):
                raise Trouble("What answers there is no IMAP server. Check the host and the port.") from None
            raise Trouble(f"The mailbox couldn't be read: {connection.explain(error)}") from None
        finally:
            if client:
                with suppress(OSError):
                    client.shutdown()


def _log_in(client: _Client, inbox: Inbox) -> None:
    server = client.server
    if server.wants_starttls(client.sock, is_offered="STARTTLS" in client.capabilities):
        if "STARTTLS" not in client.capabilities:
            raise Trouble("The server doesn't offer STARTTLS, and a login is never sent in the clear. Try port 993.")
        client.starttls(tls())
    try:
        if inbox.encrypted_oauth:
            _authenticate(client, "XOAUTH2", oauth.login_string(inbox, server.user))
        elif "AUTH=PLAIN" in client.capabilities or not (server.user + server.password).isascii():
            _authenticate(client, "PLAIN", f"\0{server.user}\0{server.password}")
        else:
            client.login(str(quote(server.user)), server.password)
    except imaplib.IMAP4.abort:
        raise
    except imaplib.IMAP4.error as error:
        if "[UNAVAILABLE]" in str(error):  # RFC 5530: it is the server that is in trouble.
            raise
        oauth.forget_token(inbox)
        what = (
            "the user, and that the OAuth client may read it" if inbox.encrypted_oauth else "the user and the password"
        )
        raise LoginRefused(f"The server refused the login: {_text(error.args[0]).rstrip('.')}. Check {what}.") from None


def _authenticate(client: _Client, mechanism: str, response: str) -> None:
    """A second challenge holds the reason for a refusal, and wants an empty answer."""
    responses = iter([response.encode()])
    client.authenticate(mechanism, lambda challenge: next(responses, b""))


def _text(said: object) -> str:
    return said.decode(errors="replace") if isinstance(said, bytes) else str(said)
