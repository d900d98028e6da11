"""Whom a session id may mean, and which rows of a rewritten session are the same as before."""

import re
from collections.abc import Sequence

from rapidfuzz.distance import Indel

from supportdesk.core.lib import phones
from tickets.identity import addresses_in
from tickets.models import Kind

MAX_MENTIONS = 10
_NODE_SUFFIX = re.compile(r"(?<=.)__(?=[A-Za-z0-9][A-Za-z0-9_-]*$)")
_MENTION = re.compile(r'"ticketId": ?"([^"\\]{1,200})"|(?<![\w.+-])([\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,5})')


def keys_of(session_name: str) -> list[str]:
    """What its key may be, longest first. With the key taken from its input, n8n adds `__` and the node's name."""
    cuts = [found.start() for found in _NODE_SUFFIX.finditer(session_name)]
    return [session_name, *(session_name[:cut] for cut in reversed(cuts[:5]))]


def key_of(session_name: str) -> str:
    return keys_of(session_name)[-1]


def handle_of(name: str) -> str:
    """The same for a session's id and for any address or ticket id that it may mean. Other names share it too."""
    key = key_of(name)
    meant = addresses_in(key)
    if Kind.PHONE in meant:
        return meant[Kind.PHONE][-phones.ENDING :]
    return meant.get(Kind.EMAIL, key).lower()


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
            old_end = block.a + block.size
            new_end = block.b + block.size
    return same
