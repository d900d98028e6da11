"""What can be done to several tickets at once. Approving never can."""

from django import forms
from django.contrib import admin
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from supportdesk.core.admin.pages import AdminRequest, whole_number
from supportdesk.core.admin.screens import for_each
from supportdesk.core.lib.errors import Conflict
from supportdesk.core.tenants.access import Permission, roles_with
from supportdesk.core.tenants.models import Membership
from supportdesk.desk.actions import changes
from supportdesk.desk.pages.triage import PriorityField
from tickets.models import Status, Ticket

UNCHOSEN = ("", _("Choose…"))


def revision_field(ticket: Ticket) -> str:
    return f"revision-{ticket.pk}"


def _revision_shown(request: AdminRequest, ticket: Ticket) -> int:
    shown = whole_number(request.POST.get(revision_field(ticket)))
    if shown != ticket.revision:
        raise Conflict("stale_ticket", gettext("It has changed since this list was shown, so it was left as it is."))
    return shown


@admin.action(description=_("Close…"), permissions=["review"])
def close(screen: admin.ModelAdmin, request: AdminRequest, tickets: QuerySet[Ticket]) -> HttpResponse | None:
    if "answered" not in request.POST:
        return _question(request, tickets, gettext("Close"), explanation=gettext("Their drafts are put aside."))

    def close_one(ticket: Ticket) -> bool:
        if ticket.status == Status.CLOSED:
            return False
        changes.close_ticket(actor=request.actor, ticket_pk=ticket.pk, ticket_version=_revision_shown(request, ticket))
        return True

    for_each(request, tickets, close_one, gettext("Tickets closed: %d."))
    return None


@admin.action(description=_("Ask for new drafts…"), permissions=["review"])
def ask_for_drafts(screen: admin.ModelAdmin, request: AdminRequest, tickets: QuerySet[Ticket]) -> HttpResponse | None:
    if "answered" not in request.POST:
        explanation = gettext("Any draft that they have is put aside, and the agent is asked for another.")
        return _question(request, tickets, gettext("Ask for new drafts"), explanation=explanation)

    def ask(ticket: Ticket) -> bool:
        version = _revision_shown(request, ticket)
        changes.request_redraft(actor=request.actor, ticket_pk=ticket.pk, ticket_version=version)
        return True

    for_each(request, tickets, ask, gettext("Drafts asked for: %d."))
    return None


@admin.action(description=_("Assign…"))
def assign(screen: admin.ModelAdmin, request: AdminRequest, tickets: QuerySet[Ticket]) -> HttpResponse | None:
    roles = roles_with(Permission.WRITE)
    members = request.actor.scoped(Membership.objects.filter(role__in=roles)).select_related("user")
    people = [(each.user_id, str(each.user)) for each in members.order_by("user__email")]
    choices = [UNCHOSEN, (0, _("Unassigned")), *people]
    field = forms.TypedChoiceField(label=_("Assignee"), choices=choices, coerce=lambda pk: int(pk) or None)
    return _triage(request, tickets, gettext("Assign"), assignee=field)


@admin.action(description=_("Set the priority…"))
def prioritise(screen: admin.ModelAdmin, request: AdminRequest, tickets: QuerySet[Ticket]) -> HttpResponse | None:
    return _triage(request, tickets, gettext("Set the priority"), priority=PriorityField(UNCHOSEN))


def _triage(
    request: AdminRequest, tickets: QuerySet[Ticket], button: str, **fields: forms.Field
) -> HttpResponse | None:
    form = forms.Form(request.POST if "answered" in request.POST else None)
    form.fields = fields
    if not form.is_valid():
        return _question(request, tickets, button, form=form)

    def triage(ticket: Ticket) -> bool:
        return changes.triage_ticket(actor=request.actor, ticket_pk=ticket.pk, **form.cleaned_data)

    for_each(request, tickets, triage, gettext("Tickets changed: %d."))
    return None


def _question(request: AdminRequest, tickets: QuerySet[Ticket], button: str, **context: object) -> HttpResponse:
    """A page that posts the same action again, for the same tickets at the revisions that the list showed."""
    carried = [("action", request.POST["action"])]
    for ticket in tickets:
        carried.append((ACTION_CHECKBOX_NAME, str(ticket.pk)))
        carried.append((revision_field(ticket), request.POST.get(revision_field(ticket), "")))
    title = ngettext("%d ticket", "%d tickets", len(tickets)) % len(tickets)
    context |= {"title": title, "button": button, "tickets": tickets, "carried": carried, "section": "tickets"}
    return render(request, "desk/bulk_question.html", context)
