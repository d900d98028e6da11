"""Resuming an execution that waits at a Wait node. It is a webhook, but n8n's refusals there say more."""

import json
from dataclasses import replace
from typing import Any

from approvals.delivery.transports.base import NoAnswer, Refused, Reply, Result
from approvals.delivery.transports.webhook import payload_of, result_of
from approvals.models import DraftState, Wait
from supportdesk.core.lib import http, n8n
from supportdesk.core.lib.vault import Unreadable, decrypt
from supportdesk.core.tenants.models import Tenant
from supportdesk.core.webhooks.destinations import DEFAULT_TIMEOUT

NOT_YET = "The workflow hasn't reached its Wait node yet."
GONE = "The execution that was to send it has ended, or was deleted."
WRONG_METHOD = "The workflow's Wait node didn't take it. Set that node's HTTP Method to POST."
NOT_LET_IN = "The workflow's Wait node refused us. Set that node's Authentication to None."
OTHER_ADDRESS = "n8n's address was changed after the workflow began to wait."


def why_unreachable(wait: Wait, tenant: Tenant) -> str:
    """As far as that can be known without a call, which might resume the execution."""
    if not wait.encrypted_url:
        return GONE
    return "" if wait.address == tenant.n8n_url else OTHER_ADDRESS


def hand_over(wait: Wait, tenant: Tenant, reply: Reply, reviewer: str) -> Result:
    return _post(wait, tenant, DraftState.APPROVED, payload_of(reply, wait.carries) | {"reviewer": reviewer})


def tell(wait: Wait, tenant: Tenant, ticket_id: str) -> Result:
    """Any end but an approval."""
    feedback = {"feedback": wait.feedback} if wait.feedback else {}
    return _post(wait, tenant, wait.outcome, {"ticketId": ticket_id} | feedback)


def _post(wait: Wait, tenant: Tenant, outcome: str, fields: dict[str, Any]) -> Result:
    obstacle = why_unreachable(wait, tenant)
    if obstacle:
        return Refused(obstacle, permanent=True)
    payload = {
        "outcome": outcome,
        "approved": outcome == DraftState.APPROVED,
        "draftId": str(wait.proposal_id),
        "metadata": json.loads(wait.metadata or "{}"),
        **fields,
    }
    try:
        answer = http.post(
            decrypt(wait.encrypted_url),
            json.dumps(payload).encode(),
            {"Content-Type": "application/json"},
            timeout=DEFAULT_TIMEOUT,
            allow_private=tenant.n8n_may_be_private,
        )
    except Unreadable as error:
        return Refused(str(error), permanent=False)
    except http.NotSent as error:
        return Refused(str(error), permanent=error.lasting)
    except http.NotAnswered as error:
        return NoAnswer(str(error))
    return _result(answer)


def _result(answer: http.Answer) -> Result:
    """No attempt follows one that may have arrived, so a refusal here is never caused by our own earlier call."""
    said = answer.body.decode(errors="replace")
    if answer.status == 409 and "running already" in said:
        return Refused(NOT_YET, permanent=False)
    if answer.status == 409 and "has finished" in said:
        return Refused(GONE, permanent=True)
    if answer.status == 404 and not answer.fields:
        return Refused(n8n.STARTING, permanent=False)  # Its routes come some seconds after its notice ends.
    if answer.status == 404:
        return Refused(WRONG_METHOD if "matching path/method" in said else GONE, permanent=True)
    if answer.status in (401, 403):
        return Refused(NOT_LET_IN, permanent=True)
    result = result_of(answer)
    # An error page may quote the URL that was asked for.
    quotes_url = "webhook-waiting" in result.detail or "signature" in result.detail
    return replace(result, detail=f"HTTP {answer.status}") if quotes_url else result
