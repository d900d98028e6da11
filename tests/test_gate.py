"""Only approved text is sent."""

import hashlib
import json

import pgtrigger
import pytest
from django.db import DatabaseError, connection, transaction

from approvals.delivery.actions.outbox import claim_deliveries
from approvals.delivery.models import Delivery
from approvals.models import Decision, Draft
from supportdesk.core.tenants.actions.people import remove_member
from supportdesk.core.tenants.models import User
from tests.support.cast import everything_stored, later, work

TEXT = "Please share the order reference."
CHANGES = {
    "an edit": lambda desk, draft: desk.drafter.open(draft).submit(do="keep", body="Edited"),
    "a reply by hand": lambda desk, draft: desk.ticket_page(desk.drafter).submit(do="reply", body="By hand"),
    "a new proposal": lambda desk, draft: desk.propose("Another"),
    "a customer's message": lambda desk, draft: desk.says("One more thing"),
    "another customer": lambda desk, draft: desk.api.call(
        "PATCH", "/tickets/T-42", {"customer": {"email": "s@x.example"}}
    ),
    "another address": lambda desk, draft: desk.api.call(
        "PATCH", "/tickets/T-42", {"customer": {"id": "c-9", "email": "d@x.example"}}
    ),
    "closing": lambda desk, draft: desk.ticket_page(desk.lead).submit(do="close"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_after_approval_stops_the_send(acme, smtp, change):
    proposal = acme.approved()
    CHANGES[change](acme, proposal)
    assert acme.delivery()["state"] == "cancelled"
    work()
    assert smtp.mails == []
    assert acme.queues_of() or change == "closing"


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_while_the_page_is_open_refuses_the_approval(acme, change):
    page = acme.reviewer.open(proposal := acme.drafted())
    CHANGES[change](acme, proposal)
    before = everything_stored()
    refused = page.approve(body="What I typed")
    assert refused.status == 409
    assert refused.fields["body"] == "What I typed"
    assert everything_stored() == before
    shown = {"an edit": "Edited", "a customer's message": "One more thing", "another address": "now d@x.example"}
    assert shown.get(change, "The ticket changed") in refused.text


LAPSES = {
    "expired": lambda desk: work(hours=25),
    "policy changed": lambda desk: desk.api.call("PUT", "/policies/default", {"instruction": "New"}),
    "may no longer approve": lambda desk: remove_member(actor=desk.operator, email=desk.reviewer.email),
    "may no longer": lambda desk: desk.person("drafter", "reviewer"),
    "no longer approve": lambda desk: desk.person("reviewer", teams=["legal"]),
    "who approved it": lambda desk: User.objects.filter(email=desk.reviewer.email).update(is_active=False),
    "second person": lambda desk: desk.set(second_reviewer="always"),
}


@pytest.mark.parametrize("reason", LAPSES)
def test_a_lapsed_approval_sends_the_text_back_for_review(acme, smtp, reason):
    acme.says()
    proposal = acme.approve(acme.propose(agent={"name": "drafter", "version": "12"}))
    LAPSES[reason](acme)
    work()
    assert smtp.mails == []
    assert acme.delivery()["state"] == "cancelled"
    assert {"review", "came-back"} <= acme.queues_of()
    page = acme.lead.open(f"/admin/drafts/{acme.outcome(proposal)['final']['draftId']}/")
    assert page.fields["body"] == TEXT
    assert reason in page.text
    assert "drafter v12" in page.text


def test_a_policy_revised_while_the_page_is_open_must_be_read_first(acme, smtp):
    page = acme.reviewer.open(acme.drafted())
    acme.api.call("PUT", "/policies/default", {"instruction": "Never ask for references."})
    again = page.approve()
    assert again.status == 409
    assert "Never ask for references." in again.text
    again.approve()
    work()
    assert smtp.texts == [TEXT]


@pytest.mark.parametrize("field", ["body", "recipient", "subject"])
def test_text_changed_behind_our_back_is_not_sent(acme, smtp, field):
    acme.approved()
    with pgtrigger.ignore("approvals.Draft:no_update"):
        Draft.objects.update(**{field: "evil@example.com"})
    work()
    assert smtp.mails == []
    assert acme.delivery()["state"] == "cancelled"


@pytest.mark.parametrize("field", ["digest", "ticketVersion"])
@pytest.mark.parametrize("value", ["", "1", "\x00", "9" * 40])
def test_an_approval_names_its_digest_and_revision(acme, field, value):
    assert acme.reviewer.open(acme.drafted()).approve(**{field: value}).status == 409
    assert acme.deliveries() == []


def test_the_digest_can_be_recomputed_as_documented(acme):
    proposal = acme.drafted("Grüße\r\n")
    parts = [acme.ticket().salt, "email", "dana@example.com", "Re: Charged twice", "Grüße\n"]
    text = json.dumps(parts, ensure_ascii=False, separators=(",", ":"))
    assert proposal["digest"] == hashlib.sha256(text.encode()).hexdigest()


def test_without_an_address_approval_is_refused_until_one_is_set(acme, smtp):
    page = acme.reviewer.open(proposal := acme.drafted(customer={"phone": "12345"}))
    assert "Set an address" in page.text
    assert page.approve().status == 409
    acme.reviewer.post(f"/admin/customers/{acme.ticket().customer_id}/", phone="12345", email="dana@example.com")
    acme.reviewer.open(proposal).submit(do="keep").approve()
    work()
    assert [mail["To"] for mail in smtp.mails] == ["dana@example.com"]


def test_an_address_filled_in_on_another_ticket_is_caught(acme, smtp):
    proposal = acme.drafted(customer={"id": "c-9"})
    acme.says(ticket="T-43")
    page = acme.reviewer.open(proposal)
    assert page.approve().status == 409
    assert "now dana@example.com" in page.text
    page.submit(do="keep").approve()
    work()
    assert len(smtp.mails) == 1


@pytest.mark.parametrize("mode", ["always", "flagged"])
def test_two_people_approve_one_digest(acme, smtp, mode):
    acme.set(second_reviewer=mode)
    proposal = acme.drafted("We will refund you.")
    for _ in range(2):
        acme.approve(proposal, acknowledge="on")
    assert acme.outcome(proposal)["state"] == "pending"
    assert acme.deliveries() == []
    assert Decision.objects.count() == 1
    assert "second" in acme.queues_of()
    assert "Nothing more for you" in acme.reviewer.post("/admin/queues/review/start/").text
    acme.lead.post("/admin/queues/second/start/").approve(acknowledge="on")
    work()
    assert smtp.texts == ["We will refund you."]


def test_an_edit_by_the_second_reviewer_needs_another_approval(acme):
    acme.set(second_reviewer="always")
    proposal = acme.approved()
    acme.lead.open(proposal).approve(body="Edited")
    assert acme.deliveries() == []
    acme.reviewer.post("/admin/queues/second/start/").approve()
    assert acme.outcome(proposal)["finalText"] == "Edited"


def test_flagged_needs_one_approval_once_the_warning_is_edited_away(acme):
    acme.set(second_reviewer="flagged")
    acme.approve(acme.drafted("We will refund you."), body="We will look into it.")
    assert acme.delivery()["state"] == "queued"


def test_nobody_approves_text_that_they_wrote_any_version_of(acme):
    acme.set(second_reviewer="authored")
    acme.approve(acme.drafted(), body="Mine")
    assert acme.deliveries() == []
    assert "second" in acme.queues_of()
    theirs = acme.lead.post("/admin/queues/second/start/").submit(do="keep", body="Mine, improved")
    assert [person.open(theirs.url).approve().status for person in (acme.reviewer, acme.lead)] == [409, 409]
    acme.admin.open(theirs.url).approve()
    assert acme.delivery()["state"] == "queued"


@pytest.mark.parametrize(
    "table", ["approvals_draft", "approvals_decision", "tickets_message", "tickets_policy", "audit_auditevent"]
)
@pytest.mark.parametrize(
    "statement", ["UPDATE {} SET tenant_id = tenant_id + 1", "DELETE FROM {}", "TRUNCATE {} CASCADE"]
)
def test_postgresql_keeps_the_record_append_only(acme, table, statement):
    acme.api.call("PUT", "/policies/default", {"instruction": "Be kind."})
    acme.approved()
    connection.check_constraints()
    with pytest.raises(DatabaseError, match="pgtrigger"), transaction.atomic():
        connection.cursor().execute(statement.format(table))


def test_postgresql_refuses_a_delivery_without_its_approval(acme):
    acme.approved(ticket="T-1")
    acme.reviewer.open(acme.drafted()).reject()
    forged, rejection = Delivery.objects.get(), Decision.objects.get(verdict="reject")
    forged.pk, forged.ticket, forged.draft, forged.decision = None, rejection.ticket, rejection.draft, rejection
    with pytest.raises(DatabaseError, match="needs an approval"), transaction.atomic():
        forged.save(force_insert=True)


def test_a_first_approval_that_has_lapsed_can_be_given_again(acme):
    acme.set(second_reviewer="always")
    proposal = acme.approved()
    acme.api.call("PUT", "/policies/default", {"instruction": "New"})
    acme.lead.open(proposal).approve()
    assert acme.deliveries() == []
    acme.reviewer.post("/admin/queues/review/start/").approve()
    assert acme.delivery()["state"] == "queued"


def test_a_first_approval_can_be_undone_and_its_choice_is_offered_to_the_second(acme):
    acme.set(second_reviewer="always")
    page = acme.reviewer.open(proposal := acme.drafted())
    assert "Undo" in page.approve(then="close").text
    assert acme.lead.open(proposal).values["then"] == "close"
    acme.lead.open(page.submit(do="undo").url).approve()
    assert acme.deliveries() == []


def test_each_claim_of_a_batch_meets_the_settings_as_they_then_are(acme):
    for ticket in "AB":
        acme.approved(ticket=ticket)
    claims = claim_deliveries(now=later())
    next(claims)
    acme.set(second_reviewer="always")
    assert list(claims) == []
    assert acme.delivery("B")["state"] == "cancelled"
