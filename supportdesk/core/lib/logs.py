"""Log lines, one JSON object each, that hold no customer text and no secret."""

import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

request_id: ContextVar[str] = ContextVar("request_id", default="")


class JsonLines(logging.Formatter):
    """Of an exception it shows the type and the place. The message may quote a row or a request, so it is left out."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            # Django names a failed request's path, which may hold a ticket's id or an invitation.
            "message": "A request failed." if hasattr(record, "request") else record.getMessage(),
            **getattr(record, "fields", {}),
        }
        current = request_id.get()
        if current:
            line["requestId"] = current
        if record.exc_info and (kind := record.exc_info[0]):
            line["exception"] = f"{kind.__module__}.{kind.__qualname__}"
            line["traceback"] = "".join(traceback.format_tb(record.exc_info[2]))
        return json.dumps(line)
