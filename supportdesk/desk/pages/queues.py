"""The home page, the queues, and moving from one draft to the next."""

from dataclasses import asdict
from typing import Any
from uuid import UUID

from django.conf import settings
from django.http import HttpResponse, JsonResponse, QueryDict
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlencode

from approvals.delivery.models import State
from approvals.delivery.queries import channel_choices, channel_named, current_step, explain, is_held_up
from approvals.models import Draft, DraftState
from approvals.queries import access_draft, closed_its_ticket, visible_drafts
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.admin.paging import Pages
from supportdesk.core.lib.errors import NotFound
from supportdesk.core.lib.text import one_line
from supportdesk.core.tenants.access import Actor, Permission, one
from supportdesk.core.tenants.hours import overdue_before
from supportdesk.core.webhooks.queries import failing_endpoints
from supportdesk.desk.actions.claims import claim_next, next_draft
from supportdesk.desk.counts import counts_for
from supportdesk.desk.pages.tools import undo_button_for
from supportdesk.desk.queries import last_event, pending_drafts_of, with_people
from supportdesk.desk.queues import QUEUES, Selection, troubled_deliveries
from supportdesk.desk.set_up import set_up_so_far
from tickets.queries import visible_teams

MAX_SKIPPED = 200
FILTERS = ("team", "channel", "tag")


def home(request: AdminRequest) -> HttpResponse:
    slug = request.actor.tenant.slug
    if len(request.memberships) > 1 and request.session.get("tenant") != slug:
        request.session["tenant"] = slug  # A link that names no tenant leads into the one whose home was seen last.
    actor = request.actor
    is_drafter = Permission.WRITE in actor.permissions and Permission.REVIEW not in actor.permissions
    first = QUEUES["needs-draft" if is_drafter else "review"]
    _leave_run_unless(request, Selection())
    context: dict[str, Any] = {"queues": _tabs(request), "queue": first, "section": "home"}
    context["failing"] = failing_endpoints(actor.tenant_id)
    if Permission.AUDIT in actor.permissions:
        context["troubled"] = troubled_deliveries(actor).select_related("ticket").order_by("-created_at")[:5]
    if Permission.CONFIGURE in actor.permissions:
        context["set_up"] = set_up_so_far(actor)
        context["summaries_on"] = settings.EMAIL_IS_SET_UP
    return render(request, "desk/home.html", context | _rows(request, Selection(first.slug), limit=8))


def queue(request: AdminRequest, slug: str) -> HttpResponse:
    selection = _selection(slug, request.GET)
    _leave_run_unless(request, selection)
    context = {
        "queue": QUEUES[slug],
        "queues": _tabs(request),
        "selection": selection,
        "teams": visible_teams(request.actor),
        "channels": dict(channel_choices(request.actor)),
        "section": slug if slug in ("needs-draft", "came-back") else "review",
        "decided": just_decided(request),
    }
    return render(request, "desk/queue.html", context | _rows(request, selection))


def _selection(slug: str, given: QueryDict) -> Selection:
    if slug not in QUEUES:
        raise NotFound("queue")
    return Selection(slug, *(one_line(given.get(name, ""), 100).lower() for name in FILTERS))


def _tabs(request: AdminRequest) -> list[dict[str, Any]]:
    return [{"slug": slug, "title": each.title, "count": counts_for(request)[slug]} for slug, each in QUEUES.items()]


def _rows(request: AdminRequest, selection: Selection, limit: int | None = None) -> dict[str, Any]:
    tickets = selection.tickets(request.actor).values_list("pk", flat=True)
    page = None if limit else Pages(tickets, request.GET.get("p")).current_ids
    late = overdue_before(request.actor.tenant, timezone.now())
    shown = with_people(list(tickets[:limit] if page is None else page.object_list))
    pending = pending_drafts_of(shown)
    return {"tickets": [(each, pending.get(each.pk), each.is_overdue(late)) for each in shown], "page": page}


def start(request: AdminRequest, slug: str) -> HttpResponse:
    request.session[_run_key(request)] = {"selection": asdict(_selection(slug, request.POST)), "skipped": []}
    return open_next(request)


