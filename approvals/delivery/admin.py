"""The Deliveries screen."""

from typing import Any
from uuid import UUID

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.html import format_html
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.text import Truncator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from approvals.catalogue.pages import Catalogue
from approvals.delivery.actions.channels import save_channel
from approvals.delivery.actions.reports import dismiss_stop, resolve_delivery, send_again
from approvals.delivery.channel_pages import Channels
from approvals.delivery.models import ActionKind, Channel, Delivery, State
from approvals.delivery.queries import (
    channel_choices,
    channels_by_name,
    explain,
    receiver_of,
    visible_deliveries,
    was_followed_by_a_reply,
)
from supportdesk.core.admin.filters import choice_filter
from supportdesk.core.admin.links import Menu
from supportdesk.core.admin.pages import POSTS, AdminRequest, page
from supportdesk.core.admin.screens import Screen
from supportdesk.core.admin.site import add_pages
from supportdesk.core.lib.errors import Conflict, Invalid
from supportdesk.core.lib.text import one_line
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.actions.tenants import change_settings
from tickets.models import Status
from tickets.queries import ids_meant_by

admin.site.register(Channel, Channels)
admin.site.register(ActionKind, Catalogue)


@admin.register(Delivery)
class Deliveries(Screen):
    slug = "deliveries"
    menu = Menu.WORK
    position = 40
    need = Permission.READ_DELIVERIES
    buttons = ("again",)
    change_list_template = "delivery/list.html"
    when_empty = _("Each approved reply and action appears here, with what became of it.")
    list_display = ("outcome", "ticket", "recipient", "channel", "created_at", "attempt_count", "standing")
    list_display_links = ("outcome", "ticket")
    list_select_related = ("ticket", "draft")
    sortable_by = ("outcome", "channel", "created_at", "attempt_count")
    ordering = ("-needs_person", "-created_at", "-id")
    csv_columns = {
        "delivery": "id",
        "ticket": "ticket__external_id",
        "state": "state",
        "channel": "channel",
        "recipient": "draft__recipient",
        "approved": "created_at",
        "approver": "decision__reviewer_email",
        "digest": "draft__digest",
        "text": "draft__body",
        "detail": "detail",
        "only handed to a workflow": "is_only_handed",
        "action": "action",
    }
    search_fields = ("ticket__external_id",)
    search_help_text = _("Ticket id")
    list_filter = (
        choice_filter("state", _("State"), lambda actor: State.choices),
        choice_filter("channel", _("Channel"), channel_choices),
    )

    def rows(self, actor: Actor) -> QuerySet[Delivery]:
        return visible_deliveries(actor)

    def get_search_results(self, request: Any, queryset: QuerySet, search_term: str) -> tuple[QuerySet, bool]:
        term = search_term.strip()
        if term:
            queryset = queryset.filter(ticket__tenant=request.actor.tenant, ticket__external_id__in=ids_meant_by(term))
        return queryset, False

    def prepare_rows(self, request: AdminRequest, listing: Any) -> None:
        tenant = request.actor.tenant
        channels = channels_by_name(tenant)
        listing.channels = list(dict.fromkeys(channels.values()))
        for delivery in listing.result_list:
            delivery.explanation = explain(delivery, tenant, channels.get(delivery.channel))

    @admin.display(description=_("state"), ordering="state")
    def outcome(self, delivery: Delivery) -> str:
        flag = format_html(' <b class="flag nowrap">{}</b>', gettext("Needs a person")) if delivery.needs_person else ""
        return format_html(
            '<span class="tag {}">{}</span>{}',
            delivery.shown_state,
            delivery.shown_label,
            flag,
        )

    @admin.display(description=_("to, or action"))
    def recipient(self, delivery: Delivery) -> str:
        if delivery.action:
            return Truncator(delivery.entry.get("summary", delivery.action)).chars(60)
        return delivery.draft.recipient

    @admin.display(description=_("latest"))
    def standing(self, delivery: Any) -> str:
        return Truncator(delivery.explanation).chars(80)

    def row_page(self, request: AdminRequest, pk: UUID) -> HttpResponse:
        actor = request.actor
        refusal = None
        if request.method == "POST":
            try:
                return self._resolve(request, pk)
            except (Conflict, Invalid) as error:
                refusal = error
        delivery = self.row(request, pk)
        channel = channels_by_name(actor.tenant).get(delivery.channel)
        context = {
            "delivery": delivery,
            "draft": delivery.draft,
            "channel": receiver_of(delivery, actor.tenant),
            "may_go_again": _may_go_again(delivery),
            "explanation": explain(delivery, actor.tenant, channel),
            "refusal": refusal,
            "section": self.section,
        }
        return render(request, "delivery/delivery.html", context, status=refusal.status if refusal else 200)

    def _resolve(self, request: AdminRequest, pk: UUID) -> HttpResponse:
        finding = request.POST.get("finding")
        if finding not in ("arrived", "lost", "again"):
            raise Invalid("Say whether it arrived.")
        copy = resolve_delivery(
            actor=request.actor,
            delivery_id=pk,
            arrived=finding == "arrived",
            again=finding == "again",
            finding=request.POST.get("note", ""),
        )
        return redirect(copy or request.path)

    def again(self, request: AdminRequest, pk: UUID) -> HttpResponse:
        return redirect(send_again(actor=request.actor, delivery_id=pk))


def _may_go_again(delivery: Delivery) -> bool:
    has_failed = delivery.state in (State.FAILED, State.BOUNCED)
    return has_failed and delivery.ticket.status == Status.OPEN and not was_followed_by_a_reply(delivery)


def pause(request: AdminRequest) -> HttpResponse:
    paused = request.POST.get("paused") != "off"
    name = request.POST.get("channel")
    if name:
        save_channel(actor=request.actor, name=one_line(name, 100), new=False, paused=paused)
    else:
        change_settings(actor=request.actor, values={"paused": paused})
    return redirect("admin:delivery_delivery_changelist")


def dismiss(request: AdminRequest, pk: UUID) -> HttpResponse:
    dismiss_stop(actor=request.actor, delivery_id=pk)
    came_from = request.headers.get("Referer", "")
    return redirect(came_from if url_has_allowed_host_and_scheme(came_from, {request.get_host()}) else "admin:index")


add_pages(
    path("deliveries/pause/", page(pause, Permission.RESOLVE, POSTS), name="pause"),
    path("deliveries/<uuid:pk>/dismiss/", page(dismiss, Permission.READ, POSTS, about=Delivery), name="dismiss_stop"),
)
