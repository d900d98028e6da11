"""A closed ticket leaves facts behind, and the agent gets them on that customer's next one."""

import pytest

from tests.n8n.model import helpful
from tests.n8n.rig import Company

FACTS = ["Prefers deliveries in the morning.", "Pays with card 4111 1111 1111 1111.", "Is on the Pro plan."]


@pytest.fixture(scope="module")
def initech(whole_rig):
    return Company(whole_rig, "initech", drafts_with="draft", facts=True)


def remembering(prompt):
    if "lasting facts" in prompt.system:
        return {"facts": FACTS}
    if prompt.starts_a_run and "recall_facts" in prompt.tools:
        return [("recall_facts", {"question": "When & how? ../#", "ticketId": "T-0"})]
    return helpful(prompt)


def test_facts_are_kept_on_closing_and_recalled_for_that_customer_alone(rig, initech, new_ticket, runtime):
    rig.model.behaviour = remembering
    first = new_ticket(initech).writes("Mornings suit me best.", to=runtime)
    first.approve(then="close")
    first.delivered()

    [extraction] = [run for run in rig.model.runs if "lasting facts" in run.system]
    assert extraction.latest == "Mornings suit me best."
    assert all(left_out in extraction.system for left_out in ("health", "opinions", "banking details"))
    assert {fact["text"] for fact in initech.api("GET", f"{first.path}/facts")["items"]} == {FACTS[0], FACTS[2]}
    assert initech.last_execution("facts")["status"] == "success"

    batch = [new_ticket(initech) for _ in range(3)]
    batch[0].email = batch[2].email = first.email
    rig.model.prompts.clear()
    initech.call(runtime, [each.request() for each in batch])
    rig.settle()
    told = {prompt.latest for prompt in rig.model.prompts if FACTS[0] in prompt.everything}
    assert [any(each.order in latest for latest in told) for each in batch] == [True, False, True]
    assert [each["outcome"] for each in initech.outcomes(runtime)] == ["proposed"] * 3
