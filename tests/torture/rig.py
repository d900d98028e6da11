"""One run, from an empty folder to its result."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from tests.support.installation import Installation
from tests.torture import people, script, verdict
from tests.torture.client import Client
from tests.torture.door import TIMEOUT_SECONDS, Arrival
from tests.torture.killer import Killer
from tests.torture.mail import Mail
from tests.torture.webhooks import Deduplicating, Plain, WithReceipts

SHORT_WAITS = {"SUPPORTDESK_RETRY_SECONDS": "0.2,0.2,0.5,0.5,1,1,2,2", "SUPPORTDESK_LEASE_SECONDS": "4"}
REVIEWER, PASSWORD = "reviewer@acme.example", "correct horse battery"
TICKETS_AT_ONCE = 4


@dataclass
class Result:
    replies: list
    receivers: list
    states: dict
    kills: Counter
    seconds: float
    # The receivers of actions, and the state of each action that was begun.
    doers: list
    action_states: dict

    @property
    def arrivals(self):
        return [arrival for receiver in self.receivers for arrival in receiver.arrivals]

    @property
    def violations(self):
        done = [arrival for doer in self.doers for arrival in doer.arrivals]
        times = {arrival: at for each in (*self.receivers, *self.doers) for arrival, at in each.times.items()}
        of_actions = verdict.violations_by_actions(self.replies, done, times, self.states, self.action_states)
        return verdict.violations(self.replies, self.arrivals, self.states) | of_actions


def run(folder, *, seed, replies, seconds=None):
    started, drafts = time.monotonic(), script.write(seed, replies)
    deadline = started + (seconds or 300 + replies / 2)
    with Installation(folder, **SHORT_WAITS) as desk:
        client = _open_desk(desk, deadline)
        receivers = [
            Mail("smtp", seed),
            Plain("plain", seed),
            WithReceipts("receipts", seed, client),
            Deduplicating("dedupe", seed),
        ]
        doers = [Plain("act", seed), WithReceipts("report", seed, client), Deduplicating("once", seed)]
        with ExitStack() as listening:
            for receiver in (*receivers, *doers):
                listening.enter_context(receiver)
            _add(desk, "channel", receivers)
            _add(desk, "action", doers)
            killer = Killer(desk, seed, len(drafts))
            listening.callback(killer.stop_workers)
            _act_out(drafts, client, killer, deadline)
            while time.monotonic() < deadline and not (killer.is_done and _has_settled(client, drafts)):
                killer.strike(len(drafts))
                time.sleep(0.5)
        states = {delivery["ticketId"]: delivery["state"] for delivery in client.deliveries()}
        action_states = _action_states(client, drafts)
    return Result(drafts, receivers, states, killer.counts, time.monotonic() - started, doers, action_states)


def _open_desk(desk, deadline):
    desk.serve("--no-worker")
    desk.run("tenant", "add", "acme")
    desk.run("tenant", "set", "acme", f"hold_seconds={script.HOLD_SECONDS}")
    desk.run("user", "add", REVIEWER, "--tenant=acme", "--role=reviewer", "--password-stdin", stdin=PASSWORD)
    token = desk.run("token", "add", "n8n", "--tenant=acme", "--scope=draft", "--scope=deliver")
    client = Client(desk, token, deadline)
    client.log_in(REVIEWER, PASSWORD)
    return client


def _add(desk, kind, receivers):
    def add(receiver):
        settings = [*receiver.settings, f"--timeout={TIMEOUT_SECONDS}"]
        desk.run(kind, "add", receiver.channel, *settings, "--tenant=acme")

    with ThreadPoolExecutor() as pool:
        list(pool.map(add, receivers))


def _act_out(drafts, client, killer, deadline):
    pool = ThreadPoolExecutor(TICKETS_AT_ONCE)
    try:
        for done, scene in enumerate([pool.submit(people.act_out, client, draft) for draft in drafts]):
            while not scene.done():
                if time.monotonic() > deadline:
                    raise TimeoutError(f"The time is up after {done} of {len(drafts)} drafts.")
                killer.strike(done)
                time.sleep(0.05)
            scene.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _action_states(client, drafts):
    return {
        Arrival(action["name"], draft.recipient, action["name"]): action["state"]
        for draft in drafts
        if draft.actions
        for action in client.api(f"/tickets/{draft.ticket}")["actionsTaken"]
    }


def _has_settled(client, drafts):
    """A reply stays held behind an action that is unknown."""
    waiting = [each for each in client.deliveries() if each["state"] in ("held", "queued", "sending")]
    if any(each["state"] != "held" for each in waiting):
        return False
    actions = _action_states(client, drafts)
    in_doubt = {each.recipient for each, state in actions.items() if state == "unknown"}
    held = {each["ticketId"] for each in waiting}
    return "sending" not in actions.values() and all(
        each.recipient in in_doubt for each in drafts if each.ticket in held
    )
