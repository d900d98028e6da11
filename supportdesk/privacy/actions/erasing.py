"""Erasing a customer. Every step can be repeated, so a run that is cut short is simply run again."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from approvals.actions.revisions import close
from approvals.delivery.models import IN_FLIGHT, UNSENT, Delivery
from conversations.actions.sync import sync_source
from conversations.erasure import bar_names, forget_sessions, syncs_held
from conversations.models import Forgotten, Session, Source, Turn
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import update_rows
from supportdesk.core.lib.errors import Conflict
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.lib.work import take
from supportdesk.core.tenants.access import Actor, Permission, one, save
from supportdesk.desk.records import Record
from supportdesk.privacy.actions.holds import held_record, require_no_hold
from supportdesk.privacy.actions.remote_erasure import Outcome, delete_from
from supportdesk.privacy.actions.scrubbing import forget_tickets
from supportdesk.privacy.ledger import Entry, keep_entries, mark_of
from supportdesk.privacy.models import Erasure
from supportdesk.privacy.receipt import left_sessions
from supportdesk.privacy.subject import RememberedRecord, Subject
from supportdesk.reports.quality.actions import update_figures
from tickets import files
from tickets.actions.customers import lock_with_tickets
from tickets.erasure import scrub_customer
from tickets.identity import Identity
from tickets.models import Customer, Message, Ticket
from tickets.people import customers_known_as, namesakes_of, visible_customers

State = Erasure.State
RETRY_AFTER = timedelta(minutes=5)


def preview_erasure(*, actor: Actor, customer_pk: int) -> tuple[dict[str, int], list[Session]]:
    """What would go, and the doubtful sessions that would stay."""
    actor.require_whole_tenant(Permission.ERASE)
    customer = one(visible_customers(actor), pk=customer_pk)
    theirs, doubtful = Record(actor.tenant_id, [customer.pk]).memory()
    memory = {"sessions": len(theirs), "turns": Turn.objects.filter(session__in=theirs).count()}
    return _counts(customer) | memory, doubtful


def extent_of(customer: Customer) -> str:
    """Changes when the customer gains or loses a ticket or an address."""
    rows = (customer.tickets.all(), customer.addresses.all())
    return fingerprint(repr([sorted(each.values_list("pk", flat=True)) for each in rows]))[:16]


def _counts(customer: Customer) -> dict[str, int]:
    record = Record(customer.tenant_id, [customer.pk])
    tickets = record.own_tickets()
    deliveries = Delivery.objects.filter(ticket__in=tickets)
    elsewhere = [
        is_held
        for rows in (record.messages(), record.drafts())
        for is_held in rows.exclude(ticket__in=tickets).values_list("ticket__customer__legal_hold", flat=True)
    ]
    with_files = [
        rows.filter(ticket__in=tickets).exclude(attachments=[]) for rows in (record.messages(), record.drafts())
    ]
    listed = [
        entry for rows in with_files for entries in rows.values_list("attachments", flat=True) for entry in entries
    ]
    return {
        "tickets": tickets.count(),
        "files": len({entry["id"] for entry in files.held(listed)}),
        "messages": record.messages().filter(ticket__in=tickets).count(),
        "drafts": record.drafts().filter(ticket__in=tickets).count(),
        "unsent": deliveries.filter(state__in=UNSENT).count(),
        "in_flight": deliveries.filter(state__in=IN_FLIGHT).count(),
        "elsewhere": elsewhere.count(False),
        "held": elsewhere.count(True),
        "facts": record.facts().count(),
        "namesakes": namesakes_of(customer).count(),
    }


@transaction.atomic
def start_erasure(*, actor: Actor, customer_pk: int, include_shared: bool = False, seen: str = "") -> Erasure:
    """At once, this cancels their unsent replies and blanks the customer. `run_erasure` does the rest.

    `seen` is the `extent_of` the customer that a preview showed.
    """
    actor.require_whole_tenant(Permission.ERASE)
    begun = actor.scoped(Erasure.objects.filter(customer_id=customer_pk)).first()
    if begun:
        return begun
    [customer], tickets = lock_with_tickets(actor, [customer_pk])
    require_no_hold(actor.tenant_id, customer_pk)
    if seen and seen != extent_of(customer):
        raise Conflict("changed", "Their record has changed since this preview was made. Look at it again.")
    erasure = Erasure(
        tenant=actor.tenant,
        customer=customer,
        mark=mark_of(customer),
        merged_marks={each.pk: mark_of(each) for each in Customer.objects.filter(merged_into=customer)},
        requested_by=actor.name,
        include_shared=include_shared,
        counts=_counts(customer) | {"sessions": 0, "turns": 0},
    )
    _set_apart(actor, erasure, customer, tickets)
    audit.record(Event.ERASURE_STARTED, actor=actor, target=erasure, customer=customer.pk, shared=include_shared)
    keep_entries(erasure)
    return erasure


def _set_apart(actor: Actor, erasure: Erasure, customer: Customer, tickets: list[Ticket]) -> None:
    """Note what is the locked customer's, and take their addresses away. Whoever writes from now on is a new one."""
    erasure.encrypted_subject = Subject.of(customer).encrypted()
    erasure.save()
    by_address = Record(customer.tenant_id, [customer.pk]).messages().exclude(sender_key="")
    Message.objects.filter(pk__in=list(by_address.values_list("pk", flat=True))).update(owner=customer)
    for ticket in tickets:
        close(actor, ticket, "erasure", quietly=True)
        Identity().put_on(ticket)
        save(ticket, by=actor)
    scrub_customer(customer)


