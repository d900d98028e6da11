"""Prepared statements, for the few reads and writes that run hundreds of times a second.

The ORM spends about 0.4 ms on building a query, and PostgreSQL as long again on planning it. These take a fraction of
that, and give and take the same model instances. Each runs when it is called. Reads belong in `queries` modules, and a
lookup by an id from outside goes through `Actor.fetch`.
"""

from collections.abc import Callable, Iterable, KeysView, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models, transaction
from django.db.models.expressions import Combinable
from django.db.models.signals import post_save, pre_save
from django.utils import timezone
from pydantic_core import to_json

from supportdesk.core.lib.connections import execute_prepared
from supportdesk.core.lib.words import WordsField

M = TypeVar("M", bound=models.Model)
Row = tuple[Any, ...]
HISTORY_COLUMNS = "history_date, history_type, history_user_id, history_change_reason"


def run(sql: str, *params: object) -> list[Row]:
    """`sql` should be a text that is run again and again, since PostgreSQL keeps a plan for each."""
    connection = connections[DEFAULT_DB_ALIAS]
    if not connection.in_atomic_block and ("FOR NO KEY UPDATE" in sql or "xact_lock" in sql):
        raise transaction.TransactionManagementError("A lock outside a transaction holds nothing.")
    return execute_prepared(connection, sql, params)


def fetch(model: type[M], where: str, *params: object, joining: Sequence[str] = ()) -> list[M]:
    """The rows that `where` picks from the table, which is called `it`. `joining` names keys to follow at once."""
    select, build = _reader(model, tuple(joining))
    return [build(row) for row in run(f"{select} WHERE {where}", *params)]


def fetch_one(model: type[M], where: str, *params: object, joining: Sequence[str] = ()) -> M | None:
    return next(iter(fetch(model, where, *params, joining=joining)), None)


class Pick(NamedTuple):
    """At most one row, as `fetch_one` would be asked for it."""

    model: type[models.Model]
    where: str
    params: Sequence[object]


def fetch_each(picks: Sequence[Pick], value: str, *params: object) -> list[Any]:
    """Each pick's row or None, and last the result of the SQL expression `value`, all from one statement."""
    sql = _reader_of_each(tuple((pick.model, pick.where) for pick in picks), value)
    [(result, *columns)] = run(sql, *params, *(param for pick in picks for param in pick.params))
    rows = []
    for pick in picks:
        rows.append(_instance(pick.model, tuple(columns)) if columns[0] else None)
        del columns[: len(_fields(pick.model))]
    return [*rows, result]


@cache
def _reader_of_each(picks: tuple[tuple[Any, str], ...], value: str) -> str:
    sql = f"SELECT * FROM (SELECT {value}) AS result"
    for number, (model, where) in enumerate(picks):
        select, _ = _reader(model, ())
        sql += f" LEFT JOIN ({select} WHERE {where}) AS pick_{number} ON true"
    return sql


def attach(rows: Sequence[models.Model], *keys: str) -> None:
    """`prefetch_related` for foreign keys to tables with numbered rows."""
    for name in keys if rows else ():
        key: Any = rows[0]._meta.get_field(name)
        pks = list({getattr(row, key.attname) for row in rows} - {None})
        related = fetch(key.related_model, "id = ANY(%s::bigint[])", pks) if pks else []
        by_pk = {each.pk: each for each in related}
        for row in rows:
            key.set_cached_value(row, by_pk.get(getattr(row, key.attname)))


@cache
def _reader(model: Any, joining: tuple[str, ...]) -> tuple[str, Callable[[Row], Any]]:
    columns = [f'it."{field.column}"' for field in _fields(model)]
    tables = f"{model._meta.db_table} AS it"
    joined = []
    for name in joining:
        key = model._meta.get_field(name)
        joined.append((key, len(columns)))
        columns += [f'"{name}"."{field.column}"' for field in _fields(key.related_model)]
        kind = "LEFT JOIN" if key.null else "JOIN"
        tables += f' {kind} {key.related_model._meta.db_table} AS "{name}" ON "{name}".id = it.{key.column}'

    def build(row: Row) -> models.Model:
        instance = _instance(model, row)
        for key, start in joined:
            key.set_cached_value(instance, _instance(key.related_model, row[start:]) if row[start] else None)
        return instance

    return f"SELECT {', '.join(columns)} FROM {tables}", build


@cache
def _fields(model: Any) -> list[Any]:
    """Search words are left deferred, since only their index reads them."""
    return [field for field in model._meta.concrete_fields if not isinstance(field, WordsField)]


@cache
def _names(model: Any) -> KeysView[str]:
    """In their order. Django looks each field up among them, which in a list would take the square of their number."""
    return dict.fromkeys(field.attname for field in _fields(model)).keys()


