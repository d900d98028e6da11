"""How a reply is put together."""

from dataclasses import dataclass, replace

from approvals.delivery.models import Channel
from approvals.delivery.transports import Webhook, transport_expected_for, transport_of
from approvals.models import Draft
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.subjects import is_reply
from supportdesk.core.lib.text import require_storable, storable, unix_line_ends
from supportdesk.core.lib.vault import fingerprint
from tickets.identity import Identity
from tickets.models import Ticket

MAX_NOTE = 5000


def provenance_of(draft: Draft) -> str:
    """Recorded in the audit trail beside the digest, so that a draft can't be backdated or credited to another."""
    return fingerprint(f"{draft.created_at.timestamp()} {draft.author} {draft.agent_name} {draft.agent_version}")[:16]


def clean_body(text: str, *, limit: int) -> str:
    """Only line ends change: browsers post CRLF."""
    body = unix_line_ends(require_storable(text, "body"))
    if not body.strip():
        raise Invalid("body is blank. A reply needs some text.", field="body")
    if len(body) > limit:
        raise Invalid(f"body has {len(body):,} characters, and the limit is {limit:,}. Shorten it.", field="body")
    return body


def clean_note(text: str) -> str:
    """What a reviewer tells the agent."""
    note = unix_line_ends(storable(text)).strip()
    if len(note) > MAX_NOTE:
        raise Invalid(f"The note has {len(note):,} characters, and the limit is {MAX_NOTE:,}.")
    return note


def subject_for(ticket: Ticket) -> str:
    if not ticket.unanswered and not ticket.replied_at:  # We write first.
        return ticket.subject or f"A message from {ticket.tenant.name}"
    return ticket.subject if is_reply(ticket.subject) else f"Re: {ticket.subject or 'your message'}"


def signature_for(body: str, channel: Channel | None) -> str:
    """What to add to a new text: nothing if the agent has copied the signature from an earlier reply."""
    if not channel or not channel.signature or body.rstrip().endswith(channel.signature):
        return ""
    return f"\n\n{channel.signature}"


@dataclass(frozen=True)
class Envelope:
    """Where a reply goes. `addresses` is what a webhook is told beside the recipient."""

    recipient: str
    addresses: dict[str, str]

    @classmethod
    def of(cls, draft: Draft) -> "Envelope":
        """As it was worked out for the draft, whichever recipient a reviewer then chose."""
        return cls(draft.usual_recipient, {}) if draft.usual_recipient else cls(draft.recipient, draft.addresses)

    def still_holds(self, now: "Envelope") -> bool:
        """An address that has become known since changes nothing, as the reply doesn't carry it."""
        return self.recipient == now.recipient and self.addresses.items() <= now.addresses.items()


def envelope_for(ticket: Ticket, channel: Channel | None, *, for_workflow: bool = False) -> Envelope:
    """To the address that the ticket came from, else to the customer's main one."""
    transport = transport_of(channel) if channel else transport_expected_for(ticket.channel)
    given = _not_ours(Identity.given_on(ticket), ticket)
    known = given.filled_from(_not_ours(Identity.of(ticket.customer), ticket))
    if not for_workflow:
        return Envelope(transport.recipient(given, known), transport.addresses(known))
    # A workflow sends in a way of its own, so any address will do. It is told only those that the ticket came with.
    usual = transport_expected_for(ticket.channel) if ticket.channel == Channel.DEFAULT else transport
    return Envelope(usual.recipient(given, known) or Webhook().recipient(given, known), Webhook().addresses(given))


def _not_ours(identity: Identity, ticket: Ticket) -> Identity:
    """A reply to our own address would reach a group of staff, or come back as a customer's mail."""
    return replace(identity, email="") if ticket.tenant.is_own_address(identity.email) else identity


def carried_on(channel: Channel | None, name: str) -> list[str]:
    """What a reply on this channel may have beside its text."""
    transport = transport_of(channel) if channel else transport_expected_for(name)
    return transport.carries(channel)
