"""Snoozing, duplicates and spam."""

from datetime import UTC, date

import pytest

from approvals.models import Draft
from supportdesk.core.audit.models import AuditEvent
from supportdesk.core.lib.days import read_coming_day
from supportdesk.core.lib.errors import Invalid, Refusal
from supportdesk.desk.actions.merging import merge_customers
from supportdesk.privacy.actions.retention import purge
from supportdesk.privacy.verifying import verify_trail
from tests.support.cast import DANA, command, everything_stored, exported, later, work
from tickets.models import Ticket

MONDAY = date(2027, 1, 4)
SAM = {"email": "sam@example.com"}


def causes(events):
    return [each["data"]["cause"] for each in events.events("ticket.needs_draft")]


def trail():
    return set(AuditEvent.objects.values_list("event", flat=True))


def press(acme, button, ticket="T-42", **fields):
    return acme.ticket_page(acme.reviewer, ticket).submit(do=button, **fields)


def join(acme, ticket="T-43", main="T-42"):
    return press(acme, "duplicate", ticket, mainTicket=acme.ticket(main).pk)


def unanswered(acme, ticket="T-42"):
    return [each["body"] for each in acme.snapshot(ticket)["messages"] if each["unanswered"]]


@pytest.mark.parametrize(
    ("typed", "days"),
    [("Tomorrow", 1), ("mon", 7), ("next Friday", 4), ("3 days", 3), ("in a week", 7), ("2w", 14), ("25 Jan", 21)],
)
def test_a_day_as_people_type_it(typed, days):
    assert (read_coming_day(typed, "until", today=MONDAY) - MONDAY).days == days


@pytest.mark.parametrize("typed", ["1/2/2027", "3.4.", "soon", "March", "31 Feb"])
def test_a_doubtful_day_is_refused(typed):
    with pytest.raises(Invalid, match=typed):
        read_coming_day(typed, "until", today=MONDAY)


def test_approve_and_snooze_sends_the_reply_and_asks_for_a_follow_up_on_the_day(acme, events, smtp):
    acme.set(time_zone="Asia/Tokyo", business_hours=["Mon-Sun 10:00-18:00"])
    page = acme.reviewer.open(acme.drafted())
    page.submit(decision="approve_and_snooze", snoozeUntil="3 days", snoozeNote="Is it there?", then="close")
    work()
    assert acme.delivery()["state"] == "sent"
    assert acme.queues_of() == {"snoozed"}
    assert acme.ticket().snoozed_until.astimezone(UTC).hour == 1
    acme.set(retention_days=1)
    assert purge(actor=acme.operator, now=later(days=2))[0]["tickets"] == 0

    work(days=4)
    snapshot = acme.snapshot()
    assert causes(events)[-1] == "snooze_ended"
    assert snapshot["needsReply"]
    assert snapshot["feedback"]["note"].endswith("Is it there?")
    assert acme.queues_of() == {"needs-draft"}
    acme.reviewer.open(acme.propose("Is it there?")).reject("tone")
    assert acme.snapshot()["feedback"]["reason"] == "tone"
    follow_up = acme.approve(acme.propose("Has it reached you by now?"))
    work()
    assert acme.outcome(follow_up)["followUp"]
    assert acme.snapshot()["status"] == "sent"
    assert not acme.snapshot()["needsReply"]
    assert {"ticket.snoozed", "ticket.snooze_ended"} <= trail()


def test_a_day_that_is_refused_approves_nothing(acme):
    page = acme.reviewer.open(acme.drafted()).submit(decision="approve_and_snooze", snoozeUntil="2020-01-01")
    assert "isn't between tomorrow and a year from now" in page.text
    assert acme.deliveries() == []


def test_a_snooze_puts_the_draft_aside_and_undo_brings_it_back_with_its_edit(acme):
    acme.set(reply_target_minutes=1)
    proposal = acme.drafted(message={"sentAt": later(hours=-1).isoformat()})
    page = acme.reviewer.open(proposal).submit(do="snooze", snoozeUntil="friday", body="My own words.")
    assert "with nothing sent" in page.text
    assert acme.queues_of() == {"snoozed"}
    assert ">T-42<" not in acme.lead.open("/admin/queues/overdue/").html
    assert acme.try_proposing().json()["code"] == "needs_person"
    assert acme.reviewer.open(proposal).submit(do="unsnooze").fields["body"] == "My own words."
    assert "review" in acme.queues_of()
    assert "ticket.snooze_ended" in trail()


def test_a_customers_message_ends_a_snooze_and_an_out_of_office_does_not(acme):
    acme.says()
    press(acme, "snooze", snoozeUntil="1 week")
    assert acme.says("I am away.", message={"author": "auto"})["snoozedUntil"]
    assert acme.says("Any news?")["needsReply"]
    assert acme.queues_of() == {"needs-draft"}


