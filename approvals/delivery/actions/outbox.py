"""From approval to the worker's claim."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from itertools import islice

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
from approvals.delivery.models import UNSENT, Attempt, Awaiting, Channel, Delivery, State
from approvals.delivery.queries import (
    channel_named,
    channel_with_tenant,
    deliveries_of,
    due_delivery,
    due_resumes_by_tenant,
    due_tickets_by_channel,
)
from approvals.delivery.rules import may_repeat, route_of
from approvals.delivery.transports import resume
from approvals.models import Decision, Draft, Stop, Wait, WaitState
from approvals.queries import channel_of, decisions_on
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.errors import Conflict
from supportdesk.core.lib.prepared import store
from supportdesk.core.lib.work import Job, apart_from_the_rest
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.queries import tenant_now
from tickets.files import NewFile, read_files
from tickets.models import Ticket
from tickets.queries import latest_messages, lock_if_free, lock_ticket

RESUMES_PER_TENANT = 4
MAX_REFERENCES = 20
SWEEP_BATCH = 200
# A reply that is still unsent after this is shown to a person.
STUCK_AFTER = timedelta(minutes=15)


def enqueue(draft: Draft, approvals: Sequence[Decision]) -> Delivery:
    """In the transaction of the approval that completes the draft's approvals."""
    ticket = draft.ticket
    last = approvals[-1]
    hold = ticket.tenant.hold_seconds
    channel = channel_of(ticket)
    goes_by_itself = draft.wait_id or (channel and not channel.on_request)
    return Delivery.objects.create(
        tenant_id=ticket.tenant_id,
        ticket=ticket,
        draft=draft,
        decision=last,
        channel=draft.channel,
        wait_id=draft.wait_id,
        state=State.QUEUED if goes_by_itself and not hold else State.HELD,
        due_at=last.created_at + timedelta(seconds=hold),
        needs_person=not (channel or draft.wait_id),
        expires_at=min(approval.expires_at or last.created_at for approval in approvals),
    )


@transaction.atomic
def release_delivery(*, actor: Actor, ticket_id: str, ticket_version: int, digest: str) -> tuple[Delivery, bool]:
    """Let an approved reply on an on-request channel go. Returns it, and whether this call released it."""
    ticket = lock_ticket(actor, need=Permission.DELIVER, external_id=ticket_id)
    delivery = deliveries_of(ticket).filter(draft__ticket_revision=ticket_version, draft__digest=digest).first()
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
    if delivery.due_at <= now and channel_of(ticket):
        delivery.state = State.QUEUED
    store(delivery)
    audit.record(Event.DELIVERY_RELEASED, actor=actor, target=delivery)
    return delivery, True


def claim_deliveries(*, now: datetime, busy: Mapping[str, int] | None = None) -> Iterator[Job]:
    """Claim what is due, a few for each channel, so that a slow one holds up only its own replies."""
    for channel_pk, due in due_tickets_by_channel(now).items():
        channel = channel_with_tenant(channel_pk)
        if not channel:
            continue  # It was retired just now.
        limit = channel.connections or transports.transport_of(channel).sends_at_once(channel)
        room = limit - (busy or {}).get(f"channel {channel_pk}", 0)
        if room > 0 and channel.held_until:
            room = int(take_turn_to_try(channel, now))
        jobs = (_claim_or_put_back(channel, ticket_pk, now) for ticket_pk in due)
        yield from islice(filter(None, jobs), max(room, 0))
    for tenant_pk, due in due_resumes_by_tenant(now, each=4 * RESUMES_PER_TENANT).items():
        room = RESUMES_PER_TENANT - (busy or {}).get(f"workflows {tenant_pk}", 0)
        jobs = (_claim_or_put_back(None, ticket_pk, now) for ticket_pk in due)
        yield from islice(filter(None, jobs), max(room, 0))


