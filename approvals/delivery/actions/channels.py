"""Setting up, pausing and testing channels."""

from typing import Any
from urllib.parse import unquote, urlsplit
from uuid import uuid4

from django.db import transaction

from approvals.delivery import transports
from approvals.delivery.models import Channel
from approvals.delivery.transports import mail
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.addresses import clean_email, find_email
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.text import one_line, require_storable, unix_line_ends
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
    secret = destinations.point(actor, channel, url, schemes=("smtp", "smtps", "https", "http")) if url or new else ""
    if "signature" in values:
        values["signature"] = unix_line_ends(require_storable(values["signature"], "signature")).strip()
    if not channel.is_http:
        values["from_address"] = _from_address(values.get("from_address") or channel.from_address, url, actor)
        if values.get("dedupe_seconds", channel.dedupe_seconds):
            raise Invalid("Mail servers don't deduplicate, so a mail channel can't declare that it does.")
    destinations.store(actor, channel, header_token=header_token, values=values)
    event = Event.CHANNEL_CREATED if new else Event.CHANNEL_CHANGED
    audit.record(event, actor=actor, target=channel, origin=channel.origin, paused=channel.paused)
    return secret


def _from_address(given: str, url: str, actor: Actor) -> str:
    """Left out, it is the login if that is an address, or on the command line a stand-in for a local server."""
    parts = urlsplit(url)
    local = "support@localhost" if not actor.user and parts.hostname in ("localhost", "127.0.0.1", "::1") else ""
    address = one_line(given, 400) or find_email(unquote(parts.username or "")) or local
    clean_email(address, "A mail channel's from address")
    try:
        mail.sender_of(address)
    except UnicodeError:
        raise Invalid("The from address doesn't have a valid domain name.") from None
    return address


def send_test(*, actor: Actor, name: str) -> transports.Result:
    """A fixed text to the admin's own address, so that this is no way round the gate."""
    actor.require(Permission.CONFIGURE)
    channel, key = one(actor.scoped(Channel.objects.all()), name=name), str(uuid4())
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
        message_id="" if channel.is_http else mail.message_id_for(key, channel.from_address),
    )
    return transports.send(channel, reply)
