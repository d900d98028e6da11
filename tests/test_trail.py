"""The audit trail, and exports."""

import csv
import hashlib
import io
import json
import zipfile

import pgtrigger
import pytest
from django.db import connection

from supportdesk.core.audit.models import AuditEvent
from supportdesk.core.audit.seals import seal_events
from supportdesk.core.lib.errors import Refusal
from supportdesk.privacy import verifying
from tests.support.cast import PASSWORD, Person, command, later, work
from tests.support.memory import chat

APPROVAL = "(SELECT id FROM audit_auditevent WHERE event = 'draft.approved')"
COLUMNS = "tenant_id, at, event, actor_kind, actor_id, actor_name, target_type, target_id, ticket_id, data, follows, signature"
TAMPERING = {
    f"UPDATE audit_auditevent SET actor_name = 'someone' WHERE id = {APPROVAL}": r"Event \d+ \(draft.approved of draft \S+\) was edited",
    f"UPDATE audit_auditevent SET at = at - interval '1 ms' WHERE id = {APPROVAL}": "was edited",
    f"DELETE FROM audit_auditevent WHERE id = {APPROVAL}": r"Event \d+ was removed",
    f"UPDATE audit_auditevent SET seal = NULL WHERE id = {APPROVAL}": r"Event \d+ was removed",
    f"INSERT INTO audit_auditevent ({COLUMNS}) SELECT {COLUMNS} FROM audit_auditevent WHERE id = {APPROVAL}": "copy of another",
    f"INSERT INTO audit_auditevent ({COLUMNS}, seal) SELECT {COLUMNS}, seal FROM audit_auditevent WHERE id = {APPROVAL}": "inserted",
    f"UPDATE audit_seal SET event_ids = array_remove(event_ids, {APPROVAL}); DELETE FROM audit_auditevent WHERE id = {APPROVAL}": "doesn't match",
    "DELETE FROM audit_auditevent WHERE seal = 1; DELETE FROM audit_seal WHERE number = 1": "Seal 1 was removed",
    "UPDATE audit_auditevent SET seal = NULL; DELETE FROM audit_seal; DELETE FROM audit_auditevent WHERE event = 'token.created'": "sealed again",
    "UPDATE approvals_draft SET agent_version = '13'": "on ticket T-42",
    "INSERT INTO tickets_customer SELECT id + 1000000, '', '', '', '', false, NULL, '', tenant_id FROM tickets_customer; UPDATE tickets_ticket SET customer_id = customer_id + 1000000": "customer of ticket T-42",
    "UPDATE tickets_message SET sent_at = now() - interval '1 day'": "text of message",
    "UPDATE approvals_draft SET body = 'Other'": r"text of draft \S+ was changed",
    "UPDATE approvals_draft SET recipient = 'x@example.com'": "text of draft",
    "UPDATE approvals_draft SET body = ''; UPDATE tickets_ticket SET erased_at = now(), salt = ''": "text of draft",
    "UPDATE tickets_message SET body = 'Other' WHERE author = 'agent'": r"text of message \d+ was changed",
    "DELETE FROM tickets_message WHERE author = 'agent'": r"message \d+ was removed",
    "UPDATE approvals_decision SET reviewer_email = 'someone'": "decision on draft",
    "UPDATE delivery_delivery SET state = 'failed'": "state of delivery",
}


def as_a_superuser(sql):
    with pgtrigger.ignore():
        connection.cursor().execute(sql)


@pytest.fixture
def sealed(acme):
    seal_events()
    acme.approved()
    work()
    seal_events()
    assert command("audit verify") == "The trail is intact.\n"


@pytest.mark.parametrize("sql", TAMPERING)
def test_tampering_shows_and_names_the_record(acme, sealed, sql):
    as_a_superuser(sql)
    with pytest.raises(Refusal, match=TAMPERING[sql]):
        command("audit verify")
    assert "The trail was altered" in acme.auditor.post("/admin/audit/verify/", seal="").text


@pytest.mark.django_db(transaction=True)
def test_a_long_trail_is_read_over_several_connections_to_the_same_end(acme, sealed, monkeypatch):
    monkeypatch.setattr(verifying, "LONG_TRAIL", 1)
    assert command("audit verify") == "The trail is intact.\n"
    as_a_superuser(f"UPDATE audit_auditevent SET actor_kind = 'token' WHERE id = {APPROVAL}")
    as_a_superuser("UPDATE approvals_draft SET body = 'Other'")
    as_a_superuser("UPDATE delivery_delivery SET state = 'failed'")
    found = verifying.verify_trail(actor=acme.operator)
    assert [fault.split()[1] for fault in found[1:]] == ["text", "state"]
    monkeypatch.undo()
    assert verifying.verify_trail(actor=acme.operator) == found


@pytest.mark.django_db(transaction=True)
def test_many_tenants_are_verified_side_by_side_and_the_altered_one_is_named(acme, sealed):
    for number in range(5):
        command(f"tenant add small-{number}")
    assert command("audit verify") == "The trail is intact.\n"
    as_a_superuser("UPDATE approvals_draft SET body = 'Other'")
    with pytest.raises(Refusal, match="acme: The text of draft"):
        command("audit verify")


def test_an_event_is_protected_before_it_is_sealed(acme):
    as_a_superuser("UPDATE audit_auditevent SET actor_name = 'someone'")
    with pytest.raises(Refusal, match="edited"):
        command("audit verify")


