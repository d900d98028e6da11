"""The first thing that a request meets: what we believe of a proxy, the request's id, and its line in the log."""

import ipaddress
import logging
import re
import secrets
import time
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from supportdesk.core.lib.logs import request_id

logger = logging.getLogger("supportdesk.requests")
Handler = Callable[[HttpRequest], HttpResponse]
_FIT_ID = re.compile(r"[\w-]{8,64}", re.ASCII)


def front_door(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        began = time.perf_counter()
        meta = request.META
        given_id = ""
        if not settings.TRUSTED_PROXIES:
            # No header is believed. With an https address, a proxy has ended TLS, since we don't speak it.
            meta["wsgi.url_scheme"] = settings.SUPPORTDESK_URL.partition(":")[0]
        elif _is_trusted(meta.get("REMOTE_ADDR", "")):
            meta["wsgi.url_scheme"] = "https" if meta.get("HTTP_X_FORWARDED_PROTO") == "https" else "http"
            given_id = meta.get("HTTP_X_REQUEST_ID", "")
        before = request_id.set(given_id if _FIT_ID.fullmatch(given_id) else secrets.token_hex(8))
        try:
            response = get_response(request)
            response["X-Request-ID"] = request_id.get()
            _log(request, response, time.perf_counter() - began)
            response._has_been_logged = True  # type: ignore[attr-defined]  # Or Django adds a line of its own.
            return response
        finally:
            request_id.reset(before)

    return middleware


def _is_trusted(address: str) -> bool:
    ip = ipaddress.ip_address(address or "0.0.0.0")
    ip = getattr(ip, "ipv4_mapped", None) or ip
    return any(ip in network for network in settings.TRUSTED_PROXIES)


def _log(request: Any, response: HttpResponse, seconds: float) -> None:
    """The route's pattern, never the path. Static files and probes that succeed aren't worth a line."""
    route = request.resolver_match.route if request.resolver_match else None
    if response.status_code < 400 and route in (None, "healthz", "readyz", "metrics"):
        return
    fields = {"method": request.method[:10], "route": route, "status": response.status_code}
    actor = getattr(request, "auth", None) or getattr(request, "actor", None)
    if actor:
        fields |= {"tenant": actor.tenant.slug, actor.kind: actor.id}
    level = logging.ERROR if response.status_code >= 500 else logging.INFO
    logger.log(level, "request", extra={"fields": fields | {"ms": round(seconds * 1000, 1)}})
