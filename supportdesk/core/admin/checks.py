"""System checks for what a ScopedAdmin can't honour."""

from collections.abc import Iterator
from typing import Any

from django.contrib import admin
from django.core.checks import Error
from django.db.models import FileField, Model

from supportdesk.core.admin.filters import ValuesInUseFilter

# These need the stock admin's scripts or pop-ups, which our content security policy doesn't run.
NEED_SCRIPTS = ("autocomplete_fields", "raw_id_fields", "filter_horizontal", "filter_vertical", "prepopulated_fields")
# These need parts of the stock pages that ours don't have.
NOT_SHOWN = ("list_editable", "save_as", "save_on_top", "actions_on_bottom")
OF_EVERY_TENANT = (admin.RelatedFieldListFilter, admin.AllValuesFieldListFilter)
OF_THE_LIST = (admin.RelatedOnlyFieldListFilter, ValuesInUseFilter)


def has_tenant(model: type[Model]) -> bool:
    return any(field.attname == "tenant_id" for field in model._meta.fields)


def problems_of(screen: Any) -> Iterator[Error]:
    if not has_tenant(screen.model):
        message = f"{screen.opts.label} has no foreign key called `tenant`, so its rows can't be told apart."
        yield Error(message, obj=type(screen), id="supportdesk.E002")

    for options in [type(screen), *screen.inlines]:
        for name in NEED_SCRIPTS + NOT_SHOWN:
            if getattr(options, name, None):
                yield Error(f"ScopedAdmin can't honour `{name}`.", "Remove it.", obj=options, id="supportdesk.E003")

        for field in getattr(options, "model", screen.model)._meta.fields:
            if isinstance(field, FileField) and field.editable:
                message = f"ScopedAdmin takes no uploads, so it can't honour `{field.name}`."
                yield Error(message, "Give the field editable=False.", obj=options, id="supportdesk.E003")

    for entry in screen.list_filter:
        if not isinstance(entry, tuple | list):
            continue
        field, filter_class = entry
        if issubclass(filter_class, OF_EVERY_TENANT) and not issubclass(filter_class, OF_THE_LIST):
            message = f"The filter on `{field}` would offer every tenant's values."
            yield Error(message, "Give only the field's name.", obj=type(screen), id="supportdesk.E004")
