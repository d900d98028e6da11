"""Filling a table from a query."""

from typing import Any

from django.db import connection, models

from benchmarks.rig import tell


def insert(model: type[models.Model], rows: str, /, **given: str) -> None:
    """Columns that aren't given take the model's defaults."""
    fields = [each for each in model._meta.concrete_fields if each.column in given or not each.auto_created]
    blank = model()
    rest = [each for each in fields if each.column not in given]
    values: list[Any] = [each.get_db_prep_save(getattr(blank, each.attname), connection) for each in rest]
    columns = ", ".join(f'"{each.column}"' for each in fields)
    chosen = ", ".join(given.get(each.column, "").replace("%", "%%") or "%s" for each in fields)
    cursor = connection.cursor()
    cursor.execute(
        f"INSERT INTO {model._meta.db_table} ({columns}) SELECT {chosen} FROM {rows.replace('%', '%%')}", values
    )
    tell(f"{model.__name__}: {cursor.rowcount:,} rows")
    if isinstance(model._meta.pk, models.AutoField) and (key := model._meta.pk.column) in given:
        table = model._meta.db_table
        cursor.execute(f"SELECT setval(pg_get_serial_sequence(%s, %s), max({key})) FROM {table}", [table, key])
