"""Merging two records of one person, and splitting a record of two."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.text import one_line
from supportdesk.core.tenants.access import Permission, one
from supportdesk.core.tenants.forms import ActionForm, form_page
from supportdesk.core.tenants.pages import Visit, whole_number
from supportdesk.desk.actions.merging import confirm_one_person, merge_customers, split_customer
from tickets.identity import Identity
from tickets.models import Customer, Kind, Ticket
from tickets.people import customers_matching, held_addresses, namesakes_of, visible_customers

CANDIDATES = 10
STAYS, MOVES, BOTH = "stays", "moves", "both"


def _customer(request: Visit, pk: int) -> Customer:
    customer = one(visible_customers(request.actor), pk=pk)
    request.actor.require_whole_tenant(Permission.MERGE)
    return customer


def merge(request: Visit, pk: int) -> HttpResponse:
    """Shows the two records side by side, so that nobody is merged by a name alone."""
    actor = request.actor
    customer = _customer(request, pk)
    if request.method == "POST":
        other_pk = whole_number(request.POST.get("other"))
        if not other_pk:
            raise Invalid("Choose the other record.")
        if not actor.scoped(Customer.objects.filter(pk=other_pk, merged_into=customer)).exists():
            merge_customers(actor=actor, keep_pk=pk, merge_pk=other_pk)
        messages.success(request, gettext("The two records are now one."))
        return redirect(customer)
    typed = one_line(request.GET.get("q", ""), 254)
    found = Customer.objects.filter(pk__in=customers_matching(actor, typed)) if typed else namesakes_of(customer)
    context = {
        "customer": customer,
        "typed": typed,
        "candidates": found.exclude(pk=pk).order_by("-pk")[:CANDIDATES],
        "section": "customers",
    }
    return render(request, "desk/merge.html", context)


class TicketChoices(forms.ModelMultipleChoiceField):
    def label_from_instance(self, ticket: Ticket) -> str:
        came_from = ", ".join(Identity.given_on(ticket).addresses.values())
        return " · ".join(filter(None, [ticket.external_id, one_line(ticket.subject, 80), came_from]))


class SplitForm(ActionForm):
    button = _("Split")
    saved = _("The other person now has a record of their own.")
    name = forms.CharField(label=_("The other person's name"), max_length=200, required=False)
    tickets = TicketChoices(
        Ticket.objects.none(),
        label=_("The other person's tickets"),
        widget=forms.CheckboxSelectMultiple,
        required=False,
        error_messages={"invalid_choice": _("A ticket that you chose is no longer this customer's.")},
    )

    def prepare(self) -> None:
        self.fields["tickets"].queryset = self.row.tickets.order_by("-pk")  # type: ignore[attr-defined]
        self.addresses = list(held_addresses().filter(customer=self.row).order_by("pk"))
        for address in self.addresses:
            choices = [(STAYS, _("This customer's")), (MOVES, _("The other person's")), (BOTH, _("Both use it"))]
            self.fields[f"address_{address.pk}"] = forms.ChoiceField(
                label=f"{address.get_kind_display()}: {address.value}",
                choices=choices[:2] if address.kind == Kind.ID else choices,
                initial=STAYS,
                required=False,
                widget=forms.RadioSelect,
            )

    def chosen(self, choice: str) -> list[int]:
        return [each.pk for each in self.addresses if self.cleaned_data[f"address_{each.pk}"] == choice]

    def perform(self) -> None:
        split_customer(
            actor=self.actor,
            customer_pk=self.row.pk,
            ticket_pks=[ticket.pk for ticket in self.cleaned_data["tickets"]],
            moved_pks=self.chosen(MOVES),
            shared_pks=self.chosen(BOTH),
            name=self.cleaned_data["name"],
        )


def split(request: Visit, pk: int) -> HttpResponse:
    customer = _customer(request, pk)
    return form_page(
        request,
        SplitForm,
        row=customer,
        done=customer.get_absolute_url(),
        title=gettext("Split %s into two people") % customer,
        template="desk/split.html",
        section="customers",
    )


def confirm(request: Visit, pk: int) -> HttpResponse:
    confirm_one_person(actor=request.actor, customer_pk=_customer(request, pk).pk)
    return redirect("admin:tickets_customer_change", pk)
