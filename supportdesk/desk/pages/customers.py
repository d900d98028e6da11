from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from conversations.queries import facts_about
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.forms import ActionForm
from supportdesk.core.tenants.pages import Visit
from supportdesk.core.tenants.screens import Screen
from supportdesk.desk.actions.changes import change_customer
from supportdesk.desk.presentation import visible
from tickets.models import Customer
from tickets.queries import customers_matching, tickets_of, visible_customers
from tickets.rules import Identity


class IdentityForm(ActionForm):
    model, borrowed = Customer, ("external_id", "email", "phone", "name")

    def identity(self) -> Identity:
        return Identity.clean(**self.cleaned_data)

    def perform(self) -> None:
        change_customer(actor=self.actor, customer_pk=self.row.pk, identity=self.identity())


class Customers(Screen):
    slug = section = "customers"
    need, need_to_edit = Permission.READ, Permission.ADDRESS
    edit_form, edit_template = IdentityForm, "desk/customer.html"
    when_empty = _("A customer appears here with their first ticket.")
    list_display = ("who", "email", "phone", "external_id")
    columns = {"id": "external_id", "name": "name", "email": "email", "phone": "phone"}
    search_fields, search_help_text = ("email",), _("Id, email, phone or name")

    def rows(self, actor: Actor) -> QuerySet[Customer]:
        return visible_customers(actor)

    def get_search_results(self, request: Any, queryset: QuerySet, search_term: str) -> tuple[QuerySet, bool]:
        if not (term := search_term.strip()):
            return queryset, False
        return queryset.filter(pk__in=customers_matching(request.actor, term)), False

    @admin.display(description=_("name"))
    def who(self, customer: Customer) -> str:
        return format_html("<bdi>{}</bdi>", visible(customer))

    def beside_form(self, request: Visit, row: Customer) -> dict[str, Any]:
        return {
            "tickets": tickets_of(request.actor, row.pk, 50).all(),
            "facts": facts_about(request.actor, row.pk).select_related("ticket")[:200],
        }
