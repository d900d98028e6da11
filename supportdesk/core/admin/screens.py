"""The ScopedAdmin for our own models, whose rows change only through actions."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from django.contrib import messages
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.utils.html import format_html
from django.utils.translation import gettext as _

from supportdesk.core.admin.forms import ActionForm, form_page
from supportdesk.core.admin.pages import BOTH, POSTS, AdminRequest, View, page
from supportdesk.core.admin.scoped import ScopedAdmin
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.errors import Refusal


class Screen(ScopedAdmin):
    """Nothing is deleted through it, and a row is saved only by an ActionForm or by the screen's own `save_model`."""

    menu: str | None = "settings"
    add_form: type[ActionForm] | None = None
    edit_form: type[ActionForm] | None = None
    edit_template = "admin/form.html"
    # Further pages of a row, by the last part of their path. A form without fields asks for confirmation.
    row_forms: dict[str, type[ActionForm]] = {}
    # The names of methods that take a POST about a row, and need no confirmation.
    buttons: tuple[str, ...] = ()

    def get_urls(self) -> list[URLPattern]:
        key = "<uuid:pk>" if self.opts.pk.get_internal_type() == "UUIDField" else "<int:pk>"
        row_view = partial(page, need=self.need, about=self.model)
        routes: list[tuple[str, str, View]] = [("", "changelist", page(self.changelist_view, self.need, BOTH))]
        if self.add_form or self.fields:
            routes.append(("add/", "add", page(self.add_view, self.need_to_edit, BOTH)))
        if self.list_display_links is not None:
            routes.append((f"{key}/", "change", row_view(self.row_page, methods=BOTH)))
        if hasattr(self.model, "history"):
            routes.append((f"{key}/history/", "history", row_view(self.history_page)))
        for name in self.buttons:
            routes.append((f"{key}/{name}/", name, row_view(getattr(self, name), methods=POSTS)))
        for name, form in self.row_forms.items():
            view = row_view(partial(self.row_form_page, form), need=self.need_to_edit, methods=BOTH)
            routes.append((f"{key}/{name}/", name, view))
        return [path(route, view, name=self.url_name(name)) for route, name, view in routes]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return bool(self.add_form or self.fields) and self.may_edit(request)

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def log(self, request: HttpRequest, event: Event, row: Model, **data: object) -> None:
        """Each action records its own event."""

    def add_view(self, request: Any, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        if not self.add_form:
            return super().add_view(request, form_url, extra_context)
        title = _("New %s") % self.opts.verbose_name
        return form_page(request, self.add_form, done=self.url("changelist"), title=title, section=self.section)

    def response_add(self, request: HttpRequest, obj: Model, post_url_continue: str | None = None) -> HttpResponse:
        return self.response_change(request, obj)

    def response_change(self, request: HttpRequest, obj: Model) -> HttpResponse:
        messages.success(request, _("Saved."))
        return redirect(self.url("changelist"))

    def row_page(self, request: AdminRequest, pk: Any) -> HttpResponse:
        if not self.edit_form:
            return self.change_view(request, str(pk))
        row = self.row(request, pk)
        return form_page(
            request,
            self.edit_form,
            done=self.url("changelist"),
            row=row,
            title=str(row),
            section=self.section,
            template=self.edit_template,
            read_only=not self.may_edit(request),
            history_url=self.history_url(row),
            **self.beside_form(request, row),
        )

    def beside_form(self, request: AdminRequest, row: Any) -> dict[str, Any]:
        """More context for `edit_template`."""
        return {}

    def history_page(self, request: AdminRequest, pk: object) -> HttpResponse:
        return self.history_view(request, str(pk))

    def row_form_page(self, form: type[ActionForm], request: AdminRequest, pk: object) -> HttpResponse:
        row = self.row(request, pk)
        title = str(form.title) % row
        return form_page(request, form, row=row, done=self.url("changelist"), title=title, section=self.section)

    def row_button(self, name: str, row: Model, label: str) -> str:
        """For a cell of the list, whose page has a form called `row`."""
        url = self.url(name, row.pk)
        if name in self.row_forms:
            return format_html('<a class="button small" href="{}">{}…</a>', url, label)
        return format_html('<button class="small" form="row" formaction="{}">{}</button>', url, label)


def for_each(request: AdminRequest, rows: Iterable[Any], action: Callable[[Any], bool], report: str) -> None:
    """A bulk action. Each row has a transaction of its own, so one that is refused holds up no other.

    `action` returns whether it changed the row, and `report` has %d for how many it did.
    """
    done = 0
    for row in rows:
        try:
            done += action(row)
        except Refusal as refusal:
            messages.error(request, f"{row}: {refusal.detail}")
    messages.add_message(request, messages.SUCCESS if done else messages.INFO, report % done)
