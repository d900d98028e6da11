"""What we know of n8n's addresses and answers. It was seen on n8n 2.41.1."""

import re
from urllib.parse import urlsplit

from supportdesk.core.lib import http
from supportdesk.core.lib.errors import Invalid

# An address is written into JSON and n8n expressions, so it may hold no quote, brace or login.
ADDRESS = re.compile(r"https?://([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?(/[\w.~%-]+)*", re.ASCII | re.IGNORECASE)
# A page of the editor or a webhook, which people paste along with the address.
_PAGE = re.compile(
    r"/(?:home|signin|setup|(?:workflow|projects|settings|shared|templates|insights|webhook[\w-]*)(?=/))(?:/.*)?$"
)
# The execution's id, the Wait node's optional suffix, and the signature.
_WAITING = re.compile(r"(/webhook-waiting/[\w-]+)(?:/[\w-]+)*(?:\?[\w.~%=&/-]*)?", re.ASCII)
_USUAL_PORTS = {"http": 80, "https": 443}
MAX_URL = 2000
STARTING = "n8n is starting, and has taken nothing."


def clean_address(typed: str, field: str) -> str:
    """Where n8n is, which may be below a path of its own. Any page of its editor will do."""
    without_query = re.split("[?#]", typed.strip())[0].rstrip("/")
    try:
        origin, path = _split(without_query)
    except ValueError:
        origin = ""
    if not origin or not ADDRESS.fullmatch(without_query):
        raise Invalid(f"{field} must be an address such as https://host or http://host:port.", field=field)
    return origin + _PAGE.sub("", path)


def _split(url: str) -> tuple[str, str]:
    """The origin in its one spelling, and all that follows it."""
    parts = urlsplit(url)
    host = parts.netloc.lower()
    if parts.port == _USUAL_PORTS.get(parts.scheme):
        host = host.rpartition(":")[0]
    return f"{parts.scheme}://{host}", url[len(f"{parts.scheme}://{parts.netloc}") :]


def execution_of(resume_url: str, address: str) -> str:
    """The part of a resume URL that names its execution. No refusal quotes the rest, which is a secret."""
    if not address:
        raise _refusal("needs n8n's address. An admin gives it on the Connect n8n page")
    try:
        origin, rest = _split(resume_url)
    except ValueError:
        origin = ""
    if not ADDRESS.fullmatch(origin) or len(resume_url) > MAX_URL:
        raise _refusal("isn't a URL. Give the expression {{ $execution.resumeUrl }}")
    if not (origin + rest).startswith(f"{address}/"):
        raise _refusal(f"is at {origin}, and must be under n8n's address, {address}. Check it on the Connect n8n page")
    waiting = _WAITING.fullmatch((origin + rest).removeprefix(address))
    if not waiting:
        raise _refusal("isn't that of a waiting webhook. Give the expression {{ $execution.resumeUrl }}")
    return address + waiting[1]


def _refusal(why: str) -> Invalid:
    return Invalid(f"resumeUrl {why}.", field="resumeUrl")


def is_starting(answer: http.Answer) -> bool:
    """Until its database is ready, n8n answers every request with a 200 and this notice."""
    return answer.status == 200 and answer.body.lstrip().startswith(b"n8n is starting up")
