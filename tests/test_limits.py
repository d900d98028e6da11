"""A real server under a cap on memory, with clients that send too much, too slowly, or anything at all."""

import random
import re
import resource
import select
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from urllib.request import Request, urlopen

import psycopg
import pytest

from tests.support.cast import everything_stored
from tests.support.installation import Installation, children_of
from tests.support.mails import mail
from tickets.actions import threads

MB = 2**20


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    limits = {"SUPPORTDESK_STATEMENT_SECONDS": "3", "SUPPORTDESK_TRANSFER_SECONDS": "8"}
    with Installation(tmp_path_factory.mktemp("limits"), **limits).migrated() as desk:
        desk.server = desk.serve("--no-worker")
        desk.token = desk.set_up()
        yield desk


def cap_memory(server, headroom):
    """Of each process below the server, on top of what it has now."""
    for pid in children_of(server.pid):
        used = 1024 * int(re.search(r"VmData:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
        resource.prlimit(pid, resource.RLIMIT_DATA, (used + headroom, resource.RLIM_INFINITY))


@pytest.mark.skipif(sys.platform != "linux", reason="The cap needs prlimit.")
@pytest.mark.long
def test_what_is_past_a_limit_is_refused_in_json(desk):
    ticket = {"ticketId": "T-1", "customer": {"id": 1}}
    assert desk.call("/api/v1/tickets", ticket | {"message": {"body": "Hi"}}, desk.token)[0] == 201
    cap_memory(desk.server, 130 * MB)
    try:
        for body, status, named in [
            (b" " * 11 * MB, 413, "10 MB"),
            (iter([b" " * MB] * 90), 413, "10 MB"),
            (b"[" * 9 * MB, 400, "32 levels"),
            (b'{"a":' * 33 + b"1" + b"}" * 33, 400, "32 levels"),
            (b'{"a": [' + b"[]," * 3 * MB + b"[]]}", 413, "20,000 values"),
            (b'{"a": [' + b'"",' * 3 * MB + b'""]}', 413, "20,000 values"),
            (b"{" * 40 + b'"' + b'\\"' * 4 * MB, 400, "32 levels"),
            (ticket | {"ticketId": "x" * 9 * MB}, 422, "1 to 200"),
            (ticket | {"team": "x" * 9 * MB}, 422, "1 to 100"),
        ]:
            answer = desk.call("/api/v1/tickets", body, desk.token)
            assert (answer[0], named in answer[1]["detail"]) == (status, True), answer
        long = ticket | {"message": {"body": "[{a}], " * MB}}
        assert "[Cut here" in desk.call("/api/v1/tickets", long, desk.token)[1]["messages"][-1]["body"]
    finally:
        cap_memory(desk.server, 2**40)


def test_a_thread_has_a_limit(acme, monkeypatch):
    monkeypatch.setattr(threads, "MAX_THREAD", 3)
    for n in range(3):
        acme.says(f"Message {n}")
    before = everything_stored()
    refused = acme.api.post("/tickets", {"ticketId": "T-42", "message": {"body": "One more"}})
    assert refused.status_code == 413
    assert refused.json()["code"] == "thread_too_long"
    assert everything_stored() == before
    assert acme.says("Message 2")["needsReply"]


@pytest.mark.long
def test_slow_clients_starve_nobody_and_are_cut_off(desk):
    head = f"POST /api/v1/tickets HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {desk.token}\r\n"
    beginnings = [head, head + "Content-Length: 99\r\n\r\n{", head + "Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n"]
    with ExitStack() as stack:
        lines = [stack.enter_context(socket.create_connection(("127.0.0.1", desk.port), 60)) for _ in range(150)]
        for number, line in enumerate(lines):
            line.sendall(beginnings[number % 3].encode())
        assert desk.call("/api/v1/deliveries", token=desk.token)[0] == 200
        assert select.select(lines, [], [], 0)[0] == []  # So that was answered while they all still waited.
        assert all(b"too_slow" in line.makefile("rb").read() for line in lines[1:3])


@pytest.mark.long
def test_a_statement_that_waits_too_long_is_a_503(desk):
    ticket = {"ticketId": "T-2", "customer": {"id": 2}}
    desk.call("/api/v1/tickets", ticket, desk.token)
    with psycopg.connect(desk.database_url) as other:
        other.execute("SELECT FROM tickets_ticket FOR UPDATE")
        status, answer = desk.call("/api/v1/tickets", ticket, desk.token)
    assert status == 503
    assert answer["code"] == "unavailable"
    assert desk.call("/api/v1/tickets", ticket, desk.token)[0] == 200


@pytest.mark.long
def test_schemathesis_finds_no_failure_and_no_departure_from_the_schema(desk):
    ticket = {"ticketId": "0", "customer": {"id": 0}, "message": {"body": "0"}}
    key = desk.call("/api/v1/tickets", ticket, desk.token)[1]["conversationKey"]
    draft = desk.call("/api/v1/proposals", {"ticketId": "0", "ticketVersion": 1, "body": "0"}, desk.token)[1]
    known = {"path.ticketId": "0", "body.ticketId": "0", "key": key, "draftId": draft["draftId"], "topic": "default"}
    lines = (f'"{name}" = "{value}"' for name, value in known.items())
    (desk.folder / "schemathesis.toml").write_text("\n".join(["[parameters]", *lines]))
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = [f"--checks={checks}", "--phases=fuzzing", "--max-examples=25", "--seed=1", "--generation-database=none"]
    run = [sys.executable, "-m", "schemathesis.cli", "run", f"{desk.url}/api/v1/openapi.json", *options]
    result = subprocess.run(
        [*run, "-H", f"Authorization: Bearer {desk.token}"], cwd=desk.folder, capture_output=True, text=True
    )
    assert (result.returncode, bool(re.search(r"Tested: 29\b", result.stdout))) == (0, True), result.stdout
    assert not [line for line in desk.server.log.read_text().splitlines() if '"exception"' in line]


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
@pytest.mark.long
def test_eight_mails_at_the_limit_keep_a_web_process_under_500_mb(desk):
    film = random.Random(1).randbytes(25 * MB)
    whole = bytes(mail(Message_ID="", files={"film.mov": ("video/quicktime", film)}))
    with ThreadPoolExecutor(8) as pool:
        mails = (whole.replace(b"zed@", b"zed%d@" % number, 1) for number in range(8))
        answers = list(pool.map(lambda each: desk.call("/api/v1/mail", each, desk.token), mails))
    assert [status for status, _ in answers] == [201] * 8
    url = desk.url + "/api/v1/files/" + answers[0][1]["messages"][0]["attachments"][0]["id"]
    with urlopen(Request(url, headers={"Authorization": f"Bearer {desk.token}"})) as download:
        assert download.read() == film
    statuses = [Path(f"/proc/{pid}/status").read_text() for pid in children_of(desk.server.pid)]
    peak = max(1024 * int(re.search(r"VmHWM:\s+(\d+)", status)[1]) for status in statuses)
    assert peak < 500 * MB
