"""Keeping the tallies up to date, and setting prices."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC
from decimal import Decimal
from operator import add, attrgetter, itemgetter, sub
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, Min, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce

from approvals.models import Draft, Origin
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.audit.models import AuditEvent, Seal
from supportdesk.core.audit.seals import latest_seal, seal_events
from supportdesk.core.lib.db import lock_names, update_rows, validate
from supportdesk.core.tenants.access import Actor, Permission, save
from supportdesk.core.tenants.models import Tenant
from supportdesk.reports.models import Price, Score, Scored, Tally
from supportdesk.reports.quality.scoring import MEASURES, PER_CHECK, lineage_of, score
from tickets.models import Author, Message

SEALS_AT_ONCE = 20
TICKETS_AT_ONCE = 500


def update_figures(tenant_id: int) -> None:
    """Take in everything that has happened. The worker does so all the time, so a reader finds little left."""
    seal_events(tenant_id)
    while _take_in_seals(tenant_id):
        pass


@transaction.atomic
def _take_in_seals(tenant_id: int) -> bool:
    lock_names(f"figures {tenant_id}")
    done = Scored.objects.get_or_create(tenant_id=tenant_id)[0]
    last = latest_seal(tenant_id)
    if not last or last.number <= done.seal:
        return False
    upto = min(last.number, done.seal + SEALS_AT_ONCE)
    events = AuditEvent.objects.filter(tenant_id=tenant_id, seal__gt=done.seal, seal__lte=upto)
    events = events.filter(Q(target_type__in=["draft", "delivery"]) | Q(event=Event.TICKET_CHANGED))
    tickets = sorted(set(filter(None, events.values_list("ticket_id", flat=True))))
    for start in range(0, len(tickets), TICKETS_AT_ONCE):
        _rescore(tenant_id, tickets[start : start + TICKETS_AT_ONCE])
    Scored.objects.filter(tenant_id=tenant_id).update(seal=upto)
    return True


def _rescore(tenant_id: int, tickets: list) -> None:
    before = {each.pk: each for each in Score.objects.filter(ticket_id__in=tickets)}
    # An erased text can't be compared again, so its score stays as it was.
    fresh = [(new, kind) for new, kind, is_erased in _scores(tickets) if not (is_erased and new.pk in before)]
    tallies = _tallies(tenant_id, {kind for _, kind in fresh})
    touched = Tally.objects.in_bulk({each.tally_id for each in before.values()}) | {
        each.pk: each for each in tallies.values()
    }
    for new, kind in fresh:
        new.tally_id = tallies[kind].pk
        for change, apply in ((before.get(new.pk), sub), (new, add)):
            if change:
                _count(touched[change.tally_id], change, apply)
    update_rows(list(touched.values()), ["sums", "checks"])
    Score.objects.bulk_create(
        [new for new, _ in fresh],
        update_conflicts=True,
        unique_fields=["draft"],
        update_fields=["tally", "final", "values", "checks"],
    )


def _count(tally: Tally, change: Score, apply: Callable[[int, int], int]) -> None:
    tally.sums = list(map(apply, tally.sums, change.values))
    for code in change.checks:
        tally.checks[code] = list(map(apply, tally.checks.get(code, [0] * PER_CHECK), change.values))


def _scores(tickets: list) -> Iterator[tuple[Score, tuple, bool]]:
    versions: dict[int, list[Draft]] = defaultdict(list)
    drafts = (
        Draft.objects.filter(ticket__in=tickets)
        .select_related("delivery", "policy")
        .annotate(team=F("ticket__team_id"))
    )
    for draft in drafts.defer("sources", "policy__instruction").prefetch_related("decisions").order_by("version"):
        versions[draft.ticket_id].append(draft)
    firsts = (
        Message.objects.filter(ticket__in=tickets)
        .values_list("ticket_id")
        .annotate(
            asked=Min("position", filter=Q(author=Author.CUSTOMER)),
            answered=Min("position", filter=Q(author=Author.AGENT)),
        )
    )
    times = {ticket: (asked, answered) for ticket, asked, answered in firsts}
    for ticket, its in versions.items():
        asked, answered = times.get(ticket, (None, None))
        first = next((each for each in its if hasattr(each, "delivery") and each.delivery.claimed_at == answered), None)
        for proposal in (each for each in its if each.origin == Origin.PROPOSED):
            lineage = lineage_of(proposal, its)
            values = score(lineage, (first, asked) if first and asked and answered else None)
            checks = sorted({each["code"] for each in proposal.warnings})
            yield (
                Score(draft=proposal, ticket_id=ticket, final=lineage[-1], values=values, checks=checks),
                _kind(proposal),
                proposal.is_erased,
            )


def _kind(proposal: Any) -> tuple:
    """Its values of Tally.DIMENSIONS."""
    agent = (proposal.agent_name, proposal.agent_version, proposal.runtime, proposal.model)
    return proposal.created_at.astimezone(UTC).date(), proposal.team, *agent, str(proposal.policy or "")


def _tallies(tenant_id: int, kinds: set[tuple]) -> dict[tuple, Tally]:
    stored = Tally.objects.filter(tenant_id=tenant_id, day__in={kind[0] for kind in kinds})
    known = {attrgetter(*Tally.DIMENSIONS)(each): each for each in stored}
    zeros = [0] * len(MEASURES)
    new = {
        kind: Tally(tenant_id=tenant_id, sums=zeros, **dict(zip(Tally.DIMENSIONS, kind, strict=True)))
        for kind in sorted(kinds - set(known), key=itemgetter(0))
    }
    Tally.objects.bulk_create(new.values())
    return {kind: known.get(kind) or new[kind] for kind in kinds}


def take_in_new_seals() -> None:
    done = Scored.objects.filter(tenant=OuterRef(OuterRef("pk"))).values("seal")
    behind = Tenant.objects.filter(
        Exists(Seal.objects.filter(tenant_id=OuterRef("pk"), number__gt=Coalesce(Subquery(done), 0)))
    )
    for tenant_id in behind.values_list("pk", flat=True):
        _take_in_seals(tenant_id)


@transaction.atomic
def set_price(*, actor: Actor, model: str, prompt: Decimal, completion: Decimal) -> Price:
    """It applies to past proposals too."""
    actor.require_whole_tenant(Permission.SET_POLICY)
    lock_names(f"prices {actor.tenant_id}")
    price = actor.scoped(Price.objects.filter(model=model)).first() or Price(tenant=actor.tenant, model=model)
    price.prompt = prompt
    price.completion = completion
    validate(price, "model", "prompt", "completion")
    save(price, by=actor)
    audit.record(Event.PRICE_SET, actor=actor, target=price, prompt=str(prompt), completion=str(completion))
    return price
