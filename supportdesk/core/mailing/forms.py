"""The fields of a mail server and its login, for a channel and an inbox alike."""

from contextlib import suppress
from typing import Any

from django import forms
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from supportdesk.core.admin.forms import ActionForm
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.vault import Unreadable, decrypt
from supportdesk.core.mailing import oauth
from supportdesk.core.mailing.servers import PORTS, Server

SERVER_FIELDS = ("host", "port", "security", "user", "password", "folder")


def _secret(label: Any, help_text: Any = "") -> forms.CharField:
    widget = forms.PasswordInput(attrs={"autocomplete": "new-password"})
    return forms.CharField(
        label=label, required=False, strip=False, max_length=8000, widget=widget, help_text=help_text
    )


def _text(label: Any, help_text: Any = "") -> forms.CharField:
    widget = forms.TextInput(attrs={"autocomplete": "off"})
    return forms.CharField(label=label, required=False, max_length=500, widget=widget, help_text=help_text)


class MailServerForm(ActionForm):
    # `smtp` or `imap`.
    protocol: str

    host = _text(_("Host"), _("Such as mail.example.com."))
    port = forms.IntegerField(label=_("Port"), required=False, min_value=1, max_value=65_535)
    security = forms.ChoiceField(
        label=_("Security"),
        required=False,
        choices=[("", _("As is usual for the port")), ("starttls", "STARTTLS"), ("tls", _("TLS from the start"))],
    )
    user = _text(_("User"))
    password = _secret(_("Password"))
    token_url = _text(_("Token URL"), _("Such as https://login.microsoftonline.com/TENANT/oauth2/v2.0/token."))
    client_id = _text(_("Client id"))
    client_secret = _secret(_("Client secret"))
    refresh_token = _secret(_("Refresh token"), _("Leave it empty to log in as the application itself."))
    scope = _text(_("Scope"), _("For Microsoft 365: https://outlook.office365.com/.default."))

    stored: Server | None = None

    def prepare(self) -> None:
        super().prepare()
        usual = PORTS["smtp"] if self.protocol == "smtp" else PORTS["imaps"]
        self.fields["port"].help_text = gettext("Left empty it is %d.") % usual
        if not self.row or not self.row.origin.startswith(self.protocol):
            return
        with suppress(Unreadable):
            self._show(Server.of(decrypt(self.row.encrypted_url)), oauth.grant_of(self.row))

    def _show(self, server: Server, grant: oauth.Grant | None) -> None:
        self.stored = server
        security = "tls" if server.speaks_tls_at_once else "starttls"
        shown = {"host": server.host, "port": server.port, "security": security, "user": server.user}
        self.initial = {**self.initial, **shown, "folder": server.folder}
        secrets = {"password": server.password}
        if grant:
            self.initial |= {name: getattr(grant, name) for name in oauth.FIELDS if name not in oauth.SECRETS}
            secrets |= {name: getattr(grant, name) for name in oauth.SECRETS}
        for name in filter(secrets.get, secrets):
            self.fields[name].help_text = gettext("One is stored. Leave it empty to keep it.")

    def with_server(self, changes: dict[str, Any]) -> dict[str, Any]:
        """The changes as an action takes them: the server's fields as one `url`, and those of OAuth as `oauth`."""
        values = {name: value for name, value in changes.items() if name not in (*SERVER_FIELDS, *oauth.FIELDS)}
        if values.get("url") or not self.cleaned_data["host"]:
            return values
        is_changed = [name for name, value in changes.items() if value or name in self.initial]
        if set(is_changed) & set(SERVER_FIELDS):
            values["url"] = self._server().url
        if set(is_changed) & {*oauth.FIELDS, "host", "port"}:
            values["oauth"] = {name: self.cleaned_data[name] for name in oauth.FIELDS}
        return values

    def _server(self) -> Server:
        given = self.cleaned_data
        host = given["host"]
        typed_port = ""
        if host.count(":") == 1:
            host, typed_port = host.split(":")
        if typed_port and not (typed_port.isascii() and typed_port.isdecimal()):
            raise Invalid("host must be a name alone, such as mail.example.com.", field="host")
        port = int(typed_port) if typed_port else given["port"]
        is_usually_tls = port == PORTS[f"{self.protocol}s"] or (not port and self.protocol == "imap")
        is_tls = given["security"] == "tls" or (not given["security"] and is_usually_tls)
        scheme = f"{self.protocol}s" if is_tls else self.protocol
        port = port or PORTS[scheme]
        # A stored password never goes to another server.
        same = self.stored if self.stored and self.stored.host == host.lower() else None
        password = given["password"] or (same.password if same else "")
        if given["user"] and not (password or given["token_url"]):
            raise Invalid("password is needed for this user on this host.", field="password")
        return Server(
            scheme, host, port, given["user"], password, given.get("folder", ""), bool(same and same.skips_starttls)
        )
