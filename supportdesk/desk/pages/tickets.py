"""The list of tickets, and a ticket's own pages."""

from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from approvals.actions.drafts import write_reply
from approvals.delivery.queries import channel_choices, explain
from approvals.queries import channel_of, current_envelope, tickets_answered_with, unresolved_deliveries
from supportdesk.core.admin.changes import resume
from supportdesk.core.admin.filters import choice_filter, text_filter
from supportdesk.core.admin.links import Menu
from supportdesk.core.admin.lists import ScopedList
from supportdesk.core.admin.pages import AdminRequest, whole_number
from supportdesk.core.admin.paging import PAGE_SIZE
from supportdesk.core.admin.screens import Screen
from supportdesk.core.lib.errors import Conflict, Invalid, Refusal
from supportdesk.core.lib.prepared import attach
from supportdesk.core.tenants.access import Actor, Permission, one
from supportdesk.core.tenants.login.expiry import typed_before_login
from supportdesk.desk.actions import changes
from supportdesk.desk.pages import bulk, tools
from supportdesk.desk.pages.redrafting import ask_for_new_draft
from supportdesk.desk.pages.triage import TriageForm
from supportdesk.desk.pages.typed import with_taken
from supportdesk.desk.presentation import visible, when
from supportdesk.desk.queries import thread_of, versions_of
from supportdesk.desk.records import Record
from tickets.models import UNDELIVERED, Priority, Status, Ticket
from tickets.people import customers_matching
from tickets.queries import (
    access_ticket,
    earlier_tickets,
    ids_meant_by,
    tagged,
    thread_messages,
    tickets_mentioning,
    visible_teams,
    visible_tickets,
)


class Tickets(Screen):
    slug = "tickets"
    menu = Menu.WORK
    position = 50
    need = Permission.READ
    need_to_edit = Permission.WRITE
    actions = (bulk.assign, bulk.prioritise, bulk.ask_for_drafts, bulk.close)  # type: ignore[assignment]
    when_empty = _("Tickets appear here as n8n posts them.")
    list_display = ("external_id", "about", "who", "state", "priority", "team", "assignee", "channel", "opened")
    list_display_links = ("external_id", "about")
    list_select_related = ()
    list_reads = (
        *("external_id", "subject", "customer", "status", "priority", "team", "assignee", "channel"),
        *("created_at", "revision", "erased_at"),
    )
    # Sorting by another table's column would read all of both.
    sortable_by = ("external_id", "state", "priority", "channel", "opened")
    search_fields = ("external_id",)
    search_help_text = _("Ticket id, customer, or words")
    csv_columns = {
        "ticket": "external_id",
        "subject": "subject",
        "status": "status",
        "customer": "customer__name",
        "email": "customer__email",
        "team": "team__name",
        "channel": "channel",
        "created": "created_at",
    }
    list_filter = (
        choice_filter("status", _("Status"), lambda actor: Status.choices),
        choice_filter("priority", _("Priority"), lambda actor: Priority.choices),
        choice_filter("team", _("Team"), lambda actor: visible_teams(actor).values_list("pk", "name")),
        choice_filter("channel", _("Channel"), channel_choices),
        text_filter("tag", _("Tag"), tagged),
    )

    def rows(self, actor: Actor) -> QuerySet[Ticket]:
        return visible_tickets(actor)

    def has_review_permission(self, request: AdminRequest) -> bool:
        return Permission.REVIEW in request.actor.permissions

    def prepare_rows(self, request: AdminRequest, listing: ScopedList) -> None:
        attach(listing.result_list, "customer", "team", "assignee")

    def action_checkbox(self, ticket: Ticket) -> SafeString:
        """With the revision that the row shows, so that a message which has come in since isn't closed unread."""
        return format_html(
            '<input type="checkbox" name="{}" value="{}" aria-label="{}"><input type="hidden" name="{}" value="{}">',
            ACTION_CHECKBOX_NAME,
            ticket.pk,
            ticket,
            bulk.revision_field(ticket),
            ticket.revision,
        )

    def get_search_results(self, request: Any, queryset: QuerySet, search_term: str) -> tuple[QuerySet, bool]:
        term = search_term.strip()
        if not term:
            return queryset, False
        found = list(queryset.filter(external_id__in=ids_meant_by(term)).values_list("pk", flat=True))
        if not found:
            theirs = Record(request.actor.tenant_id, customers_matching(request.actor, term))
            found = [*theirs.ticket_pks, *tickets_mentioning(request.actor, term)]
            found += tickets_answered_with(request.actor, term)
        return queryset.filter(pk__in=found), False

    @admin.display(description=_("subject"))
    def about(self, ticket: Ticket) -> str:
        return format_html(
            "<bdi>{}</bdi>",
            visible(ticket.subject[:120] or (gettext("(erased)") if ticket.erased_at else gettext("(no subject)"))),
        )

    @admin.display(description=_("customer"))
    def who(self, ticket: Ticket) -> str:
        return format_html("<bdi>{}</bdi>", visible(ticket.customer))

    @admin.display(description=_("status"), ordering="status")
    def state(self, ticket: Ticket) -> str:
        # `get_status_display` would translate every status for every row.
        return format_html('<span class="tag {}">{}</span>', ticket.status, Status(ticket.status).label)

    @admin.display(description=_("created"), ordering="pk")
    def opened(self, ticket: Ticket) -> str:
        return when(ticket.created_at)

    def row_page(self, request: AdminRequest, pk: int) -> HttpResponse:
        ticket = self.row(request, pk)
        if request.method != "POST" or request.POST.get("do") == "resume":
            return _show(request, ticket)
        try:
            return _save(request, ticket)
        except (Conflict, Invalid) as refusal:
            return _show(request, self.row(request, pk), refusal)


