"""The list of customers, and a customer's own page."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from conversations.queries import facts_about
from supportdesk.core.admin.filters import choice_filter
from supportdesk.core.admin.forms import ActionForm
from supportdesk.core.admin.links import Menu
from supportdesk.core.admin.pages import AdminRequest, whole_number
from supportdesk.core.admin.screens import Screen
from supportdesk.core.lib.db import holding
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.desk.actions.addresses import change_customer, set_address_standing
from supportdesk.desk.actions.spam import unblock_sender
from supportdesk.desk.presentation import visible
from supportdesk.desk.records import Record
from tickets.identity import Identity
from tickets.models import Customer
from tickets.people import access_customer, customers_matching, namesakes_of, visible_customers
from tickets.queries import tickets_of, visible_tickets

LISTED = 50


class IdentityForm(ActionForm):
    renamed = {"customer": "external_id", "customer.id": "external_id", "customer.email": "email"}
    model = Customer
    model_fields = ("external_id", "email", "phone", "name")

    def identity(self) -> Identity:
        return Identity.clean(**{field: self.cleaned_data[field] for field in self.model_fields})


class CorrectionForm(IdentityForm):
    never_theirs = forms.BooleanField(
        label=_("What I am replacing was never theirs"),
        help_text=_("Otherwise it still finds them, and is part of their record."),
        required=False,
    )

    def perform(self) -> None:
        never_theirs = self.cleaned_data["never_theirs"]
        change_customer(actor=self.actor, customer_pk=self.row.pk, identity=self.identity(), never_theirs=never_theirs)


class Customers(Screen):
    slug = "customers"
    menu = Menu.AUDIT
    position = 30
    need = Permission.READ
    need_to_edit = Permission.ADDRESS
    edit_form = CorrectionForm
    edit_template = "desk/customer.html"
    change_list_template = "desk/customers.html"
    when_empty = _("A customer appears here with their first ticket.")
    list_display = ("who", "email", "phone", "external_id")
    csv_columns = {"id": "external_id", "name": "name", "email": "email", "phone": "phone"}
    search_fields = ("email",)
    search_help_text = _("Id, email, phone or name")
    list_filter = (choice_filter("maybe_joined", _("Doubt"), lambda actor: [(1, _("May be two people"))]),)

    def rows(self, actor: Actor) -> QuerySet[Customer]:
        return visible_customers(actor)

    def get_search_results(self, request: Any, queryset: QuerySet, search_term: str) -> tuple[QuerySet, bool]:
        term = search_term.strip()
        if not term:
            return queryset, False
        found = customers_matching(request.actor, term)
        return queryset.filter(pk__in=found) if found else queryset.filter(holding("name", term)), False

    def changelist_view(self, request: Any, extra_context: Any = None) -> HttpResponse:
        doubtful = self.rows(request.actor).filter(maybe_joined=True)
        return super().changelist_view(request, {"maybe_joined": doubtful.count()})

    @admin.display(description=_("name"), ordering="name")
    def who(self, customer: Customer) -> str:
        name = format_html("<bdi>{}</bdi>", visible(customer))
        if customer.maybe_joined:
            return format_html('{} <span class="tag unknown">{}</span>', name, gettext("May be two people"))
        return name

    def row_page(self, request: AdminRequest, pk: int) -> HttpResponse:
        """A link to a record that has been merged leads to the one that it is now part of."""
        merged = request.actor.scoped(Customer.objects.filter(pk=pk, merged_into__isnull=False)).first()
        if merged and request.method == "GET":
            return redirect(self.row(request, merged.merged_into_id))
        return super().row_page(request, pk)

    def beside_form(self, request: AdminRequest, row: Customer) -> dict[str, Any]:
        actor = request.actor
        elsewhere = visible_tickets(actor).filter(pk__in=Record(actor.tenant_id, [row.pk]).other_ticket_pks)
        return {
            "addresses": row.addresses.order_by("standing", "pk")[:LISTED],
            "namesakes": (namesakes_of(row) & visible_customers(actor))[:10],
            "tickets": tickets_of(actor, row.pk, LISTED),
            "elsewhere": elsewhere.order_by("-pk")[:LISTED],
            "facts": facts_about(actor, row.pk).select_related("ticket")[:200],
        }


def address(request: AdminRequest, pk: int) -> HttpResponse:
    access_customer(request.actor, pk)
    is_theirs = "theirs" in request.POST
    address_pk = whole_number(request.POST.get("theirs" if is_theirs else "never_theirs"))
    if not address_pk:
        raise Invalid("Use the button beside an address.")
    set_address_standing(actor=request.actor, customer_pk=pk, address_pk=address_pk, is_theirs=is_theirs)
    if is_theirs:
        messages.success(request, gettext("The address finds this customer again."))
    else:
        messages.success(
            request, gettext("The address no longer finds this customer, and no reply of theirs goes there.")
        )
    return redirect("admin:tickets_customer_change", pk)


def unblock(request: AdminRequest, pk: int) -> HttpResponse:
    unblock_sender(actor=request.actor, customer_pk=pk)
    messages.success(request, gettext("Unblocked. What was kept aside so far stays under Spam."))
    return redirect("admin:tickets_customer_change", pk)
