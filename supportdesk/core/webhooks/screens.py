"""The form and list that channels, event endpoints and memory sources share."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html
from django.utils.timesince import timesince
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from supportdesk.core.admin.forms import ActionForm
from supportdesk.core.admin.once import Secret
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.admin.screens import Screen
from supportdesk.core.tenants.actions.tokens import OVERLAP_HOURS
from supportdesk.core.webhooks.destinations import TOKEN_HEADER, rotate_signing_secret
from supportdesk.core.webhooks.models import Remote


class RemoteForm(ActionForm):
    save: Callable[..., str | None]
    shows_secret = True

    name = forms.CharField(label=_("Name"), max_length=100, widget=forms.TextInput(attrs={"autocomplete": "off"}))
    url = forms.CharField(label=_("URL"), max_length=2000, widget=forms.TextInput(attrs={"autocomplete": "off"}))
    field_order = ["name", "url"]

    def prepare(self) -> None:
        if self.row:
            del self.fields["name"]
            self.fields["url"].required = False
            self.fields["url"].help_text = gettext("Now at %s. Leave it empty to keep it.") % self.row.origin

    def perform(self) -> Secret | None:
        values = {"name": self.row and self.row.name} | self.changes
        secret = self.save(actor=self.actor, new=not self.row, **values)
        return _shown_once(secret) if secret else None


class DestinationForm(RemoteForm):
    header_token = forms.CharField(
        label=_("Header token"),
        required=False,
        help_text=_("For the Header Auth of n8n's Webhook node. It is sent as %s.") % TOKEN_HEADER,
        # Only what was just typed is shown again, so that a mistake in another field doesn't drop it.
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password"}, render_value=True),
    )

    def prepare(self) -> None:
        super().prepare()
        if self.row and self.row.encrypted_header_token:
            self.fields["header_token"].help_text = gettext("One is stored. Leave it empty to keep it.")


class RotationForm(ActionForm):
    title = _("Rotate the signing secret of %s")
    button = _("Rotate")
    shows_secret = True
    hours = forms.FloatField(
        label=_("Hours that the old secret goes on working"),
        initial=OVERLAP_HOURS,
        help_text=_("Until then each call carries both signatures. Give the receiver the new secret in this time."),
    )

    def perform(self) -> Secret:
        model = type(self.row)
        return _shown_once(
            rotate_signing_secret(actor=self.actor, model=model, name=self.row.name, **self.cleaned_data)
        )


def _shown_once(secret: str) -> Secret:
    advice = gettext("The receiver can check our Standard Webhooks signatures with it.")
    return Secret(gettext("Signing secret"), secret, advice)


class RemoteScreen(Screen):
    add_form: type[RemoteForm]
    buttons: tuple[str, ...] = ("pause", "resume")
    ordering = ("name",)

    @admin.display(description=_("state"), ordering="paused")
    def state(self, row: Remote) -> str:
        kind, text = ("unknown", gettext("Paused")) if row.paused else ("sent", gettext("On"))
        return format_html('<span class="tag {}">{}</span>', kind, text)

    def beside_form(self, request: AdminRequest, row: Any) -> dict[str, Any]:
        is_signed = "rotate" in self.row_forms and row.encrypted_signing_secret
        return {"rotation_url": self.url("rotate", row.pk)} if is_signed else {}

    def troubled(self, label: str, since: datetime, trouble: str) -> str:
        """In place of the state of a row that doesn't work."""
        return format_html(
            '<span class="tag failed">{}</span> {} {}<p class="help">{}</p>',
            label,
            gettext("for"),
            timesince(since),
            trouble,
        )

    @admin.display(description=_("action"))
    def switch(self, row: Remote) -> str:
        name, label = ("resume", gettext("Resume")) if row.paused else ("pause", gettext("Pause"))
        return self.row_button(name, row, label)

    def pause(self, request: AdminRequest, pk: int, paused: bool = True) -> HttpResponse:
        self.add_form.save(actor=request.actor, name=self.row(request, pk).name, new=False, paused=paused)
        return redirect(self.url("changelist"))

    def resume(self, request: AdminRequest, pk: int) -> HttpResponse:
        return self.pause(request, pk, paused=False)
