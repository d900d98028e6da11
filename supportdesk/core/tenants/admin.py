"""Settings: the tenant, its people, teams and tokens."""

from datetime import datetime
from typing import Any

from allauth.mfa.models import Authenticator
from django import forms
from django.conf import settings
from django.contrib import admin
from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import Exists, Func, IntegerField, OuterRef, QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path, reverse
from django.utils import timezone
from django.utils.formats import localize
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.actions import invitations, people, tenants, tokens
from supportdesk.core.tenants.forms import ActionForm, Secret, form_page
from supportdesk.core.tenants.history import history_page
from supportdesk.core.tenants.models import Invitation, Membership, Scope, Team, Tenant, Token
from supportdesk.core.tenants.pages import BOTH, Visit, page
from supportdesk.core.tenants.screens import Screen
from supportdesk.core.tenants.site import add_pages


class Lines(forms.CharField):
    """A list, typed one item on each line."""

    widget = forms.Textarea(attrs={"rows": 3})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class SettingsForm(ActionForm):
    # Pausing has its own switch, so that saving a page that was opened earlier can't resume sending.
    model, borrowed = Tenant, tuple(name for name in tenants.SETTINGS if name not in ("paused", *tenants.RETENTION))

    def prepare(self) -> None:
        self.initial["approval_ttl_hours"] = f"{self.row.approval_ttl_hours:g}"
        for name in ("domains", "forbidden_phrases"):
            self.fields[name] = Lines(
                label=self.fields[name].label, help_text=self.fields[name].help_text, required=False
            )

    def perform(self) -> None:
        tenants.change_settings(actor=self.actor, values=self.cleaned_data)


class TenantForm(ActionForm):
    model, borrowed = Tenant, ("name", "slug")

    def perform(self) -> None:
        assert self.actor.user
        tenants.create_tenant(operator=self.actor.user, **self.cleaned_data)


def settings_page(request: Visit) -> HttpResponse:
    context = {"title": gettext("Settings"), "section": "settings", "history_url": reverse("admin:settings_history")}
    return form_page(request, SettingsForm, row=request.actor.tenant, done=request.path, **context)


def settings_history(request: Visit) -> HttpResponse:
    return history_page(request, request.actor.tenant, section="settings")


def new_tenant(request: Visit) -> HttpResponse:
    tenants.require_operator(request.actor.user)
    return form_page(request, TenantForm, done=reverse("admin:index"), title=gettext("New tenant"))


add_pages(
    path("settings/", page(settings_page, Permission.CONFIGURE, BOTH), name="settings"),
    path("settings/history/", page(settings_history, Permission.CONFIGURE), name="settings_history"),
    path("tenants/add/", page(new_tenant, Permission.READ, BOTH), name="new_tenant"),
)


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
    model, borrowed, button = Invitation, ("email", "role"), _("Invite")

    def perform(self) -> Secret | None:
        email = self.cleaned_data["email"]
        if not (link := invitations.invite(actor=self.actor, **self.cleaned_data)):
            self.saved = gettext("The invitation was mailed to %s.") % email
            return None
        why = gettext("The mail server didn't take it.") if settings.EMAIL_IS_SET_UP else gettext("No mail is set up.")
        advice = f"{why} " + gettext("Send it to %s yourself. It works once, for seven days.") % email
        return Secret(gettext("Invitation link"), link, advice)


class MemberForm(GrantForm):
    model, borrowed = Membership, ("role",)

    def perform(self) -> None:
        people.change_member(actor=self.actor, email=self.row.user.email, **self.cleaned_data)


@admin.register(Membership)
class Members(GrantScreen):
    slug, heading = "people", _("People")
    intro = _(
        "Drafters write, reviewers also approve, leads also resolve and audit, admins also set up. Auditors read."
    )
    add_form, edit_form, edit_template, buttons = InviteForm, MemberForm, "tenants/member.html", ("remove",)
    list_display = ("email", "name", "role", "teams", "two_factor", "last_login")
    list_select_related, ordering = ("user",), ("user__email",)

    def rows(self, actor: Actor) -> QuerySet:
        return super().rows(actor).annotate(has_app=Exists(Authenticator.objects.filter(user=OuterRef("user"))))

    @admin.display(description=_("login"))
    def two_factor(self, membership: Any) -> str:
        return gettext("Two-factor") if membership.has_app else gettext("No two-factor")

    @admin.display(description=_("email"))
    def email(self, membership: Membership) -> str:
        return membership.user.email

    @admin.display(description=_("name"))
    def name(self, membership: Membership) -> str:
        return membership.user.name

    @admin.display(description=_("last login"))
    def last_login(self, membership: Membership) -> datetime | None:
        return membership.user.last_login

    def remove(self, request: Visit, pk: int) -> HttpResponse:
        people.remove_member(actor=request.actor, email=self.row(request, pk).user.email)
        return redirect(self.url("changelist"))


