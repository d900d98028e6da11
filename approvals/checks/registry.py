"""What a check is given, what it reports, and the list of checks."""

from collections.abc import Callable, Iterable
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


def check(function: Check) -> Check:
    """Register a check, to run on every new draft version."""
    CHECKS.append(function)
    return function


def run_checks(text: str, context: Context) -> list[Finding]:
    return sorted((finding for each in CHECKS for finding in each(text, context)), key=lambda f: (f.start, f.end))
