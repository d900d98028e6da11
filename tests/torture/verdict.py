"""Holds what the receivers got against what people did, and against what the desk says happened."""

from collections import Counter

from tests.torture.door import Arrival
from tests.torture.script import Standing

SETTLED = ("sent", "failed", "unknown")


def arrival_of(reply):
    return Arrival(reply.channel, reply.recipient, reply.text)


def is_approved(reply, states):
    """And not stopped since. Only in a race is the desk's word taken for that."""
    if reply.standing == Standing.RACED:
        return states.get(reply.ticket) != "cancelled"
    return reply.standing == Standing.APPROVED


def violations(replies, arrivals, states):
    """The recipients who were wronged, under each broken promise. `states` has each ticket's delivery state."""
    got = Counter(arrivals)
    approved = {arrival_of(reply): states.get(reply.ticket) for reply in replies if is_approved(reply, states)}
    found = {
        "Arrived twice": [each for each in got if got[each] > 1],
        "Arrived unapproved, stopped or altered": [each for each in got if each not in approved],
        "Approved, but not sent, failed or unknown": [each for each in approved if approved[each] not in SETTLED],
        "Sent, but didn't arrive": [each for each in approved if approved[each] == "sent" and not got[each]],
        "Failed, but arrived": [each for each in approved if approved[each] == "failed" and got[each]],
    }
    return {promise: [each.recipient for each in wronged] for promise, wronged in found.items()}
