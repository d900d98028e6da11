"""Accounts, which stand apart from any tenant. Only its owner or an operator changes one."""

from datetime import timedelta

from allauth.account.models import EmailAddress
from allauth.core import ratelimit
from allauth.mfa.models import Authenticator
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone

from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.addresses import clean_email
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.text import one_line
from supportdesk.core.tenants.access import Actor, one
from supportdesk.core.tenants.models import Membership, User

LOCK_LASTS = timedelta(minutes=15)


def create_account(email: str, name: str, password: str | None) -> User:
    """With no password, it logs in by single sign-on alone."""
    user = User(email=clean_email(email, "email").lower(), name=one_line(name, 100))
    set_password(user, password)
    return user


def set_password(user: User, password: str | None) -> None:
    try:
        if password is not None:
            validate_password(password, user)
    except ValidationError as error:
        raise Invalid(error.messages[0]) from None
    user.set_password(password)
    user.save()


def vouch_for(user: User) -> None:
    """The account is known to be in the hands of whoever has its email: a mail, an operator or a provider says so.

    One made from a copied invitation is not, since the admin who copied the link could have opened it.
    """
    EmailAddress.objects.update_or_create(user=user, email=user.email, defaults={"verified": True, "primary": True})


def is_vouched_for(user: User) -> bool:
    return EmailAddress.objects.filter(user=user, verified=True).exists()


def _counts_of(user: User) -> tuple[str, str]:
    """django-allauth's names for the wrong passwords and the wrong codes."""
    return f"login:{user.email}", f"mfa-auth-user-{user.pk}"


def _has_no_tries_left(user: User) -> bool:
    attempt = HttpRequest()
    attempt.method = "POST"
    return not all(ratelimit.consume(attempt, action="login_failed", key=key, dry_run=True) for key in _counts_of(user))


def note_wrong_try(email: str) -> None:
    for user in User.objects.filter(email=email):
        if _has_no_tries_left(user):
            User.objects.filter(pk=user.pk).update(locked_at=timezone.now())


def is_locked(user: User) -> bool:
    return bool(user.locked_at and user.locked_at > timezone.now() - LOCK_LASTS) and _has_no_tries_left(user)


@transaction.atomic
def unlock_account(*, email: str, without_two_factor: bool = False) -> None:
    """For the command line alone. No admin may, since the account can belong to other tenants too."""
    user = one(User.objects.all(), email=email.strip().lower())
    for key in _counts_of(user):
        ratelimit.clear(HttpRequest(), action="login_failed", key=key)
    if without_two_factor:
        Authenticator.objects.filter(user=user).delete()
    for membership in user.memberships.select_related("tenant"):
        actor = Actor.command_line(membership.tenant)
        audit.record(Event.ACCOUNT_UNLOCKED, actor=actor, target=membership, two_factor_removed=without_two_factor)


def record_everywhere(event: Event, email: str, **data: object) -> None:
    for membership in Membership.objects.filter(user__email=email).select_related("user", "tenant"):
        audit.record(event, actor=Actor.member(membership), target=membership, **data)
