"""POST /reviews: a message and its draft in one call."""

import pytest

from tests.support.cast import everything_stored, work
from tests.support.waiting import review

SECOND = {"id": "m-2", "body": "Any news?"}


def post(desk, *arguments, **fields):
    return desk.api.post("/reviews", review(*arguments, **fields))


def bodies(desk):
    return [message["body"] for message in desk.snapshot()["messages"]]


def test_one_call_gives_a_draft_and_asks_nobody_for_another(acme, smtp, events):
    answer = post(acme)
    assert answer.status_code == 201
    assert answer.json()["state"] == "pending"
    acme.approve(answer.json())
    work()
    assert smtp.texts == ["We are on it."]
    assert events.events("ticket.needs_draft") == []


def test_the_message_that_came_with_a_draft_is_not_told_as_a_later_change(acme):
    proposal = post(acme, message={"id": "m-1", "body": "My first words."}).json()
    acme.says("My second words.")
    text = acme.reviewer.open(proposal).text
    assert (text.count("My first words."), text.count("My second words.")) == (1, 2)


@pytest.mark.parametrize("then", ["nothing", "approve", "edit", "reject", "write again"])
def test_a_repeat_changes_nothing(acme, then):
    first = post(acme).json()
    page = acme.reviewer.open(first)
    {
        "nothing": lambda: None,
        "approve": page.approve,
        "edit": lambda: page.approve(body="Mine."),
        "reject": page.reject,
        "write again": lambda: post(acme, "Soon.", message=SECOND),
    }[then]()
    work()
    before = everything_stored()
    again = post(acme)
    assert again.status_code == 200
    assert again.json()["draftId"] == first["draftId"]
    assert everything_stored() == before


def test_a_draft_for_an_overtaken_message_is_stale(acme):
    acme.says("Where is my parcel?", message={"id": "m-1"}, subject="Late")
    newer = post(acme, "Soon.", message=SECOND).json()
    refused = post(acme)
    assert refused.status_code == 409
    assert refused.json()["code"] == "stale_ticket"
    assert acme.outcome(newer)["state"] == "pending"


def test_a_refused_draft_leaves_its_new_message_stored_and_asks_for_another(acme, events):
    acme.says(message=SECOND | {"sentAt": "2026-05-01T10:05:00Z"})
    late = {"id": "m-1", "body": "Where is my parcel?", "sentAt": "2026-05-01T10:00:00Z"}
    for _ in range(2):
        refused = acme.api.post("/reviews", review(message=late), Idempotency_Key="k")
        assert refused.json()["code"] == "stale_ticket"
    assert bodies(acme) == ["Where is my parcel?", "Any news?"]
    work()
    assert [each["data"]["ticketVersion"] for each in events.events("ticket.needs_draft")] == [1, 2]


def test_a_new_ticket_stays_when_its_draft_is_refused(acme):
    assert post(acme, policyRevision="old").json()["code"] == "stale_policy"
    assert acme.snapshot()["needsReply"]


@pytest.mark.parametrize(
    "fault",
    [{"body": " "}, {"body": "x" * 2001}, {"ticketVersion": 1}, {"resumeUrl": "https://n8n.example/webhook-waiting/1"}],
)
def test_an_invalid_call_stores_nothing(acme, fault):
    before = everything_stored()
    assert acme.api.post("/reviews", review() | fault).status_code == 422
    assert everything_stored() == before


def test_the_reviewer_is_told_of_a_message_that_the_workflow_may_not_have_seen(acme):
    assert "may not have seen" not in acme.reviewer.open(post(acme).json()).text
    page = acme.reviewer.open(post(acme, "Soon.", message=SECOND).json())
    assert "The workflow may not have seen 1 unanswered message" in page.text
    assert "the workflow may not have seen this Where is my parcel?" in page.text
    assert "may not have seen 1" in page.submit(do="keep", body="Mine.").text


def test_a_message_without_an_id_can_be_drafted_for_again_after_a_note(acme):
    message = {"body": "Where is my parcel?"}
    page = acme.reviewer.open(post(acme, message=message).json())
    page.submit(do="note", teamNote="A regular.").reject()
    assert post(acme, "Better.", message=message).status_code == 201
    assert bodies(acme) == ["Where is my parcel?"]


def test_a_draft_written_under_an_earlier_context_is_stale(acme):
    acme.reviewer.open(post(acme, context={"order": "packed"}).json()).reject()
    acme.api.post("/tickets", {"ticketId": "T-42", "context": {"order": "lost"}})
    assert post(acme, "It is packed.", context={"order": "packed"}).json()["code"] == "stale_ticket"
    assert acme.snapshot()["context"] == {"order": "lost"}


