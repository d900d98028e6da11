"""Webhook channels, receipts, and what people do about a delivery."""

import pytest
import trustme
from standardwebhooks import Webhook

from approvals.delivery.actions import outbox
from approvals.delivery.actions.channels import save_channel
from approvals.delivery.actions.outbox import claim_deliveries
from tests.support.cast import claim, later, work
from tests.support.receivers import DRIP, DROP, STALL, WebServer, certificate

BARE = (200, {"message": "Workflow was started"}, {})


@pytest.fixture
def chat(acme, hook):
    """An approved reply on a webhook channel. Returns the signing secret."""
    secret = acme.channel("chat", hook.url, header_token="s3cret", timeout=1)
    acme.approved("Grüße", channel="chat")
    return secret


def change(acme, **values):
    save_channel(actor=acme.operator, name="chat", new=False, **values)


def state(acme):
    return acme.delivery()["state"]


def test_a_webhook_is_signed_and_carries_the_approved_text(acme, hook, chat):
    hook.answers = [(200, [{"outcome": "sent", "providerId": 881}], {})]
    work()
    [request], delivery = hook.requests, acme.delivery()
    assert Webhook(chat).verify(request.body, dict(request.headers)) == {
        **{name: delivery[name] for name in ("deliveryId", "ticketId", "channel", "digest")},
        "recipient": "c-9",
        "customer": {"id": "c-9", "email": "dana@example.com", "phone": None},
        "subject": "Re: Charged twice",
        "body": "Grüße",
    }
    assert request.headers["X-Supportdesk-Token"] == "s3cret"
    assert delivery["state"] == "sent"
    assert delivery["providerId"] == "881"


@pytest.mark.parametrize(
    ("answer", "first", "last"),
    [(BARE, "sending", "unknown"), ((200, {"outcome": "failed"}, {}), "failed", "failed")]
    + [((status, {}, {}), "queued", "sent") for status in (404, 429, 503)]
    + [((status, {}, {"Location": "/elsewhere"}), "failed", "failed") for status in (302, 307, 400, 422)]
    + [(each, "unknown", "unknown") for each in (DROP, STALL, DRIP, (500, {}, {}), (502, {}, {}), (504, {}, {}))],
)
def test_what_each_answer_means(acme, hook, chat, answer, first, last):
    hook.answers = [answer]
    work()
    assert state(acme) == first
    work(hours=1)
    assert state(acme) == last
    assert len(hook.requests) == (2 if first == "queued" else 1)


@pytest.mark.parametrize("is_trusted", [True, False])
def test_https_checks_the_certificate(acme, trusted, is_trusted):
    with WebServer(certificate(trusted if is_trusted else trustme.CA())) as server:
        acme.channel("chat", server.url)
        acme.approved(channel="chat")
        work()
    assert (state(acme), len(server.requests)) == (("sent", 1) if is_trusted else ("failed", 0))


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(acme, hook, chat, as_date):
    hook.answers = [(429, {}, {"Retry-After": later(seconds=600).strftime("%a, %d %b %Y %T GMT") if as_date else 600})]
    work()
    work(seconds=590)
    assert state(acme) == "queued"
    work(seconds=610)
    assert state(acme) == "sent"


def test_a_receiver_that_deduplicates_is_asked_again(acme, hook, chat):
    change(acme, dedupe_seconds=3600)
    hook.answers = [DROP, (503, {}, {})]
    for seconds in (0, 30, 60):
        assert acme.delivery()["state"] != "sent"
        work(seconds=seconds)
    assert state(acme) == "sent"
    assert len(hook.requests) == 3
    assert len({(each.body, each.headers["Idempotency-Key"]) for each in hook.requests}) == 1


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda acme, hook: change(acme, dedupe_seconds=20),
        lambda acme, hook: change(acme, url=hook.url + "2"),
        lambda acme, hook: acme.says("Wait!"),
        lambda acme, hook: acme.api.call("PUT", "/policies/default", {"instruction": "New"}),
    ],
    ids=["the window closes", "another receiver", "the ticket changes", "the policy changes"],
)
def test_a_lost_answer_that_cannot_be_repeated_is_unknown(acme, hook, chat, meanwhile):
    change(acme, dedupe_seconds=3600)
    hook.answers = [DROP]
    work()
    meanwhile(acme, hook)
    work(seconds=30)
    assert state(acme) == "unknown"
    assert len(hook.requests) == 1


def test_a_refusal_after_a_lost_answer_proves_nothing(acme, hook, chat):
    change(acme, dedupe_seconds=3600)
    hook.answers = [DROP, (400, {}, {})]
    work()
    work(seconds=30)
    assert state(acme) == "unknown"


