"""Standing approvals."""

from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from approvals.models import Decision
from approvals.saved.actions import proposing
from approvals.saved.blank_types import Kind, fits
from supportdesk.core.audit.models import AuditEvent
from supportdesk.core.lib.db import past_the_triggers
from supportdesk.core.tenants.actions.people import change_member
from supportdesk.privacy.verifying import verify_trail
from tests.support.cast import exported, work
from tests.support.saved import AGENT, TYPES

FILE = {"name": "a.txt", "contentType": "text/plain", "data": "aGk="}
QUESTION = {"id": "1", "body": "Hello, could you tell me where my order is?"}


def why_left(proposal):
    assert proposal["state"] == "pending"
    return AuditEvent.objects.get(event="draft.left_to_a_person", target_id=proposal["draftId"]).data["reason"]


def test_fifty_approvals_in_a_row_earn_it_and_an_edit_starts_the_count_again(acme, routine):
    acme.approve(routine.ask())
    acme.approve(routine.ask(), body="Hello, we are looking for it.")
    assert routine.pairing.in_a_row == 0
    acme.set(hold_seconds=10)
    undone = acme.approve(routine.ask())
    acme.reviewer.open(undone).submit(do="undo")
    for _ in range(49):
        acme.approve(routine.ask())
    acme.set(standing_approvals=True)
    assert "So far they have 49 times" in routine.page().save(**TYPES, sample_percent=10, daily_cap=5).text
    assert "49 in a row" in acme.lead.open("/admin/quality/").text
    acme.approve(routine.ask())
    assert "Approved in advance" in routine.page().save(**TYPES).text


def test_a_draft_that_came_back_counts_once(acme, routine):
    acme.set(hold_seconds=10)
    first = routine.ask()
    acme.says("Are you there?", ticket="R-1", customer={"email": "dana1@example.com"})
    kept = acme.reviewer.open(first).submit(do="keep")
    kept.approve(acknowledge="on")
    assert routine.pairing.in_a_row == 1
    undone = acme.reviewer.open(kept.url).submit(do="undo")
    assert routine.pairing.in_a_row == 0
    undone.approve(acknowledge="on")
    assert routine.pairing.in_a_row == 1
    work(seconds=11)
    again = acme.reviewer.open(undone.url).submit(do="keep")
    again.approve(acknowledge="on")
    assert len(acme.deliveries("R-1")) == 3
    assert routine.pairing.in_a_row == 1


def test_it_is_off_by_default_and_only_a_lead_gives_it(acme, routine):
    routine.earn()
    fields = TYPES | {"sample_percent": 10, "daily_cap": 100}
    assert "turned off" in routine.page().save(**fields).text
    acme.set(standing_approvals=True)
    assert routine.page(acme.auditor).save(**fields).status == 403
    assert routine.page().save(kind_0="date").status == 200
    assert routine.ask()["state"] == "pending"


def test_a_matching_proposal_goes_out_as_the_leads_standing_approval(acme, routine, smtp, events):
    routine.stand()
    work()
    events.requests.clear()
    acme.set(hold_seconds=10)
    proposal = routine.ask()
    assert proposal["state"] == "approved"
    work()
    assert acme.delivery("R-2")["state"] == "held"
    work(seconds=11)
    assert acme.delivery("R-2")["state"] == "sent"
    assert "draft.waiting" not in [each.json["type"] for each in events.requests]
    decision = acme.outcome(proposal)["decision"]
    assert decision["standing"]
    assert decision["reviewer"] == "lead@acme.example"
    assert "no person read this reply" in acme.lead.open(acme.customer_url("R-2") + "timeline/").text
    assert "(standing approval)" in acme.ticket_page(acme.lead, "R-2").text
    assert '"standing": true' in exported(acme, "dana2@example.com")
    [figures] = acme.api.get("/reports/quality").json()["items"]
    assert [figures["approvedUnedited"], figures["approvedInAdvance"]] == [1, 1]
    assert "lead@acme.example" not in acme.auditor.open("/admin/reviewers/").text
    assert routine.pairing.in_a_row == 50
    assert verify_trail(actor=acme.operator) == []
    with past_the_triggers("no_update", Decision):
        Decision.objects.update(standing=None)
    assert "was changed or inserted" in verify_trail(actor=acme.operator)[0]


def test_it_holds_for_one_token_agent_version_and_team(acme, routine):
    routine.stand()
    assert routine.ask(acme.token("draft"))["state"] == "pending"
    assert routine.ask(agent=AGENT | {"version": "2"})["state"] == "pending"
    assert routine.ask(team="billing")["state"] == "pending"
    same_words = "Hello Dana, thank you for asking about order A-1. Its status is: packed."
    assert routine.ask(savedReply=None, body=same_words)["state"] == "pending"


