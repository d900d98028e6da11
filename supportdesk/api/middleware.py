from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.urls import Resolver404, resolve

from supportdesk.api.calls import respond
from supportdesk.api.failures import problem
from supportdesk.core.lib.body_limits import is_too_large, too_large
from supportdesk.core.lib.errors import NotFound

Handler = Callable[[HttpRequest], HttpResponse]


def api_lane(get_response: Handler) -> Handler:
    """A call goes straight to its view, past the middleware of pages: it has no session, and is never redirected.

    A trailing slash or an empty parameter means nothing, and every failure is JSON.
    """

    def middleware(request: HttpRequest) -> HttpResponse:
        if not request.path_info.startswith("/api/"):
            return get_response(request)
        request.path_info = request.path_info.removesuffix("/")
        query = request.META.get("QUERY_STRING")
        if query:
            request.META["QUERY_STRING"] = "&".join(each for each in query.split("&") if not each.endswith("="))
        try:
            request.resolver_match = match = resolve(request.path_info)
        except Resolver404:
            return problem(NotFound("endpoint"))
        if is_too_large(request):
            return problem(too_large(request))
        if match.url_name == "openapi-view":
            return get_response(request)
        response = match.func(request, **match.kwargs)
        if response.status_code == 405:
            allowed = response["Allow"]
            response = respond({"code": "wrong_method", "detail": f"This path takes {allowed}."}, 405)
            response["Allow"] = allowed
        response["X-Content-Type-Options"] = "nosniff"
        return response

    return middleware
