"""Whom a session id may mean, and which rows of a rewritten session are the same as before."""

import re
from collections.abc import Collection, Sequence

from rapidfuzz.distance import Indel

from supportdesk.core.lib.addresses import same_phone

MAX_MENTIONS = 10
_NODE_SUFFIX = re.compile(r"(?<=.)__(?=[A-Za-z0-9][A-Za-z0-9_-]*$)")
_WRAPPING = re.compile(r"^(?:whatsapp|tel|sms|phone|mailto|email):|@(?:s\.whatsapp\.net|c\.us)$", re.IGNORECASE)
_MENTION = re.compile(r'"ticketId": ?"([^"\\]{1,200})"|(?<![\w.+-])([\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,5})')


def keys_of(session_name: str) -> list[str]:
    """What its key may be, longest first. With the key taken from its input, n8n adds `__` and the node's name."""
    cuts = [found.start() for found in _NODE_SUFFIX.finditer(session_name)]
    return [session_name, *(session_name[:cut] for cut in reversed(cuts[:5]))]


def key_of(session_name: str) -> str:
    return keys_of(session_name)[-1]


def email_in(key: str) -> str:
    return bare.lower() if "@" in (bare := _WRAPPING.sub("", key.strip())) else ""


def phone_in(key: str) -> str:
    """Its digits, after a plus where it is surely international, as in `whatsapp:+1202…` and `1202…@c.us`."""
    bare = _WRAPPING.sub("", key.strip())
    if not re.fullmatch(r"\+?[0-9 ().\-/]{7,25}", bare):
        return ""
    is_international = bare.startswith("+") or "@" in key
    return "+" * is_international + re.sub(r"\D", "", bare)


def mentions_in(prompt: str) -> list[str]:
    if "@" not in prompt and "ticketId" not in prompt:
        return []
    return [ticket or email.lower() for ticket, email in _MENTION.findall(prompt[:20_000])[:MAX_MENTIONS]]


def survivors(before: Sequence[int], after: Sequence[int]) -> dict[int, int]:
    """Given each row's checksum, maps places in `after` to the places in `before` that they repeat.

    One equal row that follows new ones, in place of none, is the same thing said again.
    """
    same: dict[int, int] = {}
    old_end = new_end = 0
    for block in Indel.opcodes(list(map(str, before)), list(map(str, after))).as_matching_blocks():
        is_said_again = block.size == 1 and bool(same) and block.b > new_end and block.a == old_end
        if not is_said_again:
            same |= {block.b + n: block.a + n for n in range(block.size)}
            old_end, new_end = block.a + block.size, block.b + block.size
    return same


def names_person(name: str, identifiers: Collection[str]) -> bool:
    """Whether this is one of a person's ids, emails or phones, in any usual spelling."""
    email, phone = email_in(name), phone_in(name)
    return any(
        name == each or (email and email == each.lower()) or (phone and same_phone(each, phone)) for each in identifiers
    )
