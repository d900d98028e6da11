"""Django's PostgreSQL backend, with a limit on each statement that also holds through a pooler such as PgBouncer."""

import select
from collections.abc import Callable
from typing import Any

from django.db.backends.postgresql import base


class DatabaseWrapper(base.DatabaseWrapper):
    # Servers and workers set it. Commands and migrations take as long as they need.
    statement_seconds: float = 0
    # A pooler lends us another session for each transaction, so nothing may be left in one.
    is_pooled = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.execute_wrappers.append(self._limit_pooled)

    def init_connection_state(self) -> None:
        # A pooler has no process to name when we connect, and makes a number up.
        [pid] = self.connection.execute("SELECT pg_backend_pid()").fetchone()
        self.is_pooled = pid != self.connection.info.backend_pid
        if self.statement_seconds and not self.is_pooled:
            self.connection.execute(f"SET statement_timeout = {round(self.statement_seconds * 1000)}")
        super().init_connection_state()

    def _limit_pooled(self, execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any) -> Any:
        if not (self.is_pooled and self.statement_seconds):
            return execute(sql, params, many, context)
        limit = f"SET LOCAL statement_timeout = {round(self.statement_seconds * 1000)};"
        result = execute(limit + sql, params, many, context)
        context["cursor"].nextset()
        return result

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
