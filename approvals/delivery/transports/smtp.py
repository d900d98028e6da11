"""SMTP, one step at a time, so that we know on which side of the hand-over a failure fell."""

import base64
import ipaddress
import re
import smtplib
import socket
from contextlib import closing, suppress
from urllib.parse import SplitResult, unquote, urlsplit

from approvals.delivery.models import Channel
from approvals.delivery.transports import mail
from approvals.delivery.transports.base import Accepted, NoAnswer, Refused, Reply, Result
from supportdesk.core.lib.network import PROBE_TIMEOUT, Line, is_lasting, tls
from supportdesk.core.lib.vault import Unreadable
from supportdesk.core.webhooks.destinations import DEFAULT_TIMEOUT

# RFC 5321, 4.5.3.2.6: the server may still be accepting the message ten minutes after the final dot.
FINAL_TIMEOUT = 600
PORTS = {"smtp": 587, "smtps": 465}


class Unsuitable(Exception):
    """The server lacks something that this message needs."""


class _Client(smtplib.SMTP):
    def __init__(self, line: Line, url: SplitResult, domain: str) -> None:
        super().__init__(local_hostname=domain)
        self.line, self.url, self._host = line, url, url.hostname or ""

    def _get_socket(self, host: str, port: int, timeout: object) -> socket.socket:
        sock = self.line.open(host, port)
        return tls().wrap_socket(sock, server_hostname=host) if self.url.scheme == "smtps" else sock


def send(channel: Channel, reply: Reply) -> Result:
    try:
        url = urlsplit(channel.credentials().url)
        message = mail.compose(reply, channel.from_address)
    except Unreadable as error:
        return Refused(str(error), permanent=False)
    except UnicodeError:
        return Refused("The recipient's domain isn't a valid domain name.", permanent=True)
    sender = mail.sender_of(channel.from_address)
    line = Line(channel.timeout or DEFAULT_TIMEOUT, channel.allow_private)
    with line, closing(_Client(line, url, sender.rpartition("@")[2])) as client:
        try:
            _greet(client, url)
            _address(client, sender, mail.wire_address(reply.recipient))
        except smtplib.SMTPResponseException as error:
            return Refused(_said(error.smtp_code, error.smtp_error), permanent=error.smtp_code >= 500)
        except Unsuitable as error:
            return Refused(str(error), permanent=True)
        except OSError as error:
            return Refused(f"Nothing was handed over: {line.explain(error)}", permanent=is_lasting(error))
        line.allow(channel.timeout or FINAL_TIMEOUT)
        return _hand_over(client, message)


def probe(channel: Channel) -> None:
    """Connect and log in, and send nothing. Raises what went wrong."""
    url, line = urlsplit(channel.credentials().url), Line(PROBE_TIMEOUT, channel.allow_private)
    with line, closing(_Client(line, url, mail.sender_of(channel.from_address).rpartition("@")[2])) as client:
        _greet(client, url)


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
        option, client.command_encoding = " SMTPUTF8", "utf-8"
    _expect(client.docmd("MAIL", f"FROM:<{sender}>{option}"), 250)
    _expect(client.docmd("RCPT", f"TO:<{recipient}>"), 250, 251)
    _expect(client.docmd("DATA"), 354)


def _hand_over(client: _Client, message: bytes) -> Result:
    try:
        client.send(re.sub(rb"(?m)^\.", b"..", message) + b".\r\n")
        code, text = client.getreply()
    except OSError as error:
        return NoAnswer(f"No answer after the message was handed over: {client.line.explain(error)}")
    with suppress(OSError):
        client.line.allow(1)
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
