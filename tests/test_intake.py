from urllib.parse import quote

import pytest

from tests.support.cast import DANA, claim, everything_stored, work
from tickets.models import Customer


def bodies(snapshot):
    return [message["body"] for message in snapshot["messages"]]


def test_a_new_ticket_answers_with_its_snapshot(acme):
    acme.api.call("PUT", "/policies/billing", {"instruction": "No refunds.", "revision": "b-1"})
    message = {"id": "m-1", "body": "I was charged twice.", "sentAt": "2026-01-04T09:12:00Z"}
    response = acme.api.post("/tickets", {"ticketId": "T-42", "team": "Billing ", "customer": DANA, "message": message})
    snapshot = response.json()
    assert response.status_code == 201
    assert snapshot["status"] == "open"
    assert snapshot["needsReply"] is True
    assert snapshot["channel"] == "email"
    assert snapshot["policy"] == {"topic": "billing", "revision": "b-1", "instruction": "No refunds."}
    assert message.items() <= snapshot["messages"][0].items()
    assert len(snapshot["conversationKey"]) <= 74
    assert snapshot == acme.snapshot()


def test_tickets_channels_and_tenants_never_share_a_key(acme, globex):
    snapshots = [acme.says(), acme.says(ticket="T-43"), acme.says("Hi", channel="chat"), globex.snapshot()]
    assert len({snapshot["conversationKey"] for snapshot in snapshots}) == 4


@pytest.mark.parametrize("message", [{"id": "m-881"}, {"emailMessageId": "<a1@example.com>"}, {}])
def test_a_repeat_after_approval_changes_nothing(acme, smtp, message):
    acme.approved(message=message)
    before = everything_stored()
    acme.says(message=message)
    assert everything_stored() == before
    work()
    assert len(smtp.mails) == 1


def test_the_same_words_after_a_reply_are_a_new_message(acme):
    acme.approved()
    work()
    assert acme.says()["needsReply"]


def test_an_old_call_again_does_not_close_or_rename_the_ticket(acme):
    old = {"message": {"id": "m-1"}, "subject": "Old", "status": "closed"}
    acme.says(**old)
    current = acme.says("More", subject="New")
    assert acme.says(**old) == current


@pytest.mark.parametrize(
    ("change", "rises"),
    [
        ({"message": {"body": "More"}}, True),
        ({"message": {"body": "Answered", "author": "agent"}}, True),
        ({"subject": "Other"}, True),
        ({"summary": "Other"}, True),
        ({"team": "billing"}, True),
        ({"channel": "chat"}, True),
        ({"status": "closed"}, True),
        ({"message": {"body": "FYI", "author": "note"}}, False),
        ({"message": {"body": "Away", "author": "auto"}}, False),
        ({"priority": "Urgent"}, False),
        ({"customer": {"id": "c-9", "phone": "+12025550199"}}, False),
        ({"subject": "", "summary": None, "": ""}, False),
    ],
)
def test_what_raises_the_revision_voids_the_draft(acme, change, rises):
    proposal = acme.drafted()
    snapshot = acme.api.post("/tickets", {"ticketId": "T-42"} | change).json()
    assert snapshot["ticketVersion"] == proposal["ticketVersion"] + rises
    assert acme.outcome(proposal)["state"] == ("superseded" if rises else "pending")


def test_a_colleagues_answer_supersedes_the_draft(acme):
    proposal = acme.drafted()
    snapshot = acme.says("Sorted, Dana.", message={"author": "agent"})
    assert snapshot["status"] == "sent"
    assert acme.outcome(proposal)["state"] == "superseded"
    assert snapshot["messages"][-1]["sentOutside"]
    assert "Sent outside supportdesk" in acme.ticket_page(acme.reviewer).text


def test_a_colleague_answers_only_earlier_messages(acme):
    acme.says("First", message={"sentAt": "2026-01-04T09:00:00Z"})
    acme.says("Second", message={"sentAt": "2026-01-04T09:10:00Z"})
    snapshot = acme.says("About the first", message={"author": "agent", "sentAt": "2026-01-04T09:05:00Z"})
    assert snapshot["needsReply"]
    assert [(each["body"], each["unanswered"]) for each in snapshot["messages"]] == [
        ("First", False),
        ("About the first", False),
        ("Second", True),
    ]


def test_an_out_of_office_leaves_the_ticket_sent(acme):
    acme.approved()
    work()
    snapshot = acme.says("Away until Monday.", message={"author": "auto"})
    assert snapshot["status"] == "sent"
    assert snapshot["needsReply"] is False
    assert len(snapshot["messages"]) == 3


