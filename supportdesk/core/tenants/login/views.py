"""The pages before a login: logging in, the first admin, and invitations."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any

from allauth.account import views
from allauth.account.utils import perform_login
from django import forms
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.text import slugify
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from requests import RequestException

from supportdesk.core.lib.errors import NotFound, Refusal
from supportdesk.core.tenants.actions import invitations, people
from supportdesk.core.tenants.actions.accounts import is_vouched_for
from supportdesk.core.tenants.copies import may_mail_the_team
from supportdesk.core.tenants.login.expiry import keep_typed
from supportdesk.core.tenants.models import User


class Login(views.LoginView):
    def get_context_data(self, **kwargs: object) -> dict[str, Any]:
        ours = {"typed": self.request.POST.get("typed"), "needs_set_up": not User.objects.exists()}
        return super().get_context_data(**kwargs) | ours

    def form_valid(self, form: Any) -> HttpResponse:
        response = super().form_valid(form)
        keep_typed(self.request, self.get_next_url() or "")
        return response


class ResetPassword(views.PasswordResetView):
    def dispatch(self, request: HttpRequest, *args: object, **kwargs: object) -> HttpResponse:
        if not may_mail_the_team():
            return render(request, "account/no_mail.html")
        return super().dispatch(request, *args, **kwargs)


def reaching_provider(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def guarded(request: HttpRequest, provider_id: str) -> HttpResponse:
        try:
            return view(request, provider_id)
        except RequestException as error:
            logging.getLogger(__name__).error("The sign-on provider couldn't be reached: %s", type(error).__name__)
            return render(request, "account/provider_failed.html", status=502)

    return guarded


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    """A failed CSRF check, which is usually a login in another tab. Our own page's text is offered back."""
    is_ours = request.headers.get("Sec-Fetch-Site", "same-origin") == "same-origin"
    return render(request, "admin/stale_form.html", {"typed": is_ours and request.POST.get("body")}, status=403)


class AccountForm(forms.Form):
    name = forms.CharField(label=_("Your name"), max_length=100, required=False)
    password = forms.CharField(
        label=_("Password"),
        strip=False,
        help_text=_("At least 8 characters."),
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password"}),
    )
    again = forms.CharField(
        label=_("The same again"), strip=False, widget=forms.PasswordInput(attrs={"autocomplete": "new-password"})
    )

    def clean(self) -> dict[str, Any]:
        """A mistyped password could be mended only from a shell."""
        again = self.cleaned_data.pop("again", None)
        if again and again != self.cleaned_data.get("password", again):
            self.add_error("again", _("The two passwords differ. Type both again."))
        return self.cleaned_data


class SetupForm(AccountForm):
    tenant_name = forms.CharField(label=_("Company or brand"), max_length=50, help_text=_("Your first tenant."))
    email = forms.EmailField(label=_("Email"))
    field_order = ["tenant_name", "name", "email"]


def _gone(request: HttpRequest) -> HttpResponse:
    refusal = Refusal("gone", str(_("This link has been used, has expired, or was never ours.")))
    return render(request, "admin/refusal.html", {"refusal": refusal}, status=404)


@never_cache
def set_up(request: HttpRequest, key: str) -> HttpResponse:
    try:
        people.require_setup_key(key)
    except NotFound:
        return _gone(request)
    form = SetupForm(request.POST or None)
    if form.is_valid():
        slug = slugify(form.cleaned_data["tenant_name"])[:50] or "main"
        try:
            return perform_login(request, people.set_up(key=key, slug=slug, **form.cleaned_data))
        except Refusal as refusal:
            form.add_error(None, refusal.detail)
    return render(request, "admin/welcome.html", {"form": form})


@never_cache
def join(request: HttpRequest, key: str) -> HttpResponse:
    try:
        invitation = invitations.open_invitation(key)
    except NotFound:
        return _gone(request)
    user: Any = request.user if request.user.is_authenticated else None
    account = User.objects.filter(email=invitation.email).first()
    if account and not user:
        return redirect_to_login(request.path)
    form = AccountForm(request.POST if request.method == "POST" else None)
    if account:
        del form.fields["name"]
        form.fields["password"].label = _("A new password")
        form.fields["password"].help_text = _("Yours was set through a link that an admin could also have opened.")
        if is_vouched_for(account):
            del form.fields["password"]
            del form.fields["again"]
    if form.is_valid():
        try:
            member = invitations.accept_invitation(key=key, user=user, **form.cleaned_data).user
            home = invitation.tenant.get_absolute_url()
            if not account:
                return perform_login(request, member, redirect_url=home)
            update_session_auth_hash(request, member)
            return redirect(home)
        except Refusal as refusal:
            form.add_error(None, refusal.detail)
    return render(request, "admin/welcome.html", {"form": form, "invitation": invitation})
