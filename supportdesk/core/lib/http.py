"""Outgoing HTTP. It follows no redirect, and tells "never sent" from "never answered"."""

import http.client
import json
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any
from urllib.parse import SplitResult, quote, urlsplit, urlunsplit

from supportdesk.core.lib.network import PROBE_TIMEOUT, Connection, is_lasting, tls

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

    @cached_property
    def fields(self) -> dict[str, Any]:
        """Of the JSON object that it holds, if any."""
        try:
            said = json.loads(self.body)
        except (ValueError, RecursionError):
            return {}
        if isinstance(said, list) and len(said) == 1:  # n8n's "All Incoming Items".
            said = said[0]
        return said if isinstance(said, dict) else {}


def post(url: str, body: bytes, headers: dict[str, str], *, timeout: float, allow_private: bool) -> Answer:
    parts = urlsplit(url)
    target = quote(urlunsplit(("", "", parts.path or "/", parts.query, "")), safe="%/:?=&@+,;!$'()*[]~")
    with Connection(timeout, allow_private) as connection, closing(_connect(connection, parts)) as client:
        try:
            client.request("POST", target, body, {"User-Agent": "supportdesk", "Connection": "close", **headers})
            with client.getresponse() as response:
                wait = _seconds(response.getheader("Retry-After", ""))
                content = response.read(MAX_ANSWER_BYTES)
                if response.length and len(content) < MAX_ANSWER_BYTES:
                    raise http.client.IncompleteRead(content)
                return Answer(response.status, content, wait)
        except (OSError, http.client.HTTPException) as error:
            raise NotAnswered(f"No answer: {connection.explain(error)}") from None


def probe(url: str, *, allow_private: bool) -> None:
    """Connect, and send nothing: any request might start a workflow."""
    with Connection(PROBE_TIMEOUT, allow_private) as connection:
        _connect(connection, urlsplit(url)).close()


def _connect(connection: Connection, parts: SplitResult) -> http.client.HTTPConnection:
    host = parts.hostname or ""
    usual = 443 if parts.scheme == "https" else 80
    client = http.client.HTTPConnection(host, parts.port or usual)
    client.default_port = usual
    try:
        sock = connection.open(host, client.port)
        client.sock = tls().wrap_socket(sock, server_hostname=host) if parts.scheme == "https" else sock
    except OSError as error:
        raise NotSent(f"Could not connect: {connection.explain(error)}", lasting=is_lasting(error)) from None
    return client


def _seconds(retry_after: str) -> float:
    """Retry-After is a number of seconds or a date (RFC 9110, 10.2.3)."""
    try:
        if retry_after.strip().isdecimal():
            return float(retry_after)
        return max(0, (parsedate_to_datetime(retry_after).replace(tzinfo=UTC) - datetime.now(UTC)).total_seconds())
    except (ValueError, OverflowError):
        return 0
