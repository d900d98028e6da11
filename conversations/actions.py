from typing import Any

from conversations.models import Conversation
from tickets.models import Ticket


def current_conversation(ticket: Ticket) -> Conversation:
    """The ticket's conversation with its customer, on its channel. A new customer or channel starts another."""
    whose: dict[str, Any] = {"ticket": ticket, "principal": f"customer:{ticket.customer_id}", "channel": ticket.channel}
    latest = Conversation.objects.filter(**whose).order_by("-epoch").first()
    return latest or Conversation.objects.get_or_create(tenant_id=ticket.tenant_id, epoch=1, **whose)[0]
