"""Reading and writing rows by prepared statements, for the few paths that run hundreds of times a second.

The ORM spends about a millisecond on building each query, and PostgreSQL as long again on planning it. These take a
tenth of that, and give and take the same model instances. They send no signal.

In a transaction, statements wait and travel together, in order. So ask for several things before looking at any,
and expect an error to be raised by the next read or by the commit.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar, cast

from django.db import connections, models
from django.db.models.base import ModelState
from django.db.models.fields.related_descriptors import ForwardManyToOneDescriptor
from pydantic_core import to_json

from supportdesk.core.lib.postgres.batch import Rows
from supportdesk.core.lib.words import WordsField

M = TypeVar("M", bound=models.Model)


def run(sql: str, *params: Any) -> Rows[tuple[Any, ...]]:
    """`sql` must be one of a few fixed texts, since each is prepared once for each connection."""
    return connections["default"].later(sql, params, tuple)  # type: ignore[attr-defined]


def fetch(model: type[M], where: str, *params: Any, joining: str = "") -> Rows[M]:
    """The rows that `where` picks from the table, which is called `it`. `joining` names keys to follow at once."""
    sql, build = _reader(model, where, joining)
    return connections["default"].later(sql, params, build)  # type: ignore[attr-defined]


def fetch_one(model: type[M], where: str, *params: Any, joining: str = "") -> M | None:
    return next(iter(fetch(model, where, *params, joining=joining)), None)


def read_ahead(*reads: Callable[[], object]) -> None:
    """Saves round trips: each function's first statement is asked now, with the others.

    Its next call gets that answer, unless the ORM has run a query or the transaction has ended. So name only what no
    `write` changes before then, and only after the lock that guards it.
    """
    connections["default"].read_ahead(*reads)  # type: ignore[attr-defined]


def attach(rows: Sequence[models.Model], *keys: str) -> None:
    """`prefetch_related` for foreign keys to tables with numbered rows."""
    for key in (cast(Any, rows[0]._meta.get_field(name)) for name in (keys if rows else ())):
        pks = list({getattr(row, key.attname) for row in rows} - {None})
        found = {each.pk: each for each in fetch(key.related_model, "id = ANY(%s::bigint[])", pks)} if pks else {}
        for row in rows:
            key.set_cached_value(row, found.get(getattr(row, key.attname)))


@cache
def _reader(model: Any, where: str, joining: str) -> tuple[str, Callable[[tuple[Any, ...]], Any]]:
    names, build = _builder(model)
    columns, tables, parts = [f'it."{name}"' for name in names], f"{model._meta.db_table} AS it", []
    for key in map(model._meta.get_field, joining.split()):
        its_names, its_build = _builder(key.related_model)
        parts.append((key.name, len(columns), its_build))
        columns += [f'"{key.name}"."{name}"' for name in its_names]
        tables += f' JOIN {key.related_model._meta.db_table} AS "{key.name}" ON "{key.name}".id = it.{key.column}'

    def build_all(values: tuple[Any, ...]) -> Any:
        row = build(values)
        row._state.fields_cache = {name: its_build(values[start:]) for name, start, its_build in parts}
        return row

    return f"SELECT {', '.join(columns)} FROM {tables} WHERE {where}", build_all if parts else build


@cache
def _builder(model: Any) -> tuple[list[str], Callable[[tuple[Any, ...]], Any]]:
    """Fills an instance as unpickling does. Search words are left deferred."""
    fields = [field for field in model._meta.concrete_fields if not isinstance(field, WordsField)]
    names = [field.attname for field in fields]

    def build(values: tuple[Any, ...]) -> Any:
        row, state = model.__new__(model), ModelState()
        state.adding, state.db = False, "default"
        row.__dict__.update(zip(names, values, strict=False), _state=state)
        return row

    return names, build


def write(row: models.Model, history: dict[str, Any] | None = None, *, needs_id: bool = True) -> None:
    """Insert a new row, or update every loaded field. `history` is the rest of a row for django-simple-history."""
    row._prepare_related_fields_for_save("write")  # type: ignore[attr-defined]
    values, model = dict(row.__dict__), type(row)
    names, derived = _columns(model)
    for field in derived:
        values[field.attname] = field.pre_save(row, row._state.adding)
    given = {name: values[name] for name in names if name in values and (name != "id" or row.pk)}
    sql = _writer(model, tuple(given), row._state.adding, tuple(history or ()))
    stored = run(sql, to_json(given).decode(), *(history or {}).values())
    if needs_id and not row.pk:
        [(row.pk,)] = stored
    row._state.adding, row._state.db = False, "default"


@cache
def _columns(model: Any) -> tuple[list[str], list[WordsField]]:
    fields = model._meta.concrete_fields
    return [field.attname for field in fields], [each for each in fields if isinstance(each, WordsField) and each.of]


@cache
def _writer(model: Any, names: tuple[str, ...], is_new: bool, history: tuple[str, ...]) -> str:
    """The row travels as one JSON value, which costs less than a parameter for each field."""
    table = model._meta.db_table
    given, quoted = f"json_populate_record(NULL::{table}, %s) AS given", [f'"{name}"' for name in names]
    if is_new:
        change = f"INSERT INTO {table} AS it ({', '.join(quoted)}) SELECT {', '.join(quoted)} FROM {given}"
    else:
        settings = ", ".join(f"{name} = given.{name}" for name in quoted if name != '"id"')
        change = f"UPDATE {table} AS it SET {settings} FROM {given} WHERE it.id = given.id"
    if not history:
        return f"{change} RETURNING it.id"
    past = model.history.model
    kept = ", ".join(f'"{field.attname}"' for field in past.tracked_fields)
    return (
        f"WITH saved AS ({change} RETURNING it.*) INSERT INTO {past._meta.db_table} ({kept}, {', '.join(history)}) "
        f"SELECT {kept}{', %s' * len(history)} FROM saved RETURNING id"
    )


class _QuickLoad(ForwardManyToOneDescriptor):
    def get_object(self, instance: models.Model) -> Any:
        [row] = fetch(self.field.related_model, "id = %s", getattr(instance, self.field.attname))
        return row


def load_quickly(model: type[models.Model], *keys: str) -> None:
    """Follow these foreign keys by a prepared statement, when they are first used."""
    for key in keys:
        setattr(model, key, _QuickLoad(model._meta.get_field(key)))
