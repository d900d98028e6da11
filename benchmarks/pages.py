"""Time pages and API calls over HTTP: python -m benchmarks.pages [TICKETS [FOLDER_TO_KEEP_THE_DATA_IN]]"""

import itertools
import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection

import django

from benchmarks.rig import Installation, installation, spread, timed

SAMPLES, WRITES, CONNECTIONS, FACTS = 20, 800, 8, 1000
Call = Callable[..., bytes]


def caller(desk: Installation, headers: dict[str, str]) -> Call:
    def call(path: str, body: dict | None = None) -> bytes:
        connection = HTTPConnection("127.0.0.1", desk.port)
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        response = connection.getresponse()
        content = response.read()
        assert response.status < 300, (path, response.status, content[:200])
        return content

    return call


def reads(tickets: int) -> dict[str, str]:
    from approvals.models import Draft
    from benchmarks.history import word

    draft, old = Draft.objects.filter(state="pending").latest("created_at"), tickets // 2
    words = {
        "a common word": word(1),
        "a rare word": word(40_000),
        "an absent word": "zebra",
        "an order number": "17731",
    }
    return {
        "Home": "/admin/",
        "Review queue": "/admin/queues/review/",
        "Review screen": draft.get_absolute_url(),
        "Ticket page": f"/admin/tickets/{old}/",
        "Ticket list": "/admin/tickets/",
        "Ticket list, by team and status": "/admin/tickets/?team=3&status=closed",
        "Ticket list, page 200": "/admin/tickets/?p=200",
        "Ticket list, an email": "/admin/tickets/?q=c77@example.com",
        "Ticket list, an absent word": "/admin/tickets/?q=zebra",
        "Customers, an absent name": "/admin/customers/?q=zebra",
        "Deliveries": "/admin/deliveries/",
        "Deliveries, only unknown": "/admin/deliveries/?state=unknown",
        "Timeline": "/admin/customers/77/timeline/",
        **{f"Search, {name}": f"/admin/search/?q={typed}" for name, typed in words.items()},
        "Quality": "/admin/quality/",
        "Quality, the drafts behind a figure": "/admin/quality/drafts/?is.agentVersion=6&of=rejected",
        "GET /reports/quality": "/api/v1/reports/quality",
        "GET /tickets/{id}": f"/api/v1/tickets/T-{old}",
        "GET /deliveries": "/api/v1/deliveries",
    }


def time_writes(call: Call) -> None:
    run = time.time_ns()
    bodies = {
        "tickets": lambda n: {
            "customer": {"email": f"{run}-{n}@example.com"},
            "message": {"body": f"Where is order {n}?"},
        },
        "proposals": lambda n: {"ticketVersion": 1, "body": f"Order {n} left our warehouse this morning."},
    }
    for path, body in bodies.items():
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            work = partial(
                pool.map,
                partial(call, f"/api/v1/{path}"),
                ({"ticketId": f"{run}-{n}"} | body(n) for n in range(WRITES)),
            )
            [milliseconds] = timed(lambda work=work: list(work()), 1)
        print(f"| POST /{path}, {CONNECTIONS} connections | {1000 * WRITES / milliseconds:.0f} a second |", flush=True)


def time_recall(desk: Installation, call: Call) -> None:
    desk.run("tenant", "set", "acme", "facts=on")
    for n in range(FACTS):
        call("/api/v1/tickets/T-5/facts", {"text": f"Bought a grinder in order {n}"})
    questions = (f"/api/v1/tickets/T-5/facts?q=What+did+they+buy+in+week+{n}" for n in itertools.count())
    samples = timed(lambda: call(next(questions)), 3 * SAMPLES)[SAMPLES:]
    print(f"| Recall among {FACTS:,} facts | {spread(samples)} |")


def main(tickets: int, folder: str | None) -> None:
    with installation(folder) as desk:
        django.setup()
        from django.test import Client

        from benchmarks.history import load
        from supportdesk.core.tenants.models import User
        from tickets.models import Ticket

        if not Ticket.objects.exists():
            load(tickets)
        (browser := Client()).force_login(User.objects.get())
        token = desk.run("token", "add", "bench", "--tenant=acme", "--scope=draft", "--scope=audit")
        call = caller(
            desk, {"Authorization": f"Bearer {token}", "Cookie": browser.cookies.output(attrs=[], header="").strip()}
        )
        desk.serve("--workers=2")
        for name, path in reads(tickets).items():
            print(f"| {name} | {spread(timed(partial(call, path), SAMPLES + 6)[6:])} |", flush=True)
        time_writes(call)
        time_recall(desk, call)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000, sys.argv[2] if len(sys.argv) > 2 else None)
