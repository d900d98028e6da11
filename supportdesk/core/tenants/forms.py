"""Forms that call one action, and the page that shows one."""

from abc import abstractmethod
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Model, Q
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from supportdesk.core.lib.errors import Refusal
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.pages import Visit

_PICKER = forms.DateInput({"type": "date"})


@dataclass(frozen=True)
class Secret:
    """Shown once, in the answer to the form that made it, and stored nowhere."""

    title: str
    value: str
    advice: str


class ActionForm(forms.Form):
    """Parses the input of one action. `borrowed` are fields of `model`, taken with their labels and limits."""

    model: type[Model]
    borrowed: tuple[str, ...] = ()
    button: Any = gettext_lazy("Save")
    saved: Any = gettext_lazy("Saved.")

    def __init__(self, data: Any, *, actor: Actor, row: Any = None) -> None:
        super().__init__(data, label_suffix="")
        self.actor, self.row = actor, row
        if self.borrowed:
            self.fields = forms.fields_for_model(self.model, self.borrowed) | self.fields
            self.initial = forms.model_to_dict(row, self.borrowed) if row else {}
        self.prepare()
        self.order_fields(self.field_order)

    def prepare(self) -> None:
        """Fit the fields to the actor and the row."""

    @abstractmethod
    def perform(self) -> Secret | None:
        """Call the action with the cleaned data."""


def form_page(
    request: Visit, form_class: type[ActionForm], *, done: str, row: Any = None, **context: Any
) -> HttpResponse:
    form, status = form_class(request.POST if request.method == "POST" else None, actor=request.actor, row=row), 200
    if form.is_valid():
        try:
            if secret := form.perform():
                return render(request, "admin/secret.html", {**context, "secret": secret, "done": done})
            messages.success(request, str(form.saved))
            return redirect(done)
        except Refusal as refusal:
            form.add_error(None, refusal.detail)
            status = refusal.status
    template = context.get("template", "admin/form.html")
    return render(request, template, {**context, "form": form, "row": row, "done": done}, status=status)


class Days(forms.Form):
    """A filter by date. Only the form that a date picker posts is taken, since 01/02 could be either month."""

    since = forms.DateField(label=gettext_lazy("From"), required=False, input_formats=["%Y-%m-%d"], widget=_PICKER)
    until = forms.DateField(label=gettext_lazy("To"), required=False, input_formats=["%Y-%m-%d"], widget=_PICKER)

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and since > until:
            self.add_error("until", _("This is before the From date."))


def within(field: str, since: date | None, until: date | None) -> Q:
    """Whole days, in the reader's zone."""

    def start_of(day: date, later: int = 0) -> datetime:
        day = min(max(day, date(1000, 1, 1)), date(9000, 1, 1)) + timedelta(later)
        return datetime.combine(day, time(), timezone.get_current_timezone())

    after = {f"{field}__gte": start_of(since)} if since else {}
    return Q(**after, **({f"{field}__lt": start_of(until, 1)} if until else {}))
