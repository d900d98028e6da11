"""What every kind of memory source gives us."""

import hashlib
from datetime import datetime
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

from conversations.models import Source
from supportdesk.core.lib import network
from supportdesk.core.lib.vault import Unreadable, decrypt
from supportdesk.core.tenants.copies import NOT_LIVE, is_copy

MAX_ROW = 1_000_000
MAX_NAME = 500
TIMEOUT = 30


class SourceError(Exception):
    """A sentence that says what is wrong with a source, and how to mend it."""


class Row(NamedTuple):
    session: str
    raw: str
    checksum: int
    id: int | None = None
    at: datetime | None = None


def checksum(text: str) -> int:
    return int(hashlib.sha256(text.encode(errors="replace")).hexdigest()[:15], 16)


def locate(source: Source, usual_port: int) -> tuple[SplitResult, str, int]:
    """Its URL, and the checked address and port to connect to."""
    if is_copy(source.tenant_id):
        raise SourceError(NOT_LIVE)
    try:
        url = urlsplit(decrypt(source.encrypted_url))
        port = url.port or usual_port
        addresses = network.resolve(url.hostname or "", port, allow_private=source.allow_private)
    except (Unreadable, network.PrivateAddress) as error:
        raise SourceError(str(error)) from None
    except OSError:
        raise SourceError(f"The host name in {source.origin} can't be found. Check its spelling.") from None
    return url, min(addresses, key=lambda address: ":" in address), port  # IPv4 first: more networks carry it.
