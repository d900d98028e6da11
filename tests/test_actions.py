"""Running approved actions: in order, once, and before the reply."""

import json

import pytest
from standardwebhooks import Webhook

from approvals.models import Draft
from supportdesk.core.lib.db import past_the_triggers
from supportdesk.core.lib.errors import Refusal
from tests.support.actions import CANCEL, DECLINED, DONE, TEXT, refund
from tests.support.cast import claim, command, everything_stored, exported, work
from tests.support.receivers import DROP


def finish(job):
    job.record(job.call())


def latest(desk):
    return desk.reviewer.open(desk.ticket().drafts.latest("version").url)


def left_to_do(desk):
    return [each["name"] for each in desk.ticket().drafts.latest("version").actions]


def test_actions_run_in_order_after_the_hold_and_then_the_reply_goes(acme, shop, smtp, events):
    acme.set(hold_seconds=60)
    proposal = shop.approved(refund(), CANCEL)
    work()
    assert shop.calls == []
    for done in (["refund"], ["refund", "cancel"]):
        work(seconds=61)
        assert (shop.names, smtp.mails, acme.delivery()["state"]) == (done, [], "held")
    work(seconds=61)
    assert (smtp.texts, acme.snapshot()["status"], len(acme.deliveries())) == ([TEXT], "sent", 1)
    request = shop.server.requests[0]
    first, _ = acme.outcome(proposal)["final"]["actions"]
    assert Webhook(shop.secret).verify(request.body, dict(request.headers)) == refund() | {
        "actionId": first["actionId"],
        "ticketId": "T-42",
        "digest": proposal["digest"],
    }
    assert first["state"] == "done"
    assert [each["data"]["name"] for each in events.events("action.done")] == ["refund", "cancel"]
    assert len(events.events("delivery.sent")) == 1
    assert "Done Refund 49.00 EUR on ORD-55" in acme.lead.open(f"{acme.customer_url()}timeline/").text
    assert "Refund 49.00 EUR" in acme.lead.open("/admin/deliveries/").text
    assert "intact" in command("audit verify")


def test_after_a_failure_the_rest_waits_and_comes_back_without_what_is_done(acme, shop, smtp):
    shop.answers += [DONE, DECLINED]
    shop.approved(CANCEL, refund())
    work()
    assert (smtp.mails, left_to_do(acme), "came-back" in acme.queues_of()) == ([], ["refund"], True)
    page = latest(acme)
    assert "The card has expired." in page.text
    page.approve()
    work()
    assert (shop.names, smtp.texts) == (["cancel", "refund", "refund"], [TEXT])
    assert acme.api.get("/reports/quality").json()["items"][0]["approvedUnedited"] == 1
    assert "intact" in command("audit verify")


@pytest.mark.parametrize("answer", [DROP, (500, {}, {}), (200, {}, {}), (200, {"outcome": "sent"}, {})])
@pytest.mark.parametrize("settle", ["receipt", "lead"])
def test_a_lost_answer_is_unknown_until_it_is_settled(acme, shop, smtp, answer, settle):
    shop.answers.append(answer)
    proposal = shop.approved()
    work()
    work(hours=1)
    assert acme.outcome(proposal)["final"]["actions"][0]["state"] == "unknown"
    assert (len(shop.calls), smtp.mails) == (1, [])
    assert acme.try_proposing().json()["code"] == "delivery_unresolved"
    if settle == "receipt":
        assert [shop.receipt("done").json()["state"] for _ in range(2)] == ["done", "done"]
    else:
        shop.page_of(acme.lead).submit(finding="arrived", note="It is in Stripe.")
    work()
    assert (len(shop.calls), smtp.texts) == (1, [TEXT])


def test_a_receiver_that_deduplicates_is_asked_again_under_the_same_id(acme, shop, smtp):
    shop.change(dedupe_seconds=3600)
    shop.answers.append(DROP)
    shop.approved()
    work()
    work(seconds=30)
    work()
    assert (shop.calls[0] == shop.calls[1], smtp.texts) == (True, [TEXT])


@pytest.mark.parametrize("while_running", [True, False])
def test_a_message_between_the_refund_and_the_reply_stops_only_the_reply(acme, shop, smtp, while_running):
    page = acme.reviewer.open(shop.approved())
    job = claim()
    if not while_running:
        finish(job)
    acme.says("Any news?")
    if while_running:
        finish(job)
    work()
    snapshot = acme.snapshot()
    assert (smtp.mails, acme.delivery()["state"], snapshot["needsReply"]) == ([], "cancelled", True)
    assert [(each["summary"], each["state"]) for each in snapshot["actionsTaken"]] == [
        ("Refund 49.00 EUR on ORD-55", "done")
    ]
    assert "Done" in acme.ticket_page(acme.reviewer).text
    assert acme.propose(TEXT)["warnings"] == []
    assert "Earlier actions on this ticket Done Refund 49.00 EUR" in latest(acme).text
    page.submit(do="keep", currentVersion=acme.ticket().revision).approve()
    work()
    assert (shop.names, smtp.texts) == (["refund"], [TEXT])