def _instance(model: Any, row: Row) -> models.Model:
    names = _names(model)
    return model.from_db(DEFAULT_DB_ALIAS, names, row[: len(names)])


def store(*rows: models.Model) -> None:
    """What `save()` does for each row, with its signals and each field's `pre_save`, but in one statement.

    A new row may bring its own id. A row that keeps a history gets its next version in the same statement.
    """
    if any(isinstance(value, Combinable) for row in rows for value in vars(row).values()):
        for row in rows:
            row.save(force_insert=row._state.adding)  # Only the ORM can compile an expression such as F().
        return

    shapes = []
    params: list[object] = []
    for row in rows:
        pre_save.send(type(row), instance=row, raw=False, using=DEFAULT_DB_ALIAS, update_fields=None)
        values = _values_of(row)
        shapes.append((type(row), tuple(values), row._state.adding))
        # A row travels as one JSON value, which costs less than a parameter for each field.
        params.append(to_json(values).decode())
        if _history_of(type(row)):
            params += _change_of(row)

    [keys] = run(_writer(tuple(shapes)), *params)
    for row, key in zip(rows, keys, strict=True):
        _finish_saving(row, key)


def _values_of(row: models.Model) -> dict[str, object]:
    """By column, without the fields that were never loaded."""
    for key in _foreign_keys(type(row)):
        # The related row may have got its id only after it was assigned.
        if getattr(row, key.attname) is None and key.get_cached_value(row, None):
            setattr(row, key.name, key.get_cached_value(row))
    loaded = vars(row)
    values = {column: loaded[name] for name, column in _columns(type(row)).items() if name in loaded}
    for field in _computed_fields(type(row)):
        if field.attname in loaded or (isinstance(field, WordsField) and field.of):
            values[field.column] = field.pre_save(row, row._state.adding)
    if row.pk is None:
        del values["id"]
    return values


def _change_of(row: models.Model) -> list[object]:
    """The HISTORY_COLUMNS, from the attributes that django-simple-history reads."""
    user = getattr(row, "_history_user", None)
    kind = "+" if row._state.adding else "~"
    return [timezone.now(), kind, user and user.pk, getattr(row, "_change_reason", None)]


def _finish_saving(row: Any, key: object) -> None:
    if key is None:
        raise row.DoesNotExist
    if row.pk is None:
        row.pk = key
    was_new = row._state.adding
    row._state.adding = False
    row._state.db = DEFAULT_DB_ALIAS
    row.skip_history_when_saving = True
    try:
        post_save.send(type(row), instance=row, created=was_new, raw=False, using=DEFAULT_DB_ALIAS, update_fields=None)
    finally:
        vars(row).pop("skip_history_when_saving", None)


@cache
def _history_of(model: Any) -> Any:
    return model.history.model if hasattr(model, "history") else None


@cache
def _columns(model: Any) -> dict[str, str]:
    return {field.attname: field.column for field in model._meta.concrete_fields}


@cache
def _foreign_keys(model: Any) -> list[Any]:
    return [field for field in model._meta.concrete_fields if field.is_relation]


@cache
def _computed_fields(model: Any) -> list[Any]:
    """Those that have a `pre_save` of their own, such as a time with `auto_now`."""
    return [field for field in model._meta.concrete_fields if type(field).pre_save is not models.Field.pre_save]


@cache
def _writer(shapes: tuple[tuple[Any, tuple[str, ...], bool], ...]) -> str:
    """A shape is a model, the columns that are given, and whether the row is new."""
    steps = []
    keys = []
    for number, (model, columns, is_new) in enumerate(shapes):
        saved = f"saved_{number}"
        steps.append(f"{saved} AS ({_change(model, columns, is_new)} RETURNING it.*)")
        keys.append(f"(SELECT {model._meta.pk_fields[0].column} FROM {saved})")
        version = _history_of(model)
        if version:
            tracked = _quoted(field.column for field in version.tracked_fields)
            insert = f"INSERT INTO {version._meta.db_table} ({HISTORY_COLUMNS}, {tracked})"
            steps.append(f"version_{number} AS ({insert} SELECT %s, %s, %s::bigint, %s, {tracked} FROM {saved})")
    return f"WITH {', '.join(steps)} SELECT {', '.join(keys)}"


def _change(model: Any, columns: tuple[str, ...], is_new: bool) -> str:
    table = model._meta.db_table
    given = f"json_populate_record(NULL::{table}, %s) AS given"
    if is_new:
        return f"INSERT INTO {table} AS it ({_quoted(columns)}) SELECT {_quoted(columns)} FROM {given}"
    settings = ", ".join(f'"{column}" = given."{column}"' for column in columns if column != "id")
    return f"UPDATE {table} AS it SET {settings} FROM {given} WHERE it.id = given.id"


def _quoted(columns: Iterable[str]) -> str:
    return ", ".join(f'"{column}"' for column in columns)
