"""Whom a session id may mean, and which rows of a rewritten session are the same as before."""

import re
from collections.abc import Collection, Iterable, Sequence

from rapidfuzz.distance import Indel

MAX_MENTIONS = 10
_NODE_SUFFIX = re.compile(r"(?<=.)__[A-Za-z0-9][A-Za-z0-9_-]*$")
_WRAPPING = re.compile(r"^(?:whatsapp|tel|sms|phone|mailto|email):|@(?:s\.whatsapp\.net|c\.us)$", re.IGNORECASE)
_MENTION = re.compile(r'"ticketId": ?"([^"\\]{1,200})"|(?<![\w.+-])([\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,5})')


def key_of(session_name: str) -> str:
    """With its key taken from the input, n8n's memory node adds `__` and its own name."""
    return _NODE_SUFFIX.sub("", session_name)


def bare(key: str) -> str:
    """`whatsapp:+12025550199` and `12025550199@c.us` are phone numbers."""
    return _WRAPPING.sub("", key.strip())


def phone_digits(key: str) -> str:
    return re.sub(r"\D", "", key) if re.fullmatch(r"\+?[0-9 ().\-/]{7,25}", key) else ""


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


def same_phone(a: str, b: str) -> bool:
    """One may lack the plus, or have a trunk zero in place of the country code."""
    shorter, longer = sorted((number.lstrip("+0") for number in (a, b)), key=len)
    return len(shorter) >= 6 and longer.endswith(shorter) and len(longer) - len(shorter) <= 3


def names_person(names: Iterable[str], identifiers: Collection[str]) -> bool:
    """Whether any of these session ids is one of a person's ids, emails or phones, in any usual spelling."""
    for name in names:
        digits = phone_digits(bare(name))
        for each in identifiers:
            is_email = "@" in each and bare(name).lower() == each.lower()
            if name == each or is_email or (digits and each.startswith("+") and same_phone(each, digits)):
                return True
    return False
