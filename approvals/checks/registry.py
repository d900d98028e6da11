"""What a check is given, what it reports, and the list of checks."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Context:
    """What a draft is checked against."""

    thread: str = ""
    policy: str = ""
    sources: str = ""
    signature: str = ""
    customer_email: str = ""
    customer_phone: str = ""
    domains: tuple[str, ...] = ()
    forbidden_phrases: tuple[str, ...] = ()
    # The ticket's context, tags and link to the helpdesk, and those values of the context that are a link and no more.
    records: str = ""
    record_links: str = ""
    # The ticket's context again, as names with their values.
    entries: tuple[tuple[str, str], ...] = ()
    # Of the thread: what colleagues noted, and the customer's latest words.
    notes: str = ""
    customer_wrote: str = ""
    customer_name: str = ""
    phones: tuple[str, ...] = ()
    has_files: bool = False
    is_markdown: bool = False

    @property
    def trusted_text(self) -> str:
        """What the tenant wrote, and neither a customer nor the agent can influence."""
        return f"{self.policy}\n{self.signature}"


@dataclass(frozen=True)
class Finding:
    """One warning, about the code points `start` to `end` of the draft."""

    code: str
    title: str
    detail: str
    serious: bool
    start: int
    end: int


Check = Callable[[str, Context], Iterable[Finding]]
CHECKS: list[Check] = []
MAX_FINDINGS_PER_CODE = 20


def check(function: Check) -> Check:
    """Register a check, to run on every new draft version."""
    CHECKS.append(function)
    return function


def run_checks(text: str, context: Context) -> list[Finding]:
    """The findings in reading order. Each code has its own cap, so a flood of one kind can't hide another."""
    counts: Counter[tuple[str, bool]] = Counter()
    findings = []
    for each in CHECKS:
        for finding in _findings(each, text, context):
            counts[finding.code, finding.serious] += 1
            if counts[finding.code, finding.serious] <= MAX_FINDINGS_PER_CODE:
                findings.append(finding)
    return sorted(findings, key=lambda finding: (finding.start, finding.end))


def _findings(check: Check, text: str, context: Context) -> Iterator[Finding]:
    """A team's own check may be faulty. That must neither lose the draft nor pass for a clean result."""
    try:
        yield from check(text, context)
    except Exception:
        logging.getLogger(__name__).exception("A draft check failed.")
        yield Finding("check_failed", "A check failed.", f"{check.__name__} couldn't read this text.", True, 0, 0)


def shorten(quoted: str) -> str:
    """Fit a piece of the draft into a finding's detail. The end is kept, since it tells whose a host is."""
    return quoted if len(quoted) <= 60 else f"{quoted[:20]}…{quoted[-39:]}"
