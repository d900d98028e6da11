from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from supportdesk.core.tenants.models import Team
from supportdesk.core.tenants.pages import Visit

HISTORY_LENGTH = 200


def history_page(request: Visit, row: Any, *, section: str) -> HttpResponse:
    """What changed, field by field. It takes no POST, so nothing can be reverted."""
    teams = dict(request.actor.scoped(Team.objects.all()).values_list("pk", "name"))

    def shown(field: str, value: Any) -> Any:
        if isinstance(value, list):
            return ", ".join(teams.get(each, each) if field == "team_ids" else each for each in value)
        return value

    versions, entries = list(row.history.all()[: HISTORY_LENGTH + 1]), []
    for version, earlier in zip(versions[:HISTORY_LENGTH], [*versions[1:], None], strict=False):
        changes = [
            (row._meta.get_field(each.field).verbose_name, shown(each.field, each.old), shown(each.field, each.new))
            for each in (version.diff_against(earlier, foreign_keys_are_objs=True).changes if earlier else [])
        ]
        if changes or not earlier:
            entries.append({"at": version.history_date, "by": version.history_change_reason, "changes": changes})
    return render(request, "admin/history.html", {"row": row, "entries": entries, "section": section})