@pytest.mark.parametrize("while_running", [True, False])
def test_an_undo_never_runs_an_action_again(acme, shop, smtp, while_running):
    page = acme.reviewer.open(shop.approved(refund(), CANCEL))
    job = claim()
    if while_running:
        assert page.submit(do="undo").approve(acknowledge="on").status == 409
    finish(job)
    if not while_running:
        page.submit(do="undo")
    assert left_to_do(acme) == ["cancel"]
    latest(acme).approve()
    work()
    assert (shop.names, smtp.texts) == (["refund", "cancel"], [TEXT])


def test_sending_a_reply_again_runs_no_action(acme, shop, smtp):
    smtp.faults["DATA"] = ["554 No"]
    shop.approved()
    work()
    acme.delivery_page(acme.lead).submit(f"/admin/deliveries/{acme.delivery()['deliveryId']}/again/").approve()
    work()
    assert (shop.names, smtp.texts) == (["refund"], [TEXT])


@pytest.mark.parametrize("is_approved_again", [False, True])
def test_an_action_that_turns_out_done_is_taken_out_of_its_copy(acme, shop, smtp, is_approved_again):
    shop.answers.append(DROP)
    shop.approved()
    work()
    shop.page_of(acme.lead).submit(finding="lost", note="I see none.")
    if is_approved_again:
        latest(acme).approve()
    page = shop.page_of(acme.lead)
    assert "It was done after all" in page.text
    page.submit(finding="arrived", note="There it is.")
    work()
    assert (left_to_do(acme), smtp.mails) == ([], [])
    latest(acme).approve()
    work()
    assert (shop.names, smtp.texts) == (["refund"], [TEXT])


def test_a_late_receipt_for_an_action_that_was_run_again_goes_to_a_lead(acme, shop):
    shop.answers.append(DECLINED)
    shop.approved()
    work()
    latest(acme).approve()
    work()
    shop.receipt("done", call=0)
    assert "how often" in shop.page_of(acme.lead, call=0).text


@pytest.mark.parametrize(("has_begun", "texts"), [(False, []), (True, [TEXT])])
def test_new_context_stops_nothing_once_the_first_action_has_begun(acme, shop, smtp, has_begun, texts):
    shop.approved(context={"status": "paid"})
    job = has_begun and claim()
    acme.api.post("/tickets", {"ticketId": "T-42", "context": {"status": "refunded"}})
    if job:
        finish(job)
    work()
    assert (smtp.texts, len(shop.calls), acme.snapshot()["context"]) == (texts, int(has_begun), {"status": "refunded"})


def test_no_proposal_comes_between_an_action_and_its_reply(acme, shop):
    shop.approved()
    finish(claim())
    assert acme.try_proposing().json()["code"] == "delivery_unresolved"


@pytest.mark.parametrize(("then", "status"), [("wait", "open"), ("close", "closed")])
def test_an_action_needs_no_reply_and_answers_nobody(acme, shop, smtp, events, then, status):
    proposal = acme.approve(shop.drafted(text=None, customer={"id": "no-email"}), then=then)
    work()
    snapshot = acme.snapshot()
    assert (shop.names, smtp.mails, acme.deliveries(), snapshot["status"]) == (["refund"], [], [], status)
    assert ("action_done" in str(events.events("ticket.needs_draft"))) == snapshot["needsReply"] == (then == "wait")
    assert acme.api.get("/proposals").json()["items"][0]["draftId"] == proposal["draftId"]
    assert acme.api.get("/reports/quality").json()["items"][0]["actionsApproved"] == 1
    assert acme.reviewer.open(proposal).submit(do="keep").status == 422
    assert "Approved, with no reply" in acme.lead.open(f"{acme.customer_url()}timeline/").text
    assert "ORD-55" in exported(acme, "no-email")
    assert "intact" in command("audit verify")


def test_a_waiting_workflow_gets_the_reply_only_when_the_action_is_done(acme, shop, n8n):
    assert n8n.start().tries(None, actions=[CANCEL]).status_code == 422
    execution = n8n.start()
    shop.answers.append(DECLINED)
    acme.approve(execution.asks(actions=[CANCEL]), acknowledge="on")
    work()
    assert execution.calls == []
    latest(acme).approve(acknowledge="on")
    work()
    assert execution.outcomes == ["approved"]


