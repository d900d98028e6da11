"""A workflow that waits for the decision, and sends the reply itself."""

import json

import pytest
from django.db import connection

from approvals.delivery.actions.channels import save_channel
from approvals.delivery.actions.outbox import claim_deliveries
from approvals.delivery.actions.resuming import claim_endings
from approvals.models import Wait
from supportdesk.ops.after_restore import UNFINISHED, finish_restore
from tests.support.cast import claim, command, everything_stored, exported, later, work
from tests.support.receivers import DROP
from tests.support.waiting import DELETED, FINISHED, NO_ROUTES_YET, RUNNING, SIGNATURE, STARTING

SECOND = {"id": "m-2", "body": "Any news?"}


@pytest.fixture
def execution(n8n):
    return n8n.start()


def work_for_an_hour():
    for minutes in (0, 1, 5, 20, 60):
        work(minutes=minutes)


def test_the_workflow_gets_the_edited_text_after_the_hold_and_we_send_nothing(acme, execution, smtp):
    acme.set(hold_seconds=60)
    metadata = {"z": [1, None], "a": "\x00 \ud800 é"}
    proposal = execution.asks(metadata=metadata)
    assert "a workflow is waiting to send it" in acme.reviewer.open(proposal).text
    acme.approve(proposal, body="Mine.")
    work()
    assert execution.calls == []
    work_for_an_hour()
    delivery = acme.delivery()
    assert execution.calls == [
        {
            "outcome": "approved",
            "approved": True,
            "draftId": proposal["draftId"],
            "ticketId": "T-42",
            "metadata": metadata,
            "deliveryId": delivery["deliveryId"],
            "channel": "email",
            "recipient": "dana@example.com",
            "customer": {"id": "c-9", "email": "dana@example.com", "phone": None},
            "subject": "Re: Late",
            "body": "Mine.",
            "digest": delivery["digest"],
            "reviewer": acme.reviewer.email,
        }
    ]
    assert list(execution.calls[0]["metadata"]) == ["z", "a"]
    assert smtp.mails == []


def test_it_is_shown_as_handed_over_until_a_receipt_says_more(acme, execution):
    proposal = acme.approve(execution.asks())
    work()
    customer = acme.ticket().customer_id
    pages = [proposal, acme.ticket().get_absolute_url(), "/admin/deliveries/", f"/admin/customers/{customer}/timeline/"]
    assert acme.snapshot()["status"] == "sent"
    assert acme.delivery()["onlyHanded"]
    assert all("Handed to the workflow" in acme.lead.open(each).text for each in pages)
    assert acme.api.get("/search?outcome=delivered").json()["items"] == []
    assert len(acme.api.get("/search?outcome=handed").json()["items"]) == 1
    assert '"outcome": "handed"' in exported(acme, "c-9")
    command("audit verify")
    assert not acme.receipt("sent").json()["onlyHanded"]
    assert "Handed to the workflow" not in acme.ticket_page(acme.lead).text
    command("audit verify")


@pytest.mark.parametrize("early", [False, True])
def test_a_failed_receipt_brings_it_back(acme, execution, smtp, early):
    acme.approve(execution.asks())
    job = claim()
    result = job.call()
    if early:
        acme.receipt("failed")
    job.record(result)
    assert acme.receipt("failed", detail="No such mailbox").json()["state"] == "failed"
    assert "came-back" in acme.queues_of()
    assert acme.snapshot()["messages"][-1]["unanswered"]
    acme.reviewer.post(f"/admin/deliveries/{acme.delivery()['deliveryId']}/again/").approve()
    work()
    assert execution.outcomes == ["approved"]
    assert smtp.texts == ["We are on it."]
    command("audit verify")


def test_an_edit_an_undo_and_an_expiry_keep_the_same_execution_waiting(acme, execution):
    acme.set(hold_seconds=60)
    page = acme.reviewer.open(execution.asks()).submit(do="keep", body="Mine.")
    page.approve()
    page.submit(do="undo").approve()
    work(days=2)
    assert execution.calls == []
    acme.reviewer.post("/admin/queues/review/start/").approve()
    work_for_an_hour()
    assert [call["body"] for call in execution.calls] == ["Mine."]


