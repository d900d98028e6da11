"""The tenant's own settings, and making another tenant."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.urls import reverse
from django.utils.translation import gettext

from supportdesk.core.admin.forms import ActionForm, form_page
from supportdesk.core.admin.history import history_page
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.tenants.actions import tenants
from supportdesk.core.tenants.models import Tenant


class Lines(forms.CharField):
    """A list, typed one item on each line."""

    widget = forms.Textarea(attrs={"rows": 3})

    def prepare_value(self, value: object) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: object) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class SettingsForm(ActionForm):
    # Pausing and retention have pages of their own.
    model = Tenant
    model_fields = tuple(name for name in tenants.SETTINGS if name not in ("paused", *tenants.RETENTION))

    def prepare(self) -> None:
        self.fields["n8n_url"].label = Tenant._meta.get_field("n8n_url").verbose_name  # Django would give it a capital.
        self.initial["approval_ttl_hours"] = f"{self.row.approval_ttl_hours:g}"
        for name in tenants.LISTS:
            self.fields[name] = Lines(
                label=self.fields[name].label, help_text=self.fields[name].help_text, required=False
            )

    def perform(self) -> None:
        tenants.change_settings(actor=self.actor, values=self.changes)


class TenantForm(ActionForm):
    model = Tenant
    model_fields = ("name", "slug")

    def perform(self) -> None:
        assert self.actor.user
        self.leads_to = tenants.create_tenant(operator=self.actor.user, **self.cleaned_data).get_absolute_url()


def settings_page(request: AdminRequest) -> HttpResponse:
    context = {"title": gettext("Settings"), "section": "settings", "history_url": reverse("admin:settings_history")}
    return form_page(request, SettingsForm, row=request.actor.tenant, done=request.path, **context)


def settings_history(request: AdminRequest) -> HttpResponse:
    return history_page(request, request.actor.tenant, section="settings")


def new_tenant(request: AdminRequest) -> HttpResponse:
    tenants.require_operator(request.actor.user)
    return form_page(request, TenantForm, done=reverse("admin:index"), title=gettext("New tenant"))
