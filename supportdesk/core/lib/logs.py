"""Log lines that hold no customer text and no secret."""

import logging
import traceback
from typing import Any


class PrivateFormatter(logging.Formatter):
    """Shows where an exception arose and its type. Its message may quote a row or a request, so that is left out."""

    def formatException(self, ei: Any) -> str:
        kind, _, stack = ei
        return "".join(traceback.format_tb(stack)) + f"{kind.__module__}.{kind.__qualname__}"


def name_the_route(record: logging.LogRecord) -> bool:
    """Django logs a failed request's path, which may hold a ticket id or an invitation. Log its pattern instead."""
    if request := getattr(record, "request", None):
        route = getattr(request.resolver_match, "route", "(no route)")
        record.msg, record.args = "%s %s answered %s", (request.method, route, getattr(record, "status_code", "?"))
    return True
