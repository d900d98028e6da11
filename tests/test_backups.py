"""Backups, restores and new keys, between real installations."""

import io
import zipfile
from pathlib import Path

import pytest
from django.core.management import call_command
from django.db import connection, transaction

from approvals.delivery.models import Channel
from supportdesk.core.lib.errors import Refusal
from supportdesk.core.lib.vault import Unreadable
from supportdesk.ops.after_restore import UNFINISHED
from tests.support.actions import CANCEL, refund
from tests.support.cast import command, everything_stored, later, work
from tests.support.installation import PASSWORD, Installation, until
from tests.test_login import code_of, is_in, log_in, with_app
from tests.torture.client import Client


def drafted(client, ticket):
    body = {"ticketId": ticket, "customer": {"email": f"{ticket}@example.com"}, "message": {"id": 1, "body": "Help"}}
    client.api("/tickets", body)
    return client.api("/proposals", {"ticketId": ticket, "ticketVersion": 1, "body": f"An answer to {ticket}."})


def approve(client, draft, **more):
    seen = {name: draft[name] for name in ("digest", "ticketVersion")}
    return client.submit(draft["reviewUrl"], decision="approve", **seen, **more)


def states(client):
    return {each["ticketId"]: each["state"] for each in client.deliveries()}


def test_a_round_trip_from_the_embedded_database_to_another_sends_nothing_twice(tmp_path, smtp, empty_database):
    file = tmp_path / "desk.zip"
    with Installation(tmp_path / "old") as old:
        old.serve()
        client = Client(old, token := old.set_up())
        old.run("channel", "add", "email", smtp.url, "--tenant=acme")
        client.log_in("reviewer@acme.example", PASSWORD)
        drafts = {name: drafted(client, name) for name in ("sent", "held", "pending", "zora")}
        approve(client, drafts["sent"])
        until(lambda: states(client) == {"sent": "sent"})
        old.run("channel", "pause", "email", "--tenant=acme")
        approve(client, drafts["held"])
        client.api("/tickets", {"ticketId": "open", "customer": {"id": 7}, "message": {"body": "Help"}})
        old.run("backup", str(file))
        old.run("channel", "resume", "email", "--tenant=acme")
        until(lambda: len(smtp.mails) == 2)
        old.run("erase", "--tenant=acme", "--customer=zora@example.com", "--yes")
        assert "Stop supportdesk" in old.attempt("keys", "rotate").stderr
        assert "in use" in old.attempt("restore", str(file)).stderr
    erasures = tmp_path / "old/data/erasures.log"
    assert file.stat().st_mode & 0o777 == 0o600
    assert "zora" not in erasures.read_text()

    with Installation(tmp_path / "new", DATABASE_URL=empty_database) as new:
        new.run("erasures", "list")  # Any command makes the empty tables.
        with zipfile.ZipFile(file) as whole:
            middle = whole.getinfo("database.sql").header_offset + whole.getinfo("database.sql").compress_size // 2
        (broken := tmp_path / "broken.zip").write_bytes(
            file.read_bytes()[:middle] + b"\0" * 9 + file.read_bytes()[middle + 9 :]
        )
        assert new.attempt("restore", str(broken)).returncode == 1
        assert "applied again: 1" in new.run("restore", str(file), "--erasures", str(erasures))
        assert "applied again: 0" in new.run("erasures", "apply", str(erasures))
        assert new.run("audit", "verify") == "The trail is intact."

        new.serve()
        client = Client(new, token)
        client.log_in("reviewer@acme.example", PASSWORD)
        assert states(client) == {"sent": "sent", "held": "unknown"}
        assert new.call("/api/v1/tickets/zora", token=token)[0] == 404
        later = client.api("/proposals", {"ticketId": "open", "ticketVersion": 1, "body": "An answer."})
        for draft in (later, client.api(f"/proposals/{drafts['pending']['draftId']}")):
            assert [(each["code"], each["serious"]) for each in draft["warnings"]] == [("maybe_answered", True)]
        with pytest.raises(AssertionError, match="serious warnings"):
            approve(client, drafts["pending"])
        approve(client, drafts["pending"], acknowledge="on")
        assert next(client.deliveries())["detail"] == "All sending is paused."
        new.run("channel", "resume", "email", "--tenant=acme")
        new.run("tenant", "set", "acme", "paused=off")
        until(lambda: states(client)["pending"] == "sent")
        held = client.api("/deliveries?ticketId=held")["items"][0]["deliveryId"]
        assert client.api(f"/deliveries/{held}/receipt", {"outcome": "sent"})["state"] == "sent"
    assert smtp.texts == [f"An answer to {name}." for name in ("sent", "held", "pending")]


def test_an_entry_erases_only_the_customer_whom_it_was_made_for(acme, tmp_path):
    acme.says()
    (file := tmp_path / "log").write_text(f'{{"message": "erased:{acme.ticket().customer_id}:{"0" * 16}:own"}}')
    with pytest.raises(Refusal, match="names no erasure"):
        command("erasures apply", Path(__file__).parent / "conftest.py")
    assert command("erasures apply", file) == "Erasures applied again: 0\n"
    assert acme.snapshot()["status"] == "open"


