"""A customer, n8n and a reviewer act out a reply's plot, and note whether it may now arrive."""

import time

from tests.support.mails import attachment
from tests.torture.script import HOLD_SECONDS, Plot, Standing


def act_out(client, reply, n8n_url):
    proposed_at = time.monotonic()
    draft = _propose(client, reply, n8n_url)
    reply.went_unread = bool(reply.order) and draft["state"] != "pending"
    held_until = (proposed_at if reply.went_unread else time.monotonic()) + HOLD_SECONDS

    def review(**fields):
        return client.submit(draft["reviewUrl"], digest=draft["digest"], ticketVersion=draft["ticketVersion"], **fields)

    def approve():
        return reply.went_unread or review(decision="approve", acknowledge="on")

    match reply.plot:
        case Plot.APPROVE:
            assert approve()
            reply.standing = Standing.APPROVED
        case Plot.REJECT:
            assert review(decision="reject", reason="wrong")
        case Plot.OVERTAKE_THEN_APPROVE:
            _customer_writes(client, reply, "Never mind, it came.")
            approve()
        case Plot.APPROVE_THEN_OVERTAKE:
            assert approve()
            time.sleep(reply.pause)
            _customer_writes(client, reply, "Never mind, it came.")
            reply.standing = Standing.STOPPED if time.monotonic() < held_until else Standing.RACED
        case Plot.APPROVE_THEN_UNDO:
            assert approve()
            time.sleep(reply.pause)
            reply.standing = Standing.STOPPED if review(do="undo") else Standing.APPROVED
    was_stopped_late = (
        reply.plot in (Plot.APPROVE_THEN_OVERTAKE, Plot.APPROVE_THEN_UNDO) and time.monotonic() >= held_until
    )
    reply.may_act = reply.plot == Plot.APPROVE or was_stopped_late


def _propose(client, reply, n8n_url):
    question = "Where is my parcel?"
    proposal = {
        **({"savedReply": "routine"} if reply.order else {"body": reply.text}),
        "agent": {"name": "drafter", "version": "1"},
        "actions": [{"name": name, "arguments": {"for": reply.recipient}} for name in reply.actions],
        "attachments": [attachment(name, data) for name, data in reply.files],
    }
    if reply.channel == "workflow":
        waiting = {"resumeUrl": f"{n8n_url}/webhook-waiting/{reply.ticket[2:]}", "carries": ["attachments"]}
        return client.api("/reviews", _message(reply, question) | proposal | waiting)
    version = _customer_writes(client, reply, question)["ticketVersion"]
    return client.api("/proposals", proposal | {"ticketId": reply.ticket, "ticketVersion": version})


def _customer_writes(client, reply, text):
    return client.api("/tickets", _message(reply, text))


def _message(reply, text):
    return {
        "ticketId": reply.ticket,
        "channel": reply.channel,
        "customer": {"email": reply.recipient},
        "subject": "My parcel",
        "context": {"order": reply.order or "none"},
        "message": {"id": text, "body": text},
    }
