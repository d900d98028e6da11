"""Inboxes, under Settings."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from approvals.delivery.models import Channel
from approvals.delivery.queries import channel_choices
from supportdesk.core.admin.forms import ActionForm, Section
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.mailing import oauth
from supportdesk.core.mailing.forms import MailServerForm
from supportdesk.core.webhooks.screens import RemoteForm, RemoteScreen
from supportdesk.mail.actions.inboxes import remove_inbox, save_inbox, try_inbox
from supportdesk.mail.imap import Trouble
from supportdesk.mail.models import Inbox
from tickets.queries import visible_teams


class InboxForm(MailServerForm, RemoteForm):
    protocol = "imap"
    save = staticmethod(save_inbox)
    shows_secret = False
    saved = _("Saved. Press Test to try its login.")
    renamed = {"url": "host"}
    explanation = _(
        "We read what arrives from now on, and what is unread from the last seven days. Nothing in it is changed. "
        "If forms or groups send to it from addresses of their own, list those under General."
    )
    folder = forms.CharField(label=_("Folder"), required=False, max_length=200, help_text=_("Left empty it is INBOX."))
    channel = forms.ChoiceField(label=_("Channel"), help_text=_("Its tickets are answered through this one."))
    team = forms.ChoiceField(label=_("Team"), required=False)
    field_order = ["name", "host", "port", "security", "user", "password", "folder", "channel", "team"]

    def prepare(self) -> None:
        super().prepare()
        del self.fields["url"]
        self.fields["host"].required = True
        self.fields["user"].required = True
        channel = self.row.channel if self.row else Channel.DEFAULT
        teams = [(team.name, team.name) for team in visible_teams(self.actor)]
        self.fields["channel"].choices = sorted({*channel_choices(self.actor), (channel, channel)})  # type: ignore[attr-defined]
        self.fields["team"].choices = [("", "—"), *teams]  # type: ignore[attr-defined]
        self.initial = {**self.initial, "channel": channel, "team": self.row and self.row.team and self.row.team.name}
        uses_oauth = bool(self.initial.get("token_url"))
        self.sections = [Section(_("OAuth 2 in place of a password"), oauth.FIELDS, uses_oauth)]

    @property
    def changes(self) -> dict[str, Any]:
        return self.with_server(super().changes)


class RemoveForm(ActionForm):
    title = _("Remove %s")
    explanation = _("We stop reading it and delete its login. Its tickets stay.")
    button = _("Remove it")
    is_destructive = True
    saved = _("Removed.")

    def perform(self) -> None:
        remove_inbox(actor=self.actor, name=self.row.name)


@admin.register(Inbox)
class Inboxes(RemoteScreen):
    slug = "inboxes"
    add_form = InboxForm
    edit_form = InboxForm
    row_forms = {"remove": RemoveForm}
    position = 15
    buttons = (*RemoteScreen.buttons, "test")
    intro = _("Mail to these becomes tickets. To have them drafted, publish “Draft again” from Connect n8n.")
    when_empty = _("Add your support mailbox, by IMAP.")
    list_display = ("name", "origin", "channel", "team", "state", "read_at", "taken", "row_actions")
    list_select_related = ("team",)

    @admin.display(description=_("state"), ordering="paused")
    def state(self, row: Any) -> str:
        if row.down_since and not row.paused:
            return self.troubled(gettext("Down"), row.down_since, row.trouble)
        if not row.read_at and not row.paused:
            return format_html('<span class="tag">{}</span>', gettext("Not read yet"))
        return super().state(row)

    @admin.display(description=_("actions"))
    def row_actions(self, inbox: Inbox) -> str:
        test = self.row_button("test", inbox, gettext("Test"))
        remove = self.row_button("remove", inbox, gettext("Remove"))
        return format_html('<span class="buttons">{} {} {}</span>', self.switch(inbox), test, remove)

    def test(self, request: AdminRequest, pk: int) -> HttpResponse:
        try:
            count = try_inbox(actor=request.actor, name=self.row(request, pk).name)
            messages.success(request, gettext("The login works. Mails in the folder: %d.") % count)
        except Trouble as trouble:
            messages.error(request, str(trouble))
        return redirect(self.url("changelist"))
