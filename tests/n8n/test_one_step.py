"""A plain workflow of trigger, model and send, with the approval step added. The customer never gets two mails."""

import json
import threading

import pytest

from tests.n8n.model import helpful
from tests.n8n.plain import FROM_TRIGGER, PlainWorkflow, ask_for_approval, node, only_if
from tests.support.installation import until
from tests.support.mails import PDF, files_in


@pytest.fixture(autouse=True)
def _the_model_answers_in_plain_text(rig):
    rig.model.behaviour = lambda prompt: helpful(prompt)["body"]


def publish_sub_workflow(rig, company, name, edit=lambda workflow: None):
    workflow = company.download("approve") | {"name": name}
    del workflow["id"]
    edit(workflow)
    return rig.n8n.publish_workflow(workflow)


def approval_step(company, sub_workflow):
    """As it is copied from the Connect page, with what the builder then fills in."""
    asking, only_approved, _ = company.download("call")["nodes"]
    return asking | {"parameters": ask_for_approval(sub_workflow)["parameters"]}, only_approved


@pytest.fixture(scope="module")
def hooli(whole_rig):
    """It has a mail channel, which must stay silent. Nothing else in n8n drafts for it."""
    company = whole_rig.company("hooli", drafts_with="draft")
    company.run("endpoint", "pause", "n8n redraft")
    return company


@pytest.fixture(scope="module")
def sub_workflow(whole_rig, hooli):
    return publish_sub_workflow(whole_rig, hooli, "as shipped")


@pytest.fixture(scope="module")
def plain(whole_rig, hooli, sub_workflow):
    return PlainWorkflow(whole_rig, *approval_step(hooli, sub_workflow))


@pytest.fixture(scope="module")
def careful(whole_rig, sub_workflow):
    """It sees every outcome, and takes the address from its own item."""
    asking = ask_for_approval(sub_workflow, passEveryOutcome=True)
    return PlainWorkflow(whole_rig, asking, only_if("$json.approved"), to=FROM_TRIGGER % "email")


@pytest.fixture
def ticket(new_ticket, hooli):
    return new_ticket(hooli)


def pending(ticket, count=1):
    def is_up():
        listed = ticket.company.api("GET", "/proposals")["items"]
        return sum(each["ticketId"] == ticket.id for each in listed) >= count

    until(is_up)
    return ticket


def ends(workflow, status="success", execution=-1):
    def has_ended():
        listed = workflow.executions()  # n8n's list leaves one out while it changes state.
        return listed and listed[execution]["status"] not in ("new", "running", "waiting") and listed[execution]

    last = until(has_ended, 180)
    assert last["status"] == status, workflow.rig.n8n.result(last).get("error")


def test_approved_with_an_edit(plain, ticket):
    plain.run(ticket)
    assert pending(ticket).draft()["body"] == f"We are looking into {ticket.order}."
    ticket.approve(body="It is on its way.")
    ends(plain)
    assert ticket.received == ["It is on its way."]
    assert plain.output_of("Ask for approval")[0]["reviewer"] == ticket.company.admin.email
    assert ticket.delivered()["onlyHanded"]


def test_rejected(plain, careful, new_ticket, hooli):
    for workflow in (plain, careful):
        ticket = new_ticket(hooli)
        workflow.run(ticket)
        pending(ticket).review().reject("tone", note="Warmer.")
        ends(workflow)
        assert ticket.received == []
    [output] = careful.output_of("Ask for approval")
    assert output["outcome"] == "rejected"
    assert output["feedback"]["note"] == "Warmer."
    assert "body" not in output


def test_overtaken_by_a_new_message_while_a_reviewer_has_the_page_open(plain, ticket):
    plain.run(ticket)
    page = pending(ticket).review()
    plain.run(ticket, message="And ORD-7?")
    pending(ticket, 2)
    ends(plain, execution=-2)
    refused = page.approve(body="Mine.")
    assert refused.status == 409
    assert refused.fields["body"] == "Mine."
    assert "And ORD-7?" in refused.text
    ticket.approve()
    ends(plain)
    assert ticket.received == ["We are looking into ORD-7."]


def test_a_trigger_that_fires_twice(plain, ticket):
    plain.run(ticket)
    pending(ticket)
    plain.run(ticket, messageId="m-1")
    until(lambda: len(ticket.rig.model.runs) == 2)
    ends(plain)
    ticket.approve()
    ends(plain, execution=-2)
    assert len(ticket.received) == 1


