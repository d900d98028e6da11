"""Email addresses and Message-IDs, each in one stored spelling."""

import re
from collections.abc import Iterable

from supportdesk.core.lib.errors import Invalid

_EMAIL = re.compile(r'[^\s@<>(),;:"\[\]\\]+@(?:[^\W_][\w-]*\.)*[^\W_][\w-]*')
_MESSAGE_ID = re.compile(r"[!#-'*-;=?-Z^-~]{1,250}")


def find_email(text: str) -> str:
    """The address in `dana@example.com` or `Dana <dana@example.com>`, or nothing."""
    address = text.strip()
    if address.endswith(">") and address.count("<") == 1:
        address = address[:-1].rpartition("<")[2].strip()
    address = address.removeprefix("mailto:")
    # A mail library would decode `=?utf-8?…?=` into another address.
    fits = len(address) <= 254 and address.isprintable() and "=?" not in address
    return address if fits and _EMAIL.fullmatch(address) else ""


def split_addresses(headers: Iterable[str]) -> list[str]:
    """A Cc header names several, and a quoted name may hold a comma."""
    found = re.findall(r'(?:"[^"]{0,200}"|[^,;])+', ",".join(headers)[:40_000])
    return [each.strip() for each in found if each.strip()]


def emails_in(text: str) -> list[str]:
    """The addresses among these words."""
    words = (word.strip(".'") for word in re.split(r'[\s<>(),;:"\[\]]+', text) if "@" in word)
    return list(filter(find_email, words))


def mailbox_of(address: str) -> str:
    """`Help+orders@acme.example` reaches the same people as `help@acme.example`."""
    local, _, domain = address.lower().rpartition("@")
    return f"{local.partition('+')[0]}@{domain}"


def clean_email(text: str, field: str) -> str:
    address = find_email(text)
    if not address:
        raise Invalid(f"{field} must be one email address, such as dana@example.com.", field=field)
    return address


def message_ids(header: str) -> list[str]:
    """The ids in a Message-ID or References header, each as `<id>`, without any that can't go back into one."""
    words = [
        bracketed or bare
        for bracketed, bare in re.findall(r"<([^<>\s]+)>|([^<>\s,]+)", header)
        if bracketed or "@" in bare
    ]
    return [f"<{word}>" for word in words if _MESSAGE_ID.fullmatch(word) and "=?" not in word]
