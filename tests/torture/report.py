"""A run's result as a short table."""

from collections import Counter

from tests.torture.verdict import SETTLED, arrival_of, is_approved

COLUMNS = ("approved", *SETTLED, "of those, arrived", "stopped", "faults")
EXAMPLES = 3


def render(result):
    rows = {receiver.channel: _count(result, receiver) for receiver in result.receivers}
    rows["all"] = sum(rows.values(), Counter())
    table = [_line("", COLUMNS), *(_line(name, [row[column] for column in COLUMNS]) for name, row in rows.items())]
    return "\n".join([*table, "", *_circumstances(result), "", *_violations(result)])


def _count(result, receiver):
    row, arrived = Counter(faults=len(receiver.played)), set(receiver.arrivals)
    for reply in (reply for reply in result.replies if reply.channel == receiver.channel):
        state = result.states.get(reply.ticket)
        row.update(["approved", state] if is_approved(reply, result.states) else ["stopped"])
        row["of those, arrived"] += state == "unknown" and arrival_of(reply) in arrived
    return row


def _line(name, cells):
    return f"{name:9}" + "".join(f"{cell:>{len(column) + 2}}" for cell, column in zip(cells, COLUMNS, strict=True))


def _circumstances(result):
    receivers = [*result.receivers, *result.doers]
    played = sum(len(set(receiver.played)) for receiver in receivers)
    possible = sum(len(receiver.deck.faults) for receiver in receivers)
    repeats = sum(getattr(receiver, "repeats", 0) for receiver in receivers)
    actions = Counter(result.action_states.values())
    yield f"Actions: {actions['done']} done, {actions['failed']} failed, {actions['unknown']} unknown."
    approved = [reply for reply in result.replies if is_approved(reply, result.states)]
    unread = sum(reply.went_unread for reply in approved)
    with_file = sum(bool(reply.files) for reply in approved)
    yield f"Approved replies with a file: {with_file}. By a standing approval: {unread}."
    yield f"Mails to the inbox: {len(result.delivered)}. Stored: {len(result.stored)}."
    kills = result.kills
    yield f"Kinds of fault played: {played} of {possible}. Repeats that dedupe ignored: {repeats}."
    yield f"Kills: {kills['worker']} of a worker, {kills['postgresql']} of PostgreSQL, {kills['dovecot']} of Dovecot."
    yield f"Workers that exited unasked: {kills['exited']}. Time: {result.seconds:.0f} s."


def _violations(result):
    for promise, wronged in result.violations.items():
        yield f"{promise:46}{len(wronged):5}  {' '.join(wronged[:EXAMPLES])}".rstrip()
