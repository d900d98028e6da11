"""Real servers on loopback, set up as managed hosts are."""

import fcntl
import json
import os
import signal
import socket
import ssl
import subprocess
import sys
from datetime import timedelta

import psycopg
import pytest
import trustme
from django.db import connection, transaction
from django.utils import timezone
from standardwebhooks import Webhook, WebhookVerificationError

from conversations.actions.sources import check_source, save_source
from conversations.models import Session
from supportdesk.core.lib.datadir import data_dir
from supportdesk.core.lib.errors import Refusal
from supportdesk.core.lib.network import tls
from supportdesk.core.tenants.access import Actor
from supportdesk.core.webhooks.actions import save_endpoint
from supportdesk.ops import views
from supportdesk.ops.doctor import examine
from supportdesk.ops.embedded import Cluster, free_port
from tests.support.cast import command, work
from tests.support.hosts import Pooler, managed_database
from tests.support.installation import Installation, until
from tests.support.memory import chat, database_url


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """A PostgreSQL of its own, whose certificate is from a private authority."""
    folder = tmp_path_factory.mktemp("host")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SUPPORTDESK_DATA_DIR", str(folder))
        cluster = Cluster(data_dir())
    cluster.start()
    authority = trustme.CA()
    cluster.authority = folder / "ca.pem"
    authority.cert_pem.write_to_path(cluster.authority)
    certificate = cluster.home / "data/both.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
    certificate.chmod(0o600)
    os.chown(certificate, certificate.parent.stat().st_uid, -1)
    with psycopg.connect(cluster.url("supportdesk"), autocommit=True) as database:
        database.execute("CREATE TABLE n8n_chat_histories (id serial, session_id text, message jsonb)")
        for setting in ("ssl_cert_file = 'both.pem'", "ssl_key_file = 'both.pem'", "ssl = on", "fsync = off"):
            database.execute(f"ALTER SYSTEM SET {setting}")
        database.execute("SELECT pg_reload_conf()")
        until(lambda: database.execute("SHOW ssl").fetchone() == ("on",))
    yield cluster
    cluster.run("pg_ctl", "stop", "-D", "{home}/data", "-m", "immediate")


def test_a_source_checks_its_servers_certificate_as_its_url_says(acme, host, monkeypatch):
    def trouble_with(query):
        save_source(actor=acme.operator, name="memory", new=False, url=f"{host.url('supportdesk')}?{query}")
        return check_source(actor=acme.operator, name="memory").error

    save_source(actor=acme.operator, name="memory", new=True, url=host.url("supportdesk"))
    assert trouble_with(f"sslmode=verify-full&sslrootcert={host.authority}") == ""
    for query in ("sslrootcert=system", "sslmode=verify-full"):
        assert "certificate verify failed" in trouble_with(query)
    with pytest.raises(Refusal, match="must be verify-full"):
        trouble_with("sslrootcert=system&sslmode=require")
    monkeypatch.setenv("SSL_CERT_FILE", str(host.authority))
    assert trouble_with("sslrootcert=system") == ""

    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **options: [(0, 0, 0, "", ("93.184.216.34", 0))])
    admin = Actor.member(acme.admin.user.memberships.get())
    with pytest.raises(Refusal, match="Only an operator can name a file"):
        save_source(actor=admin, name="other", new=True, url="postgresql://db.example/n8n?sslrootcert=/etc/passwd")


def test_a_source_on_a_public_host_is_checked_unless_its_url_says_otherwise(acme, host, monkeypatch):
    monkeypatch.setattr("conversations.sources.postgres.is_public", lambda address: True)
    save_source(actor=acme.operator, name="unsaid", new=True, url=host.url("supportdesk"))
    trouble = check_source(actor=acme.operator, name="unsaid").error
    assert "certificate verify failed" in trouble
    assert "sslmode=require" in trouble
    monkeypatch.setenv("SSL_CERT_FILE", str(host.authority))
    assert check_source(actor=acme.operator, name="unsaid").error == ""
    monkeypatch.delenv("SSL_CERT_FILE")
    save_source(actor=acme.operator, name="unsaid", new=False, url=f"{host.url('supportdesk')}?sslmode=require")
    assert check_source(actor=acme.operator, name="unsaid").error == ""


