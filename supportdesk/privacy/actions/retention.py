"""Retention: deleting what is older than the tenant's periods, a small batch at a time."""

import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from approvals.delivery.models import UNRESOLVED, Delivery
from approvals.erasure import delete_replies
from approvals.models import Draft
from conversations.actions.purging import old_sessions, purge_session
from conversations.actions.sync import open_source
from conversations.models import HUSK, Conversation, Fact, Session, Source, Turn
from conversations.sources.base import SourceError
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import delete_rows, in_batches
from supportdesk.core.lib.work import take
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.models import Tenant
from supportdesk.desk.erasure import forget_copies
from supportdesk.privacy.actions.holds import held_customers, require_no_hold
from supportdesk.privacy.models import Purge
from supportdesk.reports.models import Score
from supportdesk.reports.quality.actions import update_figures
from tickets.erasure import delete_tickets
from tickets.models import Customer, Message, Status, Ticket
from tickets.queries import lockable

BATCH = 100
EVERY, SLICE_SECONDS = timedelta(hours=1), 10


def _cutoffs(tenant: Tenant, now: datetime) -> tuple[datetime | None, datetime | None]:
    """For tickets and for transcripts, which follow the tickets' period unless they have their own."""
    tickets, turns = tenant.retention_days, tenant.transcript_retention_days or tenant.retention_days
    return now - timedelta(days=tickets) if tickets else None, now - timedelta(days=turns) if turns else None


def expired_tickets(tenant: Tenant, before: datetime) -> QuerySet[Ticket]:
    """Closed or answered, with nothing said since, and with no reply whose fate is open."""
    messages, this = Message.objects.filter(ticket=OuterRef("pk")), {"ticket": OuterRef("pk")}
    is_open = Q(state__in=UNRESOLVED, ticket__erased_at=None) | Q(needs_person=True)
    return Ticket.objects.filter(
        Q(created_at__lt=before) | Exists(messages),
        ~Exists(messages.filter(position__gte=before)),
        ~Exists(Draft.objects.filter(**this, created_at__gte=before)),
        ~Exists(Fact.objects.filter(**this, confirmed_at__gte=before)),
        ~Exists(Delivery.objects.filter(is_open, **this)),
        tenant=tenant,
        status__in=[Status.SENT, Status.CLOSED],
    ).exclude(customer__in=held_customers(tenant.pk))


def preview_purge(*, actor: Actor, tenant: Tenant) -> dict[str, int]:
    """What would go under the periods of `tenant`, which need not be saved. The count of turns is an upper bound."""
    actor.require_whole_tenant(Permission.AUDIT)
    tickets_before, turns_before = _cutoffs(tenant, timezone.now())
    sessions = (
        old_sessions(tenant.pk, turns_before, sparing=held_customers(tenant.pk))
        if turns_before
        else Session.objects.none()
    )
    return {
        "tickets": expired_tickets(tenant, tickets_before).count() if tickets_before else 0,
        "sessions": sessions.count(),
        "turns": Turn.objects.filter(session__in=sessions, at__lt=turns_before).exclude(role=HUSK).count()
        if turns_before
        else 0,
    }


def purge(*, actor: Actor, now: datetime, seconds: float | None = None) -> tuple[Counter[str], bool]:
    """Returns what went, and whether that was all. The settings and holds are read again for each batch."""
    deadline, gone = seconds and time.monotonic() + seconds, Counter[str]()
    require_no_hold(actor.tenant_id)
    update_figures(actor.tenant_id)
    for batches in (_purge_turns, _purge_tickets):
        for counts in batches(actor, now):
            gone += counts
            if deadline and time.monotonic() > deadline and gone:
                return gone, False
    return gone, True


def _current(actor: Actor, now: datetime) -> tuple[datetime | None, datetime | None]:
    tenant = Tenant.objects.get(pk=actor.tenant_id)
    return (None, None) if tenant.legal_hold else _cutoffs(tenant, now)


