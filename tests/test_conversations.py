"""Conversation keys, and turns pushed to the API."""

import re

import pytest

from conversations.models import Conversation
from supportdesk.core.audit.models import AuditEvent
from tests.support.cast import at_once, everything_stored, work


def key(desk, path="", ticket="T-42", **body):
    return desk.api.post(f"/tickets/{ticket}/conversation{path}", body).json()


def test_each_channel_and_principal_has_its_own_lasting_key(acme):
    usual = acme.says()["conversationKey"]
    others = [{"channel": "chat"}, {"principal": "sam"}, {"principal": "sam", "channel": "chat"}]
    keys = [key(acme, **each)["conversationKey"] for each in others * 2]
    assert len({usual, *keys}) == 4
    assert keys[:3] == keys[3:]
    assert key(acme, channel="Email", principal="c-9")["conversationKey"] == usual
    assert acme.api.post("/tickets/T-42/conversation/", b"").json()["conversationKey"] == usual
    assert len(acme.api.get("/tickets/T-42/conversations").json()["items"]) == 4


def test_a_ticket_given_to_someone_else_starts_a_new_conversation(acme):
    before = acme.says()["conversationKey"]
    assert acme.api.call("PATCH", "/tickets/T-42", {"customer": {"id": "c-2"}}).json()["conversationKey"] != before


def test_a_reset_changes_only_the_key(acme, smtp):
    acme.approved()
    old, before = key(acme), everything_stored()
    new = key(acme, "/reset")
    assert new["epoch"] == old["epoch"] + 1
    assert acme.snapshot()["conversationKey"] == new["conversationKey"]
    assert {name for name, rows in everything_stored().items() if rows != before[name]} == {
        "Conversation",
        "AuditEvent",
    }
    work()
    key(acme, "/reset")
    assert len(smtp.mails) == 1
    assert acme.try_proposing("Again").json()["code"] == "ticket_answered"


@pytest.mark.django_db(transaction=True)
def test_given_its_epoch_a_reset_happens_once(acme):
    acme.says(ticket="a/b")
    answers = at_once(*[lambda: key(acme, "/reset", "a%2Fb", epoch="1")] * 4)
    assert {(each["epoch"], each["conversationKey"]) for each in answers} == {
        (2, acme.snapshot("a/b")["conversationKey"])
    }
    assert key(acme, "/reset", "a%2Fb", epoch=9)["code"] == "unknown_epoch"


def test_a_lead_links_two_conversations_of_one_customer(acme):
    earlier, stranger = acme.says(ticket="T-1", team="legal"), acme.says(ticket="T-2", customer={"id": "other"})
    acme.says(team="billing")
    url = f"{acme.ticket().get_absolute_url()}memory/"
    page = acme.lead.open(url)
    [option] = re.findall(r'<option value="(\d+)"', page.html)
    assert page.submit(do="link", to=Conversation.objects.get(key=stranger["conversationKey"]).pk).status == 409
    assert acme.auditor.post(url, do="link", to=option).status == 403
    assert "Linked" in page.submit(do="link", to=option).text
    assert acme.snapshot()["conversationKey"] == earlier["conversationKey"]
    assert AuditEvent.objects.get(event="conversation.linked").actor_name == acme.lead.email

    path = f"/conversations/{earlier['conversationKey']}/turns"
    acme.api.post(path, {"turns": [{"id": 1, "role": "human", "text": "Of both teams"}]})
    assert [
        len(acme.token("audit", teams=teams).get(path).json()["items"]) for teams in (["legal"], ["legal", "billing"])
    ] == [0, 1]

    acme.lead.open(url).submit(do="reset")
    assert acme.snapshot()["conversationKey"] != acme.snapshot("T-1")["conversationKey"] == earlier["conversationKey"]


def test_pushed_turns_are_stored_once_and_come_in_pages(acme, monkeypatch):
    monkeypatch.setattr("supportdesk.api.conversations.TURNS_PAGE", 2)
    path = f"/conversations/{acme.says()['conversationKey']}/turns"
    assert acme.api.get(path).json() == {"items": [], "next": None}
    turns = [{"id": 1, "role": "user", "text": "Hi\x00"}, {"id": 2, "role": "assistant", "text": '{"body": "Hej"}'}]
    more = [*turns, *[{"id": 3, "role": "tool", "text": "[]"}] * 2]
    assert [acme.api.post(path, {"turns": each}).json()["stored"] for each in (turns, turns, more)] == [2, 0, 1]
    first = acme.api.get(path).json()
    items = first["items"] + acme.api.get(f"{path}?cursor={first['next']}").json()["items"]
    assert [(each["role"], each["text"]) for each in items] == [("human", "Hi\ufffd"), ("ai", "Hej"), ("tool", "[]")]


def test_another_tenants_or_teams_key_is_missing(acme, globex):
    path = f"/conversations/{acme.says(team='legal')['conversationKey']}/turns"
    body = {"turns": [{"id": 1, "role": "human", "text": "Hi"}]}
    acme.api.post(path, body)
    for api in (globex.api, acme.token("draft", "audit", teams=["billing"])):
        assert [api.get(path).status_code, api.post(path, body).status_code] == [404, 404]
    assert [acme.token().get(path).status_code, acme.api.get("/conversations/%00/turns").status_code] == [403, 404]
