"""Serving a file that a stranger may have written, to a page or to the API."""

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from tickets.files import PICTURES, UNKNOWN_TYPE, pieces_of
from tickets.models import File

# Any other type might run in a browser, so it isn't named.
PASSIVE_TYPES = (*PICTURES, "image/heic", "application/pdf", "text/plain", "text/csv")
NOTHING_RUNS = "default-src 'none'; style-src 'unsafe-inline'; sandbox"


def download(file: File) -> StreamingHttpResponse:
    """Only a picture is shown in place."""
    is_passive = file.content_type in PASSIVE_TYPES or file.content_type.startswith(("audio/", "video/"))
    headers = {
        "Content-Type": file.content_type if is_passive and "xml" not in file.content_type else UNKNOWN_TYPE,
        "Content-Length": str(file.size),
        "Content-Disposition": content_disposition_header(file.content_type not in PICTURES, file.name),
        "Content-Security-Policy": NOTHING_RUNS,
        "Cross-Origin-Resource-Policy": "same-origin",
        "Cache-Control": "private, no-store",
    }
    return StreamingHttpResponse(pieces_of(file), headers=headers)
