"""The review screen: one plain form, which a little JavaScript makes quicker."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse, JsonResponse, QueryDict
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals import gate
from approvals.actions.decisions import Seen, approve_draft, reject_draft, undo_approval
from approvals.actions.drafts import keep_text
from approvals.actions.tuning import mark_as_ours
from approvals.delivery.models import Delivery, State
from approvals.delivery.queries import actions_begun_on, explain
from approvals.delivery.transports.resume import why_unreachable
from approvals.edits import Edits
from approvals.models import Draft, DraftState, Reason, Then, Verdict
from approvals.queries import access_draft, channel_of, decisions_on, pending_draft, reply_in_flight
from approvals.rules import signature_for
from approvals.saved.eligibility import Obstacle
from conversations.actions.facts import RECALLED
from conversations.queries import facts_about
from supportdesk.core.admin.pages import AdminRequest, whole_number
from supportdesk.core.audit.events import Event
from supportdesk.core.audit.models import AuditEvent
from supportdesk.core.lib.errors import Conflict, Invalid, Refusal, TooLarge
from supportdesk.core.lib.prepared import attach
from supportdesk.core.lib.text import storable
from supportdesk.core.tenants.access import Permission
from supportdesk.core.tenants.hours import overdue_before
from supportdesk.core.tenants.login.expiry import typed_before_login
from supportdesk.core.tenants.models import SecondReviewer
from supportdesk.desk.actions.changes import add_note
from supportdesk.desk.actions.claims import claim_ticket, renew_claim
from supportdesk.desk.news import news_for
from supportdesk.desk.pages import tools
from supportdesk.desk.pages.queues import just_decided, last_decided, open_next, whats_ahead
from supportdesk.desk.pages.redrafting import ask_for_new_draft
from supportdesk.desk.pages.review_form import as_typed, choices_for, edits_in, with_uploads
from supportdesk.desk.pages.typed import with_taken
from supportdesk.desk.presentation import visible
from supportdesk.desk.queries import last_event, other_senders, thread_of
from tickets.identity import Identity, is_named_by
from tickets.models import Status
from tickets.queries import earlier_tickets, policy_for


def _draft(request: AdminRequest, pk: UUID) -> Draft:
    return access_draft(request.actor, pk, need=Permission.READ)


def review(request: AdminRequest, pk: UUID) -> HttpResponse:
    draft = _draft(request, pk)
    if request.method != "POST":
        return _show(request, draft, typed_before_login(request))
    posted: QueryDict = request.POST
    try:
        posted = with_uploads(request, draft)
        response = _act(request, draft, edits_in(posted, draft))
        taken = _save_what_else_was_typed(request, draft)
        return with_taken(response or _show(request, _draft(request, pk), posted), *taken)
    except (Conflict, Invalid, TooLarge) as refusal:
        return _show(request, _draft(request, pk), posted, refusal=refusal)


def _save_what_else_was_typed(request: AdminRequest, draft: Draft) -> list[str]:
    """A note goes in with any button that leaves the page. Returns the keys of the fields that are now stored."""
    posted = request.POST
    pressed = posted.get("decision") or posted.get("do")
    stores_reply = pressed in ("approve", "approve_and_snooze", "reject", "keep")
    leaves_page = stores_reply or pressed in ("skip", "next", "undo", *tools.BUTTONS)
    taken = [f"draft-{draft.pk}", f"draft-{draft.pk}-approved"] if stores_reply else []
    if leaves_page and posted.get("teamNote", "").strip():
        add_note(actor=request.actor, ticket_pk=draft.ticket_id, body=posted["teamNote"])
    elif pressed not in ("note", "redraft"):
        return taken
    return [*taken, f"note-{draft.ticket_id}"]


def _act(request: AdminRequest, draft: Draft, edits: Edits) -> HttpResponse | None:
    """Returns None to show the page again with the reply as typed."""
    actor = request.actor
    posted = request.POST
    version = whole_number(posted.get("currentVersion"))
    if "ownDomain" in posted or "ownPhone" in posted:
        mark_as_ours(actor=actor, domain=posted.get("ownDomain", ""), phone=posted.get("ownPhone", ""))
        actor.tenant.refresh_from_db()
        messages.success(request, _("That now counts as yours. You can take it back under Quality, Checks."))
        return None
    match posted.get("decision") or posted.get("do"):
        case "approve" if "decision" in posted:
            return open_next(request, after=_approve(request, draft, edits))
        case "approve_and_snooze" if "decision" in posted:
            with transaction.atomic():
                approved = _approve(request, draft, edits)
                tools.snooze(request, approved.ticket, approved.ticket_revision, keeps_draft=True)
            return open_next(request, after=approved)
        case "snooze" | "duplicate" | "spam":
            return open_next(request, after=_put_aside(request, draft, edits, version))
        case "unsnooze" | "unjoin" | "unspam":
            tools.use_tool(request, draft.ticket, version)
            restored = pending_draft(draft.ticket)
            return _back_to(request, restored) if restored else redirect(draft.ticket)
        case "reject":
            reason = posted.get("reason", "").strip().lower()
            note = posted.get("note", "")
            reject_draft(actor=actor, draft_id=draft.pk, seen=_seen(request), reason=storable(reason), note=note)
            return open_next(request, after=draft)
        case "skip":
            return open_next(request, skip=draft, after=last_decided(request))
        case "next":
            return open_next(request, after=last_decided(request))
        case "undo":
            return _back_to(request, undo_approval(actor=actor, draft_id=draft.pk))
        case "keep":
            return redirect(
                keep_text(
                    actor=actor,
                    draft_id=draft.pk,
                    ticket_version=version,
                    edits=edits,
                    cancel_reply="cancelReply" in posted,
                )
            )
        case "redraft":
            notes = {"team_note": posted.get("teamNote", ""), "agent_note": posted.get("note", "")}
            ask_for_new_draft(request, draft.ticket, version, **notes)
            return open_next(request)
        case "note":
            add_note(actor=actor, ticket_pk=draft.ticket_id, body=posted.get("teamNote", ""))
            return None if edits.changes_to(draft) else redirect(draft)
        case "resume" | "add_action":
            return None
    raise Invalid("Choose Approve or Reject.")


def _back_to(request: AdminRequest, draft: Draft) -> HttpResponse:
    """After an undo. The draft is claimed at once, or a colleague could be handed it while its page loads."""
    claim_ticket(actor=request.actor, ticket_pk=draft.ticket_id)
    return redirect(draft)


@transaction.atomic
def _put_aside(request: AdminRequest, draft: Draft, edits: Edits, version: int) -> Draft:
    """What was typed is saved as a version first, so that an undo brings it back."""
    if draft.state == DraftState.PENDING and edits.changes_to(draft):
        draft = keep_text(actor=request.actor, draft_id=draft.pk, ticket_version=version, edits=edits)
        version = draft.ticket_revision
    elif draft.state == DraftState.SUPERSEDED and tools.undo_button_for(draft.ticket):
        version = draft.ticket_revision  # Another tab put it aside first. Only a repeat of the same goes through.
    tools.use_tool(request, draft.ticket, version)
    return draft


def _seen(request: AdminRequest) -> Seen:
    posted = request.POST
    return Seen(
        digest=posted.get("digest", ""),
        ticket_version=whole_number(posted.get("ticketVersion")),
        policy_id=whole_number(posted["policy"]) if "policy" in posted else None,
        warnings=posted["warnings"].split() if "warnings" in posted else None,
        seconds=whole_number(posted.get("secondsOnScreen")),
    )


def _approve(request: AdminRequest, draft: Draft, edits: Edits) -> Draft:
    then = request.POST.get("thenOnce") or request.POST.get("then") or Then.WAIT
    if then not in Then.values:
        raise Invalid(f"then must be one of {', '.join(Then.values)}.")
    return approve_draft(
        actor=request.actor,
        draft_id=draft.pk,
        seen=_seen(request),
        edits=edits,
        acknowledged=request.POST.get("acknowledge", "").lower() not in ("", "off", "false", "0"),
        then=then,
    )


def ahead(request: AdminRequest, pk: UUID) -> HttpResponse:
    """A picture of a draft's page, to show while a decision on the one before is stored. Nothing works on it."""
    return _show(request, _draft(request, pk), QueryDict(), is_picture=True)


