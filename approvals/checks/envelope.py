"""Checks that need more of a draft than its text."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from approvals.checks.addresses import unknown_emails, unknown_links
from approvals.checks.registry import MAX_FINDINGS_PER_CODE, Context, Finding, shorten
from supportdesk.core.lib.markdown import link_targets


def unknown_cc(cc: list[str], in_thread: list[str]) -> Iterator[Finding]:
    known = {address.lower() for address in in_thread}
    for address in cc:
        if address.lower() not in known:
            detail = f"{shorten(address)} is nowhere in the thread, and would get a copy."
            yield Finding("unknown_cc", "A Cc from outside the thread.", detail, True, 0, 0)


def hidden_links(text: str, context: Context) -> Iterator[Finding]:
    """Markdown can spell a link's target with escapes, so that the checks of its text don't see it."""
    targets = "\n".join(target for target in link_targets(text) if target not in text)
    findings = [*unknown_links(targets, context), *unknown_emails(targets, context)]
    return (replace(finding, start=0, end=0) for finding in islice(findings, MAX_FINDINGS_PER_CODE))
