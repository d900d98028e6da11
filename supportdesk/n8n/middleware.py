import json
import logging
import re
from collections.abc import Callable
from functools import cache
from http import HTTPMethod

from django.db import Error
from django.http import HttpRequest, HttpResponse
from django.urls import resolve, reverse

from supportdesk.n8n.actions import record_refusal
from supportdesk.n8n.reasons import faults_in

logger = logging.getLogger(__name__)
Handler = Callable[[HttpRequest], HttpResponse]


def note_refusals(get_response: Handler) -> Handler:
    """Keep refused API calls for the Connect page. List it before `api_lane`, which makes every failure JSON."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if 400 <= response.status_code < 500 and request.path_info.startswith("/api/"):
            try:
                _note(request, response)
            except Error as error:
                logger.warning("A refused call couldn't be recorded: %s", type(error).__name__)
        return response

    return middleware


def _note(request: HttpRequest, response: HttpResponse) -> None:
    problem = json.loads(response.content) if response.get("Content-Type") == "application/json" else {}
    route = request.resolver_match.route.removeprefix("api/v1") if request.resolver_match else ""
    record_refusal(
        secret=request.headers.get("Authorization", "").strip().rpartition(" ")[2],
        method=request.method if request.method in HTTPMethod.__members__ else "",
        route=re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", route),
        status=response.status_code,
        code=problem.get("code", ""),
        faults=faults_in(problem.get("detail", ""), _api_fields()) if response.status_code == 422 else [],
    )


@cache
def _api_fields() -> frozenset[str]:
    """Every name in our OpenAPI document's bodies and parameters."""
    document = json.loads(resolve(reverse("api:openapi-json")).func(HttpRequest()).content)
    schemas = document["components"]["schemas"].values()
    calls = (call for path in document["paths"].values() for call in path.values())
    in_bodies = {name for schema in schemas for name in schema.get("properties", ())}
    return frozenset(in_bodies | {each["name"] for call in calls for each in call.get("parameters", ())})
