"""Erasure, export, legal holds, retention, and verifying the trail."""

import tempfile
from copy import copy
from dataclasses import replace
from typing import Any

from django.contrib import admin
from django.http import FileResponse, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from conversations.models import Source
from supportdesk.core.admin.forms import ActionForm, form_page
from supportdesk.core.admin.links import Link, Menu
from supportdesk.core.admin.pages import BOTH, POSTS, AdminRequest, page
from supportdesk.core.admin.screens import Screen
from supportdesk.core.admin.site import add_links, add_pages
from supportdesk.core.audit.seals import latest_seal
from supportdesk.core.lib.errors import Conflict, Invalid, Refusal
from supportdesk.core.tenants.access import Actor, Permission, one
from supportdesk.core.tenants.actions.tenants import RETENTION, change_settings
from supportdesk.core.tenants.models import Tenant
from supportdesk.privacy import receipt
from supportdesk.privacy.actions.erasing import extend_erasure, extent_of, preview_erasure, start_erasure
from supportdesk.privacy.actions.holds import set_legal_hold
from supportdesk.privacy.actions.retention import preview_purge
from supportdesk.privacy.exporting import export_record
from supportdesk.privacy.models import Erasure, Purge
from supportdesk.privacy.verifying import verify_trail
from tickets.models import Customer, Ticket
from tickets.people import access_customer, namesakes_of
from tickets.queries import visible_tickets

CONFIRMATION = "erase"


@admin.register(Erasure)
class Erasures(Screen):
    slug = "erasures"
    menu = Menu.AUDIT
    position = 60
    need = Permission.AUDIT
    buttons = ("extend",)
    when_empty = _("To erase someone, open their page under Customers. The receipt is kept here.")
    list_display = ("__str__", "standing", "requested_by", "created_at", "finished_at")

    def link(self) -> Link:
        return replace(super().link(), is_shown_to=lambda actor: not actor.team_ids)

    def rows(self, actor: Actor) -> Any:
        return Erasure.objects.none() if actor.team_ids else super().rows(actor)

    @admin.display(description=_("state"), ordering="state")
    def standing(self, erasure: Erasure) -> str:
        return receipt.standing(erasure)

    def row_page(self, request: AdminRequest, pk: int) -> HttpResponse:
        erasure = self.row(request, pk)
        context = {
            "erasure": erasure,
            "standing": receipt.standing(erasure),
            "counted": receipt.counted(erasure.counts),
            "in_n8n": receipt.in_n8n(erasure),
            "shared": receipt.left_sessions(erasure),
            "beyond_us": receipt.beyond_us(),
        }
        return render(request, "privacy/receipt.html", context | {"section": self.section})

    def extend(self, request: AdminRequest, pk: int) -> HttpResponse:
        return redirect(extend_erasure(actor=request.actor, erasure_pk=self.row(request, pk).pk))


def erase(request: AdminRequest, pk: int) -> HttpResponse:
    actor = request.actor
    refusal = None
    begun = actor.scoped(Erasure.objects.filter(customer_id=pk)).first()
    if begun and not actor.team_ids:
        return redirect(begun)
    customer = access_customer(actor, pk)
    if request.method == "POST":
        try:
            if request.POST.get("confirm", "").strip().lower() != CONFIRMATION:
                raise Invalid(gettext("Type “%s” to confirm.") % CONFIRMATION)
            include_shared = "include_shared" in request.POST
            seen = request.POST.get("seen", "")
            return redirect(start_erasure(actor=actor, customer_pk=pk, include_shared=include_shared, seen=seen))
        except (Conflict, Invalid) as error:
            refusal = error
    counts, shared = preview_erasure(actor=actor, customer_pk=pk)
    context = {
        "customer": customer,
        "counted": receipt.counted(counts),
        "shared": shared,
        "extent": extent_of(customer),
        "namesakes": namesakes_of(customer)[:20],
        "sources": actor.scoped(Source.objects.order_by("name")),
        "beyond_us": receipt.beyond_us(),
        "refusal": refusal,
        "section": "customers",
    }
    return render(request, "privacy/erase.html", context, status=refusal.status if refusal else 200)


def hold(request: AdminRequest, pk: int) -> HttpResponse:
    access_customer(request.actor, pk)
    set_legal_hold(actor=request.actor, customer_pk=pk, held=request.POST.get("held") == "on")
    return redirect("admin:tickets_customer_change", pk)


def _download(request: AdminRequest, about: Customer | Ticket) -> Any:
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
    export_record(actor=request.actor, about=about, file=file, include_shared="include_shared" in request.POST)
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename=f"{about._meta.model_name}-{about.pk}.zip")


def export_customer(request: AdminRequest, pk: int) -> HttpResponse:
    return _download(request, access_customer(request.actor, pk))


def export_ticket(request: AdminRequest, pk: int) -> HttpResponse:
    return _download(request, one(visible_tickets(request.actor).filter(erased_at=None), pk=pk))


class RetentionForm(ActionForm):
    """A period that would delete something is previewed, and saved only when that preview is confirmed."""

    model = Tenant
    model_fields = RETENTION
    preview: dict[str, int] | None = None

    def perform(self) -> None:
        proposed = copy(self.row)
        vars(proposed).update(self.cleaned_data)
        self.previewed = f"{proposed.retention_days} {proposed.transcript_retention_days}"
        self.preview = preview_purge(actor=self.actor, tenant=proposed)
        if any(self.preview.values()) and not proposed.legal_hold and self.data.get("previewed") != self.previewed:
            raise Unconfirmed("unconfirmed", gettext("Nothing is saved yet. Look at what would go, then save again."))
        change_settings(actor=self.actor, values=self.changes)


class Unconfirmed(Refusal):
    status = 200


def retention(request: AdminRequest) -> HttpResponse:
    tenant = request.actor.tenant
    context = {
        "title": gettext("Retention"),
        "section": "settings",
        "purge": Purge.objects.filter(tenant=tenant).first(),
    }
    return form_page(
        request, RetentionForm, row=tenant, done=request.path, template="privacy/retention.html", **context
    )


def verify(request: AdminRequest) -> HttpResponse:
    actor = request.actor
    actor.require_whole_tenant(Permission.AUDIT)
    context: dict[str, Any] = {"section": "audit"}
    if request.method == "POST":
        try:
            context["faults"] = verify_trail(actor=actor, kept_seals=request.POST.get("seal", "").split()[:100])
        except Invalid as error:
            context["refusal"] = error
    return render(request, "privacy/verify.html", context | {"seal": latest_seal(actor.tenant_id)})


AUDIT = Permission.AUDIT
ERASE = Permission.ERASE
add_pages(
    path("customers/<int:pk>/erase/", page(erase, ERASE, BOTH, about=Customer), name="erase"),
    path("customers/<int:pk>/hold/", page(hold, ERASE, POSTS, about=Customer), name="hold"),
    path("customers/<int:pk>/export/", page(export_customer, AUDIT, POSTS, about=Customer), name="export_customer"),
    path("tickets/<int:pk>/export/", page(export_ticket, AUDIT, POSTS, about=Ticket), name="export_ticket"),
    path("retention/", page(retention, Permission.CONFIGURE, BOTH), name="retention"),
    path("audit/verify/", page(verify, AUDIT, BOTH), name="verify"),
)
add_links(Link(_("Retention"), "admin:retention", "settings", 70, Permission.CONFIGURE))