def test_what_needs_a_person_after_all(acme, routine, shop):
    routine.stand()
    cases = [
        ("blank", {"context": {"order": "A-1. You get a full refund", "status": "packed"}}),
        ("blank", {"context": {"order": "A-1", "status": "lost"}}),
        ("blank", {"customer": {"email": "x@example.com", "name": "YourRefundIsApproved"}}),
        ("warning", {"findings": [{"title": "Unsure"}]}),
        ("file", {"attachments": [FILE]}),
        ("file", {"message": QUESTION | {"attachments": [FILE]}}),
        ("cc", {"message": QUESTION | {"cc": ["boss@example.com"]}}),
        ("addressee", {"message": QUESTION | {"from": "other@example.com"}}),
        ("subject", {"subject": "We will refund you today"}),
        ("subject", {"subject": "See https://evil.example"}),
        ("addressee", {"channel": "nowhere"}),
    ]
    assert [why_left(routine.ask(**fields)) for _, fields in cases] == [why for why, _ in cases]
    refund = {"name": "refund", "arguments": {"amount": 5, "currency": "EUR", "order": "A-1"}}
    assert why_left(routine.ask(actions=[refund])) in ("warning", "action")
    acme.set(second_reviewer="authored")
    proposal = routine.ask()
    assert why_left(proposal) == "second_reviewer"
    assert "A second-reviewer rule is on" in acme.reviewer.open(proposal).text


@pytest.mark.parametrize(
    ("before", "why"),
    [
        ({"message": {"author": "note", "body": "Careful with her."}}, "note"),
        ({"message": {"author": "auto", "body": "I am away."}}, "after_automatic"),
        ({"subject": "Other words"}, "subject"),
    ],
)
def test_what_came_before_on_the_ticket_counts(acme, routine, before, why):
    routine.stand()
    call = routine.call()
    acme.api.post("/tickets", {name: call[name] for name in ("ticketId", "subject", "customer")} | before)
    assert why_left(acme.api.post("/reviews", call).json()) == why


def test_it_never_answers_twice_running_and_never_follows_up(acme, routine):
    routine.stand()
    call = routine.call()
    acme.api.post("/reviews", call)
    work()
    follow_up = {"ticketId": "R-2", "savedReply": "order-status", "agent": AGENT, "followUp": True}
    proposal = acme.api.post("/proposals", follow_up | {"ticketVersion": acme.ticket("R-2").revision}).json()
    assert why_left(proposal) == "follow_up"
    for more in ({"message": QUESTION | {"id": "2"}}, {"ticketId": "R-new"}):
        assert why_left(acme.api.post("/reviews", call | more).json()) == "after_automatic"


def test_a_workflow_cannot_try_again_until_its_draft_escapes_the_sample(acme, routine, monkeypatch):
    routine.stand()
    monkeypatch.setattr(proposing.chance, "random", iter([0.09, 0.11, 0.11]).__next__)
    sampled = routine.ask()
    assert why_left(sampled) == "sample"
    again = {"ticketId": "R-2", "ticketVersion": sampled["ticketVersion"], "savedReply": "order-status", "agent": AGENT}
    assert why_left(acme.api.post("/proposals", again).json()) == "not_first"
    assert routine.ask()["state"] == "approved"


def test_the_daily_cap(acme, routine, monkeypatch):
    routine.stand(daily_cap=2)
    assert [routine.ask()["state"] for _ in range(3)] == ["approved", "approved", "pending"]
    routine.page().submit(at=f"{routine.pairing.get_absolute_url()}withdraw/").save()
    assert why_left(routine.ask()) == "cap"
    tomorrow = timezone.now() + timedelta(days=1)
    monkeypatch.setattr(timezone, "now", lambda: tomorrow)
    assert routine.ask()["state"] == "approved"


def test_withdrawing_twice_claims_one_withdrawal_and_the_stopped_reply_says_why(acme, routine):
    routine.stand()
    acme.set(hold_seconds=10)
    proposal = routine.ask()
    old = routine.page()
    withdraw = f"{routine.pairing.get_absolute_url()}withdraw/"
    assert "Withdrawn." in old.submit(at=withdraw).text
    assert "nothing to withdraw" in old.submit(at=withdraw).text
    page = acme.reviewer.open(proposal)
    assert page.text.index("Its standing approval ended") < page.text.index("Open draft 2")


