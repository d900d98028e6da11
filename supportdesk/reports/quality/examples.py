"""Judged proposals as examples for n8n's evaluations."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from approvals.models import ERASED, Verdict
from approvals.queries import visible_drafts
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import in_batches
from supportdesk.core.tenants.access import Actor
from supportdesk.reports.models import Score
from supportdesk.reports.quality.scoring import MEASURES
from tickets.models import Author, Message

CONTEXT_MESSAGES = 20


def exported_examples(actor: Actor, scores: QuerySet[Score]) -> Iterator[dict[str, Any]]:
    """In the order of their ids. The export is recorded at once, and they are read as they are asked for."""
    audit.record(Event.LIST_EXPORTED, actor=actor, target=actor.tenant, list="examples")
    return _examples(actor, scores)


def _examples(actor: Actor, scores: QuerySet[Score]) -> Iterator[dict[str, Any]]:
    """Each with the thread as it stood when the draft was proposed. Erased ones are left out."""
    for batch in in_batches(scores, 200):
        drafts = visible_drafts(actor).exclude(ERASED).select_related("ticket", "policy").prefetch_related("decisions")
        by_pk = drafts.in_bulk([pk for each in batch for pk in (each.pk, each.final_id)])
        threads: dict[int, list[Message]] = defaultdict(list)
        said = Message.objects.filter(ticket__in={each.ticket_id for each in batch}).exclude(author=Author.NOTE)
        for message in said.order_by("position", "pk"):
            threads[message.ticket_id].append(message)
        for each in batch:
            verdict = next(
                (name for name in ("unedited", "edited", "rejected") if each.values[MEASURES.index(name)]), None
            )
            if verdict and each.pk in by_pk and each.final_id in by_pk:
                yield _example(by_pk[each.pk], by_pk[each.final_id], verdict, threads[each.ticket_id])


def _example(proposal: Any, final: Any, verdict: str, thread: list[Message]) -> dict[str, Any]:
    seen = [
        each
        for each in thread
        if each.position <= proposal.created_at
        and (each.author != Author.CUSTOMER or each.pk <= max(proposal.answers, default=0))
    ]
    rejection = next((each for each in final.decisions.all() if each.verdict == Verdict.REJECT), None)
    return {
        "draftId": str(proposal.pk),
        "ticketId": proposal.ticket.external_id,
        "agentName": proposal.agent_name,
        "agentVersion": proposal.agent_version,
        "context": {
            "subject": proposal.ticket.subject,
            "policy": proposal.policy and proposal.policy.instruction,
            "messages": [{"author": each.author, "body": each.body} for each in seen[-CONTEXT_MESSAGES:]],
        },
        "proposal": proposal.body.removesuffix(proposal.signature),
        "outcome": verdict,
        "finalText": None if rejection else final.body.removesuffix(proposal.signature),
        "reason": rejection and rejection.reason,
        "note": rejection and rejection.note,
    }
