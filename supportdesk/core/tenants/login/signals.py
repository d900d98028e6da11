"""What happens to an account goes into the audit trail of each tenant that the person belongs to."""

from typing import Any

from allauth.account import signals as account
from allauth.mfa import signals as mfa
from django.contrib.auth import signals
from django.dispatch import receiver
from django.http import HttpRequest

from supportdesk.core.audit.events import Event
from supportdesk.core.lib.text import one_line
from supportdesk.core.tenants.actions.accounts import note_wrong_try, record_everywhere, vouch_for
from supportdesk.core.tenants.login.two_factor import end_other_logins
from supportdesk.core.tenants.models import User


@receiver(signals.user_logged_in)
def logged_in(user: User, **_: object) -> None:
    record_everywhere(Event.LOGGED_IN, user.email)


@receiver(signals.user_logged_out)
def logged_out(user: User, **_: object) -> None:
    if user:
        record_everywhere(Event.LOGGED_OUT, user.email)


@receiver(signals.user_login_failed)
def login_failed(credentials: dict[str, str], **_: object) -> None:
    email = one_line(credentials.get("email", ""), 254).lower()
    record_everywhere(Event.LOGIN_FAILED, email)
    note_wrong_try(email)


@receiver(mfa.authentication_failed)
def code_failed(user: User, **_: object) -> None:
    note_wrong_try(user.email)


@receiver([account.password_changed, account.password_set, account.password_reset])
def password_set(user: User, signal: object, **_: object) -> None:
    record_everywhere(Event.PASSWORD_SET, user.email)
    if signal is account.password_reset:  # Its link came by mail.
        vouch_for(user)


@receiver(mfa.authenticator_added)
def app_set_up(request: HttpRequest, **_: object) -> None:
    end_other_logins(request)


@receiver([mfa.authenticator_added, mfa.authenticator_removed, mfa.authenticator_reset])
def two_factor_changed(user: User, authenticator: Any, signal: object, **_: object) -> None:
    is_removed = signal is mfa.authenticator_removed
    record_everywhere(Event.TWO_FACTOR_CHANGED, user.email, kind=authenticator.type, removed=is_removed)
