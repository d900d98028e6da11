"""What each connection to PostgreSQL is set up with: a time limit for statements, which also holds behind a pooler."""

import select
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, Self
from weakref import WeakKeyDictionary

import psycopg
from django.db import DEFAULT_DB_ALIAS, DatabaseError, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.postgresql.base import ServerBindingCursor
from psycopg.pq import TransactionStatus
from psycopg.types.json import set_json_loads
from pydantic_core import from_json

# django-pgtrigger puts this before a statement that is to pass a trigger.
_IGNORE_TRIGGERS = "SELECT set_config('pgtrigger.ignore', %s, true); "
_SET_LIMIT = "SELECT set_config('statement_timeout', %s, %s)"
# With this threshold psycopg prepares only what we ask it to, so each of the ORM's queries is planned for its values.
NEVER_UNASKED = 2**62
MAX_PREPARED = 500
# The protocol counts parameters in 16 bits. Only a list of ids gets this long, and it is then written into the SQL.
MAX_PARAMETERS = 2**16 - 1
# Servers and workers set it. Commands and migrations take as long as they need.
_limit = {"milliseconds": 0}
_cursors: WeakKeyDictionary[BaseDatabaseWrapper, dict[str, "Cursor"]] = WeakKeyDictionary()


def limit_statements(seconds: float) -> None:
    """For every connection that this process opens from now on."""
    _limit["milliseconds"] = round(seconds * 1000)


class Cursor(ServerBindingCursor, psycopg.Cursor[Any]):
    """Values travel as bound parameters, so PostgreSQL's log of a failed statement quotes no customer."""

    def execute(self, query: Any, params: Any = None, **options: Any) -> Self:
        if isinstance(query, str) and query.startswith(_IGNORE_TRIGGERS):
            # With bound parameters, two statements can't be sent as one.
            with self.connection.transaction() if self.connection.autocommit else nullcontext():
                super().execute(_IGNORE_TRIGGERS, params[:1])
                return self.execute(query.removeprefix(_IGNORE_TRIGGERS), params[1:], **options)
        if isinstance(params, list | tuple) and len(params) > MAX_PARAMETERS:
            return self.execute(psycopg.ClientCursor(self.connection).mogrify(query, params), **options)
        return super().execute(query, params, **options)


class PooledCursor(Cursor):
    """A pooler such as PgBouncer lends another session for each transaction, so each must set its own limit."""

    def execute(self, query: Any, params: object = None, **options: object) -> Self:
        is_in_transaction = self.connection.info.transaction_status != TransactionStatus.IDLE
        if is_in_transaction or not _limit["milliseconds"]:
            return super().execute(query, params, **options)
        if self.connection.autocommit:
            with self.connection.transaction():
                super().execute(_SET_LIMIT, [str(_limit["milliseconds"]), True])
                return super().execute(query, params, **options)
        super().execute(_SET_LIMIT, [str(_limit["milliseconds"]), True])
        return super().execute(query, params, **options)


def set_up_connection(connection: BaseDatabaseWrapper, **_: object) -> None:
    """Receives Django's `connection_created`."""
    session = connection.connection
    # A pooler has no process to name when we connect, and makes a number up.
    [process_id] = session.execute("SELECT pg_backend_pid()").fetchone()
    is_pooled = process_id != session.info.backend_pid
    session.prepare_threshold = None if is_pooled else NEVER_UNASKED
    session.cursor_factory = PooledCursor if is_pooled else Cursor
    session.prepared_max = MAX_PREPARED
    _cursors[connection] = {}
    if _limit["milliseconds"] and not is_pooled:
        session.execute(_SET_LIMIT, [str(_limit["milliseconds"]), False])


def skip_needless_health_check(**_: object) -> None:
    """Receives `request_started`. An idle connection has nothing to read unless the server has closed it."""
    connection = connections[DEFAULT_DB_ALIAS]
    session = connection.connection
    if session is None or session.closed:
        return
    watch = select.poll()
    watch.register(session.fileno(), select.POLLIN)
    if not watch.poll(0):
        connection.health_check_done = True


def execute_prepared(connection: BaseDatabaseWrapper, sql: str, params: Sequence[object]) -> list[tuple[Any, ...]]:
    """Django's cursor can't be asked to prepare a statement, so this does with psycopg's what Django's would do."""
    connection.close_if_health_check_failed()
    if connection.connection is None:
        connection.ensure_connection()
    connection.validate_no_broken_transaction()
    if connection.queries_logged:
        connection.queries_log.append({"sql": sql, "time": "0"})
    try:
        with connection.wrap_database_errors:
            cursor = _cursor_for(connection, sql)
            # A pooler may lend us a session that has never seen the statement.
            cursor.execute(sql, params, prepare=not isinstance(cursor, PooledCursor))
            return cursor.fetchall() if cursor.rownumber is not None else []
    except DatabaseError:
        if connection.in_atomic_block:
            transaction.set_rollback(True)
        raise


def _cursor_for(connection: BaseDatabaseWrapper, sql: str) -> Cursor:
    """A cursor that runs the same statement again keeps its converters, which are most of psycopg's work."""
    cursors = _cursors[connection]
    if sql not in cursors:
        if len(cursors) >= MAX_PREPARED:
            cursors.clear()
        cursors[sql] = connection.connection.cursor(binary=True)
        set_json_loads(from_json, cursors[sql])
    return cursors[sql]
