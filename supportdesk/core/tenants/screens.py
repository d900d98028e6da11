"""A model's list and pages, all limited to the rows that the visitor may see."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from django.contrib import admin
from django.core.paginator import Page, Paginator
from django.db.models import Model, Q, QuerySet
from django.http import HttpResponse
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import capped_count, in_batches
from supportdesk.core.lib.rows import attach
from supportdesk.core.lib.spreadsheets import csv_response
from supportdesk.core.tenants.access import Actor, Permission, one
from supportdesk.core.tenants.forms import ActionForm, Days, form_page, within
from supportdesk.core.tenants.history import history_page
from supportdesk.core.tenants.pages import BOTH, POSTS, View, Visit, page, whole_number

PAGE_SIZE = 50
MAX_PAGE = 100_000


class Pages(Paginator):
    """Finds a page's ids first, so that the rows before it are neither joined nor counted a second time."""

    def __init__(self, rows: QuerySet, asked: str | None) -> None:
        super().__init__(rows, PAGE_SIZE)
        self.rows, self.number = rows, min(whole_number(asked, 1), MAX_PAGE) or 1

    @cached_property
    def _ids(self) -> list[Any]:
        """With one of the next page, if there is one. A page past the end gives way to the last."""
        ids, start = self.rows.prefetch_related(None).values_list("pk", flat=True), (self.number - 1) * PAGE_SIZE
        if not (found := list(ids[start : start + PAGE_SIZE + 1])) and start:
            self.number = max(0, capped_count(self.rows, start) - 1) // PAGE_SIZE + 1
            return list(ids[(self.number - 1) * PAGE_SIZE :][:PAGE_SIZE])
        return found

    @cached_property
    def count(self) -> int:
        return len(self._ids) + (self.number - 1) * PAGE_SIZE

    @cached_property
    def current(self) -> Any:
        rows = list(self.rows.filter(pk__in=self._ids[:PAGE_SIZE]))
        return Page(rows, self.number, self)

    def page(self, number: Any) -> Any:
        return self.current


def choice_filter(
    name: str, label: Any, choices: Callable[[Actor], Iterable[tuple[Any, Any]]]
) -> type[admin.SimpleListFilter]:
    """A filter whose choices are only what this actor may see. Any other value matches nothing."""

    class Filter(admin.SimpleListFilter):
        title, parameter_name = label, name

        def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, Any]]:
            return [(str(value), text) for value, text in choices(request.actor)]

        def queryset(self, request: Any, queryset: QuerySet) -> QuerySet:
            if not self.value():
                return queryset
            is_known = self.value() in dict(self.lookup_choices)
            return queryset.filter(**{name: self.value()}) if is_known else queryset.none()

    return Filter


