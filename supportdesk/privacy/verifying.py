"""Checking the trail against its seals, and the records against the trail."""

import re
from collections.abc import Callable, Collection, Iterator
from itertools import accumulate, chain, islice
from typing import Any

from django.conf import settings
from django.db.models import (
    BigIntegerField,
    Case,
    Count,
    Exists,
    F,
    Func,
    Max,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    TextField,
    Value,
    When,
)
from django.db.models.fields.json import KT
from django.db.models.functions import Cast, Coalesce, Left

from approvals.delivery.models import Delivery, State
from approvals.digests import EVER_COVERED, digest_of
from approvals.models import Decision, Draft, Verdict
from approvals.rules import provenance_of
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.audit.models import AuditEvent, Seal
from supportdesk.core.audit.seals import SEAL_SIZE, SIGNED, seal_digest, seal_events, signature
from supportdesk.core.lib.db import capped_count, in_batches, one_snapshot, plain_rows, side_by_side
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.progress import Progress, unwatched
from supportdesk.core.lib.vault import keyring
from supportdesk.core.tenants.access import Actor, Permission
from tickets.files import held
from tickets.models import File, Message, Ticket
from tickets.rules import message_digest

MAX_FAULTS = 20
# From this many events on, more connections are worth their cost.
LONG_TRAIL = 20_000
DIGEST_LENGTH = 64
SENT_EVENTS = (Event.DELIVERY_SENT, Event.DELIVERY_HANDED, Event.ACTION_DONE)


def verify_trail(*, actor: Actor, kept_seals: Collection[str] = (), progress: Progress = unwatched) -> list[str]:
    """The first faults in this tenant's trail, each naming its record. `kept_seals` were exported earlier."""
    actor.require_whole_tenant(Permission.AUDIT)
    kept = [parse_seal(each) for each in kept_seals]
    seal_events(actor.tenant_id)
    with one_snapshot():
        events = AuditEvent.objects.filter(tenant_id=actor.tenant_id)
        # The first two keep Python busy, and the third PostgreSQL.
        groups = (
            chain(_kept(actor.tenant_id, kept), _chain(actor.tenant_id, events, progress)),
            _texts(actor, events, progress),
            chain(
                _whole(actor.tenant_id, events),
                _none_removed(actor, events),
                _customers(actor, events),
                _decisions(actor, events),
                _deliveries(actor, events),
            ),
        )
        firsts = [islice(group, MAX_FAULTS) for group in groups]
        is_long = capped_count(events, LONG_TRAIL) == LONG_TRAIL
        faults = list(islice(chain(*(side_by_side(firsts) if is_long else firsts)), MAX_FAULTS))
    audit.record(Event.TRAIL_VERIFIED, actor=actor, target=actor.tenant, faults=len(faults))
    return faults


def parse_seal(text: str) -> tuple[int, int, str]:
    """A seal that was copied badly is refused, so that it isn't taken for proof that the trail was altered."""
    found = re.fullmatch(r"([0-9]{1,18}):([0-9]{1,18}):([0-9a-f]+)", text.strip().lower())
    if not found:
        raise Invalid("A seal is written as tenant:number:digest, as `supportdesk audit seal` prints it.")
    tenant_id = int(found[1])
    number = int(found[2])
    digest = found[3]
    if len(digest) != DIGEST_LENGTH:
        raise Invalid(f"A seal ends in {DIGEST_LENGTH} characters, and this one in {len(digest)}. Copy it again.")
    is_stored = Seal.objects.filter(tenant_id=tenant_id, number=number, digest=digest).exists()
    if not is_stored and Seal.objects.filter(digest=digest).exists():
        raise Invalid("The numbers at the start of that seal don't belong to the rest of it. Copy it again.")
    return tenant_id, number, digest


def _kept(tenant_id: int, kept: list[tuple[int, int, str]]) -> Iterator[str]:
    for tenant, number, digest in kept:
        if tenant != tenant_id:
            raise Invalid("That seal is another tenant's.")
        if not Seal.objects.filter(tenant_id=tenant_id, number=number, digest=digest).exists():
            yield f"Seal {number} is not the one that you kept: the trail was cut off or rewritten from there."


