"""What the models ask of PostgreSQL itself."""

from collections.abc import Iterable

import pgtrigger
from django.core.exceptions import ValidationError
from django.db import connection, models

from supportdesk.core.lib.errors import Invalid

COUNT_CAP = 1000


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
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT pg_advisory_xact_lock(hashtextextended(name, 0)) FROM unnest(%s::text[]) AS name", [sorted(names)]
        )


def capped_count(rows: models.QuerySet, cap: int = COUNT_CAP) -> int:
    return rows.order_by().values("pk")[:cap].count()


def validate(row: models.Model, *fields: str) -> None:
    """Convert and check these fields as the model declares them."""
    try:
        row.clean_fields(exclude={field.name for field in row._meta.fields} - set(fields))
    except ValidationError as error:
        field, problems = next(iter(error.message_dict.items()))
        raise Invalid(f"{field}: {problems[0]}") from None
