"""Postgres Chat Memory: a table of `id`, `session_id` and `message`."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, unquote

import psycopg
from django.apps import apps
from psycopg import sql

from conversations.models import Source
from conversations.sources.base import MAX_NAME, MAX_ROW, TIMEOUT, Row, SourceError, locate
from supportdesk.core.lib.network import authorities, is_public

DEFAULT_TABLE = "n8n_chat_histories"
WINDOW_ROWS = 5000
WINDOW_BYTES = 8_000_000
TIME_COLUMNS = ("created_at", "createdAt", "inserted_at", "timestamp")
# Any other option of libpq could name another host, or a file of ours.
OPTIONS = ("sslmode", "channel_binding")
ADVICE = {
    "password authentication failed": "Check the user and password, and percent-encode any signs in them.",
    "Connection refused": "Check the host and port, and that the server accepts outside connections.",
    "timeout": "Check the host and port, and any firewall. For Supabase over IPv4, use its pooler's address.",
    "certificate verify failed": (
        "Name its authority's file with sslrootcert, which an operator can do. Or add sslmode=require to the URL, "
        "which encrypts without checking whom it reaches."
    ),
    "does not match host name": "Use the host name that is in its certificate.",
    "does not support SSL": "Turn TLS on in that server, or add sslmode=disable to the URL to read it in the clear.",
    "permission denied": "Grant USAGE on the schema and SELECT on the table, and DELETE for erasure and retention.",
}
# Of the tables behind a name, those with row-level security where no policy plainly shows every row. A view reads as
# its owner, unless it is a security_invoker.
_TABLES_THAT_HIDE_ROWS = """
    WITH RECURSIVE behind (relation, reader) AS (
        SELECT to_regclass(%s)::oid, current_user::name
        UNION
        SELECT refobjid, CASE WHEN is_invoker THEN current_user::name ELSE pg_get_userbyid(relowner) END
        FROM behind
        JOIN pg_class ON pg_class.oid = relation AND relkind = 'v'
        JOIN pg_rewrite ON ev_class = relation
        JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = pg_rewrite.oid
            AND refclassid = 'pg_class'::regclass AND refobjid <> relation
        LEFT JOIN LATERAL (
            SELECT option_value::boolean AS is_invoker FROM pg_options_to_table(reloptions)
            WHERE option_name = 'security_invoker'
        ) AS options ON true
    )
    SELECT 1 FROM behind JOIN pg_class ON pg_class.oid = relation AND relrowsecurity, LATERAL (
        SELECT bool_or(polpermissive AND shows_all) AS is_granted,
            bool_or(NOT polpermissive AND NOT shows_all) AS is_cut
        FROM pg_policy, LATERAL (SELECT coalesce(pg_get_expr(polqual, polrelid) = 'true', false) AS shows_all) AS rule
        WHERE polrelid = relation AND polcmd IN ('r', '*')
        AND EXISTS (SELECT FROM unnest(polroles) AS role WHERE role = 0 OR pg_has_role(reader, role, 'USAGE'))
    ) AS policies WHERE is_granted IS NOT true OR is_cut
