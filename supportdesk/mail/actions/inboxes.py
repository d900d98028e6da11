"""Setting up, testing and removing inboxes."""

from contextlib import suppress

from django.db import transaction
from django.utils import timezone

from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.network import PROBE_TIMEOUT
from supportdesk.core.lib.text import canonical_name
from supportdesk.core.lib.vault import Unreadable, decrypt
from supportdesk.core.mailing.logins import set_login
from supportdesk.core.mailing.servers import Server, with_login_encoded
from supportdesk.core.tenants.access import Actor, Permission, one, save, sign
from supportdesk.core.tenants.actions.tenants import add_own_address, team_named
from supportdesk.core.webhooks import destinations
from supportdesk.mail.imap import Trouble, opened
from supportdesk.mail.models import Inbox


@transaction.atomic
def save_inbox(
    *,
    actor: Actor,
    name: str,
    new: bool,
    url: str = "",
    oauth: dict[str, str] | None = None,
    channel: str | None = None,
    team: str | None = None,
    paused: bool | None = None,
) -> None:
    """What isn't given stays as it is. A worker reads the inbox at once."""
    actor.require(Permission.CONFIGURE)
    inbox = Inbox() if new else _lock_inbox(actor, name)
    if new:
        destinations.claim_name(actor, inbox, name)
    origin_before = inbox.origin
    if url or new:
        _point(actor, inbox, with_login_encoded(url))
    set_login(actor, inbox, origin_before=origin_before, oauth=oauth)
    if channel is not None:
        inbox.channel = canonical_name(channel, "channel")
    if team is not None:
        inbox.team = team_named(actor, team) if team.strip() else None
    if paused is not None:
        inbox.paused = paused
    inbox.due_at = timezone.now()
    save(inbox, by=actor)
    event = Event.INBOX_CREATED if new else Event.INBOX_CHANGED
    audit.record(event, actor=actor, target=inbox, origin=inbox.origin, paused=inbox.paused)


def _lock_inbox(actor: Actor, name: str) -> Inbox:
    return one(actor.scoped(Inbox.objects.select_for_update(no_key=True)), name=name.strip().lower())


def _point(actor: Actor, inbox: Inbox, url: str) -> None:
    before = None
    with suppress(Unreadable):
        before = Server.of(decrypt(inbox.encrypted_url)) if inbox.encrypted_url else None
    destinations.aim(actor, inbox, url, schemes=("imaps", "imap"))
    server = Server.of(url.strip())
    if not server.user:
        raise Invalid("An inbox needs a user to log in as.", field="user")
    if not before or (before.host, before.user, before.folder) != (server.host, server.user, server.folder):
        inbox.uid_validity = None  # Another mailbox may number its mail alike by chance.
        inbox.begins_at = timezone.now()
        inbox.read_at = None
    add_own_address(actor, server.user)


def try_inbox(*, actor: Actor, name: str) -> int:
    """Log in, and return how many mails the folder has. Raises `Trouble`. If it works, it is read at once."""
    actor.require(Permission.CONFIGURE)
    inbox = one(actor.scoped(Inbox.objects.all()), name=name.strip().lower())
    if_down = Inbox.objects.filter(pk=inbox.pk).exclude(down_since=None)
    try:
        with opened(inbox, timeout=PROBE_TIMEOUT) as mailbox:
            if_down.update(down_since=None, trouble="", due_at=timezone.now())
            return mailbox.count
    except Trouble as trouble:
        if_down.update(trouble=str(trouble))
        raise


@transaction.atomic
def remove_inbox(*, actor: Actor, name: str) -> None:
    """Its tickets stay."""
    actor.require(Permission.CONFIGURE)
    inbox = _lock_inbox(actor, name)
    audit.record(Event.INBOX_REMOVED, actor=actor, target=inbox, name=inbox.name, origin=inbox.origin)
    sign(inbox, by=actor)
    inbox.delete()
