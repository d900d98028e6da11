from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.urls import URLPattern, include, path

from supportdesk.core.tenants.screens import Screen


class DeskSite(admin.AdminSite):
    """Django's admin with only our own URLs, so that no stock page can edit, delete or revert a row."""

    def __init__(self, name: str = "admin") -> None:
        super().__init__(name)
        self.pages: list[URLPattern] = []

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        return {}

    def get_urls(self) -> list[Any]:
        screens = [each for each in self._registry.values() if isinstance(each, Screen)]
        return [
            *self.pages,
            *(path(f"{screen.slug}/", include(screen.urls)) for screen in screens),
        ]


def add_pages(*pages: URLPattern) -> None:
    admin.site.pages.extend(pages)  # type: ignore[attr-defined]