def _chain(tenant_id: int, events: QuerySet[AuditEvent], progress: Progress) -> Iterator[str]:
    previous = ""
    number = 0
    for seals in _seals_in_batches(tenant_id):
        rows = events.filter(seal__gt=number, seal__lte=seals[-1].number).values_list(
            "pk", "seal", "signature", *SIGNED
        )
        found: dict[int, dict[int, str]] = {}
        for pk, seal, stored, *signed in plain_rows(rows):
            found.setdefault(seal, {})[pk] = stored
            if not _is_signed(signed, stored):
                yield f"Event {pk} ({signed[2]} of {signed[6]} {signed[7]}) was edited or inserted."
        for seal in seals:
            yield from _link(seal, previous, number, found.pop(seal.number, {}))
            previous = seal.digest
            number = seal.number
            progress(len(seal.event_ids))
    for pk, stored, *signed in events.filter(Q(seal=None) | Q(seal__gt=number) | Q(seal=0)).values_list(
        "pk", "signature", *SIGNED
    )[:SEAL_SIZE]:
        if not _is_signed(signed, stored):
            yield f"Event {pk} was inserted."
    if events.filter(seal__gt=number).exists():
        yield f"The seals after {number} were removed."


def _is_signed(values: list[Any], stored: str) -> bool:
    return signature(values) == stored or any(signature(values, key) == stored for key in settings.OLD_KEYS)


def _whole(tenant_id: int, events: QuerySet[AuditEvent]) -> Iterator[str]:
    seals = Seal.objects.filter(tenant_id=tenant_id).annotate(start=Left("digest", 16))
    for pk in _first(events.filter(~Exists(seals.filter(start=OuterRef("follows")))).exclude(follows=""))[:1]:
        yield f"The seal that event {pk} followed is gone: the trail was altered before it, and sealed again."
    for pk in _first(events.values("signature").annotate(n=Count("pk"), last=Max("pk")).filter(n__gt=1), "last"):
        yield f"Event {pk} was inserted: it is a copy of another."


def _first(rows: QuerySet, field: str = "pk") -> list[Any]:
    """The sort stops PostgreSQL from expecting an early match, and choosing a plan that is slow without one."""
    return list(rows.order_by(Cast(field, TextField())).values_list(field, flat=True)[:MAX_FAULTS])


def _seals_in_batches(tenant_id: int) -> Iterator[list[Seal]]:
    """Each batch covers a few thousand events."""
    seals = Seal.objects.filter(tenant_id=tenant_id).order_by("number")
    after = 0
    while sizes := list(seals.filter(number__gt=after).values_list("number", "event_ids__len")[:1000]):
        covered = accumulate(size for _, size in sizes)
        last = next(
            (number for (number, _), total in zip(sizes, covered, strict=True) if total >= SEAL_SIZE), sizes[-1][0]
        )
        yield list(seals.filter(number__gt=after, number__lte=last))
        after = last


def _link(seal: Seal, previous: str, previous_number: int, events: dict[int, str]) -> Iterator[str]:
    removed = set(seal.event_ids) - set(events)
    inserted = set(events) - set(seal.event_ids)
    yield from (f"Event {pk} was removed." for pk in sorted(removed))
    yield from (f"Event {pk} was inserted." for pk in sorted(inserted))
    if seal.number != previous_number + 1:
        yield f"Seal {previous_number + 1} was removed, with its events."
    elif not (removed or inserted) and all(
        seal.digest != seal_digest(previous, seal.tenant_id, seal.number, sorted(events.items()), key)
        for key in keyring()
    ):
        yield f"Seal {seal.number}, from event {min(events, default=0)} on, doesn't match its events."


def _draft_proof(draft: Any) -> tuple[str, str | None]:
    digest = digest_of(draft, draft.salt)
    return digest if digest == draft.digest else "", provenance_of(draft)


def _message_proof(message: Any) -> tuple[str, str | None]:
    return message_digest(message, message.salt), None


