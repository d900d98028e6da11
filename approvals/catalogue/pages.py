"""The catalogue, under Settings."""

from typing import Any

from django.contrib import admin
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from approvals.catalogue.actions import remove_action_kind, save_action_kind
from approvals.delivery.channel_pages import ReceiverScreen
from approvals.delivery.models import ActionKind, Approver
from supportdesk.core.admin.forms import ActionForm, Section
from supportdesk.core.webhooks.screens import DestinationForm, RotationForm

EXAMPLE = """{"type": "object", "required": ["amount", "currency", "order"], "additionalProperties": false,
 "properties": {"amount": {"type": "number", "exclusiveMinimum": 0},
                "currency": {"enum": ["EUR", "USD"]}, "order": {"type": "string"}}}"""
TIMING = ("timeout", "receipt_seconds", "dedupe_seconds")


class KindForm(DestinationForm):
    model = ActionKind
    save = staticmethod(save_action_kind)
    model_fields = ("sentence", "schema", "approver", "limit_argument", "limit", *TIMING)
    field_order = ["name", "sentence", "schema", "url", "header_token"]

    def prepare(self) -> None:
        super().prepare()
        self.fields["schema"].widget.attrs |= {"rows": 7, "class": "mono", "placeholder": EXAMPLE}
        self.sections = [Section(_("Timing"), TIMING, False)]
        if not self.row:
            self.fields["name"].help_text = gettext("What a proposal calls it, such as refund.")
            self.fields["url"].help_text = gettext("The n8n webhook that does it. Not shown again.")


class RemoveForm(ActionForm):
    title = _("Remove %s")
    explanation = _("What it did stays on record. A draft that has it can't be approved until it is taken out.")
    button = _("Remove it")
    is_destructive = True
    saved = _("Removed.")

    def perform(self) -> None:
        remove_action_kind(actor=self.actor, name=self.row.name)


class Catalogue(ReceiverScreen):
    slug = "actions"
    add_form = KindForm
    edit_form = KindForm
    row_forms = {"remove": RemoveForm, "rotate": RotationForm}
    position = 17
    intro = _("What an agent may propose to do. Once a person approves, your webhook does it, and then the reply goes.")
    when_empty = _("Add one, such as a refund. Until then an agent can only propose words.")
    list_display = ("name", "sentence", "rule", "origin", "state", "row_actions")

    @admin.display(description=_("approved by"))
    def rule(self, kind: ActionKind) -> str:
        if kind.limit is None or kind.approver == Approver.REVIEWER:
            return kind.get_approver_display()
        facts = {"who": kind.get_approver_display(), "argument": kind.limit_argument, "limit": kind.limit}
        return gettext("%(who)s, if %(argument)s is over %(limit)s") % facts

    @admin.display(description=_("change"))
    def row_actions(self, kind: Any) -> str:
        remove = self.row_button("remove", kind, gettext("Remove"))
        return format_html('<span class="buttons">{} {}</span>', self.switch(kind), remove)