def _run_key(request: AdminRequest) -> str:
    return f"reviewing {request.actor.tenant_id}"


def _leave_run_unless(request: AdminRequest, selection: Selection) -> None:
    """Someone who has turned to another queue isn't led back through the one that they once started on."""
    run = request.session.get(_run_key(request))
    if run and Selection(**run["selection"]) != selection:
        del request.session[_run_key(request)]


def _run_of(request: AdminRequest) -> dict[str, Any]:
    return request.session.get(_run_key(request), {"selection": {}, "skipped": []})


def whats_ahead(request: AdminRequest, current: Draft) -> str | None:
    """The address of a picture of the draft that would come next. It changes whenever that draft's ticket does."""
    run = _run_of(request)
    draft = next_draft(request.actor, Selection(**run["selection"]), [*run["skipped"], current.ticket_id])
    return reverse("admin:ahead", args=[draft.pk], query={"at": last_event(draft.ticket)}) if draft else None


def open_next(request: AdminRequest, *, after: Draft | None = None, skip: Draft | None = None) -> HttpResponse:
    """Go on through the queue that the reviewer started on. A skipped draft stays out until they start again."""
    run = _run_of(request)
    if skip:
        run = request.session[_run_key(request)] = run | {"skipped": [*run["skipped"][-MAX_SKIPPED:], skip.ticket_id]}
    selection = Selection(**run["selection"])
    query = {"after": str(after.pk)} if after else {}
    draft = claim_next(actor=request.actor, selection=selection, skipping=run["skipped"])
    if draft:
        return redirect(f"{draft.get_absolute_url()}?{urlencode(query)}".removesuffix("?"))
    _leave_run_unless(request, Selection())
    filters = {name: value for name in FILTERS if (value := getattr(selection, name))}
    return redirect(reverse("admin:queue", args=[selection.queue], query=query | filters | {"done": 1}))


def just_decided(request: AdminRequest) -> dict[str, Any] | None:
    """What became of the last draft, for the toast with its Undo button."""
    draft = last_decided(request)
    return _outcome_of(request.actor, draft) if draft else None


def last_decided(request: AdminRequest) -> Draft | None:
    named = request.POST.get("after") or request.GET.get("after")
    try:
        return one(visible_drafts(request.actor).select_related("ticket"), pk=named) if named else None
    except NotFound:
        return None


def outcome(request: AdminRequest, pk: UUID) -> HttpResponse:
    """The toast asks again until its reply has gone or been stopped."""
    decided = _outcome_of(request.actor, access_draft(request.actor, pk, need=Permission.READ))
    html = render_to_string("desk/outcome.html", {"decided": decided}, request)
    return JsonResponse({"html": html, "stage": decided["stage"], "isOver": decided["is_over"]})


def _outcome_of(actor: Actor, draft: Draft) -> dict[str, Any]:
    delivery = current_step(draft)
    undo_button = undo_button_for(draft.ticket) if draft.state == DraftState.SUPERSEDED else ""
    if undo_button:
        return {"draft": draft, "undo_button": undo_button, "can_be_undone": True, "stage": "", "is_over": True}
    if not delivery:
        is_closing = closed_its_ticket(draft)
        is_first_approval = draft.state == DraftState.PENDING and draft.decisions.exists()
        can_be_undone = is_closing or is_first_approval
        return {"draft": draft, "is_closing": is_closing, "can_be_undone": can_be_undone, "stage": "", "is_over": True}
    channel = channel_named(actor.tenant, delivery.channel)
    is_held = is_held_up(delivery, actor.tenant, channel)
    seconds = max(0, round((delivery.due_at - timezone.now()).total_seconds()))
    return {
        "draft": draft,
        "delivery": delivery,
        "seconds": seconds,
        "can_be_undone": delivery.is_unsent,
        "stage": f"{delivery.step} {delivery.state} {bool(seconds)}",
        "is_over": not delivery.is_unsent and delivery.state != State.SENDING,
        "held_because": explain(delivery, actor.tenant, channel) if is_held else "",
    }
