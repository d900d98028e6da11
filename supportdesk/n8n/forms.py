import re
from typing import Any

from django import forms
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from supportdesk.core.admin.forms import ActionForm
from supportdesk.core.admin.once import Secret
from supportdesk.core.tenants.actions.tokens import create_token
from supportdesk.core.tenants.models import Scope
from supportdesk.core.webhooks.destinations import TOKEN_HEADER
from supportdesk.n8n.actions import point_at_n8n

# Ours is written into JSON and n8n expressions, so it may hold no quote, brace or login.
ADDRESS = re.compile(r"https?://([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?(/[\w.~%-]+)*", re.ASCII | re.IGNORECASE)


class AddressField(forms.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=300, widget=forms.URLInput(attrs={"autocomplete": "off"}), **options)

    def clean(self, value: object) -> str:
        address = super().clean(value).rstrip("/")
        if not ADDRESS.fullmatch(address):
            raise forms.ValidationError(gettext("Give an address such as https://host or http://host:port."))
        return address


class OurAddressForm(forms.Form):
    address = AddressField(label=_("The address at which n8n reaches supportdesk"))


class TokenForm(ActionForm):
    shows_secret = True

    def perform(self) -> Secret:
        token = create_token(actor=self.actor, name="n8n", scopes=[Scope.DRAFT, Scope.DELIVER])
        advice = gettext("In n8n, paste it into a Bearer Auth credential called “supportdesk token (%s)”.")
        return Secret(gettext("Token"), token, advice % self.actor.tenant.slug)


class WebhooksForm(ActionForm):
    shows_secret = True
    renamed = {"url": "n8n", "name": "channel"}
    n8n = AddressField(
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

    def perform(self) -> Secret:
        token = point_at_n8n(actor=self.actor, address=self.cleaned_data["n8n"], channel=self.cleaned_data["channel"])
        advice = gettext(
            "In n8n, paste it as the value of a Header Auth credential called “supportdesk webhooks (%(tenant)s)”, "
            "with the name %(header)s."
        )
        names = {"tenant": self.actor.tenant.slug, "header": TOKEN_HEADER}
        return Secret(gettext("Header token"), token, advice % names)
