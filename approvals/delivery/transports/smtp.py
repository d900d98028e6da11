"""SMTP, one step at a time, so that we know on which side of the hand-over a failure fell."""

import base64
import ipaddress
import re
import smtplib
import socket
from contextlib import closing, suppress
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from approvals.delivery.models import Channel
from approvals.delivery.transports import mail
from approvals.delivery.transports.base import Accepted, NoAnswer, Refused, Reply, Result, Transport, Unreachable
from supportdesk.core.lib.addresses import find_email
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.network import PROBE_TIMEOUT, Connection, is_lasting, tls
from supportdesk.core.lib.text import one_line
from supportdesk.core.lib.vault import Unreadable
from supportdesk.core.tenants.access import Actor
from supportdesk.core.webhooks.destinations import DEFAULT_TIMEOUT
from tickets.identity import Identity

# RFC 5321, 4.5.3.2.6: the server may still be accepting the message ten minutes after the final dot.
FINAL_TIMEOUT = 600
PORTS = {"smtp": 587, "smtps": 465}


class Unsuitable(Exception):
    """The server lacks something that this message needs."""


class _Client(smtplib.SMTP):
    def __init__(self, connection: Connection, url: SplitResult, domain: str) -> None:
        super().__init__(local_hostname=domain)
        self.connection = connection
        self.url = url
        self._host = url.hostname or ""

    def _get_socket(self, host: str, port: int, timeout: object) -> socket.socket:
        sock = self.connection.open(host, port)
        return tls().wrap_socket(sock, server_hostname=host) if self.url.scheme == "smtps" else sock


class Smtp(Transport):
    schemes = tuple(PORTS)
    url_example = "smtp://user:password@host:587, smtps://…"
    form_fields = ("from_address",)

    def send(self, channel: Channel, reply: Reply) -> Result:
        return _send(channel, reply)

    def probe(self, channel: Channel) -> str:
        """Connects and logs in."""
        url = urlsplit(channel.credentials().url)
        domain = mail.sender_of(channel.from_address).rpartition("@")[2]
        try:
            with (
                Connection(PROBE_TIMEOUT, channel.allow_private) as connection,
                closing(_Client(connection, url, domain)) as client,
            ):
                _greet(client, url)
        except (OSError, Unsuitable) as error:
            raise Unreachable(str(error)) from None
        return f"{channel.origin} answers."

    def recipient(self, given: Identity, known: Identity) -> str:
        return known.email

    def message_id(self, channel: Channel, delivery_id: str) -> str:
        return mail.message_id_for(delivery_id, channel.from_address)

    def clean(self, actor: Actor, channel: Channel, url: str, values: dict[str, Any]) -> dict[str, Any]:
        if values.get("dedupe_seconds", channel.dedupe_seconds):
            detail = "Mail servers don't deduplicate, so a mail channel can't declare that it does."
            raise Invalid(detail, field="dedupe_seconds")
        return values | {"from_address": _from_address(values.get("from_address") or channel.from_address, url, actor)}


def _send(channel: Channel, reply: Reply) -> Result:
    try:
        url = urlsplit(channel.credentials().url)
        message = mail.compose(reply, channel.from_address)
    except Unreadable as error:
        return Refused(str(error), permanent=False)
    except UnicodeError:
        return Refused("The recipient's domain isn't a valid domain name.", permanent=True)
    sender = mail.sender_of(channel.from_address)
    connection = Connection(channel.timeout or DEFAULT_TIMEOUT, channel.allow_private)
    with connection, closing(_Client(connection, url, sender.rpartition("@")[2])) as client:
        try:
            _greet(client, url)
            _address(client, sender, mail.wire_address(reply.recipient))
        except smtplib.SMTPResponseException as error:
            return Refused(_said(error.smtp_code, error.smtp_error), permanent=error.smtp_code >= 500)
        except Unsuitable as error:
            return Refused(str(error), permanent=True)
        except OSError as error:
            return Refused(f"Nothing was handed over: {connection.explain(error)}", permanent=is_lasting(error))
        connection.allow(channel.timeout or FINAL_TIMEOUT)
        return _hand_over(client, message)


