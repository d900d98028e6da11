"""The review desk, used without JavaScript."""

import html
import re

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from hypothesis import given
from hypothesis import strategies as st

from approvals.delivery.actions.channels import save_channel
from approvals.models import Draft
from supportdesk.core.tenants.actions.people import remove_member
from supportdesk.core.tenants.models import User
from supportdesk.desk.actions.summaries import send_summaries
from supportdesk.desk.presentation import word_diff
from tests.support.cast import PASSWORD, Person, everything_stored, later, work
from tickets.models import Ticket


def start(person, queue="review", **filters):
    return person.post(f"/admin/queues/{queue}/start/", **filters)


def test_a_ticket_goes_several_rounds(acme, smtp):
    for n in range(3):
        assert acme.says(f"Question {n}")["needsReply"]
        assert acme.queues_of() == {"needs-draft"}
        proposal = acme.propose(f"Answer {n}")
        assert acme.queues_of() == {"review"}
        acme.approve(proposal)
        work()
        assert acme.snapshot()["status"] == "sent"
        assert acme.queues_of() == set()
    assert smtp.texts == ["Answer 0", "Answer 1", "Answer 2"]
    assert [each["author"] for each in acme.snapshot()["messages"]] == ["customer", "agent"] * 3


def test_edit_and_approve_makes_the_next_version(acme, smtp):
    proposal = acme.approve(acme.drafted("Hi"), body="Hello\r\nDana")
    work()
    outcome = acme.outcome(proposal)
    assert outcome["state"] == "edited"
    assert outcome["finalText"] == "Hello\nDana"
    assert outcome["delivery"]["state"] == "sent"
    assert smtp.texts == ["Hello\nDana"]
    page = acme.ticket_page(acme.auditor).text
    assert all(
        part in page for part in ("Draft 1 Edited", "Draft 2 Approved", "reviewer@acme.example", "Delivery: sent")
    )


def test_placeholders_are_warned_of_and_sent_letter_for_letter(acme, smtp):
    text = "Hello {{ customer_name }}, {{ $json.name }}"
    proposal = acme.drafted(text)
    assert {warning["code"] for warning in proposal["warnings"]} == {"placeholder"}
    page = acme.reviewer.open(proposal)
    assert page.approve().status == 422
    assert acme.deliveries() == []
    page.approve(acknowledge="on")
    work()
    assert smtp.texts == [text]


def test_a_tick_does_not_cover_a_warning_that_an_edit_brings(acme):
    page = acme.reviewer.open(acme.drafted("We will refund you."))
    again = page.approve(body="We will refund you. See https://evil.example", acknowledge="on")
    assert again.status == 422
    assert "evil.example isn't one of your domains" in again.text
    assert Draft.objects.count() == 1
    assert again.approve(acknowledge="on").status == 200


def test_checks_use_the_tenants_own_domains_and_phrases(acme):
    acme.set(domains=["https://Acme.example/help"], forbidden_phrases=["calm down"])
    warnings = acme.drafted("Calm down, and see https://help.acme.example/a")["warnings"]
    assert [warning["code"] for warning in warnings] == ["forbidden_phrase"]


def test_the_signature_is_added_once_and_before_review(acme, smtp):
    save_channel(actor=acme.operator, name="email", new=False, signature="Acme Support")
    page = acme.reviewer.open(proposal := acme.drafted("Hi"))
    assert acme.try_proposing("Hi", ticketVersion=1).json()["draftId"] == proposal["draftId"]
    page.approve(body=page.fields["body"].replace("Hi", "Hello"))
    save_channel(actor=acme.operator, name="email", new=False, signature="Changed")
    work()
    assert smtp.texts == ["Hello\n\nAcme Support"]


