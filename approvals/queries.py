from dataclasses import asdict
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from approvals.checks import Context, Finding, run_checks
from approvals.delivery.models import IN_FLIGHT, UNRESOLVED, Channel, Delivery
from approvals.models import Decision, Draft, Verdict
from approvals.rules import Envelope, envelope_for
from supportdesk.core.lib.errors import NotFound
from supportdesk.core.lib.prepared import Pick, fetch, fetch_each, fetch_one
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.models import Tenant
from tickets.models import UNDELIVERED, Attention, Policy, Status, Ticket
from tickets.queries import lock_ticket, messages_to_answer, policy_pick, with_customer

CHECKED_MESSAGES = 50
CHECKED_CHARS = 10_000
_CHANNEL = "tenant_id = %s AND name = %s"
_UNRESOLVED = f"it.ticket_id = %s AND it.state IN {tuple(map(str, UNRESOLVED))}"


def visible_drafts(actor: Actor) -> QuerySet[Draft]:
    return actor.scoped(Draft.objects.all(), team="ticket__team_id")


def access_draft(actor: Actor, draft_id: UUID | str, *, need: Permission) -> Draft:
    """With its ticket."""
    actor.require(need)
    try:
        [draft] = actor.fetch(Draft, "it.id = %s", UUID(str(draft_id)), team="ticket__team_id", joining=["ticket"])
    except ValueError:
        raise NotFound("draft") from None
    draft.ticket.tenant = actor.tenant
    with_customer(draft.ticket)
    return draft


def lock_draft(actor: Actor, draft_id: UUID, *, need: Permission) -> Draft:
    """The draft as it stands once its ticket is locked."""
    draft = access_draft(actor, draft_id, need=need)
    ticket = lock_ticket(actor, need=need, pk=draft.ticket_id)
    draft.refresh_from_db(fields=["state"])
    draft.ticket = ticket
    return draft


def final_version(draft: Draft) -> Draft:
    """The last version that came from this one by edits and copies."""
    lineage = [draft]
    for later in draft.ticket.drafts.filter(version__gt=draft.version, previous__isnull=False).order_by("version"):
        if later.previous_id in {each.pk for each in lineage}:
            lineage.append(later)
    return lineage[-1]


def channel_of(ticket: Ticket) -> Channel | None:
    return fetch_one(Channel, _CHANNEL, ticket.tenant_id, ticket.channel)


def current_envelope(ticket: Ticket) -> Envelope:
    return envelope_for(ticket, channel_of(ticket))


def goes_where_it_should(draft: Draft, ticket: Ticket) -> bool:
    return Envelope.of(draft).still_holds(current_envelope(ticket))


def has_unseen_message(ticket: Ticket, draft: Draft) -> bool:
    """Whether the customer has written since the draft was made."""
    return draft.ticket_revision != ticket.revision and not set(messages_to_answer(ticket)) <= set(draft.answers)


def pending_draft(ticket: Ticket) -> Draft | None:
    return fetch_one(Draft, "ticket_id = %s AND state = 'pending'", ticket.pk)


def decisions_on(draft: Draft) -> list[Decision]:
    return sorted(fetch(Decision, "draft_id = %s", draft.pk), key=lambda each: each.pk)


def unresolved_delivery(ticket: Ticket) -> Delivery | None:
    """There is at most one. It comes with its draft and decision."""
    if not ticket.draft_count:
        return None
    delivery = fetch_one(Delivery, _UNRESOLVED, ticket.pk, joining=["draft", "decision"])
    if delivery:
        delivery.ticket = ticket
    return delivery


def reply_in_flight(ticket: Ticket) -> bool:
    delivery = unresolved_delivery(ticket)
    return bool(delivery and delivery.state in IN_FLIGHT)


def needs_reply(ticket: Ticket) -> bool:
    """Whether the agent should draft. A ticket with a live draft is `drafted`, never `open`."""
    for_a_person = ticket.handed_over or ticket.attention in (Attention.IMPORTED, *UNDELIVERED)
    return ticket.status == Status.OPEN and bool(ticket.unanswered) and not for_a_person and not reply_in_flight(ticket)


def feedback_for(ticket: Ticket) -> dict[str, Any] | None:
    """The last rejection since the customer wrote."""
    if not ticket.unanswered or not ticket.draft_count:
        return None
    rejections = Decision.objects.filter(ticket=ticket, verdict=Verdict.REJECT, draft__owner=None)
    rejection = (
        rejections.filter(draft__answers__contains=messages_to_answer(ticket)[-1:]).select_related("draft").last()
    )
    return feedback_of(rejection) if rejection else None


def feedback_of(rejection: Decision) -> dict[str, Any]:
    draft = rejection.draft
    return {"reason": rejection.reason, "note": rejection.note, "draftId": str(draft.pk), "body": draft.body}


def maybe_answered(tenant: Tenant) -> Finding:
    made = f"{tenant.restored_from:%d %b %Y, %H:%M} UTC"
    detail = f"The desk was restored from a backup of {made}. Look for a reply since then in the sent mail or helpdesk."
    return Finding("maybe_answered", "This may have been answered.", detail, serious=True, start=0, end=0)


class Setting(NamedTuple):
    """What a reply on a ticket is written under and checked against."""

    policy: Policy | None
    channel: Channel | None
    thread: list[str]


def setting_of(ticket: Ticket) -> Setting:
    thread = f"""ARRAY(
        SELECT left(body, {CHECKED_CHARS}) FROM tickets_message WHERE ticket_id = %s
        ORDER BY position DESC LIMIT {CHECKED_MESSAGES}
    )"""
    channel = Pick(Channel, _CHANNEL, [ticket.tenant_id, ticket.channel])
    return Setting(*fetch_each([policy_pick(ticket), channel], thread, ticket.pk))


def warnings_for(ticket: Ticket, body: str, sources: list[dict[str, str]], setting: Setting) -> list[dict[str, Any]]:
    policy, channel, thread = setting
    context = Context(
        thread="\n".join([ticket.external_id, ticket.subject, ticket.summary, *thread]),
        policy=policy.instruction if policy else "",
        sources="\n".join(text for source in sources for text in source.values()),
        signature=channel.signature if channel else "",
        customer_email=ticket.from_email or ticket.customer.email,
        customer_phone=ticket.from_phone or ticket.customer.phone,
        domains=tuple(ticket.tenant.domains),
        forbidden_phrases=tuple(ticket.tenant.forbidden_phrases),
    )
    findings = run_checks(body, context)
    return [
        asdict(finding)
        for finding in ([maybe_answered(ticket.tenant), *findings] if ticket.maybe_answered else findings)
    ]
