"""Editing a ticket's details, and giving it to another customer."""

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from approvals.delivery.queries import channel_choices
from supportdesk.core.admin.forms import ActionForm, form_page
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.lib.errors import Conflict
from supportdesk.core.tenants.access import Permission
from supportdesk.desk.actions import changes
from supportdesk.desk.actions.addresses import change_ticket_customer
from supportdesk.desk.pages.customers import IdentityForm
from tickets.queries import (
    access_ticket,
    visible_teams,
)


class TicketForm(ActionForm):
    subject = forms.CharField(label=_("Subject"), required=False)
    summary = forms.CharField(label=_("Summary"), required=False, widget=forms.Textarea(attrs={"rows": 3}))
    team = forms.ChoiceField(label=_("Team"), required=False)
    channel = forms.ChoiceField(label=_("Channel"), help_text=_("Any change above voids a draft or an unsent reply."))
    tags = forms.CharField(label=_("Tags"), required=False, help_text=_("With commas between them."))

    def prepare(self) -> None:
        teams = [(team.name, team.name) for team in visible_teams(self.actor)]
        self.fields["team"].choices = teams if self.actor.team_ids else [("", "—"), *teams]  # type: ignore[attr-defined]
        self.fields["channel"].choices = channel_choices(self.actor)  # type: ignore[attr-defined]
        self.initial = forms.model_to_dict(self.row, ["subject", "summary", "channel"])
        self.initial |= {"team": self.row.team and self.row.team.name, "tags": ", ".join(self.row.tags)}

    def perform(self) -> None:
        details = dict(self.changes)
        if "tags" in details:
            details["tags"] = [details["tags"]]
        changes.change_ticket(actor=self.actor, ticket_pk=self.row.pk, ticket_version=self.row.revision, **details)


class MoveForm(IdentityForm):
    button = _("Give the ticket to them")
    seen = forms.IntegerField(widget=forms.HiddenInput, required=False)
    earlier_wrote = forms.BooleanField(
        label=_("The earlier customer really wrote the messages so far"),
        help_text=_("Then those stay theirs, and the ticket's facts are deleted. Else both go to the new customer."),
        required=False,
    )

    def prepare(self) -> None:
        self.initial = {"seen": self.row.customer_id}
        self.fields["external_id"].help_text = (
            gettext("It is now %s's. Name a known or new customer by id, email or phone.") % self.row.customer
        )

    def perform(self) -> None:
        if self.cleaned_data["seen"] not in (None, self.row.customer_id):
            raise Conflict("changed", gettext("It has passed to %s since this page was opened.") % self.row.customer)
        ticket = change_ticket_customer(
            actor=self.actor,
            ticket_id=self.row.external_id,
            identity=self.identity(),
            earlier_wrote=self.cleaned_data["earlier_wrote"],
        )
        if ticket.customer_id != self.row.customer_id and ticket.replied_at and not ticket.is_waiting:
            self.saved = gettext("Saved. The replies so far went to someone else, so reopen it if they need one.")


def _form(request: AdminRequest, pk: int, form: type[ActionForm], title: str) -> HttpResponse:
    ticket = access_ticket(request.actor, need=Permission.READ, pk=pk)
    return form_page(request, form, row=ticket, done=ticket.get_absolute_url(), title=title % ticket, section="tickets")


def edit(request: AdminRequest, pk: int) -> HttpResponse:
    return _form(request, pk, TicketForm, gettext("Edit %s"))


def move(request: AdminRequest, pk: int) -> HttpResponse:
    return _form(request, pk, MoveForm, gettext("Give %s to another customer"))
