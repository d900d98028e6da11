from datetime import datetime
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Field
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import dateformat, timezone

from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.admin.paging import PAGE_SIZE
from supportdesk.core.tenants.models import Team


def history_page(request: AdminRequest, row: Any, *, section: str) -> HttpResponse:
    """What changed, field by field. It takes no POST, so nothing can be reverted."""
    page = Paginator(row.history.all(), PAGE_SIZE).get_page(request.GET.get("p"))
    start = (page.number - 1) * PAGE_SIZE
    versions = list(row.history.all()[start : start + PAGE_SIZE + 1])
    entries = []
    for version, earlier in zip(versions[:PAGE_SIZE], [*versions[1:], None], strict=False):
        changes = []
        for change in version.diff_against(earlier).changes if earlier else []:
            field = row._meta.get_field(change.field)
            changes.append((field.verbose_name, _shown(field, change.old), _shown(field, change.new)))
        if changes or not earlier:
            entries.append({"at": version.history_date, "by": version.history_change_reason, "changes": changes})
    return render(request, "admin/history.html", {"row": row, "entries": entries, "page": page, "section": section})


def _shown(field: Field, value: Any) -> Any:
    if field.name == "team_ids":
        value = list(Team.objects.filter(pk__in=value).order_by("name"))
    if isinstance(value, datetime):
        return dateformat.format(timezone.localtime(value), "j M Y, H:i T")
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if field.related_model and value:
        return field.related_model._default_manager.filter(pk=value).first()
    return dict(field.flatchoices).get(value, value)
