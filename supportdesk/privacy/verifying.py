"""Checking the trail against its seals, and the records against the trail."""

from collections.abc import Collection, Iterator
from itertools import accumulate, islice
from typing import Any

from django.db.models import Count, Exists, F, Max, OuterRef, Q, QuerySet, TextField
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from approvals.delivery.models import Delivery, State
from approvals.models import Decision, Draft
from approvals.rules import digest_of
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.audit.models import AuditEvent, Seal
from supportdesk.core.audit.seals import SEAL_SIZE, SIGNED, seal_digest, seal_events, signature
from supportdesk.core.lib.db import in_batches, one_snapshot
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.tenants.access import Actor, Permission
from tickets.models import Message
from tickets.rules import message_digest

MAX_FAULTS = 20


def verify_trail(*, actor: Actor, kept_seals: Collection[str] = ()) -> list[str]:
    """The first faults in this tenant's trail, each naming its record. `kept_seals` were exported earlier."""
    actor.require_whole_tenant(Permission.AUDIT)
    kept = [parse_seal(each) for each in kept_seals]
    seal_events(actor.tenant_id)
    with one_snapshot():
        events = AuditEvent.objects.filter(tenant_id=actor.tenant_id)
        checks = (
            _kept(actor.tenant_id, kept),
            _chain(actor.tenant_id, events),
            _texts(actor, events),
            _acts(actor, events),
        )
        faults = list(islice((fault for check in checks for fault in check), MAX_FAULTS))
    audit.record(Event.TRAIL_VERIFIED, actor=actor, target=actor.tenant, faults=len(faults))
    return faults


def parse_seal(text: str) -> tuple[int, int, str]:
    match text.strip().lower().split(":"):
        case [tenant, number, digest] if (
            (tenant + number).isdecimal() and tenant and 0 < len(number) < 19 and digest.isalnum()
        ):
            return int(tenant), int(number), digest
    raise Invalid("A seal is written as tenant:number:digest, as `supportdesk audit seal` prints it.")


def _kept(tenant_id: int, kept: list[tuple[int, int, str]]) -> Iterator[str]:
    for tenant, number, digest in kept:
        if tenant != tenant_id:
            raise Invalid("That seal is another tenant's.")
        if not Seal.objects.filter(tenant_id=tenant_id, number=number, digest=digest).exists():
            yield f"Seal {number} is not the one that you kept: the trail was cut off or rewritten from there."


def _chain(tenant_id: int, events: QuerySet[AuditEvent]) -> Iterator[str]:
    previous, number = "", 0
    for seals in _seals_in_batches(tenant_id):
        rows = events.filter(seal__gt=number, seal__lte=seals[-1].number).values_list(
            "pk", "seal", "signature", *SIGNED
        )
        found: dict[int, dict[int, str]] = {}
        for pk, seal, stored, *signed in rows:
            found.setdefault(seal, {})[pk] = stored
            if signature(signed) != stored:
                yield f"Event {pk} ({signed[2]} of {signed[6]} {signed[7]}) was edited or inserted."
        for seal in seals:
            yield from _link(seal, previous, number, found.pop(seal.number, {}))
            previous, number = seal.digest, seal.number
    for pk, stored, *signed in events.filter(Q(seal=None) | Q(seal__gt=number) | Q(seal=0)).values_list(
        "pk", "signature", *SIGNED
    )[:SEAL_SIZE]:
        if signature(signed) != stored:
            yield f"Event {pk} was inserted."
    if events.filter(seal__gt=number).exists():
        yield f"The seals after {number} were removed."
    for twice in (
        events.values("signature")
        .annotate(n=Count("pk"), last=Max("pk"))
        .filter(n__gt=1)
        .values_list("last", flat=True)[:MAX_FAULTS]
    ):
        yield f"Event {twice} was inserted: it is a copy of another."


def _seals_in_batches(tenant_id: int) -> Iterator[list[Seal]]:
    """Each batch covers a few thousand events."""
    seals, after = Seal.objects.filter(tenant_id=tenant_id).order_by("number"), 0
    while sizes := list(seals.filter(number__gt=after).values_list("number", "event_ids__len")[:1000]):
        covered = accumulate(size for _, size in sizes)
        last = next(
            (number for (number, _), total in zip(sizes, covered, strict=True) if total >= SEAL_SIZE), sizes[-1][0]
        )
        yield list(seals.filter(number__gt=after, number__lte=last))
        after = last


