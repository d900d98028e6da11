import io
import os
from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application

from supportdesk.core.lib.body_limits import limit_for
from supportdesk.core.lib.connections import limit_statements

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "supportdesk.settings")
django_application = get_wsgi_application()
limit_statements(settings.STATEMENT_SECONDS)


def application(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
    """For other WSGI servers. Django reads as many bytes as Content-Length says, so a chunked body is measured."""
    if "HTTP_TRANSFER_ENCODING" in environ and not environ.get("CONTENT_LENGTH"):
        body = environ["wsgi.input"].read(limit_for(environ["PATH_INFO"]) + 1)
        environ |= {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
    return django_application(environ, start_response)
