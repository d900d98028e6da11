import re

import pytest
from standardwebhooks import Webhook

from supportdesk.core.webhooks.actions import claim_events, save_endpoint
from tests.support.cast import later, work
from tests.support.receivers import DROP


@pytest.fixture
def secret(acme, hook):
    return save_endpoint(actor=acme.operator, name="n8n", new=True, url=hook.url)


def test_n8n_hears_of_each_step_once_and_in_order(acme, smtp, hook, secret):
    acme.reviewer.open(acme.drafted()).reject("tone", note="Warmer")
    acme.propose()
    acme.says("More")
    acme.approve(acme.propose(), then="close")
    work()
    events = [Webhook(secret).verify(each.body, dict(each.headers)) for each in hook.requests]
    assert [(each["type"], each["data"].get("cause")) for each in events] == [
        ("ticket.needs_draft", "customer_message"),
        ("draft.waiting", "proposed"),
        ("draft.rejected", None),
        ("ticket.needs_draft", "rejected"),
        ("draft.waiting", "proposed"),
        ("draft.superseded", "customer_message"),
        ("ticket.needs_draft", "customer_message"),
        ("draft.waiting", "proposed"),
        ("draft.approved", None),
        ("delivery.sent", None),
        ("ticket.closed", "approved_and_closed"),
    ]
    assert events[2]["data"]["feedback"]["note"] == events[3]["data"]["feedback"]["note"] == "Warmer"


@pytest.mark.parametrize(("fault", "kind"), [("550 No", "delivery.failed"), (DROP, "delivery.unknown")])
def test_trouble_is_announced_and_asks_for_no_draft(acme, smtp, hook, secret, fault, kind):
    smtp.faults["DATA"] = [fault]
    acme.approved()
    work()
    assert [each["type"] for each in hook.events()] == ["ticket.needs_draft", "draft.waiting", "draft.approved", kind]


def test_resolving_asks_for_a_draft_if_one_is_needed(acme, smtp, hook, secret):
    smtp.faults["DATA"] = [DROP]
    acme.approved()
    work()
    acme.says("Hello?")
    acme.delivery_page(acme.lead).submit(finding="arrived", note="In the log")
    work()
    assert [each["data"]["cause"] for each in hook.events("ticket.needs_draft")] == [
        "customer_message",
        "delivery_resolved",
    ]


def test_imports_repeats_and_refusals_announce_nothing(acme, globex, hook, secret):
    for _ in range(2):
        acme.says(**{"import": True})
    acme.says(ticket="T-43", status="closed", **{"import": True})
    acme.api.post("/tickets", {"ticketId": "T-42", "customer": {"id": "other"}, "message": {"body": "Hi"}})
    globex.says(ticket="T-1")
    work()
    assert hook.requests == []


def test_an_event_is_retried_and_replayed_under_one_id(acme, hook, secret, settings):
    settings.RETRY_SECONDS = [10]
    hook.answers = [DROP, (500, {}, {})]
    acme.says()
    work()
    work(seconds=20)
    log = acme.admin.open("/admin/events/?state=failed")
    assert "HTTP 500" in log.text
    acme.admin.post(re.search(r'formaction="([^"]+)"', log.html)[1])
    work()
    assert len(hook.requests) == 3
    assert len({(each.headers["webhook-id"], each.body) for each in hook.requests}) == 1
    assert "Nothing matches" in acme.admin.open("/admin/events/?state=failed").text


def test_an_event_whose_worker_died_falls_due_again(acme, hook, secret):
    acme.says()
    assert len(list(claim_events(now=later()))) == 1
    work()
    assert hook.requests == []
    work(minutes=2)
    assert len(hook.requests) == 1


def test_an_endpoint_hears_only_what_it_asked_for(acme, hook):
    save_endpoint(actor=acme.operator, name="n8n", new=True, url=hook.url, kinds=["ticket.closed"])
    acme.says()
    acme.says(status="closed")
    work()
    assert [each["type"] for each in hook.events()] == ["ticket.closed"]
