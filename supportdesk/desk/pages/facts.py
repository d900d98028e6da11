from typing import Any

from django import forms
from django.http import HttpResponse
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from approvals.queries import visible_drafts
from conversations.actions.facts import correct_fact
from conversations.queries import visible_facts
from supportdesk.core.admin.forms import ActionForm, form_page
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.lib.errors import NotFound
from supportdesk.core.tenants.access import one


class FactForm(ActionForm):
    text = forms.CharField(label=_("Fact"), required=False, widget=forms.Textarea({"rows": 3, "dir": "auto"}))
    delete = forms.BooleanField(label=_("Delete it"), required=False)

    def prepare(self) -> None:
        self.initial = {"text": self.row.text}

    def perform(self) -> None:
        text = None if self.cleaned_data["delete"] else self.cleaned_data["text"]
        correct_fact(actor=self.actor, fact_pk=self.row.pk, text=text)


def correct(request: AdminRequest, pk: int) -> HttpResponse:
    """Afterwards it goes back to the draft that `?draft` names, or else to the customer."""
    fact = one(visible_facts(request.actor), pk=pk)
    try:
        back: Any = one(visible_drafts(request.actor), pk=request.GET.get("draft")).get_absolute_url()
    except NotFound:
        back = reverse("admin:tickets_customer_change", args=[fact.customer_id])
    return form_page(request, FactForm, row=fact, done=back, title=gettext("Correct a fact"), section="customers")
