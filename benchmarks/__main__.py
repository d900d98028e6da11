"""`make bench`: supportdesk beside django-helpdesk. Progress goes to stderr, and Markdown tables to stdout."""

import argparse
import signal

import django

from benchmarks.client import Client
from benchmarks.peer.server import Peer
from benchmarks.rig import Bench, installation, tell
from tests.support.installation import listens, until

PARTS = ("compare", "pages", "writes", "sending", "memory")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="See docs/performance.md.")
    parser.add_argument("--tickets", type=int, default=1_000_000, help="At least 10000.")
    parser.add_argument("--workers", type=int, default=2, help="Web processes, for each contender.")
    parser.add_argument("--keep", metavar="FOLDER", help="Load the data there once, and use it again next time.")
    parser.add_argument("--part", action="append", choices=PARTS, help="By default, all. `memory` deletes tickets.")
    parser.add_argument("--only", default="", metavar="TEXT", help="Of the pages, those with this in their path.")
    options = parser.parse_args()
    if options.tickets < 10_000:
        parser.error("--tickets must be at least 10000.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped too.

    with installation(options.keep) as desk:
        django.setup()
        from django.test import Client as Browser

        from benchmarks import footprint, history, pages, sending, writes
        from supportdesk.core.tenants.models import User
        from tickets.models import Ticket

        if not Ticket.objects.exists():
            history.load(options.tickets)
        tell("django-helpdesk")
        peer = Peer(desk, options.tickets)
        peer_server = peer.serve(options.workers)
        browser = Browser()
        browser.force_login(User.objects.get())
        token = desk.run("token", "add", "bench", "--tenant=acme", "--scope=draft", "--scope=audit")
        csrf = "x" * 32
        cookie = f"supportdesk={browser.cookies['supportdesk'].value}; csrftoken={csrf}"
        ours = Client(desk.port, {"Authorization": f"Bearer {token}", "Cookie": cookie, "X-CSRFToken": csrf})
        server = desk.serve(f"--workers={options.workers}")
        until(lambda: listens(peer.port))
        bench = Bench(desk, options.tickets, ours, Client(peer.port, peer.headers), server, peer_server)
        runs = (pages.compare, lambda bench: pages.survey(bench, options.only), writes.run, sending.run, footprint.run)
        for part, run in zip(PARTS, runs, strict=True):
            if part in (options.part or PARTS):
                bench.settle()
                run(bench)


if __name__ == "__main__":
    main()
