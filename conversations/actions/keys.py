"""Conversation keys. They are made under the ticket's lock, and change nothing else about the ticket."""

from typing import Any

from django.db import transaction

from conversations.models import Conversation
from conversations.queries import latest_conversation, visible_conversations
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.errors import Conflict
from supportdesk.core.lib.prepared import store
from supportdesk.core.lib.text import canonical_name
from supportdesk.core.tenants.access import Actor, Permission, one
from tickets.models import Ticket
from tickets.queries import lock_ticket
from tickets.rules import clean_id


def _whose(ticket: Ticket, channel: str, principal: str) -> dict[str, Any]:
    principal = principal and clean_id(principal, "principal")
    return {
        "tenant_id": ticket.tenant_id,
        "ticket": ticket,
        "customer_id": ticket.customer_id,
        "principal": "" if principal and principal == ticket.customer.external_id else principal,
        "channel": canonical_name(channel, "channel") if channel else ticket.channel,
    }


def current_conversation(ticket: Ticket, channel: str = "", principal: str = "") -> Conversation:
    """By default, the locked ticket's conversation with its customer on its channel."""
    whose = _whose(ticket, channel, principal)
    current = latest_conversation(ticket, whose["principal"], whose["channel"])
    if not current:
        current = Conversation(**whose)
        store(current)
    current.ticket = ticket
    return current


def first_conversation(ticket: Ticket) -> Conversation:
    """For the caller to store with a new ticket."""
    return Conversation(**_whose(ticket, "", ""))


def _next(current: Conversation, **fields: Any) -> Conversation:
    whose = _whose(current.ticket, current.channel, current.principal)
    return Conversation.objects.create(**whose, epoch=current.epoch + 1, **fields)


@transaction.atomic
def get_conversation(*, actor: Actor, ticket_id: str, channel: str = "", principal: str = "") -> Conversation:
    return current_conversation(lock_ticket(actor, need=Permission.REMEMBER, external_id=ticket_id), channel, principal)


@transaction.atomic
def reset_conversation(
    *, actor: Actor, ticket_id: str, channel: str = "", principal: str = "", epoch: int | None = None
) -> Conversation:
    """Start afresh under a new key. Given the epoch to leave, a repeat resets only once."""
    current = get_conversation(actor=actor, ticket_id=ticket_id, channel=channel, principal=principal)
    if epoch is not None and epoch > current.epoch:
        raise Conflict("unknown_epoch", f"This conversation is at epoch {current.epoch}.", epoch=current.epoch)
    if epoch is not None and epoch < current.epoch:
        return current
    fresh = _next(current)
    audit.record(Event.CONVERSATION_RESET, actor=actor, target=fresh, epoch=fresh.epoch)
    return fresh


@transaction.atomic
def link_conversation(
    *, actor: Actor, ticket_id: str, channel: str = "", principal: str = "", to_pk: int
) -> Conversation:
    """Let this conversation go on under the key of another of the same customer, so that they share their memory."""
    actor.require(Permission.LINK)
    current = get_conversation(actor=actor, ticket_id=ticket_id, channel=channel, principal=principal)
    other = one(visible_conversations(actor), pk=to_pk)
    if other.customer_id != current.customer_id:
        raise Conflict("customer_mismatch", "Only two conversations of one customer can share a key.")
    if other.key == current.key:
        return current
    link = _next(current, key=other.key, is_link=True)
    audit.record(
        Event.CONVERSATION_LINKED, actor=actor, target=link, to_conversation=other.pk, to_ticket=other.ticket_id
    )
    return link