@pytest.mark.parametrize("how", ["written", "edited", "edited and approved"])
def test_a_proposal_never_displaces_what_a_person_wrote(acme, how):
    acme.set(hold_seconds=60)
    page = acme.reviewer.open(post(acme).json())
    if how == "written":
        acme.ticket_page(acme.reviewer).submit(do="reply", body="Mine.")
    else:
        page.submit(body="Mine.", **{"do": "keep"} if how == "edited" else {"decision": "approve"})
    before = acme.snapshot()
    for refused in (post(acme, "Another."), acme.try_proposing("Another.")):
        assert refused.status_code == 409
        assert refused.json()["code"] == "reply_pending"
    assert acme.snapshot() == before


def test_a_proposal_that_stops_an_approved_reply_tells_its_approver(acme):
    acme.set(hold_seconds=60)
    acme.approve(post(acme).json())
    newer = post(acme, "Another.").json()
    told = "The reply that you approved on T-42 was stopped, and wasn't sent. The agent proposed another text"
    assert told in acme.reviewer.open("/admin/").text
    assert told not in acme.lead.open("/admin/").text
    assert f"{acme.reviewer.email} had approved draft 1, which was never sent" in acme.lead.open(newer).text
    assert told not in acme.reviewer.post(f"/admin/deliveries/{acme.delivery()['deliveryId']}/dismiss/").text


def answered(desk, **fields):
    desk.approve(post(desk).json(), **fields)
    work()


@pytest.mark.parametrize("then, status", [("wait", "sent"), ("close", "closed")])
def test_a_follow_up_is_marked_reviewed_and_sent(acme, smtp, then, status):
    answered(acme, then=then)
    assert acme.try_proposing("Your parcel has left.").status_code == 409
    proposal = acme.propose("Your parcel has left.", followUp=True)
    assert acme.outcome(proposal)["followUp"]
    page = acme.reviewer.open(proposal)
    assert "This is a follow-up" in page.text
    page.approve(then=page.values["then"], body="It has left.")
    work()
    assert smtp.texts == ["We are on it.", "It has left."]
    assert acme.snapshot()["status"] == status


@pytest.mark.parametrize("then, status", [("wait", "sent"), ("close", "closed")])
@pytest.mark.parametrize("end", ["rejected", "outdated"])
def test_a_follow_up_that_comes_to_nothing_leaves_the_ticket_as_it_was(acme, then, status, end):
    answered(acme, then=then)
    proposal = post(acme, "Your parcel has left.", followUp=True, message=None).json()
    if end == "rejected":
        acme.reviewer.open(proposal).reject()
    else:
        acme.api.post("/tickets", {"ticketId": "T-42", "context": {"order": "lost"}})
    assert acme.snapshot()["status"] == status
    assert acme.queues_of() == set()


@pytest.mark.parametrize(
    "subject, sent_as",
    [(each, each) for each in ("AW: Spät", "SV: Sen", "re: late", "RE : En retard", "Re[2]: Late", "Antw: Laat")]
    + [("Refund: late", "Re: Refund: late")],
)
def test_a_subject_that_is_a_reply_gets_no_second_prefix(acme, subject, sent_as):
    assert acme.outcome(post(acme, subject=subject).json())["final"]["subject"] == sent_as


def test_a_first_outbound_message_has_no_prefix(acme):
    assert acme.outcome(post(acme, message=None, subject="Your order").json())["final"]["subject"] == "Your order"


@pytest.mark.parametrize("what_stands", ["a draft for a newer message", "a person's edit"])
def test_the_details_of_a_refused_call_void_nothing(acme, what_stands):
    page = acme.reviewer.open(post(acme, context={"order": "shipped"}).json())
    if what_stands == "a person's edit":
        page.submit(do="keep", body="Mine.")
    else:
        post(acme, "Soon.", message=SECOND)
    before = acme.snapshot()
    refused = post(acme, "Packed.", context={"order": "packed"}, summary="In other words")
    assert refused.status_code == 409
    assert refused.json()["messageStored"]
    assert acme.snapshot() == before


def test_any_number_in_the_context_equals_itself(acme):
    context = {"large": 1e23, "small": 1e-9, "whole": 7.0}
    assert [post(acme, text, context=context).status_code for text in ("One.", "Two.")] == [201, 201]


def test_rejected_follow_ups_block_no_later_one(acme):
    answered(acme)
    for number in range(4):
        acme.reviewer.open(acme.propose(f"News {number}.", followUp=True)).reject()
    assert acme.snapshot()["status"] == "sent"
