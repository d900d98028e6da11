"""Setting up, pausing and testing channels."""

from typing import Any
from uuid import uuid4

from django.db import transaction

from approvals.delivery import transports
from approvals.delivery.actions.health import give_another_chance, note_health, try_waiting_deliveries
from approvals.delivery.models import UNSENT, Channel, Delivery
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import lock_names
from supportdesk.core.lib.errors import Conflict
from supportdesk.core.lib.text import canonical_name, require_storable, unix_line_ends
from supportdesk.core.mailing.logins import set_login
from supportdesk.core.mailing.servers import with_login_encoded
from supportdesk.core.tenants.access import Actor, Permission, one, sign
from supportdesk.core.tenants.actions.tenants import add_own_address
from supportdesk.core.tenants.copies import require_live
from supportdesk.core.webhooks import destinations

TEST_TIMEOUT = 15
TEST_TICKET = "supportdesk-test"


@transaction.atomic
def save_channel(
    *,
    actor: Actor,
    name: str,
    new: bool,
    url: str = "",
    header_token: str = "",
    new_name: str = "",
    oauth: dict[str, str] | None = None,
    **values: Any,
) -> str:
    """Returns the signing secret if one was made. For an existing channel, an empty `url` keeps the stored one.

    Whatever the change, replies that waited for the channel to work again are tried at once.
    """
    only_pausing = set(values) == {"paused"} and not (new or url or header_token or new_name or oauth or actor.team_ids)
    actor.require(Permission.RESOLVE if only_pausing else Permission.CONFIGURE)
    lock_names(f"channels {actor.tenant_id}")
    channel = Channel() if new else _lock_channel(actor, name)
    if new or new_name:
        _give_name(actor, channel, new_name or name)
    origin_before = channel.origin
    url = with_login_encoded(url)
    if url or new:
        destinations.point(actor, channel, url, schemes=tuple(transports.TRANSPORTS))
    set_login(actor, channel, origin_before=origin_before, oauth=oauth)
    transport = transports.transport_of(channel)
    secret = destinations.signing_secret_if_new(channel) if url and transport.signs else ""
    if "signature" in values:
        values["signature"] = unix_line_ends(require_storable(values["signature"], "signature")).strip()
    if channel.origin != origin_before:
        values.setdefault("carries", [])  # Another receiver must say so for itself.
    values = transport.clean(actor, channel, url, values)
    if not values.get("paused"):
        give_another_chance(channel)
    destinations.store(actor, channel, header_token=header_token, values=values)
    if not only_pausing:
        add_own_address(actor, channel.from_address)
    try_waiting_deliveries(channel)
    event = Event.CHANNEL_CREATED if new else Event.CHANNEL_CHANGED
    audit.record(event, actor=actor, target=channel, origin=channel.origin, paused=channel.paused)
    return secret


def _lock_channel(actor: Actor, name: str) -> Channel:
    return one(actor.scoped(Channel.objects.select_for_update(no_key=True)), name=name.strip().lower())


def _give_name(actor: Actor, channel: Channel, name: str) -> None:
    """A renamed channel keeps its earlier name too, or its tickets would be answered from another's address."""
    earlier = channel.name
    if canonical_name(name, "name") == earlier:
        return
    destinations.claim_name(actor, channel, name)
    other = actor.scoped(Channel.objects.filter(former_names__contains=[channel.name])).exclude(pk=channel.pk).first()
    if other:
        raise Conflict(
            "exists", f"The channel {other} was called {channel.name}, and still gets its tickets.", field="name"
        )
    channel.former_names = [each for each in (*channel.former_names, earlier) if each not in ("", channel.name)]


@transaction.atomic
def retire_channel(*, actor: Actor, name: str) -> None:
    """It is deleted with its credentials. Its unsent replies are held, as on any channel that has no transport."""
    actor.require(Permission.CONFIGURE)
    channel = _lock_channel(actor, name)
    audit.record(Event.CHANNEL_RETIRED, actor=actor, target=channel, name=channel.name, origin=channel.origin)
    unsent = actor.scoped(Delivery.objects.filter(channel.has_it, state__in=UNSENT))
    free = unsent.select_for_update(no_key=True, skip_locked=True).values("pk")
    Delivery.objects.filter(pk__in=free).update(needs_person=True)
    sign(channel, by=actor)
    channel.delete()


def send_test(*, actor: Actor, name: str) -> transports.Result:
    """A fixed text to the admin's own address, so that this is no way round the gate."""
    actor.require(Permission.CONFIGURE)
    channel = one(actor.scoped(Channel.objects.all()), name=name)
    require_live(actor.tenant_id)
    key = str(uuid4())
    audit.record(Event.CHANNEL_TESTED, actor=actor, target=channel)
    channel.timeout = min(channel.timeout or TEST_TIMEOUT, TEST_TIMEOUT)
    reply = transports.Reply(
        delivery_id=key,
        ticket_id=TEST_TICKET,
        channel=channel.name,
        recipient=actor.name,
        addresses={"email": actor.name},
        subject="A test from supportdesk",
        body="This channel works. Nothing was sent to a customer.",
        digest="",
        message_id=transports.transport_of(channel).message_id(channel, key),
    )
    result = transports.send(channel, reply, is_test=True)
    if isinstance(result, transports.Accepted) or getattr(result, "is_about_account", False):
        with transaction.atomic():
            note_health(actor, channel, result)
    return result
