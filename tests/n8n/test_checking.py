"""The drafting workflows' checking step. The model is a mock, so this shows the wiring alone."""

import json

import pytest

from tests.n8n.rig import POLICY

FOUND = {"title": "Against the policy.", "detail": "Ask first.", "quote": "looking into", "serious": True}


def checker_warnings(ticket):
    return [each for each in ticket.draft()["warnings"] if each["code"] == "checker"]


def test_what_the_checker_finds_reaches_the_reviewer(rig, ticket, runtime):
    rig.model.verdict = f"```json\n{json.dumps([FOUND])}\n```"
    ticket.writes("Where is {my} ORD-1?", to=runtime)
    [check] = rig.model.checks
    assert all(each in check.latest for each in (POLICY, "Where is {my} ORD-1?", "We are looking into ORD-1."))
    [warning] = checker_warnings(ticket)
    assert (warning["title"], warning["serious"], warning["start"], warning["end"]) == (FOUND["title"], True, 7, 19)


@pytest.mark.parametrize("verdict", [None, "It looks fine to me."])
def test_a_draft_says_that_it_went_unchecked(rig, ticket, runtime, verdict):
    rig.model.verdict = verdict
    ticket.writes("Where is ORD-2?", to=runtime)
    assert [each["title"] for each in checker_warnings(ticket)] == ["This draft went unchecked."]


def test_the_step_can_be_switched_off(rig, new_ticket):
    def switch_off(node):
        for each in node["parameters"].get("assignments", {}).get("assignments", []):
            if each["name"] == "checkDrafts":
                each["value"] = False

    ticket = new_ticket(rig.company("unchecked", drafts_with="draft", edit=switch_off))
    ticket.writes("Where is ORD-3?")
    assert (rig.model.checks, checker_warnings(ticket)) == ([], [])