def test_a_release_on_request_waits_for_the_actions(acme, shop, smtp):
    command("channel set email --tenant acme --on-request")
    proposal = shop.approved()
    shop.change(paused=True)
    release = {name: proposal[name] for name in ("ticketId", "ticketVersion", "digest")}
    assert acme.api.post("/deliveries", release).status_code == 201
    work()
    assert (smtp.mails, "This action is paused" in acme.ticket_page(acme.lead).text) == ([], True)
    shop.change(paused=False)
    work()
    assert smtp.texts == [TEXT]


def test_a_wrong_header_token_holds_the_action(acme, shop, smtp):
    shop.answers.append((403, {}, {}))
    shop.approved()
    work()
    assert "The action “refund” is held" in acme.admin.open("/admin/").text
    shop.change(header_token="right")
    work()
    assert smtp.texts == [TEXT]


def test_a_receipt_fits_only_its_own_kind_of_step(acme, shop, globex):
    shop.approved()
    work()
    action = shop.calls[0]["actionId"]
    assert acme.receipt("bounced", {"deliveryId": action}).status_code == 404
    assert acme.api.post(f"/actions/{acme.delivery()['deliveryId']}/receipt", {"outcome": "failed"}).status_code == 404
    assert globex.api.post(f"/actions/{action}/receipt", {"outcome": "failed"}).status_code == 404


def test_one_customers_refund_is_neither_kept_for_nor_told_to_the_next(acme, shop):
    shop.approved(CANCEL, refund())
    finish(claim())
    assert acme.patch(customer={"id": "c-10", "email": "bo@b.example"})["actionsTaken"] == []
    latest(acme).submit(do="keep")
    assert left_to_do(acme) == []


@pytest.mark.parametrize("text", [TEXT, None])
def test_erasure_clears_the_arguments_and_stops_what_is_left(acme, shop, text):
    acme.approve(shop.drafted(refund(), CANCEL, text=text))
    finish(claim())
    assert "Refund 49.00 EUR on ORD-55" in exported(acme, "c-9")
    command("erase --tenant acme --customer c-9 --yes")
    work()
    assert shop.names == ["refund"]
    assert "ORD-55" not in str(everything_stored())
    assert acme.lead.open("/admin/deliveries/").status == shop.page_of(acme.lead).status == 200
    assert "intact" in command("audit verify")


def test_a_changed_argument_is_never_sent_and_fails_the_audit(acme, shop):
    shop.approved()
    [action] = Draft.objects.get().actions
    with past_the_triggers("no_update", Draft):
        Draft.objects.update(actions=[action | refund(amount=4900)])
    work()
    assert shop.calls == []
    with pytest.raises(Refusal, match="was changed"):
        command("audit verify")


def codes(proposal):
    return [each["code"] for each in proposal["warnings"]]


@pytest.mark.parametrize("ticket", ["T-42", "T-2"])
def test_an_action_proposed_afresh_comes_back_when_the_first_proves_done(acme, shop, smtp, ticket):
    shop.answers.append(DROP)
    shop.approved()
    work()
    shop.page_of(acme.lead).submit(finding="lost", note="Not in the shop.")
    shop.approved(ticket=ticket)
    shop.receipt("done")
    work()
    assert (shop.names, smtp.mails) == (["refund"], [])
    assert "would be done twice" in acme.reviewer.open(acme.ticket(ticket).drafts.latest("version").url).text


def test_a_lead_is_told_when_an_action_proposed_afresh_was_done_twice(acme, shop, smtp):
    shop.answers.append(DROP)
    shop.approved()
    work()
    shop.page_of(acme.lead).submit(finding="lost", note="Not in the shop.")
    shop.approved()
    work()
    shop.receipt("done", call=0)
    assert acme.ticket().deliveries.get(pk=shop.calls[0]["actionId"]).needs_person


def test_nothing_follows_an_action_whose_reports_disagree(acme, shop, smtp):
    shop.approved(refund(), CANCEL)
    finish(claim())
    shop.receipt("failed")
    work()
    assert (shop.names, smtp.mails, left_to_do(acme)) == (["refund"], [], ["cancel"])
    assert "disagree" in latest(acme).text
    assert "Promises a refund" in latest(acme).text


def test_a_later_version_comes_back_with_an_action_that_proves_not_done(acme, shop, smtp):
    shop.approved()
    finish(claim())
    acme.says("Any news?")
    acme.approve(acme.propose(TEXT))
    shop.receipt("failed")
    shop.page_of(acme.lead).submit(finding="lost", note="The bank sent it back.")
    work()
    assert (smtp.mails, left_to_do(acme)) == ([], ["refund"])