def test_a_rejection_goes_back_to_the_agent_until_the_third(acme):
    acme.says()
    for n in range(3):
        assert acme.snapshot()["needsReply"]
        acme.reviewer.open(acme.propose(f"Try {n}")).reject("tone", note=f"Warmer {n}")
        assert acme.queues_of() == {"needs-draft"}
    snapshot = acme.snapshot()
    assert snapshot["needsReply"] is False
    assert snapshot["feedback"]["note"] == "Warmer 2"
    assert snapshot["feedback"]["body"] == "Try 2"
    assert acme.try_proposing().json()["code"] == "needs_person"
    snapshot = acme.says("Hello?")
    assert snapshot["needsReply"] is True
    assert snapshot["feedback"] is None


def test_a_rejection_needs_a_reason_and_no_reply_needed_closes(acme):
    page = acme.reviewer.open(acme.drafted())
    assert page.reject("").status == 422
    assert [page.reject("no_reply_needed").status for _ in range(2)] == [200, 200]
    assert acme.snapshot()["status"] == "closed"
    acme.ticket_page(acme.reviewer).submit(do="reopen")
    assert acme.snapshot()["needsReply"]


def test_a_person_may_always_write_a_follow_up(acme, smtp):
    acme.says(status="closed")
    acme.ticket_page(acme.reviewer).submit(do="reply", body="x" * 20_000).approve()
    work()
    assert smtp.texts == ["x" * 20_000]


def test_a_reply_written_on_a_stale_page_keeps_its_text(acme):
    acme.says()
    page = acme.ticket_page(acme.drafter)
    acme.says("Never mind")
    refused = page.submit(do="reply", body="Typed")
    assert refused.status == 409
    assert refused.fields["body"] == "Typed"
    assert "Never mind" in refused.text


def test_closing_says_first_that_it_cancels_a_reply(acme):
    proposal = acme.drafted()
    page = acme.ticket_page(acme.lead)
    acme.approve(proposal)
    warned = page.submit(do="close")
    assert warned.status == 409
    assert acme.delivery()["state"] == "queued"
    assert "Close, and cancel the unsent reply" in warned.text


def test_undo_works_until_the_claim(acme, smtp):
    acme.set(hold_seconds=10)
    page = acme.reviewer.open(acme.drafted("Hi"))
    assert "approved, sending in" in page.approve().text
    work()
    again = page.submit(do="undo")
    work(seconds=11)
    assert smtp.mails == []
    assert "The approval was undone." in again.text
    again.approve()
    work(seconds=11)
    assert smtp.texts == ["Hi"]
    assert again.submit(do="undo").status == 409


def test_a_stale_page_can_keep_its_text_or_ask_for_a_redraft(acme):
    page = acme.reviewer.open(acme.drafted())
    acme.says("More")
    kept = page.approve(body="Typed").submit(do="keep")
    assert kept.status == 200
    assert kept.fields["body"] == "Typed"
    assert acme.snapshot()["status"] == "drafted"
    kept.submit(do="redraft")
    assert acme.snapshot()["needsReply"]


def test_typed_text_survives_an_expired_login(acme):
    page = acme.reviewer.open(acme.drafted())
    acme.reviewer.client.logout()
    login = page.approve(body="Typed")
    back = acme.reviewer.post("/admin/login/", **login.fields, login=acme.reviewer.email.upper(), password=PASSWORD)
    assert back.url == page.url
    assert back.fields["body"] == "Typed"
    assert acme.deliveries() == []


def test_a_forged_post_decides_nothing_and_an_expired_form_keeps_its_text(acme):
    strict = Person()
    strict.client = Client(enforce_csrf_checks=True)
    strict.client.force_login(acme.reviewer.user)
    refused = strict.open(acme.drafted()).approve(body="Typed", csrfmiddlewaretoken="x" * 64)
    assert refused.status == 403
    assert acme.deliveries() == []
    assert refused.submit(do="resume").fields["body"] == "Typed"


def test_no_get_or_head_decides_or_claims(acme):
    page = acme.reviewer.open(acme.drafted())
    before = everything_stored()
    for url in (page.url, f"{page.url}watch/", "/admin/queues/review/start/", "/admin/queues/review/"):
        for visit in (acme.reviewer.client.get, acme.reviewer.client.head, Client().get):
            visit(url, page.fields | {"decision": "approve", "active": "on"})
    assert everything_stored() == before


