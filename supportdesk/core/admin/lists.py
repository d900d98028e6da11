"""Django's change list, with pages that aren't counted and only the lookups that its filters offer."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from django.contrib import admin
from django.contrib.admin.templatetags.admin_list import items_for_result, result_headers
from django.contrib.admin.views.main import ORDER_VAR, PAGE_VAR, ChangeList
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html, strip_tags
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import capfirst

from supportdesk.core.admin.filters import Days, within
from supportdesk.core.admin.paging import Pages

# What Django's filters and its date hierarchy add to the name of their field.
FILTER_LOOKUPS = ("exact", "id__exact", "isnull", "isempty", "gte", "lt", "year", "month", "day")


class ScopedList(ChangeList):
    model_admin: Any

    def get_filters_params(self, params: Any = None) -> dict[str, Any]:
        """Django takes any other parameter as a lookup, which would let a visitor guess at a column that is hidden."""
        given = super().get_filters_params(params)
        allowed = set(self._parameter_names())
        return {name: value for name, value in given.items() if name in allowed}

    def _parameter_names(self) -> Iterator[str]:
        entries: list[Any] = [*self.list_filter, self.date_hierarchy]
        for entry in entries:
            if isinstance(entry, type):
                yield getattr(entry, "parameter_name", "")
            elif entry:
                field = entry if isinstance(entry, str) else entry[0]
                yield field
                yield from (f"{field}__{lookup}" for lookup in FILTER_LOOKUPS)

    def get_queryset(self, request: Any, exclude_parameters: Any = None) -> QuerySet:
        # In case the screen's own `get_queryset` doesn't start from ours.
        rows = request.actor.scoped(super().get_queryset(request, exclude_parameters))
        self.days = Days(request.GET) if self.model_admin.dated_by else None
        if not self.days:
            return rows
        if not self.days.is_valid():
            return rows.none()
        return rows.filter(within(self.model_admin.dated_by, **self.days.cleaned_data))

    def get_results(self, request: HttpRequest) -> None:
        self.paginator = Pages(self.queryset, request.GET.get(PAGE_VAR), self.list_per_page)
        self.result_count = self.paginator.count
        self.result_list = self.paginator.current.object_list
        self.model_admin.prepare_rows(request, self)

    def selects(self) -> list[admin.SimpleListFilter]:
        return [each for each in self.filter_specs if isinstance(each, admin.SimpleListFilter)]

    def menus(self) -> Iterator[tuple[str, list[Any]]]:
        """One choice of a field's filter may set several parameters, so these are links and not a select."""
        for each in self.filter_specs:
            if not isinstance(each, admin.SimpleListFilter):
                yield str(each.title), list(each.choices(self))

    def carried(self) -> dict[str, str]:
        """The parameters that the filter form must pass on, because it has no field for them."""
        in_form = {"q", "format", "since", "until", *(each.parameter_name for each in self.selects())}
        return {name: value for name, value in self.params.items() if name not in in_form}

    @cached_property
    def headers(self) -> list[dict[str, Any]]:
        """A click sorts by that column alone, and another click turns the order round."""
        headers: list[dict[str, Any]] = list(result_headers(self))
        for column, header in enumerate(headers):
            if not header["sortable"]:
                continue
            if header["sort_priority"] == 1:
                header["direction"] = "ascending" if header["ascending"] else "descending"
            sign = "-" if header.get("direction") == "ascending" else ""
            header["url"] = self.get_query_string({ORDER_VAR: f"{sign}{column}"})
        return headers

    def get_ordering(self, request: HttpRequest, queryset: QuerySet) -> list[Any]:
        """Django would sort by any column that the URL names, also one that `sortable_by` leaves out."""
        columns = self.params.get(ORDER_VAR, "").replace("-", "").split(".")
        sortable = [str(number) for number, name in enumerate(self.list_display) if name in (self.sortable_by or ())]
        if not set(columns) <= set(sortable):
            self.params.pop(ORDER_VAR, None)
        return super().get_ordering(request, queryset)

    def table_rows(self) -> Iterator[SafeString]:
        """Each cell names its column, for a screen too narrow for the headings."""
        labels = [capfirst(strip_tags(str(header["text"]))) for header in self.headers]
        openings = [format_html(' data-label="{}" class=', label) for label in labels]
        for row in self.result_list:
            cells = zip(items_for_result(self, row, None), openings, strict=True)
            yield mark_safe("".join(cell.replace(" class=", opening, 1) for cell, opening in cells))
