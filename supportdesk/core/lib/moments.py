"""Reading a time as mail, helpdesks and JavaScript write it. One that could mean two things is refused."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from dateutil import parser

LONGEST = 100
FIRST_YEAR = 1970
LAST_YEAR = 2200
# Hours ahead of UTC. The American names are those of RFC 5322. BST and IST are missing, since each names several zones.
ZONES = {
    "UT": 0,
    "UTC": 0,
    "GMT": 0,
    "Z": 0,
    "EST": -5,
    "EDT": -4,
    "CST": -6,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "WET": 0,
    "WEST": 1,
    "CET": 1,
    "CEST": 2,
    "MEZ": 1,
    "MESZ": 2,
    "EET": 2,
    "EEST": 3,
    "MSK": 3,
    "SGT": 8,
    "HKT": 8,
    "JST": 9,
    "KST": 9,
    "AEST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
}
_EXAMPLE = "2027-01-04T09:12:00Z"
_UNREADABLE = f"must be a time such as {_EXAMPLE}, a mail's Date header, or seconds since 1970"
# Two days that differ in every part. Whatever a text leaves out is taken from one of them, and so shows.
_DEFAULTS = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))


class Unclear(ValueError):
    """Its text goes on from a field's name."""


def read_moment(text: str) -> datetime:
    """In UTC, which is also what a time with no zone is taken for. Raises `Unclear`."""
    text = text.strip()[:LONGEST]
    try:
        moment = _from_number(text) or _from_iso(text) or _from_words(text)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except Unclear:
        raise
    except (ValueError, ArithmeticError):
        raise Unclear(_UNREADABLE) from None
    if not FIRST_YEAR <= moment.year <= LAST_YEAR:
        raise Unclear(_UNREADABLE)
    return moment


def _from_number(text: str) -> datetime | None:
    if not re.fullmatch(r"\d{9,13}(\.\d+)?", text):
        return None
    number = float(text)
    is_milliseconds = number > 1e11
    return datetime.fromtimestamp(number / 1000 if is_milliseconds else number, UTC)


def _from_iso(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


def _from_words(text: str) -> datetime:
    # After an offset, mail and JavaScript may add the zone's name, which says nothing more.
    plain = re.sub(r"(\d:\d\d\D{0,8}[+-]\d\d:?\d\d) ?(?:[(\[].*|[A-Z]{3,5})$", r"\1", text.upper())
    plain = re.sub(r"[()]", "", re.sub(r"([AP])\.M\.", r"\1M", plain))
    # dateutil reads GMT+9 as POSIX does, as nine hours behind. People and JavaScript mean ahead.
    plain = re.sub(r"(?:GMT|UTC) ?(?=[+-]\d)", "", plain)
    if re.search(r"\d ?[A-Z]{3,5}[+-]\d{1,4}$", plain):
        raise Unclear(f"is “{text}”, which has both a zone's name and an offset. Give one, as in {_EXAMPLE}")
    moment, by_other_default = (parser.parse(plain, default=day, tzinfos=_zone) for day in _DEFAULTS)
    if moment != by_other_default:
        raise Unclear(f"is “{text}”, which lacks its day, month or year. Write it as {_EXAMPLE}")
    day_or_month = re.search(r"(?<![\d:./-])(\d\d?)[./-] ?(\d\d?)[./-] ?(\d\d\d?\d?)(?!\d)", plain)
    if day_or_month:
        first, second, year = map(int, day_or_month.groups())
        if year < 100 or (first != second and max(first, second) <= 12):
            raise Unclear(f"is “{text}”, which doesn't say which part is the day. Write it as {_EXAMPLE}")
    return moment


def _zone(name: str | None, seconds: int | None) -> tzinfo:
    if seconds is not None:
        return timezone(timedelta(seconds=seconds))
    if not name:
        return UTC
    if name not in ZONES:
        raise Unclear(f"has the zone {name}, which is unknown or could be several. Give an offset, such as +01:00")
    return timezone(timedelta(hours=ZONES[name]))