def _purge_tickets(actor: Actor, now: datetime) -> Iterator[Counter[str]]:
    if before := _current(actor, now)[0]:
        for batch in in_batches(expired_tickets(actor.tenant, before).only("pk"), BATCH):
            yield _delete_batch(actor, [ticket.pk for ticket in batch], now)


@transaction.atomic
def _delete_batch(actor: Actor, candidates: list[int], now: datetime) -> Counter[str]:
    locked = list(lockable(Ticket.objects.filter(pk__in=candidates), skip_locked=True).values_list("pk", flat=True))
    if not (before := _current(actor, now)[0]):
        return Counter()
    tickets = list(expired_tickets(actor.tenant, before).filter(pk__in=locked).only("customer_id"))
    pks = [ticket.pk for ticket in tickets]
    for ticket in tickets:
        audit.record(Event.TICKET_PURGED, actor=actor, target=ticket)
    Session.objects.filter(ticket__in=pks).update(ticket=None)
    for model in (Conversation, Fact, Score):
        delete_rows(model._default_manager.filter(ticket_id__in=pks))
    forget_copies(pks)
    delete_replies(pks)
    delete_tickets(pks)
    return Counter(tickets=len(pks), customers=_delete_customers({ticket.customer_id for ticket in tickets}))


@transaction.atomic
def _delete_customers(candidates: Collection[int | None]) -> int:
    """Those of whom nothing else is left. One whose new ticket is being stored is locked, and so is passed over."""
    locked = Customer.objects.filter(pk__in=list(filter(None, candidates)), legal_hold=False).select_for_update(
        skip_locked=True
    )
    unused = [
        ~Exists(model._default_manager.filter(customer=OuterRef("pk")))
        for model in (Ticket, Session, Conversation, Fact)
    ]
    pks = list(
        Customer.objects.filter(*unused, pk__in=list(locked.values_list("pk", flat=True))).values_list("pk", flat=True)
    )
    delete_rows(Customer.history.filter(id__in=pks))
    return delete_rows(Customer.objects.filter(pk__in=pks))


def _purge_turns(actor: Actor, now: datetime) -> Iterator[Counter[str]]:
    if not (before := _current(actor, now)[1]):
        return
    for source in (None, *actor.scoped(Source._base_manager.exclude(kind=Source.Kind.VECTORS))):
        with ExitStack() as stack:
            store = None
            with suppress(SourceError):
                store = stack.enter_context(open_source(source)) if source and not source.removed_at else None
            sessions = old_sessions(actor.tenant_id, before, sparing=[]).filter(source=source)
            for batch in in_batches(sessions.only("customer_id", "customer_ids"), BATCH):
                yield _purge_sessions(actor, batch, now, store)


def _purge_sessions(actor: Actor, sessions: list[Session], now: datetime, store: object) -> Counter[str]:
    if not (before := _current(actor, now)[1]):
        return Counter()
    held = set(held_customers(actor.tenant_id))
    free = [each for each in sessions if held.isdisjoint(each.customer_ids)]
    turns = sum(purge_session(actor, each.pk, before, store) for each in free)
    return Counter(turns=turns, customers=_delete_customers({each.customer_id for each in free}))


def run_due_purges(*, now: datetime) -> None:
    """For so short a time that a worker can stop after it. The order is random, so that a long one starves none."""
    with_periods = Tenant.objects.exclude(retention_days=None, transcript_retention_days=None).filter(legal_hold=False)
    began = time.monotonic()
    for tenant in with_periods.order_by("?"):
        periods = [tenant.retention_days, tenant.transcript_retention_days]
        Purge.objects.get_or_create(tenant=tenant)
        mine = Purge.objects.filter(tenant=tenant)
        mine.exclude(periods=periods).update(periods=periods, due_at=now)
        if time.monotonic() - began < SLICE_SECONDS and take(mine.filter(due_at__lte=now), until=now + EVERY):
            is_over = purge(actor=Actor.worker(tenant), now=now, seconds=SLICE_SECONDS)[1]
            mine.update(**{"finished_at" if is_over else "due_at": timezone.now()})