def test_a_reply_that_fails_during_a_snooze_is_shown_at_once(acme):
    acme.approved()
    press(acme, "snooze", snoozeUntil="2 days")
    work()
    acme.receipt("bounced")
    assert "came-back" in acme.queues_of()


@pytest.mark.parametrize("button", ["snooze", "duplicate", "spam"])
def test_an_old_tab_puts_no_unread_message_aside_and_a_double_click_does_nothing_more(acme, button):
    acme.says(ticket="T-1")
    acme.says()
    fields = {"do": button, "snoozeUntil": "2 days", "mainTicket": acme.ticket("T-1").pk}
    old = acme.ticket_page(acme.reviewer)
    acme.says("One more thing.")
    assert old.submit(**fields).status == 409
    page = acme.ticket_page(acme.reviewer)
    page.submit(**fields)
    before = everything_stored()
    assert page.submit(**fields).status == 200
    assert everything_stored() == before


def test_one_reply_answers_a_ticket_and_its_duplicate(acme):
    acme.drafted()
    acme.says("Twice, I said.", ticket="T-43")
    second = acme.propose(ticket="T-43")
    page = acme.reviewer.open(second).submit(do="duplicate", mainTicket=acme.ticket().pk)
    assert "T-43 closed as a duplicate of T-42" in page.text
    assert "was stopped" not in page.text
    assert "Twice, I said." in page.text
    assert "may not have seen 1 unanswered message" in page.text
    page.approve()
    work()
    assert [len(acme.deliveries(each)) for each in ("T-42", "T-43")] == [1, 0]
    assert acme.queues_of() == acme.queues_of("T-43") == set()
    assert acme.snapshot("T-43")["duplicateOf"] == "T-42"
    assert '"duplicateOf": "T-42"' in exported(acme, DANA["id"])
    assert verify_trail(actor=acme.operator) == []


def test_the_main_ticket_gets_later_messages_once(acme):
    acme.approved()
    acme.says("Twice, I said.", ticket="T-43", message={"sentAt": later(minutes=-1).isoformat()})
    join(acme)
    work()
    assert acme.snapshot()["status"] == "sent"
    for _ in range(2):
        snapshot = acme.says("And now?", ticket="T-43", message={"id": "m3"})
        assert snapshot["ticketId"] == "T-42"
        assert snapshot["needsReply"]
    assert unanswered(acme) == ["And now?"]
    assert "Reply on T-42" in acme.try_proposing(ticket="T-43").json()["detail"]
    call = {"ticketId": "T-43", "customer": DANA, "message": {"id": "m4", "body": "Hello?"}, "body": "We are here."}
    assert acme.api.post("/reviews", call | {"context": {"plan": "pro"}}).json()["ticketId"] == "T-42"


def test_a_duplicate_that_came_after_the_reply_is_still_answered(acme):
    acme.approved()
    work()
    acme.says("It happened again.", ticket="T-43")
    join(acme)
    assert unanswered(acme) == ["It happened again."]
    press(acme, "unjoin", "T-43")
    assert acme.snapshot()["status"] == "sent"
    assert acme.snapshot("T-43")["needsReply"]


def test_a_follow_up_that_may_yet_be_stopped_does_not_count_as_the_duplicates_answer(acme):
    acme.approved()
    work()
    acme.says("It happened again.", ticket="T-43")
    acme.approve(acme.propose("Is all well?", followUp=True))
    join(acme)
    assert unanswered(acme) == ["It happened again."]
    assert acme.says(context={"order": "late"})["needsReply"]


def test_undoing_a_duplicate_gives_each_ticket_its_own_draft_again(acme):
    acme.drafted()
    acme.says("Twice, I said.", ticket="T-43")
    acme.propose("The second.", "T-43")
    join(acme)
    press(acme, "unjoin", "T-43")
    assert unanswered(acme) == ["I was charged twice."]
    assert unanswered(acme, "T-43") == ["Twice, I said."]
    assert "review" in acme.queues_of() & acme.queues_of("T-43")
    assert {"ticket.duplicate", "ticket.duplicate_undone"} <= trail()


def test_a_thread_never_joins_two_customers(acme):
    acme.says()
    acme.says(ticket="T-43")
    acme.says(ticket="T-9", customer=SAM)
    assert "another customer's" in join(acme, "T-9").text
    join(acme)
    assert join(acme, "T-42", main="T-43").status == 409
    for ticket in ("T-42", "T-43"):
        assert acme.api.call("PATCH", f"/tickets/{ticket}", {"customer": SAM}).json()["code"] == "has_duplicates"


