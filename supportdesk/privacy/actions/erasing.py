"""Erasing a customer. Every step can be repeated, so a run that is cut short is simply run again."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals.actions.revisions import close
from approvals.erasure import scrub_drafts
from conversations.actions.sync import sync_source
from conversations.erasure import bar_names, forget_sessions, syncs_held
from conversations.models import Conversation, Fact, Session, Source, Turn
from conversations.rules import names_person
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.addresses import find_email
from supportdesk.core.lib.db import delete_rows, past_the_triggers
from supportdesk.core.lib.errors import Conflict
from supportdesk.core.lib.work import take
from supportdesk.core.tenants.access import Actor, Permission, one, save
from supportdesk.desk.erasure import forget_copies
from supportdesk.privacy.actions.holds import held_customers, require_no_hold
from supportdesk.privacy.actions.reaching import delete_from
from supportdesk.privacy.ledger import Entry, keep_entry, mark_of
from supportdesk.privacy.models import Erasure
from supportdesk.privacy.subject import Subject
from supportdesk.reports.quality.actions import update_figures
from tickets.erasure import scrub_customer, scrub_messages, scrub_ticket
from tickets.models import Customer, Message, Ticket
from tickets.queries import customers_known_as, lockable, visible_customers

State = Erasure.State
RETRY_AFTER = timedelta(minutes=5)


def preview_erasure(*, actor: Actor, customer_pk: int) -> tuple[dict[str, int], list[Session]]:
    """What would go, and the shared sessions that would stay."""
    actor.require_whole_tenant(Permission.ERASE)
    subject = Subject.of(one(visible_customers(actor), pk=customer_pk))
    theirs, shared = subject.memory()
    memory = {"sessions": theirs.count(), "turns": Turn.objects.filter(session__in=theirs).count()}
    return subject.counts() | memory, list(shared)


@transaction.atomic
def start_erasure(*, actor: Actor, customer_pk: int, include_shared: bool = False) -> Erasure:
    """Cancels unsent replies at once. `run_erasure` does the rest."""
    actor.require_whole_tenant(Permission.ERASE)
    customer = one(visible_customers(actor), pk=customer_pk)
    tickets = list(lockable(customer.tickets.order_by("pk")))
    customer.refresh_from_db(from_queryset=Customer.objects.select_for_update(no_key=True))
    require_no_hold(actor.tenant_id, customer_pk)
    if begun := Erasure.objects.filter(customer=customer).first():
        return begun
    subject = Subject.of(customer)
    erasure = Erasure.objects.create(
        tenant=actor.tenant,
        customer=customer,
        mark=mark_of(customer),
        requested_by=actor.name,
        include_shared=include_shared,
        counts=subject.counts() | {"sessions": 0, "turns": 0},
        encrypted_subject=subject.encrypted(),
    )
    audit.record(Event.ERASURE_STARTED, actor=actor, target=erasure, customer=customer.pk, shared=include_shared)
    keep_entry(erasure)
    for ticket in tickets:
        close(actor, ticket, "erasure", quietly=True)
        save(ticket, by=actor)
    return erasure


@transaction.atomic
def extend_erasure(*, actor: Actor, erasure_pk: int) -> Erasure:
    """Choose, afterwards, to erase the shared sessions that it left. `run_erasure` then does."""
    actor.require_whole_tenant(Permission.ERASE)
    erasure = one(actor.scoped(Erasure.objects.select_for_update()), pk=erasure_pk)
    require_no_hold(actor.tenant_id)
    if erasure.state == State.DONE:
        erasure.state, erasure.finished_at = State.OUTSTANDING, None
        erasure.encrypted_subject = Subject(actor.tenant_id, erasure.customer_id, [], [], [], []).encrypted()
    for outcome in erasure.sources.values():
        if "deleted" in outcome:
            outcome.update(read=True, earlier=outcome.pop("deleted"), error="Shared sessions are still to be deleted.")
    erasure.include_shared, erasure.due_at = True, timezone.now()
    erasure.save()
    audit.record(Event.ERASURE_STARTED, actor=actor, target=erasure, customer=erasure.customer_id, shared=True)
    keep_entry(erasure)
    return erasure


def run_erasure(erasure: Erasure) -> None:
    """Erase all that is ours, then try every source. The outcome is left on `erasure`."""
    erasure.refresh_from_db()
    if erasure.state == State.DONE:
        return
    require_no_hold(erasure.tenant_id, erasure.customer_id)
    actor = Actor.worker(erasure.tenant)
    sources = [
        each for each in actor.scoped(Source.objects.all()) if "deleted" not in erasure.sources.get(each.name, {})
    ]
    unread = [each for each in sources if not erasure.sources.get(each.name, {}).get("read")]
    for source in unread:
        sync_source(source, afresh=True)  # So that we know every session that is theirs.
    subject = _forget_memory(erasure, unread)
    if erasure.state == State.RUNNING:
        update_figures(erasure.tenant_id)  # The size of an edit can't be measured afterwards.
        _forget_tickets(actor, subject)
        subject = _forget_memory(erasure, [])  # Turns may have been pushed until their tickets went.
    _conclude(
        actor, erasure, {each.name: delete_from(each, subject, erasure, is_read=each not in unread) for each in sources}
    )


def _forget_memory(erasure: Erasure, unread: list[Source]) -> Subject:
    """The first time, this also blanks the customer, so whoever writes from then on is a new one.

    Later it looks only under our keys, and in sources that couldn't be read before.
    """
    with syncs_held(erasure.tenant_id):
        erasure.refresh_from_db(from_queryset=Erasure.objects.select_for_update())
        if erasure.state == State.DONE:
            raise Conflict("already_erased", "This erasure has just been finished.")
        subject = Subject.decrypted(erasure.encrypted_subject)
        within = Q(source__in=unread) | Q(key__in=subject.our_keys)
        if (
            customer := Customer.objects.select_for_update(no_key=True)
            .filter(pk=erasure.customer_id, erased_at=None)
            .first()
        ):
            subject, within = _blank(erasure, customer, unread), Q()
        theirs, shared = subject.memory(Session.objects.filter(within, tenant_id=erasure.tenant_id))
        going = dict(theirs.values_list("pk", "name"))
        if erasure.include_shared:
            shared = Session.objects.filter(pk__in=[*shared.values_list("pk", flat=True), *erasure.shared_left])
            going |= shared.exclude(customer_ids__overlap=held_customers(erasure.tenant_id)).values_list("pk", "name")
        erasure.shared_left = sorted({*erasure.shared_left, *shared.values_list("pk", flat=True)} - set(going))
        erasure.counts["sessions"] += len(going)
        erasure.counts["turns"] += forget_sessions(going, erasure_id=erasure.pk)
        subject.sessions = sorted({*subject.sessions, *going.values()})
        erasure.encrypted_subject = subject.encrypted()
        erasure.save()
    return subject


def _blank(erasure: Erasure, customer: Customer, sources: list[Source]) -> Subject:
    require_no_hold(erasure.tenant_id, customer.pk)
    subject = Subject.of(customer)
    scrub_customer(customer)
    bar_names(erasure.tenant_id, subject.our_keys)
    # A source that is down may hold rows of theirs that we haven't seen. No sync may copy them when it comes back.
    for source in (each for each in sources if each.error):
        names = {*subject.identifiers, *subject.own_keys, *subject.memory()[0].values_list("name", flat=True)}
        bar_names(erasure.tenant_id, names - set(subject.shared_keys), source_id=source.pk, erasure_id=erasure.pk)
    return subject


def _forget_tickets(actor: Actor, subject: Subject) -> None:
    elsewhere = {
        *subject.messages_elsewhere().values_list("ticket_id", flat=True),
        *subject.drafts_elsewhere().values_list("ticket_id", flat=True),
    }
    for ticket_pk in sorted(elsewhere):
        _erase_their_part(actor, subject, ticket_pk)
    while ticket_pk := subject.tickets().values_list("pk", flat=True).first() or 0:
        _erase_ticket(actor, subject.tickets().filter(pk=ticket_pk))
    _forget_copied_in(subject)
    for model in (Conversation, Fact):
        delete_rows(model._default_manager.filter(customer_id=subject.customer_id))


@transaction.atomic
def _erase_ticket(actor: Actor, one_ticket: QuerySet[Ticket]) -> None:
    if ticket := lockable(one_ticket).first():
        close(actor, ticket, "erasure", quietly=True)
        scrub_drafts(ticket.drafts.all())
        forget_copies([ticket.pk])
        scrub_ticket(ticket)
        audit.record(Event.ERASED, actor=actor, target=ticket)


@transaction.atomic
def _erase_their_part(actor: Actor, subject: Subject, ticket_pk: int) -> None:
    """The rest of another customer's ticket stays as it is. A hold on that customer covers all of it."""
    ticket = lockable(Ticket.objects.filter(pk=ticket_pk)).get()
    if ticket.customer.legal_hold:
        return
    drafts = subject.drafts_elsewhere().filter(ticket=ticket)
    sent = ticket.messages.filter(delivery_id__in=drafts.values("delivery"))
    messages = ticket.messages.filter(
        pk__in=[
            *sent.values_list("pk", flat=True),
            *subject.messages_elsewhere().filter(ticket=ticket).values_list("pk", flat=True),
        ]
    )
    for row in (*drafts, *messages):
        audit.record(Event.ERASED, actor=actor, target=row)
    scrub_messages(ticket, messages)
    scrub_drafts(drafts)
    forget_copies([ticket.pk])
    Ticket.objects.filter(pk=ticket.pk).update(follows_erasure=True)


