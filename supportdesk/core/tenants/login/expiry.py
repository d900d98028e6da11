"""A form that is posted after its login has expired. What was typed rides along in the login form, and comes back."""

from urllib.parse import urlsplit

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _

# These may hold a password, which is never written back into a page.
NOT_CARRIED = ("url", "header_token", "password", "client_secret", "refresh_token")
LEFT_OUT = "secret_left_out"
MAX_CARRIED = 2**20


def ask_to_log_in_again(request: HttpRequest, *, has_page: bool) -> HttpResponse:
    """Afterwards it leads to the page that the button was on. `has_page` says that this address is one."""
    back = request.get_full_path() if has_page else _page_before(request)
    typed = request.POST.copy()
    typed.pop("csrfmiddlewaretoken", None)
    for name in NOT_CARRIED:
        if any(typed.pop(name, [])):
            typed[LEFT_OUT] = "1"
    if not typed or not has_page:
        return redirect_to_login(back)
    context = {"redirect_field_value": back, "typed": typed.urlencode()}
    return render(request, "account/login.html", context, status=403)


def _page_before(request: HttpRequest) -> str:
    referrer = request.headers.get("Referer", "")
    if not url_has_allowed_host_and_scheme(referrer, request.get_host()):
        return reverse("admin:index")
    return urlsplit(referrer)._replace(scheme="", netloc="").geturl()


def keep_typed(request: HttpRequest, page: str) -> None:
    """Called once the login has succeeded, so that no stranger can make us store anything."""
    typed = request.POST.get("typed", "")
    if typed and len(typed) <= MAX_CARRIED:
        request.session["typed"] = {urlsplit(page).path: typed}


def typed_before_login(request: HttpRequest) -> QueryDict:
    """On the page that the login leads back to. It leaves the session at once."""
    if not hasattr(request, "typed"):
        is_waiting = request.method == "GET" and "typed" in request.session
        typed = request.session.pop("typed").get(request.path_info, "") if is_waiting else ""
        if typed:
            messages.warning(request, _("Your login had expired, so nothing was done. Check the page, then try again."))
        if LEFT_OUT in QueryDict(typed):
            messages.warning(request, _("A URL or token isn't kept, because it is a secret. Enter it again."))
        request.typed = QueryDict(typed)  # type: ignore[attr-defined]
    return request.typed  # type: ignore[attr-defined]
