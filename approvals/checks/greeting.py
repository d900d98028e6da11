"""A greeting that names someone other than the customer."""

import re
from collections.abc import Iterator
from functools import cache

from nicknames import NickNamer
from rapidfuzz.distance import Prefix

from approvals.checks.lexicon import entries, phrases, plain, plain_in_place
from approvals.checks.registry import Context, Finding, check, shorten

# A name that someone signs with is among the last words of their message.
SIGNATURE_WORDS = 4
SIGNATURE_LINES = 6
_WORD = re.compile(r"[^\W\d_]+")
_NAME = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*")
_OPENING = re.compile(r"[\s¡]*([^\n]{0,100})")
_LAST_MARK = re.compile(r"[.,!?]")
_DOUBLED = re.compile(r"(.)(?=\1)")
_END = re.compile(r"[ \xa0]*(?:[,.:;!—–]|-\s|$)")


@check
def wrong_name(text: str, context: Context) -> Iterator[Finding]:
    greeted = _greeted(text)
    if not greeted:
        return
    used = [word for name in greeted for word in _WORD.findall(plain(name[0]))]
    if not any(_is_same_name(word, name) for name in _names_known(context) for word in used):
        start = greeted[0].start()
        end = greeted[-1].end()
        detail = f"The customer hasn't called themselves {shorten(text[start:end])}."
        yield Finding("wrong_name", "Greets someone else.", detail, False, start, end)


def _greeted(text: str) -> list[re.Match[str]]:
    """The words with a capital that come after a greeting and any titles, and before a mark or the line's end."""
    opening = _OPENING.match(text)
    assert opening
    line = plain_in_place(opening[1])
    position = 0
    while found := phrases("greetings").match(line, position) or phrases("titles").match(line, position):
        position = len(line) - len(line[found.end() :].lstrip(" ,."))
    if not position:
        return []
    names: list[re.Match[str]] = []
    position += opening.start(1)
    while (name := _NAME.match(text, position)) and name[0][0].isupper() and len(names) < 4:
        names.append(name)
        position = name.end() + 1
        if text[name.end() : position] != " ":
            break
    is_closed = names and _END.match(opening[1], names[-1].end() - opening.start(1))
    is_a_name = not any(phrases("not_names").fullmatch(plain(name[0])) for name in names)
    return names if is_closed and is_a_name else []


def _names_known(context: Context) -> Iterator[str]:
    """A name that the customer only mentions, such as a colleague's, isn't theirs."""
    yield from _WORD.findall(plain(f"{context.customer_name} {context.customer_email.partition('@')[0]}"))
    said = plain(context.customer_wrote)
    short_lines = [line for line in said.splitlines() if 0 < len(line.split()) <= SIGNATURE_WORDS]
    introduced = [said[each.end() : each.end() + 30] for each in phrases("introductions").finditer(said[:2000])]
    recorded = [value for name, value in context.entries if "name" in name.lower()]
    yield from _WORD.findall(plain(" ".join([*recorded, *introduced, *short_lines[-SIGNATURE_LINES:]])))
    last_words = _WORD.findall(_LAST_MARK.split(said[-200:].strip(" .\n"))[-1])
    if len(last_words) <= SIGNATURE_WORDS:
        yield from last_words


@cache
def _nicknames() -> NickNamer:
    return NickNamer()


@cache
def _listed_nicknames() -> list[set[str]]:
    return [set(each.split("|")) for each in entries("nicknames")]


def _is_same_name(used: str, name: str) -> bool:
    """Also a short form: Jo, Josi or Fina for Josefina, and Bob for Robert."""
    shorter, longer = sorted((used, name), key=len)
    if used == name or (len(used) > 1 and len(name) > 2 and name.startswith(used)):
        return True
    if len(shorter) > 3 and shorter in longer:
        return True
    is_pet_form = len(used) <= min(5, len(name) - 1) and Prefix.similarity(_DOUBLED.sub("", used), name) >= max(
        3, len(used) - 2
    )
    is_listed = any({used, name} <= group for group in _listed_nicknames())
    return is_pet_form or is_listed or used in _nicknames().nicknames_of(name) | _nicknames().canonicals_of(name)