def test_everything_still_works_under_a_new_key(acme, smtp, settings, monkeypatch, tmp_path):
    monkeypatch.setenv("SUPPORTDESK_DATA_DIR", str(tmp_path))
    settings.SECRET_KEY = old = settings.SECRET_KEY
    key, recovery = with_app(acme.lead.email)
    zora = {"ticketId": "T-1", "customer": {"id": "zora"}, "message": {"id": "m-1", "body": "Hi"}}
    acme.api.post("/tickets", zora)
    command("erase --tenant acme --customer zora --yes")
    acme.approved()

    seal = command("keys rotate").strip()
    assert (tmp_path / "secret_key").read_text().splitlines() == [settings.SECRET_KEY, old] != [old, old]
    assert command("audit verify --seal", seal) == "The trail is intact.\n"
    assert acme.api.post("/tickets", zora).json()["code"] == "erased"
    assert is_in(acme.reviewer.open("/admin/")) is False
    settings.OLD_KEYS = []
    work()
    assert len(smtp.mails) == 1
    assert all(is_in(log_in(acme.lead.email).submit(code=code)) for code in (code_of(key, 1), recovery[0]))
    settings.SECRET_KEY = old
    with pytest.raises(Unreadable):
        Channel.objects.get().credentials()


def test_a_key_from_the_environment_is_rotated_there(acme, settings, monkeypatch):
    monkeypatch.setenv("SECRET_KEY", settings.SECRET_KEY)
    with pytest.raises(Refusal, match="SUPPORTDESK_OLD_KEYS"):
        command("keys rotate")
    settings.SECRET_KEY, settings.OLD_KEYS = "a new one", [settings.SECRET_KEY]
    command("keys rotate")
    settings.OLD_KEYS = []
    assert "smtp://" in Channel.objects.get().credentials().url


def test_no_command_runs_under_a_stray_key(acme, settings):
    command("audit verify")
    right, settings.SECRET_KEY, before = settings.SECRET_KEY, "mistyped", everything_stored()
    for line in ("token add x --tenant acme", "backup desk.zip", "audit verify", "doctor"):
        with pytest.raises(Refusal, match="key"):
            command(line)
    assert everything_stored() == before
    settings.SECRET_KEY = right
    assert command("audit verify") == "The trail is intact.\n"
    call_command("keys", "lost", stderr=(said := io.StringIO()))
    assert "nothing is lost" in said.getvalue()
    settings.SECRET_KEY = "all that is left"
    command("keys lost")
    assert command("token add x --tenant acme").startswith("sd_")


def test_a_restore_that_was_cut_short_is_finished_by_the_next_command(acme, settings, tmp_path):
    settings.ERASURE_LIST = tmp_path / "erasures.log"
    acme.approved()
    acme.says("And another thing", ticket="T-1", customer={"id": "zora"})
    with transaction.atomic():  # What happened after the backup.
        command("erase --tenant acme --customer zora --yes")
        transaction.set_rollback(True)
    connection.cursor().execute(f"CREATE TABLE {UNFINISHED} AS SELECT now() AS made_at")
    assert command("erasures list") == settings.ERASURE_LIST.read_text()
    assert "may have gone out since" in acme.delivery_page(acme.lead).text
    acme.says("Hello?")
    acme.receipt("sent")
    assert [each["code"] for each in acme.propose()["warnings"]] == ["maybe_answered"]


def restored():
    connection.cursor().execute(f"CREATE TABLE {UNFINISHED} AS SELECT now() - interval '1 day' AS made_at")
    command("erasures list")
    command("tenant set acme paused=off")


def test_after_a_restore_unfinished_actions_are_unknown_and_none_runs_by_itself(acme, shop, smtp):
    proposal = shop.approved(refund(), CANCEL)
    restored()
    first, second = acme.outcome(proposal)["final"]["actions"]
    assert (first["state"], second["state"], acme.delivery()["state"]) == ("unknown",) * 3
    for action, outcome in ((second, "failed"), (first, "done")):
        assert acme.api.post(f"/actions/{action['actionId']}/receipt", {"outcome": outcome}).status_code == 200
        work()
    acme.receipt("failed")
    work()
    assert (shop.calls, smtp.mails) == ([], [])
    [left] = acme.outcome(proposal)["final"]["actions"]
    assert left["name"] == "cancel"
    assert (
        "may have been done already"
        in acme.person("lead", "later").open(acme.ticket().drafts.latest("version").url).text
    )


@pytest.mark.parametrize(("hours", "is_doubted"), [(-2, True), (None, True), (1, False)])
def test_a_ticket_that_the_backup_never_had_may_have_been_answered(acme, hours, is_doubted):
    restored()
    proposal = acme.drafted(message={"sentAt": hours and later(hours=hours).isoformat()})
    assert [each["code"] for each in proposal["warnings"]] == ["maybe_answered"] * is_doubted
