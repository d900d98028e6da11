"""Standing approvals: which saved replies are nearest to one, giving it, and withdrawing it."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from approvals.saved.actions.granting import give_standing_approval, why_not_yet, withdraw_standing_approval
from approvals.saved.actions.suspending import suspend_lapsed
from approvals.saved.blank_types import Kind
from approvals.saved.blanks import blanks_in
from approvals.saved.models import IN_A_ROW, Pairing, StandingApproval
from approvals.saved.queries import nearest_first, policy_of, visible_pairings
from supportdesk.core.admin.forms import ActionForm
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.admin.screens import Screen
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.hours import today_for
from supportdesk.core.tenants.models import SecondReviewer

KINDS: list[Any] = [("", _("Choose…")), *Kind.choices]


class GrantForm(ActionForm):
    model = StandingApproval
    button = _("Approve it in advance, for 30 days")
    saved = _("Approved in advance. Matching drafts now go out under your name.")
    policy_seen = forms.IntegerField(widget=forms.HiddenInput, required=False)

    def prepare(self) -> None:
        last = self.row.approvals.order_by("pk").last()
        self.is_about_a_stored_row = False
        for number, blank in enumerate(blanks_in(self.row.reply.body)):
            before = last.blanks[blank] if last else {"kind": "", "given": []}
            self.fields[f"kind_{number}"] = forms.ChoiceField(
                label=gettext("{%s} may hold") % blank, choices=KINDS, initial=before["kind"]
            )
            self.fields[f"given_{number}"] = forms.CharField(
                label=gettext("Its list or prefix"),
                help_text=gettext("A list's values, one on each line. Or a link's prefix, or a reference's if any."),
                required=False,
                initial="\n".join(before["given"]),
                widget=forms.Textarea(attrs={"rows": 2}),
            )
        self.fields |= forms.fields_for_model(StandingApproval, ["sample_percent", "daily_cap"])
        policy = policy_of(self.row)
        self.initial = {"policy_seen": policy.pk if policy else 0}
        self.initial |= forms.model_to_dict(last, ["sample_percent", "daily_cap"]) if last else {}

    def perform(self) -> None:
        given = self.cleaned_data
        give_standing_approval(
            actor=self.actor,
            pairing_pk=self.row.pk,
            blanks={
                blank: (given[f"kind_{number}"], given[f"given_{number}"].splitlines())
                for number, blank in enumerate(blanks_in(self.row.reply.body))
            },
            policy_seen=given["policy_seen"] or 0,
            sample_percent=given["sample_percent"],
            daily_cap=given["daily_cap"],
        )


class StandingApprovals(Screen):
    slug = "standing-approvals"
    menu = "saved"
    position = 20
    need = Permission.AUDIT
    need_to_edit = Permission.SET_POLICY
    edit_form = GrantForm
    edit_template = "saved/standing.html"
    buttons = ("withdraw",)
    intro = _("Once people have approved a saved reply unedited 50 times in a row, a lead can approve it in advance.")
    when_empty = _("The count starts when the agent first proposes a saved reply.")
    list_display = ("text", "agent", "token", "team", "count", "state")
    list_select_related = ("reply", "token", "team")
    sortable_by = ()

    def rows(self, actor: Actor) -> QuerySet[Pairing]:
        return visible_pairings(actor)

    def get_queryset(self, request: Any) -> QuerySet[Pairing]:
        return nearest_first(request.actor)

    @admin.display(description=_("saved reply"))
    def text(self, pairing: Pairing) -> str:
        return str(pairing)

    @admin.display(description=_("agent"))
    def agent(self, pairing: Pairing) -> str:
        return f"{pairing.agent_name} {pairing.agent_version}".strip() or "—"

    @admin.display(description=_("approved in a row"))
    def count(self, pairing: Pairing) -> str:
        return str(pairing.in_a_row) if pairing.is_earned else f"{pairing.in_a_row} / {IN_A_ROW}"

    @admin.display(description=_("standing approval"))
    def state(self, pairing: Any) -> str:
        last = next(iter(pairing.approvals.all()), None)
        if pairing.stands:
            return format_html('<span class="tag sent">{}</span>', gettext("In force"))
        if last:
            why = last.get_ended_for_display()
            return format_html('<span class="tag unknown">{}</span> {}', gettext("Suspended"), why)
        if pairing.is_earned:
            return format_html('<span class="tag pending">{}</span>', gettext("Earned"))
        return ""

    def beside_form(self, request: AdminRequest, row: Pairing) -> dict[str, Any]:
        actor = request.actor
        suspend_lapsed(tenant_id=actor.tenant_id)
        approvals = list(row.approvals.select_related("lead").order_by("-pk"))
        standing = next((each for each in approvals if not each.ended_for), None)
        return {
            "standing": standing,
            "used_today": standing.uses_on(today_for(actor.tenant, timezone.now())) if standing else 0,
            "types": [
                (blank, Kind(each["kind"]).label, each["given"])
                for blank, each in (standing.blanks if standing else {}).items()
            ],
            "ended": [each for each in approvals if each.ended_for],
            "obstacle": why_not_yet(actor, row),
            "policy": policy_of(row),
            "has_second_reviewer": actor.tenant.second_reviewer != SecondReviewer.OFF,
        }

    def withdraw(self, request: AdminRequest, pk: int) -> HttpResponse:
        if withdraw_standing_approval(actor=request.actor, pairing_pk=pk):
            text = gettext("Withdrawn. Its drafts go to a person again, as do any that haven't gone out.")
            messages.success(request, text)
        else:
            messages.info(request, gettext("It had already ended, so there was nothing to withdraw."))
        return redirect(self.url("change", pk))
