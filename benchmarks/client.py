"""An HTTP client that takes little of the processor, which it shares with the servers."""

import json
import re
import socket
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import urlencode

CONNECTIONS = 8


class Connection:
    """One connection, opened again whenever the server closes it."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.stream = None

    def send(self, request: bytes) -> bytes:
        if not self.stream:
            with socket.create_connection(("127.0.0.1", self.port)) as sock:
                self.stream = sock.makefile("rwb")
        self.stream.write(request)
        self.stream.flush()
        head = b"".join(iter(lambda: self.stream.readline().lower() or b"\r\n", b"\r\n"))
        length = re.search(rb"content-length: (\d+)", head)
        body = self.stream.read(int(length[1]) if length else -1)
        if b"connection: close" in head or not length:
            self.stream.close()
            self.stream = None
        # A redirect answers a form. Anywhere else it would be timed in place of the page.
        answers_a_form = request.startswith(b"POST") and head[9:12] == b"302" and b"/login/" not in head
        assert head[9:10] == b"2" or answers_a_form, (request[:90], head, body[:300])
        return body


class Client:
    def __init__(self, port: int, headers: dict[str, str]) -> None:
        self.port = port
        self.headers = {"Host": "127.0.0.1"} | headers

    def request(self, path: str, body: Any = None, *, form: Any = None, **more: str) -> bytes:
        content = (urlencode(form) if form else json.dumps(body) if body else "").encode()
        kind = "application/x-www-form-urlencoded" if form else "application/json"
        headers = self.headers | {"Content-Type": kind, "Content-Length": str(len(content))} | more
        lines = [
            f"{'POST' if content else 'GET'} {path} HTTP/1.1",
            *(f"{name}: {each}" for name, each in headers.items()),
        ]
        return "\r\n".join([*lines, "", ""]).encode() + content

    def call(self, path: str, body: Any = None, **options: Any) -> bytes:
        return Connection(self.port).send(self.request(path, body, **options, Connection="close"))

    def flood(self, requests: Iterable[bytes]) -> tuple[float, list[bytes]]:
        """Requests a second over eight connections, and the answers in order."""
        waiting = iter(list(enumerate(requests)))
        answers = {}

        def drain(_: int) -> None:
            connection = Connection(self.port)
            for number, request in waiting:
                answers[number] = connection.send(request)

        began = time.perf_counter()
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            list(pool.map(drain, range(CONNECTIONS)))
        return len(answers) / (time.perf_counter() - began), [answers[n] for n in sorted(answers)]
