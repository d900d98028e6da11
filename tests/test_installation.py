"""Real processes, each installation with an embedded PostgreSQL of its own."""

import re
import signal
import site
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.cast import PASSWORD
from tests.support.installation import Installation, until
from tests.support.migrated import copy_migrated_folder
from tests.support.receivers import STALL

ROOT = Path(__file__).parent.parent


@pytest.fixture
def from_wheel(tmp_path):
    """The command of a wheel installed outside the checkout. It borrows only its dependencies from this one."""
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    install = ["--python", venv / "bin/python", "install", "-q", "--no-deps", "--no-index", *tmp_path.glob("*.whl")]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    next(venv.glob("lib/*/site-packages")).joinpath("model_fields.pth").write_text(site.getsitepackages()[0])
    return [str(venv / "bin/supportdesk")]


@pytest.mark.long
def test_the_readmes_main_job_from_a_wheel(tmp_path, from_wheel, smtp, tab):
    with Installation(tmp_path, from_wheel).migrated() as desk:
        server = desk.serve()
        page = tab(re.search(r"http\S+/setup/\S+", server.log.read_text())[0])
        for label, text in (
            ("tenant_name", "Acme"),
            ("email", "boss@acme.example"),
            ("password", PASSWORD),
            ("again", PASSWORD),
        ):
            page.locator(f"input[name={label}]").fill(text)
        page.get_by_role("button", name="Continue").click()
        expect(page.locator(".sidebar")).to_have_css("position", "sticky")
        desk.run("channel", "add", "email", smtp.url, "--tenant", "acme")
        desk.run("tenant", "set", "acme", "hold_seconds=1")
        token = desk.run("token", "add", "n8n", "--tenant", "acme")

        [calls] = re.findall(r"```sh\n(curl.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
        script = calls.replace("http://127.0.0.1:8000", desk.url)
        answers = subprocess.run(["sh", "-ec", script], env=desk.env | {"TOKEN": token}, capture_output=True, text=True)
        page.goto(re.search(r'"reviewUrl": ?"(.*?)"', answers.stdout)[1])
        page.get_by_role("button", name="Approve and next").click()
        until(lambda: desk.call("/api/v1/deliveries?state=sent", token=token)[1]["items"])

        server.terminate()
        assert server.wait(60) == 0
    assert smtp.texts == [re.findall(r'"body": "(.*?)"', calls)[-1]]
    assert desk.postmaster is None


@pytest.mark.long
def test_commands_may_start_together_on_an_empty_folder(tmp_path):
    """The job queue's migrations build an index concurrently, which waits for anyone who holds a snapshot."""
    desk = Installation(tmp_path, PGOPTIONS=r"-c default_transaction_isolation=repeatable\ read -c lock_timeout=60s")
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda slug: desk.run("tenant", "add", slug), "ab")) == ["a", "b"]
    again = desk.attempt("tenant", "add", "a")
    assert again.returncode == 1
    assert again.stdout == ""
    assert again.stderr == "There is already a tenant called a.\n"
    assert desk.postmaster is None
    assert (tmp_path / "data").stat().st_mode & 0o777 == 0o700


@pytest.mark.long
def test_serve_outlives_postgresql_and_finishes_a_send_on_sigterm(tmp_path, hook, tab):
    hook.answers = [STALL]
    with Installation(tmp_path).migrated() as desk:
        server = desk.serve()
        desk.run("tenant", "add", "acme")
        desk.run("tenant", "set", "acme", "hold_seconds=0")
        desk.run(
            "user", "add", "r@acme.example", "--tenant=acme", "--role=reviewer", "--password-stdin", stdin=PASSWORD
        )
        desk.run("channel", "add", "email", hook.url, "--tenant=acme", "--timeout=120")
        token = desk.run("token", "add", "n8n", "--tenant=acme")
        assert "Can't listen" in desk.attempt("serve", "--port", str(desk.port)).stderr

        old = desk.postmaster
        desk.kill_postgresql()
        chunks = [b'{"ticketId": "private-id", "customer": {"id": 1},', b' "message": {"body": "private words"}}']
        until(lambda: desk.postmaster != old and desk.call("/api/v1/tickets", iter(chunks), token)[0] == 201)
        proposal = desk.call("/api/v1/proposals", {"ticketId": "private-id", "ticketVersion": 1, "body": "Hi"}, token)[
            1
        ]
        tab(proposal["reviewUrl"], "r@acme.example").get_by_role("button", name="Approve and next").click()
        until(lambda: hook.requests)
        server.terminate()
        until(lambda: desk.call("/healthz")[0] == 0)
        hook.released.set()
        assert server.wait(60) == 0
        assert "private" not in server.log.read_text()

        server = desk.serve("--no-worker")
        assert [each["state"] for each in desk.call("/api/v1/deliveries", token=token)[1]["items"]] == ["sent"]
        server.send_signal(signal.SIGKILL)
        until(lambda: desk.call("/healthz")[0] == 0)
        desk.run("tenant", "add", "globex")
    assert len(hook.requests) == 1
    assert desk.postmaster is None


@pytest.mark.long
def test_the_demo_has_its_own_data_and_a_mailbox(tmp_path, tab):
    copy_migrated_folder(tmp_path / "data/demo")
    with Installation(tmp_path) as desk:
        printed = desk.serve(command="demo").log.read_text()
        page = tab(f"{desk.url}/admin/mailbox/", *re.search(r"(lead@example.com) +(\S+)", printed).groups())
        expect(page.get_by_text("Please share the order reference")).to_be_visible()
        until(lambda: page.goto(f"{desk.url}/admin/search/?q=carafe+red") and page.locator("mark").count())
        page.goto(f"{desk.url}/admin/quality/")
        expect(page.get_by_text("drafter v13 is better").first).to_be_visible()
        deliveries = desk.call("/api/v1/deliveries", token=re.search(r"TOKEN=(\S+)", printed)[1])[1]["items"]
        assert {each["state"] for each in deliveries} == {"sent", "failed", "unknown", "bounced", "held", "cancelled"}
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["demo"]