class Screen(admin.ModelAdmin):
    """One model's pages, all reached through `rows`. Each name in `buttons` is a method that takes a POST."""

    slug: str
    need = Permission.CONFIGURE
    need_to_edit = Permission.CONFIGURE
    section = "settings"
    add_form: type[ActionForm] | None = None
    edit_form: type[ActionForm] | None = None
    edit_template = "admin/form.html"
    buttons: tuple[str, ...] = ()
    # For a CSV export: each column's heading and field.
    columns: dict[str, str] = {}
    # The field that a filter by date goes by.
    dated_by = ""
    # Foreign keys that its columns follow.
    attached: tuple[str, ...] = ()
    heading: Any = ""
    intro: Any = ""
    when_empty: Any = ""

    actions = None
    sortable_by = ()
    list_per_page = 0  # So that Django takes even a single page from our paginator.
    list_max_show_all = 0
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    change_list_template = "admin/list.html"

    def rows(self, actor: Actor) -> QuerySet:
        return actor.scoped(self.model._default_manager.all())

    def row(self, request: Visit, pk: Any) -> Any:
        return one(self.rows(request.actor), pk=pk)

    def url(self, name: str, *args: Any) -> str:
        return reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_{name}", args=args)

    def row_button(self, name: str, row: Model, label: str) -> str:
        """For a cell of the list, whose page has a form called `row`."""
        return format_html(
            '<button class="small" form="row" formaction="{}">{}</button>', self.url(name, row.pk), label
        )

    def get_urls(self) -> list[URLPattern]:
        key = "<uuid:pk>" if self.opts.pk.get_internal_type() == "UUIDField" else "<int:pk>"
        routes: list[tuple[str, str, View]] = [("", "changelist", page(self.list_page, self.need))]
        if self.add_form:
            routes.append(("add/", "add", page(self.add_page, self.need_to_edit, BOTH)))
        if self.list_display_links is not None:
            routes.append((f"{key}/", "change", page(self.row_page, self.need, BOTH, about=self.model)))
        if hasattr(self.model, "history"):
            routes.append((f"{key}/history/", "history", page(self.history_page, self.need, about=self.model)))
        for name in self.buttons:
            routes.append((f"{key}/{name}/", name, page(getattr(self, name), self.need, POSTS, about=self.model)))
        prefix = f"{self.opts.app_label}_{self.opts.model_name}"
        return [path(route, view, name=f"{prefix}_{name}") for route, name, view in routes]

    def list_page(self, request: Any) -> HttpResponse:
        days = Days(request.GET.copy()) if self.dated_by else None
        request.period = (
            within(self.dated_by, **days.cleaned_data) if days and days.is_valid() else Q(pk=None) if days else Q()
        )
        wants_csv = bool(self.columns) and request.GET.get("format") == "csv"
        asked = request.GET.copy()
        allowed = {"p", "q", *(each.parameter_name for each in self.list_filter)}  # type: ignore[union-attr]
        for name in set(request.GET) - allowed:  # Django would take any other as a lookup on any field.
            del request.GET[name]
        if wants_csv:
            return self._export(request)
        may_add = self.add_form and self.need_to_edit in request.actor.permissions
        context = {
            "title": self.heading or capfirst(self.opts.verbose_name_plural),
            "screen": self,
            "section": self.section,
            "add_url": may_add and self.url("add"),
        }
        response: Any = self.changelist_view(request, context | {"days": days})
        request.GET = asked  # For the links to other pages, which are made when it is rendered.
        return response

    def _export(self, request: Visit) -> HttpResponse:
        request.actor.require(Permission.AUDIT)
        audit.record(Event.LIST_EXPORTED, actor=request.actor, target=request.actor.tenant, list=self.slug)
        rows = self.get_changelist_instance(request).queryset.prefetch_related(None)
        batches = in_batches(rows.values_list("pk", *self.columns.values(), named=True))
        return csv_response(self.slug, list(self.columns), ([row[1:] for row in batch] for batch in batches))

    def add_page(self, request: Visit) -> HttpResponse:
        assert self.add_form
        title = _("New %s") % self.opts.verbose_name
        return form_page(request, self.add_form, done=self.url("changelist"), title=title, section=self.section)

    def row_page(self, request: Visit, pk: Any) -> HttpResponse:
        assert self.edit_form
        row = self.row(request, pk)
        return form_page(
            request,
            self.edit_form,
            done=self.url("changelist"),
            row=row,
            title=str(row),
            section=self.section,
            template=self.edit_template,
            read_only=self.need_to_edit not in request.actor.permissions,
            history_url=hasattr(self.model, "history") and self.url("history", pk),
            **self.beside_form(request, row),
        )

    def beside_form(self, request: Visit, row: Any) -> dict[str, Any]:
        return {}

    def history_page(self, request: Visit, pk: Any) -> HttpResponse:
        return history_page(request, self.row(request, pk), section=self.section)

    def get_queryset(self, request: Any) -> QuerySet:
        return self.rows(request.actor).filter(request.period).order_by(*self.ordering or ["-pk"])

    def get_changelist_instance(self, request: Any) -> Any:
        listing: Any = super().get_changelist_instance(request)
        listing.result_list = list(listing.result_list) if listing.result_count else []
        attach(listing.result_list, *self.attached)
        return listing

    def get_paginator(self, request: Any, queryset: QuerySet, *args: Any, **kwargs: Any) -> Paginator:
        return Pages(queryset, request.GET.get("p"))

    def has_view_permission(self, request: Any, obj: Any = None) -> bool:
        return self.need in request.actor.permissions

    def has_add_permission(self, request: Any, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_module_permission = has_add_permission
