"""What the form of a row and the forms of its inlines share."""

from typing import Any

import pgtrigger
from django import forms
from django.contrib import admin
from django.contrib.admin.options import BaseModelAdmin, InlineModelAdmin
from django.contrib.admin.widgets import RelatedFieldWidgetWrapper
from django.db import models
from django.db.models import Model, QuerySet
from django.http import HttpRequest

from supportdesk.core.admin.changes import SavesOnlyChanges
from supportdesk.core.admin.checks import has_tenant
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.models import Tenant, User

OUR_PACKAGES = ("supportdesk.", "tickets.", "approvals.", "conversations.")
# The browser's own pickers take the place of the stock admin's scripts.
PICKERS: dict[type[models.Field], dict[str, Any]] = {
    models.DateField: {"widget": forms.DateInput({"type": "date"}, "%Y-%m-%d")},
    models.TimeField: {"widget": forms.TimeInput({"type": "time", "step": 1}, "%H:%M:%S")},
    models.DateTimeField: {
        "form_class": forms.DateTimeField,
        "widget": forms.DateTimeInput({"type": "datetime-local", "step": 1}, "%Y-%m-%dT%H:%M:%S"),
    },
}


def is_append_only(model: type[Model]) -> bool:
    triggers = getattr(model._meta, "triggers", [])
    return any(isinstance(trigger, pgtrigger.Protect) for trigger in triggers)


def visible_rows(model: type[Model], actor: Actor) -> QuerySet:
    """The rows of any model that this actor may be offered."""
    rows = model._default_manager.all()
    if model is Tenant:
        return rows.filter(pk=actor.tenant_id)
    if model is User:
        return rows.filter(memberships__tenant=actor.tenant)
    if admin.site.is_registered(model) and has_tenant(model):
        screen: Any = admin.site.get_model_admin(model)
        return screen.rows(actor)
    if has_tenant(model):
        rows = actor.scoped(rows)
    # With no screen to say more, a row is visible if what it belongs to is.
    for field in model._meta.fields:
        owner = field.related_model
        if isinstance(owner, type) and owner is not model and not field.null and has_tenant(owner):
            rows = rows.filter(**{f"{field.name}__in": visible_rows(owner, actor).values("pk")})
    return rows


class ScopedFields(BaseModelAdmin):
    """The tenant is never a field, and a relation offers only what the actor may see."""

    formfield_overrides = PICKERS

    def formfield_for_dbfield(
        self, db_field: models.Field, request: HttpRequest, **kwargs: object
    ) -> forms.Field | None:
        if db_field.name == "tenant":
            return None
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if field and isinstance(field.widget, RelatedFieldWidgetWrapper):
            field.widget = field.widget.widget  # Without the links that open pop-ups.
        return field


def limit_choices(form: forms.BaseForm, actor: Actor) -> None:
    """Whoever declared a field and whatever rows they gave it, it offers only those that the actor may see."""
    for field in form.fields.values():
        if isinstance(field, forms.ModelChoiceField) and field.queryset is not None:
            visible = visible_rows(field.queryset.model, actor)
            field.queryset = field.queryset.filter(pk__in=visible.values("pk"))


def scoped_form(form_class: type[forms.ModelForm], actor: Actor) -> type[forms.ModelForm]:
    class ScopedForm(SavesOnlyChanges, form_class):  # type: ignore[valid-type, misc]
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs)
            self.label_suffix = ""
            self.is_about_a_stored_row = not self.instance._state.adding
            self.fields.pop("tenant", None)
            limit_choices(self, actor)
            if has_tenant(type(self.instance)):
                self.instance.tenant_id = actor.tenant_id

    return ScopedForm


class ScopedInline(ScopedFields, InlineModelAdmin):
    """Mixed into each of a screen's inlines. Our own models change only through actions, so they are only shown."""

    parent: Any

    def get_queryset(self, request: Any) -> QuerySet:
        visible = visible_rows(self.model, request.actor)
        return super().get_queryset(request).filter(pk__in=visible.values("pk"))

    def get_formset(self, request: Any, obj: Model | None = None, **kwargs: Any) -> Any:
        formset = super().get_formset(request, obj, **kwargs)
        formset.form = scoped_form(formset.form, request.actor)
        return formset

    def has_view_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return self.parent.has_view_permission(request, obj)

    def has_add_permission(self, request: HttpRequest, obj: Model | None) -> bool:  # type: ignore[override]
        return self.parent.may_edit(request) and not self.model.__module__.startswith(OUR_PACKAGES)

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return ScopedInline.has_add_permission(self, request, obj) and not is_append_only(self.model)

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return ScopedInline.has_change_permission(self, request, obj)
