"""Has a released supportdesk write the backup that `tests/test_upgrade.py` opens.

    git worktree add ../released 91ad415
    python -m tests.released.write ../released tests/released/91ad415.zip

Everything goes through that release's own commands, API and pages. The people are invented, and the key in the backup
guards nothing.
"""

import json
import sys
import tempfile
from pathlib import Path

import psycopg

from tests.support.installation import PASSWORD, Installation, until
from tests.support.receivers import DROP, MailServer, WebServer
from tests.torture.client import Client

DANA = {"id": "c-9", "email": "dana@example.com", "phone": "+12025550199", "name": "Dana"}
CENTURY_IN_HOURS = 876_000


class Story:
    def __init__(self, desk, database):
        self.desk = desk
        self.database = database
        self.token = desk.set_up("facts=on", role="lead")
        self.client = Client(desk, self.token)
        self.client.log_in("lead@acme.example", PASSWORD)

    def says(self, ticket, customer, body="", message=None, **fields):
        message = {"body": body or f"A question on {ticket}."} | (message or {})
        call = {"ticketId": ticket, "subject": f"About {ticket}", "customer": customer, "message": message}
        return self.client.api("/tickets", call | fields)

    def drafts(self, ticket, customer, **fields):
        snapshot = self.says(ticket, customer, **fields)
        call = {"ticketId": ticket, "ticketVersion": snapshot["ticketVersion"], "body": f"An answer to {ticket}."}
        return self.client.api("/proposals", call)

    def decides(self, draft, decision="approve", **fields):
        seen = {name: draft[name] for name in ("digest", "ticketVersion")}
        assert self.client.submit(draft["reviewUrl"], decision=decision, **seen, **fields)

    def replies(self, ticket, customer, ending="sent", **fields):
        self.decides(self.drafts(ticket, customer, **fields))
        until(lambda: self.delivery(ticket)["state"] == ending)

    def delivery(self, ticket):
        return self.client.api(f"/deliveries?ticketId={ticket}")["items"][0]

    def row(self, ticket):
        query = "SELECT id, customer_id FROM tickets_ticket WHERE external_id = %s"
        return self.database.execute(query, [ticket]).fetchone()


def tickets_in_every_state(story, smtp):
    story.replies("sent", DANA, team="billing")
    story.says("open", DANA)
    story.says("open", DANA, "Call her first.", {"author": "note"}, subject="A wobbly grinder")
    story.says("closed", {"email": "cleo@example.com"}, status="closed")
    story.drafts("pending", {"email": "pia@example.com"})
    story.decides(story.drafts("rejected", {"email": "ray@example.com"}), "reject", reason="tone", note="Too curt.")
    smtp.faults["RCPT"] = ["550 No such user"]
    story.replies("failed", {"email": "fay@example.com"}, "failed")
    smtp.faults["DATA"] = [DROP]
    story.replies("unknown", {"email": "una@example.com"}, "unknown")
    story.replies("bounced", {"email": "bo@example.com"})
    story.client.api(f"/deliveries/{story.delivery('bounced')['deliveryId']}/receipt", {"outcome": "bounced"})


def tangled_records(story):
    story.replies("moved", {"email": "alice@example.com", "name": "Alice"})
    story.client.api("/tickets/moved/facts", {"text": "Orders > 50 units"})
    assert story.client.submit(f"/admin/tickets/{story.row('moved')[0]}/customer/", email="bob@example.com")

    story.says("corrected", {"email": "typo@example.com"})
    assert story.client.submit(f"/admin/customers/{story.row('corrected')[1]}/", email="cora@example.com")

    story.says("joined-1", {"id": "ann", "phone": "N/A", "name": "Ann"})
    story.says("joined-2", {"email": "ben@example.com", "phone": "N/A"})

    story.says("sams", {"email": "sam@example.com"})
    story.says("sams", {}, "Dana's words for Sam.", {"from": "Dana <dana@example.com>"})
    story.says("sams", {}, "Zora's words for Sam.", {"from": "zora@example.com"})


def memory(story):
    key = story.client.api("/tickets/sent")["conversationKey"]
    story.client.api("/tickets/sent/facts", {"text": "Prefers mornings"})
    story.client.api(f"/conversations/{key}/turns", {"turns": [{"id": 1, "role": "human", "text": "A pushed turn."}]})
    story.database.execute("CREATE SCHEMA n8n")
    story.database.execute("CREATE TABLE n8n.chats (id serial PRIMARY KEY, session_id text, message jsonb)")
    for session, kind, text in (
        ("whatsapp:+12025550199", "human", "Under her phone."),
        ("whatsapp:+12025550199", "AIMessageChunk", "A streamed answer."),
        ("open", "human", "Under her ticket's id."),
        ("zora@example.com", "human", "Zora here."),
    ):
        row = json.dumps({"type": kind, "content": text})
        story.database.execute("INSERT INTO n8n.chats (session_id, message) VALUES (%s, %s)", [session, row])
    story.desk.run("source", "add", "chats", story.desk.database_url, "--tenant=acme", "--table=n8n.chats")
    story.desk.run("source", "sync", "--tenant=acme")


def held_replies(story):
    story.desk.run("tenant", "set", "acme", "hold_seconds=5")
    # No setting lets an approval last as long as this backup must.
    story.database.execute("UPDATE tenants_tenant SET approval_ttl_hours = %s", [CENTURY_IN_HOURS])
    story.decides(story.drafts("held", DANA))
    story.decides(story.drafts("held-chat", {"id": "shop-7", "phone": "+12025550141"}, channel="chat"))
    story.database.execute("UPDATE tenants_tenant SET approval_ttl_hours = 24")


def write(checkout, target, folder):
    with Installation(folder, PYTHONPATH=str(checkout)) as desk, MailServer() as smtp, WebServer() as hook:
        desk.serve("--no-worker")
        worker = desk.start("worker")
        story = Story(desk, desk.enter_context(psycopg.connect(desk.database_url, autocommit=True)))
        desk.run("channel", "add", "email", smtp.url, "--tenant=acme")
        desk.run("channel", "add", "chat", hook.url, "--tenant=acme")
        tickets_in_every_state(story, smtp)
        tangled_records(story)
        memory(story)
        story.replies("erased", {"email": "zora@example.com", "name": "Zora"})
        desk.run("erase", "--tenant=acme", "--customer=zora@example.com", "--yes")
        worker.terminate()
        worker.wait()
        held_replies(story)
        names = story.database.execute("SELECT external_id FROM tickets_ticket WHERE erased_at IS NULL ORDER BY id")
        snapshots = {name: story.client.api(f"/tickets/{name}") for (name,) in names.fetchall()}
        seal = desk.run("audit", "seal")
        desk.run("backup", str(target))
        said = {"token": story.token, "seal": seal, "snapshots": snapshots}
        target.with_suffix(".json").write_text(json.dumps(said, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), scratch)
