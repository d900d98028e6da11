"""Settings: event endpoints and their log."""

import json
from datetime import datetime
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from supportdesk.core.admin.filters import choice_filter
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.admin.screens import Screen, for_each
from supportdesk.core.webhooks.actions import payload, replay_event, save_endpoint
from supportdesk.core.webhooks.models import Endpoint, Kind, OutgoingEvent
from supportdesk.core.webhooks.screens import DestinationForm, RemoteScreen, RotationForm


class EndpointForm(DestinationForm):
    model = Endpoint
    model_fields = ("timeout",)
    save = staticmethod(save_endpoint)
    kinds = forms.MultipleChoiceField(label=_("Events"), choices=Kind.choices, widget=forms.CheckboxSelectMultiple)
    field_order = ["name", "url", "header_token", "kinds"]

    def prepare(self) -> None:
        super().prepare()
        self.fields["kinds"].initial = self.row.kinds if self.row else Kind.values
        self.fields["timeout"].help_text = gettext("In seconds. Left empty it is 30.")


@admin.register(Endpoint)
class Endpoints(RemoteScreen):
    slug = "endpoints"
    add_form = EndpointForm
    edit_form = EndpointForm
    row_forms = {"rotate": RotationForm}
    heading = _("Event endpoints")
    position = 80
    intro = _("Tell n8n when a draft is decided, a ticket needs a draft, or a reply is sent.")
    when_empty = _("Add the production URL of a Webhook node.")
    list_display = ("name", "origin", "state", "switch")


@admin.register(OutgoingEvent)
class EventLog(Screen):
    slug = "events"
    heading = _("Event log")
    buttons = ("replay",)
    position = 90
    actions = ("replay_all",)
    when_empty = _("Events appear here once there is an endpoint to hear them.")
    list_display = (
        "kind",
        "ticket",
        "endpoint",
        "created_at",
        "outcome",
        "attempts",
        "last_answer",
        "next_try",
        "button",
    )
    list_select_related = ("endpoint",)
    ordering = ("-created_at",)
    list_filter = (
        choice_filter("state", _("State"), lambda actor: OutgoingEvent.State.choices),
        choice_filter("kind", _("Event"), lambda actor: Kind.choices),
    )

    @admin.display(description=_("ticket"))
    def ticket(self, event: OutgoingEvent) -> str:
        return event.data["ticketId"]

    @admin.display(description=_("state"), ordering="state")
    def outcome(self, event: OutgoingEvent) -> str:
        return format_html('<span class="tag {}">{}</span>', event.state, event.get_state_display())

    @admin.display(description=_("next attempt"))
    def next_try(self, event: OutgoingEvent) -> datetime | None:
        return event.due_at if event.state == OutgoingEvent.State.WAITING else None

    @admin.display(description=_("action"))
    def button(self, event: OutgoingEvent) -> str:
        return self.row_button("replay", event, gettext("Replay"))

    def row_page(self, request: AdminRequest, pk: UUID) -> HttpResponse:
        event = self.row(request, pk)
        body = json.dumps(payload(event), indent=2, ensure_ascii=False)
        return render(request, "webhooks/event.html", {"event": event, "body": body, "section": self.section})

    def replay(self, request: AdminRequest, pk: UUID) -> HttpResponse:
        replay_event(actor=request.actor, event_id=pk)
        messages.success(request, gettext("The event will be posted again, under the same id."))
        return redirect(self.url("changelist"))

    @admin.action(description=_("Replay"))
    def replay_all(self, request: AdminRequest, events: QuerySet[OutgoingEvent]) -> None:
        def replay(event: OutgoingEvent) -> bool:
            replay_event(actor=request.actor, event_id=event.pk)
            return True

        for_each(request, events.order_by("created_at"), replay, gettext("To be posted again, under the same ids: %d."))
