"""The admin site: the registered screens, the pages that aren't about one model, and the links to both."""

from django.contrib import admin
from django.core.checks import CheckMessage, Error
from django.http import HttpRequest
from django.urls import URLPattern, URLResolver, include, path

from supportdesk.core.admin.links import Link
from supportdesk.core.admin.pages import BOTH, View, page
from supportdesk.core.admin.scoped import ScopedAdmin
from supportdesk.core.tenants.access import Permission

# Django finds every app's admin module, and these libraries' screens know nothing of tenants.
NEVER_SERVED = ("django.contrib.", "allauth.", "procrastinate.")

_pages: list[URLPattern] = []
_links: list[Link] = []


def add_pages(*pages: URLPattern) -> None:
    _pages.extend(pages)


def add_links(*links: Link) -> None:
    _links.extend(links)


class DeskSite(admin.AdminSite):
    @property
    def screens(self) -> list[ScopedAdmin]:
        return [each for each in self._registry.values() if isinstance(each, ScopedAdmin)]

    def links(self) -> list[Link]:
        of_screens = [screen.link() for screen in self.screens if screen.menu]
        return sorted([*_links, *of_screens], key=lambda link: link.position)

    def each_context(self, request: HttpRequest) -> dict[str, object]:
        return {}

    def admin_view(self, view: View, cacheable: bool = False) -> View:  # type: ignore[override]
        """Django wraps each of a screen's views in this. One that belongs to no screen is for the tenant's admins."""
        screen = getattr(view, "__self__", None)
        need = screen.need if isinstance(screen, ScopedAdmin) else Permission.CONFIGURE
        return page(view, need, BOTH)

    def get_urls(self) -> list[URLPattern | URLResolver]:
        return [*_pages, *(path(f"{screen.get_slug()}/", include(screen.urls)) for screen in self.screens)]

    def check(self, app_configs: object) -> list[CheckMessage]:
        errors = super().check(app_configs)  # type: ignore[arg-type]
        for model_admin in self._registry.values():
            comes_with_a_library = model_admin.model.__module__.startswith(NEVER_SERVED)
            if not isinstance(model_admin, ScopedAdmin) and not comes_with_a_library:
                message = f"The admin of {model_admin.opts.label} would show every tenant's rows."
                hint = "Subclass supportdesk.core.admin.ScopedAdmin."
                errors.append(Error(message, hint, obj=type(model_admin), id="supportdesk.E001"))
        return errors
