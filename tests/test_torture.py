"""A short run of `make torture`, and proof that its verdict sees each kind of wrong."""

import pytest

from tests.torture import report, rig
from tests.torture.inbox import Letter
from tests.torture.script import Plot, Reply, Standing
from tests.torture.verdict import actions_of, arrival_of, violations, violations_by_actions, violations_by_mail


@pytest.mark.long
def test_a_short_run_breaks_no_promise(tmp_path):
    result = rig.run(tmp_path, seed=1, replies=80, seconds=900)
    assert not any(result.violations.values()), report.render(result)
    assert result.kills["worker"] == 3
    assert result.kills["postgresql"] == 1
    assert result.kills["dovecot"] == 1
    assert result.stored
    assert any(reply.went_unread for reply in result.replies)
    assert "sent" in result.states.values()
    assert "done" in result.action_states.values()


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


@pytest.mark.parametrize(
    ("may_act", "order", "state", "broken"),
    [
        (True, ["action", "reply"], "done", []),
        (True, ["action", "action", "reply"], "done", ["An action ran twice"]),
        (False, ["action", "reply"], "done", ["An action ran unapproved or stopped"]),
        (True, ["reply", "action"], "done", ["A step came before an earlier action was done"]),
        (
            True,
            ["reply"],
            "done",
            ["A step came before an earlier action was done", "An action is done, but didn't run"],
        ),
        (True, ["action", "reply"], "unknown", ["A step came before an earlier action was done"]),
        (True, ["action"], "failed", ["An action failed, but ran"]),
    ],
)
def test_the_verdict_on_actions(may_act, order, state, broken):
    reply = Reply("T-1", "smtp", "Hi", Plot.APPROVE, actions=("act",), may_act=may_act)
    steps = {"action": actions_of(reply)[0], "reply": arrival_of(reply)}
    times = {steps[name]: order.index(name) for name in order}
    ran = [steps["action"]] * order.count("action")
    found = violations_by_actions([reply], ran, times, {}, {steps["action"]: state})
    assert [promise for promise, wronged in found.items() if wronged] == broken


@pytest.mark.parametrize(
    ("files", "broken"),
    [
        ([("a",)], []),
        ([], ["A mail was lost or altered"]),
        ([("a",), ("a",)], ["A mail was stored twice"]),
        ([()], ["A mail was lost or altered", "A mail was stored that never came"]),
    ],
)
def test_the_verdict_on_mail(files, broken):
    letter = Letter("zed@example.com", "Hi", ("a",))
    found = violations_by_mail([letter], [letter._replace(files=each) for each in files])
    assert [promise for promise, wronged in found.items() if wronged] == broken
