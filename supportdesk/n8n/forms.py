from typing import Any

from django import forms
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from supportdesk.core.admin.forms import ActionForm
from supportdesk.core.admin.once import Secret
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.n8n import ADDRESS, clean_address
from supportdesk.core.webhooks.destinations import TOKEN_HEADER
from supportdesk.n8n.actions import connect_n8n, events_address, point_at_n8n


class AddressField(forms.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=300, widget=forms.URLInput(attrs={"autocomplete": "off"}), **options)

    def clean(self, value: object) -> str:
        address = super().clean(value).rstrip("/")
        if not ADDRESS.fullmatch(address):
            raise forms.ValidationError(gettext("Give an address such as https://host or http://host:port."))
        return address


class N8nAddressField(AddressField):
    def clean(self, value: object) -> str:
        typed = forms.CharField.clean(self, value)
        try:
            return typed and clean_address(typed, "address")
        except Invalid as refusal:
            raise forms.ValidationError(refusal.with_label(gettext("This"))) from None


class OurAddressForm(forms.Form):
    address = AddressField(label=_("The address at which n8n reaches supportdesk"))


class TokenForm(ActionForm):
    shows_secret = True
    renamed = {"n8n_url": "n8n_address"}
    n8n_address = N8nAddressField(
        label=_("n8n's address"),
        required=False,
        help_text=_("How its webhooks' URLs begin, such as http://localhost:5678 or https://acme.app.n8n.cloud."),
    )

    def prepare(self) -> None:
        self.initial = {"n8n_address": self.actor.tenant.n8n_url}

    def perform(self) -> Secret:
        token = connect_n8n(actor=self.actor, address=self.cleaned_data["n8n_address"])
        advice = gettext("In n8n, paste it into a Bearer Auth credential called “supportdesk token (%s)”.")
        return Secret(gettext("Token"), token, advice % self.actor.tenant.slug)


class WebhooksForm(ActionForm):
    shows_secret = True
    renamed = {"url": "n8n", "n8n_url": "n8n", "name": "channel"}
    n8n = N8nAddressField(
        label=_("The address at which supportdesk reaches n8n"),
        help_text=_("Such as http://localhost:5678 or https://acme.app.n8n.cloud."),
    )
    channel = forms.CharField(
        label=_("Channel to deliver through n8n"),
        required=False,
        max_length=100,
        help_text=_(
            "Such as zendesk or whatsapp. Its replies go to the customer’s id, else phone, else email. "
            "For mail, leave this empty and add an SMTP channel."
        ),
    )
    carries_all = forms.BooleanField(
        label=_("That channel's workflow passes on files, Cc and Markdown"),
        required=False,
        help_text=_(
            "“Deliver” does, as it is on this page and with its own Send node. Else such a draft can't be approved."
        ),
    )
    listeners = forms.ChoiceField(
        label=_("Workflows that hear of events"),
        required=False,
        choices=[
            ("redraft", _("“Draft again”")),
            ("both", _("“Draft again” and “Tell the team”")),
            ("notify", _("Only “Tell the team”")),
        ],
        help_text=_("One that is set up already stays. You can pause it under Settings, Event endpoints."),
    )
    new_token = forms.BooleanField(
        label=_("Replace the header token"),
        required=False,
        help_text=_("If it is lost or has leaked. Events and replies are refused until n8n has the new one."),
    )
    saved = _("Saved. The header token is the one that n8n has already.")

    def prepare(self) -> None:
        address = events_address(self.actor)
        self.initial = {"n8n": address or self.actor.tenant.n8n_url}
        if not address:
            del self.fields["new_token"]

    def perform(self) -> Secret | None:
        token = point_at_n8n(
            actor=self.actor,
            address=self.cleaned_data["n8n"],
            channel=self.cleaned_data["channel"],
            carries_all=self.cleaned_data["carries_all"],
            redrafts=self.cleaned_data["listeners"] != "notify",
            notifies=self.cleaned_data["listeners"] in ("both", "notify"),
            new_token=self.cleaned_data.get("new_token", False),
        )
        if not token:
            return None
        advice = gettext(
            "In n8n, paste it as the value of a Header Auth credential called “supportdesk webhooks (%(tenant)s)”, "
            "with the name %(header)s."
        )
        names = {"tenant": self.actor.tenant.slug, "header": TOKEN_HEADER}
        return Secret(gettext("Header token"), token, advice % names)
