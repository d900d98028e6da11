"""A tenant can require two-factor login. django-allauth asks for a code only of those who have set one up."""

from typing import Any

from allauth.mfa.models import Authenticator
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.views import redirect_to_login
from django.contrib.sessions.models import Session
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from supportdesk.core.tenants.models import User


def is_required_of(user: User) -> bool:
    return user.memberships.filter(tenant__require_two_factor=True).exists()


def detour(request: Any) -> HttpResponse | None:
    """Where the visitor must go before any page of this tenant."""
    apps = Authenticator.objects.filter(user=request.user, type=Authenticator.Type.TOTP)
    if request.actor.tenant.require_two_factor and not apps.exists():
        return redirect_to_login(request.get_full_path(), "mfa_activate_totp")
    return None


def end_other_logins(request: HttpRequest) -> None:
    """Once an app is set up, so that every login of the account has given a code."""
    others = Session.objects.filter(expire_date__gt=timezone.now()).exclude(pk=request.session.session_key)
    theirs = [each.pk for each in others.iterator() if each.get_decoded().get(SESSION_KEY) == str(request.user.pk)]
    Session.objects.filter(pk__in=theirs).delete()
