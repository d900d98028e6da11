"""Email addresses and Message-IDs, each in one stored spelling."""

import re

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
