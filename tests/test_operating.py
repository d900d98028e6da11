"""What an operator sees: the doctor, the metrics, the banner and the log."""

import io
import json
import logging
import os
import re
from pathlib import Path

import pytest
from django.core.management import call_command
from django.db import connection
from prometheus_client.parser import text_string_to_metric_families

from conversations.actions.sources import save_source
from supportdesk.core.lib.errors import Refusal
from supportdesk.core.lib.logs import JsonLines
from supportdesk.desk import snapshot
from supportdesk.ops.doctor import examine
from supportdesk.ops.embedded import free_port
from tests.support.cast import command, work


def heartbeat(seconds_ago):
    query = "INSERT INTO procrastinate_workers (last_heartbeat) VALUES (now() - %s * interval '1 s')"
    connection.cursor().execute(query, [seconds_ago])


def test_the_doctor_finds_a_sound_installation_sound_and_sends_nothing(acme, hook, smtp):
    acme.channel("chat", hook.url)
    heartbeat(0)
    said = command("doctor")
    assert all(f"ok    {each}" in said for each in ("database", "migrations", "worker", "acme: channel chat"))
    assert hook.requests == []
    assert smtp.mails == []


def test_the_doctor_says_how_to_mend_each_fault(acme):
    acme.channel("down", f"smtp://user:hunter2@127.0.0.1:{free_port()}", from_address="a@example.com")
    save_source(actor=acme.operator, name="memory", new=True, url=f"redis://:hunter2@127.0.0.1:{free_port()}")
    acme.approved(channel="sms")
    command("token add brief --tenant acme --days 3")
    with pytest.raises(Refusal, match="worker, acme: channel sms, acme: channel down, acme: source memory"):
        call_command("doctor", stdout=(out := io.StringIO()))
    fixes = ("supportdesk worker", "channel add sms", "channel set 'down'", "source set 'memory'", "token rotate sd_")
    assert [fix for fix in fixes if fix not in out.getvalue()] == []
    assert "hunter2" not in out.getvalue()


def test_the_doctor_names_a_misspelt_variable_and_knows_every_documented_one(acme, monkeypatch):
    manual = "".join(page.read_text() for page in Path("docs").glob("*.md"))
    for name in {"SUPPORTDESK_OIDC_ISUER", *re.findall(r"SUPPORTDESK_\w*[A-Z]\b", manual)} - {"SUPPORTDESK_N8N_DIR"}:
        monkeypatch.setenv(name, os.environ.get(name, ""))
    heartbeat(0)
    named = set(re.findall(r"SUPPORTDESK_\w+", command("doctor")))
    assert named - {"SUPPORTDESK_N8N_DIR"} == {"SUPPORTDESK_OIDC_ISUER", "SUPPORTDESK_OIDC_ISSUER"}


def test_the_doctor_points_out_a_database_that_would_log_a_customers_row(db):
    connection.cursor().execute("SET LOCAL log_error_verbosity = 'default'")
    assert "Set log_error_verbosity to terse." in [each.fix for each in examine()]


def test_the_doctor_reports_a_missing_migration(db):
    connection.cursor().execute("DELETE FROM django_migrations WHERE app = 'n8n'")
    with pytest.raises(Refusal, match="migrations"):
        command("doctor")


def test_a_banner_shows_while_no_worker_is_alive(acme):
    heartbeat(60)
    assert "No worker is running" in acme.reviewer.open("/admin/").text
    heartbeat(1)
    assert "No worker is running" not in acme.reviewer.open("/admin/").text


def test_metrics_need_their_own_token(acme, client, settings):
    def scrape(token):
        return client.get("/metrics", headers={"Authorization": f"Bearer {token}"})

    assert scrape("").status_code == 401
    settings.METRICS_TOKEN = "for prometheus"
    assert scrape(acme.api.token).status_code == 401
    acme.approved(ticket="T-1")
    work()
    acme.approved(ticket="T-2")
    acme.says(message={"sentAt": "2020-01-01T00:00:00Z"})
    save_source(actor=acme.operator, name="memory", new=True, url=f"redis://127.0.0.1:{free_port()}")
    heartbeat(3)
    families = text_string_to_metric_families(scrape("for prometheus").text)
    found = {(each.name[12:], *sorted(each.labels.values())): each.value for one in families for each in one.samples}
    counted = [("deliveries", "sent"), ("deliveries", "queued"), ("queue_depth", "outbox"), ("queue_depth", "drafted")]
    assert [found[name, "acme", label] for name, label in counted] == [1, 1, 1, 1]
    assert found["queue_age_seconds", "acme", "needs_draft"] > 365 * 86_400
    assert found["sync_lag_seconds", "acme", "memory"] == float("inf")
    assert found[("workers",)] == 1
    assert 3 <= found[("worker_heartbeat_age_seconds",)] < 600


def test_the_log_ties_a_failure_to_its_request_and_quotes_nothing(acme, monkeypatch):
    def fail(ticket):
        raise ValueError(ticket.subject)

    acme.says(ticket="PRIVATE", subject="PRIVATE")
    monkeypatch.setattr(snapshot, "needs_reply", fail)
    (handler := logging.StreamHandler(io.StringIO())).setFormatter(JsonLines())
    monkeypatch.setattr(logging.root, "handlers", [handler])
    answer = acme.api.call("GET", "/tickets/PRIVATE?q=PRIVATE", X_Request_ID="from-a-stranger")
    failure, request = map(json.loads, (log := handler.stream.getvalue()).splitlines())
    assert failure["requestId"] == request["requestId"] == answer["X-Request-ID"] != "from-a-stranger"
    assert failure["exception"] == "builtins.ValueError"
    assert request["status"] == 500
    assert request["tenant"] == "acme"
    assert "PRIVATE" not in log
    assert acme.api.token not in log
