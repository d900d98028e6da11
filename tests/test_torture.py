"""A short run of `make torture`, and proof that its verdict sees each kind of wrong."""

import pytest

from tests.torture import report, rig
from tests.torture.script import Plot, Reply, Standing
from tests.torture.verdict import arrival_of, violations


def test_a_short_run_breaks_no_promise(tmp_path):
    result = rig.run(tmp_path, seed=1, replies=80, seconds=900)
    assert not any(result.violations.values()), report.render(result)
    assert result.kills["worker"] == 3
    assert result.kills["postgresql"] == 1
    assert "sent" in result.states.values()


@pytest.mark.parametrize(
    ("standing", "state", "texts", "broken"),
    [
        (Standing.APPROVED, "sent", ["Hi"], []),
        (Standing.APPROVED, "unknown", ["Hi"], []),
        (Standing.APPROVED, "unknown", [], []),
        (Standing.RACED, "sent", ["Hi"], []),
        (Standing.RACED, "cancelled", [], []),
        (Standing.APPROVED, "sent", ["Hi", "Hi"], ["Arrived twice"]),
        (Standing.STOPPED, "sent", ["Hi"], ["Arrived unapproved, stopped or altered"]),
        (Standing.RACED, "cancelled", ["Hi"], ["Arrived unapproved, stopped or altered"]),
        (Standing.APPROVED, "sent", ["Hi\n"], ["Arrived unapproved, stopped or altered", "Sent, but didn't arrive"]),
        (Standing.APPROVED, "sending", [], ["Approved, but not sent, failed or unknown"]),
        (Standing.APPROVED, "cancelled", [], ["Approved, but not sent, failed or unknown"]),
        (Standing.APPROVED, None, [], ["Approved, but not sent, failed or unknown"]),
        (Standing.APPROVED, "failed", ["Hi"], ["Failed, but arrived"]),
    ],
)
def test_the_verdict(standing, state, texts, broken):
    reply = Reply("T-1", "smtp", "Hi", Plot.APPROVE, standing=standing)
    found = violations([reply], [arrival_of(reply)._replace(text=text) for text in texts], {"T-1": state})
    assert [promise for promise, wronged in found.items() if wronged] == broken
