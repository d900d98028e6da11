"""The sidebar and the tabs, as one visitor sees them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from django.contrib import admin
from django.db import connection
from django.db.models import QuerySet
from django.urls import get_urlconf, reverse

from approvals.delivery.queries import stopped_approvals_of
from supportdesk.core.admin.links import Link, Menu
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.lib.db import COUNT_CAP, capped_count
from supportdesk.core.lib.work import count_workers
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.login.expiry import typed_before_login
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
        slug = slug.replace("_", "-")
        if slug not in self.known:
            self.known[slug] = self._count(slug, _COUNTED[slug])
        return self.known[slug]

    def _count(self, slug: str, rows_for: Callable[[Actor], QuerySet]) -> int:
        """Every page has the sidebar's, whose SQL depends only on whom it is for. So that is built once."""
        if slug not in IN_SIDEBAR:
            return capped_count(rows_for(self.actor))
        key = (slug, self.actor.tenant_id, self.actor.team_ids)
        if key not in _compiled:
            capped = rows_for(self.actor).order_by().values("pk")[:COUNT_CAP]
            _compiled[key] = capped.query.sql_with_params()
        sql, params = _compiled[key]
        [count] = connection.cursor().execute(f"SELECT count(*) FROM ({sql}) AS it", params).fetchone()
        return count


def counts_for(request: Any) -> Counts:
    if not hasattr(request, "counts"):
        request.counts = Counts(request.actor)
    return request.counts


@dataclass(frozen=True)
class Entry:
    link: Link
    url: str
    count: int | None


class Navigation:
    def __init__(self, request: AdminRequest) -> None:
        self.request = request

    @cached_property
    def menus(self) -> dict[str, list[Entry]]:
        counts = counts_for(self.request)
        menus: dict[str, list[Entry]] = {}
        for link, url in _links(get_urlconf()):
            if link.is_for(self.request.actor):
                count = counts[link.section] if link.section in IN_SIDEBAR else None
                menus.setdefault(link.menu, []).append(Entry(link, url, count))
        return menus

    def sidebar(self) -> list[tuple[str, list[Entry]]]:
        return [(str(menu.label), self.menus[menu]) for menu in Menu if menu in self.menus]


@cache
def _links(urlconf: str | None) -> list[tuple[Link, str]]:
    links = admin.site.links()  # type: ignore[attr-defined]
    return [(link, reverse(link.url_name, urlconf, link.url_args)) for link in links]


def navigation(request: Any) -> dict[str, Any]:
    actor = getattr(request, "actor", None)
    if not actor:
        return {}
    return {
        "actor": actor,
        "can": actor.can,
        "posted": request.POST or typed_before_login(request),
        "counts": counts_for(request),
        "stopped_approvals": lambda: stopped_approvals_of(actor),
        "has_worker": count_workers,
        "navigation": Navigation(request),
    }
