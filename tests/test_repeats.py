"""Intake loses and invents nothing: repeats, echoes, floods and odd dates."""

import pytest

from supportdesk.privacy.actions.retention import purge
from tests.support.cast import everything_stored, later, work
from tests.support.receivers import DROP
from tests.test_intake import bodies

OURS = "Your balance is 40 EUR, and is due on Monday."


def post(desk, **fields):
    return desk.api.post("/tickets", {"ticketId": "T-42"} | fields)


def unanswered(snapshot):
    return [message["body"] for message in snapshot["messages"] if message["unanswered"]]


@pytest.mark.parametrize("sent_at", [None, "2001-01-01T00:00:00Z"])
def test_an_unanswered_message_is_always_in_the_snapshot(acme, sent_at):
    acme.says("Help", message={"sentAt": sent_at})
    for number in range(20):
        snapshot = acme.says(f"Away {number}", message={"author": "auto"})
    assert unanswered(snapshot) == ["Help"]


@pytest.mark.parametrize(("limit", "answered"), [(200, 120), (100, 100)])
def test_a_reply_answers_only_what_the_agent_and_the_reviewer_were_shown(acme, monkeypatch, limit, answered):
    monkeypatch.setattr("tickets.queries.MAX_ANSWERED", limit)
    texts = [f"Message {number}." for number in range(120)]
    for text in texts:
        snapshot = acme.says(text)
    page = acme.reviewer.open(acme.propose())
    assert all(text in page.text and text in bodies(snapshot) for text in texts[:answered])
    assert ("20 more will stay unanswered" in page.text) == (answered < 120)
    page.approve()
    work()
    assert unanswered(acme.snapshot()) == texts[answered:]
    assert not acme.delivery()["crossed"]


@pytest.mark.parametrize(
    "message", [None, {"id": "m-1", "body": "Hi"}, {"body": "Hi", "sentAt": "2026-01-04T09:00:00Z"}]
)
def test_a_whole_call_seen_before_undoes_nothing(acme, message):
    acme.says("First")
    old = {"team": "billing", "priority": "low", "message": message}
    post(acme, **old)
    post(acme, team="legal", priority="high", message={"author": "note", "body": "Moved"})
    before = everything_stored()
    assert post(acme, **old).json()["team"] == "legal"
    assert everything_stored() == before


def test_a_known_message_with_new_details_still_applies_them(acme):
    acme.says("First", message={"id": "m-1"})
    acme.says("Second")
    snapshot = acme.says("First", message={"id": "m-1"}, team="legal", status="closed")
    assert snapshot["team"] == "legal"
    assert unanswered(snapshot) == ["First", "Second"]
    assert snapshot["needsReply"]


def test_a_close_that_is_repeated_after_a_new_message_leaves_it_open_until_it_is_answered(acme):
    acme.says()
    post(acme, status="closed")
    acme.says("One more thing")
    assert post(acme, status="closed").json()["needsReply"]
    acme.approve(acme.propose())
    work()
    assert post(acme, status="closed").json()["status"] == "closed"


def test_a_close_that_names_its_version_is_refused_if_stale(acme):
    seen = acme.says()["ticketVersion"]
    current = acme.says("One more thing")["ticketVersion"]
    refusal = post(acme, status="closed", ticketVersion=seen)
    assert refusal.status_code == 409
    assert refusal.json()["code"] == "stale_ticket"
    assert [post(acme, status="closed", ticketVersion=current).json()["status"] for _ in range(2)] == ["closed"] * 2


def test_the_same_words_at_a_later_time_or_from_someone_else_are_new(acme):
    acme.says("Any news?", message={"sentAt": "2026-01-04T09:00:00Z"})
    post(acme, status="closed")
    for _ in range(2):
        snapshot = acme.says("Any news?", message={"sentAt": "2026-01-05T09:00:00Z"})
    assert bodies(snapshot) == ["Any news?"] * 2
    assert snapshot["needsReply"]
    assert len(acme.says("Any news?", message={"from": "sam@example.com"})["messages"]) == 3


