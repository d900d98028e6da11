"""The API's habits, proposals and policies."""

import json

import pytest
from django.test import Client
from hypothesis import given, settings
from hypothesis import strategies as st

from supportdesk.api.deliveries import Deliveries
from supportdesk.api.proposals import ProposalDetail, ProposalOut
from supportdesk.api.tickets import Snapshot
from tests.support.cast import DANA, Api, everything_stored, work

TICKET = {"ticketId": "T-1", "team": "new", "customer": {"email": "new@example.com"}}
PROPOSAL = {"ticketId": "T-42", "ticketVersion": 1}


def refusal(response):
    assert response["Content-Type"] == "application/json"
    assert not {"error", "message"} & set(response.json())
    return response.status_code, response.json()["code"]


@pytest.mark.parametrize(
    ("path", "body", "status", "named"),
    [
        ("/tickets", b"", 400, "empty"),
        ("/tickets", b"{", 400, "valid JSON"),
        ("/tickets", b"\xff\xfe\xfd", 400, "valid JSON"),
        ("/tickets", b'{"ticketId": NaN}', 400, "NaN"),
        ("/tickets", b"[" * 100_000, 400, "nested"),
        ("/tickets", json.dumps(TICKET), 400, "twice"),
        ("/tickets", [TICKET], 400, "object"),
        ("/tickets", b" " * (10 * 2**20 + 1), 413, "10 MB"),
        ("/tickets", {"customer": DANA}, 422, "ticketId"),
        ("/tickets", TICKET | {"customer": {"name": "Dana"}}, 422, "customer"),
        ("/tickets", TICKET | {"customer": {"email": "a@b.c\nBcc: x@y.z"}}, 422, "customer.email"),
        ("/tickets", TICKET | {"customer": "dana@example.com"}, 422, "customer must be an object"),
        ("/tickets", TICKET | {"ticketId": "a/conversation"}, 422, "ambiguous"),
        ("/tickets", TICKET | {"ticketId": ".."}, 422, "ambiguous"),
        ("/tickets", TICKET | {"ticketId": "a\x00"}, 422, "ticketId"),
        ("/tickets", TICKET | {"ticketId": True}, 422, "ticketId"),
        ("/tickets", TICKET | {"customer": {"id": "undefined"}}, 422, "customer.id"),
        ("/proposals", PROPOSAL | {"body": "Hi", "ticketVersion": "{{ $json.ticketVersion }}"}, 422, "Expression"),
        ("/tickets", TICKET | {"tenantId": "globex"}, 422, "tenantId"),
        ("/tickets", TICKET | {"sessionId": None}, 422, "sessionId"),
        ("/tickets", TICKET | {"message": {"body": "Hi", "role": "admin"}}, 422, "message.role"),
        ("/tickets", TICKET | {"message": {"id": "m-1"}}, 422, "message.body"),
        ("/tickets", TICKET | {"message": {"body": "Hi", "sentAt": "01/02/2026"}}, 422, "message.sentAt"),
        ("/proposals", PROPOSAL | {"body": " \n"}, 422, "blank"),
        ("/proposals", PROPOSAL | {"body": "a\x00"}, 422, "NUL"),
        ("/proposals", PROPOSAL | {"body": "a\ud800"}, 422, "surrogate"),
        ("/proposals", PROPOSAL | {"body": "😀" * 2001}, 422, "2,000"),
        ("/proposals", PROPOSAL | {"body": "Hi", "output": "Hi"}, 422, "both body and output"),
        ("/proposals", PROPOSAL | {"output": {"output": {"body": "Hi"}}}, 422, "output.output"),
        ("/proposals", PROPOSAL | {"structuredOutput": {}}, 422, "structuredOutput"),
        ("/proposals", PROPOSAL | {"body": "Hi", "ticketVersion": True}, 422, "ticketVersion"),
        ("/proposals", PROPOSAL | {"body": "Hi", "ticketVersion": 10**30}, 422, "ticketVersion"),
        ("/proposals", PROPOSAL | {"body": "Hi", "agent": {"cost": -1}}, 422, "agent.cost"),
        ("/proposals", PROPOSAL | {"body": "Hi", "ticketId": "T-0"}, 404, "ticket"),
        ("/proposals", PROPOSAL | {"body": "Hi", "ticketId": "\x00\ud800"}, 404, "ticket"),
        ("/deliveries/nonsense/receipt", {"outcome": "sent"}, 404, "delivery"),
        ("/nothing", {}, 404, "endpoint"),
        ("/policies/default", {}, 405, "PUT"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_named_and_stores_nothing(acme, path, body, status, named):
    acme.says()
    before = everything_stored()
    response = acme.api.post(path, body, Idempotency_Key="k")
    assert refusal(response)[0] == status
    assert named in response.json()["detail"]
    assert everything_stored() == before


ANY_TEXT = st.text(st.characters(codec=None), max_size=12) | st.sampled_from(["\x00", "\ud800", "T-42", "1", "agent"])
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | ANY_TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(ANY_TEXT, inner, max_size=2),
    max_leaves=3,
)
FULL = {
    "/tickets": {
        "ticketId": "T-9",
        "subject": "s",
        "summary": "s",
        "channel": "c",
        "team": "t",
        "import": False,
        "customer": {"id": "c", "email": "a@b.example", "phone": "1", "name": "n"},
        "message": {"id": "", "author": "customer", "body": "b", "html": "h", "from": "f", "sentAt": "", "cc": ["c"]}
        | {"references": ["r"], "emailMessageId": "", "deliveryId": "", "attachments": [{"name": "n", "url": "u"}]},
    },
    "/proposals": {
        "ticketId": "T-42",
        "ticketVersion": 1,
        "body": "b",
        "policyRevision": "",
        "conversationKey": "k",
        "sources": [{"title": "t", "url": "u", "excerpt": "e"}],
        "agent": {"name": "n", "version": 1, "model": "m", "promptTokens": 1, "cost": 0.1},
    },
}


@st.composite
def spoiled(draw, value):
    if isinstance(value, dict):
        key = draw(st.sampled_from(sorted(value)))
        return value | {key: draw(spoiled(value[key]) | ANYTHING)}
    return [draw(spoiled(value[0]))] if isinstance(value, list) else draw(ANYTHING)


@pytest.mark.parametrize("path", FULL)
def test_no_input_is_a_server_error(acme, path):
    acme.says()

    @settings(max_examples=200)
    @given(spoiled(FULL[path]))
    def check(body):
        if body.get("ticketVersion") == 1:
            body["ticketVersion"] = acme.ticket().revision
        assert acme.api.post(path, body).status_code < 500

    check()


@pytest.mark.parametrize(
    "path",
    ["/tickets/%00", "/tickets/%ff", "/tickets/T-42?window=x", "/proposals/%00", "/policies/%00"]
    + [f"/deliveries?{name}=%00" for name in ("ticketId", "cursor", "state")],
)
def test_odd_paths_are_refused_in_json(acme, path):
    assert refusal(acme.api.get(path))[0] in (404, 422)


def test_a_token_and_its_scope_are_checked_first(acme):
    assert refusal(Client().post("/api/v1/tickets")) == (401, "no_token")
    assert refusal(Api("sd_wrong").post("/tickets", b"{")) == (401, "invalid_token")
    assert refusal(acme.token("deliver").post("/tickets", b"{")) == (403, "missing_scope")
    assert refusal(acme.token().call("PUT", "/policies/default", {"instruction": "x"})) == (403, "missing_scope")


@pytest.mark.parametrize(
    "text",
    [{"body": " Hi\r\n"}, {"output": " Hi\n"}, {"output": {"body": " Hi\n"}}, {"structuredOutput": {"body": " Hi\n"}}],
)
def test_a_proposal_takes_what_n8n_sends(acme, text):
    acme.says(ticket=42)
    habits = {
        "ticketId": 42,
        "ticketVersion": "1 ",
        "": "",
        "policyRevision": None,
        "agent": {"version": 12, "cost": ""},
    }
    outcome = acme.outcome(acme.api.post("/proposals/", habits | text).json())
    assert outcome["body"] == " Hi\n"
    assert outcome["agent"]["version"] == "12"
    assert outcome["ticketVersion"] == 2


def test_only_the_draft_that_saw_both_messages_is_stored(acme):
    first, second = acme.says("Need my invoice"), acme.says("order 7731")
    acme.propose("Both", ticketVersion=second["ticketVersion"])
    response = acme.try_proposing("One", ticketVersion=first["ticketVersion"])
    assert refusal(response) == (409, "stale_ticket")
    assert response.json()["ticketVersion"] == 3


def test_a_repeated_proposal_changes_nothing_even_after_it_was_sent(acme):
    proposal = acme.approved("Hi")
    work()
    before = everything_stored()
    again = acme.try_proposing("Hi", ticketVersion=1)
    assert again.status_code == 200
    assert again.json()["draftId"] == proposal["draftId"]
    assert everything_stored() == before


def test_a_key_names_one_request(acme):
    acme.says()
    first = acme.api.post("/proposals", PROPOSAL | {"body": "Hi"}, Idempotency_Key="k")
    acme.says("More")
    again = acme.api.post("/proposals/", {"body": "Hi"} | PROPOSAL, Idempotency_Key="k")
    assert again.status_code == 201
    assert again.json() == first.json()
    other = acme.api.post("/proposals", PROPOSAL | {"body": "Bye"}, Idempotency_Key="k")
    assert refusal(other) == (422, "idempotency_key_reused")


def test_a_replay_is_authorised_again(acme):
    billing, ticket = acme.token(teams=["billing"]), {"ticketId": "T-42", "customer": DANA}
    assert billing.post("/tickets", ticket, Idempotency_Key="k").status_code == 201
    acme.says(team="legal")
    assert billing.post("/tickets", ticket, Idempotency_Key="k").status_code == 404


@pytest.mark.parametrize(
    ("then", "code"), [("wait", "ticket_answered"), ("keep_open", "ticket_answered"), ("close", "ticket_closed")]
)
def test_an_agent_cannot_answer_twice(acme, then, code):
    acme.approve(acme.drafted(), then=then)
    work()
    assert refusal(acme.try_proposing("Again")) == (409, code)
    assert acme.snapshot()["status"] == {"wait": "sent", "keep_open": "open", "close": "closed"}[then]


def test_a_proposal_under_an_old_policy_is_refused(acme):
    acme.api.call("PUT", "/policies/default", {"instruction": "Be kind."})
    seen = acme.says(team="billing")["policy"]["revision"]
    acme.api.call("PUT", "/policies/billing", {"instruction": "No refunds."})
    assert refusal(acme.try_proposing(policyRevision=seen)) == (409, "stale_policy")


def test_policy_revisions_are_immutable_and_safe_to_repeat(acme):
    def put(**body):
        return acme.api.call("PUT", "/policies/Default", body)

    assert [put(instruction=text).json()["revision"] for text in ("A", "A", "B")] == ["1", "1", "2"]
    assert refusal(put(instruction="C", revision=1)) == (409, "revision_exists")
    assert acme.api.get("/policies/default").json()["instruction"] == "B"


def test_deliveries_come_in_pages(acme, monkeypatch):
    monkeypatch.setattr("supportdesk.api.calls.PAGE", 2)
    for n in range(3):
        acme.approved(ticket=f"T-{n}")
    first = acme.api.get("/deliveries").json()
    last = acme.api.get(f"/deliveries?cursor={first['next']}").json()
    assert [each["ticketId"] for each in first["items"] + last["items"]] == ["T-2", "T-1", "T-0"]
    assert last["next"] is None


def test_answers_have_the_documented_shape(acme):
    acme.approved(ticket="T-1")
    work()
    acme.reviewer.open(acme.drafted()).reject()
    Snapshot.model_validate(acme.snapshot())
    ProposalOut.model_validate(proposal := acme.propose("Hi {{ name }}", agent={"cost": 0.1}))
    ProposalDetail.model_validate(acme.outcome(acme.approve(proposal, body="Hi")))
    Deliveries.model_validate(acme.api.get("/deliveries").json())
    schema = Client().get("/api/v1/openapi.json").json()
    assert "ticketVersion" in schema["components"]["schemas"]["ProposalIn"]["required"]


def test_the_docs_page_needs_nothing_from_elsewhere(client):
    html = client.get("/api/v1/docs").content.decode()
    assert "/static/ninja/swagger-ui-bundle.js" in html
    assert "https://" not in html
