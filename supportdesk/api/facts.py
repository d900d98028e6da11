from datetime import datetime

from django.http import HttpResponse
from ninja import Body, Router
from pydantic import Field

from conversations.actions.facts import recall_facts, remember_fact
from supportdesk.api.calls import IDEMPOTENT, Answer, Call, Token, perform, respond
from supportdesk.api.fields import PROBLEMS, Input, Output, Text
from supportdesk.core.tenants.access import Permission
from supportdesk.desk.snapshot import fact_view

router = Router(tags=["Facts"], by_alias=True)


class FactIn(Input):
    text: Text = Field(description="One short, lasting fact, such as “prefers mornings”.")


class FactOut(Output):
    id: str
    text: str
    learned_at: datetime
    confirmed_at: datetime
    ticket_id: str = Field(description="Where it was last learned.")


class Facts(Output):
    items: list[FactOut]
    next: None


@router.post(
    "/tickets/{path:ticketId}/facts",
    auth=Token(Permission.REMEMBER),
    response={200: FactOut, 201: FactOut, **PROBLEMS},
    openapi_extra=IDEMPOTENT,
)
def post_fact(request: Call, ticketId: str, given: Body[FactIn]) -> HttpResponse:
    """Remember a fact about this ticket's customer. An equivalent one is refreshed, with 200. Scope: `draft`."""

    def work() -> Answer:
        fact, created = remember_fact(actor=request.auth, ticket_id=ticketId.strip(), text=given.text)
        return Answer(fact_view(fact), fact.ticket, created)

    return perform(request, work)


@router.get("/tickets/{path:ticketId}/facts", auth=Token(Permission.READ), response={200: Facts, **PROBLEMS})
def get_facts(request: Call, ticketId: str, q: str = "") -> HttpResponse:
    """At most five facts about this ticket's customer, chosen by meaning, and newest first. Scope: `draft`."""
    facts = recall_facts(actor=request.auth, ticket_id=ticketId.strip(), question=q)
    return respond({"items": list(map(fact_view, facts)), "next": None})
