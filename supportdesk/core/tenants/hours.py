"""A tenant's business hours: reading them as they are typed, and counting time in them."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

from supportdesk.core.lib.days import read_day, weekday_named
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.tenants.models import Tenant

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
DAY = 24 * 60
# A target that the hours don't reach in ten years is never missed.
DAYS_COUNTED = 3660
# When a day begins for a tenant that has no hours on it.
MORNING = time(8)
_TIME = r"(\d\d?)(?:[:.](\d\d))? ?(am|pm)?"
_SPAN = re.compile(f"{_TIME} ?- ?{_TIME}")

# From and until, in minutes after midnight. A night shift ends after DAY.
Span = tuple[int, int]


@cache
def zone_names() -> list[str]:
    return sorted(name for name in available_timezones() if "/" in name or name == "UTC")


def clean_zone(typed: str) -> str:
    """A city's name is enough."""
    wanted = typed.strip().lower().replace(" ", "_")
    exact = [name for name in zone_names() if name.lower() == wanted]
    by_city = [name for name in zone_names() if name.lower().endswith(f"/{wanted}")]
    if not exact and len(by_city) != 1:
        raise Invalid(f"time_zone: “{typed[:60]}” isn't one, such as Europe/Berlin.", field="time_zone")
    return (exact or by_city)[0]


def clean_holiday(typed: str) -> str:
    """One with no year comes every year."""
    day, has_year = read_day(typed, "holidays")
    return day.isoformat() if has_year else _every_year(day)


def _every_year(day: date) -> str:
    return f"{day.day} {day:%b}"


def clean_hours(typed: str) -> str:
    """One line, such as `Mon-Fri 09:00-12:00, 13:00-17:00`."""
    weekdays, spans = _read_line(typed)
    is_a_run = len(weekdays) > 2 and weekdays == list(range(weekdays[0], weekdays[-1] + 1))
    names = [WEEKDAYS[each] for each in weekdays]
    days = f"{names[0]}-{names[-1]}" if is_a_run else ", ".join(names)
    return f"{days} " + ", ".join(f"{_clock(start)}-{_clock(end)}" for start, end in spans)


def _clock(minutes: int) -> str:
    hour, minute = divmod(minutes if minutes <= DAY else minutes - DAY, 60)
    return f"{hour:02}:{minute:02}"


def _read_line(typed: str) -> tuple[list[int], list[Span]]:
    line = re.sub(r"[–—]|\b(?:to|through|until)\b", "-", " ".join(typed.lower().split()))
    days = re.match(r"\D*", line)[0]  # type: ignore[index]
    weekdays = sorted({each for part in _parts(days.strip(": ")) for each in _read_weekdays(part, typed)})
    spans = [_read_span(part, typed) for part in _parts(line.removeprefix(days))]
    if not weekdays or not spans:
        raise _unreadable(typed)
    return weekdays, spans


def _parts(text: str) -> list[str]:
    return [part.strip() for part in re.split(r"[,;&]|\band\b", text) if part.strip()]


def _read_weekdays(text: str, typed: str) -> list[int]:
    ends = [weekday_named(word.strip()) for word in text.split("-")]
    first = ends[0]
    last = ends[-1]
    if first is None or last is None or len(ends) > 2:
        raise _unreadable(typed)
    return [(first + step) % 7 for step in range((last - first) % 7 + 1)]


def _read_span(text: str, typed: str) -> Span:
    found = _SPAN.fullmatch(text)
    if not found:
        raise _unreadable(typed)
    start = _minutes(*found.group(1, 2, 3), typed=typed)
    end = _minutes(*found.group(4, 5, 6), typed=typed)
    may_mean_afternoon = end <= start and 0 < end < 12 * 60 and not found[6] and len(found[4]) == 1
    if may_mean_afternoon or (found[6] == "pm" and not found[3] and start + 12 * 60 < end):
        detail = f"business_hours: “{typed[:80]}” doesn't say what is morning. Use a 24-hour clock, as in 09:00-17:00."
        raise Invalid(detail, field="business_hours")
    if start >= DAY:
        raise _unreadable(typed)
    return start, end if end > start else end + DAY


