"""Reading a request's body, and answering every failure as `{code, detail}`."""

import json
import logging
import re
from itertools import islice
from typing import Any, NoReturn

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from ninja.errors import HttpError, ValidationError
from ninja.parser import Parser

from supportdesk.api.calls import respond
from supportdesk.api.fields import describe
from supportdesk.core.lib.body_limits import too_large
from supportdesk.core.lib.errors import Invalid, Refusal, TooLarge
from supportdesk.core.lib.text import one_line

logger = logging.getLogger(__name__)
MAX_PROBLEMS = 5
MAX_DEPTH = 32
MAX_VALUES = 20_000
_STRUCTURE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{},]', re.DOTALL)
_FILE_DATA = re.compile(rb'"data"\s{0,9}:\s{0,9}"[^"]*+"')
AS_JSON = "In n8n, set Body Content Type to JSON."


class JsonObject(Parser):
    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        _require_small_but_for_files(request)
        try:
            text = request.body.decode(json.detect_encoding(request.body), "surrogatepass")
            _require_modest(text)
            body = json.loads(text, parse_constant=_refuse_constant)
        except ValueError as error:
            raise Refusal("unreadable", f"The body isn't valid JSON: {error}. {AS_JSON}") from None
        if isinstance(body, str):
            detail = "The body is a JSON string, so it was encoded twice. Send the object itself, stringified once."
            raise Refusal("double_encoded", detail)
        if not isinstance(body, dict):
            raise Refusal("unreadable", f"The body must be a JSON object, not {describe(body)}.")
        return body


def _require_small_but_for_files(request: HttpRequest) -> None:
    excess = len(request.body) - settings.MAX_REQUEST_BYTES
    if excess > 0:
        files = islice(_FILE_DATA.finditer(request.body), MAX_VALUES)
        if excess > sum(each.end() - each.start() for each in files):
            raise too_large(request)


def _require_modest(text: str) -> None:
    """Before parsing, since 10 MB of empty lists would take 250 MB as objects."""
    if text.count("[") + text.count("{") <= MAX_DEPTH and text.count(",") < MAX_VALUES:
        return
    depth = 0
    values = 0
    for number, found in enumerate(_STRUCTURE.finditer(text)):
        sign = text[found.start()]
        depth += sign in "[{"
        depth -= sign in "]}"
        values += sign in ",[{"
        if depth > MAX_DEPTH:
            raise Refusal("unreadable", f"The body is nested too deeply: the limit is {MAX_DEPTH} levels.")
        if values > MAX_VALUES or number > 4 * MAX_VALUES:
            raise TooLarge("too_large", f"The body has more than {MAX_VALUES:,} values. Send fewer at a time.")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


def problem_view(refusal: Refusal) -> dict[str, Any]:
    return {"code": refusal.code, "detail": refusal.detail, **refusal.extra}


def problem(refusal: Refusal) -> HttpResponse:
    response = respond(problem_view(refusal), refusal.status)
    if refusal.status == 401:
        response["WWW-Authenticate"] = "Bearer"
    if refusal.status == 429:
        response["Retry-After"] = refusal.extra["retryAfter"]
    return response


def answer_failure(request: HttpRequest, error: Any) -> HttpResponse:
    if isinstance(error, HttpError) and error.__cause__:  # Ninja wraps what the parser raises.
        error = error.__cause__
    match error:
        case Refusal():
            return problem(error)
        case ValidationError() if error.errors[0]["loc"] == ("body", "given") and not request.body:
            return problem(Refusal("unreadable", f"The body is empty. Send a JSON object. {AS_JSON}"))
        case ValidationError():
            return problem(Invalid(" ".join(map(_sentence, error.errors[:MAX_PROBLEMS]))))
        case RequestDataTooBig() | TooManyFieldsSent():
            return problem(too_large(request))
        case OperationalError() | InterfaceError():
            logger.warning("The database couldn't answer: %s", type(error).__name__)
            return respond({"code": "unavailable", "detail": "The database couldn't answer. Try again shortly."}, 503)
    logger.error("An API call failed.", exc_info=error)
    return respond(
        {"code": "server_error", "detail": "Something went wrong on our side. It is safe to try again."}, 500
    )


def _sentence(error: dict[str, Any]) -> str:
    source, *path = error["loc"]
    field = one_line(".".join(map(str, path[1:] if source == "body" else path)), 100) or "The body"
    if error["type"] == "missing":
        return f"{field} is required, and can't be empty."
    if error["type"] == "extra_forbidden":
        return f"{field} is not a field of this request. Remove it."
    if error["type"] == "value_error":
        return f"{field} {error['msg'].removeprefix('Value error, ')}."
    return f"{field}: {error['msg']}."