def test_the_record_outlives_the_approver(acme):
    acme.approved(ticket="T-1")
    tab = acme.reviewer.open(acme.drafted())
    remove_member(actor=acme.operator, email=acme.reviewer.email)
    User.objects.update(email="renamed@acme.example")
    assert tab.approve().status == 403
    assert acme.deliveries() == []
    assert "reviewer@acme.example (reviewer)" in acme.ticket_page(acme.lead, "T-1").text


def test_reviewing_goes_from_the_most_urgent_and_past_skips(acme):
    acme.drafted("new", "new")
    acme.drafted("old", "old", message={"sentAt": later(hours=-5).isoformat()})
    acme.drafted("urgent", "urgent", priority="urgent")
    page = start(acme.reviewer)
    seen = [page.fields["body"], (page := page.submit(do="skip")).fields["body"]]
    assert "overdue" in page.text
    assert [*seen, (page := page.approve()).fields["body"]] == ["urgent", "old", "new"]
    assert "Nothing more for you" in page.reject().text
    assert start(acme.reviewer).fields["body"] == "urgent"


def test_reviewing_stays_within_its_filter(acme):
    for ticket, team in (("a", "billing"), ("b", "legal"), ("c", "billing")):
        acme.drafted(ticket, ticket, team=team)
    assert start(acme.reviewer, team="billing").approve().fields["body"] == "c"


def test_a_claim_is_shown_and_expires(acme):
    proposal = acme.drafted()
    start(acme.reviewer)
    assert "reviewer@acme.example has it open" in start(acme.lead).text
    assert "has this draft open" in acme.lead.open(proposal).text
    Ticket.objects.update(claimed_until=later(seconds=-1))
    assert "digest" in start(acme.lead).fields


def test_assignment_fills_mine_without_voiding_the_draft(acme, globex):
    proposal = acme.drafted()
    page = acme.ticket_page(acme.drafter)
    assert page.submit(do="triage", assignee=globex.lead.user.pk, priority="high").status == 422
    page.submit(do="triage", assignee=acme.lead.user.pk, priority="high")
    assert acme.queues_of() == {"review", "mine"}
    assert acme.outcome(proposal)["state"] == "pending"


def test_hostile_text_stays_text_and_shows_what_is_hidden(acme):
    evil = '</textarea><script>alert(1)</script>"><img src=x>'
    link = [{"name": evil, "url": "javascript:alert(1)"}]
    message = {"from": evil, "cc": [evil], "attachments": link}
    acme.says(
        f"{evil} pay\u202egpj.exe",
        subject=evil,
        summary=evil,
        team=evil,
        customer={"id": evil, "name": evil},
        message=message,
    )
    acme.propose(evil)
    proposal = acme.propose(f"{evil}!", sources=[{"title": evil, "url": "javascript:alert(1)"}], agent={"name": evil})
    ticket = acme.ticket().get_absolute_url()
    lists = [f"/admin/{each}" for each in ("", "tickets/", "customers/", "teams/", "audit/", "queues/review/")]
    for url in (proposal, ticket, f"{ticket}compare/", f"{ticket}history/", *lists):
        page = acme.admin.open(url)
        assert page.status == 200
        assert not re.search('<script>|<img|href="javascript|\u202e', page.html)
    assert "payU+202Egpj.exe" in acme.admin.open(proposal).text


def test_long_threads_page(acme):
    for n in range(55):
        acme.says(f"Note {n}.", message={"author": "note"})
    acme.says("Mine")
    page = acme.ticket_page(acme.reviewer)
    earlier = acme.reviewer.open(re.search(r'href="([^"]*before=\d+)"', page.html)[1])
    assert "Note 5." not in page.text
    assert "Note 5." in earlier.text
    assert "Note 6." not in earlier.text


@given(*[st.text("ab <&\n.日本", max_size=40)] * 2)
def test_a_diff_holds_both_texts(old, new):
    def without(tag):
        return html.unescape(re.sub(rf"<{tag}>[^<]*</{tag}>|</?\w+>", "", word_diff(old, new)))

    assert without("ins") == old
    assert without("del") == new


