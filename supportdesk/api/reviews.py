from dataclasses import replace

from django.http import HttpResponse
from ninja import Body, Router
from pydantic import Field

from approvals.delivery.actions.resuming import stop_waiting
from supportdesk.api.calls import IDEMPOTENT, Answer, Call, Token, perform
from supportdesk.api.failures import problem_view
from supportdesk.api.fields import PROBLEMS, Input, Output, Text
from supportdesk.api.proposals import DraftFields, ProposalOut, proposal_view
from supportdesk.api.tickets import TicketFields
from supportdesk.core.lib.errors import Conflict
from supportdesk.core.lib.text import storable
from supportdesk.core.tenants.access import Permission
from supportdesk.desk.actions.reviews import ask_for_review

router = Router(tags=["Reviews"], by_alias=True)


class ReviewIn(DraftFields, TicketFields):
    pass


class StopWaiting(Input):
    resume_url: Text


class Stopped(Output):
    was_waiting: bool = Field(description="False if it has been told its end, or is being told now.")


@router.post(
    "/reviews",
    auth=Token(Permission.PROPOSE),
    response={200: ProposalOut, 201: ProposalOut, **PROBLEMS},
    openapi_extra=IDEMPOTENT,
)
def post_review(request: Call, given: Body[ReviewIn]) -> HttpResponse:
    """Store the customer's message and put its draft up for review. After a 409 for the draft, the message stays.

    A repeat answers 200 with the same draft. Scope: `draft`.
    """
    proposal = given.proposal(request.auth)
    incoming = replace(given.incoming(), draft=proposal.body or proposal.saved_reply or repr(proposal.actions))

    def work() -> Answer:
        review = ask_for_review(actor=request.auth, incoming=incoming, proposal=proposal)
        if isinstance(review, Conflict):
            return Answer(problem_view(review) | {"messageStored": True}, refused_with=review.status)
        return Answer(proposal_view(review.draft), review.draft.ticket, review.is_new)

    return perform(request, work)


@router.post("/reviews/stop-waiting", auth=Token(Permission.PROPOSE), response={200: Stopped, **PROBLEMS})
def post_stop_waiting(request: Call, given: Body[StopWaiting]) -> HttpResponse:
    """Say that an execution has given up, so that its reviewer is told before approving. Scope: `draft`."""

    def work() -> Answer:
        ticket = stop_waiting(actor=request.auth, resume_url=storable(given.resume_url))
        return Answer({"wasWaiting": bool(ticket)}, ticket)

    return perform(request, work)
