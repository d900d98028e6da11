"""From a draft to the customer, through the Deliver and Draft again workflows."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.n8n.relay import LossyRelay
from tests.support.installation import until
from tests.support.receivers import DROP


@pytest.fixture
def ticket(new_ticket):
    return new_ticket(channel="relay")


def together(*calls):
    start = threading.Barrier(len(calls))
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: (start.wait(), call())[1], calls))


def test_6_an_edit_after_approval_cannot_go_out_under_the_old_approval(rig, acme, ticket):
    acme.run("channel", "pause", "relay")
    try:
        old_page = ticket.writes().review()
        old_page.approve()
        page = acme.admin.open(ticket.snapshot()["url"])
        page.submit(do="reply", body="An edit that nobody approved.")
        assert old_page.approve(body="An edit that nobody approved.").status == 409
    finally:
        acme.run("channel", "resume", "relay")
    ticket.delivered("cancelled")
    assert [draft["state"] for draft in ticket.drafts()] == ["superseded", "pending"]
    assert ticket.received == []
    ticket.approve()
    ticket.delivered()
    assert ticket.received == ["An edit that nobody approved."]


def test_7_concurrent_retries_give_one_draft_and_one_delivery(rig, acme, ticket, runtime):
    request = ticket.request()
    rig.model.gather(4)
    assert {answer.status_code for answer in together(*[lambda: acme.call(runtime, request)] * 4)} == {202}
    rig.settle()
    [draft] = ticket.drafts()
    together(*[ticket.review().approve] * 4)
    ticket.delivered()
    assert len(ticket.snapshot()["messages"]) == 2
    assert len(ticket.deliveries()) == 1
    assert ticket.received == [draft["body"]]


def test_7_retry_on_fail_gives_one_draft_and_one_delivery(rig, acme, new_ticket):
    """Every POST that n8n makes is carried out, and its first answer is lost."""
    with LossyRelay(rig.spare_port, rig.desk.url) as relay:
        ticket = new_ticket(rig.company("lossy", drafts_with="draft", address=relay.url), channel="relay")
        [draft] = ticket.writes().drafts()
        ticket.approve()
        ticket.delivered()
    assert [(path.rpartition("/")[2], status) for path, status in relay.posts] == [
        *(("tickets", 201), ("tickets", 200), ("proposals", 201), ("proposals", 200)),
        *(("receipt", 200), ("receipt", 200)),
    ]
    assert len(rig.model.runs) == 1
    assert len(ticket.deliveries()) == 1
    assert ticket.received == [draft["body"]]


@pytest.mark.parametrize("company, runtime", [("acme", "draft"), ("globex", "draft-agent")])
def test_10_reject_redraft_approve_and_deliver_ends_in_sent(rig, new_ticket, request, company, runtime):
    company = request.getfixturevalue(company)
    ticket = new_ticket(company, channel="relay").writes(to=runtime)
    rig.model.behaviour = lambda prompt: {"body": 'Sorry, "Dana".\n\n{{ $json.x }} ünï 🙂'}
    ticket.review().reject("tone", note="Apologise first.")
    rig.settle()
    assert [draft["state"] for draft in ticket.drafts()] == ["rejected", "pending"]
    assert ["Apologise first." in run.everything for run in rig.model.runs] == [False, True]
    ticket.approve(acknowledge="on")
    delivery = ticket.delivered()
    [mail] = rig.mails_to(ticket.email)
    assert ticket.received == [ticket.draft()["finalText"]]
    assert mail["Subject"] == "Re: A late parcel"
    assert delivery["providerId"] == mail["Message-ID"]
    assert ticket.snapshot()["status"] == "sent"
    result = rig.n8n.result(company.last_execution("deliver"))
    assert result["runData"]["Report the receipt"][0]["executionStatus"] == "success"


def test_the_third_rejection_ends_the_redrafting(rig, ticket):
    ticket.writes()
    for _ in range(3):
        ticket.review().reject()
        rig.settle()
    assert [draft["state"] for draft in ticket.drafts()] == ["rejected"] * 3
    assert len(rig.model.runs) == 3


@pytest.mark.parametrize(
    "step, fault, state, copies",
    [("RCPT", "550 No such user", "failed", 0), ("DATA", "554 Spam", "failed", 0), ("DATA", DROP, "unknown", 1)],
)
def test_only_a_plain_refusal_is_reported_as_failed(rig, ticket, step, fault, state, copies):
    rig.smtp.faults[step] = [fault]
    ticket.writes().approve()
    ticket.delivered(state)
    assert len(ticket.received) == copies


def test_a_sending_node_that_fails_as_a_whole_is_not_reported_as_sent(rig, new_ticket):
    credential = rig.n8n.add_credential("Doomed", "smtp", host="127.0.0.1", port=rig.smtp.controller.port)

    def choose_it(node):
        if node["name"] == "Send":
            node["credentials"] = {"smtp": {"id": credential, "name": "Doomed"}}

    ticket = new_ticket(rig.company("doomed", drafts_with="draft", edit=choose_it), channel="relay")
    rig.n8n.rest("DELETE", f"/credentials/{credential}")
    ticket.writes().approve()
    ticket.delivered("unknown")
    assert ticket.received == []


def test_an_answer_to_mail_that_n8n_sent_finds_its_ticket(rig, acme, ticket):
    ticket.writes().approve()
    ticket.delivered()
    answer = ticket.request("Thanks.", references=rig.mails_to(ticket.email)[0]["Message-ID"]) | {"ticketId": ""}
    assert acme.api("POST", "/tickets", answer)["ticketId"] == ticket.id


def test_a_recipient_that_the_sending_node_cannot_use_is_reported_as_failed(new_ticket):
    ticket = new_ticket(channel="relay", customer={"id": "c-9"})
    ticket.writes().approve()
    assert "No recipients" in ticket.delivered("failed")["detail"]


def test_the_receipt_settles_a_send_that_outlasts_our_wait(rig, acme, ticket):
    acme.run("channel", "set", "relay", "--timeout", "1")
    try:
        with rig.mail_held_back():
            ticket.writes().approve()
            until(lambda: ticket.deliveries()[0]["state"] == "unknown")
        rig.settle()
    finally:
        acme.run("channel", "set", "relay", "--timeout", "30")
    ticket.delivered()
    assert len(ticket.received) == 1


def test_a_channels_test_is_sent_and_reports_no_receipt(rig, acme):
    page = acme.admin.open("/admin/channels/")
    url = page.html.partition(">relay<")[0].rpartition('href="')[2].partition('"')[0]
    acme.admin.post(f"{url}test/", **page.fields)
    rig.settle()
    assert len(rig.mails_to(acme.admin.email)) == 1
    assert "Report the receipt" not in rig.n8n.result(acme.last_execution("deliver"))["runData"]
