"""What a workflow's own checker found. Each finding has the keys `title`, `detail`, `quote` and `serious`."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from approvals.checks.registry import Finding, shorten
from supportdesk.core.lib.detectors import fold

MAX_FINDINGS = 50
MAX_QUOTE = 2000
Found = dict[str, Any]


def anchored(findings: Sequence[Found], text: str) -> list[Found]:
    """A model may quote loosely. Such a finding is about the whole draft, so no edit takes it away."""
    return [each if _place_of(each["quote"], text) else _loosened(each) for each in findings]


def _loosened(finding: Found) -> Found:
    quoted = f" “{shorten(finding['quote'])}”" if finding["quote"] else ""
    return finding | {"quote": "", "detail": f"{finding['detail']}{quoted}".strip()}


def placed(findings: Sequence[Found], text: str) -> Iterator[Finding]:
    """Each is wherever its quote now stands. One whose quote has been edited out is gone."""
    for each in findings:
        place = _place_of(each["quote"], text) if each["quote"] else (0, 0)
        if place:
            yield Finding("checker", each["title"], each["detail"], each["serious"], *place)


def _place_of(quote: str, text: str) -> tuple[int, int] | None:
    """In any case and spacing."""
    words = fold(quote).split()
    found = re.search(r"\s+".join(map(re.escape, words)), fold(text)) if words else None
    return found.span() if found else None
