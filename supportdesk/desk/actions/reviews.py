"""Taking a customer's message and the draft that answers it in one call."""

from typing import NamedTuple

from django.db import transaction

from approvals.actions.asking import ask_for_draft
from approvals.actions.proposals import Proposal, answer_repeat, draft_of, put_up
from approvals.actions.waits import UNTOLD, Resume
from approvals.delivery.models import State
from approvals.models import Draft, DraftState, WaitState
from approvals.queries import visible_drafts, waits_for
from supportdesk.core.lib.errors import Conflict
from supportdesk.core.lib.text import unix_line_ends
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.desk.actions.changes import is_same
from supportdesk.desk.actions.intake import Intake, take_in
from supportdesk.desk.incoming import Incoming
from tickets.details import clean_context
from tickets.models import Author, Status, Ticket
from tickets.queries import customer_wrote_after, messages_to_answer


class Review(NamedTuple):
    draft: Draft
    is_new: bool


@transaction.atomic(savepoint=False)
def ask_for_review(*, actor: Actor, incoming: Incoming, proposal: Proposal) -> Review | Conflict:
    """A draft that the ticket can't take is refused by returning the reason, so that the message stays stored."""
    actor.require(Permission.PROPOSE)
    draft = draft_of(actor, proposal)
    answered = _answered_before(actor, incoming, proposal)
    if answered:
        return Review(answered, is_new=False)
    intake = take_in(actor=actor, incoming=incoming)
    try:
        return _review(actor, intake, incoming, draft, proposal)
    except Conflict as refusal:
        if intake.is_news:
            ask_for_draft(intake.ticket, f"{intake.added.author}_message" if intake.added else "ticket_changed")
        return refusal


def _mark(ticket: Ticket, incoming: Incoming, proposal: Proposal) -> str:
    reply = [unix_line_ends(proposal.body), proposal.cc, str(proposal.format), proposal.files, proposal.actions]
    reply.extend([proposal.findings] if proposal.findings else [])
    reply.extend([proposal.saved_reply] if proposal.saved_reply else [])
    return fingerprint(f"{incoming.mark(ticket.salt)} {reply!a}")[:32]


def _answered_before(actor: Actor, incoming: Incoming, proposal: Proposal) -> Draft | None:
    """After our reply, a message with no id or time would count as new. But its execution shows it to be a repeat."""
    message = incoming.message
    resume = proposal.resume
    if not resume or not message or message.external_id or message.email_message_id or message.sent_at:
        return None
    drafts = visible_drafts(actor).filter(wait__url_mark=resume.mark, wait__outcome="")
    drafts = drafts.filter(wait__tenant=actor.tenant).exclude(call_mark="").exclude(wait__state=WaitState.GONE)
    return next((each for each in drafts if each.call_mark == _mark(each.ticket, incoming, proposal)), None)


def _review(actor: Actor, intake: Intake, incoming: Incoming, draft: Draft, proposal: Proposal) -> Review:
    ticket = intake.ticket
    draft.call_mark = _mark(ticket, incoming, proposal)
    earlier = None if intake.is_news else ticket.drafts.filter(call_mark=draft.call_mark).order_by("version").last()
    if earlier and _is_repeat(earlier, proposal.resume):
        return Review(answer_repeat(actor, earlier, proposal), is_new=False)
    _require_current(intake, incoming)
    message = intake.added or intake.repeated
    draft.maybe_unseen = [pk for pk in messages_to_answer(ticket) if not message or pk != message.pk]
    return Review(put_up(actor, ticket, draft, proposal), is_new=True)


def _is_repeat(earlier: Draft, resume: Resume | None) -> bool:
    """The same words are a new proposal where they come from a workflow that could not be repeating itself."""
    if not resume:
        return True
    own = waits_for(earlier).filter(url_mark=resume.mark).first()
    if own:
        has_heard_of_its_end = own.outcome and own.state not in UNTOLD and earlier.ticket.status != Status.DRAFTED
        return own.pk != earlier.wait_id or not (has_heard_of_its_end or own.state == WaitState.GONE)
    first = earlier.wait
    if not first:
        return True
    has_failed = earlier.ticket.deliveries.filter(wait=first, state=State.FAILED).exists()
    return not (has_failed or first.state == WaitState.GONE or first.outcome == DraftState.SUPERSEDED)


def _require_current(intake: Intake, incoming: Incoming) -> None:
    """There is no `ticketVersion` here, so the message and the context say what the draft was written for."""
    if intake.beginning:
        return
    ticket = intake.ticket
    message = intake.added or intake.repeated
    if message and message.author == Author.CUSTOMER and customer_wrote_after(message, ticket):
        detail = "The customer has written again since this message, so its draft is out of date."
    elif incoming.context and not is_same(ticket.context, clean_context(incoming.context)):
        detail = "The ticket's context has changed since you first sent this one. Draft again with the new context."
    else:
        return
    raise Conflict("stale_ticket", detail, ticketVersion=ticket.revision)
