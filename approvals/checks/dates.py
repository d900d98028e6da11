"""Dates, deadlines and periods that are nowhere in the thread, the policy, the context or the sources.

Each is read into values that are the same in every language: `9 June`, `June 9th` and `09.06.2027` share one.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import cache, lru_cache
from typing import NamedTuple

from babel import Locale
from babel.localedata import exists
from babel.units import format_unit

from approvals.checks.lexicon import entries, phrases, plain, plain_in_place, wording_for, wordings
from approvals.checks.registry import Context, Finding, check, shorten
from approvals.checks.sentences import without_signature
from supportdesk.core.lib.detectors import offsets_in_links

HOURS_IN = {"hour": 1, "day": 24, "week": 7 * 24, "month": 30 * 24, "year": 360 * 24}
_TOKEN = re.compile(r"\d{1,4}(?:[./-]\d{1,4}){0,2}+(?![\d:]|[.,]\d)|\d[\d:.,]*|[^\W\d_]+|[^\w\s.–-]|\n")
# Empty words around a text let us look at the neighbours of any.
MARGIN = [""] * 4
_SEPARATOR = re.compile("[./-]")
Value = tuple[object, ...]


class Mention(NamedTuple):
    """It is known if any of its values is."""

    start: int
    end: int
    values: set[Value]


@dataclass
class Calendar:
    """What words mean, in one language or in all."""

    months: dict[str, int] = field(default_factory=dict)
    weekdays: dict[str, int] = field(default_factory=dict)
    # Portuguese has segunda-feira, whose first half alone also means "second".
    two_part_days: set[str] = field(default_factory=set)
    units: dict[str, int] = field(default_factory=dict)
    numbers: dict[str, int] = field(default_factory=dict)
    lists: dict[str, set[str]] = field(default_factory=dict)
    keywords: set[str] = field(default_factory=set)


@cache
def _calendar(language: str) -> Calendar:
    calendar = Calendar()
    for code in filter(exists, [language] if language else wordings()):
        locale = Locale.parse(code)
        for width in ("wide", "abbreviated"):
            calendar.months |= {plain(name).strip("."): n for n, name in locale.months["format"][width].items()}
        calendar.weekdays |= {plain(name).split("-")[0]: n for n, name in locale.days["format"]["wide"].items()}
        calendar.two_part_days |= {plain(name) for name in locale.days["format"]["wide"].values() if "-" in name}
        for unit, hours in HOURS_IN.items():
            names = [format_unit(count, f"duration-{unit}", locale=locale).split()[-1] for count in (1, 2)]
            calendar.units |= dict.fromkeys([*map(plain, names), *entries(f"{unit}s", code)], hours)
        for number, spellings in enumerate(entries("numbers", code), start=1):
            calendar.numbers |= dict.fromkeys(spellings.split("|"), number)
        calendar.numbers |= {word: 10 * tens for tens, word in enumerate(entries("tens", code), start=2)}
    calendar.lists = {
        name: set(entries(name, language))
        for name in ("fillers", "ranges", "tomorrow", "not_tomorrow", "within", "before_dates", "before_months")
    }
    calendar.keywords = {"h", *calendar.months, *calendar.weekdays, *calendar.units, *calendar.lists["tomorrow"]}
    return calendar


@check
def unknown_dates(text: str, context: Context) -> Iterator[Finding]:
    text = without_signature(text, context)
    unknown = list(_stated_in(text))
    for record in filter(None, (context.trusted_text, context.records, context.thread, context.sources)):
        unknown = [each for each in unknown if each.values.isdisjoint(known_from(record))]
    in_links = offsets_in_links(text) if unknown else set()
    for start, end in dict.fromkeys(each[:2] for each in unknown):
        if start not in in_links:
            detail = f"“{shorten(text[start:end])}” isn't in the thread, the context, the policy or the sources."
            yield Finding("unknown_date", "Unknown date or period.", detail, False, start, end)


def _stated_in(draft: str) -> Iterator[Mention]:
    """A draft is read narrowly, in its own language, so as not to cry wolf."""
    language = wording_for(draft) or "en"
    fillers = _calendar(language).lists["fillers"]
    found = list(_mentions([word for word in _words(draft) if word not in fillers], language, is_draft=True))
    tokens = [each for each in _TOKEN.finditer(draft) if plain(each[0]) not in fillers] if found else []
    for first, last, values in found:
        yield Mention(tokens[first].start(), tokens[last].end(), values)
    for each in phrases("deadlines", language).finditer(plain_in_place(draft)):
        yield Mention(*each.span(), {("deadline",)})


@lru_cache(maxsize=4)
def known_from(record: str) -> set[Value]:
    """What vouches for it is read widely, in every language, for the same reason."""
    fillers = _calendar("").lists["fillers"]
    words = [word for word in _words(record) if word not in fillers]
    known = {value for each in _mentions(words, "", is_draft=False) for value in each.values}
    known |= {("month", value[1]) for value in known if value[0] == "date"}
    return known | ({("deadline",)} if phrases("deadlines").search(plain(record)) else set())


def _words(text: str) -> list[str]:
    return _TOKEN.findall(text.lower()) if text.isascii() else list(map(plain, _TOKEN.findall(text)))


def _mentions(given: list[str], language: str, *, is_draft: bool) -> Iterator[Mention]:
    """Here a mention starts and ends at a word's number."""
    calendar = _calendar(language)
    words = [*MARGIN, *given, *MARGIN]

    def mention(first: int, last: int, *values: Value) -> Mention:
        return Mention(first - len(MARGIN), last - len(MARGIN), set(values))

    for at in [at for at, word in enumerate(words) if word in calendar.keywords or "0" <= word < ":"]:
        word = words[at]
        if word == "h" and words[at - 1] in ("24", "48", "72"):  # Any other is a time of day.
            yield mention(at - 1, at, ("hours", int(words[at - 1])))
        elif word in calendar.units:
            first, counts = _counts_before(words, at, calendar, is_draft=is_draft)
            yield from (mention(first, at, ("hours", count * calendar.units[word])) for count in counts)
        elif word in calendar.months and (day := _day_beside(words, at, language)):
            yield mention(min(at, day), max(at, day), ("date", calendar.months[word], int(words[day].split("-")[-1])))
        elif word in calendar.months and (not is_draft or words[at - 1] in calendar.lists["before_months"]):
            yield mention(at, at, ("month", calendar.months[word]))
        elif word in calendar.weekdays and not (is_draft and _needs_no_backing(words, at, calendar)):
            yield mention(at, at, ("weekday", calendar.weekdays[word]))
        elif word in calendar.lists["tomorrow"] and words[at - 1] not in calendar.lists["not_tomorrow"]:
            yield mention(at, at, ("tomorrow",))
        elif not (is_draft and words[at + 1] in calendar.units):
            is_announced = words[at - 1] in calendar.lists["before_dates"] and len(word) == 5 and words[at + 1] != "uhr"
            values = _numeric_date(word, is_draft=is_draft and not is_announced)
            if values:
                yield mention(at, at, *values)


