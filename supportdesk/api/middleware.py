from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from supportdesk.api.calls import respond
from supportdesk.api.failures import problem
from supportdesk.core.lib.errors import NotFound

Handler = Callable[[HttpRequest], HttpResponse]


def api_habits(get_response: Handler) -> Handler:
    """Under /api/ a trailing slash or an empty parameter means nothing, and Django's own failures are JSON too."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if not request.path_info.startswith("/api/"):
            return get_response(request)
        request.path_info = request.path_info.removesuffix("/")
        request.META["QUERY_STRING"] = "&".join(
            each for each in request.META.get("QUERY_STRING", "").split("&") if not each.endswith("=")
        )
        response = get_response(request)
        if response.status_code < 400 or response["Content-Type"] == "application/json":
            return response
        if response.status_code == 404:
            return problem(NotFound("endpoint"))
        if response.status_code == 405:
            refusal = respond({"code": "wrong_method", "detail": f"This path takes {response['Allow']}."}, 405)
            refusal["Allow"] = response["Allow"]
            return refusal
        return respond({"code": "unreadable", "detail": f"{response.reason_phrase}."}, response.status_code)

    return middleware
