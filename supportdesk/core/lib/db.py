"""What the models ask of PostgreSQL itself."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import pgtrigger
from django.core.exceptions import ValidationError
from django.db import connection, models, transaction
from django.db.models.functions import Collate
from django.db.models.lookups import IContains
from psycopg.errors import LockNotAvailable
from psycopg.rows import namedtuple_row
from psycopg.types.json import set_json_loads
from pydantic_core import from_json

from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.prepared import run

COUNT_CAP = 1000
M = TypeVar("M", bound=models.Model)
T = TypeVar("T")


def append_only(*, but: Iterable[str] = ()) -> list[pgtrigger.Trigger]:
    """Triggers that refuse to delete a row, truncate the table, or change any field `but` these."""
    return [
        pgtrigger.ReadOnly(name="no_update", exclude=list(but) or None),
        pgtrigger.Protect(name="no_delete", operation=pgtrigger.Delete),
        pgtrigger.Trigger(
            name="no_truncate",
            when=pgtrigger.Before,
            operation=pgtrigger.Truncate,
            level=pgtrigger.Statement,
            func="RAISE EXCEPTION 'pgtrigger: Cannot truncate % table', TG_TABLE_NAME;",
        ),
    ]


def one_of(field: str, choices: type[models.TextChoices], *, name: str) -> models.CheckConstraint:
    return models.CheckConstraint(condition=models.Q(**{f"{field}__in": choices.values}), name=name)


def lock_names(*names: str) -> None:
    """Wait for other transactions that use any of these names: a lock for a row that may not exist yet."""
    if names:
        run("SELECT pg_advisory_xact_lock(hashtextextended(name, 0)) FROM unnest(%s::text[]) AS name", sorted(names))


def wait_briefly_for_locks(milliseconds: int = 100) -> None:
    """For the rest of this transaction."""
    run("SELECT set_config('lock_timeout', %s, true)", f"{milliseconds}ms")


def is_lock_timeout(error: Exception) -> bool:
    return isinstance(error.__cause__, LockNotAvailable)


def capped_count(rows: models.QuerySet, cap: int = COUNT_CAP) -> int:
    return rows.order_by().values("pk")[:cap].count()


def capped_count_sql(rows: models.QuerySet) -> str:
    """`capped_count` with its values written in, so that one plan serves for good. They must not be a user's text."""
    sql, params = rows.order_by().values("pk")[:COUNT_CAP].query.sql_with_params()
    return f"SELECT count(*) FROM ({connection.ops.compose_sql(sql, params)}) AS it"  # type: ignore[attr-defined]


class AnyOf(models.Lookup):
    """`AnyOf(F(key), ArraySubquery(rows))` has PostgreSQL find those rows first, where `__in` lets it choose."""

    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        column, column_params = compiler.compile(self.lhs)
        array, array_params = compiler.compile(self.rhs)
        return f"{column} = ANY({array})", (*column_params, *array_params)


def holding(field: str, typed: str) -> IContains:
    """`icontains`, for a search that reads every row. An ASCII text needs no Unicode case rules, which are slow."""
    return IContains(Collate(field, "C") if typed.isascii() else models.F(field), typed)


def validate(row: models.Model, *fields: str) -> None:
    """Convert and check these fields as the model declares them."""
    try:
        row.clean_fields(exclude={field.name for field in row._meta.fields} - set(fields))
    except ValidationError as error:
        field, problems = next(iter(error.message_dict.items()))
        problem = re.sub(r"^Item (\d+) in the array did not validate", r"Entry \1", problems[0])
        raise Invalid(f"{field}: {problem}", field=field) from None


def plain_rows(rows: models.QuerySet) -> list[Any]:
    """A `values_list` as named tuples. It is twice as quick as the ORM, which converts times and JSON in Python."""
    connection.ensure_connection()
    cursor = connection.connection.cursor(binary=True, row_factory=namedtuple_row)
    set_json_loads(from_json, cursor)
    with connection.wrap_database_errors, cursor:
        return cursor.execute(*rows.query.sql_with_params()).fetchall()


