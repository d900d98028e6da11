"""What others tell us of a delivery: receipts, echoes, bounces and a lead's finding."""

from datetime import datetime
from uuid import UUID

from django.db import transaction

from approvals.actions import drafts, waits
from approvals.actions.asking import ask_for_draft
from approvals.delivery import rules
from approvals.delivery.actions.outcomes import (
    Outcome,
    Source,
    confirm,
    keep_provider_id,
    mark_sent,
    mark_undelivered,
    note,
)
from approvals.delivery.matching import delivery_reported, is_about
from approvals.delivery.models import UNRESOLVED, Delivery, State
from approvals.delivery.queries import lock_delivery, replies_of, was_followed_by_a_reply
from approvals.models import Draft, Stop, WaitState
from approvals.queries import pending_draft
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.bounces import Report, Says
from supportdesk.core.lib.errors import Conflict, Invalid, NotFound
from supportdesk.core.lib.prepared import store
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.tenants.access import Actor, Permission, save
from tickets.models import Status, Ticket

RECENT_DELIVERIES = 20


@transaction.atomic
def record_receipt(
    *,
    actor: Actor,
    delivery_id: UUID | str,
    outcome: str,
    provider_id: str = "",
    detail: str = "",
    is_for_action: bool = False,
) -> Delivery:
    delivery = lock_delivery(actor, delivery_id, need=Permission.DELIVER)
    if bool(delivery.action) != is_for_action:
        raise NotFound("action" if is_for_action else "delivery")
    if not delivery.attempt_count:
        raise Conflict("not_attempted", f"This delivery is {delivery.state} and was never handed over.")
    keep_provider_id(delivery, provider_id)
    _report(actor, delivery, Source.RECEIPT, outcome, detail)
    return delivery


def _report(actor: Actor, delivery: Delivery, source: str, outcome: str, detail: str) -> None:
    """Each kind of report counts once, so a repeat that arrives late can't undo what came after it."""
    if not delivery.attempts.filter(source=source, outcome=outcome).exists():
        before = delivery.shown_state
        detail_before = delivery.detail
        note(actor, delivery, source, outcome, detail)
        audit.record(Event.DELIVERY_REPORTED, actor=actor, target=delivery, source=source, outcome=outcome)
        _weigh(actor, delivery, outcome)
        if delivery.shown_state == before:
            delivery.detail = detail_before
    store(delivery)


def _weigh(actor: Actor, delivery: Delivery, outcome: str) -> None:
    """A bounce outweighs `sent`, which outweighs `failed`. A failure reported after `sent` is for a lead to judge."""
    state = delivery.state
    if outcome == Outcome.SENT and state not in (State.SENT, State.BOUNCED):
        mark_sent(actor, delivery)
    elif outcome == Outcome.SENT and delivery.is_only_handed:
        confirm(actor, delivery)
    elif outcome == Outcome.BOUNCED and state in (*UNRESOLVED, State.SENT):
        mark_undelivered(actor, delivery, State.BOUNCED)
    elif outcome == Outcome.FAILED and (state in UNRESOLVED or delivery.is_only_handed):
        mark_undelivered(actor, delivery, State.FAILED)
    elif outcome == Outcome.FAILED and state == State.SENT:
        delivery.needs_person = True


def known_echo(ticket: Ticket, *, own_id: str, body: str) -> Delivery | None:
    """The delivery whose echo this message repeats."""
    attempted = _attempted(ticket)
    mark = _echo_mark(ticket, own_id, body)
    return next((each for each in (attempted if own_id else attempted[:1]) if each.echo == mark), None)


def _echo_mark(ticket: Ticket, own_id: str, body: str) -> str:
    return fingerprint(ticket.salt + (own_id or body))


def absorb_echo(actor: Actor, ticket: Ticket, *, ids: set[str], own_id: str, body: str, sent_at: datetime) -> bool:
    """Whether an `agent` message is a reply of ours coming back from the helpdesk, which proves that it was sent.

    Where the helpdesk has changed our text, its version is kept with the delivery.
    """
    attempted = _attempted(ticket)
    by_id = (delivery for delivery in attempted if rules.names(delivery, ids))
    by_text = (delivery for delivery in attempted if rules.echoes(delivery, body, sent_at))
    delivery = next(by_id, None) or next(by_text, None)
    if not delivery:
        return False
    delivery.echo = _echo_mark(ticket, own_id, body)
    _report(actor, delivery, Source.ECHO, Outcome.SENT, body.replace(delivery.draft.body, "[our text]"))
    return True


