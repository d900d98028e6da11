"""Making draft versions: written or edited by a person, or copied. A proposal takes the same last step."""

from dataclasses import replace
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from approvals import digests
from approvals.actions.revisions import raise_revision
from approvals.catalogue.entries import Action
from approvals.checks.actions import essence_of
from approvals.delivery.models import UNSENT
from approvals.edits import Edits, clean_cc, require_room_for
from approvals.models import Draft, DraftState, Format, Origin, Stop, Wait
from approvals.queries import (
    done_elsewhere,
    goes_where_it_should,
    live_draft,
    lock_draft,
    recipients_for,
    reply_in_flight,
    waiting_workflow,
)
from approvals.rules import clean_body, envelope_for, provenance_of, signature_for, subject_for
from approvals.saved.actions.suspending import count_fault
from approvals.saved.models import Suspension
from approvals.warnings import Setting, setting_of, warnings_for
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.errors import Conflict, Invalid
from supportdesk.core.lib.markdown import to_html
from supportdesk.core.lib.words import index_of
from supportdesk.core.tenants.access import Actor, Permission, save
from supportdesk.core.tenants.models import MAX_DRAFT_CHARS
from supportdesk.core.webhooks.models import Kind
from tickets.actions.threads import announce, urgency_of
from tickets.files import Entry, NewFile, require_held, store_files
from tickets.models import Status, Ticket
from tickets.queries import lock_ticket, messages_to_answer

# What a later version keeps of the agent's. Tokens and cost stay with the proposal, so that they count once.
INHERITED = ("agent_name", "agent_version", "runtime", "model", "execution_id", "conversation_key", "sources")


def require_version(ticket: Ticket, ticket_version: int) -> None:
    if ticket_version != ticket.revision:
        detail = f"The ticket has changed: it is at version {ticket.revision}, not {ticket_version}. Read it again."
        raise Conflict("stale_ticket", detail, ticketVersion=ticket.revision)


def require_as_shown(ticket: Ticket, ticket_version: int, *, cancel_reply: bool) -> None:
    """For a person's change. An approval doesn't raise the revision, so their page must have told them of it."""
    require_version(ticket, ticket_version)
    if not cancel_reply and ticket.status == Status.DRAFTED and ticket.deliveries.filter(state__in=UNSENT).exists():
        raise Conflict("unsent_reply", "An approved reply hasn't gone out yet, and this would cancel it.")


def require_own_thread(ticket: Ticket) -> None:
    """The customer's new messages go to the main ticket, so they couldn't stop a reply on its duplicate."""
    if ticket.duplicate_of:
        detail = f"This ticket was closed as a duplicate. Reply on {ticket.duplicate_of}, or undo that first."
        raise Conflict("ticket_closed", detail)


def _just_made(ticket: Ticket, ticket_version: int, edits: Edits) -> Draft | None:
    """A double click: the only change since the page was shown is this very reply."""
    if ticket.revision != ticket_version + 1:
        return None
    latest = ticket.drafts.filter(state=DraftState.PENDING).exclude(origin=Origin.PROPOSED).first()
    if latest and edits.body is not None:
        edits = replace(edits, body=edits.body + latest.signature)
    return latest if latest and not edits.changes_to(latest) else None


def require_nothing_in_flight(ticket: Ticket) -> None:
    if reply_in_flight(ticket):
        detail = "An earlier reply or action is on its way, or may have been. The next must wait until that is settled."
        raise Conflict("delivery_unresolved", detail)


@transaction.atomic
def write_reply(*, actor: Actor, ticket_pk: int, ticket_version: int, body: str, cancel_reply: bool = False) -> Draft:
    """A person may write in any status. The text is reviewed like any other."""
    ticket = lock_ticket(actor, need=Permission.WRITE, pk=ticket_pk)
    body = clean_body(body, limit=MAX_DRAFT_CHARS)
    repeat = _just_made(ticket, ticket_version, Edits(body))
    if repeat:
        return repeat
    require_as_shown(ticket, ticket_version, cancel_reply=cancel_reply)
    require_own_thread(ticket)
    count_fault(actor, live_draft(ticket), Suspension.EDITED)
    draft = Draft(origin=Origin.WRITTEN, body=body, author=actor.name, writer_ids=[actor.id])
    return add_version(actor, ticket, draft, setting_of(ticket))


@transaction.atomic
def keep_text(*, actor: Actor, draft_id: UUID, ticket_version: int, edits: Edits, cancel_reply: bool = False) -> Draft:
    """Make this reply, edited or not, the pending version for the ticket as it now stands."""
    draft = lock_draft(actor, draft_id, need=Permission.WRITE)
    repeat = _just_made(draft.ticket, ticket_version, edits)
    if repeat:
        return repeat
    require_as_shown(draft.ticket, ticket_version, cancel_reply=cancel_reply)
    require_own_thread(draft.ticket)
    changes = edits.changes_to(draft)
    if changes:
        return edit(actor, draft, changes)
    ticket = draft.ticket
    is_current = draft.state == DraftState.PENDING and goes_where_it_should(draft, ticket)
    return draft if is_current else copy(actor, draft, Stop.KEPT)


