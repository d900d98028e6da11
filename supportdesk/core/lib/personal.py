"""A field says on its model that it holds something of a customer's. Erasure and export follow from that."""

from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from django.db import models

F = TypeVar("F", bound=models.Field)


@dataclass(frozen=True)
class _Marking:
    exported: bool | str
    emptied: bool


def personal(field: F, *, exported: bool | str = True, emptied: bool = True) -> F:
    """Mark a field. That takes no migration.

    `exported` is False for what we derive, and for what may name somebody else. It can also be the export's name for
    the field, which is otherwise its own in camel case. `emptied` is False where erasure must do more than put the
    default back.
    """
    field.marking = _Marking(exported, emptied)  # type: ignore[attr-defined]
    return field


def personal_fields(model: type[models.Model]) -> list[Any]:
    return [field for field in model._meta.fields if hasattr(field, "marking")]


def emptied(model: type[models.Model]) -> dict[str, object]:
    """For the `update` that erases rows."""
    return {field.name: field.get_default() for field in personal_fields(model) if field.marking.emptied}


def exported(row: models.Model) -> dict[str, object]:
    return {name: getattr(row, attribute) for name, attribute in _exported_fields(type(row)).items()}


@cache
def _exported_fields(model: Any) -> dict[str, str]:
    return {_export_name(field): field.name for field in personal_fields(model) if field.marking.exported}


def _export_name(field: Any) -> str:
    if isinstance(field.marking.exported, str):
        return field.marking.exported
    first, *others = field.name.split("_")
    return first + "".join(word.title() for word in others)
