"""The tenant's forbidden phrases, as whole words in any case and spacing, with or without a simple English ending."""

import re
from collections.abc import Iterator
from functools import lru_cache

from approvals.checks.registry import Context, Finding, check, shorten
from supportdesk.core.lib.detectors import fold

# Scripts from Thai onwards mostly put no space between words, so a phrase may start or end anywhere.
FIRST_UNSPACED = "\u0e00"


@check
def forbidden_phrases(text: str, context: Context) -> Iterator[Finding]:
    folded = fold(text)
    for phrase in dict.fromkeys(context.forbidden_phrases):
        words = fold(phrase).replace("-", " ").split()
        if words and words[0] in folded:
            for match in pattern_for(*words).finditer(folded):
                detail = f"Your team doesn't say “{shorten(phrase.strip())}”."
                yield Finding("forbidden_phrase", "Forbidden phrase.", detail, True, *match.span())


@lru_cache(maxsize=1024)
def pattern_for(*words: str) -> re.Pattern[str]:
    before = r"(?<![^\W_])" if needs_boundary(words[0][0]) else ""
    after = r"(?:e?[sd]|ing)?(?![^\W_])" if needs_boundary(words[-1][-1]) else ""
    return re.compile(before + r"[\s\u2011-]++".join(map(re.escape, words)) + after)


def needs_boundary(character: str) -> bool:
    return character.isalnum() and character < FIRST_UNSPACED
