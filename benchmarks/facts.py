"""Recall among one customer's facts, by a new question each time: python -m benchmarks.facts"""

from itertools import count

from benchmarks.client import Client
from benchmarks.rig import installation, spread, timed

FACTS = 1000
WARM_UP = 20
SAMPLES = 40


def main() -> None:
    with installation() as desk:
        desk.run("tenant", "set", "acme", "facts=on")
        client = Client(desk.port, {"Authorization": f"Bearer {desk.run('token', 'add', 'n8n', '--tenant=acme')}"})
        desk.serve()
        client.call("/api/v1/tickets", {"ticketId": "T-5", "customer": {"id": "c-1"}, "message": {"body": "Hello"}})
        for n in range(FACTS):
            client.call("/api/v1/tickets/T-5/facts", {"text": f"Bought a grinder in order {n}"})
        questions = (f"/api/v1/tickets/T-5/facts?q=What+did+they+buy+in+week+{n}" for n in count())
        samples = timed(lambda: client.call(next(questions)), WARM_UP + SAMPLES)[WARM_UP:]
        print(f"Recall among {FACTS:,} facts: {spread(samples)}")


if __name__ == "__main__":
    main()