def edit(actor: Actor, previous: Draft, changes: dict[str, Any], *, may_be_approved_at_once: bool = False) -> Draft:
    """`previous.ticket` must be locked, here and in `copy`. `changes` come from `Edits`."""
    ticket = previous.ticket
    if "recipient" in changes and changes["recipient"] not in recipients_for(previous):
        raise Invalid("The recipient must be one of the thread's addresses.", field="recipient")
    draft = _successor(previous, Origin.EDITED)
    for field, value in changes.items():
        setattr(draft, field, value)
    _drop_what_must_not_follow(draft, previous)
    draft.body = body_beside_actions(draft, draft.body, limit=max(MAX_DRAFT_CHARS, len(previous.body)))
    draft.is_subject_chosen = draft.is_subject_chosen or "subject" in changes
    if "attachments" in changes:
        require_room_for([entry["size"] for entry in draft.attachments])
        require_held(ticket, draft.attachments)
    count_fault(actor, previous, Suspension.EDITED)
    draft.author = actor.name
    draft.writer_ids = list({*previous.writer_ids, actor.id})
    return add_version(actor, ticket, draft, setting_of(ticket), may_be_approved_at_once=may_be_approved_at_once)


@transaction.atomic
def upload_files(*, actor: Actor, ticket_pk: int, files: list[NewFile]) -> list[Entry]:
    """For a version to come. They are kept for a day, so that a page which is refused loses none."""
    ticket = lock_ticket(actor, need=Permission.WRITE, pk=ticket_pk)
    require_room_for([len(file.data or b"") for file in files])
    return store_files(ticket, files, is_upload=True)


def copy(actor: Actor, previous: Draft, why: Stop) -> Draft:
    """Put the same text up for review again, under the same authorship."""
    draft = _successor(previous, Origin.COPIED)
    _drop_what_must_not_follow(draft, previous)
    draft.returned_for = why
    draft.saved_reply_id = previous.saved_reply_id
    draft.pairing_id = previous.pairing_id
    return add_version(actor, previous.ticket, draft, setting_of(previous.ticket))


def bring_back_action(actor: Actor, previous: Draft, action: Action) -> Draft:
    """An action of `previous` proved not to be done. It joins the version that waits, or comes up for review alone."""
    ticket = previous.ticket
    live = live_draft(ticket)
    if live:
        live.ticket = ticket
        draft = _successor(live, Origin.COPIED)
        _drop_what_must_not_follow(draft, live)
    else:
        draft = _successor(previous, Origin.COPIED)
        draft.body = ""
        draft.cc = []
        draft.attachments = []
        draft.actions = []
        draft.findings = []
    draft.actions = [action, *(each for each in draft.actions if essence_of(each) != essence_of(action))]
    draft.returned_for = Stop.ACTION_FAILED
    return add_version(actor, ticket, draft, setting_of(ticket), is_follow_up=not live and not ticket.is_waiting)


def _successor(previous: Draft, origin: Origin) -> Draft:
    carried = [*INHERITED, "body", "format", "subject", "is_subject_chosen", "author", "writer_ids", "maybe_unseen"]
    carried += ["cc", "attachments", "actions", "findings"]
    if previous.usual_recipient and not previous.owner_id and goes_where_it_should(previous, previous.ticket):
        carried.append("recipient")
    return Draft(
        ticket=previous.ticket,
        origin=origin,
        previous=previous,
        **{field: getattr(previous, field) for field in carried},
    )


def body_beside_actions(draft: Draft, text: str, *, limit: int) -> str:
    """A draft that has actions needs no reply."""
    return "" if draft.actions and not text.strip() else clean_body(text, limit=limit)


def has_anything_left(previous: Draft) -> bool:
    """Whether a copy of it would be more than actions that are done."""
    draft = _successor(previous, Origin.COPIED)
    _drop_what_must_not_follow(draft, previous)
    return not draft.is_erased


def _drop_what_must_not_follow(draft: Draft, previous: Draft) -> None:
    """An action that is done. And what was chosen for an earlier customer, such as their invoice or their refund."""
    dropped = done_elsewhere(draft) | {each["key"] for each in previous.actions if previous.owner_id}
    draft.actions = [each for each in draft.actions if each["key"] not in dropped]
    if previous.owner_id:
        draft.findings = []
        draft.cc = [each for each in draft.cc if each not in previous.cc]
        draft.attachments = [each for each in draft.attachments if each not in previous.attachments]


def _address(draft: Draft, ticket: Ticket, setting: Setting) -> None:
    """A recipient that the draft has already is one that a reviewer chose."""
    usual = envelope_for(ticket, setting.channel, for_workflow=bool(draft.wait))
    if draft.recipient and usual.recipient and draft.recipient != usual.recipient:
        draft.usual_recipient = usual.recipient
        draft.addresses = {"email": draft.recipient} if usual.addresses else {}
    else:
        draft.recipient = usual.recipient
        draft.addresses = usual.addresses
    draft.cc = clean_cc(draft.cc, recipient=draft.recipient)
    if not draft.is_subject_chosen:
        draft.subject = subject_for(ticket)