@transaction.atomic
def extend_erasure(*, actor: Actor, erasure_pk: int) -> Erasure:
    """Choose, afterwards, to erase the doubtful sessions that it left. `run_erasure` then does."""
    actor.require_whole_tenant(Permission.ERASE)
    erasure = one(actor.scoped(Erasure.objects.select_for_update()), pk=erasure_pk)
    require_no_hold(actor.tenant_id)
    for outcome in erasure.sources.values():
        if "deleted" in outcome:
            outcome.update(read=True, earlier=outcome.pop("deleted"), error="Shared sessions are still to be deleted.")
    erasure.include_shared = True
    _reopen(erasure)
    audit.record(Event.ERASURE_STARTED, actor=actor, target=erasure, customer=erasure.customer_id, shared=True)
    keep_entries(erasure)
    return erasure


def _reopen(erasure: Erasure) -> None:
    if erasure.state == State.DONE:
        erasure.state = State.OUTSTANDING
        erasure.finished_at = None
        erasure.encrypted_subject = Subject(erasure.tenant_id, erasure.customer_id).encrypted()
    erasure.due_at = timezone.now()
    erasure.save()


@transaction.atomic
def reopen_for_returned_sources() -> None:
    """An erasure that ended while a source was removed goes on when that source is added again."""
    for source in Source.objects.all():
        undeleted = Forgotten.objects.filter(source_id=source.pk, erasure_id__isnull=False, until=None)
        ended = Erasure.objects.filter(pk__in=undeleted.values("erasure_id"), state=State.DONE)
        for erasure in ended.select_for_update(skip_locked=True):
            erasure.sources[source.name] = {"error": "It was added again, and their rows are still to be deleted."}
            _reopen(erasure)


def run_erasure(erasure: Erasure) -> None:
    """Erase all that is ours, then try every source. The outcome is left on `erasure`."""
    erasure.refresh_from_db()
    if erasure.state == State.DONE:
        return
    require_no_hold(erasure.tenant_id, erasure.customer_id)
    actor = Actor.worker(erasure.tenant)
    _require_set_apart(actor, erasure)
    sources = [
        each for each in actor.scoped(Source.objects.all()) if "deleted" not in erasure.sources.get(each.name, {})
    ]
    unread = [each for each in sources if not erasure.sources.get(each.name, {}).get("read")]
    for source in unread:
        sync_source(source, afresh=True)  # So that we know every session that is theirs.
    subject = _forget_memory(erasure, unread)
    update_figures(erasure.tenant_id)  # The size of an edit can't be measured afterwards.
    held = forget_tickets(actor, subject)
    subject = _forget_memory(erasure, [])  # Turns may have been pushed until their tickets went.
    outcomes = {each.name: delete_from(each, subject, erasure, is_read=each not in unread) for each in sources}
    _conclude(actor, erasure, outcomes, held)


@transaction.atomic
def _require_set_apart(actor: Actor, erasure: Erasure) -> None:
    """A stored erasure may have been begun without that step."""
    if visible_customers(actor).filter(pk=erasure.customer_id).exists():
        [customer], tickets = lock_with_tickets(actor, [erasure.customer_id])
        _set_apart(actor, erasure, customer, tickets)


def _forget_memory(erasure: Erasure, unread: list[Source]) -> Subject:
    """The first run looks everywhere. A later one looks only under our keys, and in sources that couldn't be read."""
    with syncs_held(erasure.tenant_id):
        erasure.refresh_from_db(from_queryset=Erasure.objects.select_for_update())
        if erasure.state == State.DONE:
            raise Conflict("already_erased", "This erasure has just been finished.")
        subject = Subject.decrypted(erasure.encrypted_subject)
        sessions = Session.objects.filter(tenant_id=erasure.tenant_id)
        is_first = erasure.state == State.RUNNING and not subject.is_searched
        within = Q() if is_first else Q(source__in=unread) | Q(key__in=subject.our_keys)
        theirs, doubtful = RememberedRecord(subject).memory(sessions.filter(within))
        _remember_doubt(erasure, doubtful)
        going = [*theirs, *(left_sessions(erasure) if erasure.include_shared else [])]
        held = held_record(erasure.tenant_id).memory(sessions.filter(pk__in=[each.pk for each in going])).pks
        # A hold on someone who only shares a ticket with them doesn't keep a session that is theirs alone.
        going = [each for each in going if each in theirs or each.pk not in held]

        erasure.shared_left = sorted(set(erasure.shared_left) - {each.pk for each in going})
        erasure.counts["sessions"] += len(going)
        erasure.counts["turns"] += forget_sessions([each.pk for each in going], erasure_id=erasure.pk)
        subject.sessions = sorted({*subject.sessions, *(each.name for each in going)})
        if is_first:
            _bar(erasure, subject, unread)
            subject.is_searched = True
        erasure.encrypted_subject = subject.encrypted()
        erasure.save()
    return subject


