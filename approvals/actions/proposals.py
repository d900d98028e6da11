"""Taking the agent's proposal, or refusing it."""

from dataclasses import dataclass, field, replace
from typing import Any

from django.db import transaction

from approvals.actions import waits
from approvals.actions.drafts import (
    add_version,
    announce_waiting,
    body_beside_actions,
    require_nothing_in_flight,
    require_own_thread,
    require_sendable,
    require_version,
)
from approvals.actions.waits import Resume
from approvals.catalogue.entries import Action, cleaned_actions, request_of
from approvals.checks.checker import Found, anchored
from approvals.edits import Edits, clean_cc, require_room_for
from approvals.models import Draft, Format, Origin
from approvals.queries import has_begun_actions, live_draft, waits_for
from approvals.rules import envelope_for
from approvals.saved.actions.proposing import approve_in_advance, filled_for, pairing_for
from approvals.saved.queries import reply_called
from approvals.warnings import setting_of
from supportdesk.core.lib.errors import Conflict, Invalid
from supportdesk.core.lib.text import canonical_name
from supportdesk.core.tenants.access import Actor, Permission
from tickets.files import NewFile, store_files
from tickets.models import Status, Ticket
from tickets.people import may_know_address
from tickets.queries import lock_ticket, policy_label


@dataclass(frozen=True)
class Proposal:
    body: str
    # The name of a saved reply, in place of a body.
    saved_reply: str = ""
    policy_revision: str = ""
    cc: list[str] = field(default_factory=list)
    format: str = Format.TEXT
    files: list[NewFile] = field(default_factory=list)
    # Each has a `name` and `arguments`.
    actions: list[Action] = field(default_factory=list)
    findings: list[Found] = field(default_factory=list)
    is_follow_up: bool = False
    resume: Resume | None = None
    # JSON text, or empty.
    metadata: str = ""
    # Fields of Draft, such as the agent's name and its sources.
    provenance: dict[str, Any] = field(default_factory=dict)


@transaction.atomic(savepoint=False)
def propose_draft(*, actor: Actor, ticket_id: str, ticket_version: int, proposal: Proposal) -> tuple[Draft, bool]:
    """Returns the draft, and whether it is new."""
    ticket = lock_ticket(actor, need=Permission.PROPOSE, external_id=ticket_id)
    repeat = _earlier_proposal(ticket, ticket_version, proposal)
    if repeat:
        return answer_repeat(actor, repeat, proposal), False
    draft = draft_of(actor, proposal)
    require_version(ticket, ticket_version)
    return put_up(actor, ticket, draft, proposal), True


def _earlier_proposal(ticket: Ticket, ticket_version: int, proposal: Proposal) -> Draft | None:
    if ticket_version >= ticket.revision:
        return None
    draft = ticket.drafts.filter(origin=Origin.PROPOSED, ticket_revision=ticket_version + 1).first()
    if not draft:
        return None
    if proposal.saved_reply:
        if not draft.saved_reply or draft.saved_reply.name != canonical_name(proposal.saved_reply, "savedReply"):
            return None
        proposal = replace(proposal, body=draft.body.removesuffix(draft.signature), format=Format.TEXT)
    attachments = [file.entry_on(ticket) for file in proposal.files]
    said = Edits(proposal.body + draft.signature, cc=proposal.cc, format=proposal.format, attachments=attachments)
    if said.changes_to(draft) or anchored(proposal.findings, proposal.body) != draft.findings:
        return None
    actions = cleaned_actions(ticket.tenant_id, proposal.actions)
    return draft if list(map(request_of, actions)) == list(map(request_of, draft.actions)) else None


def answer_repeat(actor: Actor, draft: Draft, proposal: Proposal) -> Draft:
    """The same call changes nothing. But if it comes from another execution, that one mustn't wait for ever."""
    if proposal.resume and not waits_for(draft).filter(url_mark=proposal.resume.mark).exists():
        waits.turn_away(actor, draft, proposal.resume, metadata=proposal.metadata)
    return draft


