from collections.abc import Callable
from functools import cache
from urllib.parse import unquote
from zoneinfo import available_timezones

from django.core.exceptions import RequestDataTooBig
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils import timezone

from supportdesk.core.lib.body_limits import is_too_large

Handler = Callable[[HttpRequest], HttpResponse]
# Reviewers read hostile text beside an Approve button: nothing inline, nothing from elsewhere, and no framing.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_zones = cache(available_timezones)


def strict_pages(get_response: Handler) -> Handler:
    """Answer only by our own host names, under a strict content security policy, with times in the browser's zone."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info not in ("/healthz", "/readyz", "/metrics"):  # Probes come by whatever address reaches us.
            request.get_host()
        if is_too_large(request):
            raise RequestDataTooBig
        zone = unquote(request.COOKIES.get("zone", ""))
        with timezone.override(zone if zone and zone in _zones() else None):
            response = get_response(request)
        response.setdefault("Content-Security-Policy", POLICY)
        return response

    def process_exception(request: HttpRequest, error: Exception) -> HttpResponse | None:
        is_outage = isinstance(error, OperationalError | InterfaceError)
        return HttpResponse(render_to_string("503.html"), status=503) if is_outage else None

    middleware.process_exception = process_exception  # type: ignore[attr-defined]
    return middleware
