"""Django's PostgreSQL backend, with prepared statements and a time limit, both safe through a pooler like PgBouncer."""

import select
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from django.db.backends.postgresql import base
from django.db.transaction import TransactionManagementError
from psycopg.pq import TransactionStatus

from supportdesk.core.lib.postgres.batch import Asked, Batch, Rows, T


class DatabaseWrapper(base.DatabaseWrapper):
    # Servers and workers set it. Commands and migrations take as long as they need.
    statement_seconds: float = 0
    # A pooler lends us another session for each transaction, so there each statement brings its own limit.
    preamble = ""
    batch: Batch | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.execute_wrappers.append(self._execute)

    def init_connection_state(self) -> None:
        # A pooler has no process to name when we connect, and makes a number up.
        [pid] = self.connection.execute("SELECT pg_backend_pid()").fetchone()
        is_pooled, self.preamble = pid != self.connection.info.backend_pid, ""
        limit = f"statement_timeout = {round(self.statement_seconds * 1000)}"
        if self.statement_seconds and is_pooled:
            self.preamble = f"SET LOCAL {limit}"
        elif self.statement_seconds:
            self.connection.execute(f"SET {limit}")
        self.batch = Batch(self.connection, prepares=not is_pooled, preamble=self.preamble)
        super().init_connection_state()

    def later(self, sql: str, params: Sequence[Any], build: Callable[[tuple[Any, ...]], T]) -> Rows[T]:
        """Inside a transaction it waits for the next read, by us or the ORM, or for the commit."""
        if self.connection is None or not self.health_check_done:
            self.close_if_health_check_failed()
            self.ensure_connection()
        self.validate_no_broken_transaction()
        if not self.in_atomic_block and ("FOR NO KEY UPDATE" in sql or "xact_lock" in sql):
            raise TransactionManagementError("A lock outside a transaction holds nothing.")
        assert self.batch
        with self.wrap_database_errors:
            rows = self.batch.add(sql, params, Rows(self._send, build))
        if self.queries_logged:
            self.queries_log.append({"sql": sql, "time": "0"})
        if not self.in_atomic_block:
            self._send()
        return rows

    def read_ahead(self, *reads: Callable[[], object]) -> None:
        if not (self.batch and self.in_atomic_block):
            return
        self.batch.is_reading_ahead = True
        try:
            for read in reads:
                with suppress(Asked):
                    read()
        finally:
            self.batch.is_reading_ahead = False

    def _send(self, *ending: bytes) -> None:
        if self.batch and self.batch.waiting:
            with self.wrap_database_errors:
                self.batch.send(*ending)

    def _forget(self) -> None:
        if self.batch:
            self.batch.waiting.clear()
            self.batch.ahead.clear()

    def _execute(self, execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any) -> Any:
        self._send()
        self._forget()  # It may change what was read ahead.
        if not self.preamble or sql.startswith("ROLLBACK"):  # A failed transaction takes nothing else.
            return execute(sql, params, many, context)
        result = execute(f"{self.preamble};{sql}", params, many, context)
        context["cursor"].nextset()
        return result

    def create_cursor(self, name: str | None = None) -> Any:
        self._send()  # COPY passes by `_execute`.
        return super().create_cursor(name)

    def _commit(self) -> None:
        if self.connection and self.connection.pgconn.transaction_status == TransactionStatus.INERROR:
            # PostgreSQL would answer a COMMIT by rolling back, with no error.
            raise TransactionManagementError("A statement failed, and its error was caught.")
        self._send(b"COMMIT")
        self._forget()
        super()._commit()  # type: ignore[misc]

    def _rollback(self) -> None:
        self._forget()
        super()._rollback()  # type: ignore[misc]

    def _savepoint_rollback(self, sid: str) -> None:
        self._forget()
        super()._savepoint_rollback(sid)  # type: ignore[misc]

    def is_usable(self) -> bool:
        """An idle connection has nothing to read, unless the server has closed it. That saves each request a query."""
        if self.connection is None or self.connection.closed:
            return False
        watch = select.poll()
        watch.register(self.connection.fileno(), select.POLLIN)
        return not watch.poll(0) or super().is_usable()


def limit_statements(seconds: float) -> None:
    """For every connection that this process opens from now on."""
    DatabaseWrapper.statement_seconds = seconds
