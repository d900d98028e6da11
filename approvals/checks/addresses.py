"""Links and email addresses that the tenant never vouched for.

The thread and the agent's sources vouch for nothing here: they are how an injected link gets in.
"""

import re
from collections.abc import Iterator
from itertools import islice

from approvals.checks.registry import Context, Finding, check, shorten
from supportdesk.core.lib.detectors import Link, find_emails, find_links

HOST_NAME = re.compile(r"[\w.-]+")
PATH_BOUNDARY = re.compile(r"[/?#&]")
PARENT_FOLDER = re.compile(r"(?:\.|%2e){2}", re.IGNORECASE)
MAX_PATH_DEPTH = 20


@check
def unknown_links(text: str, context: Context) -> Iterator[Finding]:
    links = [link for link in find_links(text) if not is_own(link.host, context)]
    if not links:
        return
    # A link in the ticket's context, such as a parcel's, vouches for itself alone.
    recorded = {(site(link), link.path) for link in find_links(context.record_links)}
    links = [link for link in links if (site(link), link.path) not in recorded]
    trusted = {(site(link), link.path.rstrip("/")) for link in find_links(context.trusted_text)}
    sites = {name for name, _ in trusted}
    for link in links:
        if site(link) not in sites:
            detail = f"{shorten(link.host) or 'This'} isn't one of your domains."
        elif link.path.strip("/") and not any((site(link), path) in trusted for path in path_and_parents(link.path)):
            detail = f"Your policy doesn't link to this page of {shorten(link.host)}."
        else:
            continue
        yield Finding("unknown_link", "Unknown link.", detail, True, link.start, link.end)


@check
def unknown_emails(text: str, context: Context) -> Iterator[Finding]:
    customer = context.customer_email.lower()
    emails = [e for e in find_emails(text) if e.value != customer and not is_own(e.value.partition("@")[2], context)]
    if not emails:
        return
    trusted = {email.value for email in find_emails(context.trusted_text)}
    # In https://acme.com@evil.net the part before the @ is no mailbox, and may be a password.
    logins = {text.rfind("@", link.start, link.end - len(link.path)) for link in find_links(text)}
    for start, end, address in emails:
        if address not in trusted and start + address.index("@") not in logins:
            detail = f"{shorten(address)} is neither yours nor the customer's."
            yield Finding("unknown_email", "Unknown email address.", detail, True, start, end)


def is_own(host: str, context: Context) -> bool:
    return any(host == own or host.endswith(f".{own}") for own in context.domains) and bool(HOST_NAME.fullmatch(host))


def site(link: Link) -> str:
    return link.host.removeprefix("www.")


def path_and_parents(path: str) -> Iterator[str]:
    """A link in the policy covers the pages below it, but not the rest of a host that strangers share."""
    yield path.rstrip("/")
    if not PARENT_FOLDER.search(path):
        yield from (path[: boundary.start()] for boundary in islice(PATH_BOUNDARY.finditer(path), MAX_PATH_DEPTH))
