"""Joining a tenant by an expiring link."""

import logging
import secrets
from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.core.mail import EmailMessage
from django.db import transaction
from django.db.models import QuerySet
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone

from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.addresses import clean_email
from supportdesk.core.lib.db import lock_names
from supportdesk.core.lib.errors import Conflict, Forbidden, Invalid
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.tenants.access import Actor, Permission, one
from supportdesk.core.tenants.actions.accounts import create_account, is_vouched_for, set_password, vouch_for
from supportdesk.core.tenants.actions.people import check_role, join
from supportdesk.core.tenants.actions.tenants import team_ids
from supportdesk.core.tenants.copies import may_mail_the_team
from supportdesk.core.tenants.models import Invitation, Membership, User

logger = logging.getLogger(__name__)
INVITATION_LASTS = timedelta(days=7)


def invite(*, actor: Actor, email: str, role: str, teams: Sequence[str] = ()) -> str | None:
    """Mails the link or, where it can't, returns it. For a known email, joining needs that account's login too.

    So an admin can't get into an account that another tenant trusts.
    """
    key = secrets.token_urlsafe(32)
    invitation = _store(actor, clean_email(email, "email").lower(), role, teams, key)
    link = settings.SUPPORTDESK_URL + reverse("join", args=[key])
    if not may_mail_the_team():
        return link
    body = render_to_string("tenants/invitation.txt", {"actor": actor, "invitation": invitation, "link": link})
    try:
        EmailMessage(f"Join {actor.tenant} on supportdesk", body, to=[invitation.email]).send()
    except OSError as error:
        logger.error("An invitation couldn't be mailed (%s). Check EMAIL_URL.", type(error).__name__)
        return link
    Invitation.objects.filter(pk=invitation.pk).update(was_mailed=True)
    return None


@transaction.atomic
def _store(actor: Actor, email: str, role: str, teams: Sequence[str], key: str) -> Invitation:
    actor.require(Permission.CONFIGURE)
    limits = team_ids(actor, teams)
    check_role(role, limits)
    if actor.scoped(Membership.objects.filter(user__email=email)).exists():
        raise Conflict("exists", f"{email} is already a member.")
    actor.scoped(Invitation.objects.filter(email=email)).delete()
    invitation = Invitation.objects.create(
        tenant=actor.tenant,
        email=email,
        role=role,
        team_ids=limits,
        invited_by=actor.user,
        fingerprint=fingerprint(key),
        expires_at=timezone.now() + INVITATION_LASTS,
    )
    audit.record(Event.MEMBER_INVITED, actor=actor, target=invitation, email=email, role=role, teams=limits)
    return invitation


@transaction.atomic
def withdraw_invitation(*, actor: Actor, invitation_id: int) -> None:
    actor.require(Permission.CONFIGURE)
    invitation = one(actor.scoped(Invitation.objects.all()), pk=invitation_id)
    audit.record(Event.INVITATION_WITHDRAWN, actor=actor, target=invitation, email=invitation.email)
    invitation.delete()


def _open() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires_at__gt=timezone.now())


def open_invitation(key: str) -> Invitation:
    return one(_open(), fingerprint=fingerprint(key))


@transaction.atomic
def accept_invitation(*, key: str, user: User | None, name: str = "", password: str = "") -> Membership:
    """`user` is whoever is logged in. Without an account for the invited email, one is made."""
    lock_names(f"account {open_invitation(key).email}")
    invitation = open_invitation(key)
    if not User.objects.filter(email=invitation.email).exists():
        user = create_account(invitation.email, name, password)
    elif not user or user.email != invitation.email:
        raise Forbidden("forbidden", f"Log in as {invitation.email} to accept this invitation.")
    elif not is_vouched_for(user):  # The admin who made it mustn't come along into another tenant.
        if user.check_password(password):
            raise Invalid("Choose another password than the one that you have.")
        set_password(user, password)
    if invitation.was_mailed:
        vouch_for(user)
    return _accept(invitation, user)


@transaction.atomic
def accept_by_provider(*, email: str, name: str) -> User:
    """The account of someone whose email the single sign-on provider confirms. A newcomer needs an invitation."""
    email = clean_email(email, "email").lower()
    lock_names(f"account {email}")
    user = User.objects.filter(email=email).first()
    if not user:
        invitations = list(_open().filter(email=email))
        if not invitations:
            raise Forbidden("forbidden", f"{email} has no account here. Ask an admin for an invitation.")
        user = create_account(email, name, None)
        for invitation in invitations:
            _accept(invitation, user)
    elif not is_vouched_for(user):
        set_password(user, None)  # Whoever opened its invitation may know it, and this ends their login too.
    vouch_for(user)
    return user


def _accept(invitation: Invitation, user: User) -> Membership:
    newcomer = Actor.member(Membership(tenant=invitation.tenant, user=user, role=invitation.role))
    invitation.delete()
    return join(newcomer, user, invitation.role, invitation.team_ids)
