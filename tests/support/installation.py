"""A real installation: the `supportdesk` command, with a data folder and a PostgreSQL of its own."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from supportdesk.ops.embedded import free_port
from tests.support.migrated import copy_migrated_folder

PASSWORD = "correct horse battery"
SCOPES = ("draft", "deliver", "audit", "manage")


def until(condition, seconds=60):
    """Wait for something that another process does. The limit only keeps a fault from hanging the run."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
    return result


def program(*names):
    """Without it a test skips, except in CI."""
    path = os.environ["PATH"] + ":/usr/sbin"
    if not (found := next(filter(None, (shutil.which(name, path=path) for name in names)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"There is no {names[0]} on PATH.")
    return found


def listens(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def children_of(pid):
    return [child.pid for child in psutil.Process(pid).children()] if psutil.pid_exists(pid) else []


class Installation(ExitStack):
    def __init__(self, folder, command=(sys.executable, "-m", "supportdesk"), **environment):
        super().__init__()
        self.folder, self.command, self.port, self.started = Path(folder), list(command), free_port(), 0
        self.url = f"http://127.0.0.1:{self.port}"
        self.folder.mkdir(exist_ok=True)
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("DATABASE_URL", "DJANGO"))
        }
        self.env = inherited | {"SUPPORTDESK_DATA_DIR": str(self.folder / "data")} | environment

    def migrated(self):
        """Start with the tables in place, which spares a test the migrations."""
        copy_migrated_folder(self.folder / "data")
        return self

    def attempt(self, *arguments, stdin=""):
        return subprocess.run(
            [*self.command, *arguments], env=self.env, cwd=self.folder, input=stdin, capture_output=True, text=True
        )

    def run(self, *arguments, stdin=""):
        result = self.attempt(*arguments, stdin=stdin)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def run_all(self, *commands, stdin=""):
        """Several commands in one process, which spares each its start."""
        script = f"from django.core.management import call_command\nfor each in {commands!r}: call_command(*each)"
        return self.run("shell", "-v0", "-c", script, stdin=stdin)

    def start(self, *arguments, command=None, **environment):
        """A process whose output is in `process.log`, and which is stopped on leaving."""
        self.started += 1
        log = self.folder / f"{self.started}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [*(command or self.command), *arguments],
                env=self.env | environment,
                cwd=self.folder,
                stdout=output,
                stderr=output,
            )
        process.log = log
        self.callback(process.wait, 120)
        self.callback(process.terminate)
        return process

    def serve(self, *options, command="serve"):
        process = self.start(command, "--port", str(self.port), "--workers", "1", *options)
        until(lambda: "is running" in process.log.read_text() or process.poll() is not None, 120)
        assert process.poll() is None, process.log.read_text()
        return process

    def set_up(self, *settings, role="reviewer"):
        """The tenant acme with one member. Returns a token with every scope."""
        said = self.run_all(
            ["tenant", "add", "acme"],
            ["tenant", "set", "acme", "hold_seconds=0", *settings],
            ["user", "add", f"{role}@acme.example", "--tenant=acme", f"--role={role}", "--password-stdin"],
            ["token", "add", "n8n", "--tenant=acme", *(f"--scope={each}" for each in SCOPES)],
            stdin=PASSWORD,
        )
        return said.split()[-1]

    def call(self, path, body=None, token="", method=None):
        """Returns the status and the JSON answer, or 0 where nothing listens."""
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        try:
            with urllib.request.urlopen(request, timeout=60) as answer:
                return answer.status, json.load(answer)
        except urllib.error.HTTPError as refusal:
            with refusal:
                return refusal.status, json.load(refusal)
        except OSError:
            return 0, None

    @property
    def database_url(self):
        password, port = ((self.folder / "data" / name).read_text() for name in ("database_password", "postgres.port"))
        return f"postgresql://supportdesk:{password}@127.0.0.1:{port}/supportdesk"

    @property
    def postmaster(self):
        file = self.folder / "data/postgres/data/postmaster.pid"
        return int(re.match(r"\d*", file.read_text())[0] or 0) if file.exists() else None

    def kill_postgresql(self):
        os.kill(until(lambda: self.postmaster), signal.SIGKILL)
