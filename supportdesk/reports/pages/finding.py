"""Search, and a customer's timeline."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from approvals.delivery.queries import channel_choices
from supportdesk.core.admin.filters import Days
from supportdesk.core.admin.pages import AdminRequest, whole_number
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.reports.search import MAX_PAGES, Filters, Outcome, search
from supportdesk.reports.timeline import Timeline
from tickets.people import access_customer

MAX_TIMELINE_PAGES = 1000


class SearchForm(Days):
    channel = forms.CharField(label=_("Channel"), required=False, widget=forms.Select)
    agent = forms.CharField(label=_("Agent"), required=False, widget=forms.TextInput({"placeholder": "drafter v12"}))
    reviewer = forms.CharField(label=_("Reviewer"), required=False, widget=forms.EmailInput)
    outcome = forms.ChoiceField(label=_("Outcome"), required=False, choices=[("", _("Any")), *Outcome.choices])


def _page(number: int, has_next: bool) -> dict[str, Any]:
    """What the pager needs."""
    around = {"previous_page_number": number - 1, "next_page_number": number + 1}
    return {
        "number": number,
        "has_previous": number > 1,
        "has_next": has_next,
        "has_other_pages": number > 1 or has_next,
        **around,
    }


def search_page(request: AdminRequest) -> HttpResponse:
    form = SearchForm(request.GET)
    number = min(whole_number(request.GET.get("p")) or 1, MAX_PAGES)
    form.fields["channel"].widget.choices = [("", _("Any")), *channel_choices(request.actor)]
    typed = request.GET.get("q", "")
    hits, has_next = (
        search(request.actor, typed, Filters(**form.cleaned_data), number) if form.is_valid() else ([], False)
    )
    context = {"form": form, "typed": typed, "hits": hits, "page": _page(number, has_next), "section": "search"}
    return render(request, "reports/search.html", context)


class TimelineForm(Days):
    only_delivered = forms.BooleanField(label=_("Only what went out"), required=False)


def timeline_page(request: AdminRequest, pk: int) -> HttpResponse:
    customer = access_customer(request.actor, pk)
    form = TimelineForm(request.GET)
    context: dict[str, Any] = {"customer": customer, "form": form, "section": "customers"}
    audit.record(Event.TIMELINE_OPENED, actor=request.actor, target=customer)
    if form.is_valid():
        timeline = Timeline(request.actor, customer, **form.cleaned_data)
        number = min(whole_number(request.GET.get("p")) or 1, MAX_TIMELINE_PAGES)
        entries, has_next = timeline.page(number)
        context |= {
            "entries": entries,
            "page": _page(number, has_next),
            "memory": [] if has_next else timeline.memory(),
        }
    return render(request, "reports/timeline.html", context)
