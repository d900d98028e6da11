"""Accounts, memberships and invitations."""

import secrets
from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.password_validation import validate_password
from django.core import signing
from django.core.exceptions import ValidationError
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.addresses import clean_email
from supportdesk.core.lib.db import lock_names
from supportdesk.core.lib.errors import Conflict, Forbidden, Invalid, NotFound
from supportdesk.core.lib.text import one_line
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.tenants.access import Actor, Permission, one, save
from supportdesk.core.tenants.actions.tenants import create_tenant, require_operator, team_ids
from supportdesk.core.tenants.models import Invitation, Membership, Role, Tenant, User

INVITATION_LASTS = timedelta(days=7)
_SETUP = "supportdesk.setup"


def setup_link() -> str | None:
    """The link that creates the first admin. It works until there is an account."""
    if User.objects.exists():
        return None
    key = signing.Signer(salt=_SETUP).sign(secrets.token_urlsafe(8))
    return settings.SUPPORTDESK_URL + reverse("admin:setup", args=[key.replace(":", ".")])


def require_setup_key(key: str) -> None:
    try:
        signing.Signer(salt=_SETUP).unsign(key.replace(".", ":"))
    except signing.BadSignature:
        raise NotFound("link") from None
    if User.objects.exists():
        raise NotFound("link")


@transaction.atomic
def set_up(*, key: str, email: str, name: str, password: str, tenant_name: str, slug: str) -> User:
    lock_names("first account")
    require_setup_key(key)
    user = _new_user(email, name, password)
    user.is_superuser = True
    user.save()
    if tenant := Tenant.objects.filter(slug=slug).first():  # Added on the command line beforehand.
        _join(Actor.command_line(tenant), user, Role.ADMIN, [])
    else:
        create_tenant(operator=user, slug=slug, name=tenant_name)
    return user


@transaction.atomic
def add_member(
    *,
    actor: Actor,
    email: str,
    role: str,
    teams: Sequence[str] = (),
    name: str = "",
    password: str | None = None,
    operator: bool = False,
) -> Membership:
    """Add or change a member directly. Only an operator may, since it can set any account's password."""
    actor.require(Permission.CONFIGURE)
    require_operator(actor.user)
    if user := User.objects.filter(email=clean_email(email, "email").lower()).first():
        if password is not None:
            _set_password(user, password)
            audit.record(Event.PASSWORD_SET, actor=actor, target=user)
    else:
        user = _new_user(email, name, password or "")
    user.is_superuser |= operator
    user.save()
    return _join(actor, user, role, team_ids(actor, teams))


@transaction.atomic
def change_own_password(*, actor: Actor, password: str) -> None:
    assert actor.user
    _set_password(actor.user, password)
    actor.user.save(update_fields=["password"])
    audit.record(Event.PASSWORD_SET, actor=actor, target=actor.user)


@transaction.atomic
def invite(*, actor: Actor, email: str, role: str, teams: Sequence[str] = ()) -> str:
    """Returns the link. Joining needs the link and, for a known email, that account's password too.

    So an admin can't get into an account that another tenant trusts, nor learn whether one exists.
    """
    actor.require(Permission.CONFIGURE)
    email, key, limits = clean_email(email, "email").lower(), secrets.token_urlsafe(32), team_ids(actor, teams)
    _check_role(role, limits)
    if actor.scoped(Membership.objects.filter(user__email=email)).exists():
        raise Conflict("exists", f"{email} is already a member.")
    actor.scoped(Invitation.objects.filter(email=email)).delete()
    invitation = Invitation.objects.create(
        tenant=actor.tenant,
        email=email,
        role=role,
        team_ids=limits,
        fingerprint=fingerprint(key),
        expires_at=timezone.now() + INVITATION_LASTS,
    )
    audit.record(Event.MEMBER_INVITED, actor=actor, target=invitation, email=email, role=role, teams=limits)
    return settings.SUPPORTDESK_URL + reverse("admin:join", args=[key])


@transaction.atomic
def withdraw_invitation(*, actor: Actor, invitation_id: int) -> None:
    actor.require(Permission.CONFIGURE)
    invitation = one(actor.scoped(Invitation.objects.all()), pk=invitation_id)
    audit.record(Event.INVITATION_WITHDRAWN, actor=actor, target=invitation, email=invitation.email)
    invitation.delete()


def open_invitation(key: str) -> Invitation:
    return one(Invitation.objects.filter(expires_at__gt=timezone.now()), fingerprint=fingerprint(key))


@transaction.atomic
def accept_invitation(*, key: str, user: User | None, name: str = "", password: str = "") -> Membership:
    """`user` is whoever is logged in. Without an account for the invited email, one is made."""
    lock_names(f"invitation {fingerprint(key)}")
    invitation = open_invitation(key)
    if not User.objects.filter(email=invitation.email).exists():
        user = _new_user(invitation.email, name, password)
        user.save()
    elif not user or user.email != invitation.email:
        raise Forbidden("forbidden", f"Log in as {invitation.email} to accept this invitation.")
    newcomer = Actor.member(Membership(tenant=invitation.tenant, user=user, role=invitation.role))
    invitation.delete()
    return _join(newcomer, user, invitation.role, invitation.team_ids)


@transaction.atomic
def change_member(*, actor: Actor, email: str, role: str, teams: Sequence[str] = ()) -> Membership:
    return _join(actor, _access_member(actor, email).user, role, team_ids(actor, teams))


@transaction.atomic
def remove_member(*, actor: Actor, email: str) -> None:
    membership = _access_member(actor, email)
    _keep_an_admin(actor, membership)
    audit.record(Event.MEMBER_REMOVED, actor=actor, target=membership, user=membership.user_id)
    membership._history_user, membership._change_reason = actor.user, actor.name  # type: ignore[attr-defined]
    membership.delete()


def _access_member(actor: Actor, email: str) -> Membership:
    actor.require(Permission.CONFIGURE)
    return one(actor.scoped(Membership.objects.select_related("user")), user__email=email.strip().lower())


def _join(actor: Actor, user: User, role: str, limits: list[int]) -> Membership:
    _check_role(role, limits)
    membership = Membership.objects.filter(tenant=actor.tenant, user=user).first()
    if membership and role != Role.ADMIN:
        _keep_an_admin(actor, membership)
    event = Event.MEMBER_CHANGED if membership else Event.MEMBER_ADDED
    membership = membership or Membership(tenant=actor.tenant, user=user)
    membership.role, membership.team_ids = role, limits
    save(membership, by=actor)
    audit.record(event, actor=actor, target=membership, user=user.pk, role=role, teams=limits)
    return membership


def _check_role(role: str, limits: list[int]) -> None:
    if role not in Role.values:
        raise Invalid(f"role must be one of {', '.join(Role.values)}.")
    if role == Role.ADMIN and limits:
        raise Invalid("An admin can't be limited to teams, since admins grant access. Choose the lead role.")


def _keep_an_admin(actor: Actor, leaving: Membership) -> None:
    """The command line may remove the last admin, since it can also add one."""
    lock_names(f"admins {actor.tenant_id}")
    others = actor.scoped(Membership.objects.filter(role=Role.ADMIN)).exclude(pk=leaving.pk)
    if actor.user and leaving.role == Role.ADMIN and not others.exists():
        raise Conflict("last_admin", "This is the only admin. Make someone else an admin first.")


def _new_user(email: str, name: str, password: str) -> User:
    user = User(email=clean_email(email, "email").lower(), name=one_line(name, 100))
    _set_password(user, password)
    return user


def _set_password(user: User, password: str) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid(error.messages[0]) from None
    user.set_password(password)
