"""A reply that comes back, or goes again."""

import logging
import threading

import psycopg
import pytest
from django.db import connection

from supportdesk.ops.outboxes import Outboxes
from tests.support.cast import Desk, command, work
from tests.support.installation import until
from tests.support.receivers import DROP, STALL


def again(desk, delivery):
    return desk.lead.post(f"/admin/deliveries/{delivery['deliveryId']}/again/")


@pytest.fixture
def failed(acme, smtp):
    smtp.faults["DATA"] = ["554 No"]
    acme.approved()
    work()
    return acme.delivery()


def test_a_reply_that_has_been_resent_is_not_offered_again(acme, smtp, failed):
    again(acme, failed).approve()
    work()
    acme.says("A new question.")
    assert "send again" not in acme.lead.open(f"/admin/deliveries/{failed['deliveryId']}/").text
    assert again(acme, failed).status == 409


def test_a_resent_reply_answers_no_later_question(acme, failed):
    acme.says("A new question.")
    again(acme, failed).approve()
    work()
    assert [each["body"] for each in acme.snapshot()["messages"] if each["unanswered"]] == ["A new question."]


def test_keeping_ones_text_after_a_colleagues_reply_is_a_serious_warning(acme):
    page = acme.reviewer.open(acme.drafted())
    acme.says("Sorted, Dana.", message={"author": "agent"})
    kept = page.approve(body="Mine").submit(do="keep")
    assert "The customer would get a second one" in kept.text
    assert kept.approve().status == kept.approve(body="Mine, edited").status == 422


@pytest.mark.parametrize("held_by", ["--on-request", "pause"])
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda desk: desk.api.call("PUT", "/policies/default", {"instruction": "New."}), "policy"),
        (lambda desk: command("user remove reviewer@acme.example --tenant acme"), "may no longer approve"),
        (lambda desk: command("user add reviewer@acme.example --tenant acme --role drafter"), "may no longer approve"),
    ],
)
def test_a_held_reply_comes_back_as_soon_as_its_approval_lapses(acme, held_by, change, reason):
    command("channel pause email --tenant acme" if held_by == "pause" else f"channel set email --tenant acme {held_by}")
    acme.approved()
    change(acme)
    assert (acme.delivery()["state"], reason in acme.delivery()["detail"]) == ("cancelled", True)
    assert "came-back" in acme.queues_of()


def test_a_leads_note_leaves_the_reason_for_a_bounce(acme):
    acme.approved()
    work()
    acme.receipt("bounced", detail="No such user")
    acme.delivery_page(acme.lead).submit(finding="lost", note="I will phone her.")
    assert acme.delivery()["detail"] == "No such user"


def test_a_mistaken_finding_can_be_corrected(acme, smtp):
    smtp.faults["DATA"] = [DROP]
    proposal = acme.approved()
    work()
    acme.delivery_page(acme.lead).submit(finding="again", note="Not in the log.")
    acme.delivery_page(acme.lead).submit(finding="arrived", note="She has it.")
    assert (acme.delivery()["state"], acme.outcome(proposal)["final"]["state"]) == ("sent", "superseded")


def test_a_locked_ticket_holds_up_no_other_reply(transactional_db, hook, caplog):
    desk = Desk("acme")
    desk.channel("email", hook.url, connections=1)
    hook.answers.append(STALL)
    desk.approved()
    outboxes = Outboxes()
    worker = threading.Thread(target=lambda: (outboxes.run(), connection.close()))
    worker.start()
    try:
        until(lambda: hook.requests)
        login = {name: connection.settings_dict[name.upper()] for name in ("host", "port", "user", "password")}
        with psycopg.connect(dbname=connection.settings_dict["NAME"], **login) as other:
            other.execute("SELECT FROM tickets_ticket FOR UPDATE")
            hook.released.set()
            desk.approved(ticket="T-43", customer={"id": "another"})
            until(lambda: desk.delivery("T-43")["state"] == "sent")
        until(lambda: desk.delivery()["state"] == "sent")
    finally:
        outboxes.stopping.set()
        worker.join()
    assert [each for each in caplog.records if each.levelno >= logging.WARNING] == []


def test_a_copy_of_a_reply_that_is_sent_again_answers_no_later_question(acme, smtp):
    smtp.faults["DATA"] = ["554 No"]
    acme.approved()
    work()
    acme.says("And another thing?")
    page = acme.delivery_page(acme.lead).submit(f"/admin/deliveries/{acme.delivery()['deliveryId']}/again/")
    page.approve()
    page.submit(do="undo")
    acme.reviewer.open(acme.ticket().drafts.latest("version").url).approve()
    work()
    assert (len(smtp.mails), acme.snapshot()["needsReply"]) == (1, True)
