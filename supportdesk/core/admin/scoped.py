"""The ModelAdmin for a model with a `tenant` key."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.options import InlineModelAdmin
from django.core.checks import CheckMessage
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from supportdesk.core.admin.changes import resume
from supportdesk.core.admin.checks import problems_of
from supportdesk.core.admin.fields import ScopedFields, ScopedInline, is_append_only, scoped_form
from supportdesk.core.admin.filters import scoped_filter
from supportdesk.core.admin.forms import add_refusal, refusal_for
from supportdesk.core.admin.history import history_page
from supportdesk.core.admin.links import Link, Menu, Text
from supportdesk.core.admin.lists import ScopedList
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.admin.paging import PAGE_SIZE
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import in_batches, lock_names
from supportdesk.core.lib.errors import Conflict, Invalid, NotFound
from supportdesk.core.lib.spreadsheets import csv_response
from supportdesk.core.tenants.access import Actor, Permission, one
from supportdesk.core.tenants.login.expiry import typed_before_login


class ScopedAdmin(ScopedFields, admin.ModelAdmin):
    """Django's own list, form and deletion, limited to the actor's rows and recorded in the audit trail.

    Its methods take `request: Any` where Django declares an HttpRequest. It is always an AdminRequest.
    """

    need = Permission.CONFIGURE
    need_to_edit = Permission.CONFIGURE
    # The lookup from a row to its team. With it, somebody limited to teams sees only their teams' rows.
    team_field: str | None = None

    slug = ""
    menu: str | None = Menu.SET_UP
    position = 100
    heading: Text = ""
    intro: Text = ""
    when_empty: Text = ""
    # The field that the From and To filter goes by.
    dated_by = ""
    # Each heading of a CSV export, and its field.
    csv_columns: dict[str, str] = {}
    # The fields that the list's columns read, where loading only those is worth it.
    list_reads: tuple[str, ...] = ()

    list_per_page = PAGE_SIZE
    show_facets = admin.ShowFacets.NEVER
    view_on_site = False
    change_list_template = "admin/list.html"

    def rows(self, actor: Actor) -> QuerySet:
        return actor.scoped(self.model._default_manager.all(), team=self.team_field)

    def row(self, request: Any, pk: object) -> Any:
        return one(self.rows(request.actor), pk=pk)

    def check(self, **kwargs: object) -> list[CheckMessage]:
        return [*super().check(**kwargs), *problems_of(self)]

    # Where it is.

    def get_slug(self) -> str:
        return self.slug or f"{self.opts.app_label}/{self.opts.model_name}"

    def url_name(self, name: str) -> str:
        return f"{self.opts.app_label}_{self.opts.model_name}_{name}"

    def url(self, name: str, *args: object) -> str:
        return reverse(f"admin:{self.url_name(name)}", args=args)

    def history_url(self, row: Model) -> str:
        return self.url("history", row.pk) if hasattr(self.model, "history") else ""

    @property
    def title(self) -> str:
        return str(self.heading or capfirst(self.opts.verbose_name_plural))

    @property
    def section(self) -> str:
        """The entry of the sidebar that its pages are under."""
        return self.get_slug() if self.menu in Menu.values else self.menu or ""

    def link(self) -> Link:
        label = self.heading or capfirst(self.opts.verbose_name_plural) or ""
        url_name = f"admin:{self.url_name('changelist')}"
        return Link(label, url_name, self.menu or "", self.position, self.need, self.section)

    # Who may do what.

    def may_edit(self, request: Any) -> bool:
        return self.need_to_edit in request.actor.permissions

    def has_view_permission(self, request: Any, obj: Model | None = None) -> bool:
        return self.need in request.actor.permissions

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.may_edit(request)

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return self.may_edit(request) and not is_append_only(self.model)

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return self.may_edit(request) and not is_append_only(self.model)

    # The list.

    def get_queryset(self, request: Any) -> QuerySet:
        ordering = self.get_ordering(request)
        rows = self.rows(request.actor)
        return rows.order_by(*ordering) if ordering else rows

    def get_changelist(self, request: HttpRequest, **kwargs: object) -> type[ScopedList]:
        return ScopedList

    def get_list_filter(self, request: HttpRequest) -> list[Any]:
        return [scoped_filter(self.model, entry) for entry in super().get_list_filter(request)]

    def prepare_rows(self, request: AdminRequest, listing: ScopedList) -> None:
        """Load what the columns need for the rows of one page, which are `listing.result_list`."""

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        if self.csv_columns and request.GET.get("format") == "csv":
            return self._export(request)
        context = {
            "title": self.title,
            "screen": self,
            "section": self.section,
        }
        return super().changelist_view(request, context | (extra_context or {}))

    def _export(self, request: Any) -> HttpResponse:
        request.actor.require(Permission.AUDIT)
        audit.record(Event.LIST_EXPORTED, actor=request.actor, target=request.actor.tenant, list=self.get_slug())
        rows = self.get_changelist_instance(request).queryset.prefetch_related(None)
        batches = in_batches(rows.values_list("pk", *self.csv_columns.values(), named=True))
        without_keys = ([row[1:] for row in batch] for batch in batches)
        return csv_response(self.get_slug(), list(self.csv_columns), without_keys)

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        """Django lets any viewer run an action that names no permissions. Here it takes the right to edit."""
        actions = super().get_actions(request)
        return {
            name: action
            for name, action in actions.items()
            if self.may_edit(request) or hasattr(action[0], "allowed_permissions")
        }

    def get_action_choices(self, request: HttpRequest, *args: object) -> list[Any]:
        return super().get_action_choices(request, [("", _("Choose…"))])

    def response_action(self, request: HttpRequest, queryset: QuerySet) -> HttpResponse:  # type: ignore[override]
        """Only for rows that were ticked, since nobody has read the rest."""
        pks = set(request.POST.getlist(ACTION_CHECKBOX_NAME))
        if not pks:
            messages.warning(request, _("Tick some rows first."))
            return redirect(request.get_full_path())
        try:
            ticked = queryset.filter(pk__in=pks)
            rows = list(ticked)
        except (ValueError, ValidationError):
            raise NotFound(str(self.opts.verbose_name)) from None
        if len(rows) < len(pks):
            messages.warning(
                request, _("Left out, because they are no longer in this list: %d.") % (len(pks) - len(rows))
            )
        name = request.POST.get("action", "")
        response = super().response_action(request, ticked)
        if name in self.get_actions(request) and name != "delete_selected" and not _is_a_question(response):
            for row in rows:
                self.log(request, Event.RECORD_ACTED_ON, row, action=name)
        return response or redirect(request.get_full_path())

    # One row.

    def get_object(self, request: Any, object_id: str, from_field: str | None = None) -> Model:
        row = super().get_object(request, object_id, from_field)
        # In case a subclass's `get_queryset` doesn't start from ours.
        if row is None or not self.rows(request.actor).filter(pk=row.pk).exists():
            raise NotFound(str(self.opts.verbose_name))
        return row

    def get_form(self, request: Any, obj: Model | None = None, change: bool = False, **kwargs: Any) -> Any:
        form_class: Any = scoped_form(super().get_form(request, obj, change, **kwargs), request.actor)

        class PageForm(form_class):
            def clean(self) -> Any:
                if hasattr(request, "refusal"):
                    add_refusal(self, request.refusal)
                return super().clean()

        return PageForm

    def get_inline_instances(self, request: HttpRequest, obj: Model | None = None) -> list[InlineModelAdmin]:
        classes = [
            forms.MediaDefiningClass(inline.__name__, (inline, ScopedInline), {"parent": self})
            for inline in self.get_inlines(request, obj)
        ]
        return [inline(self.model, self.admin_site) for inline in classes]

    def changeform_view(
        self, request: Any, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        """If saving is refused, the form is put together again with the reason as its error."""
        try:
            with transaction.atomic():
                if request.method == "POST":
                    lock_names(f"form {request.actor.tenant_id} {self.opts.label}")
                return super().changeform_view(request, object_id, form_url, extra_context)
        except (Conflict, Invalid) as refusal:
            request.refusal = refusal
        except ValidationError as error:
            request.refusal = refusal_for(self.model, error)
        return super().changeform_view(request, object_id, form_url, extra_context)

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> Model:
        """A form leaves out any constraint on a field that it lacks, and it always lacks the tenant."""
        row = super().save_form(request, form, change)
        not_in_form = {field.name for field in self.opts.fields} - {"tenant", *form.fields}
        row.validate_unique(exclude=not_in_form)
        row.validate_constraints(exclude=not_in_form)
        return row

    def render_change_form(self, request: Any, context: dict[str, Any], *args: Any, **kwargs: Any) -> HttpResponse:
        typed = typed_before_login(request)
        if typed:
            resume(context["adminform"].form, typed)
        row = context["original"]
        context |= {
            "title": str(row) if row else _("New %s") % self.opts.verbose_name,
            "section": self.section,
            "done": self.url("changelist"),
            "history_url": row and self.history_url(row),
            "delete_url": row and self.has_delete_permission(request, row) and self.url("delete", row.pk),
        }
        return super().render_change_form(request, context, *args, **kwargs)

    def history_view(self, request: Any, object_id: str, extra_context: Any = None) -> HttpResponse:
        row = self.get_object(request, object_id)
        if not hasattr(self.model, "history"):
            raise NotFound("history")
        if not self.has_view_or_change_permission(request, row):
            raise PermissionDenied
        return history_page(request, row, section=self.section)

    # The audit trail takes the place of the admin's own log, which would keep each row's text.

    def log(self, request: Any, event: Event, row: Model, **data: object) -> None:
        audit.record(event, actor=request.actor, target=row, **data)

    def log_addition(self, request: HttpRequest, obj: Model, message: object) -> Any:
        self.log(request, Event.RECORD_ADDED, obj)

    def log_change(self, request: HttpRequest, obj: Model, message: Any) -> Any:
        labels = [label for part in message for label in part.get("changed", {}).get("fields", [])]
        self.log(request, Event.RECORD_CHANGED, obj, fields=labels)

    def log_deletions(self, request: HttpRequest, queryset: Iterable[Model]) -> Any:
        for row in queryset:
            self.log(request, Event.RECORD_DELETED, row)


def _is_a_question(response: HttpResponseBase | None) -> bool:
    """An action that answers with a page is asking for something first. A download is a result."""
    return response is not None and response.status_code == 200 and "text/html" in response["Content-Type"]