def test_a_dead_workers_claim_is_unknown_within_two_minutes(acme, hook, chat):
    job = claim()
    result = job.call()
    work(seconds=119)
    assert state(acme) == "unknown"
    assert len(hook.requests) == 1
    job.record(result)  # It was only slow.
    assert state(acme) == "sent"


@pytest.mark.parametrize(
    ("receipts", "end", "needs_person"),
    [
        (["sent", "sent"], "sent", False),
        (["failed", "failed"], "failed", True),
        (["failed", "sent", "failed"], "sent", False),
        (["sent", "failed"], "sent", True),
        (["sent", "bounced", "sent"], "bounced", True),
        (["bounced", "sent"], "bounced", True),
    ],
)
@pytest.mark.parametrize("late", [False, True])
def test_late_repeated_and_contradictory_receipts(acme, hook, chat, receipts, end, needs_person, late):
    hook.answers = [BARE]
    work()
    work(hours=late)
    assert [acme.receipt(outcome).status_code for outcome in receipts] == [200] * len(receipts)
    work(hours=2)
    assert state(acme) == end
    assert acme.delivery()["needsPerson"] == needs_person
    assert len(hook.requests) == 1
    assert [each["author"] for each in acme.snapshot()["messages"]] == ["customer", "agent"][: 1 + (end == "sent")]
    assert ("came-back" in acme.queues_of()) == (end != "sent")


def test_a_receipt_may_come_before_the_answer_but_not_before_the_attempt(acme, hook, chat):
    assert acme.receipt("sent").json()["code"] == "not_attempted"
    hook.answers = [(500, {}, {})]
    job = claim()
    acme.receipt("sent")
    job.record(job.call())
    assert state(acme) == "sent"


def test_an_answer_finds_its_ticket_by_the_message_id_that_a_provider_reported(acme, hook, chat):
    hook.answers = [(200, {"outcome": "sent", "providerId": "<7@mail.example>"}, {})]
    work()
    answer = {
        "customer": {"email": "dana@example.com"},
        "message": {"body": "Hi", "references": "<7@mail.example>"},
    }
    assert acme.api.post("/tickets", answer).json()["ticketId"] == "T-42"


def test_a_message_after_the_claim_crosses_the_reply(acme, chat):
    job = claim()
    assert not acme.says("Wait!")["needsReply"]
    job.record(job.call())
    assert acme.delivery()["crossed"] is True
    assert acme.snapshot()["needsReply"] is True


def test_a_message_during_a_refused_attempt_cancels_the_retry(acme, hook, chat):
    hook.answers = [(503, {}, {})]
    job = claim()
    acme.says("Wait!")
    job.record(job.call())
    assert state(acme) == "cancelled"
    assert acme.snapshot()["needsReply"] is True


@pytest.fixture
def lost(acme, hook, chat):
    hook.answers = [DROP]
    work()
    return acme.delivery()


def test_nothing_follows_an_unknown_reply(acme, lost):
    acme.says("Hello?")
    assert acme.try_proposing().json()["code"] == "delivery_unresolved"
    assert acme.ticket_page(acme.reviewer).submit(do="reply", body="Again").approve().status == 409


@pytest.mark.parametrize(("finding", "end", "status"), [("arrived", "sent", "sent"), ("lost", "failed", "open")])
def test_a_lead_resolves_it_with_a_note(acme, lost, finding, end, status):
    page = acme.delivery_page(acme.lead)
    assert lost["deliveryId"] in page.text
    assert acme.delivery_page(acme.reviewer).submit(finding=finding, note="x").status == 403
    assert page.submit(finding=finding, note=" ").status == 422
    assert "Looked in n8n" in page.submit(finding=finding, note="Looked in n8n").text
    assert page.submit(finding=finding, note="Twice").status == 409
    assert state(acme) == end
    assert acme.snapshot()["status"] == status
    assert acme.delivery()["needsPerson"] is False


def test_sending_again_passes_the_gate_again(acme, hook, lost):
    review = acme.delivery_page(acme.lead).submit(finding="again", note="Not in n8n")
    work(hours=1)
    assert review.fields["body"] == "Grüße"
    assert len(hook.requests) == 1
    review.approve()
    work()
    assert [each["state"] for each in acme.deliveries()] == ["sent", "failed"]


def test_a_late_sent_receipt_voids_the_copy(acme, hook, lost):
    acme.delivery_page(acme.lead).submit(finding="again", note="Not in n8n").approve()
    acme.receipt("sent", lost)
    work()
    assert [each["state"] for each in acme.deliveries()] == ["cancelled", "sent"]
    assert len(hook.requests) == 1


