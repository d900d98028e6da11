from datetime import datetime
from typing import Annotated, Any, Literal

from django.http import HttpResponse
from ninja import Body, Router
from pydantic import Field

from approvals.delivery.actions.outbox import release_delivery
from approvals.delivery.actions.reports import record_receipt
from approvals.delivery.models import Channel, Delivery, State
from approvals.delivery.queries import channels_by_name, explain, visible_replies
from supportdesk.api.calls import IDEMPOTENT, Answer, Call, Token, newest_first, paged, perform, respond
from supportdesk.api.fields import PROBLEMS, Count, Input, Label, Output, Text, Word
from supportdesk.core.tenants.access import Permission
from supportdesk.core.tenants.models import Tenant
from tickets.queries import access_ticket

router = Router(tags=["Deliveries"], by_alias=True)


class Release(Input):
    ticket_id: Text
    ticket_version: Count = Field(description="Of the approved draft.")
    digest: Label


class Receipt(Input):
    outcome: Annotated[Literal["sent", "failed", "bounced"], Word]
    provider_id: Text = ""
    detail: Text = ""


class DeliveryOut(Output):
    delivery_id: str
    draft_id: str
    ticket_id: str
    ticket_version: int
    digest: str
    channel: str
    state: State
    detail: str = Field(description="Where it stands and why.")
    only_handed: bool = Field(description="It is `sent` only in that its workflow took it. No receipt has come.")
    attempts: int
    provider_id: str | None
    email_message_id: str | None
    needs_person: bool
    crossed: bool = Field(description="The customer wrote again while it was on its way.")
    approved_at: datetime


class Deliveries(Output):
    items: list[DeliveryOut]
    next: str | None


def delivery_view(delivery: Delivery, channels: dict[str, Channel], tenant: Tenant) -> dict[str, Any]:
    return {
        "deliveryId": str(delivery.pk),
        "draftId": str(delivery.draft_id),
        "ticketId": delivery.ticket.external_id,
        "ticketVersion": delivery.draft.ticket_revision,
        "digest": delivery.draft.digest,
        "channel": delivery.channel,
        "state": delivery.state,
        "detail": explain(delivery, tenant, channels.get(delivery.channel)),
        "onlyHanded": delivery.is_only_handed,
        "attempts": delivery.attempt_count,
        "providerId": delivery.provider_id or None,
        "emailMessageId": delivery.email_message_id or None,
        "needsPerson": delivery.needs_person,
        "crossed": delivery.crossed,
        "approvedAt": delivery.created_at,
    }


def _answer(call: Call, delivery: Delivery, created: bool = False) -> Answer:
    tenant = call.auth.tenant
    return Answer(delivery_view(delivery, channels_by_name(tenant), tenant), delivery.ticket, created)


@router.get("/deliveries", auth=Token(Permission.READ_DELIVERIES), response={200: Deliveries, **PROBLEMS})
def list_deliveries(request: Call, ticketId: str = "", state: State | None = None, cursor: str = "") -> HttpResponse:
    """Newest first, 100 at a time. Scope: `draft` or `deliver`."""
    actor = request.auth
    visible = visible_replies(actor)
    deliveries = newest_first(visible.select_related("draft", "ticket"), cursor, among=visible)
    ticketId = ticketId.strip()
    if ticketId:
        ticket = access_ticket(actor, need=Permission.READ_DELIVERIES, external_id=ticketId)
        deliveries = deliveries.filter(ticket=ticket)
    if state:
        deliveries = deliveries.filter(state=state)
    channels = channels_by_name(actor.tenant)
    return respond(paged(deliveries, lambda delivery: delivery_view(delivery, channels, actor.tenant)))


@router.post(
    "/deliveries",
    auth=Token(Permission.DELIVER),
    response={200: DeliveryOut, 201: DeliveryOut, **PROBLEMS},
    openapi_extra=IDEMPOTENT,
)
def post_delivery(request: Call, given: Body[Release]) -> HttpResponse:
    """Release an approved reply on an on-request channel. A repeat answers 200. Scope: `deliver`."""

    def work() -> Answer:
        delivery, released = release_delivery(
            actor=request.auth,
            ticket_id=given.ticket_id.strip(),
            ticket_version=given.ticket_version,
            digest=given.digest.lower(),
        )
        return _answer(request, delivery, released)

    return perform(request, work)


@router.post(
    "/deliveries/{deliveryId}/receipt",
    auth=Token(Permission.DELIVER),
    response={200: DeliveryOut, **PROBLEMS},
    openapi_extra=IDEMPOTENT,
)
def post_receipt(request: Call, deliveryId: str, given: Body[Receipt]) -> HttpResponse:
    """Say what the provider did with a reply. Late and repeated receipts are fine. Scope: `deliver`."""

    def work() -> Answer:
        return _answer(request, record_receipt(actor=request.auth, delivery_id=deliveryId.strip(), **dict(given)))

    return perform(request, work)
