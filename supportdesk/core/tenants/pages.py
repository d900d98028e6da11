"""What every page shares: the login, the tenant that it acts on, and showing a refusal."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from supportdesk.core.lib.errors import Forbidden, NotFound, Refusal
from supportdesk.core.lib.rows import fetch
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.login import two_factor
from supportdesk.core.tenants.login.views import ask_to_log_in_again
from supportdesk.core.tenants.models import Membership, User

View = Callable[..., HttpResponse]
READS, POSTS, BOTH = ["GET", "HEAD"], ["POST"], ["GET", "HEAD", "POST"]


class Visit(HttpRequest):
    actor: Actor
    memberships: list[Membership]


def page(view: View, need: Permission, methods: list[str] = READS, *, about: type[Model] | None = None) -> View:
    """A view for members with this permission. `about` is the model of the row that the URL's `pk` names."""

    @never_cache
    @require_http_methods(methods)
    @wraps(view)
    def guarded(request: Any, **path: Any) -> HttpResponse:
        if not isinstance(request.user, User):
            return (
                ask_to_log_in_again(request) if request.POST.get("body") else redirect_to_login(request.get_full_path())
            )
        _drop_nuls(request)
        try:
            request.actor = Actor.member(_membership(request, about, path.get("pk")))
            request.actor.require(need)
            return two_factor.detour(request) or view(request, **path)
        except Refusal as refusal:
            return render(request, "admin/refusal.html", {"refusal": refusal}, status=refusal.status)

    return guarded


def _drop_nuls(request: Any) -> None:
    request.GET = request.GET.copy()
    for name, values in request.GET.lists():
        request.GET.setlist(name, [value.replace("\x00", "") for value in values])


def _membership(request: Any, about: type[Model] | None, pk: Any) -> Membership:
    """A row's own tenant comes first, then the form's, then the last one visited.

    So a link leads to the right tenant, and a tab left open on one never acts on another.
    """
    request.memberships = fetch(Membership, "user_id = %s ORDER BY it.id", request.user.pk, joining="tenant user").all()
    if not request.memberships:
        raise Forbidden("no_tenant", "You aren't a member of any tenant. Ask an admin for an invitation.")
    by_slug = {membership.tenant.slug: membership for membership in request.memberships}
    wanted = request.POST.get("tenant") or request.GET.pop("tenant", [""])[0]
    if about and len(by_slug) > 1:
        wanted = about._default_manager.filter(pk=pk).values_list("tenant__slug", flat=True).first() or wanted
    if wanted and wanted not in by_slug:
        raise NotFound(str(about._meta.verbose_name) if about else "page")
    if wanted and len(by_slug) > 1 and request.session.get("tenant") != wanted:
        request.session["tenant"] = wanted
    return by_slug.get(wanted or request.session.get("tenant"), request.memberships[0])


def whole_number(text: str | None, default: int = 0) -> int:
    """From a hidden field or a query string, where anything else just fails to match."""
    text = (text or "").strip()
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 19 else default
