"""A draft's warnings: what the checks make of its text and its actions, and what we know of its ticket."""

from collections.abc import Iterator
from operator import attrgetter
from typing import Any, NamedTuple

from approvals.checks import Context, Finding, run_checks
from approvals.checks.actions import doubts_about, repeats_among, unbacked
from approvals.checks.backing import STATEMENTS
from approvals.checks.checker import placed
from approvals.checks.envelope import hidden_links, unknown_cc
from approvals.checks.language import UNCHECKED
from approvals.delivery.models import Channel, State
from approvals.delivery.queries import actions_begun_on, actions_for_customer
from approvals.models import Draft, Format
from approvals.queries import channel_pick
from supportdesk.core.lib.prepared import fetch_each
from supportdesk.core.tenants.models import Tenant
from supportdesk.core.webhooks.models import Endpoint, Kind
from supportdesk.core.webhooks.queries import listener_pick
from tickets.details import as_text, entries_of, is_link
from tickets.models import Author, Policy, Ticket
from tickets.queries import policy_pick, thread_addresses, thread_condition

CHECKED_MESSAGES = 50
CHECKED_CHARS = 10_000
# How many of the customer's last messages tell their language and their name.
LATEST_WORDS = 3


def maybe_answered(tenant: Tenant) -> Finding:
    made = f"{tenant.restored_from:%d %b %Y, %H:%M} UTC"
    detail = f"The desk was restored from a backup of {made}. Look for a reply since then in the sent mail or helpdesk."
    return Finding("maybe_answered", "This may have been answered.", detail, serious=True, start=0, end=0)


class Setting(NamedTuple):
    """What a reply on a ticket is written under and checked against."""

    policy: Policy | None
    channel: Channel | None
    # An endpoint that hears of waiting drafts, if there is any.
    listener: Endpoint | None
    # The newest first: each message's author, sender, subject and text.
    thread: list[list[str]]


def setting_of(ticket: Ticket) -> Setting:
    """An action that was done is in the thread as a note. Here it isn't one, since it may have failed since."""
    author = "CASE WHEN delivery_id IS NULL AND owner_id IS NULL THEN author ELSE '' END"
    in_thread, thread_key = thread_condition(ticket)
    thread = f"""ARRAY(
        SELECT ARRAY[{author}, sender, subject, left(body, {CHECKED_CHARS})]::text[]
        FROM tickets_message WHERE {in_thread} ORDER BY position DESC LIMIT {CHECKED_MESSAGES}
    )"""
    picks = [policy_pick(ticket), channel_pick(ticket), listener_pick(ticket.tenant_id, Kind.DRAFT_WAITING)]
    return Setting(*fetch_each(picks, thread, thread_key))


def _context_of(draft: Draft, setting: Setting) -> Context:
    ticket = draft.ticket
    policy, channel, _, thread = setting
    known = as_text(ticket.context)
    said = [f"{subject}\n{body}" for _, _, subject, body in thread]
    return Context(
        thread="\n".join([ticket.external_id, ticket.subject, ticket.summary, *said]),
        notes=_notes_behind(draft, thread),
        customer_wrote="\n".join([body for author, *_, body in thread if author == Author.CUSTOMER][:LATEST_WORDS]),
        policy=policy.instruction if policy else "",
        sources="\n".join(text for source in draft.sources for text in source.values()),
        records="\n".join([*known, *known.values(), *ticket.tags, ticket.external_url]),
        record_links="\n".join(filter(is_link, known.values())),
        entries=tuple(entries_of(ticket.context)),
        signature=channel.signature if channel else "",
        customer_name=ticket.customer.name,
        customer_email=ticket.from_email or ticket.customer.email,
        customer_phone=ticket.from_phone or ticket.customer.phone,
        domains=tuple(ticket.tenant.domains),
        phones=tuple(ticket.tenant.phones),
        forbidden_phrases=tuple(ticket.tenant.forbidden_phrases),
        has_files=bool(draft.attachments),
        is_markdown=draft.format == Format.MARKDOWN,
    )


