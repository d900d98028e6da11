import time
from functools import lru_cache

from django.conf import settings
from django.db import DatabaseError, InterfaceError, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from supportdesk.ops.metrics import Desk
from supportdesk.ops.readiness import why_not_ready

READY_SECONDS = 2


def health(request: HttpRequest) -> HttpResponse:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except (DatabaseError, InterfaceError):
        return JsonResponse({"code": "unavailable", "detail": "The database can't be reached."}, status=503)
    return JsonResponse({"status": "ok"})


def ready(request: HttpRequest) -> HttpResponse:
    trouble = _trouble_at(int(time.monotonic() / READY_SECONDS))
    if trouble:
        return JsonResponse({"code": "unavailable", "detail": trouble}, status=503)
    return JsonResponse({"status": "ready"})


@lru_cache(maxsize=1)
def _trouble_at(tick: int) -> str:
    """Anyone may ask, so a process writes to find out only once in each tick."""
    return why_not_ready()


def metrics(request: HttpRequest) -> HttpResponse:
    """They span every tenant, so no tenant's token opens them."""
    given = request.headers.get("Authorization", "").removeprefix("Bearer ")
    if not (settings.METRICS_TOKEN and constant_time_compare(given, settings.METRICS_TOKEN)):
        problem = {"code": "no_token", "detail": "Set SUPPORTDESK_METRICS_TOKEN, and send it as a Bearer token."}
        return JsonResponse(problem, status=401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(generate_latest(Desk()), content_type=CONTENT_TYPE_LATEST)
