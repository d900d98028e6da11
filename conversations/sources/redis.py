"""Redis Chat Memory: a list for each session, under the bare session id, newest first."""

import socket
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from conversations.models import Source
from conversations.reading import read
from conversations.sources.base import MAX_NAME, MAX_ROW, TIMEOUT, Row, SourceError, checksum, locate
from supportdesk.core.lib.network import tls
from supportdesk.core.lib.text import storable

SCAN_COUNT = 500
SAMPLE = 5


class _Pinned(redis.Connection):
    """To the address that was checked, with the certificate checked against the host's name."""

    def __init__(self, *, tls_name: str | None, **options: object) -> None:
        super().__init__(**options)
        self.tls_name = tls_name

    def _connect(self) -> socket.socket:
        sock = super()._connect()
        return tls().wrap_socket(sock, server_hostname=self.tls_name) if self.tls_name else sock


class MemoryLists:
    hides_rows = False

    def __init__(self, client: Any, source: Source) -> None:
        self.client = client
        self.salt = source.salt
        self.pattern = source.table or "*"

    def scan(self, cursor: int) -> tuple[int, dict[str, int]]:
        """The next cursor, and a mark of each list of memory. Others, such as n8n's job queues, are left out."""
        cursor, found = self.client.scan(cursor, match=self.pattern, count=SCAN_COUNT, _type="list")
        names = [name for name in dict.fromkeys(found) if len(name) <= MAX_NAME and name == storable(name)]
        pipeline = self.client.pipeline(transaction=False)
        for name in names:
            pipeline.llen(name).lrange(name, 0, SAMPLE - 1).lrange(name, -SAMPLE, -1)
        answers = iter(pipeline.execute())
        marks = {}
        for name, length, newest, oldest in zip(names, answers, answers, answers, strict=False):
            if any(read(raw).is_readable for raw in newest + oldest):
                marks[name] = checksum(repr((length, newest, oldest)))
        return cursor, marks

    def rows(self, name: str) -> list[Row]:
        raws = (storable(raw[:MAX_ROW]) for raw in reversed(self.client.lrange(name, 0, -1)))
        return [Row(name, raw, checksum(self.salt + name + raw)) for raw in raws]

    def missing(self, names: list[str]) -> list[str]:
        pipeline = self.client.pipeline(transaction=False)
        for name in names:
            pipeline.exists(name)
        return [name for name, exists in zip(names, pipeline.execute(), strict=True) if not exists]

    def names(self) -> Iterator[str]:
        cursor = None
        while cursor != 0:
            cursor, marks = self.scan(cursor or 0)
            yield from marks

    def delete(self, names: Collection[str], only: Collection[int] | None = None) -> int:
        """These sessions or, of them, `only` the rows with these checksums."""
        deleted = 0
        for name in names:
            if only is None:
                deleted += self.client.pipeline().llen(name).delete(name).execute()[0]
            else:
                deleted += sum(
                    self.client.lrem(name, 0, raw)
                    for raw in {row.raw for row in self.rows(name) if row.checksum in only}
                )
        return deleted

    def drop_oldest(self, name: str, checksums: Sequence[int]) -> None:
        """Only if they are still the list's oldest, and nobody writes to it meanwhile."""
        try:
            with self.client.pipeline() as pipeline:
                pipeline.watch(name)
                if [row.checksum for row in self.rows(name)[: len(checksums)]] != list(checksums):
                    raise SourceError("The list has been rewritten.")
                pipeline.multi()
                pipeline.ltrim(name, 0, -len(checksums) - 1).execute()
        except redis.RedisError as error:
            raise SourceError(str(error)) from None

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
