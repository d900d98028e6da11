"""Forms that call one action, and the page that shows one."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db.models import Model
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from supportdesk.core.admin.changes import SavesOnlyChanges, resume
from supportdesk.core.admin.links import Text
from supportdesk.core.admin.once import Secret, once
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.lib.errors import Invalid, Refusal
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.login.expiry import typed_before_login


class Section(NamedTuple):
    """Fields of a long form that are shown together, and folded away unless `is_open`."""

    title: Text
    names: Sequence[str]
    is_open: bool


class ActionForm(SavesOnlyChanges, forms.Form):
    """Parses the input of one action. `model_fields` are taken from `model`, with their labels and limits."""

    model: type[Model]
    model_fields: tuple[str, ...] = ()
    # The form's name for a field that the action calls something else.
    renamed: dict[str, str] = {}
    # For a form on a row's page: what the page is called, with %s for the row, and what it explains first.
    title: Text = ""
    explanation: Text = ""
    button: Text = _("Save")
    is_destructive = False
    shows_secret = False
    saved: Text = _("Saved.")
    # They follow the fields that are in none.
    sections: Sequence[Section] = ()
    # Set by `perform`, where it has made the page to go on to.
    leads_to = ""

    def __init__(self, data: QueryDict | None, *, actor: Actor, row: Any = None) -> None:
        super().__init__(data, label_suffix="")
        self.actor = actor
        self.row = row
        self.is_about_a_stored_row = row is not None
        if self.model_fields:
            self.fields = forms.fields_for_model(self.model, self.model_fields) | self.fields
            self.initial = forms.model_to_dict(row, self.model_fields) if row else {}
        self.prepare()
        self.order_fields(self.field_order)

    def fields_outside_sections(self) -> list[forms.BoundField]:
        inside = {name for section in self.sections for name in section.names}
        return [field for field in self.visible_fields() if field.name not in inside]

    def shown_sections(self) -> list[tuple[Text, list[forms.BoundField], bool]]:
        """One that has an error, or something typed into it, is open."""
        shown = []
        for title, names, is_open in self.sections:
            fields = [self[name] for name in names]
            is_in_use = self.is_bound and any(field.errors or field.name in self.changed_data for field in fields)
            shown.append((title, fields, is_open or is_in_use))
        return shown

    def prepare(self) -> None:
        """Fit the fields to the actor and the row."""

    @abstractmethod
    def perform(self) -> Secret | None:
        """Call the action with the cleaned data."""


def add_refusal(form: forms.BaseForm, refusal: Refusal, renamed: dict[str, str] | None = None) -> None:
    """At its field and under that field's label, if the form has it."""
    name = (renamed or {}).get(refusal.field, refusal.field)
    if name in form.fields and not form[name].is_hidden:
        form.add_error(name, refusal.with_label(str(form[name].label)))
    else:
        form.add_error(None, refusal.detail)


def refusal_for(model: type[Model], error: ValidationError) -> Invalid:
    """Django's message for a duplicate names the tenant, which no form shows."""
    first = next(iter(error.error_dict.values()))[0] if hasattr(error, "error_dict") else error.error_list[0]
    names = [name for name in (first.params or {}).get("unique_check", []) if name != "tenant"]
    if not names:
        return Invalid(" ".join(error.messages))
    return Invalid(gettext("This %s already exists.") % model._meta.verbose_name, field=names[0])


def form_page(
    request: AdminRequest,
    form_class: type[ActionForm],
    *,
    done: str,
    row: object = None,
    template: str = "admin/form.html",
    **context: object,
) -> HttpResponse:
    """`done` is where it leads after saving, and where Cancel leads."""
    is_posted = request.method == "POST"
    form = form_class(request.POST if is_posted else None, actor=request.actor, row=row)
    context |= {"form": form, "row": row, "done": done}
    typed = typed_before_login(request)
    if typed:
        resume(form, typed)
    if not is_posted or not form.is_valid():
        return render(request, template, context)
    try:
        secret = once(request, form.perform) if form.shows_secret else form.perform()
    except Refusal as refusal:
        add_refusal(form, refusal, form.renamed)
        return render(request, template, context, status=refusal.status)
    if secret:
        return render(request, "admin/secret.html", context | {"secret": secret})
    messages.success(request, str(form.saved))
    return redirect(form.leads_to or done)
