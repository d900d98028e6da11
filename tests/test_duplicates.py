"""A duplicate and its main ticket are one thread, for calls, retention and export alike."""

import zipfile
from datetime import timedelta
from functools import partial

import pytest

from supportdesk.core.audit.models import AuditEvent
from supportdesk.core.lib.db import past_the_triggers
from supportdesk.privacy.actions.retention import purge
from supportdesk.privacy.verifying import verify_trail
from tests.support.cast import DANA, command, later, work
from tests.support.locks import during
from tests.test_tools import bounce_a_duplicates_own_reply, causes, join, press, unanswered
from tickets.models import Ticket
from tickets.queries import lock_if_free

HISTORY = {"message": {"sentAt": "2020-01-01T00:00:00Z"}, "import": True}

on_either = pytest.mark.parametrize("ticket", ["T-42", "T-43"], ids=["main", "duplicate"])


@pytest.fixture
def joined(acme):
    """T-43 is a duplicate of T-42, and each has an unanswered message."""
    acme.says()
    acme.says("Twice, I said.", ticket="T-43")
    join(acme)
    return acme


def review(acme, ticket, message, **fields):
    call = {"ticketId": ticket, "customer": DANA, "message": message, "body": "The model's text."}
    return acme.api.post("/reviews", call | fields)


@on_either
def test_a_second_draft_for_a_message_leaves_a_persons_reply_standing(joined, ticket):
    joined.says("More.", ticket=ticket, message={"id": "m3"})
    joined.reviewer.open(joined.propose()).approve(body="My own words.")
    answer = review(joined, ticket, {"id": "m3", "body": "More."}, context={"order": "late"})
    assert answer.status_code == 409
    assert joined.delivery()["state"] == "queued"


@on_either
def test_the_context_of_an_overtaken_message_replaces_no_later_one(joined, ticket):
    joined.says("Now.", ticket=ticket, context={"order": "shipped"})
    earlier = {"id": "old", "body": "Earlier.", "sentAt": later(minutes=-5).isoformat()}
    assert review(joined, ticket, earlier, context={"order": "packing"}).status_code == 409
    assert joined.snapshot()["context"] == {"order": "shipped"}


@on_either
def test_a_context_that_goes_back_is_not_dropped_in_silence(joined, ticket):
    calls = [{"ticketId": ticket, "context": {"order": each}} for each in ("packing", "shipped", "packing")]
    answers = [joined.api.post("/tickets", call).json() for call in calls]
    assert answers[2]["code"] == "context_seen_before"
    again = calls[2] | {"ticketVersion": answers[1]["ticketVersion"]}
    assert joined.api.post("/tickets", again).json()["context"] == {"order": "packing"}


@on_either
def test_a_retry_with_a_negative_zero_is_a_repeat(joined, ticket):
    call = {"ticketId": ticket, "context": {"balance": -0.0}}
    first, second = (joined.api.post("/tickets", call).json() for _ in range(2))
    assert second == first


@on_either
def test_imported_history_stops_no_reply(joined, ticket):
    joined.approve(joined.propose())
    joined.says("Long ago.", ticket=ticket, **HISTORY)
    assert joined.delivery()["state"] == "queued"


@on_either
def test_imported_history_asks_for_no_draft(joined, events, ticket):
    press(joined, "close")
    joined.says("Long ago.", ticket=ticket, **HISTORY)
    work()
    assert causes(events) == []


@on_either
def test_our_own_reply_comes_back_as_an_echo(joined, ticket):
    joined.approve(joined.propose("The first reply."))
    work()
    echo = {"author": "agent", "id": "e1", "deliveryId": joined.delivery()["deliveryId"]}
    joined.says("One more thing.")
    joined.approve(joined.propose("The second reply."))
    for _ in range(2):
        snapshot = joined.says("The first reply.", ticket=ticket, message=echo)
    assert [each["body"] for each in snapshot["messages"]].count("The first reply.") == 1
    assert sorted(each["state"] for each in joined.deliveries()) == ["queued", "sent"]


def test_a_duplicate_that_is_parted_has_its_latest_context_and_no_draft_from_before_it(acme):
    acme.says()
    acme.says("Twice, I said.", ticket="T-43", context={"order": "packing"})
    acme.propose("It is being packed.", "T-43")
    join(acme)
    calls = [{"ticketId": "T-43", "context": {"order": "shipped"}}] * 2
    assert [acme.api.post("/tickets", call).status_code for call in calls] == [200, 200]
    press(acme, "unjoin", "T-43")
    assert acme.snapshot("T-43")["context"] == {"order": "shipped"}
    assert acme.queues_of("T-43") == {"needs-draft"}
    assert verify_trail(actor=acme.operator) == []