def test_approved_before_the_wait_node_is_reached(rig, hooli, ticket):
    """The model stands in for a slow step between the two nodes of the recipe."""
    post, wait, _ = hooli.download("recipe")["nodes"]
    post["parameters"]["jsonBody"] = post["parameters"]["jsonBody"].replace("$json.", "$('Each message').item.json.")
    post["parameters"]["jsonBody"] = post["parameters"]["jsonBody"].replace(
        "$('Each message').item.json.output", "$json.output"
    )
    asked = {"model": "mock", "messages": [{"role": "user", "content": "Slow"}]}
    call = {"method": "POST", "url": f"{rig.model.url}/chat/completions", "sendBody": True, "specifyBody": "json"}
    slow = node("Slow", "httpRequest", 4.5, call | {"jsonBody": json.dumps(asked), "options": {}})
    sending = {"to": "={{ $json.body.recipient }}", "text": "={{ $json.body.body }}"}
    workflow = PlainWorkflow(rig, post, slow, wait, only_if("$json.body?.approved === true"), **sending)
    go_on = threading.Event()
    rig.model.behaviour = lambda prompt: "Soon." if prompt.latest != "Slow" or go_on.wait(120) else None
    workflow.run(ticket)
    pending(ticket).approve()
    until(lambda: "hasn't reached its Wait node" in ticket.deliveries()[0]["detail"])
    go_on.set()
    ends(workflow)
    assert ticket.received == ["Soon."]


def test_approved_while_n8n_restarts(rig, plain, ticket):
    plain.run(ticket)
    pending(ticket)
    until(lambda: plain.executions()[-1]["status"] == "waiting")
    rig.n8n.stop()
    ticket.approve()
    rig.n8n.start()
    ends(plain)
    assert ticket.received == [f"We are looking into {ticket.order}."]
    assert ticket.delivered()["attempts"] > 1


@pytest.mark.parametrize("which", ["plain", "careful", "addressed by its own item"])
def test_three_customers_in_one_execution(request, rig, sub_workflow, new_ticket, hooli, which):
    if which == "addressed by its own item":
        workflow = PlainWorkflow(rig, *approval_step(hooli, sub_workflow), to=FROM_TRIGGER % "email")
    else:
        workflow = request.getfixturevalue(which)
    first, second, third = tickets = [new_ticket(hooli) for _ in range(3)]
    workflow.run(*tickets)
    pages = [pending(each).review() for each in tickets]
    pages[2].approve(body=f"Edited for {third.order}.")
    pages[0].reject()
    pages[1].approve()
    ends(workflow)
    assert first.received == []
    assert second.received == [f"We are looking into {second.order}."]
    assert third.received == [f"Edited for {third.order}."]


def test_without_the_filter_nobody_gets_another_customers_reply(rig, sub_workflow, new_ticket, hooli):
    workflow = PlainWorkflow(rig, ask_for_approval(sub_workflow), to=FROM_TRIGGER % "email")
    first, second = new_ticket(hooli), new_ticket(hooli)
    workflow.run(first, second)
    pending(second).approve()
    pending(first).review().reject()
    ends(workflow)
    assert "ORD" not in "".join(first.received)
    assert second.received == [f"We are looking into {second.order}."]


def test_a_blank_draft_costs_neither_its_message_nor_the_other_customers(rig, plain, new_ticket, hooli):
    blank, fine = new_ticket(hooli), new_ticket(hooli)
    rig.model.behaviour = lambda prompt: " " if blank.order in prompt.latest else "Soon."
    plain.run(blank, fine)
    pending(fine).approve()
    ends(plain)
    assert fine.received == ["Soon."]
    assert blank.snapshot()["needsReply"]


def test_an_item_that_cannot_be_stored_fails_the_execution_with_the_reason(rig, plain, ticket):
    plain.run(ticket, email="")
    until(lambda: rig.model.runs)
    ends(plain, "error")
    assert "customer" in rig.n8n.result(plain.executions()[-1])["error"]["message"]


def test_a_time_out_is_never_an_approval_and_the_reviewer_is_told(rig, hooli, ticket):
    def hurry(workflow):
        [wait] = [each for each in workflow["nodes"] if each["type"].endswith(".wait")]
        wait["parameters"] |= {"resumeAmount": 1, "resumeUnit": "seconds"}

    asking = ask_for_approval(publish_sub_workflow(rig, hooli, "in a hurry", hurry), passEveryOutcome=True)
    workflow = PlainWorkflow(rig, asking, only_if("$json.approved"))
    workflow.run(ticket)
    pending(ticket)
    ends(workflow)
    [output] = workflow.output_of("Ask for approval")
    assert output["outcome"] == "timed_out"
    assert output["approved"] is False
    assert ticket.received == []
    assert "has stopped waiting" in ticket.review().text


def test_a_message_from_someone_else_on_the_thread_is_kept_for_a_person(plain, ticket):
    plain.run(ticket)
    pending(ticket)
    plain.run(ticket, email="colleague@example.com")
    until(lambda: len(ticket.snapshot()["messages"]) == 2)
    ends(plain)
    assert ticket.snapshot()["messages"][-1]["from"] == "colleague@example.com"
    assert ticket.received == []


def test_a_reviewers_file_comes_out_as_binary_data(rig, hooli, sub_workflow, ticket, tab):
    workflow = PlainWorkflow(rig, ask_for_approval(sub_workflow, more="={{ { carries: ['attachments'] } }}"))
    workflow.run(ticket)
    page = tab(pending(ticket).draft()["reviewUrl"], hooli.admin.email)
    page.set_input_files("[type=file]", {"name": "label.pdf", "mimeType": "application/pdf", "buffer": PDF})
    page.get_by_role("button", name="Approve and next").click()
    ends(workflow)
    [sent] = rig.mails_to(ticket.email)
    assert files_in(sent) == {"label.pdf": PDF}
