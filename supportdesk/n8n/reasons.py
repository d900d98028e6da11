"""Why a call was refused, in words that hold nothing of the request.

A refusal's own `detail` may quote the request, so it is never stored. Only the API's field names are taken from it.
"""

import re
from collections.abc import Collection
from typing import Any

from django.utils.translation import gettext_lazy as _

MAX_FAULTS = 5
# Not fields of ours, but what an n8n item or a hopeful caller tends to bring along.
STRAYS = frozenset({"tenantId", "role", "sessionId", "chatInput", "headers", "params", "query", "webhookUrl", "usage"})
FAULTS = {
    "missing": _("%s is missing or empty."),
    "unknown": _("%s is not a field of this request."),
    "wrong": _("%s has a value that we can’t take."),
}
ADVICE = {
    "no_token": _("It had no token. Give the node a Bearer Auth credential."),
    "invalid_token": _("The token is unknown, revoked or expired."),
    "missing_scope": _("The token lacks the scope for this call."),
    "not_found": _("What it names doesn’t exist, or isn’t this token’s to see."),
    "wrong_method": _("This path takes another method."),
    "unreadable": _("The body isn’t a JSON object. Set Body Content Type to JSON."),
    "double_encoded": _("The body was encoded twice. Stringify it once."),
    "too_large": _("The request is too large. Send attachments as links."),
    "too_fast": _("The token made more calls than its rate allows. Retry after a wait."),
    "thread_too_long": _("The ticket has as many messages as one can hold. Is something answering itself?"),
    "invalid": _("A value is blank, too long or of the wrong kind. The node’s error in n8n names it."),
    "idempotency_key_reused": _("Its Idempotency-Key was used for another request."),
    "context_seen_before": _("The call repeats an earlier context. If that holds again, add the ticketVersion."),
    "customer_mismatch": _("The ticket belongs to another customer."),
    "stale_ticket": _("The ticket changed while the agent drafted. This is normal."),
    "stale_policy": _("The policy was revised while the agent drafted. This is normal."),
    "ticket_answered": _("The customer has been answered. Draft only when needsReply is true."),
    "ticket_closed": _("The ticket is closed. Draft only when needsReply is true."),
    "delivery_unresolved": _("An earlier reply is being sent, or may have been."),
    "needs_person": _("Three drafts were rejected, so the ticket waits for a person."),
    "reply_pending": _("A person had written or edited the reply that waits, so it stayed."),
    "execution_busy": _("One execution posted drafts for several tickets at once. Use “Ask for approval”, or a loop."),
    "facts_off": _("Facts are off. Turn them on, or delete the recall_facts tool from the workflow."),
    "not_attempted": _("A receipt came for a reply that was never handed over."),
}


def faults_in(detail: str, fields: Collection[str]) -> list[str]:
    """A sentence about a field starts with its path. Any part of that which isn't a known name is left out."""
    faults = []
    for sentence in re.split(r"(?<=\.) ", detail):
        path = [part for part in sentence.partition(" ")[0].rstrip(":").split(".") if not part.isdecimal()][:4]
        name = ".".join(part if part in fields or part in STRAYS else "…" for part in path)
        if "is not a field" in sentence:
            faults.append(f"unknown {name}")
        elif path and path[0] in fields:
            faults.append(f"{'missing' if re.search(r' is (required|empty|blank)', sentence) else 'wrong'} {name}")
    return list(dict.fromkeys(faults))[:MAX_FAULTS]


def explain(*, code: str, route: str, faults: list[str]) -> Any:
    if faults == ["wrong resumeUrl"]:
        return _("resumeUrl must be $execution.resumeUrl, under n8n’s address as this page has it.")
    if faults:
        return " ".join(FAULTS[kind] % name for kind, _space, name in (fault.partition(" ") for fault in faults))
    if code == "not_found" and not route:
        return _("There is no such endpoint. Check the node’s URL.")
    if code == "not_found" and route.startswith("/policies"):
        return _("That topic has no policy, or none that this token may read. Write one under Policies.")
    return ADVICE.get(code, _("The node’s error in n8n has the detail."))
