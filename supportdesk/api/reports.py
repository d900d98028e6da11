from datetime import date
from itertools import islice
from typing import Any, Literal
from uuid import UUID

from django.http import HttpResponse
from ninja import Query, Router, Schema
from pydantic import ConfigDict, Field

from supportdesk.api.calls import PAGE, Call, Token, respond
from supportdesk.api.fields import PROBLEMS, Output
from supportdesk.core.lib.text import one_line
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.reports.quality.actions import update_figures
from supportdesk.reports.quality.examples import exported_examples
from supportdesk.reports.quality.figures import Slice

router = Router(tags=["Reports"], by_alias=True)


class FiguresOut(Output):
    """Beside these are the fields that it is grouped by: by default, `agentName` and `agentVersion`."""

    model_config = ConfigDict(extra="allow")

    proposals: int
    approved_unedited: int
    approved_edited: int
    approved_in_advance: int = Field(description="By a standing approval. These are outside every rate.")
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
    actions_approved: int = Field(description="Proposed actions that were approved as they were.")
    actions_changed: int
    actions_removed: int
    cost_unknown: int = Field(description="Proposals with neither a cost, nor tokens and a price.")
    cost_per_accepted: float | None = Field(
        description="All proposals' cost over those approved. Null if any is unknown."
    )
    estimated_cost_per_accepted: float | None = Field(description="Taking unknown costs as the mean of the known.")


class Quality(Output):
    items: list[FiguresOut]
    next: None


class Narrowing(Schema):
    """Which proposals a report is about. Days are in UTC."""

    since: date | None = Field(None, alias="from")
    until: date | None = Field(None, alias="to")
    agentName: str = ""
    agentVersion: str = ""
    runtime: str = ""
    model: str = ""
    policyRevision: str = ""
    team: str = ""
    tag: str = ""

    def slice(self, actor: Actor) -> Slice:
        given = self.model_dump(exclude={"since", "until"}) | {"team": self.team.lower(), "tag": self.tag.lower()}
        update_figures(actor.tenant_id)
        return Slice(actor, self.since, self.until, {name: one_line(text, 210) for name, text in given.items() if text})


class Example(Output):
    draft_id: str
    ticket_id: str
    agent_name: str
    agent_version: str
    context: dict[str, Any] = Field(description="The subject, the policy and the thread as they were then.")
    proposal: str
    outcome: Literal["unedited", "edited", "rejected"]
    final_text: str | None
    reason: str | None
    note: str | None


class Examples(Output):
    items: list[Example]
    next: str | None


@router.get("/reports/quality", auth=Token(Permission.AUDIT), response={200: Quality, **PROBLEMS})
def get_quality(
    request: Call,
    narrowing: Query[Narrowing],
    by: Literal["agent", "runtime", "model", "policy", "team", "tag", "day", "week", "month"] = "agent",
) -> HttpResponse:
    """What became of the agent's proposals, and what they cost. Scope: `audit`."""
    part = narrowing.slice(request.auth)
    return respond({"items": [figures.as_dict() for figures in part.figures(by)], "next": None})


@router.get("/reports/evaluations", auth=Token(Permission.AUDIT), response={200: Examples, **PROBLEMS})
def get_evaluations(request: Call, narrowing: Query[Narrowing], cursor: UUID | None = None) -> HttpResponse:
    """Judged proposals as examples for n8n's evaluations, 100 at a time and in no order. Scope: `audit`."""
    scores = narrowing.slice(request.auth).scores("proposals")
    found = list(islice(exported_examples(request.auth, scores.filter(pk__gt=cursor) if cursor else scores), PAGE + 1))
    return respond({"items": found[:PAGE], "next": found[PAGE - 1]["draftId"] if len(found) > PAGE else None})
