"""Characters that a reviewer can't see, other than those that a script or an emoji needs."""

import re
import unicodedata
from collections.abc import Iterator

from approvals.checks.registry import Context, Finding, check

INVISIBLE_RUN = re.compile(
    r"[\x00-\x08\x0e-\x1f\x7f\xad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    r"\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffb\U000e0000-\U000e01ef]+"
)
RIGHT_TO_LEFT = re.compile(r"[\u0590-\u061b\u061d-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
DIRECTION_HINTS = re.compile(r"[\u061c\u200e\u200f\u202a-\u202c\u2066-\u2069]{1,3}")
SELECTOR = re.compile(r"[\ufe00-\ufe0f\U000e0100-\U000e01ef]")
# Arabic to Sinhala, Myanmar, Khmer and Mongolian.
JOINING_SCRIPT = re.compile(r"[\u0600-\u0dff\u1000-\u109f\u1780-\u18af\ufb50-\ufdff\ufe70-\ufefc]")
# Thai, Lao, Tibetan, Myanmar and Khmer mark the ends of words with a zero-width space.
UNSPACED_SCRIPT = re.compile(r"[\u0e00-\u109f\u1780-\u17ff]")
EMOJI = re.compile(r"[\u2190-\u21ff\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff]")
BLACK_FLAG = "\U0001f3f4"
FLAG_TAGS = {"".join(chr(0xE0000 + ord(c)) for c in f"{region}\x7f") for region in ("gbeng", "gbsct", "gbwls")}
NEARBY = 200


@check
def hidden_characters(text: str, context: Context) -> Iterator[Finding]:
    for match in INVISIBLE_RUN.finditer(text):
        if not is_needed(text, *match.span()):
            first = match[0][0]
            more = len(match[0]) - 1
            name = f"U+{ord(first):04X} ({unicodedata.name(first, 'control character').lower()})"
            detail = f"{name} and {more} more can't be seen." if more else f"{name} can't be seen."
            yield Finding("hidden_characters", "Hidden characters.", detail, True, *match.span())


def is_needed(text: str, start: int, end: int) -> bool:
    before = text[start - 1 : start]
    run = text[start:end]
    after = text[end : end + 1]
    if DIRECTION_HINTS.fullmatch(run):
        return bool(RIGHT_TO_LEFT.search(text, max(0, start - NEARBY), end + NEARBY))
    if SELECTOR.fullmatch(run):
        return not before.isascii() or after == "\N{COMBINING ENCLOSING KEYCAP}"
    if run in ("\u200d", "\ufe0f\u200d") and EMOJI.match(before) and EMOJI.match(after):
        return True
    if run in ("\u200c", "\u200d", "\u180e"):
        return bool(JOINING_SCRIPT.match(before) or JOINING_SCRIPT.match(after))
    if run == "\u200b":
        return bool(UNSPACED_SCRIPT.match(before))
    return before == BLACK_FLAG and run in FLAG_TAGS