def _minutes(hour: str, minute: str | None, half: str | None, *, typed: str) -> int:
    hours = int(hour) % 12 + (12 if half == "pm" else 0) if half else int(hour)
    minutes = hours * 60 + int(minute or 0)
    if int(minute or 0) > 59 or minutes > DAY or (half and int(hour) > 12):
        raise _unreadable(typed)
    return minutes


def _unreadable(typed: str) -> Invalid:
    detail = f"business_hours: “{typed[:80]}” isn't days and times, such as Mon-Fri 09:00-17:00."
    return Invalid(detail, field="business_hours")


@lru_cache(maxsize=1000)
def _week(lines: tuple[str, ...]) -> list[list[Span]]:
    """Each weekday's spans. With no lines, every day is open throughout."""
    week: list[list[Span]] = [[] if lines else [(0, DAY)] for _ in WEEKDAYS]
    for weekdays, spans in map(_read_line, lines):
        for weekday in weekdays:
            week[weekday] += spans
    return week


def today_for(tenant: Tenant, now: datetime) -> date:
    return now.astimezone(ZoneInfo(tenant.time_zone)).date()


def _open_times(tenant: Tenant, day: date) -> list[tuple[datetime, datetime]]:
    """Those that begin on this day. They are in UTC, so that their lengths are right when the clocks change."""
    if day.isoformat() in tenant.holidays or _every_year(day) in tenant.holidays:
        return []
    midnight = datetime.combine(day, time(), ZoneInfo(tenant.time_zone))

    def at(minutes: int) -> datetime:
        return (midnight + timedelta(minutes=minutes)).astimezone(UTC)

    return [(at(start), at(end)) for start, end in _week(tuple(tenant.business_hours))[day.weekday()]]


def _open_times_touching(tenant: Tenant, day: date) -> list[tuple[datetime, datetime]]:
    """With those of the day before, whose night shift may reach into this day."""
    return [*_open_times(tenant, day), *_open_times(tenant, day - timedelta(days=1))]


def _open_times_before(tenant: Tenant, now: datetime) -> Iterator[tuple[datetime, datetime]]:
    """The latest first, and none overlapping another."""
    today = today_for(tenant, now)
    counted_from = now
    for back in range(DAYS_COUNTED):
        day = today - timedelta(days=back)
        spans = _open_times_touching(tenant, day)
        midnight = datetime.combine(day, time(), ZoneInfo(tenant.time_zone)).astimezone(UTC)
        for start, end in sorted(spans, key=lambda span: span[1], reverse=True):
            start = max(start, midnight)
            end = min(end, counted_from)
            if start < end:
                yield start, end
                counted_from = start


def overdue_before(tenant: Tenant, now: datetime) -> datetime:
    """Whoever has waited since this moment or longer has waited out the reply-time target, in business hours."""
    left = timedelta(minutes=tenant.reply_target_minutes)
    if not tenant.business_hours and not tenant.holidays:
        return now - left
    for start, end in _open_times_before(tenant, now):
        if end - start >= left:
            return end - left
        left -= end - start
    return now - timedelta(days=DAYS_COUNTED)


def is_open_at(tenant: Tenant, now: datetime) -> bool:
    spans = _open_times_touching(tenant, today_for(tenant, now))
    return any(start <= now < end for start, end in spans)


def start_of_work_on(tenant: Tenant, day: date) -> datetime:
    """If nobody works on that day, then on the next within a month on which somebody does."""
    days = [day + timedelta(days=ahead) for ahead in range(31)] if tenant.business_hours else []
    openings = [start for each in days for start, _ in _open_times(tenant, each)]
    return min(openings, default=datetime.combine(day, MORNING, ZoneInfo(tenant.time_zone)))
