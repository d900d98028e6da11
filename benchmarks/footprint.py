"""Peak memory: of a web process after all the rest, and of an export and a purge of the usual size and ten times it."""

import re
from pathlib import Path

from django.db import connection

from benchmarks.rig import Bench, family, measured, row

USUAL_TICKETS_OF_A_CUSTOMER = 100
USUAL_PURGE = 3000


def _peaks_below(pid: int) -> list[int]:
    processes = (Path(f"/proc/{each}") for each in family(pid))
    web = (each for each in processes if b"spawn_main" in (each / "cmdline").read_bytes())
    return [int(re.search(r"VmHWM:\s+(\d+)", (each / "status").read_text())[1]) // 1024 for each in web]


def run(bench: Bench) -> None:
    desk = bench.desk
    cursor = connection.cursor()
    row("Peak memory", "MB", "Seconds", heading=True)
    bench.ours.call("/admin/t/small-2/deliveries/?format=csv")
    row("The largest web process", max(_peaks_below(bench.server.pid)), "")
    bench.server.terminate()  # Or its worker would do the purge.
    bench.server.wait()
    for times in (1, 10):
        tickets = times * USUAL_TICKETS_OF_A_CUSTOMER
        newest = "SELECT id FROM tickets_ticket WHERE tenant_id = 1 AND status = 'sent' ORDER BY id DESC LIMIT %s"
        cursor.execute(f"UPDATE tickets_ticket SET customer_id = 2 WHERE id IN ({newest})", [tickets])
        options = ("--tenant=acme", "--customer=c2@example.com", f"--output={desk.folder}/record.zip")
        seconds, megabytes = measured(desk, "export", *options)
        row(f"Export of a customer with {tickets:,} tickets", megabytes, f"{seconds:.1f}")
    for times in (1, 10):
        count = min(times * USUAL_PURGE, bench.tickets // 30 * times // 10 + 1)
        last = (
            "SELECT extract(day FROM now() - created_at) FROM tickets_ticket WHERE tenant_id = 1 ORDER BY id OFFSET %s"
        )
        [days] = cursor.execute(f"{last} LIMIT 1", [count]).fetchone()
        [before] = cursor.execute("SELECT count(*) FROM tickets_ticket").fetchone()
        desk.run("tenant", "set", "acme", f"retention_days={days}")
        seconds, megabytes = measured(desk, "purge", "--tenant=acme", "--yes")
        [after] = cursor.execute("SELECT count(*) FROM tickets_ticket").fetchone()
        row(f"Purge of {before - after:,} tickets", megabytes, f"{seconds:.1f}")
    desk.run("tenant", "set", "acme", "retention_days=off")
