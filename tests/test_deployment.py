"""Behind a real nginx, and as several servers and workers with a real PgBouncer."""

import itertools
import os
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_network
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
import requests
import trustme

from supportdesk.ops.embedded import free_port
from tests.support.installation import PASSWORD, Installation, children_of, listens, program, until
from tests.torture.client import Client

DEPLOY = Path(__file__).parent.parent / "deploy"


def once_listening(process, port):
    until(lambda: listens(port) or process.poll() is not None)
    assert process.poll() is None, process.log.read_text()
    return process


def start_nginx(desk, port):
    """The shipped file, with only its addresses and certificate replaced."""
    authority, folder = trustme.CA(), desk.folder
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "both.pem")
    site = (DEPLOY / "nginx.conf").read_text()
    site = site.replace(":8000;", f":{desk.port};").replace("listen 443 ", f"listen 127.0.0.1:{port} ")
    for ending in ("pem", "key"):
        site = site.replace(f"/etc/ssl/desk.example.com.{ending}", str(folder / "both.pem"))
    scratch = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    main = f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}} http {{ {scratch}\n{site} }}"
    (folder / "nginx.conf").write_text(main)
    once_listening(desk.start("-e", "stderr", "-c", str(folder / "nginx.conf"), command=[program("nginx")]), port)


@pytest.mark.long
def test_behind_nginx_with_https(tmp_path, smtp, tab):
    url = f"https://127.0.0.1:{(port := free_port())}"
    with Installation(tmp_path, SUPPORTDESK_URL=url, SUPPORTDESK_TRUSTED_PROXIES="127.0.0.1").migrated() as desk:
        start_nginx(desk, port)
        server, token = desk.serve(), desk.set_up()
        desk.run("channel", "add", "email", smtp.url, "--tenant=acme")
        assert "no issues (0 silenced)" in desk.run("check", "--deploy", "--fail-level=WARNING")

        def call(method, path, **options):
            headers = {"Authorization": f"Bearer {token}"} | options.pop("headers", {})
            return requests.request(method, url + path, headers=headers, verify=tmp_path / "ca.pem", **options)

        ticket = {"ticketId": "a/b ü", "customer": {"email": "dana@example.com"}, "message": {"body": "Help"}}
        call("POST", "/api/v1/tickets", json=ticket)
        assert call("GET", "/api/v1/tickets/a%2Fb%20%C3%BC").json()["ticketId"] == "a/b ü"
        proposal = call("POST", "/api/v1/proposals", json={"ticketId": "a/b ü", "ticketVersion": 1, "body": "Hi"})
        page = tab(proposal.json()["reviewUrl"], "reviewer@acme.example", ignore_https_errors=True)
        page.get_by_role("button", name="Approve and next").click()
        until(lambda: smtp.mails)
        assert all(cookie["secure"] for cookie in page.context.cookies() if cookie["name"] != "zone")
        assert "max-age=31536000" in call("GET", "/admin/login/").headers["Strict-Transport-Security"]
        assert call("GET", "/admin/login/", headers={"Host": "evil.example"}).status_code == 400
        assert call("POST", "/api/v1/tickets", data=b" " * 11 * 2**20).json()["code"] == "too_large"
        assert len(request_id := proposal.headers["X-Request-ID"]) == 32  # nginx's own.
        assert request_id in server.log.read_text()
        assert requests.get(f"{desk.url}/admin/", allow_redirects=False).headers["Location"] == f"{url}/admin/"
        server.terminate()
        server.wait()
        assert call("GET", "/admin/join/a-secret-key/").status_code == 502
        assert not any("a-secret-key" in log.read_text() for log in tmp_path.glob("*.log"))


@pytest.mark.parametrize(("peer", "is_believed"), [("10.0.0.7", True), ("::ffff:10.0.0.7", True), ("10.0.1.7", False)])
def test_only_a_trusted_proxy_is_believed(db, client, settings, peer, is_believed):
    settings.TRUSTED_PROXIES, settings.SECURE_SSL_REDIRECT = [ip_network("10.0.0.0/24")], True
    claims = {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "evil.example", "X-Request-ID": "from-the-proxy"}
    answer = client.get("/admin/login/", REMOTE_ADDR=peer, headers=claims)
    assert (answer.status_code == 200) == is_believed
    assert (answer["X-Request-ID"] == "from-the-proxy") == is_believed
    assert "evil" not in answer.get("Location", "")