@pytest.mark.parametrize(
    "correction",
    [f"Correction: “{OURS}” is wrong. It is 50.", f"> {OURS}\n\nSorry, Tuesday.", f"Please ignore this,\n{OURS}"],
)
def test_a_colleagues_correction_is_in_the_thread_and_proves_nothing(acme, smtp, correction):
    smtp.faults["DATA"] = [DROP]
    acme.approved(OURS)
    work()
    assert bodies(acme.says(correction, message={"author": "agent"}))[-1] == correction
    assert acme.delivery()["state"] == "unknown"


def test_our_reply_between_a_greeting_and_a_sign_off_is_an_echo(acme):
    acme.approved(OURS)
    work()
    snapshot = acme.says(f"Hi Dana,\n\n{OURS}\n\nBest regards,\nAcme Support", message={"author": "agent"})
    assert bodies(snapshot)[1:] == [OURS]


def test_our_clock_decides_retention_except_for_an_import(acme):
    old = {"message": {"sentAt": "2001-01-01T00:00:00Z"}, "status": "closed"}
    acme.says(**old)
    acme.says(ticket="imported", **old, **{"import": True})
    acme.set(retention_days=365)
    assert purge(actor=acme.operator, now=later())[0]["tickets"] == 1
    assert acme.snapshot()["status"] == "closed"
    assert purge(actor=acme.operator, now=later(days=366))[0]["tickets"] == 1


@pytest.mark.parametrize(
    ("spelling", "moment"),
    [
        ("Sun Jan 04 2026 09:12:00 GMT+0900 (Japan Standard Time)", "00:12"),
        ("Sun, 4 Jan 2026 09:12:00 CET", "08:12"),
        ("4 Jan 2026 09:12:00 +0100 CET", "08:12"),
        ("2026-01-04 09:12 UTC+5:30", "03:42"),
        ("4 Jan 2026 9:12 PM", "21:12"),
        ("January 4, 2026 9:12 a.m. EST", "14:12"),
    ],
)
def test_a_time_is_read_with_its_zone_and_its_half_of_the_day(acme, spelling, moment):
    assert acme.says(message={"sentAt": spelling})["messages"][0]["sentAt"] == f"2026-01-04T{moment}:00Z"


@pytest.mark.parametrize(
    ("spelling", "named"),
    [("4 Jan 2026 09:12 IST", "IST"), ("01/02/2026 09:12", "01/02/2026"), ("9:12 PM", "9:12 PM"), ("soon", "such as")],
)
def test_a_time_that_could_mean_two_things_is_refused_by_name(acme, spelling, named):
    refusal = post(acme, customer={"id": 1}, message={"body": "Hi", "sentAt": spelling})
    assert refusal.status_code == 422
    assert "sentAt" in refusal.json()["detail"]
    assert named in refusal.json()["detail"]


def test_a_long_run_of_accents_and_a_flood_of_closing_tags_are_taken(acme):
    acme.says("needle a" + "\u0301" * 50_000 + "\u0316" * 49_000)
    html = f'<a href="https://a.example">{"x" * 50_000} https://a.example' + "</a>" * 200_000
    assert bodies(acme.says("", message={"html": html}))[-1].endswith("x https://a.example")
    assert len(acme.api.get("/search?q=needle").json()["items"]) == 1


@pytest.mark.parametrize("unit", ["\u200b", "a\u200b"])
def test_a_thread_of_invisible_characters_makes_a_bounded_page(acme, unit):
    for number in range(50):
        acme.says(unit * (100_000 // len(unit)), message={"id": number + 1})
    page = acme.reviewer.open(acme.propose())
    assert "U+200B" in page.text
    assert len(page.html) < 2_000_000


def test_a_flood_of_auto_replies_does_not_shut_the_customer_out(acme, monkeypatch):
    monkeypatch.setattr("tickets.actions.threads.MAX_THREAD", 3)
    acme.says()
    statuses = [post(acme, message={"author": "auto", "body": f"Away {n}"}).status_code for n in range(4)]
    assert statuses == [200, 200, 200, 413]
    assert bodies(acme.says("Hello?"))[-1] == "Hello?"


def test_a_call_that_names_the_version_says_the_same_thing_anew(acme):
    acme.says()
    post(acme, team="billing")
    version = post(acme, team="legal").json()["ticketVersion"]
    assert post(acme, team="billing", ticketVersion=version).json()["team"] == "billing"
