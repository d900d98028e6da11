"""A tenant can require two-factor login. django-allauth asks for a code only of those who have set one up."""

from typing import Any

from allauth.mfa.models import Authenticator
from django.contrib.auth.views import redirect_to_login
from django.http import HttpResponse

from supportdesk.core.tenants.models import User

# In the session, once a code was given in it. A login from before the app was set up lacks it.
PROVED = "two_factor"


def is_required_of(user: User) -> bool:
    return user.memberships.filter(tenant__require_two_factor=True).exists()


def detour(request: Any) -> HttpResponse | None:
    """Where the visitor must go before any page of this tenant."""
    if not request.actor.tenant.require_two_factor:
        return None
    if not Authenticator.objects.filter(user=request.user, type=Authenticator.Type.TOTP).exists():
        return redirect_to_login(request.get_full_path(), "mfa_activate_totp")
    return None if request.session.get(PROVED) else redirect_to_login(request.get_full_path(), "mfa_reauthenticate")
