"""Keeping the tallies up to date, and setting prices."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import copy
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
from supportdesk.core.lib.db import copy_rows, delete_rows, lock_names, update_rows, validate
from supportdesk.core.tenants.access import Actor, Permission, save
from supportdesk.core.tenants.models import Tenant
from supportdesk.reports.models import Price, Score, Scored, Tally
from supportdesk.reports.quality.reviewers import count_decisions
from supportdesk.reports.quality.scoring import MEASURES, PER_CHECK, lineage_of, score
from tickets.models import Author, Message

SEALS_AT_ONCE = 20
TICKETS_AT_ONCE = 500
SCORE_FIELDS = ("draft_id", "ticket_id", "tally_id", "tag_tally_ids", "final_id", "values", "checks")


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
    count_decisions(tenant_id, events)
    events = events.filter(Q(target_type__in=["draft", "delivery"]) | Q(event__in=[Event.TICKET_CHANGED, Event.ERASED]))
    tickets = sorted(set(filter(None, events.values_list("ticket_id", flat=True))))
    for start in range(0, len(tickets), TICKETS_AT_ONCE):
        _rescore(tenant_id, tickets[start : start + TICKETS_AT_ONCE])
    Scored.objects.filter(tenant_id=tenant_id).update(seal=upto)
    return True


def _rescore(tenant_id: int, tickets: list) -> None:
    before = {each.pk: each for each in Score.objects.filter(ticket_id__in=tickets)}
    fresh = list(_scores(tickets, before))
    tallies = _tallies(tenant_id, {kind for _, kinds in fresh for kind in kinds})
    touched = Tally.objects.in_bulk({pk for each in before.values() for pk in each.tally_ids})
    touched |= {each.pk: each for each in tallies.values()}
    for new, kinds in fresh:
        new.tally_id, *new.tag_tally_ids = (tallies[kind].pk for kind in kinds)
        for change, apply in ((before.get(new.pk), sub), (new, add)):
            if change:
                for pk in change.tally_ids:
                    _count(touched[pk], change, apply)
    update_rows(list(touched.values()), ["sums", "checks"])
    delete_rows(Score.objects.filter(pk__in=[new.pk for new, _ in fresh if new.pk in before]))
    copy_rows(Score, SCORE_FIELDS, [attrgetter(*SCORE_FIELDS)(new) for new, _ in fresh])
    _drop_unused_tags(touched)


def _drop_unused_tags(tallies: dict[int, Tally]) -> None:
    """A tag that only an erased or purged ticket had may have said something of its customer."""
    delete_rows(Tally.objects.filter(pk__in=[pk for pk, each in tallies.items() if each.tag and not any(each.sums)]))


def forget_scores(tenant_id: int, ticket_pks: list[int]) -> None:
    """For tickets that are being purged. They stay in the figures, except in those by tag."""
    lock_names(f"figures {tenant_id}")
    scores = Score.objects.filter(ticket_id__in=ticket_pks)
    tagged = list(scores.exclude(tag_tally_ids=[]))
    tallies = Tally.objects.in_bulk({pk for each in tagged for pk in each.tag_tally_ids})
    for each in tagged:
        for pk in each.tag_tally_ids:
            _count(tallies[pk], each, sub)
    update_rows(list(tallies.values()), ["sums", "checks"])
    _drop_unused_tags(tallies)
    delete_rows(scores)


def _count(tally: Tally, change: Score, apply: Callable[[int, int], int]) -> None:
    tally.sums = list(map(apply, tally.sums, change.values))
    for code in change.checks:
        tally.checks[code] = list(map(apply, tally.checks.get(code, [0] * PER_CHECK), change.values))


def _scores(tickets: list, before: dict[Any, Score]) -> Iterator[tuple[Score, list[tuple]]]:
    """Each with the kinds of the tallies that it adds to."""
    versions: dict[int, list[Draft]] = defaultdict(list)
    drafts = (
        Draft.objects.filter(ticket__in=tickets)
        .select_related("delivery", "policy")
        .annotate(team=F("ticket__team_id"), tags=F("ticket__tags"))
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
            new = Score(draft=proposal, ticket_id=ticket, final=lineage[-1], values=values, checks=checks)
            if proposal.is_erased and new.pk in before:
                new = copy(before[new.pk])  # An erased text can't be compared again, so its score stays as it was.
            yield new, _kinds(proposal)


def _kinds(proposal: Any) -> list[tuple]:
    """Its values of Tally.DIMENSIONS: first with no tag, and then with each."""
    agent = (proposal.agent_name, proposal.agent_version, proposal.runtime, proposal.model)
    kind = (proposal.created_at.astimezone(UTC).date(), proposal.team, *agent, str(proposal.policy or ""))
    return [(*kind, tag) for tag in ("", *proposal.tags)]


def _tallies(tenant_id: int, kinds: set[tuple]) -> dict[tuple, Tally]:
    of_those_days = Tally.objects.filter(tenant_id=tenant_id, day__in={kind[0] for kind in kinds})
    tags = {kind[-1] for kind in kinds}
    stored = [*of_those_days.filter(tag=""), *of_those_days.exclude(tag="").filter(tag__in=tags - {""})]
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
