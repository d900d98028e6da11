"""What a workflow's own checker found. Each finding has the keys `title`, `detail`, `quote` and `serious`."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from approvals.checks.registry import Finding, shorten
from supportdesk.core.lib.detectors import fold

MAX_FINDINGS = 50
MAX_QUOTE = 2000
# In a script without spaces, each sign is a word.
_WORD = re.compile(r"[^\W\u0e00-\u9fff]+|[\u0e00-\u1fff\u3040-\u9fff]")
Found = dict[str, Any]


class _Searchable:
    """A text as its words alone, so that a quote is found in any case, spacing and punctuation."""

    def __init__(self, text: str) -> None:
        self.words = list(_WORD.finditer(fold(text)))
        self.joined = f" {' '.join(word[0] for word in self.words)} "

    def place_of(self, quote: str) -> tuple[int, int] | None:
        wanted = _Searchable(quote)
        at = self.joined.find(wanted.joined) if wanted.words else -1
        if at < 0:
            return None
        first = self.joined.count(" ", 0, at)
        return self.words[first].start(), self.words[first + len(wanted.words) - 1].end()


def anchored(findings: Sequence[Found], text: str) -> list[Found]:
    """A model may quote loosely. Such a finding is about the whole draft, so no edit takes it away."""
    searchable = _Searchable(text if findings else "")
    return [each if searchable.place_of(each["quote"]) else _loosened(each) for each in findings]


def _loosened(finding: Found) -> Found:
    quoted = f" “{shorten(finding['quote'])}”" if finding["quote"] else ""
    return finding | {"quote": "", "detail": f"{finding['detail']}{quoted}".strip()}


def placed(findings: Sequence[Found], text: str) -> Iterator[Finding]:
    """Each is wherever its quote now stands. One whose quote has been edited out is gone."""
    searchable = _Searchable(text if findings else "")
    for each in findings:
        place = searchable.place_of(each["quote"]) if each["quote"] else (0, 0)
        if place:
            yield Finding("checker", each["title"], each["detail"], each["serious"], *place)