def test_a_duplicate_is_kept_as_long_as_its_main_ticket_and_erased_with_it(acme):
    acme.says()
    acme.says("Private words.", ticket="T-43")
    join(acme)
    press(acme, "snooze", snoozeUntil="9 days", snoozeNote="Private note.")
    acme.set(retention_days=1)
    assert purge(actor=acme.operator, now=later(days=2))[0]["tickets"] == 0
    command("erase --tenant acme --yes --customer", DANA["id"])
    assert "Private" not in repr(everything_stored())


def test_both_are_purged_in_the_end(acme):
    acme.says()
    acme.says(ticket="T-43")
    join(acme)
    press(acme, "close")
    acme.set(retention_days=1)
    for _ in range(2):
        purge(actor=acme.operator, now=later(days=2))
    assert not Ticket.objects.exists()


def test_a_snooze_ends_if_the_reply_that_it_came_with_is_stopped(acme):
    acme.reviewer.open(acme.drafted()).submit(decision="approve_and_snooze", snoozeUntil="3 weeks")
    assert acme.says(context={"order": "late"})["needsReply"]
    assert acme.queues_of() == {"needs-draft"}


def test_a_helpdesk_that_closes_an_answered_ticket_cancels_no_follow_up(acme):
    acme.reviewer.open(acme.drafted()).submit(decision="approve_and_snooze", snoozeUntil="2 days")
    work()
    acme.api.post("/tickets", {"ticketId": "T-42", "status": "closed"})
    work(days=3)
    assert acme.snapshot()["needsReply"]


def test_an_earlier_undo_gives_a_duplicate_no_reply_of_its_own(acme):
    acme.says()
    proposal = acme.drafted(ticket="T-43")
    acme.reviewer.open(proposal).reject("no_reply_needed")
    join(acme)
    assert acme.reviewer.open(proposal).submit(do="undo").status == 409


def test_the_same_words_on_a_duplicate_are_new_after_the_main_tickets_reply(acme):
    acme.says()
    acme.says("Any news?", ticket="T-43")
    join(acme)
    acme.approve(acme.propose())
    work()
    assert acme.says("Any news?", ticket="T-43")["needsReply"]


def test_a_colleagues_word_on_the_duplicate_does_not_answer_the_main_ticket(acme):
    acme.says()
    acme.says("Twice, I said.", ticket="T-43")
    join(acme)
    acme.says("Closing this one, see T-42.", ticket="T-43", message={"author": "agent"})
    assert unanswered(acme) == ["I was charged twice."]


def test_joining_a_later_message_brings_an_unsent_reply_back_for_review(acme):
    acme.approved()
    acme.says("And another thing.", ticket="T-43")
    assert "The approved reply on T-42 was stopped" in join(acme).text
    assert acme.delivery()["state"] == "cancelled"
    assert "review" in acme.queues_of()


def test_a_thread_is_one_teams(acme):
    acme.says(team="billing")
    acme.says(ticket="T-43", team="hr")
    assert "another team's" in join(acme).text
    acme.says(ticket="T-44", team="billing")
    join(acme, "T-44")
    acme.says("Moved.", team="hr")
    assert acme.snapshot("T-44")["team"] == "hr"


def bounce_a_duplicates_own_reply(acme):
    acme.says(ticket="T-1")
    acme.approved()
    work()
    join(acme, "T-42", main="T-1")
    acme.receipt("bounced")


def test_a_duplicates_own_reply_that_bounces_can_be_written_again_once_it_is_a_ticket_of_its_own(acme):
    bounce_a_duplicates_own_reply(acme)
    assert "came-back" in acme.queues_of()
    assert "or undo that first" in press(acme, "reply", body="Once more.").text
    press(acme, "unjoin")
    assert press(acme, "reply", body="Once more.").status == 200


def test_a_merge_neither_drops_nor_spreads_a_block(acme):
    acme.says()
    acme.says(ticket="T-9", customer=SAM)
    press(acme, "spam", "T-9", blockSender="on")
    pks = {"keep_pk": acme.ticket().customer_id, "merge_pk": acme.ticket("T-9").customer_id}
    with pytest.raises(Refusal, match="Unblock"):
        merge_customers(actor=acme.operator, **pks)


def test_a_blocked_senders_mail_is_kept_aside_and_not_drafted_for(acme, events):
    proposal = acme.drafted()
    assert "its sender blocked" in acme.reviewer.open(proposal).submit(do="spam", blockSender="on").text
    work()
    events.requests.clear()
    for ticket in ("T-42", "T-43"):
        snapshot = acme.says("Buy now.", ticket=ticket)
        assert snapshot["spam"]
        assert not snapshot["needsReply"]
        assert acme.queues_of(ticket) == {"spam"}
        assert acme.try_proposing(ticket=ticket).status_code == 409
    work()
    assert events.requests == []

    press(acme, "unspam", "T-43")
    assert acme.snapshot("T-43")["needsReply"]
    assert acme.says(ticket="T-44")["needsReply"]
    assert {"ticket.spam", "ticket.spam_undone", "customer.blocked", "customer.unblocked"} <= trail()
    assert verify_trail(actor=acme.operator) == []


