from approvals.delivery.models import Channel
from approvals.delivery.transports import smtp, webhook
from approvals.delivery.transports.base import Accepted, NoAnswer, Refused, Reply, Result

__all__ = ["Accepted", "NoAnswer", "Refused", "Reply", "Result", "send"]


def send(channel: Channel, reply: Reply) -> Result:
    """One attempt. Call it with no transaction open."""
    return webhook.send(channel, reply) if channel.is_http else smtp.send(channel, reply)
