"""The home page, the queues, and moving from one draft to the next."""

from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlencode

from approvals.delivery.queries import channel_choices, channel_named, current_step, explain, is_held_up
from approvals.models import Draft, DraftState
from approvals.queries import visible_drafts
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.admin.paging import Pages
from supportdesk.core.lib.errors import NotFound
from supportdesk.core.lib.text import one_line
from supportdesk.core.tenants.access import Permission, one
from supportdesk.desk.actions.claims import claim_next
from supportdesk.desk.navigation import counts_for
from supportdesk.desk.queries import pending_drafts_of, with_people
from supportdesk.desk.queues import QUEUES, Selection, overdue_before, troubled_deliveries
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
    context: dict[str, Any] = {"queues": _tabs(request), "queue": first, "section": "home"}
    if Permission.AUDIT in actor.permissions:
        context["troubled"] = troubled_deliveries(actor).select_related("ticket").order_by("-created_at")[:5]
    if Permission.CONFIGURE in actor.permissions:
        context["set_up"] = set_up_so_far(actor)
        context["summaries_on"] = settings.EMAIL_IS_SET_UP
    return render(request, "desk/home.html", context | _rows(request, Selection(first.slug), limit=8))


def queue(request: AdminRequest, slug: str) -> HttpResponse:
    selection = _selection(slug, request.GET)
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
    page = None if limit else Pages(tickets, request.GET.get("p")).current
    late = overdue_before(request.actor.tenant, timezone.now())
    shown = with_people(list(tickets[:limit] if page is None else page.object_list))
    pending = pending_drafts_of(shown)
    return {"tickets": [(each, pending.get(each.pk), each.is_overdue(late)) for each in shown], "page": page}


def start(request: AdminRequest, slug: str) -> HttpResponse:
    request.session[_run_key(request)] = {"selection": asdict(_selection(slug, request.POST)), "skipped": []}
    return open_next(request)


def _run_key(request: AdminRequest) -> str:
    return f"reviewing {request.actor.tenant_id}"


def open_next(request: AdminRequest, *, after: Draft | None = None, skip: Draft | None = None) -> HttpResponse:
    """Go on through the queue that the reviewer started on. A skipped draft stays out until they start again."""
    run = request.session.get(_run_key(request), {"selection": {}, "skipped": []})
    if skip:
        run = request.session[_run_key(request)] = run | {"skipped": [*run["skipped"][-MAX_SKIPPED:], skip.ticket_id]}
    selection = Selection(**run["selection"])
    query = {"after": str(after.pk)} if after else {}
    draft = claim_next(actor=request.actor, selection=selection, skipping=run["skipped"])
    if draft:
        return redirect(f"{draft.get_absolute_url()}?{urlencode(query)}".removesuffix("?"))
    filters = {name: value for name in FILTERS if (value := getattr(selection, name))}
    return redirect(reverse("admin:queue", args=[selection.queue], query=query | filters | {"done": 1}))


def just_decided(request: AdminRequest) -> dict[str, Any] | None:
    """What became of the last draft, for the toast with its Undo button."""
    actor = request.actor
    try:
        draft = one(visible_drafts(actor).select_related("ticket"), pk=request.GET["after"])
    except (KeyError, NotFound):
        return None
    delivery = current_step(draft)
    if not delivery:
        return {"draft": draft, "is_first_approval": draft.state == DraftState.PENDING and draft.decisions.exists()}
    channel = channel_named(actor.tenant, delivery.channel)
    is_held = is_held_up(delivery, actor.tenant, channel)
    return {
        "draft": draft,
        "delivery": delivery,
        "seconds": max(0, round((delivery.due_at - timezone.now()).total_seconds())),
        "held_because": explain(delivery, actor.tenant, channel) if is_held else "",
    }
