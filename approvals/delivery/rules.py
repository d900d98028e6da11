"""When a request may be repeated, and whether a message is our own reply coming back."""

import re
from datetime import datetime, timedelta

from approvals.delivery.models import IN_FLIGHT, Channel, Delivery, State
from supportdesk.core.lib.addresses import find_email
from supportdesk.core.lib.text import split_quoted
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.webhooks.destinations import DEFAULT_TIMEOUT

ECHO_WINDOW = timedelta(hours=1)
# A helpdesk wraps our text in a greeting or a footer. With more around it than this, a colleague wrote the message.
MAX_ECHO_WRAPPING = 500
# A shorter text, such as “Thanks!”, is in many messages by chance.
DISTINCTIVE = 16


def route_of(channel: Channel) -> str:
    return fingerprint(channel.encrypted_url)


def may_repeat(delivery: Delivery, channel: Channel, at: datetime) -> bool:
    """Only to the receiver that may have it already, and only if the repeat ends while that still deduplicates."""
    if not delivery.claimed_at or delivery.route != route_of(channel):
        return False
    margin = min(channel.timeout or DEFAULT_TIMEOUT, channel.dedupe_seconds / 2)
    return at < delivery.claimed_at + timedelta(seconds=channel.dedupe_seconds - margin)


def names(delivery: Delivery, ids: set[str]) -> bool:
    return bool(ids & {str(delivery.pk), delivery.provider_id, delivery.email_message_id} - {""})


def echoes(delivery: Delivery, body: str, sent_at: datetime) -> bool:
    """By its text alone. A reply is echoed once, so a colleague who later says the same has written a message."""
    just_sent = delivery.state == State.SENT and abs(sent_at - (delivery.claimed_at or sent_at)) < ECHO_WINDOW
    if delivery.echo or not (just_sent or delivery.state in IN_FLIGHT):
        return False
    ours, theirs = (" ".join(split_quoted(text)[0].split()) for text in (delivery.draft.body, body))
    room = MAX_ECHO_WRAPPING if len(ours) >= DISTINCTIVE else 0
    return ours in theirs and len(theirs) - len(ours) <= room


def is_mail_report(sender: str, body: str) -> bool:
    """From a mail system, or in the form of a delivery report (RFC 3464) whoever it is from."""
    local = (find_email(sender) or sender).lower().partition("@")[0]
    is_system = local in ("mailer-daemon", "postmaster") or local.startswith("microsoftexchange")
    return is_system or bool(re.search(r"(?im)^Action: *failed", body) and quoted_ids(body))


def quoted_ids(body: str) -> list[str]:
    """Message-IDs of the form that ours have."""
    return re.findall(r"<[0-9a-f-]{36}@[!-;=?-~]{1,200}>", body)[:10]


def bounce_reason(subject: str, body: str) -> str:
    said = re.search(r"\b5\d\d[ -]#?5\.\d.{0,300}", body) or re.search(r"(?im)^Diagnostic-Code:.{0,300}", body)
    return said[0] if said else subject


def is_only_a_delay(subject: str, body: str) -> bool:
    """A mail system also writes while it is still trying (RFC 3464's `delayed`), or to confirm success."""
    if action := re.search(r"(?im)^Action: *(\w+)", body):
        return action[1].lower() != "failed"
    return bool(re.search(r"(?i)\(delay\)|^delayed mail|^delivery delayed|^warning: message", subject))
