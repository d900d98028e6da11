"""Tickets, proposals and reviews a second, in rounds that alternate with the peer's."""

import json
import random
import statistics
import time
from collections.abc import Iterator

from benchmarks.client import Client
from benchmarks.corpus import texts
from benchmarks.rig import Bench, customer_count, row, tell

ROUNDS = 5
OURS = 1500
THEIRS = 400
TEAMS = ("billing", "shipping", "legal", "sales", "repairs")
AGENT = {"name": "drafter", "version": "12", "model": "model-1", "promptTokens": 900, "completionTokens": 60}


def _tickets(names: list[str], loaded: int) -> Iterator[dict]:
    """Every other one is from a known customer, whose earlier tickets go into its snapshot."""
    for n, name in enumerate(names):
        known = 10 * random.randrange(customer_count(loaded) // 10) + 5
        customer = {"email": f"c{known if n % 2 else name}@example.com", "name": "Dana Lee"}
        message = {"id": "m-1", "body": random.choice(texts())}
        about = {"ticketId": name, "subject": f"Question {name}", "team": random.choice(TEAMS)}
        yield about | {"customer": customer, "message": message}


def new_tickets(client: Client, names: list[str], loaded: int) -> Iterator[bytes]:
    for ticket in _tickets(names, loaded):
        yield client.request("/api/v1/tickets", ticket)


def proposals(client: Client, names: list[str]) -> Iterator[bytes]:
    for name in names:
        draft = {"ticketId": name, "ticketVersion": 1, "body": random.choice(texts()), "agent": AGENT}
        yield client.request("/api/v1/proposals", draft)


def reviews(client: Client, names: list[str], loaded: int) -> Iterator[bytes]:
    for ticket in _tickets(names, loaded):
        yield client.request("/api/v1/reviews", ticket | {"body": random.choice(texts()), "agent": AGENT})


def fresh_names(count: int) -> list[str]:
    return [f"{time.time_ns():x}-{n}" for n in range(count)]


def _round(bench: Bench, share: float) -> Iterator[list[float]]:
    """For each of five floods: its rate, and what a request cost."""
    ours = bench.ours
    peer = bench.peer
    names = fresh_names(int(OURS * share))
    theirs = [(random.randint(1, bench.tickets), random.choice(texts())) for _ in range(int(THEIRS * share))]
    tickets = (
        {"queue": 1, "priority": 3, "title": "Help", "description": text, "submitter_email": f"c{n}@example.com"}
        for n, text in theirs
    )
    made: list[bytes] = []  # Each side answers the tickets that it has just taken in.
    follow_ups = (
        {"ticket": json.loads(each)["id"], "title": "Reply", "comment": random.choice(texts()), "public": False}
        for each in made
    )
    for client, requests in (
        (ours, new_tickets(ours, names, bench.tickets)),
        (peer, (peer.request("/api/tickets/", each) for each in tickets)),
        (ours, proposals(ours, names)),
        (peer, (peer.request("/api/followups/", each) for each in follow_ups)),
        (ours, reviews(ours, fresh_names(len(names)), bench.tickets)),
    ):
        count, server = (len(theirs), bench.peer_server) if client is peer else (len(names), bench.server)
        with bench.costing(count, server) as costs:
            rate, answers = client.flood(requests)
        if client is peer:
            made[:] = answers
        yield [rate, *costs]


def _with_both_of_theirs(floods: list[list[float]]) -> list[list[float]]:
    """The peer takes a ticket and then a follow-up, to store what one review does."""
    ticket, follow_up = floods[1], floods[3]
    rate = 1 / (1 / ticket[0] + 1 / follow_up[0])
    return [*floods, [rate, ticket[1] + follow_up[1], ticket[2] + follow_up[2]]]


def run(bench: Bench) -> None:
    list(_round(bench, 0.2))
    rounds = []
    for number in range(ROUNDS):
        tell(f"Writes, round {number + 1} of {ROUNDS}")
        rounds.append(_with_both_of_theirs(list(_round(bench, 1))))
    medians = [list(map(statistics.median, zip(*floods, strict=True))) for floods in zip(*rounds, strict=True)]
    places = {"A ticket and its snapshot": 0, "A proposal": 2, "A review": 4}
    row("A second, 8 connections", "supportdesk", "django-helpdesk", "Ratio", "Lowest and highest", heading=True)
    for name, place in places.items():
        ratios = sorted(each[place][0] / each[place + 1][0] for each in rounds)
        rates = (f"{medians[place + side][0]:.0f}" for side in (0, 1))
        row(name, *rates, f"{statistics.median(ratios):.1f}x", f"{ratios[0]:.1f} to {ratios[-1]:.1f}")
    row("Processor ms", "Our Python", "Our PostgreSQL", "Its Python", "Its PostgreSQL", heading=True)
    for name, place in places.items():
        row(name, *(f"{cost:.1f}" for side in (0, 1) for cost in medians[place + side][1:]))
