"""Django's change list, with pages that aren't counted and only the lookups that its filters offer."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple
from uuid import UUID

from django.contrib import admin
from django.contrib.admin.templatetags.admin_list import result_headers
from django.contrib.admin.utils import display_for_field, display_for_value, lookup_field
from django.contrib.admin.views.main import ORDER_VAR, PAGE_VAR, ChangeList
from django.core.exceptions import ObjectDoesNotExist
from django.db.models import DateField, ForeignKey, Model, QuerySet, TimeField
from django.http import HttpRequest
from django.urls import NoReverseMatch
from django.utils.html import conditional_escape, escape, format_html, strip_tags
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import capfirst

from supportdesk.core.admin.filters import Days, within
from supportdesk.core.admin.paging import Pages
from supportdesk.core.lib.links import link_to

# What Django's filters and its date hierarchy add to the name of their field.
FILTER_LOOKUPS = ("exact", "id__exact", "isnull", "isempty", "gte", "lt", "year", "month", "day")


class Column(NamedTuple):
    name: Any
    opening: str
    closing: str
    is_link: bool
    # The screen's own method of that name, if it has one.
    method: Any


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
        needed = self.model_admin.list_reads
        rows = self.queryset.only(*needed) if needed else self.queryset
        self.paginator = Pages(rows, request.GET.get(PAGE_VAR), self.list_per_page)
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
        ordering = super().get_ordering(request, queryset)
        if ORDER_VAR in self.params and isinstance(ordering[0], str) and ordering[1:] == ["-pk"]:
            # Ties follow the column's direction, so that one index serves both.
            return [ordering[0], "-pk" if ordering[0].startswith("-") else "pk"]
        return ordering

    def table_rows(self) -> Iterator[SafeString]:
        """Django's own cells take twice as long, since each works out its column and its row's link afresh."""
        columns = self._columns()
        query = f"?{self.preserved_filters}" if self.preserved_filters else ""
        for row in self.result_list:
            url = self._url_of(row)
            url = url and escape(url + query)
            cells = []
            for column in columns:
                content = self._content(row, column)
                if column.is_link and url:
                    content = f'<a href="{url}">{content}</a>'
                cells.append(f"{column.opening}{content}{column.closing}")
            yield mark_safe("".join(cells))

    def _columns(self) -> list[Column]:
        """Each cell names its column, for a screen too narrow for the headings. The first link heads its row."""
        linked = list(self.list_display_links or ())
        heading = next((name for name in self.list_display if name in linked), None)
        columns = []
        for name, header in zip(self.list_display, self.headers, strict=True):
            tag = "th" if name == heading else "td"
            label = capfirst(strip_tags(str(header["text"])))
            opening = format_html('<{} data-label="{}" class="{}">', tag, label, self._css_class(name))
            method = None
            if isinstance(name, str) and not hasattr(self.model, name):
                method = getattr(self.model_admin, name, None)
            columns.append(Column(name, opening, f"</{tag}>", name in linked, method))
        return columns

    def _css_class(self, name: Any) -> str:
        if name == "action_checkbox":
            return "action-checkbox"
        field = next((each for each in self.lookup_opts.fields if each.name == name), None)
        is_short = isinstance(field, DateField | TimeField | ForeignKey)
        return f"field-{getattr(name, '__name__', name)}{' nowrap' if is_short else ''}"

    @cached_property
    def empty(self) -> str:
        return self.model_admin.get_empty_value_display()

    def _url_of(self, row: Model) -> str:
        if not self.list_display_links:
            return ""
        try:
            if isinstance(row.pk, int | UUID):
                return link_to(f"{self.opts.app_label}_{self.opts.model_name}_change", row.pk)
            return self.url_for_result(row)
        except NoReverseMatch:
            return ""

    def _content(self, row: Model, column: Column) -> str:
        value = self._value(row, column)
        return value if isinstance(value, SafeString) else conditional_escape(value)

    def _value(self, row: Model, column: Column) -> Any:
        empty = self.empty
        try:
            if column.method:
                field, method, value = None, column.method, column.method(row)
            else:
                field, method, value = lookup_field(column.name, row, self.model_admin)
        except ObjectDoesNotExist:
            return empty
        empty = getattr(method, "empty_value_display", empty)
        if isinstance(value, str) and not (field and field.choices):
            return value if value.strip() else empty
        if field and field.is_relation:
            return empty if value is None else value
        if field and not field.auto_created:
            return display_for_field(value, field, empty, avoid_link=True)
        return display_for_value(value, empty, getattr(method, "boolean", False))
