from typing import Any

from django.contrib import admin
from django.db.models import OuterRef, QuerySet, Subquery
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from supportdesk.core.audit.events import Event
from supportdesk.core.audit.models import AuditEvent
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.screens import Screen, choice_filter
from supportdesk.desk.presentation import when
from tickets.models import Ticket
from tickets.queries import visible_tickets


class Trail(Screen):
    slug = section = "audit"
    need, heading = Permission.AUDIT, _("Audit trail")
    when_empty = _("Everything that anyone does appears here.")
    list_display, list_display_links = ("time", "what", "actor_name", "ticket", "facts"), None
    search_fields, search_help_text = ("actor_name",), _("Ticket id, or a person's email")
    change_list_template, dated_by = "desk/trail.html", "at"
    columns = {
        "time": "at",
        "event": "event",
        "by": "actor_name",
        "ticket": "ticket_name",
        "record": "target_type",
        "id": "target_id",
        "data": "data",
    }
    list_filter = (choice_filter("event", _("Event"), lambda actor: Event.choices),)

    def rows(self, actor: Actor) -> QuerySet[AuditEvent]:
        events = super().rows(actor)
        if actor.team_ids:
            events = events.filter(ticket_id__in=visible_tickets(actor).values("pk"))
        return events.annotate(
            ticket_name=Subquery(Ticket.objects.filter(pk=OuterRef("ticket_id")).values("external_id"))
        )

    def get_search_results(self, request: Any, queryset: QuerySet, search_term: str) -> tuple[QuerySet, bool]:
        if not (term := search_term.strip()):
            return queryset, False
        ticket = visible_tickets(request.actor).filter(external_id__in=[term, term.upper()]).first()
        return queryset.filter(ticket_id=ticket.pk) if ticket else queryset.filter(actor_name__iexact=term), False

    @admin.display(description=_("time"))
    def time(self, event: AuditEvent) -> str:
        return when(event.at)

    @admin.display(description=_("event"))
    def what(self, event: AuditEvent) -> str:
        return str(Event(event.event).label)

    @admin.display(description=_("ticket"))
    def ticket(self, event: Any) -> str:
        if not event.ticket_name:
            return ""
        url = reverse("admin:tickets_ticket_change", args=[event.ticket_id])
        return format_html('<a href="{}">{}</a>', url, event.ticket_name)

    @admin.display(description=_("details"))
    def facts(self, event: AuditEvent) -> str:
        shown = {
            key: value[:12] if key == "digest" else value
            for key, value in event.data.items()
            if value not in ("", False, None, [])
        }
        return " · ".join(f"{key}: {value}".replace("_", " ") for key, value in shown.items())
