"""The sidebar's counts."""

from functools import cached_property
from typing import Any

from django.conf import settings
from django.http import HttpRequest

from supportdesk.core.lib.db import capped_count
from supportdesk.core.lib.work import live_workers
from supportdesk.core.tenants.access import Actor
from supportdesk.desk import queues


class Counts:
    """Each is counted when a page first shows it, and only up to a cap."""

    def __init__(self, actor: Actor) -> None:
        self.actor = actor
        self.known: dict[str, int] = {}

    def of(self, slug: str) -> int:
        if slug not in self.known:
            self.known[slug] = capped_count(queues.QUEUES[slug].tickets(self.actor))
        return self.known[slug]

    def review(self) -> int:
        return self.of("review")

    def needs_draft(self) -> int:
        return self.of("needs-draft")

    def came_back(self) -> int:
        return self.of("came-back")

    @cached_property
    def deliveries(self) -> int:
        return capped_count(queues.troubled_deliveries(self.actor))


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
        "has_worker": live_workers().exists,
        "is_demo": bool(settings.DEMO_MAILBOX),
    }
