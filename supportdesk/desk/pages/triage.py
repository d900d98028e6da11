"""Who works on a ticket, and how soon."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from supportdesk.core.admin.forms import ActionForm
from supportdesk.desk.actions.changes import triage_ticket
from supportdesk.desk.queries import colleagues
from tickets.models import Priority

UNASSIGNED = ("", _("Unassigned"))


class PriorityField(forms.TypedChoiceField):
    def __init__(self, *first_choices: tuple[str, object]) -> None:
        choices: list[Any] = [*first_choices, *((each.name.lower(), each.label) for each in Priority)]
        super().__init__(label=_("Priority"), choices=choices, coerce=lambda name: Priority[name.upper()])


class TriageForm(ActionForm):
    assignee = forms.TypedChoiceField(label=_("Assignee"), coerce=int, empty_value=None, required=False)
    priority = PriorityField()

    def prepare(self) -> None:
        people = {person.pk: str(person) for person in colleagues(self.row)}
        if self.row.assignee_id and self.row.assignee_id not in people:
            people[self.row.assignee_id] = str(self.row.assignee)
        self.fields["assignee"].choices = [UNASSIGNED, *people.items()]  # type: ignore[attr-defined]
        self.initial = {"assignee": self.row.assignee_id, "priority": Priority(self.row.priority).name.lower()}

    def perform(self) -> None:
        triage_ticket(actor=self.actor, ticket_pk=self.row.pk, **self.changes)
