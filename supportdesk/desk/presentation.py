"""Template filters. Users' text always leaves here escaped."""

import html
import math
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django import template
from django.template.defaultfilters import stringfilter
from django.utils import dateformat, timezone
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import Truncator
from django.utils.translation import gettext as _
from rapidfuzz.distance import Indel

from approvals.delivery.queries import steps_of
from approvals.models import Draft
from supportdesk.core.lib import markdown
from supportdesk.core.lib.db import COUNT_CAP
from supportdesk.core.lib.detectors import find_links, is_shared_by_strangers
from supportdesk.core.lib.errors import Refusal
from tickets.details import as_text, is_link
from tickets.files import PICTURES, Entry
from tickets.models import Customer, Message

register = template.Library()

# Joiners and variation selectors are part of emoji and of many scripts, so they count only after an ASCII letter.
INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f"
    "\u3164\ufeff\uffa0\ufff9-\ufffb\U000e0000-\U000e01ef]|(?<=[A-Za-z ./@])[\u200c\u200d\ufe00-\ufe0f]"
)
_INVISIBLE_RUN = re.compile(f"(?:{INVISIBLE.pattern})++")
MAX_MARKED_RUNS = 100
NAMED_IN_A_RUN = 4
DIFF_CONTEXT = 16


@register.filter
def visible(text: object) -> SafeString:
    """Invisible and direction-changing characters are replaced by their code points.

    A run of them is marked once. In a text that is full of them, later runs only get a sign, to keep the page small.
    """
    marked, runs = _INVISIBLE_RUN.subn(_code_points, html.escape(str(text)), count=MAX_MARKED_RUNS)
    return SafeString(_INVISIBLE_RUN.sub("\ufffd", marked) if runs else marked)


@register.filter
@stringfilter
def shortened(text: str, length: int) -> SafeString:
    """`visible`, for the start of a text."""
    return visible(Truncator(text).chars(length) if len(text) > length else text)


def _code_points(run: re.Match[str]) -> str:
    named = " ".join(f"U+{ord(sign):04X}" for sign in run[0][:NAMED_IN_A_RUN])
    more = f" +{len(run[0]) - NAMED_IN_A_RUN:,}" if len(run[0]) > NAMED_IN_A_RUN else ""
    return f'<span class="unseen">{named}{more}</span>'


@register.filter
def is_from_other_than(message: Message, customer: Customer) -> bool:
    return message.is_from_other_than(customer)


@register.filter
def listed(items: list[str]) -> str:
    return ", ".join(items)


@register.filter
def context_rows(context: dict[str, Any]) -> list[tuple[str, str]]:
    return list(as_text(context).items()) if context else []


register.filter("is_one_link", is_link)
register.filter("with_steps", steps_of)


@register.filter
def at(mapping: dict[str, Any], key: str) -> Any:
    return mapping.get(key, "")


@register.filter
def has_invisible(text: str) -> bool:
    return bool(INVISIBLE.search(text))


@register.filter
def is_picture(file: Entry) -> bool:
    return file.get("contentType") in PICTURES


@register.filter
def as_it_will_look(draft: Draft) -> str:
    """Empty for a reply that looks as its text does."""
    return markdown.preview(draft.body) if draft.html and markdown.has_formatting(draft.body, draft.html) else ""


@register.filter
def highlighted(text: str, warnings: list[dict[str, Any]]) -> SafeString:
    parts = []
    done = 0
    for warning in warnings:
        start = max(warning["start"], done)
        end = max(warning["end"], done)
        kind = "serious" if warning["serious"] else "mild"
        parts.append(format_html('{}<mark class="{}">{}</mark>', text[done:start], kind, text[start:end]))
        done = end
    return mark_safe("".join(parts) + escape(text[done:]))


@register.filter
def flagged(text: str, warning: dict[str, Any]) -> str:
    return text[warning["start"] : min(warning["end"], warning["start"] + 120)]


@register.filter
def cost(amount: float) -> str:
    """With four places, or as many more as it takes to show two digits."""
    places = max(4, 1 - math.floor(math.log10(amount))) if amount > 0 else 4
    return f"{amount:.{places}f}"