def start_pgbouncer(desk, direct, port):
    """In transaction mode, with fewer sessions than the servers have threads."""
    parts = urlsplit(direct)
    (desk.folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={parts.hostname} port={parts.port} user={parts.username} password={parts.password}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 4\n"
    )
    user = ["--user=nobody"] if os.geteuid() == 0 else []
    return once_listening(desk.start(*user, "pgbouncer.ini", command=[program("pgbouncer")]), port)


class Balancer:
    """Sends a call to each server in turn, as a load balancer would, so that a client's retry reaches the other."""

    def __init__(self, servers):
        self.servers, self.turn = servers, itertools.count()

    @property
    def port(self):
        return self.servers[next(self.turn) % 2].port

    def call(self, *arguments):
        return self.servers[next(self.turn) % 2].call(*arguments)


def kill_with_children(process):
    children = children_of(process.pid)
    process.kill()
    for pid in children:
        os.kill(pid, signal.SIGKILL)


@pytest.mark.long
def test_two_servers_and_two_workers_lose_nothing_when_one_of_each_is_killed(tmp_path, smtp, migrated_database):
    port, tickets = free_port(), 150
    pooled = urlsplit(migrated_database)._replace(netloc=f"anyone@127.0.0.1:{port}").geturl()
    shared = {"SECRET_KEY": "one for all", "SUPPORTDESK_LEASE_SECONDS": "4", "SUPPORTDESK_STATEMENT_SECONDS": "5"}
    with (
        Installation(tmp_path / "back", DATABASE_URL=migrated_database, **shared) as back,
        Installation(tmp_path / "a", DATABASE_URL=pooled, **shared) as a,
        Installation(tmp_path / "b", DATABASE_URL=pooled, **shared) as b,
        ThreadPoolExecutor(6) as pool,
        psycopg.connect(migrated_database, autocommit=True) as database,
    ):
        pooler = start_pgbouncer(back, migrated_database, port)
        workers = [back.start("worker") for _ in range(2)]  # All four start together, on an empty database.
        servers = list(pool.map(lambda each: each.serve("--no-worker"), [a, b]))
        token = back.set_up()
        back.run("channel", "add", "email", smtp.url, "--tenant=acme")
        client = Client(Balancer([a, b]), token)
        client.log_in("reviewer@acme.example", PASSWORD)
        until(lambda: "2 running" in back.attempt("doctor").stdout)

        def answer(n):
            customer = {"email": f"{n}@example.com"}
            client.api("/tickets", {"ticketId": n, "customer": customer, "message": {"id": 1, "body": "Help"}})
            draft = client.api("/proposals", {"ticketId": n, "ticketVersion": 1, "body": f"Answer {n}"})
            assert client.submit(draft["reviewUrl"], decision="approve", digest=draft["digest"], ticketVersion=2)

        answering = pool.map(answer, range(tickets))
        until(lambda: len(smtp.mails) > tickets / 3)
        kill_with_children(servers[0])
        workers[0].kill()
        list(answering)
        until(lambda: {each["state"] for each in client.deliveries()} <= {"sent", "unknown"})
        states, arrived = {each["ticketId"]: each["state"] for each in client.deliveries()}, Counter(smtp.texts)
        assert len(states) == tickets
        assert set(arrived.values()) == {1}
        assert all(f"Answer {n}" in arrived for n, state in states.items() if state == "sent")
        counts = (
            "SELECT (SELECT count(*) FROM approvals_draft), count(*) FROM tickets_message WHERE author = 'customer'"
        )
        assert database.execute(counts).fetchone() == (tickets, tickets)
        until(lambda: not database.execute("SELECT FROM audit_auditevent WHERE seal IS NULL").rowcount)
        assert back.run("audit", "verify") == "The trail is intact."

        with database.transaction():
            database.execute("SELECT FROM tickets_ticket FOR UPDATE")
            assert b.call("/api/v1/tickets/1", token=token)[0] == 503  # The statement's timeout.
        pooler.kill()
        pooler.wait()
        status, refusal = b.call("/api/v1/tickets/1", token=token)
        assert status == 503
        assert refusal["code"] == "unavailable"
        assert b.call("/healthz")[0] == 503
        start_pgbouncer(back, migrated_database, port)
        assert b.call("/api/v1/tickets/1", token=token)[0] == 200
