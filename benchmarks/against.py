"""Writes a second in this checkout and in another, in rounds that take turns: `python -m benchmarks.against FOLDER`.

Each has an empty installation of its own. It shows what a change costs, since both meet the same machine.
"""

import statistics
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.client import Client
from benchmarks.rig import row, tell
from benchmarks.writes import fresh_names, new_tickets, proposals
from tests.support.installation import Installation

ROUNDS = 5
CALLS = 1000
# As `new_tickets` counts them, this many tickets have a thousand customers.
LOADED = 3000


def _client(stack: ExitStack, checkout: Path) -> Client:
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="supportdesk-"))
    desk = stack.enter_context(Installation(folder, PYTHONPATH=str(checkout)))
    desk.serve("--workers=2", "--no-worker")
    return Client(desk.port, {"Authorization": f"Bearer {desk.set_up()}"})


def _rates(client: Client) -> tuple[float, float]:
    names = fresh_names(CALLS)
    tickets_a_second, _ = client.flood(new_tickets(client, names, LOADED))
    proposals_a_second, _ = client.flood(proposals(client, names))
    return tickets_a_second, proposals_a_second


def main() -> None:
    with ExitStack() as stack:
        clients = [_client(stack, checkout.resolve()) for checkout in (Path(__file__).parents[1], Path(sys.argv[1]))]
        rounds = []
        for number in range(ROUNDS + 1):
            tell(f"Round {number} of {ROUNDS}" if number else "Warming up")
            rounds.append([_rates(client) for client in clients])
    row("A second", "This checkout", "The other", "Ratio", heading=True)
    for place, name in enumerate(("A ticket and its snapshot", "A proposal")):
        ours = [each[0][place] for each in rounds[1:]]
        theirs = [each[1][place] for each in rounds[1:]]
        ratio = statistics.median(one / other for one, other in zip(ours, theirs, strict=True))
        row(name, f"{statistics.median(ours):.0f}", f"{statistics.median(theirs):.0f}", f"{ratio:.2f}")


if __name__ == "__main__":
    main()
