"""Members, invitations and teams, under Settings."""

from datetime import datetime
from typing import Any

from allauth.mfa.models import Authenticator
from django import forms
from django.contrib import admin
from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import Exists, Func, IntegerField, OuterRef, QuerySet
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from supportdesk.core.admin.forms import ActionForm
from supportdesk.core.admin.once import Secret
from supportdesk.core.admin.screens import Screen
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.actions import invitations, people, tenants
from supportdesk.core.tenants.actions.accounts import is_locked
from supportdesk.core.tenants.copies import may_mail_the_team
from supportdesk.core.tenants.models import Invitation, Membership, Team


class GrantForm(ActionForm):
    def prepare(self) -> None:
        if "role" in self.fields:
            self.fields["role"].help_text = Members.intro
        teams = self.actor.scoped(Team.objects.order_by("name"))
        if teams:
            self.fields["teams"] = forms.MultipleChoiceField(
                label=_("Only these teams"),
                help_text=_("Tick none for access to every ticket."),
                choices=[(team.name, team.name) for team in teams],
                initial=[team.name for team in teams if self.row and team.pk in self.row.team_ids],
                widget=forms.CheckboxSelectMultiple,
                required=False,
            )


class GrantScreen(Screen):
    def rows(self, actor: Actor) -> QuerySet:
        teams = Team.objects.alias(
            place=Func(OuterRef("team_ids"), "pk", function="array_position", output_field=IntegerField())
        )
        teams = teams.filter(tenant=actor.tenant, place__isnull=False).order_by("name")
        return super().rows(actor).annotate(team_names=ArraySubquery(teams.values("name")))

    @admin.display(description=_("teams"))
    def teams(self, grant: Any) -> str:
        return ", ".join(grant.team_names) or gettext("All teams")


class InviteForm(GrantForm):
    model = Invitation
    model_fields = ("email", "role")
    button = _("Invite")
    shows_secret = True

    def perform(self) -> Secret | None:
        email = self.cleaned_data["email"]
        link = invitations.invite(actor=self.actor, **self.cleaned_data)
        if not link:
            self.saved = gettext("The invitation was mailed to %s.") % email
            return None
        why = gettext("The mail server didn't take it.") if may_mail_the_team() else gettext("No mail can be sent.")
        advice = f"{why} " + gettext("Send it to %s yourself. It works once, for seven days.") % email
        return Secret(gettext("Invitation link"), link, advice)


class MemberForm(GrantForm):
    model = Membership
    model_fields = ("role",)

    def perform(self) -> None:
        people.change_member(actor=self.actor, email=self.row.user.email, **self.cleaned_data)


class RemovalForm(ActionForm):
    title = _("Remove %s?")
    explanation = _(
        "Removing them takes effect at once, and stops any unsent reply that they approved. "
        "Their open invitations end too. The record keeps their name."
    )
    button = _("Remove from this tenant")
    is_destructive = True

    def perform(self) -> None:
        people.remove_member(actor=self.actor, email=self.row.user.email)
        self.saved = gettext("%s was removed from this tenant.") % self.row.user.email


class Members(GrantScreen):
    slug = "people"
    heading = _("People")
    position = 40
    intro = _(
        "Drafters write, reviewers also approve, leads also resolve and audit, admins also set up. Auditors read."
    )
    add_form = InviteForm
    edit_form = MemberForm
    edit_template = "tenants/member.html"
    row_forms = {"remove": RemovalForm}
    list_display = ("email", "name", "role", "teams", "two_factor", "last_login")
    list_select_related = ("user",)
    ordering = ("user__email",)

    def rows(self, actor: Actor) -> QuerySet:
        return super().rows(actor).annotate(has_app=Exists(Authenticator.objects.filter(user=OuterRef("user"))))

    @admin.display(description=_("login"), ordering="has_app")
    def two_factor(self, membership: Any) -> str:
        login = gettext("Two-factor") if membership.has_app else gettext("No two-factor")
        if is_locked(membership.user):
            return format_html('{} <span class="tag failed">{}</span>', login, gettext("Locked for up to 15 minutes"))
        return login

    @admin.display(description=_("email"), ordering="user__email")
    def email(self, membership: Membership) -> str:
        return membership.user.email

    @admin.display(description=_("name"), ordering="user__name")
    def name(self, membership: Membership) -> str:
        return membership.user.name

    @admin.display(description=_("last login"), ordering="user__last_login")
    def last_login(self, membership: Membership) -> datetime | None:
        return membership.user.last_login


class WithdrawalForm(ActionForm):
    title = _("Withdraw the invitation of %s?")
    explanation = _("Its link stops working. You can invite them again.")
    button = _("Withdraw it")
    is_destructive = True

    def perform(self) -> None:
        invitations.withdraw_invitation(actor=self.actor, invitation_id=self.row.pk)
        self.saved = gettext("The invitation of %s was withdrawn.") % self.row.email


class Invitations(GrantScreen):
    slug = "invitations"
    position = 50
    when_empty = _("Nobody has an open invitation.")
    add_form = InviteForm
    row_forms = {"withdraw": WithdrawalForm}
    list_display = ("email", "role", "teams", "invited_by", "expires_at", "button")
    list_select_related = ("invited_by",)
    list_display_links = None

    @admin.display(description=_("action"))
    def button(self, invitation: Invitation) -> str:
        return self.row_button("withdraw", invitation, gettext("Withdraw"))


class Teams(Screen):
    slug = "teams"
    position = 60
    fields = ("name",)
    intro = _("A team has its own policy, and people and tokens can be limited to it.")
    when_empty = _("A team also appears when n8n first posts a ticket that names it.")
    list_display = ("name",)
    list_display_links = None
    ordering = ("name",)

    def save_model(self, request: Any, obj: Team, form: forms.ModelForm, change: bool) -> None:
        obj.pk = tenants.add_team(actor=request.actor, name=obj.name).pk
