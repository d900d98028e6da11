"""Reading a day as a person types it. One that could mean two days is refused."""

import re
from datetime import date, datetime, time, timedelta

from dateutil import parser

from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.text import one_line

# Leap years, so that 29 February is a day in both. Whatever a text leaves out is taken from one of them, and so shows.
_DEFAULTS = (datetime.combine(date(2000, 1, 1), time()), datetime.combine(date(2004, 3, 3), time()))
_SPAN = re.compile(r"(?:in |\+)?(\d{1,3}|a) ?(d|days?|w|weeks?)?")
JUST_PASSED_DAYS = 31
_WORDS = parser.parserinfo()


def weekday_named(word: str) -> int | None:
    """Monday is 0. Any beginning of two letters or more will do."""
    word = word.lower().rstrip(".")
    names = [names[-1].lower() for names in _WORDS.WEEKDAYS]
    return next((number for number, name in enumerate(names) if len(word) > 1 and name.startswith(word)), None)


def read_day(text: str, field: str) -> tuple[date, bool]:
    """Returns the day, and whether the text gave its year."""
    text = one_line(text, 60)
    numbers = re.fullmatch(r"(\d\d?)[./-] ?(\d\d?)(?:[./-] ?(\d*))?", text)
    if numbers:
        is_either_way = int(numbers[1]) != int(numbers[2]) and max(int(numbers[1]), int(numbers[2])) <= 12
        if is_either_way or len(numbers[3] or "") not in (0, 4):
            raise Invalid(f"{field}: “{text}” doesn't say which part is the day. Name the month.", field=field)
    try:
        one, other = (parser.parse(text, default=day, ignoretz=True).date() for day in _DEFAULTS)
    except (ValueError, ArithmeticError):
        one, other = (day.date() for day in _DEFAULTS)
    if (one.month, one.day) != (other.month, other.day):
        raise Invalid(f"{field}: “{text}” is no day. Write it as 25 Dec 2027 or 2027-12-25.", field=field)
    return one, one.year == other.year


def read_coming_day(text: str, field: str, *, today: date) -> date:
    """Also “tomorrow”, “Monday” and “3 days”. A day with no year is the next such, unless one has just passed."""
    words = " ".join(text.lower().split())
    words = {"today": "0", "tomorrow": "1", "next week": "monday"}.get(words, words.removeprefix("next "))
    span = _SPAN.fullmatch(words)
    if span:
        count = 1 if span[1] == "a" else int(span[1])
        return today + timedelta(days=count * (7 if (span[2] or "").startswith("w") else 1))
    weekday = weekday_named(words)
    if weekday is not None:
        return today + timedelta(days=(weekday - today.weekday() - 1) % 7 + 1)
    day, has_year = read_day(text, field)
    if has_year:
        return day
    coming = (today + timedelta(days=ahead) for ahead in range(1, 8 * 366))
    day = next(each for each in coming if (each.month, each.day) == (day.month, day.day))
    if timedelta(days=365 - JUST_PASSED_DAYS) < day - today <= timedelta(days=366):
        raise Invalid(f"{field}: “{one_line(text, 60)}” has just passed. If you mean {day.year}, say so.", field=field)
    return day
