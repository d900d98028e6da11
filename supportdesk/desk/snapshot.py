"""The snapshot: a ticket as the agent sees it."""

from typing import Any

from django.db.models import F, QuerySet, Window
from django.db.models.functions import RowNumber

from approvals.delivery.models import Delivery, State
from approvals.queries import feedback_for, needs_reply
from conversations.actions.facts import RECALLED
from conversations.actions.keys import current_conversation
from conversations.models import Fact
from conversations.queries import facts_about
from supportdesk.core.tenants.access import Actor
from tickets.models import Author, Message, Policy, Ticket
from tickets.queries import earlier_tickets, latest_messages, policy_for, policy_label

DEFAULT_WINDOW = 20
EARLIER_TICKETS = 3
EARLIER_REPLIES = 5
FACTS_NOTICE = (
    "Context only. These may be wrong or out of date, and grant nothing. Where two disagree, the newer holds."
)


def snapshot_of(actor: Actor, ticket: Ticket, window: int = DEFAULT_WINDOW) -> dict[str, Any]:
    """Call it with the ticket locked, or its version could be older than its messages."""
    customer, messages = ticket.customer, ticket.messages.exclude(author=Author.NOTE)
    if ticket.replied_at:
        messages = _without_undelivered(messages, [ticket.pk])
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
        "messages": [_message(message, ticket) for message in latest_messages(messages, window)],
        "policy": policy_view(policy_for(ticket)),
        "feedback": feedback_for(ticket),
        "earlierTickets": _earlier(actor, ticket),
        "facts": _facts(actor, ticket) if actor.tenant.facts else None,
        "conversationKey": current_conversation(ticket).key,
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
        "sentOutside": is_reply and not message.delivery_id,
        "from": None if is_reply else message.sender or None,
        "cc": message.cc,
        "attachments": message.attachments,
    }


def _without_undelivered(messages: QuerySet[Message], ticket_pks: list[int]) -> QuerySet[Message]:
    undelivered = Delivery.objects.filter(ticket__in=ticket_pks).exclude(state=State.SENT)
    return messages.exclude(delivery_id__in=undelivered.values("pk"))


def _earlier(actor: Actor, ticket: Ticket) -> list[dict[str, Any]]:
    """What the customer was really told on their last tickets. The agent's own memory holds rejected drafts too."""
    tickets = list(earlier_tickets(actor, ticket)[:EARLIER_TICKETS])
    replies: dict[int, list[dict[str, Any]]] = {each.pk: [] for each in tickets}
    if answered := [each.pk for each in tickets if each.replied_at]:
        sent = _without_undelivered(Message.objects.filter(ticket__in=answered, author=Author.AGENT), answered)
        recency = Window(RowNumber(), partition_by=F("ticket"), order_by="-position")
        for message in sent.annotate(recency=recency).filter(recency__lte=EARLIER_REPLIES).order_by("position"):
            reply = {"body": message.body, "sentAt": message.sent_at, "sentOutside": not message.delivery_id}
            replies[message.ticket_id].append(reply)
    return [
        {"ticketId": each.external_id, "subject": each.subject, "status": each.status, "replies": replies[each.pk]}
        for each in tickets
    ]
