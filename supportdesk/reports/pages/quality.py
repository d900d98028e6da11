"""The Quality page, the drafts behind each figure, and their exports."""

import json
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.utils import formats
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from approvals.checks.kinds import LABELS
from approvals.models import Draft, Reason
from approvals.queries import visible_drafts
from approvals.saved.queries import nearest_first
from supportdesk.core.admin.filters import Days
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.admin.paging import Pages
from supportdesk.core.admin.screens import Screen
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.spreadsheets import csv_response
from supportdesk.core.lib.text import storable
from supportdesk.core.tenants.access import Permission
from supportdesk.reports.models import Price, Score
from supportdesk.reports.outcomes import outcome_of
from supportdesk.reports.quality.actions import set_price, update_figures
from supportdesk.reports.quality.charts import line_chart
from supportdesk.reports.quality.examples import exported_examples
from supportdesk.reports.quality.figures import (
    ENOUGH,
    FACETS,
    GROUPINGS,
    Figures,
    Share,
    Slice,
    difference,
    over_all_weeks,
    parts_of,
)
from supportdesk.reports.quality.scoring import MEASURES
from tickets.queries import visible_teams

TREND_WEEKS = 26
MAX_ROWS = 100
NEAREST = 5


class SliceForm(Days):
    by = forms.ChoiceField(label=gettext_lazy("By"), required=False, choices=[(k, v[0]) for k, v in GROUPINGS.items()])
    team = forms.CharField(label=gettext_lazy("Team"), required=False, widget=forms.Select)
    field_order = ["by", "team"]


def slice_of(request: AdminRequest, form: SliceForm) -> Slice:
    """A link narrows it with `is.FACET=value`."""
    if not form.is_valid():
        raise Invalid(" ".join(f"{name}: {errors[0]}" for name, errors in form.errors.items()))
    only: dict[str, Any] = {name: request.GET[f"is.{name}"] for name in FACETS if f"is.{name}" in request.GET}
    for name in only.keys() & {"day", "week", "month"}:
        days = Days({"since": only[name]})
        if not days.is_valid() or not days.cleaned_data["since"]:
            raise Invalid(f"is.{name} must be a date.")
        only[name] = days.cleaned_data["since"]
    team = form.cleaned_data["team"]
    if team:
        only["team"] = team
    update_figures(request.actor.tenant_id)
    return Slice(request.actor, form.cleaned_data["since"], form.cleaned_data["until"], only)


def slice_form(request: AdminRequest) -> SliceForm:
    form = SliceForm(request.GET)
    form.fields["team"].widget.choices = [
        ("", _("Any")),
        *((team.name, team.name) for team in visible_teams(request.actor)),
    ]
    return form


def quality_page(request: AdminRequest) -> HttpResponse:
    form = slice_form(request)
    part = slice_of(request, form)
    grouping = form.cleaned_data["by"] or "agent"
    if request.GET.get("format") == "csv":
        return _csv(request, part.figures(grouping))
    weekly = part.figures_by("agentName", "agentVersion", "week")
    versions = over_all_weeks(weekly)
    rows = versions if grouping == "agent" else part.figures(grouping)
    left_out = len(rows) - MAX_ROWS if grouping == "tag" else 0
    if left_out > 0:
        rows = sorted(rows, key=lambda each: -each.n["proposals"])[:MAX_ROWS]
    context = {
        "form": form,
        "grouping": GROUPINGS[grouping][0],
        "rows": [
            {"label": each.label, "link": each.link_within(part), **each.as_dict(), "reasons": _reasons(each)}
            for each in rows
        ],
        "everything": Figures({}).link_within(part),
        "versions": versions,
        "left_out": max(left_out, 0),
        "pairings": nearest_first(request.actor).filter(in_a_row__gt=0).exclude(approvals__ended_for="")[:NEAREST],
        "section": "quality",
    }
    pair = _pair(request, versions)
    return render(request, "reports/quality.html", context | _comparison(part, pair) | _trends(part, pair, weekly))


def _reasons(figures: Figures) -> list[tuple[str, Any, int]]:
    return [(reason, label, count) for reason, label in Reason.choices if (count := figures.n[f"rejected_{reason}"])]


def _csv(request: AdminRequest, rows: list[Figures]) -> HttpResponse:
    audit.record(Event.LIST_EXPORTED, actor=request.actor, target=request.actor.tenant, list="quality")
    flat = [figures.as_dict() for figures in rows]
    for row in flat:
        row.update({f"rejected {reason}": count for reason, count in row.pop("rejectedByReason").items()})
    return csv_response("quality", list(flat[0]) if flat else [], [[list(row.values()) for row in flat]])


def _pair(request: AdminRequest, versions: list[Figures]) -> list[Figures]:
    """The two that were asked for, else the last two that anyone has judged."""
    by_label = {each.label: each for each in versions}
    asked = [by_label[label] for side in "ab" if (label := request.GET.get(side, "")) in by_label]
    return asked if len(asked) == 2 else ([each for each in versions if each.judged] or versions)[-2:]


