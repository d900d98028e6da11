"""From approval to the worker's claim."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from itertools import islice, takewhile
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from approvals import gate
from approvals.actions import waits
from approvals.actions.drafts import require_version
from approvals.delivery import transports
from approvals.delivery.actions import outcomes
from approvals.delivery.actions.health import take_turn_to_try
from approvals.delivery.actions.resuming import is_being_called
from approvals.delivery.models import UNSENT, ActionKind, Attempt, Awaiting, Channel, Delivery, Receiver, State
from approvals.delivery.queries import (
    due_delivery,
    due_resumes_by_tenant,
    due_tickets_by_action,
    due_tickets_by_channel,
    receiver_of,
    replies_of,
    steps_of,
    twins_of,
)
from approvals.delivery.rules import may_repeat, route_of
from approvals.delivery.transports import resume, webhook
from approvals.models import Decision, Draft, Stop, Wait, WaitState
from approvals.queries import channel_of, decisions_on
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.errors import Conflict
from supportdesk.core.lib.prepared import fetch_one, store
from supportdesk.core.lib.work import Job, apart_from_the_rest
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.queries import tenant_now
from tickets.files import NewFile, read_files
from tickets.models import Ticket
from tickets.queries import latest_messages, lock_if_free, lock_ticket

RESUMES_PER_TENANT = 4
ACTIONS_AT_ONCE = 4
MAX_REFERENCES = 20
SWEEP_BATCH = 200
# A reply that is still unsent after this is shown to a person.
STUCK_AFTER = timedelta(minutes=15)


def enqueue(draft: Draft, approvals: Sequence[Decision]) -> Delivery | None:
    """A step for each action, and last one for the reply, which is returned.

    It runs in the transaction of the approval that completes the draft's approvals.
    """
    ticket = draft.ticket
    last = approvals[-1]
    hold = ticket.tenant.hold_seconds

    def add_step(step: int, *, goes_by_itself: bool, **fields: Any) -> Delivery:
        return Delivery.objects.create(
            tenant_id=ticket.tenant_id,
            ticket=ticket,
            draft=draft,
            decision=last,
            step=step,
            is_behind=step > 0,
            state=State.QUEUED if goes_by_itself and not hold and not step else State.HELD,
            due_at=last.created_at + timedelta(seconds=hold),
            expires_at=min(approval.expires_at or last.created_at for approval in approvals),
            **fields,
        )

    for step, action in enumerate(draft.actions):
        add_step(step, goes_by_itself=True, action=action["name"], action_key=action["key"])
    if not draft.body:
        return None
    channel = channel_of(ticket)
    return add_step(
        len(draft.actions),
        goes_by_itself=bool(draft.wait_id or (channel and not channel.on_request)),
        reply_of=draft,
        channel=draft.channel,
        wait_id=draft.wait_id,
        needs_person=not (channel or draft.wait_id),
    )


@transaction.atomic
def release_delivery(*, actor: Actor, ticket_id: str, ticket_version: int, digest: str) -> tuple[Delivery, bool]:
    """Let an approved reply on an on-request channel go. Returns it, and whether this call released it."""
    ticket = lock_ticket(actor, need=Permission.DELIVER, external_id=ticket_id)
    delivery = replies_of(ticket).filter(draft__ticket_revision=ticket_version, draft__digest=digest).first()
    if delivery and (delivery.released_at or delivery.attempt_count):
        return delivery, False
    require_version(ticket, ticket_version)
    if not delivery:
        raise Conflict("not_approved", "No approved reply on this ticket has that digest. GET the proposal for it.")
    now = timezone.now()
    stop = _why_stopped(delivery, now)
    if stop:
        raise Conflict(stop, str(stop.label))
    delivery.released_at = now
    if delivery.due_at <= now and channel_of(ticket) and not delivery.is_behind:
        delivery.state = State.QUEUED
    store(delivery)
    audit.record(Event.DELIVERY_RELEASED, actor=actor, target=delivery)
    return delivery, True


def claim_deliveries(*, now: datetime, busy: Mapping[str, int] | None = None) -> Iterator[Job]:
    """Claim what is due, a few for each receiver, so that a slow one holds up only its own."""
    busy = busy or {}
    for model, due_tickets in ((ActionKind, due_tickets_by_action), (Channel, due_tickets_by_channel)):
        for pk, due in due_tickets(now).items():
            receiver = fetch_one(model, "it.id = %s", pk, joining=["tenant"])
            if receiver:  # Else it was removed just now.
                yield from _claim_some(receiver, due, _room_at(receiver, busy, now), now)
    for tenant_pk, due in due_resumes_by_tenant(now, each=4 * RESUMES_PER_TENANT).items():
        yield from _claim_some(None, due, RESUMES_PER_TENANT - busy.get(_lane(None, tenant_pk), 0), now)


def _lane(receiver: Receiver | None, tenant_pk: int) -> str:
    return f"{receiver._meta.model_name} {receiver.pk}" if receiver else f"workflows {tenant_pk}"


def _room_at(receiver: Receiver, busy: Mapping[str, int], now: datetime) -> int:
    limit = ACTIONS_AT_ONCE
    if isinstance(receiver, Channel):
        limit = receiver.connections or transports.transport_of(receiver).sends_at_once(receiver)
    room = limit - busy.get(_lane(receiver, receiver.tenant_id), 0)
    return int(take_turn_to_try(receiver, now)) if room > 0 and receiver.held_until else room


def _claim_some(receiver: Receiver | None, ticket_pks: list[int], room: int, now: datetime) -> Iterator[Job]:
    jobs = (_claim_or_put_back(receiver, ticket_pk, now) for ticket_pk in ticket_pks)
    return islice(filter(None, jobs), max(room, 0))


def _claim_or_put_back(receiver: Receiver | None, ticket_pk: int, now: datetime) -> Job | None:
    """A delivery that we fail to handle goes to the back, so that it holds up no other."""
    with apart_from_the_rest():
        return _claim(receiver, ticket_pk, now)
    delivery = Delivery.objects.filter(ticket_id=ticket_pk, state__in=[*UNSENT, State.SENDING], due_at__lte=now)
    delivery.filter(is_behind=False).update(due_at=timezone.now() + STUCK_AFTER, needs_person=True)
    return None


@transaction.atomic
def _claim(receiver: Receiver | None, ticket_pk: int, now: datetime) -> Job | None:
    """With no receiver, the delivery is one for a waiting workflow."""
    ticket = lock_if_free(ticket_pk)
    delivery = ticket and due_delivery(ticket, receiver, now)
    if not ticket or not delivery:
        return None
    ticket.tenant = tenant_now(ticket.tenant_id)
    delivery.ticket = ticket
    actor = Actor.worker(ticket.tenant)
    files = read_files(ticket.pk, delivery.draft.attachments)
    stop = _why_stopped(delivery, now) or _why_not_yet(delivery, files)
    if stop:
        outcomes.stop(actor, delivery, stop)
        return None
    if delivery.maybe_sent and not may_repeat(delivery, receiver, now):
        outcomes.mark_unknown(actor, delivery)
        return None
    if delivery.wait and is_being_called(delivery.wait):
        return None
    waits.move(delivery.wait_id, WaitState.CALLING, was=[WaitState.WAITING])
    if not delivery.maybe_sent:
        delivery.claimed_at = now
        delivery.route = route_of(receiver) if receiver else ""
    if isinstance(receiver, Channel) and not delivery.email_message_id:
        delivery.email_message_id = transports.transport_of(receiver).message_id(receiver, str(delivery.pk))
    delivery.state = State.SENDING
    delivery.waiting_for = Awaiting.WORKER
    delivery.due_at = _lease(now)
    delivery.attempt_count += 1
    store(delivery)
    event = Event.ACTION_STARTED if delivery.action else Event.DELIVERY_CLAIMED
    audit.record(event, actor=actor, target=delivery, attempt=delivery.attempt_count)
    return Job(
        lane=_lane(receiver, ticket.tenant_id),
        call=_call(receiver, delivery, files),
        record=partial(outcomes.record_result, actor, receiver, delivery),
        renew=partial(_renew, delivery),
    )


def _why_not_yet(delivery: Delivery, files: list[NewFile]) -> Stop | None:
    """What the gate can't see from the draft: its files' bytes, and whether every step before this one is done."""
    draft = delivery.draft
    if [file.entry_on(delivery.ticket) for file in files] != draft.attachments:
        return Stop.DRAFT_CHANGED
    for _, step in takewhile(lambda each: each[0]["key"] != delivery.action_key, steps_of(draft)):
        if not step or step.state != State.SENT:
            return Stop.ACTION_FAILED
        if step.needs_person:
            return Stop.ACTION_DISPUTED
    if delivery.action and any(_proved_done_since(delivery.decision, each) for each in twins_of(delivery)):
        return Stop.ACTION_DONE
    return None


def _proved_done_since(approval: Decision, step: Delivery) -> bool:
    """Whether a step that its approver may have taken for failed has been reported as done after all."""
    is_newly_done = step.state == State.SENT and step.settled_at and step.settled_at > approval.created_at
    return bool(is_newly_done) and step.attempts.filter(outcome=Attempt.Outcome.FAILED).exists()


def _call(receiver: Receiver | None, delivery: Delivery, files: list[NewFile]) -> Callable[[], transports.Result]:
    if isinstance(receiver, Channel):
        return partial(transports.send, receiver, _reply(delivery, files))
    if receiver:
        return partial(webhook.perform, receiver, str(delivery.pk), _action_payload(delivery))
    wait = Wait.objects.get(pk=str(delivery.wait_id))  # Its URL may have passed to another draft until it was claimed.
    reviewer = delivery.decision.given_by
    return partial(resume.hand_over, wait, delivery.ticket.tenant, _reply(delivery, files), reviewer)


def _action_payload(delivery: Delivery) -> dict[str, Any]:
    return {
        "actionId": str(delivery.pk),
        "name": delivery.entry["name"],
        "arguments": delivery.entry["arguments"],
        "ticketId": delivery.ticket.external_id,
        "digest": delivery.draft.digest,
    }


def _why_stopped(delivery: Delivery, now: datetime) -> Stop | None:
    return gate.why_stopped(delivery.ticket, delivery.draft, decisions_on(delivery.draft), now)


def _lease(now: datetime) -> datetime:
    return now + timedelta(seconds=settings.LEASE_SECONDS)


def _renew(delivery: Delivery) -> None:
    mine = Delivery.objects.filter(pk=delivery.pk, waiting_for=Awaiting.WORKER, attempt_count=delivery.attempt_count)
    mine.update(due_at=_lease(timezone.now()))


def _reply(delivery: Delivery, files: list[NewFile]) -> transports.Reply:
    draft = delivery.draft
    ticket = delivery.ticket
    return transports.Reply(
        delivery_id=str(delivery.pk),
        ticket_id=ticket.external_id,
        channel=draft.channel,
        recipient=draft.recipient,
        addresses=draft.addresses,
        subject=draft.subject,
        body=draft.body,
        cc=draft.cc,
        html=draft.html,
        files=files,
        digest=draft.digest,
        message_id=delivery.email_message_id,
        references=_references(ticket) if delivery.email_message_id else (),
    )


def _references(ticket: Ticket) -> tuple[str, ...]:
    """RFC 5322, 3.6.4: the references of the customer's last mail, then its own id. A long list keeps its ends."""
    mailed = "AND author = 'customer' AND length(email_message_id) > 0"  # With `<> ''`, it may read every mail's id.
    last = next(iter(latest_messages(ticket, 1, mailed)), None)
    if not last:
        return ()
    first, *rest = [*last.references, last.email_message_id]
    return (first, *rest[1 - MAX_REFERENCES :])


