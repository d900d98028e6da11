"""The sidebar's counts."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.db import connection
from django.db.models import QuerySet
from django.http import HttpRequest

from supportdesk.core.lib.db import COUNT_CAP, capped_count
from supportdesk.core.lib.work import count_workers
from supportdesk.core.tenants.access import Actor
from supportdesk.desk import queues

_COUNTED: dict[str, Any] = {slug: queue.tickets for slug, queue in queues.QUEUES.items()} | {
    "deliveries": queues.troubled_deliveries
}
IN_SIDEBAR = ("review", "needs-draft", "came-back", "deliveries")
_compiled: dict[tuple[Any, ...], tuple[str, Any]] = {}


class Counts:
    """Each is counted when a page first shows it, and only up to a cap."""

    def __init__(self, actor: Actor) -> None:
        self.actor = actor
        self.known: dict[str, int] = {}

    def __getitem__(self, slug: str) -> int:
        if (slug := slug.replace("_", "-")) not in self.known:
            self.known[slug] = self._count(slug, _COUNTED[slug])
        return self.known[slug]

    def _count(self, slug: str, rows_for: Callable[[Actor], QuerySet]) -> int:
        """Every page has the sidebar's, whose SQL depends only on whom it is for. So that is built once."""
        if slug not in IN_SIDEBAR:
            return capped_count(rows_for(self.actor))
        if (key := (slug, self.actor.tenant_id, self.actor.team_ids)) not in _compiled:
            capped = rows_for(self.actor).order_by().values("pk")[:COUNT_CAP]
            _compiled[key] = capped.query.sql_with_params()
        sql, params = _compiled[key]
        [count] = connection.cursor().execute(f"SELECT count(*) FROM ({sql}) AS it", params).fetchone()
        return count


def counts_for(request: Any) -> Counts:
    if not hasattr(request, "counts"):
        request.counts = Counts(request.actor)
    return request.counts


def navigation(request: HttpRequest) -> dict[str, Any]:
    if not (actor := getattr(request, "actor", None)):
        return {}
    return {
        "actor": actor,
        "can": actor.can,
        "counts": counts_for(request),
        "has_worker": count_workers,
        "is_demo": bool(settings.DEMO_MAILBOX),
    }
