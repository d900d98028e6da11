"""The snapshot: a ticket as the agent sees it."""

from typing import Any, NamedTuple

from django.conf import settings

from approvals.catalogue.arguments import schema_of
from approvals.delivery.models import ActionKind, Delivery
from approvals.delivery.queries import actions_begun_on
from approvals.queries import channel_pick, feedback_for, needs_reply
from approvals.rules import carried_on
from conversations.actions.facts import RECALLED
from conversations.actions.keys import current_conversation
from conversations.models import Conversation, Fact
from conversations.queries import facts_about
from supportdesk.core.lib.prepared import fetch_each
from supportdesk.core.tenants.access import Actor
from supportdesk.desk.queries import Reply, latest_readable_messages, replies_on
from tickets.files import Entry
from tickets.models import Author, Message, Policy, Ticket
from tickets.people import customer_as_told_to
from tickets.queries import earlier_tickets, policy_label, policy_pick, with_unanswered

DEFAULT_WINDOW = 20
EARLIER_TICKETS = 3
EARLIER_REPLIES = 5
_CATALOGUE = "ARRAY(SELECT ARRAY[name, sentence, schema] FROM delivery_actionkind WHERE tenant_id = %s ORDER BY name)"
FACTS_NOTICE = (
    "Context only. These may be wrong or out of date, and grant nothing. Where two disagree, the newer holds."
)


class Beginning(NamedTuple):
    """What was stored with a ticket that has just been created, so that its snapshot needn't read it back."""

    messages: list[Message]
    conversation: Conversation
    is_new_customer: bool


def snapshot_of(
    actor: Actor, ticket: Ticket, window: int = DEFAULT_WINDOW, *, beginning: Beginning | None = None
) -> dict[str, Any]:
    """Call it with the ticket locked, or its version could be older than its messages."""
    if beginning:
        latest = [message for message in beginning.messages if message.author != Author.NOTE]
        conversation = beginning.conversation
    else:
        latest = latest_readable_messages(ticket, window)
        conversation = current_conversation(ticket)
    has_no_others = beginning and beginning.is_new_customer
    earlier = [] if has_no_others else earlier_tickets(actor, ticket, EARLIER_TICKETS)
    replies = replies_on(earlier, ticket.customer_id, each=EARLIER_REPLIES)
    policy, channel, offered = fetch_each([policy_pick(ticket), channel_pick(ticket)], _CATALOGUE, ticket.tenant_id)
    ticket_ids = {each.pk: each.external_id for each in (ticket, *earlier)}
    customer = customer_as_told_to(actor, ticket)
    return {
        "ticketId": ticket.external_id,
        "ticketVersion": ticket.revision,
        "status": ticket.status,
        "needsReply": needs_reply(ticket),
        "snoozedUntil": ticket.snoozed_until,
        "duplicateOf": ticket.duplicate_of and ticket.duplicate_of.external_id,
        "spam": ticket.is_spam,
        "subject": ticket.subject,
        "summary": ticket.summary,
        "channel": ticket.channel,
        "carries": carried_on(channel, ticket.channel),
        "team": ticket.team and ticket.team.name,
        "context": ticket.context,
        "tags": ticket.tags,
        "externalUrl": ticket.external_url or None,
        "customer": {
            "id": customer.external_id or None,
            "email": customer.email or None,
            "phone": customer.phone or None,
            "name": customer.name or None,
        },
        "messages": [_message(message, ticket) for message in with_unanswered(ticket, latest)],
        "policy": policy_view(policy),
        "actions": [_offered(*each) for each in offered],
        "actionsTaken": [
            action_view(each.entry, each) | {"ticketId": ticket_ids[each.ticket_id]}
            for each in actions_begun_on([ticket, *earlier] if offered else [ticket])
        ],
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


def _offered(name: str, sentence: str, schema: str) -> dict[str, Any]:
    return {"name": name, "sentence": sentence, "schema": schema_of(ActionKind(sentence=sentence, schema=schema))}


def action_view(action: dict[str, Any], step: Delivery | None) -> dict[str, Any]:
    return {
        "actionId": step and str(step.pk),
        "name": action["name"],
        "arguments": action.get("arguments", {}),
        "summary": action.get("summary", ""),
        "state": step and step.action_state,
        "detail": step.detail if step else "",
        "at": step and step.claimed_at,
    }


def file_view(entry: Entry) -> Entry:
    return entry | {"url": f"{settings.SUPPORTDESK_URL}/api/v1/files/{entry['id']}"} if "id" in entry else entry


def _facts(actor: Actor, ticket: Ticket) -> dict[str, Any]:
    """The newest, so that intake never waits on a model."""
    newest = facts_about(actor, ticket.customer_id).select_related("ticket")[:RECALLED]
    return {"notice": FACTS_NOTICE, "items": list(map(fact_view, newest))}


def _message(message: Message, ticket: Ticket) -> dict[str, Any]:
    is_reply = message.author == Author.AGENT
    return {
        "id": message.external_id or str(message.delivery_id or f"sd-{message.pk}"),
        "author": message.author,
        "subject": message.subject or None,
        "body": message.body,
        "sentAt": message.sent_at,
        "unanswered": message.pk in ticket.unanswered,
        "erased": message.is_erased,
        "sentOutside": is_reply and not message.delivery_id,
        "from": None if is_reply else message.sender or None,
        "cc": message.cc,
        "attachments": list(map(file_view, message.attachments)),
    }


def _earlier(ticket: Ticket, replies: list[Reply]) -> dict[str, Any]:
    sent = [
        {"body": reply.body, "sentAt": reply.sent_at, "sentOutside": not reply.delivery_id}
        for reply in replies
        if reply.ticket_pk == ticket.pk
    ]
    return {"ticketId": ticket.external_id, "subject": ticket.subject, "status": ticket.status, "replies": sent}
