"""Which draft a reviewer gets next while other requests are changing the same tickets."""

import threading

import pytest
from django.db import connection, transaction

from supportdesk.desk.actions import claims
from supportdesk.desk.pages import review
from tests.support.cast import at_once
from tests.support.installation import until

pytestmark = pytest.mark.django_db(transaction=True)


def start(person):
    return person.post("/admin/queues/review/start/")


def someone_waits_for_me():
    waiting = "SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
    with connection.cursor() as cursor:
        return cursor.execute(waiting).rowcount > 0


def start_during(change, person, *, ends_when=someone_waits_for_me):
    """The page that this person gets if they start reviewing while the change isn't committed."""
    has_changed = threading.Event()
    has_page = threading.Event()

    def change_slowly():
        with transaction.atomic():
            change()
            has_changed.set()
            until(lambda: has_page.is_set() or ends_when())

    def start_meanwhile():
        until(has_changed.is_set)
        page = start(person)
        has_page.set()
        return page

    return at_once(change_slowly, start_meanwhile)[1]


@pytest.fixture
def patient(monkeypatch):
    """So that a slow machine doesn't end the wait."""
    monkeypatch.setattr(claims, "WAIT_MILLISECONDS", 60_000)


@pytest.mark.parametrize("tickets", [["first"], ["first", "second"]])
def test_a_draft_keeps_its_turn_while_its_ticket_gets_a_note(acme, patient, tickets):
    for ticket in tickets:
        acme.drafted(ticket, ticket)
    page = start_during(lambda: acme.says("Mind the VIP", "first", message={"author": "note"}), acme.reviewer)
    assert page.fields.get("body") == "first"


@pytest.mark.parametrize("change", ["message", "claim", "approval", "assignment"])
def test_a_draft_that_is_taken_during_the_wait_is_passed_over(acme, patient, change):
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
    page = start_during(changes[change], acme.reviewer)
    # Whoever approves the first draft is handed the second.
    assert page.fields["body"] == ("third" if change == "approval" else "second")


def test_a_long_change_does_not_hold_up_the_queue(acme, monkeypatch):
    monkeypatch.setattr(claims, "WAIT_MILLISECONDS", 50)
    for ticket in ("first", "second", "third"):
        acme.drafted(ticket, ticket)

    def note_on_two():
        for ticket in ("first", "second"):
            acme.says("Mind the VIP", ticket, message={"author": "note"})

    assert start_during(note_on_two, acme.reviewer, ends_when=lambda: False).fields["body"] == "third"
    assert start(acme.reviewer).fields["body"] == "first"


def test_a_poll_that_crosses_the_approval_leaves_the_claim_on_the_next_draft(acme, monkeypatch):
    for ticket in ("first", "second", "third"):
        acme.drafted(ticket, ticket)
    page = start(acme.reviewer)

    def approve_first(**arguments):
        assert page.approve().fields["body"] == "second"
        claims.claim_ticket(**arguments)

    monkeypatch.setattr(review, "claim_ticket", approve_first)
    acme.reviewer.client.post(f"{page.url}watch/", {"active": "on"})
    assert start(acme.lead).fields["body"] == "third"