def test_a_cut_off_tail_shows_against_a_seal_that_was_kept(acme, sealed):
    acme.set(paused=True)
    kept = command("audit seal").strip()
    assert "intact" in acme.auditor.post("/admin/audit/verify/", seal=kept).text
    as_a_superuser(
        "DELETE FROM audit_auditevent WHERE seal > 2 OR seal IS NULL; DELETE FROM audit_seal WHERE number > 2"
    )
    assert command("audit verify") == "The trail is intact.\n"
    with pytest.raises(Refusal, match="cut off"):
        command(f"audit verify --seal {kept}")


def test_another_key_verifies_nothing(acme, sealed, settings):
    settings.SECRET_KEY = "another"
    with pytest.raises(Refusal, match="SECRET_KEY"):
        command("audit verify")


def test_logins_are_events_and_the_screen_filters(acme):
    person, email = Person(), acme.drafter.email
    for password in ("wrong", PASSWORD):
        person.post("/admin/login/", login=email, password=password)
    person.post("/admin/logout/")
    acme.drafted()

    def rows(query):
        return acme.auditor.open(f"/admin/audit/?{query}").html.partition("<tbody>")[2]

    assert all(each in rows(f"q={email}") for each in ("Wrong password", "Logged in", "Logged out"))
    assert "Draft created" in rows("q=T-42")
    assert "Logged in" not in rows("q=T-42")
    assert rows("event=draft.created").count("<tr>") == 1
    assert rows(f"since={later(days=2).date()}") == ""
    assert bool(rows(f"until={later(days=2).date()}")) is True


def opened(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return json.loads(archive.read("record.json")), archive.read("record.html").decode()


def test_an_export_is_readable_and_lets_each_digest_be_recomputed(acme, table, tmp_path):
    acme.approve(acme.drafted("<script>Grüße</script>"), body="Edited")
    work()
    acme.says("Not hers", "T-43", customer={"email": "sam@example.com"})
    table.write("c-9", chat("Remembered"))
    table.write("shared", chat("dana@example.com", "Hi", "sam@example.com"))
    table.sync()
    command("export --tenant acme --customer c-9 --output", tmp_path / "dana.zip")
    record, page = opened((tmp_path / "dana.zip").read_bytes())
    [ticket] = record["tickets"]
    for draft in ticket["drafts"]:
        parts = [ticket["salt"], *(draft[name] for name in ("channel", "recipient", "subject", "body"))]
        assert (
            draft["digest"]
            == hashlib.sha256(json.dumps(parts, ensure_ascii=False, separators=(",", ":")).encode()).hexdigest()
        )
    assert [draft["outcome"] for draft in ticket["drafts"]] == ["edited", "delivered"]
    assert all(text in page for text in ("&lt;script&gt;Grüße", "Remembered", acme.reviewer.email, "250 OK"))
    assert "sam@" not in page + str(record)
    assert record["sharedSessionsLeftOut"] == 1
    assert AuditEvent.objects.filter(event="record.exported").count() == 1


def test_an_export_from_the_admin_stays_within_the_teams(acme):
    for team in ("billing", "legal"):
        acme.says(ticket=team, team=team)
    lead, billing = acme.person("lead", teams=["billing"]), acme.ticket("billing")
    for person, url in ((lead, f"/admin/customers/{billing.customer_id}/"), (acme.auditor, billing.get_absolute_url())):
        assert [each["ticketId"] for each in opened(person.client.post(f"{url}export/").getvalue())[0]["tickets"]] == [
            "billing"
        ]


@pytest.mark.parametrize("subject", ["=1+1", "+1", "-1", "@SUM(A1)", "a;=1+1"])
def test_a_list_exports_as_filtered_and_text_stays_text(acme, subject):
    acme.says(subject=subject)
    acme.says(ticket="T-43", status="closed")
    response = acme.auditor.client.get("/admin/tickets/?status=open&format=csv")
    [row] = csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig")))
    assert response.streaming is True
    assert row["ticket"] == "T-42"
    assert row["subject"].replace("'", "") == subject
    assert not any(cell.startswith(tuple("=+-@")) for cell in row["subject"].split(";"))
    assert acme.reviewer.client.get("/admin/tickets/?format=csv").status_code == 403


@pytest.mark.parametrize(
    "sql",
    ["state = 'sent'", "state = 'sent', draft_id = (SELECT id FROM approvals_draft WHERE state = 'rejected')"],
)
def test_a_delivery_cannot_be_made_to_say_that_something_else_arrived(acme, sql):
    acme.reviewer.open(acme.drafted("Rejected")).reject()
    acme.approve(acme.propose())
    work()
    if "draft_id" not in sql:
        acme.receipt("bounced")
    assert command("audit verify") == "The trail is intact.\n"
    as_a_superuser(f"UPDATE delivery_delivery SET {sql}")
    with pytest.raises(Refusal, match="state of delivery"):
        command("audit verify")


def test_a_seal_that_lost_a_character_is_refused_and_is_no_proof_of_tampering(acme):
    for number in range(11):
        acme.says(f"Message {number}")
        seal = command("audit seal").strip()
    for place in range(len(seal)):
        text = acme.lead.post("/admin/audit/verify/", seal=seal[:place] + seal[place + 1 :]).text
        assert "was altered" not in text
        assert "is intact" not in text
