"""Merging two records of one person, and splitting a record of two."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from supportdesk.core.admin.forms import ActionForm, form_page
from supportdesk.core.admin.pages import AdminRequest, whole_number
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.text import one_line
from supportdesk.core.tenants.access import Permission
from supportdesk.desk.actions.merging import confirm_one_person, merge_customers, split_customer
from supportdesk.desk.presentation import visible
from tickets.identity import Identity
from tickets.models import Address, Customer, Kind, Ticket
from tickets.people import access_customer, customers_matching, held_addresses, namesakes_of

CANDIDATES = 10
STAYS = "stays"
MOVES = "moves"
BOTH = "both"


def _customer(request: AdminRequest, pk: int) -> Customer:
    customer = access_customer(request.actor, pk)
    request.actor.require_whole_tenant(Permission.MERGE)
    return customer


def merge(request: AdminRequest, pk: int) -> HttpResponse:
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
            choices = [
                ("", _("Whoever's tickets came with it")),
                (STAYS, _("This customer's")),
                (MOVES, _("The other person's")),
                (BOTH, _("Both use it")),
            ]
            self.fields[f"address_{address.pk}"] = forms.ChoiceField(
                label=f"{address.get_kind_display()}: {address.value}",
                choices=choices[:3] if address.kind == Kind.ID else choices,
                required=False,
            )

    def chosen(self, choice: str) -> list[int]:
        return [
            each.pk
            for each in self.addresses
            if (self.cleaned_data[f"address_{each.pk}"] or self.usual(each)) == choice
        ]

    def usual(self, address: Address) -> str:
        """An address goes with the tickets that came with it."""
        leaving = self.cleaned_data["tickets"]
        using = [each for each in self.row.tickets.all() if address.key in Identity.given_on(each).keys.values()]
        sides = {ticket in leaving for ticket in using}
        if sides == {True}:
            return MOVES
        return BOTH if len(sides) == 2 and address.kind != Kind.ID else STAYS

    def perform(self) -> None:
        new = split_customer(
            actor=self.actor,
            customer_pk=self.row.pk,
            ticket_pks=[ticket.pk for ticket in self.cleaned_data["tickets"]],
            moved_pks=self.chosen(MOVES),
            shared_pks=self.chosen(BOTH),
            name=self.cleaned_data["name"],
        )
        link = format_html('<a href="{}"><bdi>{}</bdi></a>', new.get_absolute_url(), visible(new))
        self.saved = format_html(gettext("{} now has a record of their own."), link)


def split(request: AdminRequest, pk: int) -> HttpResponse:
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


def confirm(request: AdminRequest, pk: int) -> HttpResponse:
    confirm_one_person(actor=request.actor, customer_pk=_customer(request, pk).pk)
    return redirect("admin:tickets_customer_change", pk)
