"""Logins in the audit trail of each tenant that the person belongs to."""

from typing import Any

from django.contrib.auth import signals
from django.dispatch import receiver

from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.text import one_line
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.models import Membership


def _record(event: Event, email: str) -> None:
    for membership in Membership.objects.filter(user__email=email).select_related("user", "tenant"):
        audit.record(event, actor=Actor.member(membership), target=membership)


@receiver(signals.user_logged_in)
def logged_in(user: Any, **_: Any) -> None:
    _record(Event.LOGGED_IN, user.email)


@receiver(signals.user_logged_out)
def logged_out(user: Any, **_: Any) -> None:
    if user:
        _record(Event.LOGGED_OUT, user.email)


@receiver(signals.user_login_failed)
def login_failed(credentials: dict[str, str], **_: Any) -> None:
    _record(Event.LOGIN_FAILED, one_line(credentials.get("username", ""), 254).lower())
