"""Races, each on real connections of its own."""

from functools import partial

import pytest
from django.db import connection

from approvals.delivery.actions.outbox import claim_deliveries
from approvals.models import Decision, Draft
from supportdesk.ops.migrating import turn_to_migrate
from tests.support.cast import DANA, at_once, later, work
from tests.support.installation import until
from tickets.models import Customer

pytestmark = pytest.mark.django_db(transaction=True)


def statuses(responses):
    return sorted(response.status_code for response in responses)


@pytest.mark.parametrize("headers", [{}, {"Idempotency_Key": "k"}])
def test_one_post_five_times_at_once(acme, headers):
    ticket = {"ticketId": "T-42", "team": "billing", "customer": DANA, "message": {"body": "Hi"}}
    answers = at_once(*[lambda: acme.api.post("/tickets", ticket, **headers)] * 5)
    assert statuses(answers) == ([201] * 5 if headers else [200] * 4 + [201])
    assert {(each.json()["ticketVersion"], len(each.json()["messages"])) for each in answers} == {(1, 1)}

    answers = at_once(*[lambda: acme.try_proposing(ticketVersion=1)] * 5)
    assert statuses(answers) == [200] * 4 + [201]
    assert len({each.json()["draftId"] for each in answers}) == 1
    assert acme.snapshot()["ticketVersion"] == 2


def test_a_new_customer_writing_five_tickets_at_once_is_one_customer(acme):
    at_once(*[lambda n=n: acme.says(ticket=f"T-{n}", team="new", customer={"email": "a@b.example"}) for n in range(5)])
    assert Customer.objects.count() == 1


def test_of_rival_proposals_one_is_stored(acme):
    acme.says()
    answers = at_once(*[lambda n=n: acme.try_proposing(f"Text {n}", ticketVersion=1) for n in range(4)])
    assert statuses(answers) == [201, 409, 409, 409]
    assert Draft.objects.count() == 1


@pytest.mark.parametrize("edit", [{}, {"body": "Edited"}])
def test_a_double_click_and_a_second_reviewer_make_one_decision(acme, smtp, edit):
    proposal = acme.drafted()
    mine, theirs = acme.reviewer.open(proposal), acme.lead.open(proposal)
    pages = at_once(*[lambda page=page: page.approve(**edit) for page in (mine, mine, theirs)])
    assert [page.status for page in pages] in ([200, 200, 409], [409, 409, 200])
    work()
    assert Decision.objects.count() == 1
    assert len(smtp.mails) == 1


def test_a_message_racing_an_approval_always_stops_the_send(acme, smtp):
    for ticket in map(str, range(8)):
        page = acme.reviewer.open(acme.drafted(ticket=ticket))
        at_once(page.approve, lambda ticket=ticket: acme.says("Wait!", ticket))
        work()
        assert acme.snapshot(ticket)["needsReply"]
    assert smtp.mails == []


def test_a_message_racing_a_claim_either_stops_the_reply_or_crosses_it(acme, smtp):
    for ticket in map(str, range(8)):
        acme.approved(ticket=ticket)
        at_once(work, lambda ticket=ticket: acme.says("Wait!", ticket))
        assert acme.delivery(ticket)["state"] in ("cancelled", "sent")
        assert acme.snapshot(ticket)["needsReply"]
    assert len(smtp.mails) == len(acme.api.get("/deliveries?state=sent").json()["items"])


def test_workers_never_claim_the_same_reply(acme):
    for ticket in "abc":
        acme.approved(ticket=ticket)
    assert sum(at_once(*[lambda: len(list(claim_deliveries(now=later())))] * 4)) == 3


def test_closing_and_a_note_both_take_effect(acme):
    acme.says()
    page = acme.ticket_page(acme.reviewer)
    at_once(
        lambda: acme.api.post("/tickets", {"ticketId": "T-42", "status": "closed"}),
        lambda: page.submit(do="note", note="FYI"),
    )
    assert acme.snapshot()["status"] == "closed"
    assert "FYI" in acme.ticket_page(acme.reviewer).text


def test_reviewers_starting_together_get_different_drafts(acme):
    people = [acme.reviewer, acme.lead, acme.admin]
    for ticket in "abc":
        acme.drafted(ticket=ticket)
    pages = at_once(*[lambda person=person: person.post("/admin/queues/review/start/") for person in people])
    assert len({page.fields["digest"] for page in pages}) == 3


def test_concurrent_releases_have_one_effect(acme, hook):
    acme.channel("chat", hook.url, on_request=True)
    proposal = acme.approved(channel="chat")
    release = {name: proposal[name] for name in ("ticketId", "ticketVersion", "digest")}
    answers = at_once(*[lambda: acme.api.post("/deliveries", release)] * 5)
    at_once(work, work)
    assert statuses(answers) == [200] * 4 + [201]
    assert len({each.json()["deliveryId"] for each in answers}) == 1
    assert len(hook.requests) == 1


def test_correcting_one_customer_through_two_tickets_does_not_deadlock(acme):
    for ticket in "ab":
        acme.drafted(ticket=ticket)
    for n in range(4):
        change = {"customer": {"id": "c-9", "email": f"{n}@example.com"}}
        calls = [partial(acme.api.call, "PATCH", f"/tickets/{ticket}", change) for ticket in "ab"]
        assert statuses(at_once(*calls)) == [200, 200]


def test_waiting_to_migrate_does_not_hold_up_an_index_that_is_built_concurrently():
    asking = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'SELECT pg%advisory%'"
    steps = []

    def migrate():
        with turn_to_migrate(), connection.cursor() as cursor:
            steps.append("began")
            if len(steps) == 1:
                until(lambda: cursor.execute(asking).rowcount == 2)
            cursor.execute("SET statement_timeout = '30s'")
            cursor.execute("CREATE INDEX CONCURRENTLY built_in_turn ON django_migrations (name)")
            cursor.execute("DROP INDEX built_in_turn")
            steps.append("ended")

    at_once(migrate, migrate)
    assert steps == ["began", "ended", "began", "ended"]
