from datetime import date
from typing import Literal

from django.http import HttpResponse
from ninja import Query, Router
from pydantic import ConfigDict, Field

from supportdesk.api.calls import Call, Token, respond
from supportdesk.api.fields import PROBLEMS, Output
from supportdesk.core.lib.text import one_line
from supportdesk.core.tenants.access import Permission
from supportdesk.reports.quality.actions import update_figures
from supportdesk.reports.quality.figures import Slice

router = Router(tags=["Reports"], by_alias=True)


class FiguresOut(Output):
    """Beside these are the fields that it is grouped by: by default, `agentName` and `agentVersion`."""

    model_config = ConfigDict(extra="allow")

    proposals: int
    approved_unedited: int
    approved_edited: int
    rejected: int
    rejected_by_reason: dict[str, int]
    superseded: int
    pending: int
    acceptance_rate: float | None = Field(description="Approved, of those approved or rejected.")
    mean_edit_size: float | None = Field(description="The share of words changed, in edited drafts.")
    with_warnings: int
    mean_seconds_to_decision: float | None
    mean_seconds_to_first_reply: float | None
    failed_deliveries: int
    unknown_deliveries: int
    cost_unknown: int = Field(description="Proposals with neither a cost, nor tokens and a price.")
    cost_per_accepted: float | None = Field(
        description="All proposals' cost over those approved. Null if any is unknown."
    )
    estimated_cost_per_accepted: float | None = Field(description="Taking unknown costs as the mean of the known.")


class Quality(Output):
    items: list[FiguresOut]
    next: None


@router.get("/reports/quality", auth=Token(Permission.AUDIT), response={200: Quality, **PROBLEMS})
def get_quality(
    request: Call,
    by: Literal["agent", "runtime", "model", "policy", "team", "day", "week", "month"] = "agent",
    since: date | None = Query(None, alias="from"),
    until: date | None = Query(None, alias="to"),
    agentName: str = "",
    agentVersion: str = "",
    runtime: str = "",
    model: str = "",
    policyRevision: str = "",
    team: str = "",
) -> HttpResponse:
    """What became of the agent's proposals, and what they cost. Days are in UTC. Scope: `audit`."""
    given = {"agentName": agentName, "agentVersion": agentVersion, "runtime": runtime, "model": model}
    given |= {"policyRevision": policyRevision, "team": team.lower()}
    update_figures(request.auth.tenant_id)
    part = Slice(request.auth, since, until, {name: one_line(value, 210) for name, value in given.items() if value})
    return respond({"items": [figures.as_dict() for figures in part.figures(by)], "next": None})
