"""What each piece of news does to a delivery and its ticket. All but `record_result` need the ticket locked."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from approvals.actions import drafts, waits
from approvals.actions.asking import ask_for_draft
from approvals.actions.revisions import cancel_delivery, close, raise_revision
from approvals.delivery.actions.health import note_health
from approvals.delivery.actions.settling import settle
from approvals.delivery.actions.steps import mark_done, mark_not_done
from approvals.delivery.models import IN_FLIGHT, Attempt, Awaiting, Delivery, Receiver, State
from approvals.delivery.queries import relock_delivery
from approvals.delivery.rules import may_repeat
from approvals.delivery.transports import Accepted, NoAnswer, Refused, Result
from approvals.models import DraftState, Stop, Then, WaitState
from approvals.queries import (
    goes_where_it_should,
    has_unseen_message,
)
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.addresses import message_ids
from supportdesk.core.lib.db import wait_briefly_for_locks
from supportdesk.core.lib.errors import NotFound
from supportdesk.core.lib.prepared import store
from supportdesk.core.lib.text import one_line
from supportdesk.core.lib.work import retry_delay
from supportdesk.core.tenants.access import Actor, Permission, save
from tickets.actions.threads import append_message, mark_answered, mark_unanswered
from tickets.models import Attention, Author, Status
from tickets.queries import is_in_a_thread

Outcome = Attempt.Outcome
Source = Attempt.Source
MAX_DETAIL = 2000


def keep_provider_id(delivery: Delivery, given: str) -> None:
    """The first one stays. Where it is a Message-ID, answers and bounces find their ticket by it."""
    delivery.provider_id = delivery.provider_id or one_line(given, 255)
    if not delivery.email_message_id and message_ids(delivery.provider_id) == [delivery.provider_id]:
        delivery.email_message_id = delivery.provider_id


@transaction.atomic
def record_result(actor: Actor, receiver: Receiver | None, claimed: Delivery, result: Result) -> None:
    """Store what the receiver said or, with none, the workflow. It is safe to call again after an unclear commit."""
    wait_briefly_for_locks()  # The worker has claims to renew, and comes back.
    try:
        delivery = relock_delivery(actor, claimed, need=Permission.READ_DELIVERIES)
    except NotFound:
        return  # Erased meanwhile, and the provider's answer may name the customer.
    if receiver:
        note_health(actor, receiver, result)
    # A receipt, an echo or the sweep may have come first. Then only proof of sending still changes anything.
    is_awaited = delivery.waiting_for == Awaiting.WORKER and delivery.attempt_count == claimed.attempt_count
    note(actor, delivery, Source.TRANSPORT, _outcome_of(result, delivery), result.detail, is_news=is_awaited)
    match result:
        case Accepted():
            keep_provider_id(delivery, result.provider_id)
            if result.confirmed and delivery.state not in (State.SENT, State.BOUNCED):
                mark_sent(actor, delivery, is_disputed=delivery.state == State.FAILED)
                return
            if not receiver and delivery.state in IN_FLIGHT:
                mark_sent(actor, delivery, is_only_handed=True)
                return
            if receiver and is_awaited:
                delivery.waiting_for = Awaiting.RECEIPT
                delivery.maybe_sent = True
                delivery.due_at = timezone.now() + timedelta(seconds=receiver.receipt_seconds)
            store(delivery)
        case NoAnswer() if is_awaited:
            lose_answer(actor, delivery, receiver)
        case Refused() if is_awaited:
            _refused(actor, delivery, receiver, result)


def _outcome_of(result: Result, delivery: Delivery) -> Outcome:
    match result:
        case Accepted(confirmed=True):
            return Outcome.SENT
        case Accepted():
            return Outcome.HANDED if delivery.wait_id else Outcome.TAKEN
        case Refused():
            return Outcome.FAILED if result.permanent else Outcome.DEFERRED
        case NoAnswer():
            return Outcome.UNKNOWN


def note(actor: Actor, delivery: Delivery, source: str, outcome: str, detail: str, *, is_news: bool = True) -> None:
    detail = one_line(detail, MAX_DETAIL)
    store(Attempt(delivery=delivery, source=source, outcome=outcome, by=actor.name, detail=detail))
    if is_news:
        delivery.detail = detail


def _refused(actor: Actor, delivery: Delivery, receiver: Receiver | None, refusal: Refused) -> None:
    delay_after = waits.retry_delay if delivery.wait_id else retry_delay
    delay = None if refusal.permanent else delay_after(delivery.attempt_count, refusal.retry_after)
    if refusal.is_about_account and not delivery.maybe_sent:
        delay = timedelta()  # It waits with its receiver, for as long as its approval lasts.
        delivery.needs_person = True
    if refusal.permanent:
        waits.finish(actor, delivery.wait_id, WaitState.GONE, was=[WaitState.CALLING])
    else:
        waits.move(delivery.wait_id, WaitState.WAITING, was=[WaitState.CALLING])
    if delivery.maybe_sent:
        _repeat_or_give_up(actor, delivery, receiver, delay)
    elif delay is None:
        mark_undelivered(actor, delivery, State.FAILED)
    elif delivery.draft.ticket_revision != delivery.ticket.revision:
        stop(actor, delivery, Stop.TICKET_CHANGED)
    else:
        delivery.state = State.QUEUED
        delivery.waiting_for = ""
        _defer(actor, delivery, delay)


def lose_answer(actor: Actor, delivery: Delivery, receiver: Receiver | None) -> None:
    delivery.maybe_sent = True
    _repeat_or_give_up(actor, delivery, receiver, retry_delay(delivery.attempt_count))


def _repeat_or_give_up(actor: Actor, delivery: Delivery, receiver: Receiver | None, delay: timedelta | None) -> None:
    if delay is not None and may_repeat(delivery, receiver, timezone.now() + delay):
        delivery.waiting_for = Awaiting.REPEAT
        _defer(actor, delivery, delay)
    else:
        mark_unknown(actor, delivery)


def _defer(actor: Actor, delivery: Delivery, delay: timedelta) -> None:
    delivery.due_at = timezone.now() + delay
    store(delivery)
    audit.record(Event.DELIVERY_DEFERRED, actor=actor, target=delivery, attempt=delivery.attempt_count)


def stop(actor: Actor, delivery: Delivery, why: Stop) -> None:
    """The gate said no. Where the ticket itself is unchanged, the text goes back for review."""
    ticket = delivery.ticket
    draft = delivery.draft
    if delivery.maybe_sent:
        note(
            actor,
            delivery,
            Source.TIMEOUT,
            Outcome.UNKNOWN,
            f"An answer was lost, and it can't be repeated. {why.label}",
        )
        mark_unknown(actor, delivery)
        return
    cancel_delivery(actor, ticket, delivery, why)
    draft.ticket = ticket
    if draft.ticket_revision == ticket.revision and drafts.has_anything_left(draft):
        drafts.copy(actor, draft, why)
    else:
        waits.end(delivery.wait_id)
        _reopen_unless_drafted(delivery)
        save(ticket, by=actor)
        ask_for_draft(ticket, "delivery_resolved")


def _reopen_unless_drafted(delivery: Delivery) -> None:
    ticket = delivery.ticket
    if ticket.status == Status.DRAFTED and not ticket.drafts.filter(state=DraftState.PENDING).exists():
        ticket.status = Status.OPEN


def mark_unknown(actor: Actor, delivery: Delivery) -> None:
    # The workflow's URL is kept, in case a lead finds that nothing arrived.
    waits.move(delivery.wait_id, WaitState.UNANSWERED, was=[WaitState.WAITING, WaitState.CALLING])
    settle(actor, delivery, State.UNKNOWN)


def mark_sent(actor: Actor, delivery: Delivery, *, is_disputed: bool = False, is_only_handed: bool = False) -> None:
    """The text joins the thread, and answers the messages that its draft saw."""
    if delivery.action:
        mark_done(actor, delivery, is_disputed=is_disputed)
        return
    ticket = delivery.ticket
    draft = delivery.draft
    is_unchanged = draft.ticket_revision == ticket.revision
    # What went to an address that has since been corrected has answered nobody.
    answered = draft.answers if is_unchanged or goes_where_it_should(draft, ticket) else []
    delivery.crossed = has_unseen_message(ticket, draft)
    delivery.is_only_handed = is_only_handed
    waits.finish(actor, delivery.wait_id, WaitState.TOLD, was=[WaitState.WAITING, *waits.CALLED])
    settle(actor, delivery, State.SENT, is_disputed=is_disputed)
    if not is_in_a_thread(delivery.pk):
        append_message(
            actor,
            ticket,
            author=Author.AGENT,
            body=draft.body,
            owner_id=draft.owner_id,
            is_erased=not draft.body,
            cc=draft.cc,
            attachments=draft.attachments,
            sender=delivery.decision.given_by,
            delivery_id=delivery.pk,
            email_message_id=delivery.email_message_id,
            sent_at=delivery.claimed_at,
        )
    raise_revision(actor, ticket, "reply_sent")
    mark_answered(ticket, answered)
    if ticket.status == Status.SENT and delivery.decision.then == Then.CLOSE and not ticket.snoozed_until:
        close(actor, ticket, "approved_and_closed")
    elif ticket.status == Status.SENT and delivery.decision.then == Then.KEEP_OPEN:
        ticket.status = Status.OPEN
        ticket.attention = Attention.KEPT_OPEN
    save(ticket, by=actor)
    ask_for_draft(ticket, "delivery_resolved")


def confirm(actor: Actor, delivery: Delivery) -> None:
    """A reply that was only handed to its workflow is now known to have been sent. The caller stores it."""
    delivery.is_only_handed = False
    audit.record(
        Event.DELIVERY_SENT, actor=actor, target=delivery, digest=delivery.draft.digest, crossed=delivery.crossed
    )


def mark_undelivered(actor: Actor, delivery: Delivery, state: State, *, tell_n8n: bool = True) -> None:
    """It failed or bounced, so the ticket goes back in front of a person, even if it was closed meanwhile."""
    if delivery.action:
        mark_not_done(actor, delivery)
        return
    ticket = delivery.ticket
    counted_as_sent = delivery.state == State.SENT
    wrote_meanwhile = has_unseen_message(ticket, delivery.draft)
    if counted_as_sent:
        raise_revision(actor, ticket, "reply_undelivered")
        mark_unanswered(ticket, delivery.draft.answers)
    delivery.is_only_handed = False
    waits.finish(actor, delivery.wait_id, WaitState.TOLD, was=waits.CALLED)
    settle(actor, delivery, state)
    _reopen_unless_drafted(delivery)
    if ticket.status != Status.DRAFTED:
        ticket.status = Status.OPEN
    ticket.is_spam = False
    # If the customer wrote meanwhile, the agent was told to wait, and can draft now.
    ticket.attention = "" if wrote_meanwhile else Attention(state)
    save(ticket, by=actor)
    if tell_n8n:
        waits.end(delivery.wait_id)
        ask_for_draft(ticket, "delivery_resolved")
