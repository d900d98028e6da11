"""Decisions about tickets and messages that need no database."""

import json

from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.lib.words import index_of
from tickets.files import proof_of
from tickets.models import Message

MAX_ID = 200
MAX_SUBJECT = 1000
MAX_SUMMARY = 10_000
MAX_MESSAGE = 100_000
MAX_THREAD = 10_000
# The most that one reply answers. The agent and the reviewer are shown all of that, and the rest waits for the next.
MAX_ANSWERED = 200
MAX_ANSWERED_CHARS = 1_000_000
_MISSING_IN_N8N = ("undefined", "null", "[undefined]", "[object Object]")
# The paths below a ticket's own in the API.
_RESERVED_ENDINGS = ("/", "/conversation", "/conversation/reset", "/conversations", "/facts")


def clean_id(text: str, field: str) -> str:
    text = text.strip()
    if not text or len(text) > MAX_ID or not text.isprintable():
        raise Invalid(f"{field} must be 1 to {MAX_ID} printable characters.", field=field)
    if text in _MISSING_IN_N8N:
        raise Invalid(
            f"{field} is “{text}”, which is what n8n writes when an expression finds no id. Check it.", field=field
        )
    return text


def clean_ticket_id(text: str) -> str:
    ticket_id = clean_id(text, "ticketId")
    if ticket_id.endswith(_RESERVED_ENDINGS) or {".", ".."} & set(ticket_id.split("/")):
        endings = ", ".join(_RESERVED_ENDINGS)
        raise Invalid(f"ticketId would be ambiguous in a path. It can't end in {endings}, or have . or .. as a part.")
    return ticket_id


def words_of(message: Message, *more: str) -> str:
    attached = [each["name"] for each in message.attachments]
    return index_of("\n".join([message.body, message.subject, *attached, *more]), message.tenant_id)


def message_digest(message: Message, salt: str) -> str:
    """Recorded in the audit trail, so that a message changed later shows."""
    about = (salt, message.author, message.sender, message.sent_at.timestamp(), message.delivery_id)
    digest = fingerprint("\n".join(map(str, (*about, message.body))))
    files = proof_of(message.attachments)
    return fingerprint(json.dumps([digest, message.subject, files])) if message.subject or files else digest
