"""A private PostgreSQL cluster in the data folder, for when DATABASE_URL isn't set.

The first process to need it starts it, and the last to leave stops it.
"""

import fcntl
import os
import pwd
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import psycopg
from psycopg import sql

from supportdesk.core.lib.datadir import data_dir, stored_secret
from supportdesk.core.lib.errors import Refusal
from supportdesk.ops.binaries import server_programs

START_PATIENCE = 60
CONFIG = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
shared_buffers = 256MB
max_wal_size = 2GB
random_page_cost = 1.1
jit = off
# Until a new installation's tables are first analysed, PostgreSQL plans as if they were empty.
autovacuum_naptime = 10s
# Statements and row details hold customers' text.
log_min_error_statement = panic
log_error_verbosity = terse
log_checkpoints = off
"""


@contextmanager
def database() -> Iterator[str]:
    """The URL of the database to use, which stays up for as long as this lasts."""
    url = os.environ.get("DATABASE_URL")
    if url:
        yield url
        return
    cluster = Cluster(data_dir())
    done = threading.Event()
    with (cluster.folder / "postgres.users").open("w") as users:
        with cluster.lock():
            fcntl.flock(users, fcntl.LOCK_SH)
            cluster.start()
        keeper = threading.Thread(target=cluster.keep_up, args=[done], daemon=True)
        keeper.start()
        try:
            yield cluster.url("supportdesk")
        finally:
            done.set()
            keeper.join()
            with cluster.lock(), suppress(BlockingIOError):
                fcntl.flock(users, fcntl.LOCK_UN)
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                cluster.run("pg_ctl", "stop", "-D", "{home}/data", "-m", "fast")
                fcntl.flock(users, fcntl.LOCK_UN)


def create_database(server_url: str, name: str) -> None:
    with psycopg.connect(server_url, autocommit=True, connect_timeout=5) as connection:
        if not connection.execute("SELECT FROM pg_database WHERE datname = %s", [name]).rowcount:
            connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))


def free_port(wanted: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", wanted))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.password = stored_secret("database_password")
        self.folder = folder
        self.home = folder / "postgres"
        self.port_file = folder / "postgres.port"

    @contextmanager
    def lock(self) -> Iterator[None]:
        with (self.folder / "postgres.lock").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    @property
    def port(self) -> int:
        return int(self.port_file.read_text() or 0) if self.port_file.exists() else 0

    def url(self, name: str) -> str:
        return f"postgresql://supportdesk:{self.password}@127.0.0.1:{self.port}/{name}"

    def is_up(self) -> bool:
        if not (self.home / "data/postmaster.pid").exists():  # A copy of this folder may be serving on the port.
            return False
        try:
            psycopg.connect(self.url("postgres"), connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True

    def start(self) -> None:
        if not (self.home / "data").exists():
            self._create()
        deadline = time.monotonic() + START_PATIENCE
        # After a kill -9 the old server's children hold its memory for a moment, and then it replays its log.
        while not self.is_up():
            if time.monotonic() > deadline:
                raise Refusal("database_down", f"The embedded PostgreSQL won't start. See {self.home / 'log'}.")
            if self.run("pg_ctl", "status", "-D", "{home}/data").returncode:
                port = free_port(self.port)
                if port != self.port:
                    self.port_file.write_text(str(port))
                if not self.run(
                    "pg_ctl", "start", "-D", "{home}/data", "-l", "{home}/log", "-o", f"-p {self.port}"
                ).returncode:
                    continue
            time.sleep(0.3)
        create_database(self.url("postgres"), "supportdesk")

    def keep_up(self, done: threading.Event) -> None:
        while not done.wait(2):
            with suppress(Refusal, OSError, psycopg.OperationalError):  # Its disk may be full for a while.
                if not self.is_up():
                    with self.lock():
                        self.start()

    def _create(self) -> None:
        self.home.mkdir(mode=0o700, exist_ok=True)
        shutil.rmtree(self.home / "new", ignore_errors=True)
        password = self.home / "password"
        password.write_text(self.password)
        if self.owner:
            for path in (self.home, password):
                os.chown(path, self.owner.pw_uid, self.owner.pw_gid)
        # Both fold the case of non-ASCII letters. macOS has only the second.
        locale = "en_US.UTF-8" if os.uname().sysname == "Darwin" else "C.UTF-8"
        options = ["-U", "supportdesk", "-A", "scram-sha-256", "-E", "UTF8", f"--locale={locale}"]
        result = self.run("initdb", "-D", "{home}/new", "--pwfile={home}/password", *options)
        password.unlink()
        if result.returncode:
            raise Refusal("database_down", f"The embedded PostgreSQL couldn't be created: {result.stderr.strip()}")
        with (self.home / "new/postgresql.conf").open("a") as config:
            config.write(CONFIG)
        (self.home / "new").rename(self.home / "data")

    @cached_property
    def owner(self) -> pwd.struct_passwd | None:
        """PostgreSQL refuses to run as root, so root runs it as someone else."""
        if os.geteuid() != 0:
            return None
        if (self.home / "data").exists():
            return pwd.getpwuid((self.home / "data").stat().st_uid)
        users = {user.pw_name: user for user in pwd.getpwall()}
        return users.get("postgres") or users["nobody"]

    @cached_property
    def programs(self) -> Path:
        version = self.home / "data/PG_VERSION"
        return server_programs(int(version.read_text()) if version.exists() else None)

    def run(self, program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run one of PostgreSQL's programs, with `{home}` standing for the cluster's folder.

        Root hands that one folder over as an open descriptor, so the folders above it can stay closed.
        """
        descriptor = os.open(self.home, os.O_RDONLY)
        home = f"/proc/self/fd/{descriptor}" if self.owner else str(self.home)
        owner = self.owner
        try:
            return subprocess.run(
                [self.programs / program, *(argument.replace("{home}", home) for argument in arguments)],
                user=owner.pw_uid if owner else None,
                group=owner.pw_gid if owner else None,
                extra_groups=[] if owner else None,
                pass_fds=[descriptor],
                cwd="/",
                env={"PATH": os.defpath, "LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                start_new_session=True,
            )
        finally:
            os.close(descriptor)
