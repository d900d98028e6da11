from typing import Any

from django.contrib import admin
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from supportdesk.core.admin.filters import choice_filter
from supportdesk.core.admin.links import Menu
from supportdesk.core.admin.screens import Screen
from supportdesk.core.audit.events import Event
from supportdesk.core.audit.models import AuditEvent
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.models import Token
from supportdesk.desk.presentation import when
from supportdesk.desk.records import Record
from tickets.models import Customer, Ticket
from tickets.people import customers_known_as
from tickets.queries import tickets_called, visible_tickets

PAGES = {"customer": "tickets_customer", "session": "conversations_session", "erasure": "privacy_erasure"}


def _done_by(actor: Actor, name: str) -> Q:
    """Only a name that something has is looked for, since a token's events have no index."""
    machines = (Actor.worker(actor.tenant).name, Actor.command_line(actor.tenant).name)
    if name in machines or actor.scoped(Token.objects.filter(name=name)).exists():
        return Q(actor_name=name)
    return Q(actor_kind="user", actor_name=name.lower())


class Trail(Screen):
    slug = "audit"
    menu = Menu.AUDIT
    position = 50
    need = Permission.AUDIT
    heading = _("Audit trail")
    when_empty = _("Everything that anyone does appears here.")
    list_display = ("time", "what", "actor_name", "ticket", "facts")
    list_display_links = None
    search_fields = ("actor_name",)
    search_help_text = _("Ticket, customer or colleague")
    change_list_template = "desk/trail.html"
    dated_by = "at"
    ordering = ("-at", "-id")
    csv_columns = {
        "time": "at",
        "event": "event",
        "by": "actor_name",
        "ticket": "ticket_name",
        "record": "target_type",
        "id": "target_id",
        "data": "data",
    }
    sortable_by = ("time",)
    list_filter = (choice_filter("event", _("Event"), lambda actor: Event.choices),)

    def rows(self, actor: Actor) -> QuerySet[AuditEvent]:
        events = super().rows(actor)
        if actor.team_ids:
            events = events.filter(ticket_id__in=visible_tickets(actor).values("pk"))
        return events.annotate(
            ticket_name=Subquery(Ticket.objects.filter(pk=OuterRef("ticket_id")).values("external_id"))
        )

    def get_search_results(self, request: Any, queryset: QuerySet, search_term: str) -> tuple[QuerySet, bool]:
        term = search_term.strip()
        if not term:
            return queryset, False
        tickets = list(tickets_called(request.actor, term))
        customers = list(customers_known_as(request.actor, term))
        if not (tickets or customers):
            return queryset.filter(_done_by(request.actor, term)), False
        pks = [each.pk for each in customers]
        tickets += visible_tickets(request.actor).filter(pk__in=Record(request.actor.tenant_id, pks).ticket_pks)
        pks += Customer.objects.filter(merged_into__in=pks).values_list("pk", flat=True)
        about = Q(target_type="customer", target_id__in=list(map(str, pks)))
        return queryset.filter(Q(ticket_id__in=[each.pk for each in tickets]) | about), False

    @admin.display(description=_("time"), ordering="at")
    def time(self, event: AuditEvent) -> str:
        return when(event.at)

    @admin.display(description=_("event"))
    def what(self, event: AuditEvent) -> str:
        return str(Event(event.event).label)

    @admin.display(description=_("about"))
    def ticket(self, event: Any) -> str:
        if event.ticket_name:
            page = "tickets_ticket"
            pk = event.ticket_id
            name = event.ticket_name
        elif page := PAGES.get(event.target_type, ""):
            pk = event.target_id
            name = f"{event.target_type} {event.target_id}"
        else:
            return ""
        return format_html('<a href="{}">{}</a>', reverse(f"admin:{page}_change", args=[pk]), name)

    @admin.display(description=_("details"))
    def facts(self, event: AuditEvent) -> str:
        shown = {
            key: value[:12] if key == "digest" else ", ".join(map(str, value)) if isinstance(value, list) else value
            for key, value in event.data.items()
            if key != "provenance" and value not in ("", False, None, [])
        }
        return " · ".join(
            (key if value is True else f"{key}: {value}").replace("_", " ") for key, value in shown.items()
        )
