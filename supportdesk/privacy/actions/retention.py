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
from conversations.actions.purging import old_sessions, purge_sessions
from conversations.actions.sessions import reattach
from conversations.actions.sync import open_source
from conversations.models import HUSK, Conversation, Fact, OverruledFact, Session, Source, Turn
from conversations.rules import handle_of
from conversations.sources.base import SourceError
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.audit.models import AuditEvent
from supportdesk.core.lib.db import delete_rows, in_batches, validate
from supportdesk.core.lib.progress import Progress, unwatched
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.actions.tenants import RETENTION
from supportdesk.core.tenants.models import Tenant
from supportdesk.desk.erasure import forget_calls, forget_copies
from supportdesk.desk.records import Record, all_claims_on
from supportdesk.privacy.actions.holds import held_record, require_no_hold
from supportdesk.privacy.models import Purge
from supportdesk.reports.quality.actions import forget_scores, update_figures
from tickets.erasure import delete_customers, delete_tickets
from tickets.models import Customer, Message, Status, Ticket
from tickets.people import with_whose
from tickets.queries import lockable

BATCH = 250
EVERY = timedelta(hours=1)
SLICE_SECONDS = 10


def _cutoffs(tenant: Tenant, now: datetime) -> tuple[datetime | None, datetime | None]:
    """For tickets and for transcripts, which follow the tickets' period unless they have their own."""
    tickets = tenant.retention_days
    turns = tenant.transcript_retention_days or tenant.retention_days
    return now - timedelta(days=tickets) if tickets else None, now - timedelta(days=turns) if turns else None


def expired_tickets(tenant: Tenant, before: datetime) -> QuerySet[Ticket]:
    """Closed or answered, with nothing said since, and with no reply whose fate is open.

    A message counts from when we got it, whatever its sender's clock said. Only an imported one goes by its own date.
    """
    this = {"ticket": OuterRef("pk")}
    messages = Message.objects.filter(**this)
    arrivals = AuditEvent.objects.filter(ticket_id=OuterRef("pk"), event=Event.MESSAGE_ADDED)
    has_recent_message = Exists(messages.filter(position__gte=before))
    has_recent_arrival = Exists(arrivals.filter(at__gte=before).exclude(data__has_key="imported"))
    duplicates = Ticket.objects.filter(duplicate_of=OuterRef("pk"))
    is_open = Q(state__in=UNRESOLVED, ticket__erased_at=None) | Q(needs_person=True)
    held = held_record(tenant.pk)
    return Ticket.objects.filter(
        Q(created_at__lt=before) | Exists(messages),
        ~has_recent_message,
        ~has_recent_arrival,
        ~Exists(duplicates.filter(has_recent_message)),
        ~Exists(duplicates.filter(has_recent_arrival)),
        ~Exists(Draft.objects.filter(**this, created_at__gte=before)),
        ~Exists(Fact.objects.filter(**this, confirmed_at__gte=before)),
        ~Exists(Delivery.objects.filter(is_open, **this)),
        tenant=tenant,
        status__in=[Status.SENT, Status.CLOSED],
        snoozed_until=None,
        duplicate_of=None,  # It is part of the other ticket's thread for as long as that is kept.
    ).exclude(pk__in=held.ticket_pks)


def preview_purge(*, actor: Actor, tenant: Tenant) -> dict[str, int]:
    """What would go under the periods of `tenant`, which need not be saved. The count of turns is an upper bound."""
    actor.require_whole_tenant(Permission.AUDIT)
    validate(tenant, *RETENTION)
    tickets_before, turns_before = _cutoffs(tenant, timezone.now())
    counts = {"tickets": 0, "sessions": 0, "turns": 0}
    if tickets_before:
        counts["tickets"] = expired_tickets(tenant, tickets_before).count()
    if turns_before:
        sessions = old_sessions(tenant.pk, turns_before).exclude(pk__in=held_record(tenant.pk).memory().pks)
        counts["sessions"] = sessions.count()
        counts["turns"] = Turn.objects.filter(session__in=sessions, at__lt=turns_before).exclude(role=HUSK).count()
    return counts


def purge(
    *, actor: Actor, now: datetime, seconds: float | None = None, progress: Progress = unwatched
) -> tuple[Counter[str], bool]:
    """Returns what went, and whether that was all. The settings and holds are read again for each batch."""
    deadline = seconds and time.monotonic() + seconds
    gone = Counter[str]()
    require_no_hold(actor.tenant_id)
    update_figures(actor.tenant_id)
    for batches in (_purge_turns, _purge_tickets):
        for counts in batches(actor, now):
            gone += counts
            progress(counts["tickets"] + counts["turns"])
            if deadline and time.monotonic() > deadline and gone:
                return gone, False
    return gone, True


def _current(actor: Actor, now: datetime) -> tuple[datetime | None, datetime | None]:
    tenant = Tenant.objects.get(pk=actor.tenant_id)
    return (None, None) if tenant.legal_hold else _cutoffs(tenant, now)


def _purge_tickets(actor: Actor, now: datetime) -> Iterator[Counter[str]]:
    before = _current(actor, now)[0]
    if before:
        for batch in in_batches(expired_tickets(actor.tenant, before).only("pk"), BATCH):
            yield _delete_batch(actor, [ticket.pk for ticket in batch], now)


