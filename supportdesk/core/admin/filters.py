"""Filters whose choices come only from what the visitor may see."""

from collections.abc import Callable, Iterable
from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.utils import get_fields_from_path
from django.db import models
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from supportdesk.core.admin.links import Text
from supportdesk.core.tenants.access import Actor

_PICKER = forms.DateInput({"type": "date"})


def choice_filter(
    name: str, label: Text, choices: Callable[[Actor], Iterable[tuple[object, object]]]
) -> type[admin.SimpleListFilter]:
    """A filter whose choices depend on the actor. Any other value matches nothing."""

    class Filter(admin.SimpleListFilter):
        title = label  # type: ignore[assignment]
        parameter_name = name

        def lookups(self, request: Any, model_admin: admin.ModelAdmin) -> list[tuple[str, str]]:
            return [(str(value), str(text)) for value, text in choices(request.actor)]

        def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
            if not self.value():
                return queryset
            is_known = self.value() in dict(self.lookup_choices)
            return queryset.filter(**{name: self.value()}) if is_known else queryset.none()

    return Filter


def text_filter(name: str, label: Text, narrow: Callable[[QuerySet, str], QuerySet]) -> type[admin.SimpleListFilter]:
    """A filter with a box to type in, for values that are too many to offer."""

    class Filter(admin.SimpleListFilter):
        title = label  # type: ignore[assignment]
        parameter_name = name
        is_typed = True

        def has_output(self) -> bool:
            return True

        def lookups(self, request: HttpRequest, model_admin: admin.ModelAdmin) -> list[tuple[str, str]]:
            return []

        def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
            typed = (self.value() or "").strip()
            return narrow(queryset, typed) if typed else queryset

    return Filter


class ValuesInUseFilter(admin.AllValuesFieldListFilter):
    """Django's own takes the values of a related model from all of its rows."""

    def __init__(self, field: Any, request: Any, params: Any, model: Any, model_admin: Any, field_path: str) -> None:
        super().__init__(field, request, params, model, model_admin, field_path)
        rows = model_admin.get_queryset(request).order_by(field_path)
        self.lookup_choices = rows.values_list(field_path, flat=True).distinct()


def scoped_filter(model: type[models.Model], entry: Any) -> Any:
    """An entry of `list_filter`. Where Django would offer every tenant's values, it offers those in the list."""
    if not isinstance(entry, str):
        return entry
    field = get_fields_from_path(model, entry)[-1]
    if field.is_relation:
        return (entry, admin.RelatedOnlyFieldListFilter)
    if field.choices or isinstance(field, models.BooleanField | models.DateField):
        return entry
    return (entry, ValuesInUseFilter)


class Days(forms.Form):
    """A filter by date. Only the form that a date picker posts is taken, since 01/02 could be either month."""

    since = forms.DateField(label=_("From"), required=False, input_formats=["%Y-%m-%d"], widget=_PICKER)
    until = forms.DateField(label=_("To"), required=False, input_formats=["%Y-%m-%d"], widget=_PICKER)

    def clean(self) -> None:
        since = self.cleaned_data.get("since")
        until = self.cleaned_data.get("until")
        if since and until and since > until:
            self.add_error("until", gettext("This is before the From date."))


def within(field: str, since: date | None, until: date | None) -> Q:
    """Whole days, in the reader's zone."""

    def start_of(day: date, later: int = 0) -> datetime:
        day = min(max(day, date(1000, 1, 1)), date(9000, 1, 1)) + timedelta(later)
        return datetime.combine(day, time(), timezone.get_current_timezone())

    after = {f"{field}__gte": start_of(since)} if since else {}
    before = {f"{field}__lt": start_of(until, 1)} if until else {}
    return Q(**after, **before)