def _counts_before(words: list[str], at: int, calendar: Calendar, *, is_draft: bool) -> tuple[int, list[int]]:
    """Where `3`, `3-5` or `three to five` starts before a unit, and its numbers."""

    def numbers(word: str) -> list[int]:
        if word in calendar.numbers:
            return [calendar.numbers[word]]
        parts = word.split("-")
        return [int(part) for part in parts] if all(part.isdecimal() and len(part) < 4 for part in parts) else []

    last = numbers(words[at - 1])
    if last and words[at - 2] in calendar.lists["ranges"] and numbers(words[at - 3]):
        return at - 3, [*numbers(words[at - 3]), *last]
    if last and words[at - 2].isdecimal() and words[at - 1].isdecimal():
        return at - 2, [*numbers(words[at - 2]), *last]
    # "Once a month" and "what a week" are no periods, and the article is the word for one in most languages.
    if is_draft and calendar.numbers.get(words[at - 1]) == 1 and words[at - 1] != "one":
        return at - 1, last if words[at - 2] in calendar.lists["within"] else []
    if not is_draft and not last:
        return at, [1, *numbers(words[at + 1] or words[at + 2]), *numbers(words[at + 2])]  # As in `return_days: 30`.
    return at - 1, last


def _day_beside(words: list[str], at: int, language: str) -> int | None:
    """The place of a month's day. Only in English does it come second."""
    for place in (at - 1, at + 1) if language in ("en", "") else (at - 1,):
        day = words[place].split("-")[-1]
        if day.isdecimal() and len(day) < 3 and 0 < int(day) <= 31:
            return place
    return None


def _needs_no_backing(words: list[str], at: int, calendar: Calendar) -> bool:
    """A weekday before its date, which is checked, or in a stretch such as Monday to Friday, which is no deadline."""
    if any(
        name.startswith(f"{words[at]}-") and name != "-".join(words[at : at + 2]) for name in calendar.two_part_days
    ):
        return True
    if any(word in calendar.weekdays for word in (*words[at - 4 : at], *words[at + 1 : at + 5])):
        return True
    return any(word in calendar.months or _numeric_date(word, is_draft=False) for word in words[at + 1 : at + 5])


def _numeric_date(word: str, *, is_draft: bool) -> set[Value]:
    """Day and month may come in either order. With no year, a draft's must look like 09/06, unlike 24/7 or 10.01."""
    parts = _SEPARATOR.split(word)
    if not all(part.isdecimal() and len(part) in (1, 2, 4) for part in parts) or len(parts) not in (2, 3):
        return set()
    if len(parts[0]) == 4:
        year, *pair = parts
        orders = [pair]
    else:
        year = "".join(parts[2:])
        orders = [parts[:2], parts[1::-1]]
    is_short_date = len(word) == 5 and "/" in word
    if len(orders[0]) < 2 or len(year) == 1 or (is_draft and not year and not is_short_date):
        return set()
    values: set[Value] = set()
    for month, day in orders:
        with suppress(ValueError):
            when = date(int(year) if len(year) == 4 else 2000, int(month), int(day))
            values.add(("date", when.month, when.day))
            if len(year) == 4 and not is_draft:
                values.add(("weekday", when.weekday()))
    return values
