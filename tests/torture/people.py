"""A customer, n8n and a reviewer act out a reply's plot, and note whether it may now arrive."""

import time

from tests.torture.script import HOLD_SECONDS, Plot, Standing


def act_out(client, reply):
    version = _customer_writes(client, reply, "Where is my parcel?")["ticketVersion"]
    actions = [{"name": name, "arguments": {"for": reply.recipient}} for name in reply.actions]
    proposal = {"ticketId": reply.ticket, "ticketVersion": version, "body": reply.text, "actions": actions}
    draft = client.api("/proposals", proposal)
    held_until = time.monotonic() + HOLD_SECONDS

    def review(**fields):
        return client.submit(draft["reviewUrl"], digest=draft["digest"], ticketVersion=draft["ticketVersion"], **fields)

    def approve():
        return review(decision="approve", acknowledge="on")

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


def _customer_writes(client, reply, text):
    ticket = {"ticketId": reply.ticket, "channel": reply.channel, "customer": {"email": reply.recipient}}
    return client.api("/tickets", ticket | {"subject": "My parcel", "message": {"id": text, "body": text}})