def _wait_to_take_over(ticket: Ticket, draft: Draft, setting: Setting) -> Wait | None:
    """An edit or a copy goes to the same workflow. So does any text of a person's that has no other way out."""
    own_wait_id = draft.previous and draft.previous.wait_id
    if setting.channel and not own_wait_id:
        return None
    wait = waiting_workflow(ticket)
    return wait if wait and (wait.pk == own_wait_id or not setting.channel) else None


def require_sendable(draft: Draft, *, is_awaited: bool) -> None:
    if draft.is_erased:
        raise Invalid("Nothing is left of this draft: it has no text, and its actions are done.", field="body")
    if not draft.body and is_awaited:
        raise Invalid("body is needed, because a workflow waits to send it.", field="body")
    if not draft.body and (draft.cc or draft.attachments):
        raise Invalid("body is needed, or its files and its Cc would go nowhere.", field="body")


def _knows_of_no_later_question(draft: Draft, ticket: Ticket) -> bool:
    """A text that is sent again answers only what it answered at first, and so does each copy of it."""
    if draft.returned_for == Stop.THREAD_JOINED:
        return False
    is_plain_copy = (
        draft.origin == Origin.COPIED and draft.previous and draft.previous.ticket_revision == ticket.revision
    )
    return bool(is_plain_copy) or draft.returned_for == Stop.SEND_AGAIN


def announce_waiting(draft: Draft, cause: str) -> None:
    """It may end up in a chat room, so it has a link and nothing that a customer wrote."""
    ticket = draft.ticket
    announce(
        Kind.DRAFT_WAITING,
        ticket,
        draftId=str(draft.pk),
        reviewUrl=draft.url,
        cause=cause,
        hasSeriousWarning=draft.has_serious_warning,
        **urgency_of(ticket),
    )


def add_version(
    actor: Actor,
    ticket: Ticket,
    draft: Draft,
    setting: Setting,
    *,
    is_follow_up: bool = False,
    may_be_approved_at_once: bool = False,
) -> Draft:
    """The ticket must be locked. A proposal may bring a new wait, which is stored with it.

    A caller that may approve it at once must `announce_waiting` if it doesn't.
    """
    draft.created_at = timezone.now()  # A proposal is built before the message that comes with it is stored.
    new_waits = [draft.wait] if draft.wait else []
    is_proposed = draft.origin == Origin.PROPOSED
    if not is_proposed:
        draft.wait = _wait_to_take_over(ticket, draft, setting)
    require_sendable(draft, is_awaited=bool(draft.wait))
    edits_the_latest = draft.origin == Origin.EDITED and draft.previous and draft.previous.version == ticket.draft_count
    knows_no_more = _knows_of_no_later_question(draft, ticket)
    raise_revision(
        actor,
        ticket,
        "new_draft",
        voided_as=DraftState.EDITED if edits_the_latest else DraftState.SUPERSEDED,
        stop=Stop.NEW_PROPOSAL if is_proposed else Stop.TICKET_CHANGED,
        keeps_wait=bool(draft.wait) and not is_proposed,
    )
    if is_follow_up:
        draft.follows_up = ticket.status
    elif draft.previous and ticket.is_answered:
        draft.follows_up = draft.previous.follows_up
    if not ticket.is_waiting:
        ticket.waiting_since = draft.created_at
    ticket.status = Status.DRAFTED
    ticket.is_spam = False
    ticket.draft_count = ticket.draft_count + 1

    channel = setting.channel
    if draft.body and not draft.previous:
        draft.signature = signature_for(draft.body, channel)
        draft.body += draft.signature
    draft.tenant_id = ticket.tenant_id
    draft.ticket = ticket
    draft.policy = setting.policy
    draft.version = ticket.draft_count
    draft.ticket_revision = ticket.revision
    draft.answers = messages_to_answer(ticket)
    if draft.previous and knows_no_more:
        draft.answers = [pk for pk in draft.answers if pk in draft.previous.answers]
    draft.channel = ticket.channel
    _address(draft, ticket, setting)
    draft.html = to_html(draft.body) if draft.format == Format.MARKDOWN else ""
    draft.digest_version = digests.version_for(draft)
    draft.digest = digests.digest_of(draft, ticket.salt)
    draft.words = index_of(draft.body, ticket.tenant_id)
    draft.warnings = warnings_for(draft, setting)
    created = audit.entry_for(
        Event.DRAFT_CREATED,
        actor=actor,
        target=draft,
        version=draft.version,
        digest=draft.digest,
        origin=draft.origin,
        provenance=provenance_of(draft),
    )
    save(ticket, *new_waits, draft, created, by=actor)
    if setting.listener and not may_be_approved_at_once:
        announce_waiting(draft, "returned" if draft.returned_for else draft.origin)
    return draft