def _comparison(part: Slice, pair: list[Figures]) -> dict[str, Any]:
    if len(pair) < 2:
        return {}
    measures = (
        (_("Accepted"), "judged", [Share(each.accepted, each.judged) for each in pair]),
        (_("Accepted with no edit"), "unedited", [Share(each.n["unedited"], each.judged) for each in pair]),
    )
    return {
        "pair": [{"label": each.label, "link": each.link_within(part), **each.as_dict()} for each in pair],
        "shares": [
            {"label": label, "of": of, "sides": sides, "verdict": _verdict(pair, *sides)}
            for label, of, sides in measures
        ],
    }


def _verdict(pair: list[Figures], a: Share, b: Share) -> str:
    if min(a.of, b.of) < ENOUGH:
        return _("Too little data: each version needs %d judged drafts.") % ENOUGH
    low, high = (100 * bound for bound in difference(a, b))
    if low <= 0 <= high:
        return _("No clear difference: it is between %(low)+.0f and %(high)+.0f points.") % {"low": low, "high": high}
    least, most = sorted(map(abs, (low, high)))
    return _("%(name)s is better, by %(least).0f to %(most).0f points.") % {
        "name": pair[low > 0].label,
        "least": least,
        "most": most,
    }


def _trends(part: Slice, versions: list[Figures], weekly: list[Figures]) -> dict[str, Any]:
    """Week by week, for the versions being compared."""
    lines = {
        each.label: {week.key["week"]: week for week in weekly if each.key.items() <= week.key.items()}
        for each in versions
    }
    weeks = sorted({week for line in lines.values() for week in line})[-TREND_WEEKS:]
    labels = [formats.date_format(week, "j M") for week in weeks]

    def chart(figure: str, pattern: str) -> str | None:
        values = {
            name: [line[week].as_dict()[figure] if week in line else None for week in weeks]
            for name, line in lines.items()
        }
        has_points = any(value is not None for line in values.values() for value in line)
        return line_chart(labels, values, pattern=pattern) if has_points else None

    table = [
        {
            "version": each.label,
            "link": figures.link_within(part),
            **figures.as_dict(),
        }
        for week in weeks
        for each in versions
        if (figures := lines[each.label].get(week))
    ]
    charts = [
        (_("Acceptance rate"), chart("acceptanceRate", "{:.0%}")),
        (_("Cost per accepted draft"), chart("estimatedCostPerAccepted", "{:.3g}")),
    ]
    return {"charts": [(title, image) for title, image in charts if image], "trend": table}


def _row(proposal: Draft, final: Draft) -> dict[str, Any]:
    rejection = next((each for each in final.decisions.all() if each.reason), None)
    return {"draft": proposal, "final": final, "outcome": outcome_of(final), "decision": rejection}


def drafts_page(request: AdminRequest) -> Any:
    part = slice_of(request, SliceForm(request.GET))
    measure = request.GET.get("of", "proposals")
    if measure not in (*MEASURES, "judged"):
        raise Invalid("There is no such figure.")
    check = storable(request.GET.get("check", ""))
    scores = part.scores(measure).filter(checks__contains=[check]) if check else part.scores(measure)
    if request.GET.get("format") == "jsonl":
        lines = (json.dumps(each, ensure_ascii=False) + "\n" for each in exported_examples(request.actor, scores))
        headers = {"Content-Disposition": 'attachment; filename="examples.jsonl"'}
        return StreamingHttpResponse(lines, content_type="application/x-ndjson", headers=headers)
    page = Pages(scores.order_by("-tally_id", "pk"), request.GET.get("p")).current_ids
    by_pk = Score.objects.in_bulk(page.object_list)
    shown = [by_pk[pk] for pk in page.object_list if pk in by_pk]
    drafts = (
        visible_drafts(request.actor)
        .select_related("ticket", "delivery")
        .prefetch_related("decisions")
        .in_bulk([pk for each in shown for pk in (each.pk, each.final_id)])
    )
    rows = [_row(drafts[each.pk], drafts[each.final_id]) for each in shown if each.pk in drafts]
    counts = [part.by_check()[check]] if check else [each.n for each in part.figures("runtime")]
    total = sum(each[name] for each in counts for name in parts_of(measure))
    context = {
        "total": total,
        "rows": rows,
        "page": page,
        "about": [*filter(None, [*part.only.values(), LABELS.get(check, check)]), measure.replace("_", ": ")],
    }
    return render(request, "reports/quality_drafts.html", context | {"section": "quality"})


class Prices(Screen):
    slug = "prices"
    menu = "quality"
    need = Permission.AUDIT
    need_to_edit = Permission.SET_POLICY
    fields = ("model", "prompt", "completion")
    intro = gettext_lazy(
        "For proposals that report their tokens but no cost. Use the currency that the others report in."
    )
    when_empty = gettext_lazy("Without a price, such a proposal's cost is unknown.")
    list_display = ("model", "prompt", "completion")
    ordering = ("model",)

    def get_readonly_fields(self, request: HttpRequest, obj: Price | None = None) -> tuple[str, ...]:
        return ("model",) if obj else ()

    def save_model(self, request: Any, obj: Price, form: forms.ModelForm, change: bool) -> None:
        obj.pk = set_price(actor=request.actor, model=obj.model, prompt=obj.prompt, completion=obj.completion).pk