def test_an_action_that_proves_not_done_after_the_reply_comes_back_alone(acme, shop, smtp):
    acme.approve(shop.drafted(), then="close")
    work()
    shop.receipt("failed")
    shop.page_of(acme.lead).submit(finding="lost", note="The bank sent it back.")
    assert "came-back" in acme.queues_of("T-42")
    latest(acme).approve()
    work()
    assert (shop.names, smtp.texts, acme.snapshot()["status"]) == (["refund", "refund"], [TEXT], "closed")


def test_an_erased_action_can_be_settled_on_a_ticket_that_went_to_someone_else(acme, shop, smtp):
    shop.answers.append(DROP)
    shop.approved()
    work()
    other = {"id": "c-10", "email": "bo@b.example"}
    acme.patch(customer=other)
    command("erase --tenant acme --customer c-9 --yes")
    shop.page_of(acme.lead).submit(finding="lost", note="Not in the shop.")
    acme.says("Hello", customer=other)
    assert acme.try_proposing().status_code == 201


def test_a_done_action_stays_with_its_customer_whatever_reason_its_twin_gives(acme, shop, smtp):
    acme.approve(shop.drafted(refund(order="ORD-7731")), acknowledge="on")
    work()
    other = {"id": "c-10", "email": "bo@b.example"}
    acme.patch(customer=other)
    again = refund(order="ORD-7731", reason="ORD-7731 never came")
    assert "repeated_action" in codes(shop.drafted(again, ticket="T-2"))
    assert "repeated_action" not in codes(shop.drafted(again, ticket="T-3", customer=other))


@pytest.mark.parametrize("amount", ["5000", "5,000", "5000,00", "5000 EUR", "€5000", 10**15])
def test_an_amount_is_checked_however_it_is_written(shop, amount):
    shop.offer("pay", sentence="Pay {amount}")
    proposal = shop.drafted({"name": "pay", "arguments": {"amount": amount}})
    assert {"unknown_argument", "argument_differs"} <= set(codes(proposal))


def test_a_number_too_large_to_check_is_refused(acme, shop):
    acme.says()
    assert "too large" in acme.try_proposing(actions=[refund(amount=10**30)]).json()["detail"]


def test_a_reviewer_can_fill_in_an_action_with_no_schema_or_a_generated_one(acme, shop, smtp):
    amounts = {"amount": {"$ref": "#/$defs/money"}, "fee": {"anyOf": [{"type": "number"}, {"type": "null"}]}}
    shop.offer("credit", schema=json.dumps({"$defs": {"money": {"type": "number"}}, "properties": amounts}))
    for name in ("cancel", "credit"):
        acme.says("It was 5.", name)
        page = acme.reviewer.open(acme.propose("Thank you.", name)).submit(do="add_action", actionName=name)
        page.approve(**{field: "5" for field in page.values if field.startswith("argument-")})
        work()
    assert [each["arguments"] for each in shop.calls] == [{"order": "5"}, {"amount": 5, "fee": 5}]


def test_an_edit_that_needs_a_lead_is_in_the_queue_for_a_second_person(acme, shop):
    shop.change(approver="lead")
    acme.reviewer.open(shop.drafted()).approve(body=f"{TEXT} Sorry.")
    assert "second" in acme.queues_of("T-42")


def test_the_agent_is_told_which_actions_were_rejected(acme, shop):
    acme.reviewer.open(shop.drafted(text=None)).reject(note="Too much.")
    assert acme.snapshot()["feedback"]["actions"] == ["Refund 49.00 EUR on ORD-55"]


def test_a_lead_can_take_back_their_word_that_it_was_done(acme, shop, smtp):
    shop.answers.append(DROP)
    shop.approved()
    work()
    shop.page_of(acme.lead).submit(finding="arrived", note="It is in the shop.")
    work()
    page = shop.page_of(acme.lead)
    assert "wasn't done after all" in page.text
    page.submit(finding="lost", note="That was another order.")
    assert left_to_do(acme) == ["refund"]


def test_what_went_out_includes_an_action_whose_reply_was_stopped(acme, shop, smtp):
    shop.approved()
    finish(claim())
    acme.says("Any news?")
    assert "Refund 49.00 EUR" in acme.lead.open(f"{acme.customer_url()}timeline/?only_delivered=on").text
    assert "An action before it had already begun" in acme.reviewer.open("/admin/queues/review/").text


def test_the_approver_is_told_when_an_action_with_no_reply_fails(acme, shop):
    shop.answers.append(DECLINED)
    shop.approved(text=None)
    work()
    assert "An action that you approved on T-42 failed" in acme.reviewer.open("/admin/queues/review/").text


@pytest.mark.parametrize(
    "mistake",
    [{"limit_argument": "amount", "limit": 100}, {"schema": '{"amount": 49}'}, {"sentence": "Refund {amount"}],
)
def test_the_catalogue_refuses_a_rule_that_would_protect_nothing(shop, mistake):
    with pytest.raises(Refusal):
        shop.change(**mistake)
