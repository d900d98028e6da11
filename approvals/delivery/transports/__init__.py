"""The ways to deliver a reply. See docs/extending.md for adding one."""

from approvals.delivery.transports.base import Accepted, NoAnswer, Refused, Reply, Result, Transport, Unreachable
from approvals.delivery.transports.registry import TRANSPORTS, register, send, transport_expected_for, transport_of
from approvals.delivery.transports.smtp import Smtp
from approvals.delivery.transports.webhook import Webhook

__all__ = [
    "TRANSPORTS",
    "Accepted",
    "NoAnswer",
    "Refused",
    "Reply",
    "Result",
    "Transport",
    "Unreachable",
    "Webhook",
    "register",
    "send",
    "transport_expected_for",
    "transport_of",
]

register(Smtp)
register(Webhook)