def _texts(actor: Actor, events: QuerySet[AuditEvent], progress: Progress) -> Iterator[str]:
    drafts, messages = (actor.scoped(model.objects.annotate(salt=F("ticket__salt"))) for model in (Draft, Message))
    covered = [field for field in EVER_COVERED if field != "body"]  # Each kind's body is read anyway.
    fields = ("salt", *covered, "digest", "digest_version", "created_at", "author", "agent_name", "agent_version")
    yield from _as_told(events, Event.DRAFT_CREATED, drafts, fields, _draft_proof, progress)
    fields = ("salt", "author", "sender", "sent_at", "delivery_id", "subject", "attachments")
    yield from _as_told(events, Event.MESSAGE_ADDED, messages, fields, _message_proof, progress)
    yield from _files(actor)


def _none_removed(actor: Actor, events: QuerySet[AuditEvent]) -> Iterator[str]:
    yield from _missing(events, Event.DRAFT_CREATED, actor.scoped(Draft.objects.all()), "draft")
    yield from _missing(events, Event.MESSAGE_ADDED, actor.scoped(Message.objects.all()), "message")


def _as_told(
    events: QuerySet[AuditEvent],
    event: Event,
    rows: QuerySet,
    fields: tuple[str, ...],
    proof: Callable[[Any], tuple],
    progress: Progress,
) -> Iterator[str]:
    """Every row is as its event recorded it or, where an event says that it was erased, is empty."""
    kind = rows.model.__name__.lower()
    its_event = _about(events, "pk").filter(event=event).values("data")[:1]
    rows = rows.annotate(told=Subquery(its_event)).values_list("pk", "ticket_id", "body", "told", *fields)
    for batch in in_batches(rows, 5000, plain_rows):
        progress(len(batch))
        odd = [
            row for row in batch if not row.told or proof(row) != (row.told.get("digest"), row.told.get("provenance"))
        ]
        erasures = events.filter(event=Event.ERASED, ticket_id__in={row.ticket_id for row in odd})
        erased = set(erasures.values_list("target_type", "target_id"))
        for row in odd:
            is_empty = not (row.body or row.attachments or row.subject or getattr(row, "actions", None))
            is_erased = is_empty and not erased.isdisjoint([(kind, str(row.pk)), ("ticket", str(row.ticket_id))])
            if not is_erased and not (kind == "draft" and _lost_only_an_address(events, row)):
                ticket = Ticket.objects.get(pk=row.ticket_id)
                yield f"The text of {kind} {row.pk} was changed or inserted, on ticket {ticket}."


def _lost_only_an_address(events: QuerySet[AuditEvent], draft: Any) -> bool:
    erasures = events.filter(event=Event.ADDRESS_ERASED, ticket_id=draft.ticket_id, target_id=str(draft.pk))
    last = erasures.order_by("pk").last()
    digest = digest_of(draft, draft.salt)
    is_as_made = draft.told and (draft.told["digest"], draft.told["provenance"]) == (draft.digest, provenance_of(draft))
    return bool(last and is_as_made and digest and last.data["digest"] == digest)


def _files(actor: Actor) -> Iterator[str]:
    """Each file that is listed is there, with the bytes and the name that its entry gives. PostgreSQL hashes them."""
    hashed = File.objects.annotate(
        found=Func(F("data"), template="encode(sha256(%(expressions)s), 'hex')", output_field=TextField())
    )
    for model in (Message, Draft):
        with_files: Any = actor.scoped(model.objects.exclude(attachments=[]))
        for batch in in_batches(with_files.values_list("pk", "ticket_id", "attachments", named=True), 50):
            listed = [(ticket_pk, entry) for _, ticket_pk, entries in batch for entry in held(entries)]
            files = hashed.filter(pk__in=[entry["id"] for _, entry in listed])
            stored = {
                (str(pk), *about)
                for pk, *about in files.values_list("pk", "ticket_id", "name", "content_type", "found")
            }
            for ticket_pk, entry in listed:
                if (entry["id"], ticket_pk, entry["name"], entry["contentType"], entry["sha256"]) not in stored:
                    ticket = Ticket.objects.get(pk=ticket_pk)
                    yield f"The file {entry['id']} was changed or removed, on ticket {ticket}."