def _forget_copied_in(subject: Subject) -> None:
    emails = [each.lower() for each in subject.identifiers if "@" in each]
    copied = Message.objects.filter(tenant_id=subject.tenant_id, ticket__customer__legal_hold=False).exclude(cc=[])
    with past_the_triggers("no_update", Message):
        for email in emails:
            for pk, cc in copied.filter(cc__icontains=email).values_list("pk", "cc"):
                Message.objects.filter(pk=pk).update(cc=[each for each in cc if find_email(each).lower() != email])


@transaction.atomic
def _conclude(actor: Actor, erasure: Erasure, outcomes: dict[str, dict[str, object]]) -> None:
    erasure.refresh_from_db(from_queryset=Erasure.objects.select_for_update())
    if erasure.state == State.DONE:
        return
    before = erasure.state
    erasure.sources = outcomes | {name: outcome for name, outcome in erasure.sources.items() if "deleted" in outcome}
    if any("error" in outcome for outcome in erasure.sources.values()):
        erasure.state, erasure.due_at = State.OUTSTANDING, timezone.now() + RETRY_AFTER
    else:
        erasure.state, erasure.finished_at, erasure.encrypted_subject = State.DONE, timezone.now(), ""
    erasure.save()
    if erasure.state != before:
        audit.record(Event.ERASURE_FINISHED, actor=actor, target=erasure, state=erasure.state, **erasure.counts)


def run_due_erasures(*, now: datetime) -> None:
    due = Erasure.objects.filter(due_at__lte=now, tenant__legal_hold=False).exclude(state=State.DONE)
    if (erasure := due.first()) and take(due.filter(pk=erasure.pk), until=now + RETRY_AFTER):
        run_erasure(erasure)


def erase_again(entries: Iterable[Entry]) -> tuple[list[Erasure], list[str]]:
    """Begin the listed erasures whose customers a restore has brought back. Returns them, and why any was refused."""
    begun, refused = {}, {}
    for entry in entries:
        customer = Customer.objects.filter(pk=entry.customer_pk).select_related("tenant").first()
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
        (each for each in unfinished if names_person(name, Subject.decrypted(each.encrypted_subject).identifiers)),
        None,
    )
