"""A reply as a signed webhook, usually to an n8n workflow that passes it on."""

import json
from typing import Any

from approvals.delivery.models import Channel
from approvals.delivery.transports.base import Accepted, NoAnswer, Refused, Reply, Result, Transport, Unreachable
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


class Webhook(Transport):
    schemes = ("https", "http")
    url_example = "https://…"
    form_fields = ("header_token", "receipt_seconds", "dedupe_seconds")
    signs = True

    def send(self, channel: Channel, reply: Reply) -> Result:
        return _post(channel, reply)

    def probe(self, channel: Destination) -> str:
        try:
            http.probe(channel.credentials().url, allow_private=channel.allow_private)
        except (OSError, http.NotSent) as error:
            raise Unreachable(str(error)) from None
        return f"{channel.origin} answers."

    def addresses(self, known: Identity) -> dict[str, str]:
        return {"id" if kind == Kind.ID else kind: value for kind, value in known.addresses.items()}


def payload_of(reply: Reply) -> dict[str, Any]:
    return {
        "deliveryId": reply.delivery_id,
        "ticketId": reply.ticket_id,
        "channel": reply.channel,
        "recipient": reply.recipient,
        "customer": {name: reply.addresses.get(name) for name in ("id", "email", "phone")},
        "subject": reply.subject,
        "body": reply.body,
        "digest": reply.digest,
    }


def _post(channel: Channel, reply: Reply) -> Result:
    try:
        return result_of(post_signed(channel, reply.delivery_id, payload_of(reply)))
    except http.NotSent as error:
        return Refused(str(error), permanent=error.lasting)
    except http.NotAnswered as error:
        return NoAnswer(str(error))


def result_of(answer: http.Answer) -> Result:
    if n8n.is_starting(answer):
        return Refused(n8n.STARTING, permanent=False)
    said = fields_of(answer.body)
    detail = f"HTTP {answer.status} {said.get('detail') or said.get('message') or ''}".strip()
    if 200 <= answer.status < 300:
        outcome = str(said.get("outcome")).strip().lower()
        if outcome in ("failed", "bounced"):
            return Refused(detail, permanent=True)
        return Accepted(detail, str(said.get("providerId") or ""), confirmed=outcome == "sent")
    if answer.status in NOT_NOW:
        return Refused(detail, permanent=False, retry_after=answer.retry_after)
    if 300 <= answer.status < 500 and answer.status not in UNCLEAR:
        return Refused(detail + (" (redirects aren't followed)" if answer.status < 400 else ""), permanent=True)
    return NoAnswer(detail)


def fields_of(body: bytes) -> dict[str, Any]:
    try:
        said = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    if isinstance(said, list) and len(said) == 1:  # n8n's "All Incoming Items".
        said = said[0]
    return said if isinstance(said, dict) else {}