"""


def table_name(typed: str) -> tuple[str, ...]:
    """As n8n takes it: `table` or `schema.table`, in lower case unless quoted."""
    part = r'"[^"\0]{1,63}"|[^\s."\0;]{1,63}'
    found = re.fullmatch(rf"(?:({part})\.)?({part})", typed.strip() or DEFAULT_TABLE)
    if not found:
        raise SourceError("The table must be a name, or schema.name.")
    names = tuple(name[1:-1] if name[0] == '"' else name.lower() for name in found.groups() if name)
    if names[-1] in {model._meta.db_table for model in apps.get_models(include_auto_created=True)}:
        raise SourceError(f"{names[-1]} is one of supportdesk's own tables, and can't be a source.")
    return names


def tls_options(query: str, *, may_name_file: bool, is_on_internet: bool = False) -> dict[str, Any]:
    """As libpq reads them, except that a public host must prove its name. Only an operator may name a file of ours."""
    given = dict(parse_qsl(query))
    options = {name: given[name] for name in OPTIONS if name in given}
    if is_on_internet:
        options.setdefault("sslmode", "verify-full")
    authority = given.get("sslrootcert")
    if authority == "system":
        if options.setdefault("sslmode", "verify-full") != "verify-full":
            raise SourceError("With sslrootcert=system, sslmode must be verify-full.")
    elif authority and not may_name_file:
        raise SourceError("Only an operator can name a file as sslrootcert. Ask one, or use sslrootcert=system.")
    elif authority:
        options.setdefault("sslmode", "verify-full")  # libpq's default would go on in the clear if the check failed.
        return options | {"sslrootcert": authority}
    # The libpq that comes with psycopg doesn't know where this system keeps its authorities.
    is_verified = options.get("sslmode") == "verify-full"
    return options | ({"sslrootcert": os.environ.get("PGSSLROOTCERT") or authorities()} if is_verified else {})


@contextmanager
def connect(source: Source) -> Iterator[psycopg.Connection]:
    url, address, port = locate(source, 5432)
    options = tls_options(url.query, may_name_file=source.allow_private, is_on_internet=is_public(address))
    try:
        with psycopg.connect(
            host=url.hostname,
            hostaddr=address,
            port=port,
            dbname=unquote(url.path[1:]) or "postgres",
            user=unquote(url.username or "postgres"),
            # Never empty, or libpq would offer this machine's own password or certificate.
            password=unquote(url.password or "") or "none given",
            sslcertmode="disable",
            gssencmode="disable",
            connect_timeout=10,
            tcp_user_timeout=2 * TIMEOUT * 1000,
            keepalives_idle=TIMEOUT,
            client_encoding="utf8",
            autocommit=True,
            prepare_threshold=None,  # Poolers, Supabase's among them, lose prepared statements.
            **options,
        ) as connection:
            yield connection
    except psycopg.Error as error:
        raise _explained(error) from None


def _explained(error: psycopg.Error) -> SourceError:
    said = (error.diag.message_primary or str(error)).splitlines()[0].rpartition("FATAL: ")[2].strip()
    advice = next((advice for sign, advice in ADVICE.items() if sign in said), "")
    return SourceError(f"PostgreSQL said: {said}. {advice}".strip())


class Relation:
    """A table in a source, with the columns that it has."""

    def __init__(self, connection: psycopg.Connection, typed_name: str) -> None:
        self.connection = connection
        self.name = sql.Identifier(*table_name(typed_name))
        self.label = self.name.as_string(connection)
        columns = "SELECT attname, format_type(atttypid, NULL) FROM pg_attribute WHERE attrelid = to_regclass(%s)"
        self.columns = dict(self.run(f"{columns} AND attnum > 0 AND NOT attisdropped", self.label))
        if not self.columns:
            raise SourceError(f"There is no table {self.label}. n8n creates it on its first run; else check the name.")
        self.hides_rows = self._may_hide_rows()

    def _may_hide_rows(self) -> bool:
        """With `row_security` off, PostgreSQL refuses any query that a policy would apply to, also through a view."""
        try:
            with self.connection.transaction():
                self.connection.execute("SET LOCAL row_security = off")
                self.connection.execute(sql.SQL("SELECT FROM {} LIMIT 0").format(self.name))
        except psycopg.errors.InsufficientPrivilege:
            self.run("SELECT FROM {table} LIMIT 0")  # Raises if we may not read it at all.
            return bool(self.run(_TABLES_THAT_HIDE_ROWS, self.label))
        return False

    def run(self, query: str, *values: object, writes: bool = False, **parts: sql.Composable) -> list[Any]:
        with self.connection.transaction():
            mode = "WRITE" if writes else "ONLY"
            self.connection.execute(f"SET TRANSACTION READ {mode}; SET LOCAL statement_timeout = '{TIMEOUT}s'")
            table = sql.SQL(self.label.replace("%", "%%"))
            cursor = self.connection.execute(sql.SQL(query).format(table=table, **parts), values)
            return cursor.fetchall() if cursor.description else []

    def delete_where(self, condition: str, *values: object, **parts: Any) -> int:
        """Row-level security can make a DELETE pass over rows without a word, so we look again afterwards."""
        is_there = f"SELECT 1 FROM {{table}} WHERE {condition} LIMIT 1"
        try:
            if not self.run(is_there, *values, **parts):
                return 0
            deleting = f"WITH gone AS (DELETE FROM {{table}} WHERE {condition} RETURNING 1) SELECT count(*) FROM gone"
            [(deleted,)] = self.run(deleting, *values, writes=True, **parts)
            if self.run(is_there, *values, **parts):
                raise SourceError(f"{self.label} kept rows that we deleted. Check its row-level security policies.")
        except psycopg.Error as error:
            raise _explained(error) from None
        return deleted


@dataclass(frozen=True)
class Sums:
    """Of a window, which is the next run of ids: a sum that changes if any of its rows does."""

    last_id: int | None
    rows: int
    total: int


class MemoryTable(Relation):
    def __init__(self, connection: psycopg.Connection, source: Source) -> None:
        super().__init__(connection, source.table)
        missing = {"id", "session_id", "message"} - set(self.columns)
        if missing:
            raise SourceError(f"{self.label} isn't n8n's chat memory: it has no {' or '.join(sorted(missing))} column.")
        if self.columns["id"] not in ("integer", "bigint", "smallint"):
            raise SourceError(f"The id of {self.label} is {self.columns['id']}, and must be a whole number that rises.")
        dated = (name for name in TIME_COLUMNS if self.columns.get(name, "").startswith("timestamp"))
        self.time_column = next(dated, None)
        session = sql.SQL("left(coalesce(session_id::text, ''), {})").format(MAX_NAME)
        message = sql.SQL("left(coalesce(message::text, ''), {})").format(MAX_ROW)
        self.parts: dict[str, Any] = {
            "session": session,
            "message": message,
            "checksum": sql.SQL("('x' || left(md5({} || {} || {}), 15))::bit(60)::bigint").format(
                source.salt, session, message
            ),
            "at": sql.SQL("{}::timestamptz").format(sql.Identifier(self.time_column) if self.time_column else sql.NULL),
        }

    def last_id(self) -> int:
        return self.run("SELECT coalesce(max(id), 0) FROM {table}")[0][0]

    def _next(self, select: str, after: int) -> list[Any]:
        """A query over the next window.

        OFFSET 0 keeps each message from being turned into text more than once. A bare `ORDER BY id` would mean the
        cast id, which has no index.
        """
        return self.run(
            f"SELECT {select} FROM ("
            " SELECT *, sum(octet_length(message)) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) AS bytes FROM ("
            "  SELECT id::bigint, {session} AS session_id, {message} AS message, {at} AS at"
            "  FROM {table} AS stored WHERE id > %s ORDER BY stored.id LIMIT %s OFFSET 0) AS next"
            ") AS sized WHERE bytes - octet_length(message) < %s",
            *(after, WINDOW_ROWS, WINDOW_BYTES),
            **self.parts,
        )

    def sums_after(self, after: int) -> Sums:
        """Summed where the rows are, so that comparing a million unchanged ones moves a few bytes."""
        return Sums(*self._next("max(id), count(*), coalesce(sum({checksum} # id), 0)", after)[0])

    def rows_after(self, after: int) -> list[Row]:
        at = "CASE WHEN at BETWEEN '1970-01-02' AND '2200-01-01' THEN at END"
        rows = map(Row._make, self._next(f"session_id, message, {{checksum}}, id, {at}", after))
        return sorted(rows, key=lambda row: row.id or 0)

    def present(self, ids: list[int]) -> set[tuple[int, int]]:
        """The id and checksum of those that are still there."""
        return (
            set(self.run("SELECT id, {checksum} FROM {table} WHERE id = ANY(%s::bigint[])", ids, **self.parts))
            if ids
            else set()
        )

    def names(self) -> list[str]:
        return [name for (name,) in self.run("SELECT DISTINCT {session} FROM {table}", **self.parts)]

    def delete(self, names: Collection[str], only: Collection[int] | None = None) -> int:
        """These sessions or, of them, `only` the rows with these checksums."""
        if only is None:
            return self.delete_where("{session} = ANY(%s)", list(names), **self.parts)
        return self.delete_where(
            "{session} = ANY(%s) AND {checksum} = ANY(%s::bigint[])", list(names), list(only), **self.parts
        )

    def delete_rows(self, rows: Sequence[tuple[int, int]]) -> None:
        """By id and checksum, in case an id has since been given to another row."""
        ids, checksums = map(list, zip(*rows, strict=True))
        self.delete_where("id = ANY(%s::bigint[]) AND {checksum} = ANY(%s::bigint[])", ids, checksums, **self.parts)

    def traits(self) -> dict[str, Any]:
        [(is_indexed,)] = self.run(
            "SELECT relkind = 'v' OR EXISTS (SELECT FROM pg_index JOIN pg_attribute ON attrelid = indrelid"
            " AND attnum = indkey[0] WHERE indrelid = pg_class.oid AND attname = 'session_id')"
            " FROM pg_class WHERE oid = to_regclass(%s)",
            self.label,
        )
        self.last_id()  # Raises if we may not read it.
        return {"indexed": is_indexed, "dated": bool(self.time_column)} | ({"hidden": True} if self.hides_rows else {})


@contextmanager
def open_table(source: Source) -> Iterator[MemoryTable]:
    with connect(source) as connection:
        yield MemoryTable(connection, source)


def improvements(source: Source) -> str:
    """The SQL that gives an existing table what it lacks. Old rows keep no time, which is the truth."""
    table = sql.Identifier(*table_name(source.table)).as_string()
    statements = []
    if source.traits.get("dated") is False:
        statements.append(f"ALTER TABLE {table} ADD COLUMN IF NOT EXISTS created_at timestamptz;")
        statements.append(f"ALTER TABLE {table} ALTER COLUMN created_at SET DEFAULT now();")
    if source.traits.get("indexed") is False:
        statements.append(f"CREATE INDEX CONCURRENTLY ON {table} (session_id, id);")
    return "\n".join(statements)
