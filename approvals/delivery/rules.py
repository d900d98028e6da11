"""When a request may be repeated, and whether a message is our own reply coming back."""

import re
from datetime import datetime, timedelta

from approvals.delivery.models import IN_FLIGHT, Delivery, Receiver, State
from supportdesk.core.lib.text import split_quoted
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.webhooks.destinations import DEFAULT_TIMEOUT

ECHO_WINDOW = timedelta(hours=1)
# A helpdesk may put a greeting before our text, and a footer after it. Any other words are a colleague's.
_GREETING = re.compile(
    r"(?:hi|hello|hey|dear|hallo|hola|bonjour|olá|ciao|beste)(?: [^\s,.:!?]+){0,3}[,!]?", re.IGNORECASE
)
_SIGN_OFF = r"(?:(?:best|kind|warm) )?(?:regards|wishes|best|thanks|cheers|sincerely),?(?: [^\s\d,.:!?]+){0,4}"
_SIGNATURE = r"(?:-{2,}|_{2,}) .{0,500}|(?:sent (?:with|via|from)|powered by) [^\s,:!?]+(?: [^\s,:!?]+){0,3}"
_FOOTER = re.compile(rf"(?:{_SIGN_OFF})? ?(?:{_SIGNATURE})?", re.IGNORECASE)
# A shorter text, such as “Thanks!”, is in many messages by chance.
DISTINCTIVE = 16


def route_of(receiver: Receiver) -> str:
    return fingerprint(receiver.encrypted_url)


def may_repeat(delivery: Delivery, receiver: Receiver | None, at: datetime) -> bool:
    """Only to the receiver that may have it already, and only if the repeat ends while that still deduplicates."""
    if not receiver or not delivery.claimed_at or delivery.route != route_of(receiver):
        return False
    margin = min(receiver.timeout or DEFAULT_TIMEOUT, receiver.dedupe_seconds / 2)
    return at < delivery.claimed_at + timedelta(seconds=receiver.dedupe_seconds - margin)


def names(delivery: Delivery, ids: set[str]) -> bool:
    return bool(ids & {str(delivery.pk), delivery.provider_id, delivery.email_message_id} - {""})


def echoes(delivery: Delivery, body: str, sent_at: datetime) -> bool:
    """By its text alone. A reply is echoed once, so a colleague who later says the same has written a message."""
    around = text_around(delivery, body, sent_at)
    if delivery.echo or around is None:
        return False
    before, after = around
    if len(delivery.draft.body) < DISTINCTIVE:
        return not before and not after
    return (not before or bool(_GREETING.fullmatch(before))) and (not after or bool(_FOOTER.fullmatch(after)))


def text_around(delivery: Delivery, body: str, sent_at: datetime) -> tuple[str, str] | None:
    """What a message says before and after the text of a reply that has only just left, if it holds that text."""
    just_sent = delivery.state == State.SENT and abs(sent_at - (delivery.claimed_at or sent_at)) < ECHO_WINDOW
    ours = " ".join(split_quoted(delivery.draft.body)[0].split())
    if not ours or not (just_sent or delivery.state in IN_FLIGHT):
        return None
    before, found, after = " ".join(split_quoted(body)[0].split()).partition(ours)
    return (before.strip(), after.strip()) if found else None
