"""One run, from an empty folder to its result."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import trustme

from tests.support.dovecot import Dovecot
from tests.support.installation import PASSWORD, Installation
from tests.torture import people, script, verdict
from tests.torture.client import Client
from tests.torture.door import TIMEOUT_SECONDS, Arrival
from tests.torture.inbox import CHANNEL as INCOMING
from tests.torture.inbox import Inbox
from tests.torture.killer import Killer
from tests.torture.mail import Mail, SecureMail
from tests.torture.webhooks import Deduplicating, Plain, WithReceipts, Workflows

SHORT_WAITS = {"SUPPORTDESK_RETRY_SECONDS": "0.2,0.2,0.5,0.5,1,1,2,2", "SUPPORTDESK_LEASE_SECONDS": "4"}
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
    # The letters that the inbox got, and those that the desk shows.
    delivered: list
    stored: list

    @property
    def arrivals(self):
        return [arrival for receiver in self.receivers for arrival in receiver.arrivals]

    @property
    def violations(self):
        done = [arrival for doer in self.doers for arrival in doer.arrivals]
        times = {arrival: at for each in (*self.receivers, *self.doers) for arrival, at in each.times.items()}
        of_actions = verdict.violations_by_actions(self.replies, done, times, self.states, self.action_states)
        of_mail = verdict.violations_by_mail(self.delivered, self.stored)
        [n8n] = [each for each in self.receivers if isinstance(each, Workflows)]
        of_n8n = {"A workflow was resumed twice": [ticket for ticket, times in n8n.resumed.items() if times > 1]}
        return verdict.violations(self.replies, self.arrivals, self.states) | of_actions | of_mail | of_n8n


def run(folder, *, seed, replies, seconds=None):
    started, drafts, earning = time.monotonic(), script.write(seed, replies), script.earning()
    deadline = started + (seconds or 400 + replies / 2)
    authority, trusted = trustme.CA(), Path(folder) / "authority.pem"
    authority.cert_pem.write_to_path(trusted)
    with (
        Installation(folder, SSL_CERT_FILE=str(trusted), **SHORT_WAITS).migrated() as desk,
        Dovecot(authority, mailboxes=1) as dovecot,
    ):
        n8n, inbox = Workflows("workflow", seed), Inbox(dovecot, seed)
        client = _open_desk(desk, n8n, inbox, deadline)
        webhooks = [Plain("plain", seed), WithReceipts("receipts", seed, client), Deduplicating("dedupe", seed)]
        mail_servers = [Mail("smtp", seed), SecureMail("tls", seed, authority)]
        doers = [Plain("act", seed), WithReceipts("report", seed, client), Deduplicating("once", seed)]
        receivers = [*mail_servers, *webhooks, n8n]
        with ExitStack() as listening:
            for receiver in (*receivers, *doers):
                listening.enter_context(receiver)
            desk.run_all(
                *(_adding("channel", each) for each in mail_servers),
                *(_adding("channel", each, "--carries=attachments") for each in webhooks),
                *(_adding("action", each) for each in doers),
            )
            killer = Killer(desk, dovecot, seed, len(drafts))
            listening.callback(killer.stop_workers)
            _earn_a_standing_approval(client, earning)
            _act_out(drafts, client, n8n, inbox, killer, deadline)
            drafts += earning
            _wait_for_the_end(drafts, client, inbox, killer, deadline)
        states = {delivery["ticketId"]: delivery["state"] for delivery in client.deliveries()}
        action_states, stored = _action_states(client, drafts), inbox.stored(client)
    seconds = time.monotonic() - started
    return Result(drafts, receivers, states, killer.counts, seconds, doers, action_states, inbox.delivered, stored)


def _open_desk(desk, n8n, inbox, deadline):
    desk.serve("--no-worker")
    settings = [f"hold_seconds={script.HOLD_SECONDS}", "standing_approvals=on", f"n8n_url={n8n.url}"]
    client = Client(desk, desk.set_up(*settings, role="lead"), deadline)
    desk.run("inbox", "add", "help", inbox.mailbox.url_for("imaps"), "--tenant=acme", f"--channel={INCOMING}")
    client.log_in("lead@acme.example", PASSWORD)
    return client


def _adding(kind, receiver, *options):
    return [
        kind,
        "add",
        receiver.channel,
        *receiver.settings,
        *options,
        f"--timeout={TIMEOUT_SECONDS}",
        "--tenant=acme",
    ]


def _earn_a_standing_approval(client, earning):
    client.api("/saved-replies/routine", {"title": "Where is my order", "body": script.ROUTINE}, "PUT")
    for reply in earning:
        people.act_out(client, reply, "")
    assert client.submit("/admin/standing-approvals/1/", kind_0="reference", sample_percent=10, daily_cap=10_000)


def _act_out(drafts, client, n8n, inbox, killer, deadline):
    pool = ThreadPoolExecutor(TICKETS_AT_ONCE)
    try:
        for done, scene in enumerate([pool.submit(people.act_out, client, draft, n8n.url) for draft in drafts]):
            inbox.keep_pace(done)
            while not scene.done():
                if time.monotonic() > deadline:
                    raise TimeoutError(f"The time is up after {done} of {len(drafts)} drafts.")
                killer.strike(done)
                time.sleep(0.05)
            scene.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _wait_for_the_end(drafts, client, inbox, killer, deadline):
    while time.monotonic() < deadline and not killer.is_done:
        killer.strike(len(drafts))
        time.sleep(0.01)
    while time.monotonic() < deadline and not _has_settled(client, drafts):
        time.sleep(0.5)
    while time.monotonic() < deadline and len(inbox.stored(client)) < len(inbox.delivered):
        time.sleep(0.5)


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