def _show(
    request: AdminRequest, draft: Draft, typed: QueryDict, *, refusal: Refusal | None = None, is_picture: bool = False
) -> HttpResponse:
    actor = request.actor
    ticket = draft.ticket
    attach([ticket], "team")
    now = timezone.now()
    # Read before the thread, so that a message can be announced twice but never missed.
    event = last_event(ticket)
    news = news_for(draft, after_event=None, policy_seen=_seen(request).policy_id if refusal else None)
    decisions = decisions_on(draft)
    is_open = draft.state == DraftState.PENDING and not news.stop
    as_it_stands = as_typed(draft, typed, actor.name)
    unsent_edit = ""
    if draft.state == DraftState.APPROVED and as_it_stands["text"] != draft.body:
        # Under "Sent" there may stand only what was sent.
        unsent_edit = as_it_stands["text"]
        as_it_stands = as_typed(draft, QueryDict(), actor.name)
    earlier = earlier_tickets(actor, ticket, 5)
    is_read_only = draft.is_erased or bool(ticket.erased_at)
    context = {
        "draft": draft,
        "ticket": ticket,
        "refusal": refusal,
        "unsent_edit": unsent_edit,
        "shows_note": bool(refusal) or typed.get("do") != "note",
        "news": news,
        "last_event": event,
        "thread": thread_of(ticket),
        "policy": policy_for(ticket),
        "earlier": earlier,
        **tools.offered(request.actor, ticket, earlier),
        "left_to_a_person": _why_left_to_a_person(draft),
        "is_picture": is_picture,
        **_previous_try(draft),
        "facts": facts_about(actor, ticket.customer_id).select_related("ticket")[:RECALLED]
        if actor.tenant.facts
        else [],
        "decisions": decisions,
        "begun": [each for each in actions_begun_on([ticket]) if each.draft_id != draft.pk]
        if ticket.draft_count > 1
        else [],
        "is_open": is_open,
        "has_claim": ticket.claimed_by_id == actor.id,
        "is_editable": Permission.WRITE in actor.permissions and not is_read_only,
        "can": {} if is_read_only else actor.can,
        "is_overdue": ticket.is_overdue(overdue_before(actor.tenant, now)),
        "reasons": Reason.choices,
        "thens": Then.choices,
        "usual_then": Then.CLOSE if draft.follows_up == Status.CLOSED else Then.WAIT,
        "decided": just_decided(request),
        "section": "review",
        **as_it_stands,
        **choices_for(draft, typed),
        **(_obstacles(request, as_it_stands["reply"]) if is_open else _delivery(draft)),
    }
    return render(request, "desk/review.html", context, status=refusal.status if refusal else 200)


