"""What every page shares: the login, the tenant that it acts on, and showing a refusal."""

from collections.abc import Callable
from functools import cache, wraps

from django.conf import settings
from django.contrib import admin
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, URLResolver, get_resolver, path, reverse, set_urlconf
from django.utils.encoding import escape_uri_path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from supportdesk.core.lib.errors import Conflict, Forbidden, NotFound, Refusal
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.login import two_factor
from supportdesk.core.tenants.login.expiry import ask_to_log_in_again
from supportdesk.core.tenants.models import Membership, User
from supportdesk.core.tenants.queries import memberships_of

View = Callable[..., HttpResponse]
READS = ["GET", "HEAD"]
POSTS = ["POST"]
BOTH = READS + POSTS


class AdminRequest(HttpRequest):
    """A request that has passed the checks of `page`."""

    actor: Actor
    user: User
    memberships: list[Membership]


def page(view: View, need: Permission, methods: list[str] = READS, *, about: type[Model] | None = None) -> View:
    """A view for members with this permission. `about` is the model of the row that the URL's `pk` names."""

    @never_cache
    @require_http_methods(methods)
    @wraps(view)
    def guarded(request: AdminRequest, tenant: str = "", **arguments: object) -> HttpResponse:
        if not request.user.is_authenticated:
            if request.method == "POST":
                return ask_to_log_in_again(request, has_page="GET" in methods)
            return redirect_to_login(request.get_full_path())
        _drop_nuls(request)
        try:
            request.actor = Actor.member(_membership(request, tenant, about, arguments.get("pk")))
            set_urlconf(tenant_urls(request.actor.tenant.slug))  # type: ignore[arg-type]
            request.actor.require(need)
            if not tenant:
                request.path = _in_tenant(request.path, request.actor)  # For the links that the page makes to itself.
            if not tenant and not about and len(request.memberships) > 1 and request.method != "POST":
                return redirect(_without_tenant_parameter(request))
            return two_factor.detour(request) or view(request, **arguments)
        except PermissionDenied:
            return _show_refusal(request, Forbidden("forbidden", "Your role doesn't let you do that."))
        except Refusal as refusal:
            return _show_refusal(request, refusal)

    return guarded


def _show_refusal(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    return render(request, "admin/refusal.html", {"refusal": refusal}, status=refusal.status)


def _drop_nuls(request: HttpRequest) -> None:
    query = request.GET.copy()
    for name, values in request.GET.lists():
        query.setlist(name, [value.replace("\x00", "") for value in values])
    request.GET = query  # type: ignore[assignment]


def _membership(request: AdminRequest, slug: str, about: type[Model] | None, pk: object) -> Membership:
    """The path names the tenant. In a link from outside, the row or `?tenant=` does, and else it is the last home."""
    memberships = memberships_of(request.user)
    if not memberships:
        raise Forbidden("no_tenant", "You aren't a member of any tenant. Ask an admin for an invitation.")
    request.memberships = memberships
    by_slug = {membership.tenant.slug: membership for membership in memberships}

    if not slug and about and len(memberships) > 1:
        slug = about._default_manager.filter(pk=pk).values_list("tenant__slug", flat=True).first() or ""
    slug = slug or request.GET.get("tenant", "")
    if slug in by_slug:
        return by_slug[slug]
    if slug:
        raise NotFound(str(about._meta.verbose_name) if about else "page")
    if request.method == "POST" and not about and len(memberships) > 1:
        raise Conflict("which_tenant", "That page doesn't say which tenant it is for. Open it again.")
    return by_slug.get(request.session.get("tenant", ""), memberships[0])


def _in_tenant(address: str, actor: Actor) -> str:
    outside = reverse("admin:index", urlconf=settings.ROOT_URLCONF)
    return actor.tenant.get_absolute_url() + address.removeprefix(outside)


def _without_tenant_parameter(request: HttpRequest) -> str:
    query = request.GET.copy()
    query.pop("tenant", None)
    return escape_uri_path(request.path) + (f"?{query.urlencode()}" if query else "")


@cache
def tenant_urls(slug: str) -> tuple[URLPattern | URLResolver, ...]:
    """A URLconf in which `reverse("admin:…")` leads into this tenant, so that Django's own links stay in it too."""
    return (path(f"admin/t/{slug}/", admin.site.urls), *get_resolver().url_patterns)


def whole_number(text: str | None, default: int = 0) -> int:
    """From a hidden field or a query string, where anything else just fails to match."""
    text = (text or "").strip()
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 19 else default
