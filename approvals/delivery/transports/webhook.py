"""A reply as a signed webhook, usually to an n8n workflow that passes it on."""

import base64
from typing import Any

from approvals.delivery.models import Channel
from approvals.delivery.transports.base import Accepted, NoAnswer, Refused, Reply, Result, Transport, Unreachable
from approvals.models import Extra
from supportdesk.core.lib import http, n8n
from supportdesk.core.webhooks.destinations import post_signed
from supportdesk.core.webhooks.models import Destination
from tickets.identity import Identity
from tickets.models import Kind

# Statuses that say "not now" before any work is done. n8n answers 404 while a workflow is inactive.
NOT_NOW = {404, 408, 425, 429, 503}
# 303 points to the result of work done, and 409 is what a deduplicating receiver says while the first request runs.
# With these, as with the other 5xx (n8n's answer when a workflow fails half-way), the reply may have gone out.
UNCLEAR = {303, 409}
_CHECK_TOKEN = "Check that the header token, or the login in its URL, is the one that the Webhook node expects."
ADVICE = {
    401: _CHECK_TOKEN,
    403: _CHECK_TOKEN,
    404: "Check that the workflow is published, that this is its production URL, and that it takes POST.",
    413: "It is too large for the receiver. n8n takes 16 MB unless N8N_PAYLOAD_SIZE_MAX says more.",
    500: "Look at the workflow's execution in n8n.",
}


class Webhook(Transport):
    schemes = ("https", "http")
    url_example = "https://…"
    form_fields = ("header_token", "carries", "receipt_seconds", "dedupe_seconds")
    signs = True

    def send(self, channel: Channel, reply: Reply) -> Result:
        return _post(channel, reply.delivery_id, payload_of(reply, channel.carries))

    def probe(self, channel: Destination) -> str:
        try:
            http.probe(channel.credentials().url, allow_private=channel.allow_private)
        except (OSError, http.NotSent) as error:
            raise Unreachable(str(error)) from None
        return f"{channel.origin} answers."

    def carries(self, channel: Channel | None) -> list[str]:
        return channel.carries if channel else []

    def addresses(self, known: Identity) -> dict[str, str]:
        return {"id" if kind == Kind.ID else kind: value for kind, value in known.addresses.items()}


def payload_of(reply: Reply, carries: list[str]) -> dict[str, Any]:
    files = [
        {"name": each.name, "contentType": each.content_type, "data": base64.b64encode(each.data or b"").decode()}
        for each in reply.files
    ]
    extras: dict[Extra, dict[str, Any]] = {
        Extra.ATTACHMENTS: {"attachments": files},
        Extra.CC: {"cc": list(reply.cc)},
        Extra.MARKDOWN: {"html": reply.html or None},
    }
    payload: dict[str, Any] = {
        "deliveryId": reply.delivery_id,
        "ticketId": reply.ticket_id,
        "channel": reply.channel,
        "recipient": reply.recipient,
        "customer": {name: reply.addresses.get(name) for name in ("id", "email", "phone")},
        "subject": reply.subject,
        "body": reply.body,
        "digest": reply.digest,
    }
    for extra in carries:
        payload |= extras[Extra(extra)]
    return payload


def perform(receiver: Destination, action_id: str, payload: dict[str, Any]) -> Result:
    """An action is posted as a reply is, but its receiver says `done`."""
    return _post(receiver, action_id, payload, success="done")


def _post(receiver: Destination, message_id: str, payload: dict[str, Any], *, success: str = "sent") -> Result:
    try:
        return result_of(post_signed(receiver, message_id, payload), success=success)
    except http.NotSent as error:
        return Refused(str(error), permanent=error.lasting, is_unreachable=True)
    except http.NotAnswered as error:
        return NoAnswer(str(error))


def result_of(answer: http.Answer, *, success: str = "sent") -> Result:
    if n8n.is_starting(answer):
        return Refused(n8n.STARTING, permanent=False)
    said = answer.fields
    detail = f"HTTP {answer.status} {said.get('detail') or said.get('message') or ''}".strip()
    if 200 <= answer.status < 300:
        outcome = str(said.get("outcome")).strip().lower()
        if outcome in ("failed", "bounced"):
            return Refused(detail, permanent=True)
        return Accepted(detail, str(said.get("providerId") or ""), confirmed=outcome == success)
    detail = f"{detail.removesuffix('.')}. {ADVICE[answer.status]}" if answer.status in ADVICE else detail
    if answer.status in (401, 403):
        return Refused(detail, permanent=False, is_about_account=True)
    if answer.status in NOT_NOW:
        is_down = answer.status in (404, 503)
        return Refused(detail, permanent=False, retry_after=answer.retry_after, is_unreachable=is_down)
    if 300 <= answer.status < 500 and answer.status not in UNCLEAR:
        return Refused(detail + (" (redirects aren't followed)" if answer.status < 400 else ""), permanent=True)
    return NoAnswer(detail)
