"""The figures by reviewer: counting each decision once, and reading the counts."""

from collections import Counter, defaultdict
from datetime import UTC, date
from typing import Any
from uuid import UUID

from django.db.models import F, QuerySet, Sum

from approvals.models import Draft, Origin
from supportdesk.core.audit.events import Event
from supportdesk.core.audit.models import AuditEvent
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.reports.models import ReviewerTally


def count_decisions(tenant_id: int, newly_sealed: QuerySet[AuditEvent]) -> None:
    events = list(newly_sealed.filter(event__in=[Event.DRAFT_APPROVED, Event.DRAFT_REJECTED]))
    drafts = Draft.objects.filter(pk__in=[each.target_id for each in events])
    about = {pk: facts for pk, *facts in drafts.values_list("pk", "ticket__team_id", "origin", "author")}
    counts: dict[tuple, Counter[str]] = defaultdict(Counter)
    for event in events:
        if UUID(event.target_id) not in about:
            continue  # It was purged before it was counted.
        team_id, origin, author = about[UUID(event.target_id)]
        is_their_text = origin in (Origin.EDITED, Origin.WRITTEN) and author == event.actor_name
        approval = "edited" if is_their_text else "unedited"
        count = counts[event.at.astimezone(UTC).date(), team_id, event.actor_name]
        count["rejected" if event.event == Event.DRAFT_REJECTED else approval] += 1
        count.update(timed="seconds" in event.data, seconds=event.data.get("seconds", 0))
    for (day, team_id, reviewer), count in counts.items():
        tally, _ = ReviewerTally.objects.get_or_create(tenant_id=tenant_id, day=day, team_id=team_id, reviewer=reviewer)
        ReviewerTally.objects.filter(pk=tally.pk).update(**{name: F(name) + int(more) for name, more in count.items()})


def reviewer_figures(actor: Actor, *, since: date | None, until: date | None, team: str = "") -> list[dict[str, Any]]:
    actor.require(Permission.AUDIT)
    tallies = actor.scoped(ReviewerTally.objects.all(), team="team_id")
    tallies = tallies.filter(day__range=(since or date.min, until or date.max))
    if team:
        tallies = tallies.filter(team__name=team)
    sums = tallies.values_list("reviewer").annotate(*(Sum(name) for name in ReviewerTally.COUNTS)).order_by("reviewer")
    return [_figures(*row) for row in sums]


def _figures(reviewer: str, unedited: int, edited: int, rejected: int, timed: int, seconds: int) -> dict[str, Any]:
    return {
        "reviewer": reviewer,
        "decisions": unedited + edited + rejected,
        "approvedUnedited": unedited,
        "approvedEdited": edited,
        "rejected": rejected,
        "editRate": round(edited / (unedited + edited), 3) if unedited + edited else None,
        "meanSecondsOnScreen": round(int(seconds) / timed, 1) if timed else None,
    }
