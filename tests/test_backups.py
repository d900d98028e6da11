"""Backups, restores and new keys, between real installations."""

import io
import zipfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from django.core.management import call_command
from django.db import connection, transaction
from django.test import Client as WebClient

from approvals.delivery.models import Channel
from supportdesk.core.lib.errors import Refusal
from supportdesk.core.lib.vault import Unreadable
from supportdesk.core.tenants.actions.invitations import invite
from supportdesk.core.tenants.actions.people import add_member, change_member, remove_member
from supportdesk.core.tenants.actions.tenants import add_team
from supportdesk.core.tenants.actions.tokens import create_token, revoke_token, rotate_token
from supportdesk.core.tenants.models import Membership, Token
from supportdesk.desk.actions.summaries import send_summaries
from supportdesk.mail.actions.inboxes import save_inbox
from supportdesk.ops.after_restore import UNFINISHED
from supportdesk.privacy.actions.erasing import run_due_erasures
from tests.support.actions import CANCEL, refund
from tests.support.cast import Person, command, everything_stored, later, work
from tests.support.installation import PASSWORD, Installation, until
from tests.support.memory import chat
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


@pytest.mark.long
def test_a_round_trip_from_the_embedded_database_to_another_sends_nothing_twice(tmp_path, smtp, empty_database):
    file = tmp_path / "desk.zip"
    with Installation(tmp_path / "old").migrated() as old:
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
        new.run("go-live")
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
    with pytest.raises(Refusal, match="add --yes"):
        call_command("keys", "lost", stderr=said)
    assert "Erased messages can come back" in said.getvalue()
    with pytest.raises(Refusal, match="key"):
        command("token add x --tenant acme")
    command("keys lost --yes")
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


def test_a_restore_gives_back_no_access_that_was_taken_away_since_its_backup(acme, settings, tmp_path):
    settings.ERASURE_LIST = tmp_path / "erasures.log"
    secrets = {name: create_token(actor=acme.operator, name=name) for name in ("revoked", "rotated", "kept")}
    for name in ("removed", "demoted", "promoted", "limited", "demoted-earlier"):
        add_member(actor=acme.operator, email=f"{name}@staff.example", role="lead", password=PASSWORD)
    change_member(actor=acme.operator, email="demoted-earlier@staff.example", role="reviewer")
    add_team(actor=acme.operator, name="legal")
    with transaction.atomic():  # What happened after the backup.
        revoke_token(actor=acme.operator, token_id=Token.objects.get(name="revoked").pk)
        rotate_token(actor=acme.operator, token_id=Token.objects.get(name="rotated").pk)
        remove_member(actor=acme.operator, email="removed@staff.example")
        change_member(actor=acme.operator, email="demoted@staff.example", role="auditor")
        change_member(actor=acme.operator, email="promoted@staff.example", role="admin")
        change_member(actor=acme.operator, email="limited@staff.example", role="lead", teams=["legal"])
        transaction.set_rollback(True)
    restored()

    def members():
        emails = Membership.objects.filter(user__email__endswith="@staff.example").values_list("user__email", flat=True)
        return {email.partition("@")[0] for email in emails}

    def status(secret):
        return WebClient().get("/api/v1/tickets", headers={"Authorization": f"Bearer {secret}"}).status_code

    assert {name: status(secret) for name, secret in secrets.items()} == {"revoked": 401, "rotated": 401, "kept": 200}
    assert members() == {"promoted", "demoted-earlier"}
    assert "staff.example" not in settings.ERASURE_LIST.read_text()

    add_member(actor=acme.operator, email="demoted@staff.example", role="auditor")
    change_member(actor=acme.operator, email="promoted@staff.example", role="drafter")
    command("erasures apply", settings.ERASURE_LIST)
    assert members() == {"promoted", "demoted", "demoted-earlier"}


def test_a_restore_opens_no_invitation_that_was_used_or_withdrawn_since(acme):
    link = invite(actor=acme.operator, email="eve@staff.example", role="admin")
    restored()
    assert WebClient().get(urlsplit(link).path).status_code == 404


def test_another_machines_list_is_applied_whatever_changed_after_the_restore(acme, settings, tmp_path):
    for admin in Membership.objects.filter(role="admin"):
        remove_member(actor=acme.operator, email=admin.user.email)
    add_member(actor=acme.operator, email="ana@staff.example", role="admin", password=PASSWORD)
    settings.ERASURE_LIST = other_list = tmp_path / "other.log"
    with transaction.atomic():
        remove_member(actor=acme.operator, email="ana@staff.example")
        transaction.set_rollback(True)
    settings.ERASURE_LIST = tmp_path / "erasures.log"
    restored()
    change_member(actor=acme.operator, email="ana@staff.example", role="admin")

    said = command("erasures apply", other_list)
    assert "acme: removed ana@staff.example" in said
    assert "acme has no admin now" in said
    assert not Membership.objects.filter(user__email="ana@staff.example").exists()
    assert not settings.ERASURE_LIST.exists()  # Or a practice restore would decide what a later one removes.


def restored():
    connection.cursor().execute(f"CREATE TABLE {UNFINISHED} AS SELECT now() - interval '1 day' AS made_at")
    command("go-live")
    command("tenant set acme paused=off")


def test_a_restored_copy_reaches_nothing_outside_until_it_goes_live(acme, events, table, smtp, settings, mailoutbox):
    settings.EMAIL_IS_SET_UP = True
    table.write(acme.says(message={"sentAt": later(days=-1).isoformat()})["conversationKey"], chat("Hello", "Hi"))
    table.sync()
    acme.approved(ticket="T-1", customer={"email": "sam@example.com"})
    save_inbox(actor=acme.operator, name="help", new=True, url=smtp.url.replace("smtp://", "imap://a:b@"))
    admin = acme.admin.user
    connection.cursor().execute(f"CREATE TABLE {UNFINISHED} AS SELECT now() AS made_at")
    for line in ("tenant set acme paused=off", "source sync --tenant acme", "inbox test help --tenant acme"):
        with pytest.raises(Refusal, match="go-live"):
            command(line)
    send_summaries(now=later())
    with suppress(Refusal):
        command("erase --tenant acme --customer c-9 --yes")
    assert "go-live" in Person(admin).post(f"/admin/channels/{Channel.objects.get().pk}/test/").text
    assert "This is a copy" in Person(admin).open("/admin/").text
    work(minutes=1)
    assert [events.requests, smtp.mails, mailoutbox] == [[], [], []]
    assert table.sessions()

    command("go-live")
    work()
    run_due_erasures(now=later())
    assert events.requests
    assert not table.sessions()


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