@pytest.mark.parametrize("before_our_record", [True, False])
@pytest.mark.parametrize("known_by", ["deliveryId", "emailMessageId", "text"])
def test_an_echo_of_our_reply_is_one_entry_in_the_thread(acme, known_by, before_our_record):
    acme.approved("Please share\nthe reference.")
    job = claim()
    result = job.call()
    if not before_our_record:
        job.record(result)
    body = "Please share the reference.\n\n--\nSent with Helpdesk" if known_by == "text" else "(formatted)"
    echo = {"author": "agent"} | ({} if known_by == "text" else {known_by: acme.delivery()[known_by]})
    first = acme.says(body, message=echo)
    job.record(result)
    assert acme.says(body, message=echo) == first
    assert bodies(first)[1:] == ["Please share\nthe reference."]
    assert first["status"] == "sent"


def test_a_colleague_who_quotes_our_reply_has_written_a_message(acme):
    acme.approved("Please share the reference.")
    work()
    snapshot = acme.says("I found it myself.\n\n> Please share the reference.", message={"author": "agent"})
    assert len(snapshot["messages"]) == 3


def test_a_customer_reopens_a_closed_ticket(acme):
    assert acme.says(status="closed")["status"] == "closed"
    assert acme.says("Still broken")["needsReply"]


def test_odd_customer_text_is_kept(acme):
    snapshot = acme.says("a\x00b\ud800c\r\n" + "x" * 200_000, subject="Two\r\nlines\x00")
    assert snapshot["subject"] == "Two lines\ufffd"
    assert bodies(snapshot)[0].startswith("a\ufffdb\ufffdc\nxx")
    assert bodies(snapshot)[0].endswith("too long to keep.]")


def test_html_mail_becomes_text(acme):
    html = (
        "<style>p{}</style><![if x]><p>Hi &amp;\n hello</p>" + "<div>" * 3000 + '<a href="https://a.example">this</a>'
    )
    assert bodies(acme.says("", message={"html": html})) == ["Hi & hello\n\nthis (https://a.example)"]


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-01-04T10:12:00+01:00",
        "2026-01-04 09:12:00",
        "2026-01-04 09:12:00 UTC",
        "2026/01/04 10:12:00 +0100",
        "Sun, 4 Jan 2026 04:12:00 -0500 (EST)",
        1767517920,
        "1767517920000",
    ],
)
def test_dates_as_mail_and_helpdesks_write_them(acme, spelling):
    assert acme.says(message={"sentAt": spelling})["messages"][0]["sentAt"] == "2026-01-04T09:12:00Z"


def test_customers_match_by_id_then_email_then_phone(acme):
    acme.says(ticket=1, customer={"email": " Dana@Example.com "})
    acme.says(ticket=2, customer={"id": 9, "email": "Dana <dana@example.COM>", "phone": "+1 (202) 555-0199"})
    acme.says(ticket=3, customer={"phone": "0012025550199"})
    snapshot = acme.says(ticket=4, customer={"id": "9", "email": "new@example.com", "name": "Dana"})
    assert snapshot["customer"] == {"id": "9", "email": "Dana@Example.com", "phone": "+12025550199", "name": "Dana"}
    assert snapshot["messages"][0]["from"] == "new@example.com"
    assert Customer.objects.count() == 1


@pytest.mark.parametrize(
    "other", [{"id": "c-2", "email": "dana@example.com"}, {"email": "sam@example.com", "phone": "555 0199"}]
)
def test_people_who_share_an_address_stay_apart(acme, other):
    acme.says(customer=DANA | {"phone": "555-0199"})
    assert acme.says(ticket="T-43", customer=other)["earlierTickets"] == []
    assert acme.api.post("/tickets", {"ticketId": "T-42", "customer": other}).json()["code"] == "customer_mismatch"


def test_mail_finds_its_ticket_by_references_and_keeps_the_recipient(acme, smtp):
    acme.approved()
    work()
    mail = {"body": "I'm her husband.", "emailMessageId": "b@x", "references": f"<zz@x> {smtp.mails[0]['Message-ID']}"}
    snapshot = acme.api.post("/tickets", {"customer": {"email": "sam@example.com"}, "message": mail}).json()
    assert snapshot["ticketId"] == "T-42"
    assert snapshot["customer"]["email"] == "dana@example.com"
    assert snapshot["messages"][-1]["from"] == "sam@example.com"
    assert "not the customer's address" in acme.ticket_page(acme.reviewer).text


def test_mail_with_no_known_reference_starts_one_ticket(acme):
    mail = {"customer": DANA, "message": {"body": "Hello", "emailMessageId": "<a1@example.com>"}}
    first, again = acme.api.post("/tickets", mail), acme.api.post("/tickets", mail)
    assert first.status_code == 201
    assert again.status_code == 200
    assert first.json() == again.json()