def _notes_behind(draft: Draft, thread: list[list[str]]) -> str:
    """Nobody backs their own words, and a warning can't be noted away to spare a second approval."""
    earlier = draft.previous if draft._state.adding and draft.previous else draft
    if any(each["code"] in STATEMENTS for each in earlier.warnings):
        return ""
    return "\n".join(body for author, sender, _, body in thread if author == Author.NOTE and sender != draft.author)


def warnings_for(draft: Draft, setting: Setting) -> list[dict[str, Any]]:
    context = _context_of(draft, setting)
    of_text = run_checks(draft.body, context)
    has_claims = any(each.code in STATEMENTS for each in of_text)
    begun = actions_begun_on([draft.ticket]) if has_claims and draft.version > 1 else []
    done = [each.entry for each in begun if each.state == State.SENT and not each.needs_person]
    findings = [
        *_about_the_ticket(draft),
        *(unknown_cc(draft.cc, thread_addresses(draft.ticket)) if draft.cc else []),
        *(hidden_links(draft.body, context) if draft.format == Format.MARKDOWN else []),
        *(_about_actions(draft, context) if draft.actions else []),
        *unbacked(of_text, draft.body, draft.actions, done),
        *placed(draft.findings, draft.body),
    ]
    return [_weighed(each, draft.ticket.tenant) for each in sorted(findings, key=attrgetter("start", "end"))]


def _weighed(finding: Finding, tenant: Tenant) -> dict[str, Any]:
    severity = tenant.check_severities.get(finding.code)
    return vars(finding) | {"serious": severity == "serious" if severity else finding.serious}


def is_checked_under_old_settings(draft: Draft, tenant: Tenant) -> bool:
    return bool(tenant.checks_changed_at and tenant.checks_changed_at > draft.created_at)


def refresh_warnings(draft: Draft) -> None:
    """In memory. A lead may have tuned the checks since, or its action been approved on another ticket."""
    if draft.actions or is_checked_under_old_settings(draft, draft.ticket.tenant):
        draft.warnings = warnings_for(draft, setting_of(draft.ticket))


def is_flagged(ticket: Ticket, draft: Draft) -> bool:
    """Whether it has a serious warning, or might have had one in a language that we could check."""
    if is_checked_under_old_settings(draft, ticket.tenant):
        draft.ticket = ticket
        refresh_warnings(draft)
    return draft.has_serious_warning or any(each["code"] == UNCHECKED for each in draft.warnings)


def _about_the_ticket(draft: Draft) -> Iterator[Finding]:
    ticket = draft.ticket
    if ticket.maybe_answered:
        yield maybe_answered(ticket.tenant)
    if draft.previous and draft.body and _was_answered_since(draft.previous, ticket):
        detail = "A reply has gone out since this text was written. The customer would get a second one."
        yield Finding("already_answered", "This has been answered.", detail, True, 0, 0)


def _was_answered_since(previous: Draft, ticket: Ticket) -> bool:
    if any(each["code"] == "already_answered" for each in previous.warnings):
        return True
    if not ticket.replied_at or ticket.replied_at < previous.created_at:
        return False
    # A reply that didn't arrive has left its messages unanswered again.
    return not set(previous.answers) <= set(ticket.unanswered) if previous.answers else ticket.is_answered


def _about_actions(draft: Draft, context: Context) -> Iterator[Finding]:
    ticket = draft.ticket
    yield from doubts_about(draft.actions, draft.body, context)
    # Its own steps that haven't begun are cancelled when this version is made.
    others = [each for each in actions_for_customer(draft) if not (each.ticket_id == ticket.pk and each.is_unsent)]
    yield from repeats_among(draft.actions, [each.entry for each in others])
    if _is_from_before_restore(ticket):
        detail = (
            "The desk was restored from a backup after the customer wrote. Look at what was done since that backup."
        )
        yield Finding("maybe_done", "An action may have been done already.", detail, True, 0, 0)


def _is_from_before_restore(ticket: Ticket) -> bool:
    restored_at = ticket.tenant.restored_at
    if not restored_at:
        return ticket.maybe_answered
    return ticket.maybe_answered or ticket.messages.filter(author=Author.CUSTOMER, sent_at__lt=restored_at).exists()
