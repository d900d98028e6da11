"""A proposal that names a saved reply: filling it in, and letting it through under a standing approval."""

from dataclasses import replace
from datetime import timedelta
from random import SystemRandom

from django.utils import timezone

from approvals import gate
from approvals.actions.decisions import record_decision, release
from approvals.models import Decision, Draft, Then, Verdict
from approvals.saved.blanks import Filled, fill
from approvals.saved.eligibility import Obstacle, obstacle_to
from approvals.saved.models import Pairing, SavedReply, StandingApproval
from approvals.saved.queries import unended_approvals, why_suspended
from approvals.warnings import Setting
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.errors import Conflict
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.hours import today_for
from supportdesk.core.tenants.models import MAX_DRAFT_CHARS
from supportdesk.core.tenants.queries import members_among
from tickets.models import Ticket
from tickets.people import customer_as_told_to

# A workflow mustn't be able to foresee which of its drafts a person will read.
chance = SystemRandom()


def filled_for(actor: Actor, reply: SavedReply, ticket: Ticket) -> Filled:
    """Its refusals are conflicts, so that a message which came in the same call stays stored."""
    if reply.team_id not in (None, ticket.team_id):
        raise Conflict("saved_reply_unfit", f"The saved reply {reply} is for another team than this ticket's.")
    filled = fill(reply.body, ticket, customer_as_told_to(actor, ticket))
    if filled.empty:
        names = ", ".join(f"{{{name}}}" for name in filled.empty)
        detail = f"The saved reply {reply} needs {names}, and this ticket has no value for that. Send it, or a body."
        raise Conflict("empty_blank", detail, blanks=filled.empty)
    if len(filled.text) > MAX_DRAFT_CHARS:
        raise Conflict("saved_reply_unfit", f"With its blanks filled, {reply} has over {MAX_DRAFT_CHARS:,} characters.")
    return filled


def pairing_for(actor: Actor, draft: Draft, ticket: Ticket) -> Pairing | None:
    if actor.kind != "token":
        return None
    return Pairing.objects.get_or_create(
        tenant_id=actor.tenant_id,
        reply=draft.saved_reply,
        token_id=actor.id,
        agent_name=draft.agent_name,
        agent_version=draft.agent_version,
        team=ticket.team,
    )[0]


def approve_in_advance(draft: Draft, filled: Filled, setting: Setting) -> bool:
    """Returns whether a standing approval has let this new proposal through. Its ticket is locked."""
    standing = unended_approvals().filter(pairing=draft.pairing_id or 0)
    approval = standing.select_for_update(no_key=True, of=["self"]).first()
    now = timezone.now()
    if not approval or why_suspended(approval, now):
        return False
    ticket = draft.ticket
    today = today_for(ticket.tenant, now)
    used_today = approval.uses_on(today)
    obstacle = obstacle_to(draft, approval, filled, setting) or _turn_of_a_person(approval, used_today)
    if obstacle:
        audit.record(Event.LEFT_TO_A_PERSON, actor=Actor.worker(ticket.tenant), target=draft, reason=obstacle)
        return False

    [membership] = members_among(ticket.tenant_id, [approval.lead_id])
    lead = replace(Actor.member(membership), kind="standing")
    decision = Decision.on(draft, by=lead, verdict=Verdict.APPROVE, then=Then.WAIT, standing=approval)
    decision.policy_id = approval.policy_id
    decision.expires_at = now + timedelta(hours=ticket.tenant.approval_ttl_hours)
    if gate.why_stopped(ticket, draft, [decision], now):
        return False
    record_decision(lead, decision, Event.APPROVED_IN_ADVANCE, standing=approval.pk)
    standing.update(used_on=today, used_that_day=used_today + 1, used_in_all=approval.used_in_all + 1)
    release(draft, [decision])
    return True


def _turn_of_a_person(approval: StandingApproval, used_today: int) -> Obstacle | None:
    if used_today >= approval.daily_cap:
        return Obstacle.CAP
    return Obstacle.SAMPLE if chance.random() * 100 < approval.sample_percent else None
