"""Telling the browser that the server has what was typed. Until then the tab keeps it."""

from django.conf import settings
from django.http import HttpResponse

COOKIE = "taken"


def with_taken(response: HttpResponse, *keys: str) -> HttpResponse:
    """Each key is the `data-keep` of a field. The next page's script forgets those, and deletes the cookie."""
    response.set_cookie(COOKIE, ".".join(keys), max_age=60, samesite="Lax", secure=settings.SESSION_COOKIE_SECURE)
    return response