def _why_left_to_a_person(draft: Draft) -> Obstacle | None:
    """For a draft whose saved reply has a standing approval."""
    if not draft.pairing_id:
        return None
    events = AuditEvent.objects.filter(ticket_id=draft.ticket_id, target_id=str(draft.pk))
    event = events.filter(event=Event.LEFT_TO_A_PERSON).first()
    return Obstacle(event.data["reason"]) if event else None


def _previous_try(draft: Draft) -> dict[str, Any]:
    """The version before, unless that one answered something else and was sent."""
    before = draft.ticket.drafts.filter(version=draft.version - 1).first() if draft.version > 1 else None
    if not before or before.state == DraftState.APPROVED:
        return {}
    last = before.decisions.last()
    return {
        "before": before,
        "before_rejection": last if last and last.verdict == Verdict.REJECT else None,
        "displaced_approval": last if last and last.verdict == Verdict.APPROVE and not draft.previous_id else None,
    }


def _obstacles(request: AdminRequest, draft: Draft) -> dict[str, Any]:
    ticket = draft.ticket
    channel = channel_of(ticket)
    main = Identity.of(ticket.customer)
    is_mailed = not draft.addresses or (draft.wait_id and "@" in draft.recipient)
    is_unusual = is_mailed and main.email and not is_named_by(draft.recipient, [main.email])
    return {
        "workflow_trouble": draft.wait and why_unreachable(draft.wait, ticket.tenant),
        "has_no_way_out": draft.body and not draft.wait_id and not channel,
        "is_channel_held": draft.body and not draft.wait_id and channel and channel.held_until,
        # Only a first version records its signature. A later one has it as part of its text.
        "signature": draft.signature or signature_for("", channel),
        "in_flight": reply_in_flight(ticket),
        **_approvers(request, draft),
        "action_trouble": gate.why_actions_cannot_run(draft),
        "edits_need_another": ticket.tenant.second_reviewer == SecondReviewer.AUTHORED,
        "failed": _last_failure(draft) if draft.version > 1 else None,
        "stranger": next(
            (sender for sender in other_senders(draft) if not is_named_by(sender, [draft.recipient])), None
        ),
        "usual_email": is_unusual and main.email,
        "waiting_beyond": len(set(ticket.unanswered) - set(draft.answers)),
    }