def sweep_deliveries(*, now: datetime) -> None:
    """Settle what has waited too long: a dead worker's claim, a missing receipt, an expired approval."""
    stuck = Delivery.objects.filter(
        state__in=UNSENT, is_behind=False, needs_person=False, created_at__lte=now - STUCK_AFTER
    )
    stuck = stuck.filter(Q(due_at__lte=now) | Q(attempt_count__gt=0)).select_for_update(no_key=True, skip_locked=True)
    with transaction.atomic():
        Delivery.objects.filter(pk__in=stuck.values("pk")).update(needs_person=True)
    overdue = Delivery.objects.filter(
        Q(state=State.SENDING, due_at__lte=now, waiting_for__in=[Awaiting.WORKER, Awaiting.RECEIPT])
        | Q(state=State.SENDING, due_at__lte=now - timedelta(minutes=5))  # A repeat that a pause holds up.
        | Q(state__in=UNSENT, is_behind=False, expires_at__lte=now)
    )
    for ticket_pk in overdue.values_list("ticket_id", flat=True)[:SWEEP_BATCH]:
        with apart_from_the_rest(), transaction.atomic():
            ticket = lock_if_free(ticket_pk)
            delivery = overdue.filter(ticket_id=ticket_pk).select_related("draft", "decision").first()
            if ticket and delivery:
                delivery.ticket = ticket
                _give_up_waiting(Actor.worker(delivery.ticket.tenant), delivery)


def _give_up_waiting(actor: Actor, delivery: Delivery) -> None:
    if delivery.is_unsent:
        outcomes.stop(actor, delivery, Stop.EXPIRED)
    elif delivery.waiting_for == Awaiting.WORKER:
        outcomes.note(actor, delivery, Attempt.Source.TIMEOUT, Attempt.Outcome.UNKNOWN, "The worker stopped mid-send.")
        outcomes.lose_answer(actor, delivery, receiver_of(delivery, actor.tenant))
    else:
        if delivery.waiting_for == Awaiting.RECEIPT:
            outcomes.note(actor, delivery, Attempt.Source.TIMEOUT, Attempt.Outcome.UNKNOWN, "No receipt came.")
        outcomes.mark_unknown(actor, delivery)
