"""Policies. The pages of tickets and customers span the apps, so they are in `desk`."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.paginator import Paginator
from django.db.models import Exists, OuterRef, QuerySet
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from supportdesk.core.admin.forms import ActionForm
from supportdesk.core.admin.links import Menu
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.admin.paging import PAGE_SIZE
from supportdesk.core.admin.screens import Screen
from supportdesk.core.tenants.access import Actor, Permission
from tickets.actions.policies import revise_policy
from tickets.models import Policy
from tickets.queries import visible_policies, visible_teams


class PolicyForm(ActionForm):
    renamed = {"revision": "label"}
    topic = forms.ChoiceField(label=_("Topic"), help_text=_("A team's own policy takes the place of the default."))
    instruction = forms.CharField(
        label=_("Instruction"),
        help_text=_("The agent and the reviewer both see it. A new revision sends unsent replies back for review."),
        widget=forms.Textarea(attrs={"rows": 10, "dir": "auto"}),
    )
    label = forms.CharField(
        label=_("Label of the new revision"), required=False, help_text=_("Left empty, it is a number.")
    )

    def prepare(self) -> None:
        if self.row:
            del self.fields["topic"]
            self.initial = {"instruction": self.row.instruction}
        else:
            topics = [Policy.DEFAULT_TOPIC, *visible_teams(self.actor).values_list("name", flat=True)]
            self.fields["topic"].choices = [(topic, topic) for topic in topics]  # type: ignore[attr-defined]
            taken = set(visible_policies(self.actor).values_list("topic", flat=True))
            self.initial = {"topic": next((topic for topic in topics if topic not in taken), None)}

    def perform(self) -> None:
        if self.row:
            revise_policy(actor=self.actor, topic=self.row.topic, **self.cleaned_data)
        else:
            revise_policy(actor=self.actor, must_be_first=True, **self.cleaned_data)


@admin.register(Policy)
class Policies(Screen):
    slug = "policies"
    menu = Menu.SET_UP
    position = 10
    need = Permission.READ_POLICIES
    need_to_edit = Permission.SET_POLICY
    add_form = PolicyForm
    edit_form = PolicyForm
    edit_template = "tickets/policy.html"
    when_empty = _("Write what replies may and may not say. The agent gets it with every ticket.")
    list_display = ("topic", "label", "beginning", "author", "created_at")
    ordering = ("topic",)

    def rows(self, actor: Actor) -> QuerySet[Policy]:
        return visible_policies(actor)

    def row(self, request: Any, pk: object) -> Policy:
        """A link to any revision leads to the one in force, which is the only one that can be revised."""
        topic = super().row(request, pk).topic
        return self.rows(request.actor).filter(topic=topic).latest("number")

    def get_queryset(self, request: Any) -> QuerySet[Policy]:
        later = self.rows(request.actor).filter(topic=OuterRef("topic"), number__gt=OuterRef("number"))
        return super().get_queryset(request).filter(~Exists(later))

    @admin.display(description=_("instruction"))
    def beginning(self, policy: Policy) -> str:
        return Truncator(policy.instruction[:200]).chars(90)

    def beside_form(self, request: AdminRequest, row: Policy) -> dict[str, Any]:
        revisions = self.rows(request.actor).filter(topic=row.topic).order_by("-number")
        return {"page": Paginator(revisions, PAGE_SIZE).get_page(request.GET.get("p"))}
