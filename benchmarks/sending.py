"""From approval to a mail server on loopback: how many a second, and how soon after the hold."""

import json
import re
import socketserver
import subprocess
import threading
import time

from benchmarks import writes
from benchmarks.rig import Bench, row, spread, tell
from tests.support.installation import until

BACKLOG = 1500
SINGLES = 20
HOLD = 1


class Sink(socketserver.ThreadingTCPServer):
    """Takes every mail, and notes when. It does no more, since it shares the processor with the sender."""

    daemon_threads = True

    def __init__(self) -> None:
        self.arrivals: list[float] = []
        super().__init__(("127.0.0.1", 0), Talk)


class Talk(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.wfile.write(b"220 sink\r\n")
        while (command := self.rfile.readline()[:4].upper()) not in (b"", b"QUIT"):
            if command == b"DATA":
                self.wfile.write(b"354 go on\r\n")
                while self.rfile.readline() not in (b".\r\n", b""):
                    pass
                self.server.arrivals.append(time.perf_counter())
            self.wfile.write(b"250 ok\r\n")
        self.wfile.write(b"221 bye\r\n")


def _approvals(bench: Bench, count: int) -> list[bytes]:
    client = bench.ours
    names = writes.fresh_names(count)
    client.flood(writes.new_tickets(client, names, bench.tickets))
    form = {"decision": "approve", "acknowledge": "on", "ticketVersion": 2}
    return [
        client.request(re.sub("^http://[^/]+", "", draft["reviewUrl"]), form=form | {"digest": draft["digest"]})
        for draft in map(json.loads, client.flood(writes.proposals(client, names))[1])
    ]


def run(bench: Bench) -> None:
    desk = bench.desk
    with Sink() as sink:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        url = f"smtp://127.0.0.1:{sink.server_address[1]}"
        desk.attempt("channel", "add", "email", url, "--tenant=acme")
        desk.run("channel", "set", "email", "--url", url, "--tenant=acme")
        desk.run("tenant", "set", "acme", f"hold_seconds={HOLD}", "paused=off")
        row("Sending", "Measured", heading=True)
        row("From the end of the hold to the mail server", _delays(bench, sink))
        for workers in (1, 2, 3):
            tell(f"Approving {BACKLOG:,} replies")
            more = [desk.start("worker") for _ in range(workers - 1)]
            row(f"A backlog of {BACKLOG:,}, workers: {workers}", _backlog(bench, sink, more))
            for each in more:
                each.terminate()
        sink.shutdown()


def _delays(bench: Bench, sink: Sink) -> str:
    delays = []
    for approval in _approvals(bench, SINGLES):
        before = len(sink.arrivals)
        began = time.perf_counter()
        bench.ours.flood([approval])
        until(lambda before=before: len(sink.arrivals) > before)
        delays.append(1000 * (sink.arrivals[-1] - began - HOLD))
    return spread(delays)


def _backlog(bench: Bench, sink: Sink, more_workers: list[subprocess.Popen]) -> str:
    bench.desk.run("tenant", "set", "acme", "paused=on")
    bench.ours.flood(_approvals(bench, BACKLOG))
    bench.settle()
    sink.arrivals.clear()
    with bench.costing(BACKLOG, bench.server, *more_workers) as costs:
        bench.desk.run("tenant", "set", "acme", "paused=off")
        until(lambda: len(sink.arrivals) >= BACKLOG, 600)
    rate = (len(sink.arrivals) - 1) / (sink.arrivals[-1] - sink.arrivals[0])
    return f"{rate:.0f} a second; each {costs[0]:.1f} ms of Python, {costs[1]:.1f} of PostgreSQL"