def lose_and_regain_rights(acme):
    for role in ("reviewer", "lead"):
        change_member(actor=acme.operator, email=acme.lead.email, role=role)


def turn_off_and_on(acme):
    for value in (False, True):
        acme.set(standing_approvals=value)


SUSPENDERS = {
    "rejected": lambda acme, routine: acme.reviewer.open(routine.ask(cc=["a@example.com"])).reject(),
    "edited": lambda acme, routine: acme.approve(routine.ask(attachments=[FILE]), body="We are looking for it."),
    "text_changed": lambda acme, routine: routine.save("Hello, your order is {context.status}."),
    "policy_changed": lambda acme, routine: acme.api.call("PUT", "/policies/default", {"instruction": "Be brief."}),
    "rights_changed": lambda acme, routine: lose_and_regain_rights(acme),
    "turned_off": lambda acme, routine: turn_off_and_on(acme),
    "withdrawn": lambda acme, routine: acme.lead.post(f"{routine.pairing.get_absolute_url()}withdraw/"),
}


@pytest.mark.parametrize("why", SUSPENDERS)
def test_what_suspends_it_also_stops_what_it_had_let_through(acme, routine, why):
    routine.stand()
    acme.set(hold_seconds=10)
    assert routine.ask()["state"] == "approved"
    SUSPENDERS[why](acme, routine)
    work(seconds=11)
    assert routine.pairing.approvals.get().ended_for == why
    assert acme.delivery("R-2")["state"] == "cancelled"
    assert "review" in acme.queues_of("R-2")
    assert routine.ask()["state"] == "pending"
    assert "Suspended" in routine.page().text


def test_a_note_during_the_hold_brings_it_to_a_person(acme, routine):
    routine.stand()
    routine.ask()
    acme.ticket_page(acme.reviewer, "R-2").submit(do="note", note="Don't send this.")
    work()
    assert acme.delivery("R-2")["state"] == "cancelled"
    assert "review" in acme.queues_of("R-2")


def test_it_ends_after_30_days(acme, routine, monkeypatch):
    routine.stand()
    then = timezone.now() + timedelta(days=30)
    monkeypatch.setattr(timezone, "now", lambda: then)
    assert routine.ask()["state"] == "pending"


PREFIX = "https://acme.example/track/"
FITTING = {
    "date": ["2027-01-11", "11.01.2027", "1/11/2027", "Monday, 11 January 2027", "Jan 11", "3rd of May", "3. März"],
    "amount": ["12", "12.50", "€1,299.00", "1.299,00 €", "USD 40", "40 EUR"],
    "reference": ["#1042", "ORD-2027-0815", "1Z999AA10123456784", "112-1234567-1234567"],
    "given_name": ["Dana", "Zoë", "Дарья"],
    "link": [f"{PREFIX}A-1042", f"{PREFIX}0b7e1c52-1c0e-4f7a-9d55-3f2f6f1f7a10"],
}
UNFITTING = {
    "date": ["tomorrow, or free", "May", "0800 123 4567", "11 January\nrefund", "May may march", "2027"],
    "amount": ["40 OFF", "08001234567", "all of it", "€40 €", "40\n"],
    "reference": ["REFUND-OK-1", "abc", "A 1", "evil.example/1", "A-1\n", "YOU-GET-ALL-1"],
    "given_name": ["Dana Reyes", "dana", "NoRefundForYou", "全额退款", "Evil.Com", "Refund-Approved"],
    "link": [f"{PREFIX}../1", f"{PREFIX}your-refund-is-approved-1", f"{PREFIX}1?to=x", "https://evil.example/1"],
}


def fitting(values, kind):
    blank_type = {"kind": kind, "given": [PREFIX] if kind == "link" else []}
    return [value for value in values if fits(value, blank_type, language="de")]


@pytest.mark.parametrize("kind", FITTING)
def test_each_type_takes_its_values_and_nothing_more(kind):
    assert fitting(FITTING[kind] + UNFITTING[kind], kind) == FITTING[kind]


@given(
    words=st.lists(st.sampled_from(["refund", "Your", "money", "approved", "Free", "call", "today"]), min_size=3),
    joint=st.sampled_from([" ", "", "-", "_", ".", "/", "\n", "1"]),
    start=st.sampled_from(["", "1 ", "11 May ", "#1", "€5 ", PREFIX]),
)
def test_no_type_holds_a_sentence(words, joint, start):
    assert [kind for kind in Kind.values if fitting([start + joint.join(words)], kind)] == []