def _remember_doubt(erasure: Erasure, doubtful: list[Session]) -> None:
    """Or, once their names are gone, a session that pointed to two people would pass for the other's alone."""
    update_rows(doubtful, ["customer_ids"])
    erasure.shared_left = sorted({*erasure.shared_left, *(session.pk for session in doubtful)})


def _bar(erasure: Erasure, subject: Subject, unread: list[Source]) -> None:
    """A source that we couldn't read in full may hold more of theirs. No sync may copy that when it can be read."""
    bar_names(erasure.tenant_id, subject.our_keys)
    removed = Source._base_manager.filter(tenant_id=erasure.tenant_id, removed_at__isnull=False)
    names = (subject.own_names | set(subject.sessions)) - set(subject.shared_keys)
    for source in (*removed, *(each for each in unread if each.warning)):
        if source.kind != Source.Kind.VECTORS:
            bar_names(erasure.tenant_id, names, source_id=source.pk, erasure_id=erasure.pk)


@transaction.atomic
def _conclude(actor: Actor, erasure: Erasure, outcomes: dict[str, Outcome], held: int) -> None:
    erasure.refresh_from_db(from_queryset=Erasure.objects.select_for_update())
    if erasure.state == State.DONE:
        return
    before = erasure.state
    removed = actor.scoped(Source._base_manager.filter(removed_at__isnull=False)).values_list("name", flat=True)
    finished = {name: outcome for name, outcome in erasure.sources.items() if "deleted" in outcome}
    reached = outcomes | finished
    erasure.sources = reached | {
        f"{name} (earlier)" if name in reached else name: {"removed": True} for name in removed
    }
    erasure.counts["held"] = held
    if held or any("error" in outcome for outcome in erasure.sources.values()):
        erasure.state = State.OUTSTANDING
        erasure.due_at = timezone.now() + RETRY_AFTER
    else:
        erasure.state = State.DONE
        erasure.finished_at = timezone.now()
        erasure.encrypted_subject = ""
    erasure.save()
    if erasure.state != before:
        audit.record(Event.ERASURE_FINISHED, actor=actor, target=erasure, state=erasure.state, **erasure.counts)


def run_due_erasures(*, now: datetime) -> None:
    reopen_for_returned_sources()
    due = Erasure.objects.filter(due_at__lte=max(now, timezone.now()), tenant__legal_hold=False).exclude(
        state=State.DONE
    )
    erasure = due.first()
    if erasure and take(due.filter(pk=erasure.pk), until=now + RETRY_AFTER):
        run_erasure(erasure)


def erase_again(entries: Iterable[Entry]) -> tuple[list[Erasure], list[str]]:
    """Begin the listed erasures whose customers a restore has brought back. Returns them, and why any was refused."""
    begun = {}
    refused = {}
    for entry in entries:
        customer = Customer.objects.filter(pk=entry.customer_pk, merged_into=None).select_related("tenant").first()
        erasure = Erasure.objects.filter(customer_id=entry.customer_pk).first()
        if not customer or entry.mark != (erasure.mark if erasure else mark_of(customer)):
            continue
        actor = Actor.command_line(customer.tenant)
        try:
            erasure = erasure or start_erasure(actor=actor, customer_pk=customer.pk, include_shared=entry.shared)
            if entry.shared and not erasure.include_shared:
                erasure = extend_erasure(actor=actor, erasure_pk=erasure.pk)
            if erasure.state != State.DONE:
                begun[erasure.pk] = erasure
        except Conflict as refusal:
            refused[customer.pk] = f"Customer {customer.pk} of {customer.tenant.slug}: {refusal.detail}"
    return list(begun.values()), list(refused.values())


def unfinished_erasure(actor: Actor, name: str) -> Erasure | None:
    """To take up an erasure again by the name that it was begun with, unless that person has since come back."""
    if customers_known_as(actor, name).exists():
        return None
    unfinished = actor.scoped(Erasure.objects.exclude(state=State.DONE))
    return next(
        (each for each in unfinished if Subject.decrypted(each.encrypted_subject).has_address(name)),
        None,
    )
