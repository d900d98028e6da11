"""Setting up, pausing and testing channels."""

from typing import Any
from uuid import uuid4

from django.db import transaction

from approvals.delivery import transports
from approvals.delivery.models import Channel
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.text import require_storable, unix_line_ends
from supportdesk.core.tenants.access import Actor, Permission, one
from supportdesk.core.webhooks import destinations

TEST_TIMEOUT = 15
TEST_TICKET = "supportdesk-test"


@transaction.atomic
def save_channel(*, actor: Actor, name: str, new: bool, url: str = "", header_token: str = "", **values: Any) -> str:
    """Returns the signing secret if one was made. For an existing channel, an empty `url` keeps the stored one."""
    only_pausing = set(values) == {"paused"} and not (new or url or header_token or actor.team_ids)
    actor.require(Permission.RESOLVE if only_pausing else Permission.CONFIGURE)
    if new:
        channel = Channel()
        destinations.claim_name(actor, channel, name)
    else:
        channel = one(actor.scoped(Channel.objects.select_for_update(no_key=True)), name=name.strip().lower())
    if url or new:
        destinations.point(actor, channel, url, schemes=tuple(transports.TRANSPORTS))
    transport = transports.transport_of(channel)
    secret = destinations.signing_secret_if_new(channel) if url and transport.signs else ""
    if "signature" in values:
        values["signature"] = unix_line_ends(require_storable(values["signature"], "signature")).strip()
    values = transport.clean(actor, channel, url, values)
    destinations.store(actor, channel, header_token=header_token, values=values)
    event = Event.CHANNEL_CREATED if new else Event.CHANNEL_CHANGED
    audit.record(event, actor=actor, target=channel, origin=channel.origin, paused=channel.paused)
    return secret


def send_test(*, actor: Actor, name: str) -> transports.Result:
    """A fixed text to the admin's own address, so that this is no way round the gate."""
    actor.require(Permission.CONFIGURE)
    channel = one(actor.scoped(Channel.objects.all()), name=name)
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
    return transports.send(channel, reply)