@admin.register(Invitation)
class Invitations(GrantScreen):
    slug, when_empty = "invitations", _("Nobody has an open invitation.")
    add_form, buttons = InviteForm, ("withdraw",)
    list_display, list_display_links = ("email", "role", "teams", "expires_at", "button"), None

    @admin.display(description=_("action"))
    def button(self, invitation: Invitation) -> str:
        return self.row_button("withdraw", invitation, gettext("Withdraw"))

    def withdraw(self, request: Visit, pk: int) -> HttpResponse:
        invitations.withdraw_invitation(actor=request.actor, invitation_id=pk)
        return redirect(self.url("changelist"))


class TeamForm(ActionForm):
    model, borrowed = Team, ("name",)

    def perform(self) -> None:
        tenants.add_team(actor=self.actor, **self.cleaned_data)


@admin.register(Team)
class Teams(Screen):
    slug, add_form = "teams", TeamForm
    intro = _("A team has its own policy, and people and tokens can be limited to it.")
    when_empty = _("A team also appears when n8n first posts a ticket that names it.")
    list_display, list_display_links, ordering = ("name",), None, ("name",)


class TokenForm(GrantForm):
    model, borrowed = Token, ("name",)
    scopes = forms.MultipleChoiceField(
        label=_("Scopes"), choices=Scope.choices, initial=[Scope.DRAFT], widget=forms.CheckboxSelectMultiple
    )
    days = forms.IntegerField(label=_("Days until it expires"), required=False, help_text=_("Left empty, it doesn't."))

    def perform(self) -> Secret:
        return _shown_once(tokens.create_token(actor=self.actor, **self.cleaned_data))


class RotationForm(ActionForm):
    button = _("Rotate")
    hours = forms.FloatField(
        label=_("Hours that the old token goes on working"),
        initial=tokens.OVERLAP_HOURS,
        help_text=_("The new one has the same name, scopes, teams and lifetime. Put it into n8n in this time."),
    )

    def perform(self) -> Secret:
        return _shown_once(tokens.rotate_token(actor=self.actor, token_id=self.row.pk, **self.cleaned_data))


def _shown_once(token: str) -> Secret:
    advice = gettext("In n8n, paste it into a Bearer Auth credential, for calls to %s/api/v1/.")
    return Secret(gettext("Token"), token, advice % settings.SUPPORTDESK_URL)


@admin.register(Token)
class Tokens(GrantScreen):
    slug, add_form, buttons = "tokens", TokenForm, ("revoke",)
    intro, when_empty = _("n8n calls the API with a token. No token can approve."), _("Create one for n8n.")
    list_display = ("name", "prefix", "scopes", "teams", "last_use", "expiry", "button", "history")
    list_display_links = None

    @admin.display(description=_("action"))
    def button(self, token: Token) -> str:
        if token.rotated_at and token.works_at(timezone.now()):
            return self.row_button("revoke", token, gettext("End the overlap"))
        if token.works_at(timezone.now()):
            return format_html(
                '<span class="nowrap"><a class="button small" href="{}">{}</a> {}</span>',
                self.url("rotate", token.pk),
                gettext("Rotate…"),
                self.row_button("revoke", token, gettext("Revoke")),
            )
        return gettext("Revoked") if token.revoked_at else gettext("Expired")

    @admin.display(description=_("last use"))
    def last_use(self, token: Token) -> str:
        return (
            gettext("Used %s") % localize(timezone.localtime(token.last_used_at))
            if token.last_used_at
            else gettext("Never used")
        )

    @admin.display(description=_("expiry"))
    def expiry(self, token: Token) -> str:
        return (
            gettext("Ends %s") % localize(timezone.localtime(token.expires_at))
            if token.expires_at
            else gettext("No end")
        )

    @admin.display(description=_("changes"))
    def history(self, token: Token) -> str:
        return format_html('<a href="{}">{}</a>', self.url("history", token.pk), gettext("History"))

    def get_urls(self) -> list[URLPattern]:
        view = page(self.rotate, self.need, BOTH, about=Token)
        return [*super().get_urls(), path("<int:pk>/rotate/", view, name="tenants_token_rotate")]

    def rotate(self, request: Visit, pk: int) -> HttpResponse:
        token, done = self.row(request, pk), self.url("changelist")
        title = gettext("Rotate %s") % token
        return form_page(request, RotationForm, row=token, done=done, title=title, section=self.section)

    def revoke(self, request: Visit, pk: int) -> HttpResponse:
        tokens.revoke_token(actor=request.actor, token_id=pk)
        return redirect(self.url("changelist"))
