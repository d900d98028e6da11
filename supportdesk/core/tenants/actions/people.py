"""The first admin, and memberships."""

import secrets
from collections.abc import Sequence

from django.conf import settings
from django.core import signing
from django.db import transaction
from django.urls import reverse

from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.addresses import clean_email
from supportdesk.core.lib.db import lock_names
from supportdesk.core.lib.errors import Conflict, Invalid, NotFound
from supportdesk.core.tenants.access import ROLES, Actor, Permission, one, save, sign
from supportdesk.core.tenants.actions.accounts import (
    create_account,
    is_vouched_for,
    set_password,
    unlock_account,
    vouch_for,
)
from supportdesk.core.tenants.actions.tenants import create_tenant, require_operator, team_ids
from supportdesk.core.tenants.models import Invitation, Membership, Role, Tenant, User
from supportdesk.core.tenants.signals import approvals_may_have_lapsed, member_removed
from supportdesk.core.tenants.withdrawals import note_withdrawal

_SETUP = "supportdesk.setup"


def setup_link() -> str | None:
    """The link that creates the first admin. It works until there is an account."""
    if User.objects.exists():
        return None
    key = signing.Signer(salt=_SETUP).sign(secrets.token_urlsafe(8))
    return settings.SUPPORTDESK_URL + reverse("setup", args=[key.replace(":", ".")])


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
    user = create_account(email, name, password)
    user.is_superuser = True
    user.save()
    vouch_for(user)
    tenant = Tenant.objects.filter(slug=slug).first()
    if tenant:  # Added on the command line beforehand.
        join(Actor.command_line(tenant), user, Role.ADMIN, [])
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
    user = User.objects.filter(email=clean_email(email, "email").lower()).first()
    if not user:
        user = create_account(email, name, password or "")
    elif password is not None:
        set_password(user, password)
        unlock_account(email=user.email, without_two_factor=not is_vouched_for(user))
        audit.record(Event.PASSWORD_SET, actor=actor, target=user)
    elif not is_vouched_for(user) and (operator or not user.memberships.filter(tenant=actor.tenant).exists()):
        raise Conflict(
            "unvouched",
            f"The account {user.email} was made from a copied invitation, which the inviting admin could have opened. "
            "Give it a new password with --password-stdin, or send its owner an invitation.",
        )
    if password is not None:
        vouch_for(user)
    user.is_superuser |= operator
    user.save()
    limits = team_ids(actor, teams)
    membership = user.memberships.filter(tenant=actor.tenant).first()
    if membership and password is not None and not teams and role != Role.ADMIN:
        limits = membership.team_ids  # Resetting a password opens no other team to them.
    return join(actor, user, role, limits)


@transaction.atomic
def change_member(*, actor: Actor, email: str, role: str, teams: Sequence[str] = ()) -> Membership:
    return join(actor, _access_member(actor, email).user, role, team_ids(actor, teams))


@transaction.atomic
def remove_member(*, actor: Actor, email: str, is_listed: bool = False) -> None:
    """`is_listed` says that the erasure list has this already."""
    membership = _access_member(actor, email)
    _keep_an_admin(actor, membership)
    audit.record(Event.MEMBER_REMOVED, actor=actor, target=membership, user=membership.user_id)
    _end_invitations(actor, membership)
    if not is_listed:
        note_withdrawal(membership)
    sign(membership, by=actor)
    membership.delete()
    member_removed.send(Membership, actor=actor, user_id=membership.user_id)
    approvals_may_have_lapsed.send(Membership, tenant_id=actor.tenant_id)


def _end_invitations(actor: Actor, leaving: Membership) -> None:
    """Or an admin who is removed could come back through a link that they had kept."""
    for invitation in actor.scoped(Invitation.objects.filter(invited_by=leaving.user_id)):
        audit.record(Event.INVITATION_WITHDRAWN, actor=actor, target=invitation, email=invitation.email)
        invitation.delete()


def _access_member(actor: Actor, email: str) -> Membership:
    actor.require(Permission.CONFIGURE)
    return one(actor.scoped(Membership.objects.select_related("user")), user__email=email.strip().lower())


def join(actor: Actor, user: User, role: str, limits: list[int]) -> Membership:
    check_role(role, limits)
    membership = Membership.objects.filter(tenant=actor.tenant, user=user).first()
    if membership and role != Role.ADMIN:
        _keep_an_admin(actor, membership)
        _end_invitations(actor, membership)
    if membership and _takes_away(membership, role, limits):
        note_withdrawal(membership)
    event = Event.MEMBER_CHANGED if membership else Event.MEMBER_ADDED
    membership = membership or Membership(tenant=actor.tenant, user=user)
    membership.role = role
    membership.team_ids = limits
    save(membership, by=actor)
    audit.record(event, actor=actor, target=membership, user=user.pk, role=role, teams=limits)
    if event == Event.MEMBER_CHANGED:
        approvals_may_have_lapsed.send(Membership, tenant_id=actor.tenant_id)
    return membership


def _takes_away(membership: Membership, role: str, limits: list[int]) -> bool:
    loses_rights = bool(ROLES[membership.role] - ROLES[role])
    keeps_teams = not limits or (membership.team_ids and set(membership.team_ids) <= set(limits))
    return loses_rights or not keeps_teams


def check_role(role: str, limits: list[int]) -> None:
    if role not in Role.values:
        raise Invalid(f"role must be one of {', '.join(Role.values)}.", field="role")
    if role == Role.ADMIN and limits:
        raise Invalid(
            "An admin can't be limited to teams, since admins grant access. Choose the lead role.", field="teams"
        )


def _keep_an_admin(actor: Actor, leaving: Membership) -> None:
    """The command line may remove the last admin, since it can also add one."""
    lock_names(f"admins {actor.tenant_id}")
    others = actor.scoped(Membership.objects.filter(role=Role.ADMIN)).exclude(pk=leaving.pk)
    if actor.user and leaving.role == Role.ADMIN and not others.exists():
        raise Conflict("last_admin", "This is the only admin. Make someone else an admin first.", field="role")