def test_a_new_context_does_not_hide_a_duplicates_own_reply_that_bounced(acme):
    bounce_a_duplicates_own_reply(acme)
    acme.api.post("/tickets", {"ticketId": "T-42", "context": {"order": "shipped"}})
    assert "came-back" in acme.queues_of()


def test_the_rest_of_a_call_to_a_duplicate_leaves_the_main_ticket_alone(joined):
    before = joined.snapshot()
    call = {"ticketId": "T-43", "subject": "Another", "team": "hr", "priority": "urgent", "status": "closed"}
    assert joined.api.post("/tickets", call).json() == before


@on_either
def test_retention_counts_a_message_from_when_we_got_it(joined, ticket):
    with past_the_triggers("no_update", AuditEvent):
        AuditEvent.objects.update(at=later(days=-1))
    cut_off = later()
    joined.says("Dated earlier.", ticket=ticket, message={"sentAt": later(days=-3).isoformat()})
    press(joined, "close")
    joined.set(retention_days=1)
    assert purge(actor=joined.operator, now=cut_off + timedelta(days=1))[0]["tickets"] == 0
    assert purge(actor=joined.operator, now=later(days=2))[0]["tickets"]


@pytest.mark.django_db(transaction=True)
def test_a_purge_passes_over_a_ticket_whose_duplicate_is_being_written_to(joined):
    press(joined, "close")
    joined.set(retention_days=1)
    lock_duplicate = partial(lock_if_free, joined.ticket("T-43").pk)
    during(lock_duplicate, partial(purge, actor=joined.operator, now=later(days=2)), outlasts_the_wait=True)
    assert Ticket.objects.count() == 2


def test_the_main_tickets_export_has_its_duplicates_transcript(acme, tmp_path):
    acme.says()
    key = acme.says("Twice, I said.", ticket="T-43")["conversationKey"]
    acme.api.post(f"/conversations/{key}/turns", {"turns": [{"id": "1", "role": "human", "text": "In its memory."}]})
    join(acme)
    command("export --tenant acme --ticket T-42 --output", tmp_path / "out.zip")
    with zipfile.ZipFile(tmp_path / "out.zip") as archive:
        assert b"In its memory." in archive.read("record.json")


def test_undoing_a_duplicate_brings_the_main_tickets_follow_up_back_for_review(acme):
    acme.approved()
    work()
    acme.approve(acme.propose("Is all well?", followUp=True))
    acme.says("It happened again.", ticket="T-43")
    join(acme)
    press(acme, "unjoin", "T-43")
    draft = acme.ticket().drafts.get(state="pending")
    assert draft.body == "Is all well?"
    acme.reviewer.open(draft.url).reject()
    assert acme.snapshot()["status"] == "sent"


def test_undoing_a_duplicate_keeps_no_draft_that_was_written_for_it_alone(acme):
    acme.approved()
    work()
    acme.says("It happened again.", ticket="T-43")
    join(acme)
    acme.propose("Sorry that it happened again.")
    press(acme, "unjoin", "T-43")
    assert acme.snapshot()["status"] == "sent"


@pytest.mark.parametrize("days", [0, 4], ids=["snoozed", "due"])
def test_a_promised_follow_up_is_still_owed_after_a_duplicate_is_undone(acme, days):
    acme.reviewer.open(acme.drafted()).submit(decision="approve_and_snooze", snoozeUntil="2 days")
    work()
    work(days=days)
    acme.says("It happened again.", ticket="T-43")
    join(acme)
    press(acme, "unjoin", "T-43")
    assert unanswered(acme) == []
    assert acme.snapshot()["needsReply"]
    assert "follow-up" in acme.snapshot()["feedback"]["note"]


def test_an_old_tab_does_not_undo_a_later_joining(joined):
    joined.says(ticket="T-44")
    old = joined.ticket_page(joined.reviewer, "T-43")
    press(joined, "unjoin", "T-43")
    join(joined, main="T-44")
    assert old.submit(do="unjoin").status == 409
    assert joined.snapshot("T-43")["duplicateOf"] == "T-44"
