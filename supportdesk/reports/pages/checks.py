"""Which checks earn their place: how often each fired, and what the reviewer then did."""

from collections import Counter
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from approvals.actions.tuning import set_severities, unmark_as_ours
from approvals.checks.kinds import FIXED, LABELS, USUALLY_MILD
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.lib.text import storable
from supportdesk.core.tenants.access import Permission
from supportdesk.core.tenants.models import Tenant
from supportdesk.reports.pages.quality import slice_form, slice_of
from supportdesk.reports.quality.figures import Figures, Share


def checks_page(request: AdminRequest) -> HttpResponse:
    actor = request.actor
    if request.method == "POST":
        _save(request)
        return redirect(request.get_full_path())
    form = slice_form(request)
    del form.fields["by"]
    part = slice_of(request, form)
    counts = part.by_check()
    codes = dict.fromkeys([*LABELS, *counts, *actor.tenant.check_severities])
    rows = [_row(code, counts.get(code, Counter()), actor.tenant) for code in codes]
    context = {
        "form": form,
        "rows": sorted(rows, key=lambda row: -row["fired"]),
        "overall": _changed(sum((each.n for each in part.figures("runtime")), Counter())),
        "everything": Figures({}).link_within(part),
        "may_tune": Permission.SET_POLICY in actor.permissions and not actor.team_ids,
        "section": "quality",
    }
    return render(request, "reports/checks.html", context)


def _save(request: AdminRequest) -> None:
    """Only what was changed on this page is stored, so that an old tab undoes nothing."""
    posted = request.POST
    if "notOurs" in posted:
        unmark_as_ours(actor=request.actor, value=posted["notOurs"])
    else:
        codes = [name.removeprefix("severity-") for name in posted if name.startswith("severity-")]
        changed = [code for code in codes if posted[f"severity-{code}"] != posted.get(f"was-{code}")]
        set_severities(actor=request.actor, severities={storable(code): posted[f"severity-{code}"] for code in changed})
    messages.success(request, _("Saved. It also holds for a waiting draft, once that is opened."))


def _changed(counts: Counter[str]) -> Share:
    changed = counts["edited"] + counts["rejected"]
    return Share(changed, changed + counts["unedited"])


def _row(code: str, counts: Counter[str], tenant: Tenant) -> dict[str, Any]:
    usual = _("Mild") if code in USUALLY_MILD else _("Serious")
    return {
        "code": code,
        "label": LABELS.get(code, code),
        "fired": counts["proposals"],
        "counts": {name: counts[name] for name in ("unedited", "edited", "rejected")},
        "changed": _changed(counts),
        "is_fixed": code in FIXED,
        "usual": usual if code in LABELS and code != "checker" else _("As it says"),
        "severity": tenant.check_severities.get(code, ""),
    }
