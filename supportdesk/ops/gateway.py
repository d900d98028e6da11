"""Between granian and Django. Bodies come and go on an event loop, so a slow client holds none of Django's threads."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from django.conf import settings
from granian.rsgi.types import RSGIProtocolClosed, RSGIReadError

from supportdesk.core.lib.body_limits import LARGE, MB, limit_for

THREADS = 4
IN_MEMORY = 128 * 1024
READ_PAST_LIMIT = 90 * MB
TOO_SLOW = b'{"code": "too_slow", "detail": "The body took too long to arrive."}'


class Gateway:
    """An RSGI application that serves a WSGI one."""

    def __init__(self, application: Callable[..., Any]) -> None:
        self.application = application
        self.threads = ThreadPoolExecutor(THREADS)
        self.turn_of_large_body = asyncio.Lock()

    async def __call__(self, scope: Any, protocol: Any) -> None:
        environ = _environ(scope)
        with SpooledTemporaryFile(IN_MEMORY) as body, suppress(RSGIReadError, RSGIProtocolClosed):
            try:
                await _receive(protocol, environ, body)
            except TimeoutError:
                protocol.write_bytes(408, [("Content-Type", "application/json"), ("Connection", "close")], TOO_SLOW)
                return
            async with self.turn_of_large_body if int(environ["CONTENT_LENGTH"]) > LARGE else nullcontext():
                streamed = await self._in_thread(self._answer, environ, protocol)
            if streamed:
                await self._stream(*streamed)

    def _in_thread(self, work: Callable[..., Any], *arguments: Any) -> Any:
        return asyncio.get_running_loop().run_in_executor(self.threads, work, *arguments)

    def _answer(self, environ: dict[str, Any], protocol: Any) -> tuple[Any, Any] | None:
        """Sends a plain answer itself. For a streamed one, returns its writer and its chunks."""
        head: list[Any] = []
        response = self.application(environ, lambda status, headers: head.extend([int(status[:3]), headers]))
        if response.streaming:
            return protocol.writer(*head), response
        protocol.write_bytes(*head, response.content)
        response.close()
        return None

    async def _stream(self, writer: Any, response: Any) -> None:
        chunks = iter(response)
        try:
            while (chunk := await self._in_thread(next, chunks, None)) is not None:
                async with asyncio.timeout(settings.TRANSFER_SECONDS):
                    await writer.write_bytes(chunk)
        except BaseException:
            writer.abort()  # Or half an export would pass for a whole one.
            raise
        finally:
            await self._in_thread(response.close)


def _environ(scope: Any) -> dict[str, Any]:
    host, _, port = scope.server.rpartition(":")
    environ = {
        "REQUEST_METHOD": scope.method,
        "PATH_INFO": scope.path.encode().decode("latin-1"),
        "QUERY_STRING": scope.query_string,
        "SERVER_NAME": host,
        "SERVER_PORT": port,
        "REMOTE_ADDR": scope.client.rpartition(":")[0].strip("[]"),
        "wsgi.url_scheme": scope.scheme,
    }
    for name, value in scope.headers.items():
        if "_" not in name:  # It would pass for the header with a dash, which a proxy may have checked.
            key = name.upper().replace("-", "_")
            key = key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}"
            environ[key] = f"{environ[key]}{'; ' if name == 'cookie' else ','}{value}" if key in environ else value
    return environ


async def _receive(protocol: Any, environ: dict[str, Any], body: IO[bytes]) -> None:
    """What is over the limit is counted and dropped. Django refuses it by that length, and the client hears why."""
    length = 0
    limit = limit_for(environ["PATH_INFO"])
    announced = int(environ.get("CONTENT_LENGTH") or 0)
    if 0 < announced <= limit + READ_PAST_LIMIT or "HTTP_TRANSFER_ENCODING" in environ:
        async with asyncio.timeout(settings.TRANSFER_SECONDS):
            reader = protocol.reader()
            is_last = False
            while not is_last and length <= limit + READ_PAST_LIMIT:
                chunk, is_last = await reader.read()
                length = length + len(chunk)
                if length <= limit:
                    body.write(chunk)
        body.seek(0)
    environ |= {"wsgi.input": body, "CONTENT_LENGTH": str(max(length, announced))}
