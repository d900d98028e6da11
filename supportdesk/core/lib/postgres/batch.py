"""Statements that wait, in order, until an answer is needed, and then go to PostgreSQL in one message.

A round trip costs more than most statements do. Each statement still runs by itself and sees what was committed before
it began, so a read that follows a lock is as fresh as ever.
"""

from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, Generic, TypeVar

import psycopg
from psycopg import abc, generators
from psycopg.adapt import Transformer
from psycopg.errors import error_from_result
from psycopg.pq import DiagnosticField, ExecStatus, TransactionStatus

T = TypeVar("T")


class Asked(Exception):
    """Ends a function that was called only to learn its first statement."""


class Rows(Generic[T]):
    """A statement's answer. Like a QuerySet, it is fetched when it is first looked at."""

    def __init__(self, send: Callable[[], None], build: Callable[[tuple[Any, ...]], T]) -> None:
        self.send, self.build = send, build
        self.found: list[T] | None = None

    def all(self) -> list[T]:
        if self.found is None:
            self.send()
        assert self.found is not None, "Its transaction was rolled back."
        return self.found

    def __iter__(self) -> Iterator[T]:
        return iter(self.all())

    def __len__(self) -> int:
        return len(self.all())


class Batch:
    def __init__(self, connection: psycopg.Connection, *, prepares: bool, preamble: str) -> None:
        self.connection, self.prepares = connection, prepares
        self.preamble = [preamble.encode()] if preamble else []
        # psycopg's own adapters, which are in C. Django wraps those for times in Python.
        self.context: Any = SimpleNamespace(adapters=psycopg.adapters, connection=connection)
        self.quote = Transformer(self.context).as_literal
        self.known: dict[str, tuple[bytes, abc.Transformer]] = {}
        self.waiting: list[tuple[bytes, abc.Transformer, Rows[Any]]] = []
        self.ahead: dict[bytes, Rows[Any]] = {}
        self.is_reading_ahead = False

    def add(self, sql: str, params: Sequence[Any], rows: Rows[T]) -> Rows[T]:
        """Returns `rows`, unless the same was asked ahead."""
        form, loader = self.known.get(sql) or self._learn(sql)
        text = form % tuple(map(self.quote, params))
        if text in self.ahead:
            rows = self.ahead.pop(text)
        else:
            self.waiting.append((text, loader, rows))
        if self.is_reading_ahead:
            self.ahead[text] = rows
            raise Asked
        return rows

    def _learn(self, sql: str) -> tuple[bytes, abc.Transformer]:
        form, name, holes = sql, f"supportdesk_{len(self.known)}", sql.count("%s")
        if self.prepares:
            numbered = sql % tuple(f"${number + 1}" for number in range(holes))
            self._exchange([f"PREPARE {name} AS {numbered}".encode()])
            form = f"EXECUTE {name}({', '.join(['%s'] * holes)})".removesuffix("()")
        self.known[sql] = form.encode(), Transformer(self.context)
        return self.known[sql]

    def send(self, *ending: bytes) -> None:
        """After an error nothing more of the message is run, a COMMIT at its end included."""
        waiting, self.waiting, opening = self.waiting, [], self.preamble
        if not self.connection.autocommit and self.connection.pgconn.transaction_status == TransactionStatus.IDLE:
            opening = [b"BEGIN", *opening]
        results = self._exchange([*opening, *(text for text, _, _ in waiting), *ending])
        for (_, loader, rows), result in zip(waiting, results[len(opening) :], strict=False):
            rows.found = []
            if result.ntuples:
                loader.set_pgresult(result, set_loaders=loader.pgresult is None)
                rows.found = list(map(rows.build, loader.load_rows(0, result.ntuples, tuple)))

    def _exchange(self, statements: list[bytes]) -> list[Any]:
        self.connection.pgconn.send_query(b";".join(statements))
        results = self.connection.wait(generators.execute(self.connection.pgconn))
        for result in results:
            if result.status == ExecStatus.FATAL_ERROR:
                raise (
                    error_from_result(result)
                    if result.error_field(DiagnosticField.SQLSTATE)
                    else psycopg.OperationalError()
                )
        return results
