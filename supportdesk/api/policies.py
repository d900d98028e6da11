from django.http import HttpResponse
from ninja import Body, Router
from pydantic import Field

from supportdesk.api.calls import Answer, Call, Token, perform, respond
from supportdesk.api.fields import PROBLEMS, Input, Output, Text
from supportdesk.core.lib.errors import NotFound
from supportdesk.core.lib.text import canonical_name
from supportdesk.core.tenants.access import Permission
from supportdesk.desk.snapshot import policy_view
from tickets.actions.policies import revise_policy
from tickets.queries import visible_policies

router = Router(tags=["Policies"], by_alias=True)


class PolicyIn(Input):
    instruction: Text
    revision: Text = Field("", description="A label, such as support-2026-10. Left out, revisions are numbered.")


class PolicyOut(Output):
    topic: str
    revision: str
    instruction: str


@router.get("/policies/{path:topic}", auth=Token(Permission.READ_POLICIES), response={200: PolicyOut, **PROBLEMS})
def get_policy(request: Call, topic: str) -> HttpResponse:
    """The current revision. A topic is a team's name, or `default`. Scope: `draft` or `manage`."""
    revisions = visible_policies(request.auth).filter(topic=canonical_name(topic, "topic"))
    policy = revisions.order_by("number").last()
    if not policy:
        raise NotFound("policy")
    return respond(policy_view(policy))


@router.put("/policies/{path:topic}", auth=Token(Permission.SET_POLICY), response={200: PolicyOut, **PROBLEMS})
def put_policy(request: Call, topic: str, given: Body[PolicyIn]) -> HttpResponse:
    """Store the next revision. Approvals given under the last one stop counting. Scope: `manage`."""

    def work() -> Answer:
        policy = revise_policy(actor=request.auth, topic=topic, instruction=given.instruction, label=given.revision)
        return Answer(policy_view(policy))

    return perform(request, work)