def test_imported_history_calls_for_no_draft_in_any_order(acme):
    old = {"import": True}
    acme.says("Answer", message={"author": "agent", "sentAt": "2025-01-02T00:00:00Z"}, **old)
    answered = acme.says("Question", message={"sentAt": "2025-01-01T00:00:00Z"}, **old)
    assert bodies(answered) == ["Question", "Answer"]
    assert answered["status"] == "sent"
    assert not acme.says(ticket="T-43", **old)["needsReply"]
    assert acme.queues_of("T-43") == {"needs-draft"}


def test_the_window_holds_the_latest_messages_without_notes(acme):
    for n in range(22):
        acme.says(f"m{n}", message={"author": "agent"})
    acme.says("private", message={"author": "note"})
    assert bodies(acme.snapshot()) == [f"m{n}" for n in range(2, 22)]
    assert bodies(acme.api.get("/tickets/T-42?window=2").json()) == ["m20", "m21"]


def test_earlier_tickets_carry_only_what_was_sent(acme):
    acme.reviewer.open(acme.drafted("Rejected text", "T-1")).reject()
    acme.approve(acme.propose("Sent text", "T-1"))
    work()
    [earlier] = acme.says()["earlierTickets"]
    assert [reply["body"] for reply in earlier["replies"]] == ["Sent text"]


@pytest.mark.parametrize("ticket_id", ["a/b", "Ünï 42?#%41", "https://desk.example/t/1"])
def test_any_printable_ticket_id_works_in_a_path(acme, ticket_id):
    acme.says(ticket=ticket_id)
    for ending in ("", "/"):
        assert acme.api.get(f"/tickets/{quote(ticket_id, safe='')}{ending}").json()["ticketId"] == ticket_id


@pytest.mark.parametrize("header", ["Message-ID: <{}@x>", "<same@x>", "undefined {}@x"])
def test_mail_from_two_people_is_never_one_ticket(acme, header):
    mails = [
        {"customer": {"email": f"{n}@x.example"}, "message": {"body": n, "emailMessageId": header.format(n)}}
        for n in "ab"
    ]
    assert [bodies(acme.api.post("/tickets", mail).json()) for mail in mails] == [["a"], ["b"]]


def test_other_words_under_a_known_message_id_are_a_new_message(acme):
    for text in ("one", "two"):
        snapshot = acme.says(text, message={"id": text, "emailMessageId": "<same@x>"})
    assert bodies(snapshot) == ["one", "two"]


def test_an_old_echo_again_does_not_close_the_ticket(acme):
    acme.approved("Please share the reference.")
    work()
    echo = {"message": {"id": "z-7", "author": "agent"}, "status": "closed"}
    acme.says("Please share the reference.", **echo)
    acme.says("Here it is")
    assert acme.says("Please share the reference.", **echo)["needsReply"]


def test_a_colleagues_words_around_ours_are_never_lost(acme):
    for ticket, ours in (("short", "Thanks!"), ("long", "Thanks for waiting, it is fixed.")):
        acme.approved(ours, ticket)
        work()
        acme.says(f"{ours} I refunded you by hand.", ticket, message={"author": "agent"})
        assert "by hand" in acme.ticket_page(acme.lead, ticket).text


def test_an_out_of_office_with_a_subject_of_its_own_leaves_the_approval(acme):
    acme.approved()
    snapshot = acme.says("Away", subject="Automatic reply", message={"author": "auto"})
    assert snapshot["subject"] == "Charged twice"
    assert acme.delivery()["state"] == "queued"


def test_history_imported_into_a_live_ticket_leaves_it_live(acme):
    proposal = acme.drafted()
    snapshot = acme.says("Old", message={"author": "agent", "sentAt": "2020-01-01T00:00:00Z"}, **{"import": True})
    assert bodies(snapshot)[0] == "Old"
    assert acme.outcome(proposal)["state"] == "pending"


@pytest.mark.parametrize(
    "html", ["<a " * 300_000, "<!--" * 300_000, "<style>" * 200_000, "&#" + "1" * 5000 + ";"], ids=len
)
def test_broken_html_is_taken(acme, html):
    assert bodies(acme.says("", message={"html": f"Hello<br>{html}"}))[0].startswith("Hello")


def test_mail_headers_as_they_come(acme):
    snapshot = acme.says(
        customer={"email": '"Dana Lee" <d@x.example>'}, message={"cc": 'a@x.example, "B, C" <b@x.example>'}
    )
    assert snapshot["customer"]["name"] == "Dana Lee"
    assert snapshot["messages"][0]["cc"] == ["a@x.example", '"B, C" <b@x.example>']
    assert acme.api.get("/tickets/T-42?window=").json() == snapshot
