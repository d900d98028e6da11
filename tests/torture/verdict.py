"""Holds what the receivers got against what people did, and against what the desk says happened."""

from collections import Counter
from itertools import pairwise
from math import inf

from tests.torture.door import Arrival
from tests.torture.script import Standing

SETTLED = ("sent", "failed", "unknown")


def arrival_of(reply):
    return Arrival(reply.channel, reply.recipient, reply.text, reply.files)


def is_approved(reply, states):
    """And not stopped since. Only in a race is the desk's word taken for that."""
    if reply.actions and states.get(reply.ticket) in ("held", "cancelled"):
        return False  # Whether that is right depends on its actions.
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


def violations_by_actions(replies, arrivals, times, states, action_states):
    """`times` has when each reply and action first arrived, and `action_states` the state of each begun action."""
    got = Counter(arrivals)
    allowed = {each for reply in replies if reply.may_act for each in actions_of(reply)}
    steps = [[*actions_of(reply), arrival_of(reply)] for reply in replies if reply.actions]
    in_doubt = {each for each, state in action_states.items() if state in ("failed", "unknown")}
    early = [
        later for each in steps for first, later in pairwise(each) if times.get(later, inf) < times.get(first, inf)
    ]
    early += [later for each in steps for first, later in pairwise(each) if later in times and first in in_doubt]
    kept_back = [reply for reply in replies if reply.actions and reply.standing == Standing.APPROVED]
    kept_back = [reply for reply in kept_back if states.get(reply.ticket) not in SETTLED]
    found = {
        "An action ran twice": [each for each in got if got[each] > 1],
        "An action ran unapproved or stopped": [each for each in got if each not in allowed],
        "A step came before an earlier action was done": early,
        "An action is done, but didn't run": [
            each for each, state in action_states.items() if state == "done" and not got[each]
        ],
        "An action failed, but ran": [each for each, state in action_states.items() if state == "failed" and got[each]],
        "Kept back, with no action at fault": [
            reply for reply in kept_back if not {"failed", "unknown"} & set(map(action_states.get, actions_of(reply)))
        ],
    }
    return {promise: [each.recipient for each in wronged] for promise, wronged in found.items()}


def actions_of(reply):
    return [Arrival(name, reply.recipient, name) for name in reply.actions]


def violations_by_mail(delivered, stored):
    """Both are lists of letters: those that the mailbox got, and those that the desk's tickets show."""
    got, expected = Counter(stored), set(delivered)
    found = {
        "A mail was lost or altered": [each for each in delivered if not got[each]],
        "A mail was stored twice": [each for each in got if got[each] > 1],
        "A mail was stored that never came": [each for each in got if each not in expected],
    }
    return {promise: [each.sender for each in wronged] for promise, wronged in found.items()}