def test_a_reviewer_can_send_a_failed_reply_again(acme, hook, chat):
    hook.answers = [(400, {}, {})]
    work()
    acme.reviewer.post(f"/admin/deliveries/{acme.delivery()['deliveryId']}/again/").approve()
    work()
    assert [(each["state"], each["needsPerson"]) for each in acme.deliveries()] == [("sent", False), ("failed", False)]


def test_the_screen_puts_trouble_first(acme, lost):
    acme.approved(ticket="T-43")
    work()
    text = acme.reviewer.open("/admin/deliveries/").text
    assert text.index("Needs a person") < text.index("T-42") < text.index("T-43")


def test_a_channel_with_no_transport_holds_its_replies_and_says_so(acme, hook):
    acme.approved(channel="chat")
    work(hours=1)
    assert state(acme) == "held"
    assert "no transport" in acme.delivery()["detail"]
    assert acme.delivery()["needsPerson"]
    acme.channel("chat", hook.url)
    work()
    assert state(acme) == "sent"


def test_an_on_request_channel_waits_for_its_release(acme, hook):
    acme.channel("chat", hook.url, on_request=True)
    proposal = acme.approved(channel="chat")
    release = {name: proposal[name] for name in ("ticketId", "ticketVersion", "digest")}
    work(hours=1)
    assert hook.requests == []
    assert acme.api.post("/deliveries", release | {"digest": "0" * 64}).status_code == 409
    first = acme.api.post("/deliveries", release, Idempotency_Key="k").json()
    assert acme.api.post("/deliveries", release | {"ticketVersion": 9}, Idempotency_Key="k").status_code == 422
    work()
    assert acme.api.post("/deliveries", release).json()["deliveryId"] == first["deliveryId"]
    assert len(hook.requests) == 1


def test_a_release_after_the_ticket_changed_is_refused(acme, hook):
    acme.channel("chat", hook.url, on_request=True)
    proposal = acme.approved(channel="chat")
    acme.says("Wait!")
    release = acme.api.post("/deliveries", {name: proposal[name] for name in ("ticketId", "ticketVersion", "digest")})
    assert release.json()["code"] == "stale_ticket"


@pytest.mark.parametrize("what", ["channel", "tenant"])
def test_a_pause_holds_replies_until_it_ends(acme, hook, chat, what):
    def pause(on):
        acme.lead.post("/admin/deliveries/pause/", paused="on" if on else "off", channel="chat" * (what == "channel"))

    pause(True)
    work(hours=1)
    assert hook.requests == []
    assert "paused" in acme.delivery()["detail"]
    assert acme.delivery()["needsPerson"]
    pause(False)
    work()
    assert state(acme) == "sent"
    assert acme.delivery()["needsPerson"] is False


def test_a_busy_channel_leaves_room_for_the_others(acme, chat):
    for n in range(6):
        acme.approved(ticket=f"chat-{n}", channel="chat")
    slow = list(claim_deliveries(now=later()))
    acme.approved(ticket="mail")
    [job] = claim_deliveries(now=later(), busy={slow[0].lane: len(slow)})
    job.record(job.call())
    assert len(slow) == 4
    assert acme.delivery("mail")["state"] == "sent"


@pytest.mark.parametrize("by_n8n", [lambda acme: acme.propose("Again"), lambda acme: acme.says(status="closed")])
def test_a_failure_asks_for_a_person_until_one_has_acted(acme, hook, chat, by_n8n):
    hook.answers = [(400, {"message": "No such number"}, {})]
    work()
    assert acme.snapshot()["needsReply"] is False
    assert "No such number" in acme.ticket_page(acme.lead).text
    by_n8n(acme)
    assert acme.delivery()["needsPerson"]
    review = acme.ticket_page(acme.reviewer).submit(do="reply", body="By hand")
    assert "No such number" in review.text
    review.approve()
    assert not acme.deliveries()[1]["needsPerson"]


def test_a_failed_receipt_that_overtakes_the_answer_is_still_for_a_lead(acme, chat):
    job = claim()
    acme.receipt("failed")
    job.record(job.call())
    assert state(acme) == "sent"
    assert acme.delivery()["needsPerson"] is True


def test_a_delivery_that_we_fail_to_handle_holds_up_no_other(acme, chat, monkeypatch):
    def reply(delivery, files):
        assert delivery.ticket.external_id != "T-42"
        return usual(delivery, files)

    acme.approved(ticket="T-43", channel="chat")
    usual = outbox._reply
    monkeypatch.setattr(outbox, "_reply", reply)
    work()
    assert state(acme) == "queued"
    assert acme.delivery()["needsPerson"] is True
    assert acme.delivery("T-43")["state"] == "sent"
