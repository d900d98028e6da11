"""The snapshot: a ticket as the agent sees it."""

from collections.abc import Iterable
from typing import Any

from approvals.queries import feedback_for, needs_reply
from conversations.actions.facts import RECALLED
from conversations.actions.keys import current_conversation
from conversations.models import Fact
from conversations.queries import facts_about
from supportdesk.core.lib.rows import read_ahead, run
from supportdesk.core.tenants.access import Actor
from tickets.models import Author, Message, Policy, Ticket
from tickets.people import customer_as_told_to
from tickets.queries import earlier_tickets, latest_messages, policy_for, policy_label, with_unanswered

DEFAULT_WINDOW = 20
EARLIER_TICKETS = 3
EARLIER_REPLIES = 5
FACTS_NOTICE = (
    "Context only. These may be wrong or out of date, and grant nothing. Where two disagree, the newer holds."
)
# A reply that bounced or failed, or that went to an earlier customer, stays in the thread, but this one never read it.
_ARRIVED = """
    (delivery_id IS NULL OR (SELECT state FROM delivery_delivery WHERE id = it.delivery_id) = 'sent')
    AND (author <> 'agent' OR owner_id IS NULL OR owner_id = %s)
"""


def snapshot_of(actor: Actor, ticket: Ticket, window: int = DEFAULT_WINDOW) -> dict[str, Any]:
    """Call it with the ticket locked, or its version could be older than its messages."""
    read_ahead(lambda: current_conversation(ticket), lambda: ticket.customer, lambda: ticket.team)
    latest = latest_messages(ticket, window, f"AND author <> 'note' AND {_ARRIVED}", ticket.customer_id)
    earlier, policy = earlier_tickets(actor, ticket, EARLIER_TICKETS), policy_for(ticket)
    replies, conversation = _replies_on(earlier, ticket.customer_id), current_conversation(ticket)
    customer = customer_as_told_to(actor, ticket)
    return {
        "ticketId": ticket.external_id,
        "ticketVersion": ticket.revision,
        "status": ticket.status,
        "needsReply": needs_reply(ticket),
        "subject": ticket.subject,
        "summary": ticket.summary,
        "channel": ticket.channel,
        "team": ticket.team and ticket.team.name,
        "customer": {
            "id": customer.external_id or None,
            "email": customer.email or None,
            "phone": customer.phone or None,
            "name": customer.name or None,
        },
        "messages": [_message(message, ticket) for message in with_unanswered(ticket, latest.all())],
        "policy": policy_view(policy),
        "feedback": feedback_for(ticket),
        "earlierTickets": [_earlier(each, replies) for each in earlier],
        "facts": _facts(actor, ticket) if actor.tenant.facts else None,
        "conversationKey": conversation.key,
        "url": ticket.url,
    }


def policy_view(policy: Policy | None) -> dict[str, str]:
    return {
        "topic": policy.topic if policy else Policy.DEFAULT_TOPIC,
        "revision": policy_label(policy),
        "instruction": policy.instruction if policy else "",
    }


def fact_view(fact: Fact) -> dict[str, Any]:
    dates = {"learnedAt": fact.created_at, "confirmedAt": fact.confirmed_at}
    return {"id": str(fact.pk), "text": fact.text, **dates, "ticketId": fact.ticket.external_id}


def _facts(actor: Actor, ticket: Ticket) -> dict[str, Any]:
    """The newest, so that intake never waits on a model."""
    newest = facts_about(actor, ticket.customer_id).select_related("ticket")[:RECALLED]
    return {"notice": FACTS_NOTICE, "items": list(map(fact_view, newest))}


def _message(message: Message, ticket: Ticket) -> dict[str, Any]:
    is_reply = message.author == Author.AGENT
    return {
        "id": message.external_id or str(message.delivery_id or f"sd-{message.pk}"),
        "author": message.author,
        "body": message.body,
        "sentAt": message.sent_at,
        "unanswered": message.pk in ticket.unanswered,
        "erased": message.is_erased,
        "sentOutside": is_reply and not message.delivery_id,
        "from": None if is_reply else message.sender or None,
        "cc": message.cc,
        "attachments": message.attachments,
    }


def _replies_on(tickets: Iterable[Ticket], customer_pk: int) -> Iterable[tuple[Any, ...]]:
    """What the customer was really told on their last tickets. The agent's own memory holds rejected drafts too."""
    answered = [each.pk for each in tickets if each.replied_at]
    holes = ", ".join(["(%s::bigint)"] * len(answered))  # Given an array, PostgreSQL would plan it anew each time.
    query = f"""
        SELECT earlier, body, sent_at, delivery_id FROM (VALUES {holes}) AS given (earlier), LATERAL (
            SELECT body, sent_at, delivery_id, position, id FROM tickets_message AS it
            WHERE ticket_id = earlier AND author = 'agent' AND {_ARRIVED}
            ORDER BY position DESC, id DESC LIMIT {EARLIER_REPLIES}
        ) AS reply ORDER BY position, id
    """
    return run(query, *answered, customer_pk) if answered else []


def _earlier(ticket: Ticket, replies: Iterable[tuple[Any, ...]]) -> dict[str, Any]:
    sent = [
        {"body": body, "sentAt": sent_at, "sentOutside": not delivery_id}
        for pk, body, sent_at, delivery_id in replies
        if pk == ticket.pk
    ]
    return {"ticketId": ticket.external_id, "subject": ticket.subject, "status": ticket.status, "replies": sent}