def test_an_unreadable_home_costs_no_tls(host, tmp_path):
    """Root may read any folder, so a link to itself stands for one that systemd hides."""
    (tmp_path / "home").symlink_to("home")
    script = "from django.db import connection as c; c.ensure_connection(); print(c.connection.pgconn.ssl_in_use)"
    with Installation(tmp_path, HOME=str(tmp_path / "home"), DATABASE_URL=host.url("supportdesk")) as desk:
        said = subprocess.run(
            [sys.executable, "-c", script],
            env=desk.env | {"DJANGO_SETTINGS_MODULE": "supportdesk.settings"},
            capture_output=True,
            text=True,
        )
    assert said.stdout == "True\n", said.stderr


def test_a_python_with_no_authorities_of_its_own_gets_certifis(monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "none"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "none"))
    assert ssl.create_default_context().get_ca_certs() == []
    assert tls.__wrapped__().get_ca_certs()


def test_provisioning_through_a_pooler_that_renames_users_and_refuses_hashed_passwords(acme, host):
    with Pooler(managed_database(host.url("postgres"))) as pooler:
        said = command("source provision --tenant acme pooled", pooler.url)
        made = dict(line.split("=", 1) for line in said.splitlines())
        assert made["user"] == "n8n_acme_pooled.project"
        with psycopg.connect(made["url"]) as n8n:
            [row] = chat("Hello")
            n8n.execute("INSERT INTO n8n_chat_histories (session_id, message) VALUES ('s', %s)", [json.dumps(row)])
        command("source sync --tenant acme")
    assert Session.objects.get().turn_count == 1


@pytest.mark.long
def test_a_backup_goes_from_one_managed_database_to_another(host, tmp_path):
    first, second = (managed_database(host.url("postgres")) for _ in range(2))
    file = str(tmp_path / "desk.zip")
    with Installation(tmp_path, DATABASE_URL=first) as desk:
        desk.run("tenant", "add", "acme")
        url = desk.run("source", "provision", "--tenant=acme").rpartition("url=")[2]
        with psycopg.connect(url) as n8n:
            n8n.execute("CREATE TABLE second (id serial); INSERT INTO second DEFAULT VALUES")
            n8n.execute("INSERT INTO n8n_chat_histories (session_id, message) VALUES ('s', '{}')")
        made = desk.attempt("backup", file)
        assert "left out: n8n_acme_memory.second" in made.stderr
    with Installation(tmp_path, DATABASE_URL=second) as desk:
        desk.run("erasures", "list")  # Any command makes the empty tables.
        desk.run("restore", file)
        assert desk.run("audit", "verify") == "The trail is intact."
    with psycopg.connect(second) as database:
        assert database.execute("SELECT session_id FROM n8n_acme_memory.n8n_chat_histories").fetchall() == [("s",)]


def test_an_idle_redis_costs_one_command_a_session_and_is_asked_seldom(lists):
    def commands():
        return lists.client.info("stats")["total_commands_processed"]

    for number in range(100):
        lists.write(f"s{number}", chat("Hello", "Hi"))
    lists.sync()
    Session.objects.update(last_at=timezone.now() - timedelta(hours=1))
    before = commands()
    source = lists.sync(afresh=False)
    assert commands() - before < 110
    assert source.due_at > timezone.now() + timedelta(minutes=5)
    lists.client.flushdb()
    lists.write("brief", chat("Hello", "Hi"))
    lists.client.expire("brief", 120)
    lists.sync()
    Session.objects.update(last_at=timezone.now() - timedelta(hours=1))
    assert lists.sync(afresh=False).due_at < timezone.now() + timedelta(minutes=1)


def test_a_list_that_an_acl_forbids_stops_no_sync_and_only_its_own_erasure(acme, lists, redis_url):
    for name in ("c-1", "c-2"):
        acme.says(ticket=name, customer={"id": name})
    for name in ("c-1", "c-2", "other"):
        lists.write(name, chat("Hello", "Hi"))
    lists.client.execute_command("ACL", "SETUSER", "narrow", "reset", "on", ">x", "~c-1", "+@all")
    save_source(actor=acme.operator, name="redis", new=False, url=redis_url.replace(":s3cret", "narrow:x"))
    assert lists.sync().error == ""
    assert lists.texts("c-1") == ["Hello", "Hi"]
    assert "Done" in command("erase --tenant acme --yes --customer c-1")
    assert "outstanding" in command("erase --tenant acme --yes --customer c-2").lower()
    assert lists.sessions() == {"c-2", "other"}