def _link(seal: Seal, previous: str, previous_number: int, events: dict[int, str]) -> Iterator[str]:
    removed, inserted = set(seal.event_ids) - set(events), set(events) - set(seal.event_ids)
    yield from (f"Event {pk} was removed." for pk in sorted(removed))
    yield from (f"Event {pk} was inserted." for pk in sorted(inserted))
    if seal.number != previous_number + 1:
        yield f"Seal {previous_number + 1} was removed, with its events."
    elif not (removed or inserted) and seal.digest != seal_digest(
        previous, seal.tenant_id, seal.number, sorted(events.items())
    ):
        yield f"Seal {seal.number}, from event {min(events, default=0)} on, doesn't match its events."


def _texts(actor: Actor, events: QuerySet[AuditEvent]) -> Iterator[str]:
    """Every draft and message has the digest that its event recorded, unless an event says that it was erased."""
    for model, event in ((Draft, Event.DRAFT_CREATED), (Message, Event.MESSAGE_ADDED)):
        kind, rows = model._meta.model_name, actor.scoped(model._default_manager.all())
        batch: list[Any]
        for batch in in_batches(rows.annotate(salt=F("ticket__salt")).only(*DIGESTED[model]), 2000):
            about = events.filter(ticket_id__in={row.ticket_id for row in batch}, event__in=[event, Event.ERASED])
            told = {
                row[:3]: row[3:]
                for row in about.values_list("event", "target_type", "target_id", "ticket_id", KT("data__digest"))
            }
            for row in batch:
                is_erased = (Event.ERASED, kind, str(row.pk)) in told or (
                    Event.ERASED,
                    "ticket",
                    str(row.ticket_id),
                ) in told
                digest = digest_of(row, row.salt) if model is Draft else message_digest(row, row.salt)
                is_as_told = (
                    told.get((event, kind, str(row.pk))) == (row.ticket_id, digest)
                    and getattr(row, "digest", digest) == digest
                )
                if row.body if is_erased else not is_as_told:
                    yield f"The text of {kind} {row.pk} was changed or inserted."
        yield from _missing(events, event, rows, kind)


DIGESTED = {
    Draft: ("ticket_id", "channel", "recipient", "subject", "body", "digest"),
    Message: ("ticket_id", "author", "body", "delivery_id"),
}


def _missing(
    events: QuerySet[AuditEvent], event: Event, rows: QuerySet, what: str | None, by: str = "pk"
) -> Iterator[str]:
    there = rows.annotate(key=Cast(by, TextField())).filter(key=OuterRef("target_id"))
    purged = events.filter(event=Event.TICKET_PURGED, ticket_id=OuterRef("ticket_id"))
    for target in events.filter(~Exists(there), ~Exists(purged), event=event).values_list("target_id", flat=True)[
        :MAX_FAULTS
    ]:
        yield f"The {what} {target} was removed."


def _acts(actor: Actor, events: QuerySet[AuditEvent]) -> Iterator[str]:
    """Every decision, and every delivery that counts as sent, is in the trail, and the other way round."""
    decisions, deliveries = actor.scoped(Decision.objects.all()), actor.scoped(Delivery.objects.all())
    for verdict, event in (("approve", Event.DRAFT_APPROVED), ("reject", Event.DRAFT_REJECTED)):
        told = events.annotate(digest=KT("data__digest"), role=KT("data__role")).filter(
            event=event,
            ticket_id=OuterRef("ticket_id"),
            target_id=Cast(OuterRef("draft_id"), TextField()),
            actor_id=OuterRef("reviewer_id"),
            actor_name=OuterRef("reviewer_email"),
            digest=OuterRef("digest"),
            role=OuterRef("reviewer_role"),
        )
        for draft in decisions.filter(~Exists(told), verdict=verdict).values_list("draft_id", flat=True)[:MAX_FAULTS]:
            yield f"A decision on draft {draft} was changed or inserted."
        yield from _missing(events, event, decisions.filter(verdict=verdict), "decision on draft", by="draft_id")
    sent = events.filter(event=Event.DELIVERY_SENT, target_id=Cast(OuterRef("pk"), TextField()))
    undone = events.filter(
        event__in=[Event.DELIVERY_FAILED, Event.DELIVERY_BOUNCED], target_id=Cast(OuterRef("pk"), TextField())
    )
    for wrong in (
        deliveries.filter(~Exists(sent), state=State.SENT),
        deliveries.filter(Exists(sent), ~Exists(undone)).exclude(state=State.SENT),
    ):
        yield from (
            f"The state of delivery {pk} was changed." for pk in wrong.values_list("pk", flat=True)[:MAX_FAULTS]
        )
    yield from _missing(events, Event.DELIVERY_SENT, deliveries, "delivery")
