"""What the benchmarks share: a real installation with fsync on, and ways to time things."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psycopg

from benchmarks.client import Client
from supportdesk.ops import embedded
from tests.support.installation import PASSWORD, Installation, children_of, until


@contextmanager
def installation(folder: str | None = None) -> Iterator[Installation]:
    """Its database stays up throughout, and this process uses it too. A named `folder` is kept."""
    with tempfile.TemporaryDirectory(prefix="supportdesk-") as scratch:
        desk = Installation(folder or scratch)
        os.environ.pop("DATABASE_URL", None)
        os.environ |= {
            "SUPPORTDESK_DATA_DIR": desk.env["SUPPORTDESK_DATA_DIR"],
            "DJANGO_SETTINGS_MODULE": "supportdesk.settings",
        }
        with embedded.database() as os.environ["DATABASE_URL"], desk:
            if not desk.attempt("tenant", "add", "acme").returncode:
                desk.run(
                    "user",
                    "add",
                    "lead@acme.example",
                    "--tenant=acme",
                    "--role=admin",
                    "--password-stdin",
                    stdin=PASSWORD,
                )
            yield desk


def measured(desk: Installation, *command: str) -> tuple[float, int]:
    """Runs a command, and returns its seconds and its peak memory in MB."""
    began = time.perf_counter()
    # A child's peak starts from its parent's, so a small process goes between.
    between = (
        "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); print(r.getrusage(-1).ru_maxrss)"
    )
    output = subprocess.check_output([sys.executable, "-c", between, *desk.command, *command], env=desk.env)
    return time.perf_counter() - began, int(output.split()[-1]) // 1024


def customer_count(tickets: int) -> int:
    """One for about every three, in whole thousands so that each customer's tickets fall to one tenant."""
    return max(1, tickets // 3000) * 1000


def family(pid: int) -> list[int]:
    """A process and all below it."""
    with suppress(OSError):  # It has just ended.
        return [pid, *(each for child in children_of(pid) for each in family(child))]
    return []


def _stat(pid: int) -> list[str]:
    """From its third field on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def _processor_ms(pids: Iterable[int]) -> float:
    ticks = 0
    for each in (member for pid in pids for member in family(pid)):
        with suppress(OSError):
            ticks += sum(map(int, _stat(each)[11:15]))
    return ticks * 1000 / os.sysconf("SC_CLK_TCK")


def timed(work: Callable[[], object], times: int) -> list[float]:
    samples = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        samples.append(1000 * (time.perf_counter() - began))
    return samples


def p95(samples: list[float]) -> float:
    return statistics.quantiles(samples, n=20, method="inclusive")[-1]


def spread(milliseconds: list[float]) -> str:
    return f"median {statistics.median(milliseconds):.0f} ms, p95 {p95(milliseconds):.0f} ms"


def tell(step: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {step}", file=sys.stderr, flush=True)


def row(*cells: object, heading: bool = False) -> None:
    """Of a Markdown table."""
    line = f"| {' | '.join(map(str, cells))} |"
    print(f"\n{line}\n|---{'|--:' * (len(cells) - 1)}|" if heading else line, flush=True)


@dataclass
class Bench:
    """Both servers, running on their loaded databases."""

    desk: Installation
    tickets: int
    ours: Client
    peer: Client
    server: subprocess.Popen
    peer_server: subprocess.Popen

    @contextmanager
    def costing(self, count: int, *programs: subprocess.Popen) -> Iterator[list[float]]:
        """Fills the list with the processor's ms for each of `count` things: in these programs, and in PostgreSQL."""
        with psycopg.connect(self.desk.database_url) as database:
            postmaster = int(_stat(database.info.backend_pid)[1])
        groups = ([each.pid for each in programs], [postmaster])
        costs = []
        before = list(map(_processor_ms, groups))
        yield costs
        self.settle()
        costs += [(_processor_ms(group) - was) / count for group, was in zip(groups, before, strict=True)]

    def settle(self) -> None:
        """Wait until our worker has sealed and summed what was written, so that the peer's turn is its own."""
        behind = """
            SELECT FROM audit_auditevent WHERE seal IS NULL UNION ALL
            SELECT FROM audit_seal LEFT JOIN reports_scored USING (tenant_id) WHERE number > coalesce(seal, 0) LIMIT 1
        """
        with psycopg.connect(self.desk.database_url, autocommit=True) as database:
            until(lambda: not database.execute(behind).rowcount, 600)