def test_not_spam_says_how_many_of_the_senders_tickets_are_still_kept_aside(acme):
    acme.says(ticket="T-9", customer=SAM)
    press(acme, "spam", "T-9")
    acme.says()
    press(acme, "spam", blockSender="on")
    for ticket in ("T-43", "T-44"):
        acme.says(ticket=ticket)
    assert "2 other tickets of this sender are still under Spam." in press(acme, "unspam").text
    assert "1 other ticket of this sender is still under Spam." in press(acme, "unspam", "T-43").text
    assert "still under Spam" not in press(acme, "unspam", "T-44").text


@pytest.mark.parametrize("button", ["unsnooze", "unjoin", "unspam"])
def test_an_undo_that_finds_nothing_to_undo_says_so_and_changes_nothing(acme, button):
    acme.says()
    page = acme.ticket_page(acme.reviewer)
    before = everything_stored()
    assert "nothing left to undo" in page.submit(do=button).text
    assert everything_stored() == before


def test_a_tool_that_is_posted_as_a_decision_is_refused(acme):
    assert "Use one of the buttons" in acme.reviewer.open(acme.drafted()).submit(decision="spam").text
    assert not acme.snapshot()["spam"]


def test_not_spam_in_an_old_tab_lifts_no_later_block(acme):
    acme.says()
    acme.says(ticket="T-43")
    old = press(acme, "spam")
    press(acme, "spam", "T-43", blockSender="on")
    assert old.submit(do="unspam").status == 409
    assert acme.ticket().customer.is_blocked


def test_someone_who_cannot_unblock_is_not_offered_to_and_is_told_that_the_block_stays(acme):
    acme.says(team="billing")
    acme.says(ticket="T-43", team="sales")
    assert "Not spam, and unblock" in press(acme, "spam", blockSender="on").text
    page = acme.ticket_page(acme.person("reviewer", "limited", teams=["billing"]))
    assert "and unblock" not in page.text
    assert "The sender stays blocked." in page.submit(do="unspam").text
    assert not acme.snapshot()["spam"]


def test_undoing_spam_brings_the_draft_back(acme):
    proposal = acme.drafted()
    acme.reviewer.open(proposal).submit(do="spam")
    assert acme.reviewer.open(proposal).submit(do="unspam").fields["body"] == "Please share the order reference."
    assert "review" in acme.queues_of()


def test_a_customer_is_not_blocked_for_a_strangers_message_nor_by_one_team_for_all(acme):
    acme.says(message={"from": "spammer@example.net"}, team="billing")
    assert "the wrong person would be blocked" in press(acme, "spam", blockSender="on").text
    acme.says("Me again.")
    acme.says(ticket="T-43", team="sales")
    limited = acme.person("reviewer", "limited", teams=["billing"])
    assert "Other teams serve" in acme.ticket_page(limited).submit(do="spam", blockSender="on").text
    assert not acme.snapshot()["spam"]


def test_undoing_a_duplicate_brings_back_no_draft_from_before_a_new_message(acme):
    acme.says(ticket="T-1")
    acme.drafted()
    join(acme, "T-42", main="T-1")
    acme.says("Never mind, cancel it.")
    press(acme, "unjoin")
    assert acme.snapshot()["needsReply"]
    assert not Draft.objects.filter(state="pending").exists()


@pytest.mark.parametrize("typed", ["3 Jan", "4 Jan", "20 December"])
def test_a_day_that_has_just_passed_is_not_taken_for_next_years(typed):
    with pytest.raises(Refusal, match="has just passed"):
        read_coming_day(typed, "until", today=MONDAY)


def test_an_old_tab_neither_replaces_nor_undoes_a_later_snooze(acme):
    proposal = acme.drafted()
    first, second = acme.reviewer.open(proposal), acme.reviewer.open(proposal)
    first.submit(do="snooze", snoozeUntil="2 days")
    old = acme.ticket_page(acme.reviewer)
    assert second.submit(do="snooze", snoozeUntil="5 days", currentVersion=acme.ticket().revision).status == 409
    press(acme, "snooze", snoozeUntil="9 days")
    assert "nothing was undone" in old.submit(do="unsnooze").text
    assert acme.ticket().snoozed_until
    acme.says("Hello?")
    assert "nothing left to undo" in old.submit(do="unsnooze").text


def test_the_agent_gets_a_snoozes_note_if_the_customer_writes_first(acme):
    acme.says()
    press(acme, "snooze", snoozeUntil="2 days", snoozeNote="Ask the supplier.")
    assert "Ask the supplier." in acme.says("Any news?")["feedback"]["note"]
