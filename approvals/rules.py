"""How a reply is put together and digested."""

import hashlib
import json

from approvals.delivery.models import Channel
from approvals.models import Draft
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.text import require_storable, unix_line_ends
from supportdesk.core.lib.vault import fingerprint
from tickets.models import Customer


def digest_of(draft: Draft, salt: str) -> str:
    """SHA-256 of a JSON array, so that no text can move from one field to the next.

    The ticket's salt keeps a short reply from being guessed from its digest.
    """
    parts = [salt, draft.channel, draft.recipient, draft.subject, draft.body]
    return hashlib.sha256(json.dumps(parts, ensure_ascii=False, separators=(",", ":")).encode()).hexdigest()


def provenance_of(draft: Draft) -> str:
    """Recorded in the audit trail beside the digest, so that a draft can't be backdated or credited to another."""
    return fingerprint(f"{draft.created_at.timestamp()} {draft.author} {draft.agent_name} {draft.agent_version}")[:16]


def clean_body(text: str, *, limit: int) -> str:
    """Only line ends change: browsers post CRLF."""
    body = unix_line_ends(require_storable(text, "body"))
    if not body.strip():
        raise Invalid("body is blank. A reply needs some text.")
    if len(body) > limit:
        raise Invalid(f"body has {len(body):,} characters, and the limit is {limit:,}. Shorten it.")
    return body


def reply_subject(subject: str) -> str:
    return subject if subject.lower().startswith("re:") else f"Re: {subject or 'your message'}"


def signature_for(body: str, channel: Channel | None) -> str:
    """What to add to a new text: nothing if the agent has copied the signature from an earlier reply."""
    if not channel or not channel.signature or body.rstrip().endswith(channel.signature):
        return ""
    return f"\n\n{channel.signature}"


def recipient_for(customer: Customer, channel_name: str, channel: Channel | None) -> str:
    """A channel that isn't set up yet counts as mail if it is called `email`, and else as a webhook."""
    by_mail = not channel.is_http if channel else channel_name == Channel.DEFAULT
    return customer.email if by_mail else customer.external_id or customer.phone or customer.email