def test_a_vector_table_may_begin_with_a_knowledge_base(acme, table):
    vectors = table.table.replace("n8n_chat_histories", "vectors")
    table.sql(f"""
        CREATE TABLE {vectors} AS SELECT '{{"source": "manual"}}'::jsonb AS metadata FROM generate_series(1, 1500);
        INSERT INTO {vectors} VALUES ('{{"buyer": "c-1"}}')
    """)
    url = database_url()
    command(f"source add vectors {url} --tenant acme --kind pgvector --table {vectors} --metadata-key buyer")
    for name in ("c-1", "c-2"):
        acme.says(ticket=name, customer={"id": name})
        assert "Done" in command("erase --tenant acme --yes --customer", name)
    assert table.sql(f"SELECT count(*) FROM {vectors}").fetchone() == (1500,)


def test_a_rotated_secret_signs_beside_the_old_one_until_the_overlap_ends(acme, hook):
    def accepted_by(*secrets):
        acme.says(f"Message {len(hook.requests)}")
        work()
        request = hook.requests[-1]
        for secret in secrets:
            Webhook(secret).verify(request.body, dict(request.headers))
        return True

    first = save_endpoint(actor=acme.operator, name="events", new=True, url=hook.url)
    second = command("endpoint rotate events --tenant acme").strip()
    assert accepted_by(first, second)
    assert accepted_by(first, second, command("endpoint rotate events --tenant acme").strip())
    assert accepted_by(command("endpoint rotate events --tenant acme --overlap-hours 0").strip())
    with pytest.raises(WebhookVerificationError):
        accepted_by(second)
    with pytest.raises(Refusal, match="no signing secret"):
        command("channel rotate email --tenant acme")


def test_an_endpoint_that_is_gone_is_paused_and_the_home_page_says_so(acme, events):
    events.usual = (410, {}, {})
    for ticket in ("T-1", "T-2"):
        acme.says(ticket=ticket)
        work(minutes=1)
    assert len(events.requests) == 1
    assert "410 Gone, so it is paused" in acme.lead.open("/admin/").text
    command("endpoint resume events --tenant acme")
    assert "410 Gone" not in acme.lead.open("/admin/").text
    events.usual = (200, {}, {})
    work(minutes=1)
    assert sorted(each["data"]["ticketId"] for each in events.events()[1:]) == ["T-1", "T-2"]


def test_the_doctor_refuses_an_issuer_that_stands_for_every_microsoft_tenant(acme, settings, hook):
    hook.usual = (200, {"issuer": "https://login.example/{tenantid}/v2.0"}, {})
    settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [{"settings": {"server_url": hook.url}}]}}
    assert [each.fix for each in examine() if each.about == "single sign-on" and "YOUR-TENANT-ID" in each.fix]


def test_a_database_that_takes_no_writes_is_not_ready(acme, client):
    views._trouble_at.cache_clear()
    with transaction.atomic():
        connection.cursor().execute("SET LOCAL transaction_read_only = on")
        assert client.get("/healthz").status_code == 200
        answer = client.get("/readyz", headers={"Host": "10.0.0.5"})
        with pytest.raises(Refusal, match="disk"):
            command("doctor")
        transaction.set_rollback(True)
    views._trouble_at.cache_clear()
    assert answer.status_code == 503
    assert "read-only" in answer.json()["detail"]


@pytest.mark.long
def test_serve_follows_the_embedded_database_to_another_port_and_a_worker_waits_for_it(tmp_path):
    with Installation(tmp_path).migrated() as desk, socket.socket() as squatter:
        token = desk.set_up()
        desk.serve()
        old_port = int((tmp_path / "data/postgres.port").read_text())
        squatter.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        with (tmp_path / "data/postgres.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            os.kill(desk.postmaster, signal.SIGINT)
            until(lambda: not desk.postmaster)
            squatter.bind(("127.0.0.1", old_port))
            squatter.listen()
            port = free_port()
            (tmp_path / "data/postgres.port").write_text(str(port))
            worker = desk.start("worker", DATABASE_URL=desk.database_url)
            until(lambda: "waiting for the database" in worker.log.read_text())
        until(lambda: desk.call("/api/v1/tickets", token=token)[0] == 200)
        with psycopg.connect(desk.database_url, autocommit=True) as database:
            until(lambda: database.execute("SELECT FROM procrastinate_workers").rowcount >= 2)
        assert worker.poll() is None