def _customers(actor: Actor, events: QuerySet[AuditEvent]) -> Iterator[str]:
    """Every ticket is the customer's whom the trail last gave it to."""
    given = events.filter(ticket_id=OuterRef("pk"), event__in=[Event.TICKET_CREATED, Event.TICKET_CHANGED])
    last = (
        given.annotate(customer=Cast(KT("data__customer"), BigIntegerField()))
        .order_by(F("pk") * -1)
        .values("customer")[:1]
    )
    for ticket in _first(
        actor.scoped(Ticket.objects.exclude(customer_id=Coalesce(Subquery(last), 0, output_field=BigIntegerField()))),
        "external_id",
    ):
        yield f"The customer of ticket {ticket} was changed."


def _missing(events: QuerySet[AuditEvent], event: Event, rows: QuerySet, what: str, by: str = "pk") -> Iterator[str]:
    there = rows.annotate(key=Cast(by, TextField())).filter(key=OuterRef("target_id"), ticket_id=OuterRef("ticket_id"))
    purged = events.filter(event=Event.TICKET_PURGED, ticket_id=OuterRef("ticket_id"))
    for target in _first(events.filter(~Exists(there), ~Exists(purged), event=event), "target_id"):
        yield f"The {what} {target} was removed."


def _about(events: QuerySet[AuditEvent], key: str) -> QuerySet:
    """The events whose target is this field of the outer row."""
    mine = events.filter(ticket_id=OuterRef("ticket_id"), target_id=Cast(OuterRef(key), TextField()))
    return mine.annotate(digest=KT("data__digest"), role=KT("data__role"))


def _decisions(actor: Actor, events: QuerySet[AuditEvent]) -> Iterator[str]:
    """Every decision is in the trail, and the other way round."""
    same = {"actor_id": "reviewer_id", "actor_name": "reviewer_email", "digest": "digest", "role": "reviewer_role"}
    told = _about(events, "draft_id").filter(**{field: OuterRef(its) for field, its in same.items()})
    kinds = {
        Event.DRAFT_APPROVED: Q(verdict=Verdict.APPROVE, standing=None),
        Event.APPROVED_IN_ADVANCE: Q(verdict=Verdict.APPROVE, standing__isnull=False),
        Event.DRAFT_REJECTED: Q(verdict=Verdict.REJECT),
    }
    decisions = actor.scoped(Decision.objects.all())
    its_event = Case(*(When(of_its_kind, then=Value(event.value)) for event, of_its_kind in kinds.items()))
    untold = decisions.annotate(event=its_event).filter(~Exists(told.filter(event=OuterRef("event"))))
    for draft in _first(untold, "draft_id"):
        yield f"A decision on draft {draft} was changed or inserted."
    for event, of_its_kind in kinds.items():
        yield from _missing(events, event, decisions.filter(of_its_kind), "decision on draft", by="draft_id")


def _deliveries(actor: Actor, events: QuerySet[AuditEvent]) -> Iterator[str]:
    """A delivery counts as sent if, and only if, the last that the trail says of it is that its text was."""
    deliveries = actor.scoped(Delivery.objects.all())
    undone = _about(events, "target_id").filter(
        event__in=[Event.DELIVERY_FAILED, Event.DELIVERY_BOUNCED, Event.ACTION_FAILED]
    )
    sent = _about(events, "pk").filter(~Exists(undone.filter(pk__gt=OuterRef("pk"))), event__in=SENT_EVENTS)
    unproved = deliveries.filter(~Exists(sent.filter(digest=OuterRef("draft__digest"))), state=State.SENT)
    done_as = sent.filter(event=Event.ACTION_DONE).annotate(name=KT("data__name"))
    confirmed = Exists(sent.exclude(event=Event.DELIVERY_HANDED))
    misnamed = deliveries.filter(Q(confirmed, is_only_handed=True) | Q(~confirmed, is_only_handed=False), Exists(sent))
    for pk in {
        *_first(unproved),
        *_first(deliveries.filter(Exists(sent)).exclude(state=State.SENT)),
        *_first(misnamed),
        *_first(deliveries.filter(Exists(done_as.exclude(name=OuterRef("action"))))),
        *_first(deliveries.filter(action="").exclude(reply_of=F("draft"))),
    }:
        yield f"The state of delivery {pk}, or the draft that it names, was changed."
    for event in SENT_EVENTS:
        yield from _missing(events, event, deliveries, "delivery")