@register.filter
def domain_in(words: str) -> str:
    """The host of the link that a warning is about, if it is one that a team could call its own."""
    host = next((link.host.removeprefix("www.") for link in find_links(words)), "")
    is_a_name = re.fullmatch(r"[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z][a-z0-9-]+", host)
    return host if is_a_name and not is_shared_by_strangers(host) else ""


@register.simple_tag
def word_diff(old: str, new: str, brief: bool = False) -> SafeString:
    before, after = (re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+|\s+|.", text, re.DOTALL) for text in (old, new))
    parts: list[str] = []
    for same, removed, added in _runs(before, after):
        if brief and len(same) > 2 * DIFF_CONTEXT + 4:
            same = [*(same[:DIFF_CONTEXT] if parts else []), "…", *(same[-DIFF_CONTEXT:] if removed or added else [])]
        parts.append(visible("".join(same)))
        parts += [
            format_html("<{0}>{1}</{0}>", tag, visible(text))
            for tag, text in (("del", removed), ("ins", added))
            if text
        ]
    return mark_safe("".join(parts))


def _runs(before: list[str], after: list[str]) -> Iterator[tuple[list[str], str, str]]:
    """Each run of unchanged words, with the change after it. A shared space or short word doesn't split a change."""
    same: list[str] = []
    removed = added = ""
    for step in Indel.opcodes(before, after):
        old = before[step.src_start : step.src_end]
        new = after[step.dest_start : step.dest_end]
        is_slight = len("".join(old).strip()) <= 3 and step.src_end < len(before) and "\n" not in "".join(old)
        if step.tag != "equal" or (is_slight and (removed or added)):
            removed = removed + "".join(old)
            added = added + "".join(new)
            continue
        if removed or added:
            yield same, removed, added
        same = old
        removed = ""
        added = ""
    yield same, removed, added


@register.filter
def when(moment: datetime) -> SafeString:
    """As short as is unambiguous, with the whole time and zone on hover."""
    zone = timezone.get_current_timezone()
    local = moment.astimezone(zone)
    now = timezone.now().astimezone(zone)
    if timedelta(minutes=-5) < now - local < timedelta(days=6):
        short = f"{local:%H:%M}" if local.date() == now.date() else f"{local:%a %H:%M}"
    else:
        short = f"{local.day} {local:%b %Y, %H:%M}"
    whole = f"{local:%Y-%m-%d %H:%M:%S %Z}"
    return SafeString(f'<time datetime="{local.isoformat()}" title="{whole}">{short}</time>')


@register.filter
def day_and_time(moment: datetime) -> str:
    """For a moment to come, where the weekday matters."""
    local = timezone.localtime(moment)
    return dateformat.format(local, "D j M, H:i" if local.year == timezone.localdate().year else "D j M Y, H:i")


@register.filter
def age(moment: datetime) -> str:
    return duration(max(0, (timezone.now() - moment).total_seconds()))


@register.filter
def duration(seconds: float | None) -> str:
    if seconds is None:
        return "—"
    minutes = seconds // 60
    if minutes < 120:
        return _("%d min") % minutes if minutes else _("%d s") % seconds
    return _("%d h") % (minutes // 60) if minutes < 48 * 60 else _("%d days") % (minutes // 1440)


@register.filter
def percent(share: float | None) -> str:
    return "—" if share is None else f"{share:.0%}"


@register.filter
def paired(these: list[Any], those: list[Any]) -> Iterator[tuple[Any, Any]]:
    return zip(these, those, strict=True)


@register.filter
def capped(count: int) -> str:
    return f"{COUNT_CAP - 1}+" if count >= COUNT_CAP else str(count)


@register.filter
def is_web_link(url: str) -> bool:
    return url.lower().startswith(("https://", "http://"))


@register.filter
def as_labelled(refusal: Refusal, label: str) -> str:
    return refusal.with_label(label)


@register.inclusion_tag("admin/tabs.html", takes_context=True)
def tabs(context: template.Context) -> dict[str, object]:
    entries = context["navigation"].menus.get(context.get("section"), [])
    here = context["request"].path
    return {"tabs": [(entry, here.startswith(entry.url)) for entry in entries]}