def draft_of(actor: Actor, proposal: Proposal) -> Draft:
    require_room_for([len(file.data or b"") for file in proposal.files])
    draft = Draft(
        origin=Origin.PROPOSED,
        actions=cleaned_actions(actor.tenant_id, proposal.actions),
        author=proposal.provenance.get("agent_name") or actor.name,
        cc=clean_cc(proposal.cc),
        format=proposal.format,
        metadata=proposal.metadata,
        **proposal.provenance,
    )
    if proposal.saved_reply:
        draft.saved_reply = reply_called(actor, proposal.saved_reply)
        draft.body = draft.saved_reply.body  # Its blanks are filled once the ticket is known.
        draft.format = Format.TEXT
    else:
        draft.body = body_beside_actions(draft, proposal.body, limit=actor.tenant.max_proposal_chars)
    draft.findings = anchored(proposal.findings, draft.body)
    require_sendable(draft, is_awaited=bool(proposal.resume))
    return draft


def put_up(actor: Actor, ticket: Ticket, draft: Draft, proposal: Proposal) -> Draft:
    """Make it the locked ticket's pending draft. A `Conflict` comes before any change."""
    setting = setting_of(ticket)
    current = policy_label(setting.policy)
    if proposal.policy_revision and proposal.policy_revision != current:
        detail = f"The policy is now at revision {current}. Get the ticket again and draft under that one."
        raise Conflict("stale_policy", detail, policyRevision=current)
    is_follow_up = (proposal.is_follow_up or ticket.wants_follow_up) and ticket.is_answered
    _require_agent_may_draft(ticket, is_follow_up)
    filled = filled_for(actor, draft.saved_reply, ticket) if draft.saved_reply else None
    if proposal.resume:
        recipient = envelope_for(ticket, setting.channel, for_workflow=True).recipient
        if not may_know_address(actor, ticket, recipient):
            raise Invalid("customer needs the address that the reply goes to, since the workflow will send it.")
        draft.wait = waits.begin(actor, ticket, proposal.resume, proposal_id=draft.pk, metadata=proposal.metadata)
    draft.attachments = store_files(ticket, proposal.files)
    if not filled:
        return add_version(actor, ticket, draft, setting, is_follow_up=is_follow_up)
    draft.body = filled.text
    draft.findings = anchored(proposal.findings, draft.body)
    draft.pairing = pairing_for(actor, draft, ticket)
    add_version(actor, ticket, draft, setting, is_follow_up=is_follow_up, may_be_approved_at_once=True)
    if not approve_in_advance(draft, filled, setting) and setting.listener:
        announce_waiting(draft, draft.origin)
    return draft


def _require_agent_may_draft(ticket: Ticket, is_follow_up: bool) -> None:
    require_own_thread(ticket)
    if ticket.is_spam:
        raise Conflict("ticket_closed", "The ticket is kept aside as spam, and takes no draft.")
    if ticket.snoozed_until:
        raise Conflict("needs_person", "A person has snoozed the ticket. A draft is asked for when that ends.")
    if ticket.status == Status.CLOSED and not is_follow_up:
        raise Conflict("ticket_closed", "The ticket is closed. It reopens when the customer writes.")
    require_nothing_in_flight(ticket)
    if ticket.is_answered and not is_follow_up:
        fix = "Draft again when they write, or send followUp: true with a further message."
        raise Conflict("ticket_answered", f"The customer has been answered. {fix}")
    if ticket.handed_over:
        raise Conflict("needs_person", "Three drafts for this message were rejected, so it waits for a person.")
    live = live_draft(ticket)
    if live and live.actions and has_begun_actions(ticket):
        raise Conflict("delivery_unresolved", "An approved action has been done, and its reply is about to follow.")
    if live and live.writer_ids:
        raise Conflict("reply_pending", "A person has written or edited the reply that waits, so it stays.")
