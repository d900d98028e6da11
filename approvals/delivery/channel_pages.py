"""Channels, under Settings."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from approvals.delivery.actions.channels import retire_channel, save_channel, send_test
from approvals.delivery.models import Channel
from approvals.delivery.transports import TRANSPORTS, Accepted, NoAnswer
from approvals.models import Extra
from supportdesk.core.admin.forms import ActionForm, Section
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.lib.text import one_line
from supportdesk.core.mailing import oauth
from supportdesk.core.mailing.forms import MailServerForm
from supportdesk.core.webhooks.screens import DestinationForm, RemoteScreen, RotationForm


class ChannelForm(MailServerForm, DestinationForm):
    model = Channel
    protocol = "smtp"
    save = staticmethod(save_channel)
    model_fields = (
        "from_address",
        "signature",
        "timeout",
        "on_request",
        "receipt_seconds",
        "dedupe_seconds",
        "connections",
    )
    new_name = forms.CharField(label=_("Name"), max_length=100, required=False)
    carries = forms.MultipleChoiceField(
        label=_("The receiver passes on"),
        choices=Extra.choices,
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("A draft that has anything else can't be approved for this channel."),
    )
    field_order = ["name", "new_name"]

    def prepare(self) -> None:
        super().prepare()
        self.fields["url"].required = False
        self.fields["signature"].widget.attrs["rows"] = 3
        examples = [each.url_example for each in TRANSPORTS.values() if "smtp" not in each.schemes and each.url_example]
        self.fields["url"].help_text = gettext("%s. Not shown again.") % " or ".join(dict.fromkeys(examples))
        if not self.row:
            del self.fields["new_name"]
            self.fields["name"].help_text = gettext("Tickets name their channel. The default is email.")
        else:
            self.renamed = {"name": "new_name"}
            self.initial = {**self.initial, "new_name": self.row.name, "carries": self.row.carries}
            self.fields["new_name"].help_text = gettext("After a change, tickets with its earlier name still reach it.")
            if not self.stored:
                self.fields["url"].help_text = gettext("Now at %s. Leave it empty to keep it.") % self.row.origin
        self.sections = [
            Section(
                _("By mail"), ["host", "port", "security", "user", "password", "from_address"], self._is_mail(True)
            ),
            Section(
                _("By mail, with OAuth 2 in place of a password"), oauth.FIELDS, bool(self.initial.get("token_url"))
            ),
            Section(
                _("Or by webhook"),
                ["url", "header_token", "carries", "receipt_seconds", "dedupe_seconds"],
                not self._is_mail(False),
            ),
            Section(_("For either"), ["signature", "on_request", "timeout", "connections"], True),
        ]

    def _is_mail(self, if_new: bool) -> bool:
        return self.row.origin.startswith(self.protocol) if self.row else if_new

    def clean(self) -> None:
        given = self.cleaned_data
        if given.get("url") and given.get("host") and given["host"] != self.initial.get("host"):
            self.add_error("url", gettext("Give a mail server's host or a URL, and not both."))
        elif not (self.row or given.get("url") or given.get("host") or self.errors):
            self.add_error("host", gettext("Give a mail server's host, or a webhook's URL."))

    @property
    def changes(self) -> dict[str, Any]:
        values = self.with_server(super().changes)
        if values.get("url"):
            values["carries"] = self.cleaned_data["carries"]
        return values


class RetireForm(ActionForm):
    title = _("Retire %s")
    explanation = _(
        "Its login is deleted, and what it sent stays on record. Replies on this channel are then held, "
        "until a channel takes the name that their ticket has. If an inbox uses it, give that another."
    )
    button = _("Retire it")
    is_destructive = True
    saved = _("Retired.")

    def perform(self) -> None:
        retire_channel(actor=self.actor, name=self.row.name)


class ReceiverScreen(RemoteScreen):
    @admin.display(description=_("state"), ordering="paused")
    def state(self, row: Any) -> str:
        if row.paused or not row.down_since:
            return super().state(row)
        return self.troubled(gettext("Held") if row.held_until else gettext("Down"), row.down_since, row.trouble)

    @admin.display(description=_("action"))
    def switch(self, row: Any) -> str:
        is_held = row.held_until and not row.paused
        return self.row_button("resume", row, gettext("Resume")) if is_held else super().switch(row)


class Channels(ReceiverScreen):
    slug = "channels"
    add_form = ChannelForm
    edit_form = ChannelForm
    row_forms = {"retire": RetireForm, "rotate": RotationForm}
    position = 10
    buttons = (*RemoteScreen.buttons, "test")
    intro = _("Approved replies go out through a mail server, or through a webhook to n8n.")
    when_empty = _("Until there is one, approved replies are held. Add your mail server as “email”.")
    list_display = ("name", "origin", "from_address", "state", "row_actions")

    @admin.display(description=_("actions"))
    def row_actions(self, channel: Channel) -> str:
        return format_html(
            '<span class="buttons">{} {} {}</span>',
            self.switch(channel),
            self.row_button("test", channel, gettext("Send a test")),
            self.row_button("retire", channel, gettext("Retire")),
        )

    def test(self, request: AdminRequest, pk: int) -> HttpResponse:
        result = send_test(actor=request.actor, name=self.row(request, pk).name)
        facts = {"to": request.actor.name, "answer": one_line(result.detail, 400)}
        if isinstance(result, Accepted) and result.confirmed:
            messages.success(request, gettext("The test for %(to)s was accepted: %(answer)s") % facts)
        elif isinstance(result, Accepted):
            unconfirmed = gettext(
                "The webhook answered %(answer)s, but didn't say that it sent anything. Real replies will end as "
                'unknown, unless it answers {"outcome": "sent"} or posts a receipt.'
            )
            messages.warning(request, unconfirmed % facts)
        elif isinstance(result, NoAnswer):
            unknown = gettext("The test's outcome is unknown: it may have reached %(to)s. %(answer)s")
            messages.warning(request, unknown % facts)
        else:
            messages.error(request, gettext("The test didn't go through. %(answer)s") % facts)
        return redirect(self.url("changelist"))
