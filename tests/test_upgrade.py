"""What a release stored opens whole. `tests/released/write.py` says what is in the backup, and made it."""

import json
import subprocess
import zipfile
from pathlib import Path

import psycopg
import pytest

from supportdesk.ops.binaries import server_programs
from tests.support.installation import PASSWORD, Installation, until
from tests.support.memory import dump
from tests.test_backups import approve, states
from tests.torture.client import Client

BACKUP = Path(__file__).parent / "released/91ad415.zip"
RELEASED = json.loads(BACKUP.with_suffix(".json").read_text())
SETTLED = {"sent": "sent", "moved": "sent", "failed": "failed", "unknown": "unknown", "bounced": "bounced"}


@pytest.fixture
def upgraded(tmp_path, empty_database):
    """An installation on the database as the release left it."""
    with zipfile.ZipFile(BACKUP) as backup:
        sql = backup.read("database.sql")
        key = backup.read("keys").decode()
    with psycopg.connect(empty_database) as database:
        psql = server_programs(database.info.server_version // 10_000) / "psql"
    subprocess.run([psql, "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", empty_database], input=sql, check=True)
    with Installation(tmp_path, DATABASE_URL=empty_database, SECRET_KEY=key) as desk:
        yield desk


def logged_in(desk):
    client = Client(desk, RELEASED["token"])
    client.log_in("lead@acme.example", PASSWORD)
    return client


def page(client, path):
    status, html = client._browse("GET", f"/admin/{path}")
    assert status == 200, path
    return html.decode()


def exported(desk, customer):
    with zipfile.ZipFile(desk.folder / desk.run("export", "--tenant=acme", customer, "--output=out.zip")) as archive:
        return archive.read("record.json").decode()


def assert_all_is_there(desk, client):
    for name, then in RELEASED["snapshots"].items():
        now = client.api(f"/tickets/{name}")
        for field in ("status", "subject", "team", "customer", "conversationKey"):
            assert now[field] == then[field], (name, field)
        assert now["feedback"] == (then["feedback"] and then["feedback"] | {"earlier": []})
        # On the ticket that was moved, the reply is the earlier customer's, and the fact the present one's.
        told = then["messages"][:1] if name == "moved" else then["messages"]
        assert [{field: each[field] for field in told[0]} for each in now["messages"]] == told
        facts = [each["text"] for each in now["facts"]["items"]]
        assert facts == (
            ["Orders > 50 units"] if name == "moved" else [each["text"] for each in then["facts"]["items"]]
        )
    assert SETTLED.items() <= states(client).items()
    assert desk.run("audit", "verify", "--seal", RELEASED["seal"]) == "The trail is intact."

    danas = exported(desk, "--customer=c-9")
    for text in ("An answer to sent.", "Call her first.", "Dana's words for Sam.", "Prefers mornings"):
        assert text in danas
    for text in ("A pushed turn.", "Under her phone.", "Under her ticket's id.", '"text": "A streamed answer."'):
        assert text in danas
    assert "An answer to moved." in exported(desk, "--customer=alice@example.com")
    assert "Done" in page(client, "erasures/1/")
    late_retry = {"ticketId": "erased", "customer": {"email": "zora@example.com"}}
    assert desk.call("/api/v1/tickets", late_retry, RELEASED["token"])[1]["code"] == "erased"


@pytest.mark.long
def test_a_released_database_opens_and_its_held_replies_go_out(upgraded, smtp, hook, empty_database):
    desk = upgraded
    desk.run("channel", "set", "email", "--url", smtp.url, "--tenant=acme")
    desk.run("channel", "set", "chat", "--url", hook.url, "--tenant=acme")
    desk.run("source", "set", "chats", "--url", empty_database, "--tenant=acme")
    desk.run("source", "sync", "--tenant=acme")
    desk.run("tenant", "set", "acme", "hold_seconds=0")
    desk.serve("--no-worker")
    client = logged_in(desk)
    assert_all_is_there(desk, client)
    assert len(client.api("/conversations/whatsapp:+12025550199/turns")["items"]) == 2
    assert "zora" not in dump(empty_database).lower()

    assert "1 customer may be two people" in page(client, "customers/")
    assert "ben@example.com" in page(client, "customers/?maybe_joined=1")
    assert "cora@example.com" in page(client, "customers/?q=typo@example.com")
    assert [hit["ticketId"] for hit in client.api("/search?q=wobbly")["items"]] == ["open"]
    for text in ("orders > 50 units.", "Orders < 50 units"):
        client.api("/tickets/moved/facts", {"text": text})
    assert len(client.api("/tickets/moved/facts")["items"]) == 2

    desk.start("worker")
    until(lambda: [states(client)[name] for name in ("held", "held-chat")] == ["sent", "sent"])
    assert smtp.texts == ["An answer to held."]
    assert hook.requests[0].json["customer"] == {"id": "shop-7", "email": None, "phone": "+12025550141"}

    # The README's two calls.
    ticket = {"ticketId": "T-1001", "subject": "Charged twice", "customer": {"email": "sam@example.com", "name": "Sam"}}
    client.api("/tickets", ticket | {"message": {"id": "m-1", "body": "I was charged twice."}})
    body = "Sorry about that, Sam. Please share the order reference."
    approve(client, client.api("/proposals", {"ticketId": "T-1001", "ticketVersion": 1, "body": body}))
    until(lambda: len(smtp.mails) == 2)
    assert smtp.texts[1] == body
    assert smtp.envelopes[1].rcpt_tos == ["sam@example.com"]
    assert desk.run("audit", "verify") == "The trail is intact."


@pytest.mark.long
def test_a_released_backup_restores(tmp_path, empty_database, smtp):
    with Installation(tmp_path, DATABASE_URL=empty_database) as desk:
        assert "Replies that are unknown: 3" in desk.run("restore", str(BACKUP))
        desk.run("source", "remove", "chats", "--tenant=acme")  # Its address is that of a server long gone.
        desk.run("channel", "set", "email", "--url", smtp.url, "--tenant=acme")
        desk.serve()
        client = logged_in(desk)
        assert_all_is_there(desk, client)

        # A restore doubts a held reply, so it goes out once a lead has found that it never left.
        desk.run_all(["go-live"], ["tenant", "set", "acme", "hold_seconds=0", "paused=off"])
        held = client.api("/deliveries?ticketId=held")["items"][0]
        assert held["state"] == "unknown"
        client.api(f"/deliveries/{held['deliveryId']}/receipt", {"outcome": "failed"})
        assert client.submit(f"/admin/deliveries/{held['deliveryId']}/again/")
        again = client.api(f"/proposals/{held['draftId']}")["final"]
        approve(client, again | {"reviewUrl": f"/admin/drafts/{again['draftId']}/"}, acknowledge="on")
        until(lambda: smtp.texts == ["An answer to held."])


@pytest.mark.long
def test_a_migration_that_was_cut_off_after_it_built_its_index_goes_on(tmp_path, empty_database):
    with Installation(tmp_path, DATABASE_URL=empty_database) as desk:
        desk.run("migrate", "procrastinate", "0046")
        with psycopg.connect(empty_database) as database:
            database.execute("DELETE FROM django_migrations WHERE name = '0046_pre_add_todo_doing_lock_index'")
        desk.run("migrate")
    with psycopg.connect(empty_database) as database:
        index = "indexrelid = 'procrastinate_jobs_todo_doing_lock_idx_v1'::regclass"
        assert database.execute(f"SELECT indisvalid FROM pg_index WHERE {index}").fetchall() == [(True,)]