def test_any_two_versions_can_be_compared(acme):
    acme.drafted("We will check the charge today")
    acme.propose("Something else")
    acme.propose("We will check both charges today")
    page = acme.reviewer.open(f"{acme.ticket().get_absolute_url()}compare/?from=1&to=3")
    assert "check <del>the charge</del><ins>both charges</ins> today" in page.html


def test_one_summary_goes_to_each_lead_who_has_waiting_work(acme, settings, mailoutbox):
    def summarise(**delay):
        send_summaries(now=later(**delay))
        return [mail.to for mail in mailoutbox]

    settings.EMAIL_IS_SET_UP = True
    acme.person("lead", "elsewhere", teams=["legal"])
    lead, _ = acme.lead, acme.reviewer
    for ticket in "abc":
        acme.drafted(ticket=ticket)
    assert summarise(hours=1) == []
    assert summarise(hours=5) == summarise(hours=5) == summarise(hours=9) == [[lead.email]]
    assert "target: 3" in mailoutbox[0].body
    assert "Dana" not in mailoutbox[0].body
    assert len(summarise(hours=30)) == 2


@pytest.mark.parametrize("url", ["", "queues/review/", "tickets/", "deliveries/", "customers/", "audit/", "people/"])
def test_a_list_takes_the_same_few_queries_however_long(acme, url):
    def queries_after(tickets):
        for n in tickets:
            acme.approved(ticket=f"a{n}", team="billing", customer={"id": n, "email": f"{n}@example.com"})
            acme.drafted(ticket=f"b{n}", team="billing", customer={"id": n})
            acme.person("drafter", f"p{n}")
        with CaptureQueriesContext(connection) as queries:
            assert admin.open(f"/admin/{url}").status == 200
        return len(queries)

    admin = acme.admin
    assert queries_after(range(2)) == queries_after(range(2, 6)) <= 25


@pytest.mark.parametrize("do", ["reply", "redraft"])
def test_a_page_from_before_an_approval_cancels_it_only_after_saying_so(acme, do):
    proposal = acme.drafted()
    page = acme.ticket_page(acme.lead)
    acme.approve(proposal)
    warned = page.submit(do=do, body="Mine")
    assert warned.status == 409
    assert acme.delivery()["state"] == "queued"
    assert warned.submit(do=do).status == 200
    assert acme.delivery()["state"] == "cancelled"


def test_a_double_click_writes_one_reply(acme):
    acme.says()
    page = acme.ticket_page(acme.drafter)
    assert len({page.submit(do="reply", body="Mine").url for _ in range(2)}) == Draft.objects.count() == 1


def test_a_draft_assigned_to_someone_who_cannot_approve_is_offered_to_reviewers(acme):
    acme.drafted()
    for assignee, is_offered in ((acme.lead, False), (acme.drafter, True)):
        acme.ticket_page(acme.lead).submit(do="triage", assignee=assignee.user.pk, priority="normal")
        assert ("digest" in start(acme.reviewer).fields) == is_offered


def test_the_reviewer_is_told_when_the_reply_goes_to_another_address(acme):
    acme.says("Hello")
    page = acme.reviewer.open(acme.drafted(customer={"id": "c-9", "email": "new@example.com"}))
    assert "came from new@example.com, but this reply goes to dana@example.com" in page.text


def test_a_faulty_check_becomes_a_warning(acme, monkeypatch):
    monkeypatch.setattr("approvals.checks.registry.CHECKS", [lambda text, context: 1 / 0])
    assert [(each["code"], each["serious"]) for each in acme.drafted()["warnings"]] == [("check_failed", True)]


def test_the_ticket_list_finds_a_replys_words(acme, smtp):
    acme.approved("Please descale the percolator.")
    acme.says(ticket="T-2")
    work()
    listed = acme.reviewer.open("/admin/tickets/?q=percolator").text
    assert ("T-42" in listed, "T-2" in listed) == (True, False)