def in_batches(rows: models.QuerySet[M], size: int = 1000, read: Callable[[Any], list[M]] = list) -> Iterator[list[M]]:
    """In flat memory, with no cursor held open between batches."""
    batch = read(rows.order_by("pk")[:size])
    while batch:
        last = batch[-1].pk
        yield batch
        batch = read(rows.filter(pk__gt=last).order_by("pk")[:size]) if len(batch) == size else []


def copy_rows(model: type[models.Model], fields: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Insert with COPY, which is many times faster than `bulk_create`."""
    columns = ", ".join(connection.ops.quote_name(_field(model, name).column) for name in fields)
    statement = f"COPY {model._meta.db_table} ({columns}) FROM STDIN"
    with connection.cursor() as cursor, connection.wrap_database_errors, cursor.copy(statement) as copy:
        for row in rows:
            copy.write_row(row)


def next_ids(model: type[models.Model], count: int) -> list[int]:
    query = f"SELECT nextval('{model._meta.db_table}_id_seq') FROM generate_series(1, %s::int)"
    return [pk for (pk,) in run(query, count)]


def update_rows(rows: Sequence[models.Model], fields: Sequence[str]) -> None:
    """Save these fields in one statement. `bulk_update` builds a CASE that grows with the square of the rows."""
    if not rows:
        return
    model = type(rows[0])
    columns = [connection.ops.quote_name(_field(model, name).column) for name in fields]
    values = [{name: getattr(row, name) for name in ("id", *fields)} for row in rows]
    with connection.cursor() as cursor:
        cursor.execute(
            f"UPDATE {model._meta.db_table} AS stored SET {', '.join(f'{each} = given.{each}' for each in columns)} "
            f"FROM json_populate_recordset(NULL::{model._meta.db_table}, %s) AS given WHERE stored.id = given.id",
            [json.dumps(values, default=str)],
        )


def _field(model: type[models.Model], name: str) -> Any:
    return model._meta.get_field(name)


@contextmanager
def past_the_triggers(trigger: str, *tables: type[models.Model]) -> Iterator[None]:
    """For the two things that append-only tables let through: erasure's scrub, and retention's delete."""
    with pgtrigger.ignore(*(f"{table._meta.label}:{trigger}" for table in tables)):
        yield


def delete_rows(rows: models.QuerySet) -> int:
    """In one statement, without loading them, and without the history that Django's signals would write."""
    return rows._raw_delete(rows.db) or 0


@contextmanager
def one_snapshot() -> Iterator[None]:
    """Many reads that all see the database as it was at the first."""
    is_outermost = not connection.in_atomic_block
    with transaction.atomic():
        if is_outermost:
            connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        yield


def in_two_lanes(work: Callable[[T], list[str]], items: Sequence[T]) -> list[list[str]]:
    """What `work` says of each item, in their order. While one thread waits for PostgreSQL, the other can run."""
    waiting = enumerate(items)
    said: dict[int, list[str]] = {}

    def lane() -> None:
        try:
            for place, item in waiting:
                said[place] = work(item)
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        for each in [pool.submit(lane), pool.submit(lane)]:
            each.result()
    return [said[place] for place in range(len(items))]


def side_by_side(readings: Sequence[Iterable[T]]) -> list[list[T]]:
    """Inside `one_snapshot`: go through each in a thread with a connection of its own, on that same snapshot."""
    [snapshot] = connection.cursor().execute("SELECT pg_export_snapshot()").fetchone()

    def read(reading: Iterable[T]) -> list[T]:
        try:
            with one_snapshot():
                connection.cursor().execute(f"SET TRANSACTION SNAPSHOT '{snapshot}'")
                return list(reading)
        finally:
            connection.close()

    with ThreadPoolExecutor(len(readings)) as pool:
        return list(pool.map(read, readings))
