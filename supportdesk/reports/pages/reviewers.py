"""Quality, by reviewer."""

from django.http import HttpResponse
from django.shortcuts import render

from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.spreadsheets import csv_response
from supportdesk.reports.pages.quality import slice_form, slice_of
from supportdesk.reports.quality.reviewers import reviewer_figures


def reviewers_page(request: AdminRequest) -> HttpResponse:
    form = slice_form(request)
    del form.fields["by"]
    part = slice_of(request, form)
    rows = reviewer_figures(request.actor, since=part.since, until=part.until, team=part.only.get("team", ""))
    if request.GET.get("format") == "csv":
        audit.record(Event.LIST_EXPORTED, actor=request.actor, target=request.actor.tenant, list="reviewers")
        return csv_response("reviewers", list(rows[0]) if rows else [], [[list(row.values()) for row in rows]])
    return render(request, "reports/reviewers.html", {"form": form, "rows": rows, "section": "quality"})
