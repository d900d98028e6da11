"""The numbers in the sidebar and on the queues' tabs. Every page has some, so they are made to cost little."""

from typing import Any

from django.core.cache import caches
from django.db.models import QuerySet

from supportdesk.core.lib.db import COUNT_CAP, capped_count, capped_count_sql
from supportdesk.core.lib.prepared import run
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.tenants.access import Actor
from supportdesk.desk import queues

FULL_SECONDS = 5


class Counts:
    """By a queue's slug, or "deliveries". Each is counted when a page first shows it, and only up to a cap."""

    def __init__(self, actor: Actor) -> None:
        self.actor = actor
        self.known: dict[str, int] = {}

    def __getitem__(self, slug: str) -> int:
        slug = slug.replace("_", "-")
        if slug not in self.known:
            self.known[slug] = self._count_unless_full(slug)
        return self.known[slug]

    def _count_unless_full(self, slug: str) -> int:
        """Counting up to the cap costs the most, and "999+" stays near enough for a few seconds."""
        key = self._key(slug)
        if caches["process"].get(f"full:{key}"):
            return COUNT_CAP
        count = self._count(slug, key)
        if count == COUNT_CAP:
            caches["process"].set(f"full:{key}", True, FULL_SECONDS)
        return count

    def _count(self, slug: str, key: str) -> int:
        """Building and planning the query takes longer than counting, so both are done once."""
        if slug in queues.QUEUES and queues.QUEUES[slug].is_timed:
            return capped_count(self._rows(slug))
        sql: Any = caches["process"].get_or_set(f"count:{key}", lambda: capped_count_sql(self._rows(slug)), None)
        [(count,)] = run(sql)
        return count

    def _key(self, slug: str) -> str:
        """All that the query depends on."""
        actor = self.actor
        whose = actor.id if slug in queues.QUEUES and queues.QUEUES[slug].is_personal else ""
        teams = fingerprint(str(actor.team_ids))
        return f"{slug}:{actor.tenant_id}:{actor.tenant.second_reviewer}:{whose}:{teams}"

    def _rows(self, slug: str) -> QuerySet:
        if slug == "deliveries":
            return queues.troubled_deliveries(self.actor)
        return queues.QUEUES[slug].tickets(self.actor)


def counts_for(request: Any) -> Counts:
    if not hasattr(request, "counts"):
        request.counts = Counts(request.actor)
    return request.counts
