"""Which draft a reviewer gets next while other requests are changing the same tickets."""

from functools import partial
from unittest.mock import Mock

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from supportdesk.desk.actions import claims
from supportdesk.desk.pages import review
from tests.support.cast import later
from tests.support.locks import during
from tests.test_review import start
from tickets.models import Ticket

pytestmark = pytest.mark.django_db(transaction=True)


def note_on(desk, *tickets):
    return lambda: [desk.says("Mind the VIP", ticket, message={"author": "note"}) for ticket in tickets]


def poll(page):
    """What the page's script does every two seconds. Returns whether the page has the claim."""
    url = f"{page.url.partition('?')[0]}watch/"
    news = page.person.client.post(url, {"active": "on", "hasClaim": page.fields["hasClaim"]}).json()
    page.fields["hasClaim"] = "on" if news["hasClaim"] else ""
    return news["hasClaim"]


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """So that on a slow machine no wait runs out."""
    monkeypatch.setattr(claims, "WAIT_MILLISECONDS", 60_000)


@pytest.mark.parametrize("tickets", [["first"], ["first", "second"]])
def test_a_draft_keeps_its_turn_while_its_ticket_gets_a_note(acme, tickets):
    for ticket in tickets:
        acme.drafted(ticket, ticket)
    page = during(note_on(acme, "first"), partial(start, acme.reviewer))
    assert page.fields["body"] == "first"


@pytest.mark.parametrize("change", ["message", "claim", "approval", "assignment"])
def test_a_draft_that_is_taken_during_the_wait_is_passed_over(acme, change):
    first = acme.drafted("first", "first")
    acme.drafted("second", "second")
    draft_page = acme.lead.open(first)
    ticket_page = acme.ticket_page(acme.lead, "first")
    changes = {
        "message": lambda: acme.says("Wait!", "first"),
        "claim": lambda: start(acme.lead),
        "approval": lambda: acme.lead.client.post(draft_page.url, draft_page.fields | {"decision": "approve"}),
        "assignment": lambda: ticket_page.submit(do="triage", assignee=acme.lead.user.pk, priority="normal"),
    }
    acme.drafted("third", "third")
    page = during(changes[change], partial(start, acme.reviewer))
    # Whoever approves the first draft is handed the second.
    assert page.fields["body"] == ("third" if change == "approval" else "second")


def test_a_long_change_is_waited_for_once(acme, monkeypatch):
    monkeypatch.setattr(claims, "WAIT_MILLISECONDS", 50)
    waiting = Mock(wraps=claims.wait_briefly_for_locks)
    monkeypatch.setattr(claims, "wait_briefly_for_locks", waiting)
    for ticket in ("first", "second", "third"):
        acme.drafted(ticket, ticket)
    page = during(note_on(acme, "first", "second"), partial(start, acme.reviewer), outlasts_the_wait=True)
    assert (page.fields["body"], waiting.call_count) == ("third", 1)
    assert start(acme.reviewer).fields["body"] == "first"


def test_a_draft_that_is_skipped_during_a_note_is_free_for_a_colleague(acme):
    acme.drafted("first", "first")
    page = start(acme.reviewer)
    during(note_on(acme, "first"), partial(page.submit, do="skip"))
    assert start(acme.lead).fields["body"] == "first"


def test_skipping_goes_on_past_a_long_change(acme, monkeypatch):
    monkeypatch.setattr(claims, "WAIT_MILLISECONDS", 50)
    for ticket in ("first", "second"):
        acme.drafted(ticket, ticket)
    skip = partial(start(acme.reviewer).submit, do="skip")
    assert during(note_on(acme, "first"), skip, outlasts_the_wait=True).fields["body"] == "second"


def test_a_poll_that_crosses_the_approval_leaves_the_claim_on_the_next_draft(acme, monkeypatch):
    first, *_ = [acme.drafted(ticket, ticket) for ticket in ("first", "second", "third")]
    page = acme.reviewer.open(first)

    def approve_first(**arguments):
        assert page.approve().fields["body"] == "second"
        return claims.claim_ticket(**arguments)

    monkeypatch.setattr(review, "claim_ticket", approve_first)
    poll(page)
    assert start(acme.lead).fields["body"] == "third"


def test_a_poll_that_comes_after_a_skip_moves_no_claim(acme):
    for ticket in ("first", "second", "third"):
        acme.drafted(ticket, ticket)
    page = start(acme.reviewer)
    assert page.submit(do="skip").fields["body"] == "second"
    poll(page)
    assert [start(person).fields["body"] for person in (acme.lead, acme.admin)] == ["first", "third"]


def test_a_poll_keeps_the_claim_from_running_out(acme):
    acme.drafted()
    page = start(acme.reviewer)
    Ticket.objects.update(claimed_until=later(seconds=-1))
    poll(page)
    assert "Nothing more for you" in start(acme.lead).text


def test_the_claim_follows_the_page_that_is_at_work(acme):
    acme.drafted("first", "first")
    second = acme.drafted("second", "second")
    first_page = start(acme.reviewer)
    assert poll(acme.reviewer.open(second))
    assert acme.ticket("first").claimed_by is None
    # The first page learns that it has lost its claim, and takes it again.
    assert [poll(first_page), poll(first_page)] == [False, True]
    assert start(acme.lead).fields["body"] == "second"


@pytest.mark.parametrize(("button", "undo"), [({"decision": "approve"}, "undo"), ({"do": "spam"}, "unspam")])
def test_an_undone_draft_is_not_handed_to_a_colleague(acme, button, undo):
    acme.drafted("first", "first")
    page = start(acme.reviewer)
    toast = page.submit(**button)
    page.submit(do=undo, putAsideAs=toast.fields["putAsideAs"])
    assert acme.snapshot("first")["status"] == "drafted"
    assert "Nothing more for you" in start(acme.lead).text


def test_overdue_tickets_without_a_draft_cost_no_queries(acme):
    def queries_to_start():
        with CaptureQueriesContext(connection) as queries:
            acme.reviewer.client.post("/admin/queues/overdue/start/")
        return len(queries)

    acme.drafted(message={"sentAt": later(days=-8).isoformat()})
    queries_to_start()  # The first call also fills caches.
    before = queries_to_start()
    for ticket in "abc":
        acme.says(ticket=ticket, message={"sentAt": later(days=-9).isoformat()})
    assert queries_to_start() == before
    assert acme.ticket().claimed_by == acme.reviewer.user