@transaction.atomic
def _delete_batch(actor: Actor, candidates: list[int], now: datetime) -> Counter[str]:
    locked = _lock_free_threads(candidates)
    before = _current(actor, now)[0]
    if not before:
        return Counter()
    tickets = list(expired_tickets(actor.tenant, before).filter(pk__in=locked).only("external_id"))
    pks = [ticket.pk for ticket in tickets]
    audit.record_all(audit.entry_for(Event.TICKET_PURGED, actor=actor, target=ticket) for ticket in tickets)
    customers = _everyone_on(pks)
    _keep_what_tickets_say_of_sessions(actor, tickets)
    Session.objects.filter(ticket__in=pks).update(ticket=None)
    forget_scores(actor.tenant_id, pks)
    for model in (Conversation, Fact):
        delete_rows(model._default_manager.filter(ticket_id__in=pks))
    forget_copies(pks)
    forget_calls(pks)
    delete_replies(pks)
    delete_tickets(pks)
    return Counter(tickets=len(pks), customers=_delete_customers(actor, customers))


def _lock_free_threads(ticket_pks: list[int]) -> list[int]:
    """Others lock a duplicate before its main ticket, so a ticket whose duplicate is busy is passed over too."""
    locked = _lock_free(Ticket.objects.filter(pk__in=ticket_pks))
    duplicates = Ticket.objects.filter(duplicate_of__in=locked)
    busy = set(duplicates.exclude(pk__in=_lock_free(duplicates)).values_list("duplicate_of", flat=True))
    return [pk for pk in locked if pk not in busy]


def _lock_free(tickets: QuerySet[Ticket]) -> list[int]:
    return list(lockable(tickets, skip_locked=True).values_list("pk", flat=True))


def _everyone_on(ticket_pks: list[int]) -> set[int | None]:
    """Their customers, present and past, and whoever else wrote on them."""
    of_others = Message.objects.filter(ticket__in=ticket_pks).exclude(sender_key="", owner=None)
    return {
        *Ticket.objects.filter(pk__in=ticket_pks).values_list("customer_id", flat=True),
        *Ticket.history.filter(id__in=ticket_pks).values_list("customer_id", flat=True),
        *with_whose(of_others).values_list("whose", flat=True),
    }


def _keep_what_tickets_say_of_sessions(actor: Actor, tickets: list[Ticket]) -> None:
    """A transcript may be kept for longer than the ticket whose id or drafts say whose it is."""
    keys = Draft.objects.filter(ticket__in=tickets).values_list("conversation_key", flat=True)
    names = {*keys, *(ticket.external_id for ticket in tickets)} - {""}
    reattach(actor.tenant_id, Q(handle__in=map(handle_of, names)), all_claims_on)


@transaction.atomic
def _delete_customers(actor: Actor, candidates: Collection[int | None]) -> int:
    """Those of whom nothing else is left. One whose new ticket is being stored is locked, and so is passed over."""
    free = Customer.objects.filter(pk__in=list(filter(None, candidates)), legal_hold=False, merged_into=None)
    locked = list(free.select_for_update(skip_locked=True).values_list("pk", flat=True))
    keys = [(model, "customer") for model in (Ticket, Session, Conversation, Fact)] + [
        (Message, "owner"),
        (Draft, "owner"),
    ]
    unused = [~Exists(model._default_manager.filter(**{key: OuterRef("pk")})) for model, key in keys]
    bare = list(Customer.objects.filter(*unused, pk__in=locked).values_list("pk", flat=True))
    record = Record(actor.tenant_id, bare)
    still_meant = {pk for sessions in record.memory() for session in sessions for pk in session.customer_ids}
    pks = list(set(bare) - still_meant - record.customers_with_messages())
    delete_rows(OverruledFact.objects.filter(customer__in=pks))
    return delete_customers(pks)


def _purge_turns(actor: Actor, now: datetime) -> Iterator[Counter[str]]:
    before = _current(actor, now)[1]
    if not before:
        return
    for source in (None, *actor.scoped(Source._base_manager.exclude(kind=Source.Kind.VECTORS))):
        with ExitStack() as stack:
            store = None
            with suppress(SourceError):
                store = stack.enter_context(open_source(source)) if source and not source.removed_at else None
            sessions = old_sessions(actor.tenant_id, before).filter(source=source)
            for batch in in_batches(sessions.only("customer_id", "customer_ids"), BATCH):
                yield _purge_sessions(actor, batch, now, store)


def _purge_sessions(actor: Actor, sessions: list[Session], now: datetime, store: object) -> Counter[str]:
    before = _current(actor, now)[1]
    if not before:
        return Counter()
    held = held_record(actor.tenant_id).memory(Session.objects.filter(pk__in=[each.pk for each in sessions])).pks
    free = [each for each in sessions if each.pk not in held]
    turns = purge_sessions(actor, [each.pk for each in free], before, store)
    return Counter(turns=turns, customers=_delete_customers(actor, {pk for each in free for pk in each.customer_ids}))


def run_due_purges(*, now: datetime) -> None:
    """For so short a time that a worker can stop after it. The order is random, so that a long one starves none."""
    with_periods = Tenant.objects.exclude(retention_days=None, transcript_retention_days=None).filter(legal_hold=False)
    began = time.monotonic()
    for tenant in with_periods.order_by("?"):
        periods = [tenant.retention_days, tenant.transcript_retention_days]
        Purge.objects.get_or_create(tenant=tenant)
        mine = Purge.objects.filter(tenant=tenant)
        # One statement claims it, so that of several workers exactly one does.
        due = mine.filter(Q(due_at__lte=now) | ~Q(periods=periods))
        if time.monotonic() - began < SLICE_SECONDS and due.update(periods=periods, due_at=now + EVERY):
            is_over = purge(actor=Actor.worker(tenant), now=now, seconds=SLICE_SECONDS)[1]
            mine.update(**{"finished_at" if is_over else "due_at": timezone.now()})