def _claim_or_put_back(channel: Channel | None, ticket_pk: int, now: datetime) -> Job | None:
    """A delivery that we fail to handle goes to the back, so that it holds up no other."""
    with apart_from_the_rest():
        return _claim(channel, ticket_pk, now)
    delivery = Delivery.objects.filter(ticket_id=ticket_pk, state__in=[*UNSENT, State.SENDING], due_at__lte=now)
    delivery.update(due_at=timezone.now() + STUCK_AFTER, needs_person=True)
    return None


@transaction.atomic
def _claim(channel: Channel | None, ticket_pk: int, now: datetime) -> Job | None:
    """With no channel, the delivery is one for a waiting workflow."""
    ticket = lock_if_free(ticket_pk)
    delivery = ticket and due_delivery(ticket, channel, now)
    if not ticket or not delivery:
        return None
    ticket.tenant = tenant_now(ticket.tenant_id)
    delivery.ticket = ticket
    actor = Actor.worker(ticket.tenant)
    stop = _why_stopped(delivery, now)
    if stop:
        outcomes.stop(actor, delivery, stop)
        return None
    files = read_files(ticket.pk, delivery.draft.attachments)
    if [file.entry_on(ticket) for file in files] != delivery.draft.attachments:
        outcomes.stop(actor, delivery, Stop.DRAFT_CHANGED)
        return None
    if delivery.maybe_sent and not may_repeat(delivery, channel, now):
        outcomes.mark_unknown(actor, delivery)
        return None
    if delivery.wait and is_being_called(delivery.wait):
        return None
    waits.move(delivery.wait_id, WaitState.CALLING, was=[WaitState.WAITING])
    if not delivery.maybe_sent:
        delivery.claimed_at = now
        delivery.route = route_of(channel) if channel else ""
    if channel and not delivery.email_message_id:
        delivery.email_message_id = transports.transport_of(channel).message_id(channel, str(delivery.pk))
    delivery.state = State.SENDING
    delivery.waiting_for = Awaiting.WORKER
    delivery.due_at = _lease(now)
    delivery.attempt_count += 1
    store(delivery)
    audit.record(Event.DELIVERY_CLAIMED, actor=actor, target=delivery, attempt=delivery.attempt_count)
    return Job(
        lane=f"channel {channel.pk}" if channel else f"workflows {ticket.tenant_id}",
        call=_call(channel, delivery, _reply(delivery, files)),
        record=partial(outcomes.record_result, actor, channel, delivery),
        renew=partial(_renew, delivery),
    )


def _call(channel: Channel | None, delivery: Delivery, reply: transports.Reply) -> Callable[[], transports.Result]:
    if channel:
        return partial(transports.send, channel, reply)
    wait = Wait.objects.get(pk=str(delivery.wait_id))  # Its URL may have passed to another draft until it was claimed.
    return partial(resume.hand_over, wait, delivery.ticket.tenant, reply, delivery.decision.reviewer_email)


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
    stuck = Delivery.objects.filter(state__in=UNSENT, needs_person=False, created_at__lte=now - STUCK_AFTER)
    stuck = stuck.filter(Q(due_at__lte=now) | Q(attempt_count__gt=0)).select_for_update(no_key=True, skip_locked=True)
    with transaction.atomic():
        Delivery.objects.filter(pk__in=stuck.values("pk")).update(needs_person=True)
    overdue = Delivery.objects.filter(
        Q(state=State.SENDING, due_at__lte=now, waiting_for__in=[Awaiting.WORKER, Awaiting.RECEIPT])
        | Q(state=State.SENDING, due_at__lte=now - timedelta(minutes=5))  # A repeat that a pause holds up.
        | Q(state__in=UNSENT, expires_at__lte=now)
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
        outcomes.lose_answer(
            actor, delivery, None if delivery.wait_id else channel_named(actor.tenant, delivery.channel)
        )
    else:
        if delivery.waiting_for == Awaiting.RECEIPT:
            outcomes.note(actor, delivery, Attempt.Source.TIMEOUT, Attempt.Outcome.UNKNOWN, "No receipt came.")
        outcomes.mark_unknown(actor, delivery)