def test_a_rejection_goes_to_the_workflow_which_may_propose_again(acme, execution, events):
    acme.reviewer.open(execution.asks()).reject("tone", note="Warmer.")
    work()
    for text in ("We are on it.", "We are on it, Dana."):
        acme.reviewer.open(execution.asks(text)).reject("wrong", note="No.")
        work()
    work_for_an_hour()
    assert execution.outcomes == ["rejected"] * 3
    assert execution.calls[0]["approved"] is False
    assert execution.calls[1]["feedback"]["earlier"] == [{"reason": "tone", "note": "Warmer."}]
    assert "We are on it" not in json.dumps(execution.calls)
    assert events.events("ticket.needs_draft") == []
    assert execution.tries("A fourth.").json()["code"] == "needs_person"


def test_a_rejection_that_finds_its_workflow_gone_asks_for_a_draft(acme, n8n, execution, events):
    n8n.answers.append(FINISHED)
    acme.reviewer.open(execution.asks()).reject()
    work()
    assert [each["data"]["cause"] for each in events.events("ticket.needs_draft")] == ["rejected"]


CHANGES = {
    "a message": lambda desk: desk.says("Any news?"),
    "another proposal": lambda desk: desk.propose("Another."),
    "the context": lambda desk: desk.api.post("/tickets", {"ticketId": "T-42", "context": {"order": "lost"}}),
    "closing": lambda desk: desk.api.post("/tickets", {"ticketId": "T-42", "status": "closed"}),
    "the customer": lambda desk: desk.patch(customer={"email": "other@example.com"}),
    "their address": lambda desk: desk.patch(customer={"id": "c-9", "email": "new@example.com"}),
    "a person's own reply": lambda desk: desk.ticket_page(desk.reviewer).submit(do="reply", body="Mine."),
    "erasure": lambda desk: command("erase --tenant acme --customer c-9 --yes"),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("approved", [False, True])
def test_a_change_tells_the_workflow_once_and_gives_it_no_text(acme, execution, change, approved):
    acme.set(hold_seconds=30)
    proposal = execution.asks()
    if approved:
        acme.approve(proposal)
    CHANGES[change](acme)
    work_for_an_hour()
    [call] = execution.calls
    assert call["outcome"] == "superseded"
    assert call["approved"] is False
    assert call.keys() == {"outcome", "approved", "draftId", "ticketId", "metadata"}


def test_a_second_execution_that_repeats_the_call_is_turned_away(acme, n8n, execution):
    proposal = execution.asks()
    second = n8n.start()
    for each in (execution, second, second):
        assert each.tries().json()["draftId"] == proposal["draftId"]
    acme.approve(proposal)
    work()
    assert execution.outcomes == ["approved"]
    assert second.outcomes == ["superseded"]


def test_a_proposal_can_wait_too(acme, n8n, execution):
    version = acme.says()["ticketVersion"]
    proposal = acme.propose(resumeUrl=execution.url)
    second = n8n.start()
    assert acme.try_proposing(resumeUrl=second.url, ticketVersion=version).status_code == 200
    acme.approve(proposal)
    work()
    assert execution.outcomes + second.outcomes == ["approved", "superseded"]


def test_a_late_repeat_with_no_message_id_is_no_new_message(acme, execution):
    message = {"body": "Where is my parcel?"}
    acme.approve(execution.asks(message=message))
    work()
    assert execution.tries(message=message).status_code == 200
    assert acme.snapshot()["status"] == "sent"


def test_news_of_an_earlier_draft_never_wakes_the_wait_for_a_later_one(acme, execution):
    execution.asks()
    newer = execution.asks("Soon.", message=SECOND)
    work()
    assert execution.calls == []
    acme.approve(newer)
    work()
    assert [call["body"] for call in execution.calls] == ["Soon."]


def test_one_url_waits_for_one_ticket_at_a_time(acme, execution):
    first = execution.asks()
    other = {"ticketId": "T-43", "customer": {"email": "fox@example.com"}}
    assert execution.tries(**other).json()["code"] == "execution_busy"
    assert acme.snapshot("T-43")["needsReply"]
    acme.approve(first)
    job = claim()
    result = job.call()
    second = execution.asks(**other)  # The loop goes on before we have recorded its answer.
    job.record(result)
    acme.approve(second)
    work()
    assert [call["recipient"] for call in execution.calls] == ["dana@example.com", "fox@example.com"]


def test_calls_to_one_execution_take_turns(acme, execution):
    for number in range(3):
        proposal = execution.asks(ticketId=f"T-{number}", resumeUrl=f"{execution.url}&item={number}")
        page = acme.reviewer.open(proposal)
        page.approve() if number else page.reject()
    for _ in range(3):
        [job] = [*claim_deliveries(now=later()), *claim_endings(now=later())]
        job.record(job.call())
    assert set(Wait.objects.values_list("state", flat=True)) == {"told"}


@pytest.mark.parametrize("decision, outcome", [("approve", "approved"), ("reject", "rejected")])
def test_what_has_certainly_taken_nothing_is_retried(acme, n8n, execution, decision, outcome):
    n8n.answers += [RUNNING, STARTING, NO_ROUTES_YET]
    acme.reviewer.open(execution.asks()).submit(decision=decision, reason="tone")
    work_for_an_hour()
    assert execution.outcomes == [outcome] * 4
    assert Wait.objects.get().state == "told"


def test_a_message_between_two_attempts_stops_the_hand_over(acme, n8n, execution):
    n8n.answers.append(RUNNING)
    acme.approve(execution.asks())
    job = claim()
    acme.says("Never mind.")
    job.record(job.call())
    work_for_an_hour()
    assert execution.outcomes == ["approved", "superseded"]
    assert acme.delivery()["state"] == "cancelled"


@pytest.mark.parametrize("fault", [DROP, (502, b"Bad gateway", {}), "the worker dies"])
@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_lost_answer_is_never_repeated(acme, n8n, execution, fault, decision):
    acme.reviewer.open(execution.asks()).submit(decision=decision, reason="tone")
    if fault == "the worker dies":
        [job] = [*claim_deliveries(now=later()), *claim_endings(now=later())]
        job.call()
    else:
        n8n.answers.append(fault)
    work_for_an_hour()
    assert len(execution.calls) == 1
    assert [each["state"] for each in acme.deliveries()] == ["unknown"] * (decision == "approve")


@pytest.mark.parametrize("finding, then", [("again", ["approved"]), ("lost", ["superseded"]), ("arrived", [])])
def test_a_lead_settles_a_lost_answer(acme, n8n, execution, finding, then):
    n8n.answers.append(DROP)
    acme.approve(execution.asks())
    work()
    page = acme.delivery_page(acme.lead).submit(finding=finding, note="I looked at the execution.")
    if finding == "again":
        page.approve()
    work_for_an_hour()
    assert execution.outcomes == ["approved", *then]


@pytest.mark.parametrize(
    "answer, said",
    [
        (FINISHED, "has ended, or was deleted"),
        (DELETED, "has ended, or was deleted"),
        ((404, {"message": "… does not contain a waiting webhook with a matching path/method."}, {}), "Method to POST"),
        ((401, {"error": "Invalid token"}, {}), "Authentication to None"),
    ],
)
def test_a_person_is_told_of_an_execution_that_is_gone(acme, n8n, execution, answer, said):
    n8n.answers.append(answer)
    acme.approve(execution.asks(channel="chat"))
    work_for_an_hour()
    assert len(execution.calls) == 1
    assert said in acme.delivery_page(acme.reviewer).text
    assert "came-back" in acme.queues_of()
    again = acme.reviewer.post(f"/admin/deliveries/{acme.delivery()['deliveryId']}/again/")
    assert "No workflow is waiting for this reply, and the channel “chat” has no transport" in again.text


@pytest.mark.parametrize("approved", [False, True])
def test_a_workflow_that_gives_up_says_so_and_a_new_one_can_take_over(acme, n8n, execution, approved):
    acme.set(hold_seconds=30)
    proposal = execution.asks(channel="chat")
    if approved:
        acme.approve(proposal)
    answers = [acme.api.post("/reviews/stop-waiting", {"resumeUrl": execution.url}).json() for _ in range(2)]
    assert answers == [{"wasWaiting": True}, {"wasWaiting": False}]
    text = acme.reviewer.post("/admin/queues/came-back/start/").text
    assert "has stopped waiting" in text
    assert "No workflow is waiting" in text
    retried = n8n.start()
    acme.approve(retried.asks(channel="chat"))
    work_for_an_hour()
    assert execution.outcomes + retried.outcomes == ["approved"]


def test_with_no_channel_a_persons_text_goes_to_the_workflow_that_waits(acme, n8n, execution):
    old_page = acme.reviewer.open(execution.asks(channel="chat"))
    second = n8n.start()
    second.asks("Soon.", channel="chat", message=SECOND)
    old_page.approve(body="Mine.").submit(do="keep").approve()
    work()
    assert execution.outcomes == ["superseded"]
    assert [call["body"] for call in second.calls] == ["Mine."]


def test_a_customer_with_only_a_phone_needs_no_channel_of_their_own(acme, execution):
    acme.approve(execution.asks(customer={"phone": "+12025550199"}))
    work()
    assert execution.calls[0]["recipient"] == "+12025550199"


def test_a_pause_holds_the_hand_over(acme, execution):
    acme.approve(execution.asks())
    for paused in (True, False):
        assert execution.calls == []
        save_channel(actor=acme.operator, name="email", new=False, paused=paused)
        work()
    assert execution.outcomes == ["approved"]


def test_after_n8n_has_moved_the_reviewer_is_told_and_the_old_address_is_not_called(acme, execution):
    proposal = execution.asks()
    acme.set(n8n_url="https://n8n.example")
    page = acme.reviewer.open(proposal)
    assert "address was changed after the workflow began to wait" in page.text
    page.approve()
    work()
    assert execution.calls == []
    assert acme.delivery()["state"] == "failed"


def test_a_restore_tells_no_workflow_twice(acme, n8n, execution):
    acme.approve(execution.asks())
    acme.reviewer.open(n8n.start().asks(ticketId="T-43")).reject()
    connection.cursor().execute(f"CREATE TABLE {UNFINISHED} AS SELECT now() AS made_at")
    finish_restore()
    command("go-live")
    acme.set(paused=False)
    work_for_an_hour()
    assert n8n.server.requests == []
    assert acme.delivery()["state"] == "unknown"


def test_the_url_is_never_stored_readably_or_shown(acme, n8n, execution, caplog):
    n8n.answers.append((500, {"message": f"Cannot reach {execution.url}"}, {}))
    proposal = acme.approve(execution.asks(metadata={"row": "scully"}))
    work()
    seen = [everything_stored(), caplog.text, acme.outcome(proposal), acme.delivery_page(acme.lead).html]
    assert SIGNATURE not in repr([*seen, exported(acme, "c-9")])
    command("erase --tenant acme --customer c-9 --yes")
    assert "scully" not in repr(everything_stored())


@pytest.mark.parametrize(
    "url",
    [
        "https://other.example/n8n/webhook-waiting/1?signature=s3cret",
        "http://n8n.example/n8n/webhook-waiting/1?signature=s3cret",
        "https://n8n.example:8443/n8n/webhook-waiting/1?signature=s3cret",
        "https://n8n.example.other.example/n8n/webhook-waiting/1",
        "https://s3cret@n8n.example/n8n/webhook-waiting/1",
        "https://n8n.example/webhook-waiting/1",
        "https://n8n.example/n8n/webhook/deliver?signature=s3cret",
        "https://n8n.example/n8n/webhook-waiting/",
        "https://n8n.example/n8n/webhook-waiting/1/../../rest/login",
        "https://n8n.example/n8n/webhook-waiting/%2e%2e/rest",
        "https://n8n.example/n8n/webhook-waiting/1?a=b\r\nHost: x",
        "https://n8n.exa\tmple/n8n/webhook-waiting/1",
        "{{ $execution.resumeUrl }}",
        "https://[",
    ],
)
def test_only_a_waiting_webhook_under_the_tenants_n8n_is_taken(acme, execution, url):
    acme.set(n8n_url="https://n8n.example/n8n/")
    refused = execution.tries(resumeUrl=url)
    assert refused.status_code == 422
    assert refused.json()["detail"].startswith("resumeUrl ")
    assert "s3cret" not in refused.json()["detail"]
    execution.asks(resumeUrl=" HTTPS://N8N.example:443/n8n/webhook-waiting/1?signature=s3cret ")


def test_a_private_n8n_needs_an_operator(acme, hook):
    assert acme.admin.open("/admin/settings/").save(n8n_url=hook.url).status == 403
    command("tenant set acme", f"n8n_url={hook.url}/home/workflows")
    assert acme.admin.open("/admin/settings/").values["n8n_url"] == hook.url


def test_a_starting_n8n_has_taken_no_event_and_no_reply(acme, hook, events):
    acme.channel("chat", hook.url)
    for server in (hook, events):
        server.answers += [STARTING, NO_ROUTES_YET]
    acme.says(channel="chat")
    work_for_an_hour()
    assert len({each["id"] for each in events.events()[:3]}) == 1
    acme.approve(acme.propose())
    work_for_an_hour()
    assert len(hook.requests) == 3
    assert acme.delivery()["state"] == "sent"


def test_an_erasure_during_a_hand_over_holds_up_nobody_else_in_that_execution(acme, execution):
    acme.approve(execution.asks())
    other = execution.asks(ticketId="T-43", customer={"email": "fox@example.com"}, resumeUrl=f"{execution.url}&item=1")
    job = claim()
    command("erase --tenant acme --customer c-9 --yes")
    job.record(job.call())
    acme.approve(other)
    work()
    assert acme.delivery("T-43")["state"] == "sent"
    assert set(Wait.objects.values_list("encrypted_url", flat=True)) == {""}


@pytest.mark.parametrize("end", ["superseded", "gave up"])
def test_an_execution_whose_wait_has_ended_may_ask_again_in_the_same_words(acme, execution, end):
    execution.asks()
    if end == "superseded":
        acme.api.post("/tickets", {"ticketId": "T-42", "team": "billing"})
    else:
        acme.api.post("/reviews/stop-waiting", {"resumeUrl": execution.url})
    work()
    acme.approve(execution.asks())
    work()
    assert execution.outcomes[-1] == "approved"


def test_a_ticket_comes_back_when_its_workflow_makes_no_redraft(acme, execution, events):
    acme.reviewer.open(execution.asks()).reject()
    work_for_an_hour()
    assert "came-back" in acme.queues_of()
    assert events.events("ticket.needs_draft") == []


def test_an_instruction_for_a_new_draft_reaches_the_workflow_that_waited(acme, n8n):
    execution = n8n.start()
    acme.reviewer.open(execution.asks()).submit(do="redraft", instruction="Be brief.")
    work()
    [call] = execution.calls
    assert (call["outcome"], call["feedback"]["note"]) == ("superseded", "Be brief.")


def test_after_a_failed_send_the_same_call_makes_a_new_draft(acme, n8n):
    first = acme.approve(n8n.start().asks())
    work()
    acme.receipt("failed")
    assert n8n.start().asks()["draftId"] != first["draftId"]