def _from_address(given: str, url: str, actor: Actor) -> str:
    """Left out, it is the login if that is an address, or on the command line a stand-in for a local server."""
    parts = urlsplit(url)
    local = "support@localhost" if not actor.user and parts.hostname in ("localhost", "127.0.0.1", "::1") else ""
    address = one_line(given, 400) or find_email(unquote(parts.username or "")) or local
    if not find_email(address):
        raise Invalid("A mail channel needs a from address, such as help@acme.com.", field="from_address")
    try:
        mail.sender_of(address)
    except UnicodeError:
        raise Invalid("The from address doesn't have a valid domain name.", field="from_address") from None
    return address


def _greet(client: _Client, url: SplitResult) -> None:
    _expect(client.connect(url.hostname or "", url.port or PORTS[url.scheme]), 220)
    client.ehlo_or_helo_if_needed()
    if url.scheme == "smtp":
        on_loopback = client.sock and ipaddress.ip_address(client.sock.getpeername()[0]).is_loopback
        if client.has_extn("starttls") and not (on_loopback and url.query == "starttls=off"):
            client.starttls(context=tls())
            client.ehlo_or_helo_if_needed()
        elif not on_loopback:
            raise Unsuitable("The server doesn't offer STARTTLS, and mail is never sent in the clear.")
    if url.username:
        _log_in(client, unquote(url.username), unquote(url.password or ""))


def _log_in(client: _Client, user: str, password: str) -> None:
    """smtplib's own login takes only ASCII, where RFC 4616 allows UTF-8."""

    def encoded(text: str) -> str:
        return base64.b64encode(text.encode()).decode()

    offered = client.esmtp_features.get("auth", "").upper().split()
    if "PLAIN" in offered:
        _expect(client.docmd("AUTH", "PLAIN " + encoded(f"\0{user}\0{password}")), 235)
    elif "LOGIN" in offered:
        _expect(client.docmd("AUTH", "LOGIN"), 334)
        _expect(client.docmd(encoded(user)), 334)
        _expect(client.docmd(encoded(password)), 235)
    else:
        raise Unsuitable("The URL has a login, but the server offers neither AUTH PLAIN nor AUTH LOGIN.")


def _address(client: _Client, sender: str, recipient: str) -> None:
    option = ""
    if not (sender + recipient).isascii():
        if not client.has_extn("smtputf8"):
            raise Unsuitable("The address isn't ASCII, and the server doesn't offer SMTPUTF8.")
        option = " SMTPUTF8"
        client.command_encoding = "utf-8"
    _expect(client.docmd("MAIL", f"FROM:<{sender}>{option}"), 250)
    _expect(client.docmd("RCPT", f"TO:<{recipient}>"), 250, 251)
    _expect(client.docmd("DATA"), 354)


def _hand_over(client: _Client, message: bytes) -> Result:
    try:
        client.send(re.sub(rb"(?m)^\.", b"..", message) + b".\r\n")
        code, text = client.getreply()
    except OSError as error:
        return NoAnswer(f"No answer after the message was handed over: {client.connection.explain(error)}")
    with suppress(OSError):
        client.connection.allow(1)
        client.quit()
    if 200 <= code < 300:
        return Accepted(_said(code, text))
    if 400 <= code < 600:
        return Refused(_said(code, text), permanent=code >= 500)
    return NoAnswer(f"An unreadable answer after the message was handed over: {_said(code, text)}")


def _expect(answer: tuple[int, bytes], *codes: int) -> None:
    if answer[0] not in codes:
        raise smtplib.SMTPResponseException(*answer)


def _said(code: int, text: bytes | str) -> str:
    return f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"
