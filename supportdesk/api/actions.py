from datetime import datetime
from typing import Annotated, Any, Literal

from django.http import HttpResponse
from ninja import Body, Router
from pydantic import Field

from approvals.delivery.actions.reports import record_receipt
from approvals.delivery.models import Attempt
from supportdesk.api.calls import IDEMPOTENT, Answer, Call, Token, perform
from supportdesk.api.fields import PROBLEMS, Input, Object, Output, Text, Word
from supportdesk.core.tenants.access import Permission
from supportdesk.desk.snapshot import action_view

router = Router(tags=["Actions"], by_alias=True)


class ActionIn(Input):
    name: Text = Field(description="One of the snapshot's `actions`.")
    arguments: Object = {}


class OfferedAction(Output):
    name: str
    sentence: str
    arguments_schema: dict[str, Any] = Field(alias="schema")


class ActionOut(Output):
    action_id: str | None = Field(description="Null until it is approved.")
    name: str
    arguments: dict[str, Any]
    summary: str
    state: Literal["held", "queued", "sending", "done", "failed", "unknown", "cancelled"] | None
    detail: str
    at: datetime | None


class TakenAction(ActionOut):
    ticket_id: str


class ActionReceipt(Input):
    outcome: Annotated[Literal["done", "failed"], Word]
    detail: Text = ""


@router.post(
    "/actions/{actionId}/receipt",
    auth=Token(Permission.DELIVER),
    response={200: ActionOut, **PROBLEMS},
    openapi_extra=IDEMPOTENT,
)
def post_action_receipt(request: Call, actionId: str, given: Body[ActionReceipt]) -> HttpResponse:
    """Say whether an action was done. Late and repeated receipts are fine. Scope: `deliver`."""

    def work() -> Answer:
        step = record_receipt(
            actor=request.auth,
            delivery_id=actionId.strip(),
            outcome=Attempt.Outcome.SENT if given.outcome == "done" else Attempt.Outcome.FAILED,
            detail=given.detail,
            is_for_action=True,
        )
        return Answer(action_view(step.entry or {"name": step.action}, step), step.ticket)

    return perform(request, work)
