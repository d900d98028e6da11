"""API tokens, under Settings."""

from django import forms
from django.conf import settings
from django.contrib import admin
from django.utils import timezone
from django.utils.formats import localize
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from supportdesk.core.admin.forms import ActionForm
from supportdesk.core.admin.once import Secret
from supportdesk.core.tenants.actions import tokens
from supportdesk.core.tenants.models import Scope, Token
from supportdesk.desk.pages.people import GrantForm, GrantScreen


class TokenForm(GrantForm):
    model = Token
    model_fields = ("name",)
    shows_secret = True
    scopes = forms.MultipleChoiceField(
        label=_("Scopes"), choices=Scope.choices, initial=[Scope.DRAFT], widget=forms.CheckboxSelectMultiple
    )
    days = forms.IntegerField(label=_("Days until it expires"), required=False, help_text=_("Left empty, it doesn't."))

    def perform(self) -> Secret:
        return _shown_once(tokens.create_token(actor=self.actor, **self.cleaned_data))


class RotationForm(ActionForm):
    title = _("Rotate %s")
    button = _("Rotate")
    shows_secret = True
    hours = forms.FloatField(
        label=_("Hours that the old token goes on working"),
        initial=tokens.OVERLAP_HOURS,
        help_text=_("The new one has the same name, scopes, teams and lifetime. Put it into n8n in this time."),
    )

    def perform(self) -> Secret:
        return _shown_once(tokens.rotate_token(actor=self.actor, token_id=self.row.pk, **self.cleaned_data))


def _shown_once(token: str) -> Secret:
    advice = gettext("In n8n, paste it into a Bearer Auth credential, for calls to %s/api/v1/.")
    return Secret(gettext("Token"), token, advice % settings.SUPPORTDESK_URL)


class RevocationForm(ActionForm):
    title = _("Revoke %s?")
    button = _("Revoke the token")
    is_destructive = True

    def prepare(self) -> None:
        self.explanation = (
            gettext("Every call with the token that starts with %s is refused from now on. That can't be undone.")
            % self.row.prefix
        )

    def perform(self) -> None:
        tokens.revoke_token(actor=self.actor, token_id=self.row.pk)
        self.saved = gettext("The token %s was revoked.") % self.row


class Tokens(GrantScreen):
    slug = "tokens"
    position = 30
    add_form = TokenForm
    row_forms = {"rotate": RotationForm, "revoke": RevocationForm}
    intro = _("n8n calls the API with a token. No token can approve.")
    when_empty = _("Create one for n8n.")
    list_display = ("name", "prefix", "scopes", "teams", "last_use", "expiry", "button", "history")
    list_display_links = None

    @admin.display(description=_("action"))
    def button(self, token: Token) -> str:
        if token.rotated_at and token.works_at(timezone.now()):
            return self.row_button("revoke", token, gettext("End the overlap"))
        if token.works_at(timezone.now()):
            return format_html(
                '<span class="nowrap">{} {}</span>',
                self.row_button("rotate", token, gettext("Rotate")),
                self.row_button("revoke", token, gettext("Revoke")),
            )
        return gettext("Revoked") if token.revoked_at else gettext("Expired")

    @admin.display(description=_("last use"), ordering="last_used_at")
    def last_use(self, token: Token) -> str:
        return (
            gettext("Used %s") % localize(timezone.localtime(token.last_used_at))
            if token.last_used_at
            else gettext("Never used")
        )

    @admin.display(description=_("expiry"), ordering="expires_at")
    def expiry(self, token: Token) -> str:
        end = min(filter(None, [token.expires_at, token.revoked_at]), default=None)
        if not end:
            return gettext("No end")
        sentence = gettext("Ends %s") if token.works_at(timezone.now()) else gettext("Ended %s")
        return sentence % localize(timezone.localtime(end))

    @admin.display(description=_("changes"))
    def history(self, token: Token) -> str:
        return format_html('<a href="{}">{}</a>', self.url("history", token.pk), gettext("History"))