def _approvers(request: AdminRequest, reply: Draft) -> dict[str, Any]:
    """Who must approve the reply as it is typed."""
    ticket = reply.ticket
    now = timezone.now()
    needs_two = gate.approvals_needed(ticket, reply) > 1
    return {
        "needs_two": needs_two,
        "needs_lead": gate.lacks_lead(ticket, reply, []),
        "first_approval": next(iter(gate.valid_approvals(ticket, reply, now)), None) if needs_two else None,
        "awaits_me": gate.awaits(ticket, reply, request.actor.id, now),
    }


def _last_failure(draft: Draft) -> Delivery | None:
    failed = draft.ticket.deliveries.filter(action="", state__in=[State.FAILED, State.BOUNCED])
    return failed.filter(draft__answers__overlap=draft.answers).order_by("created_at").last()


def _delivery(draft: Draft) -> dict[str, Any]:
    delivery = Delivery.objects.filter(draft=draft).order_by("step").last()
    if not delivery:
        return {}
    channel = None if delivery.action else channel_of(draft.ticket)
    return {"delivery": delivery, "explanation": explain(delivery, draft.ticket.tenant, channel)}


def watch(request: AdminRequest, pk: UUID) -> HttpResponse:
    """An open page asks what is new. While its reviewer is at work, that also keeps their claim."""
    actor = request.actor
    draft = _draft(request, pk)
    is_mine_to_decide = draft.state == DraftState.PENDING and Permission.REVIEW in actor.permissions
    is_at_work = is_mine_to_decide and bool(request.POST.get("active"))
    has_claim = draft.ticket.claimed_by_id == actor.id
    if is_at_work and request.POST.get("hasClaim"):
        renew_claim(actor=actor, ticket_pk=draft.ticket_id)
    elif is_at_work and claim_ticket(actor=actor, ticket_pk=draft.ticket_id):
        has_claim = True
    after = whole_number(request.POST.get("lastEvent"))
    news = news_for(draft, after_event=after, policy_seen=_seen(request).policy_id)
    context = {"news": news, "draft": draft, "ticket": draft.ticket, "is_live": True}
    return JsonResponse(
        {
            "html": render_to_string("desk/review/news.html", context, request).strip(),
            "stale": bool(news.stop or news.new_policy or draft.state != DraftState.PENDING),
            "isNews": bool(news),
            "hasClaim": has_claim,
            "ticketVersion": draft.ticket.revision,
            "ahead": whats_ahead(request, draft) if is_at_work else None,
        }
    )


def check(request: AdminRequest, pk: UUID) -> HttpResponse:
    """The reply as it is being typed, and its warnings. Nothing is stored."""
    draft = _draft(request, pk)
    context: dict[str, Any] = as_typed(draft, request.POST, request.actor.name) | {"is_open": True}
    context |= _approvers(request, context["reply"])
    parts = ("marks", "warnings", "preview", "addressing", "approvers")
    rendered = {part: render_to_string(f"desk/review/{part}.html", context, request) for part in parts}
    return JsonResponse(rendered | {"summaries": {key: visible(text) for key, text in context["summaries"].items()}})