def holds_our_text(ticket: Ticket, *, body: str, sent_at: datetime) -> bool:
    """Whether a message that is no sure echo may be one all the same, or may correct a reply that it quotes."""
    return any(rules.text_around(delivery, body, sent_at) for delivery in _attempted(ticket))


def absorb_report(actor: Actor, ticket: Ticket, report: Report) -> None:
    """A mail system wrote to this ticket. If it says that a reply of ours failed, that has bounced."""
    delivery = delivery_reported(replies_of(ticket), report)
    if not delivery or report.says != Says.FAILED:
        return
    delivery.ticket = ticket
    if delivery.draft.cc and not is_about(report, [delivery.draft.recipient]):
        # Where it names nobody that we wrote to, such as an address that a mail was forwarded to, a lead must judge.
        delivery.needs_person = delivery.needs_person or not is_about(report, delivery.draft.cc)
        _report(actor, delivery, Source.BOUNCE, Outcome.CC_FAILED, f"{', '.join(report.recipients)}: {report.reason}")
    else:
        _report(actor, delivery, Source.BOUNCE, Outcome.BOUNCED, report.reason)


def _attempted(ticket: Ticket) -> list[Delivery]:
    return list(replies_of(ticket).filter(attempt_count__gt=0).order_by("-created_at")[:RECENT_DELIVERIES])


@transaction.atomic
def resolve_delivery(
    *, actor: Actor, delivery_id: UUID, arrived: bool, finding: str, again: bool = False
) -> Draft | None:
    """A lead has looked at the provider. With `again`, a reply that didn't arrive goes back for review."""
    delivery = lock_delivery(actor, delivery_id, need=Permission.RESOLVE)
    if not (delivery.can_be_resolved or delivery.may_be_corrected_to(arrived=arrived)):
        raise Conflict("already_resolved", f"This delivery is {delivery.state}, and needs no resolving.")
    if not finding.strip():
        raise Invalid("Say in the note what you found, and where.")
    outcome = Outcome.SENT if arrived else Outcome.FAILED
    # A note that only confirms a failure leaves its reason standing.
    is_news = arrived or delivery.state not in (State.FAILED, State.BOUNCED)
    note(actor, delivery, Source.PERSON, outcome, finding, is_news=is_news)
    audit.record(Event.DELIVERY_REPORTED, actor=actor, target=delivery, source=Source.PERSON, outcome=outcome)
    if arrived and delivery.state != State.SENT:
        mark_sent(actor, delivery)
    elif not arrived and delivery.state in (State.UNKNOWN, State.SENT):
        waits.move(delivery.wait_id, WaitState.WAITING, was=[WaitState.UNANSWERED])
        mark_undelivered(actor, delivery, State.FAILED, tell_n8n=False)
        # A workflow that never got the text may get it again, unless the ticket has changed since.
        if not again or delivery.draft.ticket_revision != delivery.ticket.revision:
            waits.end(delivery.wait_id)
    delivery.needs_person = False
    store(delivery)
    if delivery.action:
        return None if arrived else pending_draft(delivery.ticket)
    if again and not arrived:
        return _send_again(actor, delivery)
    if not arrived:
        delivery.ticket.attention = ""  # A person has seen it.
        save(delivery.ticket, by=actor)
        ask_for_draft(delivery.ticket, "delivery_resolved")
    return None


@transaction.atomic
def send_again(*, actor: Actor, delivery_id: UUID) -> Draft:
    """Put the text of a failed or bounced reply up for review. It passes the gate like any draft."""
    return _send_again(actor, lock_delivery(actor, delivery_id, need=Permission.REVIEW))


def _send_again(actor: Actor, delivery: Delivery) -> Draft:
    ticket = delivery.ticket
    draft = delivery.draft
    if delivery.state not in (State.FAILED, State.BOUNCED):
        raise Conflict("not_failed", f"This delivery is {delivery.state}. Only a failed or bounced one is sent again.")
    if ticket.status != Status.OPEN:
        raise Conflict(
            "moved_on", f"The ticket has moved on: it is {ticket.status}. Look at it before you write again."
        )
    if was_followed_by_a_reply(delivery):
        raise Conflict(
            "moved_on", "Another reply has gone out since this one. Look at the ticket before you write again."
        )
    draft.ticket = ticket
    return drafts.copy(actor, draft, Stop.SEND_AGAIN)


@transaction.atomic
def dismiss_stop(*, actor: Actor, delivery_id: UUID) -> None:
    """An approver has read that their reply was stopped."""
    delivery = lock_delivery(actor, delivery_id, need=Permission.READ)
    delivery.to_tell = [pk for pk in delivery.to_tell if pk != actor.id]
    store(delivery)
