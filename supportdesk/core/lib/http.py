"""Outgoing HTTP. It follows no redirect, and tells "never sent" from "never answered"."""

import http.client
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.parse import SplitResult, quote, urlsplit, urlunsplit

from supportdesk.core.lib.network import PROBE_TIMEOUT, Line, is_lasting, tls

MAX_ANSWER_BYTES = 65_536


class NotSent(Exception):
    """No byte of the request left."""

    def __init__(self, reason: str, *, lasting: bool) -> None:
        super().__init__(reason)
        self.lasting = lasting


class NotAnswered(Exception):
    """The request left, at least in part, and no whole answer came back."""


@dataclass(frozen=True)
class Answer:
    status: int
    body: bytes
    retry_after: float


def post(url: str, body: bytes, headers: dict[str, str], *, timeout: float, allow_private: bool) -> Answer:
    parts = urlsplit(url)
    target = quote(urlunsplit(("", "", parts.path or "/", parts.query, "")), safe="%/:?=&@+,;!$'()*[]~")
    with Line(timeout, allow_private) as line, closing(_connect(line, parts)) as connection:
        try:
            connection.request("POST", target, body, {"User-Agent": "supportdesk", "Connection": "close", **headers})
            with connection.getresponse() as response:
                wait = _seconds(response.getheader("Retry-After", ""))
                content = response.read(MAX_ANSWER_BYTES)
                if response.length and len(content) < MAX_ANSWER_BYTES:
                    raise http.client.IncompleteRead(content)
                return Answer(response.status, content, wait)
        except (OSError, http.client.HTTPException) as error:
            raise NotAnswered(f"No answer: {line.explain(error)}") from None


def probe(url: str, *, allow_private: bool) -> None:
    """Connect, and send nothing: any request might start a workflow."""
    with Line(PROBE_TIMEOUT, allow_private) as line:
        _connect(line, urlsplit(url)).close()


def _connect(line: Line, parts: SplitResult) -> http.client.HTTPConnection:
    host, usual = parts.hostname or "", 443 if parts.scheme == "https" else 80
    connection = http.client.HTTPConnection(host, parts.port or usual)
    connection.default_port = usual
    try:
        sock = line.open(host, connection.port)
        connection.sock = tls().wrap_socket(sock, server_hostname=host) if parts.scheme == "https" else sock
    except OSError as error:
        raise NotSent(f"Could not connect: {line.explain(error)}", lasting=is_lasting(error)) from None
    return connection


def _seconds(retry_after: str) -> float:
    """Retry-After is a number of seconds or a date (RFC 9110, 10.2.3)."""
    try:
        if retry_after.strip().isdecimal():
            return float(retry_after)
        return max(0, (parsedate_to_datetime(retry_after).replace(tzinfo=UTC) - datetime.now(UTC)).total_seconds())
    except (ValueError, OverflowError):
        return 0
