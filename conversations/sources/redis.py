"""Redis Chat Memory: a list for each session, under the bare session id, newest first."""

import socket
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote

import redis
from redis.backoff import NoBackoff
from redis.exceptions import NoPermissionError
from redis.retry import Retry

from conversations.models import Source
from conversations.reading import read
from conversations.sources.base import MAX_NAME, MAX_ROW, TIMEOUT, Row, SourceError, checksum, locate
from supportdesk.core.lib.network import tls
from supportdesk.core.lib.text import storable

SCAN_COUNT = 500
SAMPLE = 10


class _Pinned(redis.Connection):
    """To the address that was checked, with the certificate checked against the host's name."""

    def __init__(self, *, tls_name: str | None, **options: object) -> None:
        super().__init__(**options)
        self.tls_name = tls_name

    def _connect(self) -> socket.socket:
        sock = super()._connect()
        return tls().wrap_socket(sock, server_hostname=self.tls_name) if self.tls_name else sock


def _is_memory(rows: list[str]) -> bool:
    return any(read(raw).is_readable for raw in rows)


class MemoryLists:
    hides_rows = False

    def __init__(self, client: Any, source: Source) -> None:
        self.client = client
        self.salt = source.salt
        self.pattern = source.table or "*"
        # The lists that our login may not read, as far as the scan has met them.
        self.forbidden: set[str] = set()

    def _each(self, names: Collection[str], start: int, end: int) -> dict[str, list[str]]:
        """A range of each list. An ACL may forbid some, and those are left out."""
        pipeline = self.client.pipeline(transaction=False)
        for name in names:
            pipeline.lrange(name, start, end)
        answers = dict(zip(names, pipeline.execute(raise_on_error=False), strict=True))
        for name, answer in answers.items():
            if isinstance(answer, NoPermissionError) and "command" not in str(answer):
                self.forbidden.add(name)
            elif isinstance(answer, Exception):
                raise answer
        return {name: answer for name, answer in answers.items() if name not in self.forbidden}

    def scan(self, cursor: int) -> tuple[int, dict[str, int]]:
        """The next cursor, and a mark of each list of memory. Others, such as n8n's job queues, are left out.

        Some hosts charge for each command, so a list of memory takes only one.
        """
        cursor, found = self.client.scan(cursor, match=self.pattern, count=SCAN_COUNT, _type="list")
        names = [name for name in dict.fromkeys(found) if len(name) <= MAX_NAME and name == storable(name)]
        newest = self._each(names, 0, SAMPLE - 1)
        memory = {name for name, rows in newest.items() if _is_memory(rows)}
        oldest = self._each([name for name in newest if name not in memory], -SAMPLE, -1)
        memory |= {name for name, rows in oldest.items() if _is_memory(rows)}
        return cursor, {name: checksum(repr(rows)) for name, rows in newest.items() if name in memory}

    def rows(self, name: str) -> list[Row]:
        raws = (storable(raw[:MAX_ROW]) for raw in reversed(self.client.lrange(name, 0, -1)))
        return [Row(name, raw, checksum(self.salt + name + raw)) for raw in raws]

    def missing(self, names: list[str]) -> list[str]:
        with suppress(NoPermissionError):
            if self.client.exists(*names) == len(names):
                return []
        return [name for name, rows in self._each(names, 0, 0).items() if not rows]

    def names(self) -> Iterator[str]:
        """With those that we may not read, so that an erasure which can't delete one says so."""
        cursor = None
        while cursor != 0:
            cursor, marks = self.scan(cursor or 0)
            yield from marks
        yield from self.forbidden

    def delete(self, names: Collection[str], only: Collection[int] | None = None) -> int:
        """These sessions or, of them, `only` the rows with these checksums."""
        deleted = 0
        for name in names:
            if only is None:
                deleted += self.client.pipeline().llen(name).delete(name).execute()[0]
            elif only:
                deleted += sum(
                    self.client.lrem(name, 0, raw)
                    for raw in {row.raw for row in self.rows(name) if row.checksum in only}
                )
        return deleted

    def drop_oldest(self, name: str, checksums: Sequence[int]) -> bool:
        """Only if they are still the list's oldest, and nobody writes to it meanwhile. Returns whether they went."""
        try:
            with self.client.pipeline() as pipeline:
                pipeline.watch(name)
                if [row.checksum for row in self.rows(name)[: len(checksums)]] != list(checksums):
                    return False
                pipeline.multi()
                pipeline.ltrim(name, 0, -len(checksums) - 1).execute()
        except (redis.WatchError, NoPermissionError):
            return False
        except redis.RedisError as error:
            raise SourceError(str(error)) from None
        return True

    def traits(self) -> dict[str, Any]:
        sample = list(self.scan(0)[1])[:20]
        return {"sampled": len(sample), "lasting": sum(self.client.ttl(name) == -1 for name in sample)}


@contextmanager
def open_lists(source: Source) -> Iterator[MemoryLists]:
    url, address, port = locate(source, 6379)
    database = url.path.strip("/") or "0"
    if not database.isdecimal():
        raise SourceError("The URL's path must be the number of a Redis database, such as /0.")
    pool = redis.ConnectionPool(
        connection_class=_Pinned,
        tls_name=url.hostname if url.scheme == "rediss" else None,
        host=address,
        port=port,
        db=int(database),
        username=unquote(url.username or "") or None,
        password=unquote(url.password or "") or None,
        socket_connect_timeout=10,
        socket_timeout=TIMEOUT,
        retry=Retry(NoBackoff(), 0),
        protocol=2,  # With 3, a server may tell the client to move to an address that we haven't checked.
        decode_responses=True,
        encoding_errors="surrogateescape",
    )
    try:
        yield MemoryLists(redis.Redis(connection_pool=pool), source)
    except redis.AuthenticationError:
        raise SourceError("Redis refused the login. Check the user and password in the URL.") from None
    except redis.RedisError as error:
        raise SourceError(f"Redis said: {str(error)[:200]} Check the host, port and rights.") from None
    finally:
        pool.disconnect()