def _save(request: AdminRequest, ticket: Ticket) -> HttpResponse:
    """The page is one form. Whichever button is pressed, a note and a chosen assignee or priority are saved too."""
    posted = request.POST
    pressed = posted.get("do")
    request.actor.require(Permission.WRITE)
    triage = (
        TriageForm(posted, actor=request.actor, row=ticket) if pressed == "triage" or "priority" in posted else None
    )
    if triage and not triage.is_valid():
        return _show(request, ticket, Invalid(gettext("Nothing was saved. The reason is under Details.")), triage)
    response = redirect(ticket) if pressed == "triage" else _act(request, ticket)
    if triage and (triage.changes or pressed == "triage"):
        triage.perform()
        messages.success(request, str(triage.saved))
    if posted.get("note", "").strip() and pressed not in ("note", "redraft"):
        changes.add_note(actor=request.actor, ticket_pk=ticket.pk, body=posted["note"])
    return with_taken(response, f"note-{ticket.pk}", *([f"ticket-{ticket.pk}"] if pressed == "reply" else []))


def _act(request: AdminRequest, ticket: Ticket) -> HttpResponse:
    posted = request.POST
    this: dict[str, Any] = {"actor": request.actor, "ticket_pk": ticket.pk}
    as_seen: dict[str, Any] = this | {
        "ticket_version": whole_number(posted.get("ticketVersion")),
        "cancel_reply": "cancelReply" in posted,
    }
    match posted.get("do"):
        case "reply":
            return redirect(write_reply(**as_seen, body=posted.get("body", "")))
        case "note":
            changes.add_note(**this, body=posted.get("note", ""))
        case "close":
            changes.close_ticket(**as_seen)
        case "reopen":
            changes.reopen_ticket(**this)
        case "redraft":
            ask_for_new_draft(request, ticket, as_seen["ticket_version"], team_note=posted.get("note", ""))
        case pressed if pressed in tools.BUTTONS:
            tools.use_tool(request, ticket, as_seen["ticket_version"])
        case _:
            raise Invalid("Use one of the buttons on this page.")
    return redirect(ticket)


def _show(
    request: AdminRequest, ticket: Ticket, refusal: Refusal | None = None, triage: TriageForm | None = None
) -> HttpResponse:
    typed = request.POST or typed_before_login(request)
    if not triage:
        triage = TriageForm(None, actor=request.actor, row=ticket)
        if "priority" in typed:
            resume(triage, typed)
    before_pk = whole_number(request.GET.get("before"))
    before = thread_messages(ticket).filter(pk=before_pk).first() if before_pk else None
    earlier = earlier_tickets(request.actor, ticket, 10)
    steps = unresolved_deliveries(ticket)
    unresolved = next(iter(steps), None)
    ticket.tenant = request.actor.tenant
    page = Paginator(range(ticket.draft_count, 0, -1), PAGE_SIZE).get_page(request.GET.get("p"))
    context = {
        "ticket": ticket,
        "thread": thread_of(ticket, before=before, showing=whole_number(request.GET.get("message"))),
        "is_older_page": bool(before) or "message" in request.GET,
        "page": page,
        "versions": versions_of(ticket, list(page)),
        "recipient": current_envelope(ticket).recipient,
        "unresolved": unresolved,
        "has_unsent": any(each.is_unsent for each in steps),
        "failed": ticket.deliveries.order_by("created_at").last() if ticket.attention in UNDELIVERED else None,
        "explanation": unresolved
        and explain(unresolved, request.actor.tenant, None if unresolved.action else channel_of(ticket)),
        "earlier": earlier,
        **tools.offered(request.actor, ticket, earlier),
        "triage": triage,
        "typed": typed,
        "refusal": refusal,
        "section": "tickets",
        "can": {} if ticket.erased_at else request.actor.can,
    }
    return render(request, "desk/ticket.html", context, status=refusal.status if refusal else 200)


def compare(request: AdminRequest, pk: int) -> HttpResponse:
    ticket = access_ticket(request.actor, need=Permission.READ, pk=pk)
    to = whole_number(request.GET.get("to"), ticket.draft_count)
    old, new = (
        one(ticket.drafts.all(), version=n) for n in (whole_number(request.GET.get("from"), max(1, to - 1)), to)
    )
    context = {"ticket": ticket, "old": old, "new": new, "versions": range(1, ticket.draft_count + 1)}
    return render(request, "desk/compare.html", context | {"section": "tickets"})
