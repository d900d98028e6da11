"""The sidebar and the tabs, as one visitor sees them."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from django.contrib import admin
from django.urls import get_urlconf, reverse

from approvals.delivery.queries import stopped_approvals_of
from supportdesk.core.admin.links import Link, Menu
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.lib.work import count_workers
from supportdesk.core.tenants.login.expiry import typed_before_login
from supportdesk.desk.counts import counts_for
from supportdesk.desk.presentation import capped

IN_SIDEBAR = ("review", "needs-draft", "came-back", "deliveries")


class Posted(dict[str, Any]):
    """What a form posted, for templates. They are slow to find that a key is missing, so here none is."""

    def __missing__(self, name: str) -> str:
        return ""


@dataclass(frozen=True)
class Entry:
    label: str
    url: str
    section: str
    # The number beside it, if any, and whether that number is of things gone wrong.
    count: str = ""
    is_alarm: bool = False


class Navigation:
    def __init__(self, request: AdminRequest) -> None:
        self.request = request

    @cached_property
    def menus(self) -> dict[str, list[Entry]]:
        menus: dict[str, list[Entry]] = {}
        for link, entry in _links(get_urlconf()):
            if link.is_for(self.request.actor):
                menus.setdefault(link.menu, []).append(self._with_count(entry))
        return menus

    def _with_count(self, entry: Entry) -> Entry:
        if entry.section not in IN_SIDEBAR:
            return entry
        count = counts_for(self.request)[entry.section]
        is_alarm = entry.section == "deliveries"
        if is_alarm and not count:
            return entry
        return replace(entry, count=capped(count), is_alarm=is_alarm)

    def sidebar(self) -> list[tuple[str, list[Entry]]]:
        return [(str(menu.label), self.menus[menu]) for menu in Menu if menu in self.menus]


@cache
def _links(urlconf: str | None) -> list[tuple[Link, Entry]]:
    links = admin.site.links()  # type: ignore[attr-defined]
    return [
        (link, Entry(str(link.label), reverse(link.url_name, urlconf, link.url_args), link.section)) for link in links
    ]


def navigation(request: Any) -> dict[str, Any]:
    actor = getattr(request, "actor", None)
    if not actor:
        return {}
    return {
        "actor": actor,
        "can": actor.can,
        "posted": Posted((request.POST or typed_before_login(request)).items()),
        "counts": counts_for(request),
        "stopped_approvals": lambda: stopped_approvals_of(actor),
        "has_worker": count_workers,
        "navigation": Navigation(request),
    }
