"""Proposing actions, and reviewing them."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from approvals.delivery.models import ActionKind
from supportdesk.core.lib.errors import Invalid
from tests.support.actions import CANCEL, REFUND_SCHEMA, TEXT, refund
from tests.support.browser import requests_end
from tests.support.cast import command, everything_stored, work


def codes(proposal):
    return [(each["code"], each["serious"]) for each in proposal["warnings"]]


def field(page, argument):
    return next(name for name in page.values if re.fullmatch(rf"argument-\w+-{argument}", name))


def key_in(page, number=0):
    return re.findall(r'data-action="(\w+)"', page.html)[number]


def test_the_catalogue_starts_empty_and_the_snapshot_offers_it(acme, hook, tmp_path):
    assert acme.says()["actions"] == []
    assert "It is empty" in acme.try_proposing(actions=[refund()]).json()["detail"]
    (tmp_path / "refund.json").write_text(json.dumps(REFUND_SCHEMA), encoding="utf-8-sig")
    assert command("action add Refund", hook.url, "--tenant=acme", "--schema", tmp_path / "refund.json").startswith(
        "whsec_"
    )
    assert acme.snapshot()["actions"] == [{"name": "refund", "sentence": "", "schema": REFUND_SCHEMA}]
    assert hook.url not in str(acme.snapshot())
    page = acme.reviewer.open(acme.propose(actions=[refund()]))
    assert "Refund (amount: 49.00; currency: EUR; order: ORD-55)" in page.text


def test_an_admin_adds_one_with_a_rule(acme, hook):
    admin = acme.person("admin", operator=True)
    fields = {"name": "refund", "url": hook.url, "approver": "lead", "limit_argument": "amount", "limit": "100"}
    assert "whsec_" in admin.open("/admin/actions/add/").save(**fields).html
    assert "A lead, if amount is over 100" in admin.open("/admin/actions/").text
    command("action set refund --tenant acme --over", "")
    assert ActionKind.objects.get().limit is None


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"schema": "{"}, "valid JSON"),
        ({"schema": "[]"}, "an object"),
        ({"schema": '{"required": 3}'}, "no JSON Schema"),
        ({"schema": '{"$ref": "http://127.0.0.1:1/a"}'}, "its own parts"),
        ({"sentence": "Refund {sum}"}, "“sum”"),
        ({"limit_argument": "amount"}, "both"),
    ],
)
def test_a_faulty_entry_is_refused_with_its_cause(shop, values, cause):
    with pytest.raises(Invalid, match=cause):
        shop.change(**values)


@pytest.mark.parametrize(
    ("actions", "cause"),
    [
        ([{"name": "wire"}], "no action “wire”. It has cancel, refund."),
        ([refund(amount="lots")], "amount: 'lots' is not of type 'number'. Write it like 1000 or 49.90."),
        ([refund(amount="1,000")], "amount"),
        ([refund(amount=0.001)], "multiple of 0.01"),
        ([refund(iban="DE89")], "iban"),
        ([refund(order="a\x00")], "NUL"),
        ([CANCEL] * 11, "10 actions"),
    ],
)
def test_an_action_outside_the_catalogue_or_its_schema_is_refused(acme, shop, actions, cause):
    acme.says()
    before = everything_stored()
    response = acme.try_proposing(actions=actions)
    assert (response.status_code, cause in response.json()["detail"]) == (422, True), response.json()
    assert everything_stored() == before


@pytest.mark.parametrize(("amount", "shown"), [(49, "49.00"), ("49.9", "49.90"), ("49,99", "49.99")])
def test_a_card_says_in_words_all_that_would_be_sent(acme, shop, amount, shown):
    page = acme.reviewer.open(shop.drafted(refund(amount=amount, order=55, reason="<b>Late</b>")))
    assert f"Refund {shown} EUR on 55 (reason: <b>Late</b>)" in page.text
    assert page.html.index("Refund ") < page.html.index('name="body"')


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e14, 1e14) | st.text('aü"\n 1', max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text("abé", min_size=1, max_size=3), inner, max_size=3)
    ),
    max_leaves=6,
)


def test_any_arguments_arrive_as_they_were_proposed(acme, shop):
    shop.change("cancel", sentence="Cancel it")
    tickets = iter(range(100))

    @given(st.dictionaries(st.text("abé", min_size=1, max_size=3), JSON, max_size=3))
    @settings(max_examples=15)
    def check(arguments):
        proposal = shop.drafted({"name": "cancel", "arguments": arguments}, ticket=f"T-{next(tickets)}")
        acme.reviewer.open(proposal).save(decision="approve", acknowledge="on", removeAction=[])
        work()
        assert (shop.calls[-1]["arguments"], shop.calls[-1]["digest"]) == (arguments, proposal["digest"])

    check()


def test_a_repeat_is_known_by_its_actions_too(acme, shop):
    first = shop.drafted()
    assert acme.try_proposing(TEXT, ticketVersion=1, actions=[refund()]).json() == first
    assert acme.try_proposing(TEXT, ticketVersion=1, actions=[refund(amount=4900)]).status_code == 409


def test_a_reviewer_changes_one_action_and_removes_another(acme, shop):
    proposal = shop.drafted(refund(), CANCEL, text="Sorry about that.")
    page = acme.reviewer.open(proposal)
    changes = {field(page, "amount"): "20,50", "removeAction": key_in(page, 1)}
    warned = page.save(decision="approve", **changes)
    assert "20.50 €, in refund, isn't in the thread" in warned.text
    for _ in range(2):
        assert warned.save(decision="approve", acknowledge="on").status == 200
    work()
    assert [call["arguments"] for call in shop.calls] == [refund(amount=20.5)["arguments"]]
    assert acme.outcome(proposal)["state"] == "edited"
    [figures] = acme.api.get("/reports/quality").json()["items"]
    assert [figures[each] for each in ("approvedEdited", "actionsApproved", "actionsChanged", "actionsRemoved")] == [
        1,
        0,
        1,
        1,
    ]
    assert "1 changed" in acme.lead.open("/admin/quality/").text


def test_a_changed_argument_must_fit_too(acme, shop):
    page = acme.reviewer.open(shop.drafted())
    refused = page.save(decision="approve", **{field(page, "amount"): "-5"})
    assert (refused.status, refused.values[field(page, "amount")]) == (422, "-5")
    assert "less than or equal to the minimum" in refused.text


def test_a_reviewer_adds_an_action_to_a_reply_of_their_own(acme, shop, smtp):
    acme.says("I paid €49 for ORD-55.")
    page = acme.ticket_page(acme.reviewer).submit(do="reply", body=TEXT).save(do="add_action", actionName="refund")
    typed = {field(page, name): value for name, value in refund()["arguments"].items()}
    assert page.save(decision="approve", **typed).status == 200
    work()
    assert ([call["arguments"] for call in shop.calls], smtp.texts) == ([refund()["arguments"]], [TEXT])


@pytest.mark.parametrize(
    ("action", "text", "expected"),
    [
        (refund(), TEXT, []),
        (refund(), "We will refund you in full.", []),
        (refund(amount=5000), "Sorry.", ["unknown_argument"]),
        (refund(currency="USD"), "Sorry.", ["unknown_argument"]),
        (refund(order="ORD-56"), "Sorry.", ["unknown_argument"]),
        (refund(), "I have refunded 490 EUR.", ["argument_differs", "promise"]),
        (refund(), "I have refunded order ORD-7731.", ["argument_differs", "promise"]),
        (CANCEL, TEXT, ["promise"]),
        (CANCEL | {"arguments": {"order": "ORD-55", "note": "refund"}}, TEXT, ["promise"]),
    ],
)
def test_what_is_warned_of(shop, action, text, expected):
    assert [code for code, serious in codes(shop.drafted(action, text=text)) if serious] == expected


def test_the_same_action_for_the_same_customer_is_a_serious_warning(acme, shop):
    first = shop.drafted(ticket="T-1")
    second = acme.reviewer.open(shop.drafted(refund(reason="Again"), ticket="T-2"))
    acme.approve(first)
    refused = second.approve()
    assert (refused.status, "done or under way for this customer" in refused.text) == (422, True)
    work()
    assert ("repeated_action", True) in codes(shop.drafted(ticket="T-3"))
    assert ("repeated_action", True) in codes(shop.drafted(refund(), refund(), ticket="T-4", customer={"id": "two"}))
    assert codes(shop.drafted(ticket="T-5", customer={"id": "other", "email": "bo@b.example"})) == []


@pytest.mark.parametrize(("amounts", "needs_lead"), [([49], False), ([50], False), ([50.01], True), ([49, 2], True)])
def test_past_its_limit_an_action_needs_a_lead(acme, shop, amounts, needs_lead):
    shop.change(approver="lead", limit_argument="amount", limit=50)
    proposal = shop.drafted(*(refund(amount=each) for each in amounts))
    page = acme.reviewer.open(proposal)
    assert ("A lead must approve" in page.text) == needs_lead
    assert page.approve(acknowledge="on").status == (409 if needs_lead else 200)
    work()
    assert bool(shop.calls) != needs_lead
    acme.lead.open(proposal).approve(acknowledge="on")
    work()
    assert len(shop.calls) == len(amounts)


def test_a_reviewer_cannot_edit_an_action_past_the_limit_and_approve_it(acme, shop):
    shop.change(approver="lead", limit_argument="amount", limit=50)
    proposal = shop.drafted()
    page = acme.reviewer.open(proposal)
    page.save(decision="approve", acknowledge="on", **{field(page, "amount"): "500"})
    work()
    assert (shop.calls, acme.outcome(proposal)["final"]["state"]) == ([], "pending")


def test_an_action_can_need_two_people(acme, shop):
    shop.change(approver="two")
    proposal = shop.approved()
    acme.approve(proposal)
    work()
    assert (shop.calls, "second" in acme.queues_of()) == ([], True)
    acme.lead.open(proposal).approve()
    work()
    assert shop.names == ["refund"]


@pytest.mark.parametrize(
    "change",
    [
        lambda shop: shop.change(approver="lead"),
        lambda shop: shop.change(schema=json.dumps(REFUND_SCHEMA | {"required": ["reason"]})),
        lambda shop: command("action remove refund --tenant acme"),
    ],
)
def test_a_change_to_the_catalogue_brings_an_approved_action_back(acme, shop, smtp, change):
    proposal = shop.approved()
    change(shop)
    final = acme.outcome(proposal)["final"]
    assert final["state"] == "pending"
    assert acme.reviewer.open(f"/admin/drafts/{final['draftId']}/").approve().status == 409
    work()
    assert (shop.calls, smtp.mails) == ([], [])


def test_on_a_phone_an_action_is_on_screen_before_it_can_be_approved(acme, shop, live_server, settings, tab):
    settings.SUPPORTDESK_URL = live_server.url
    acme.says("A long story.\n" * 80)
    page = tab(shop.drafted()["reviewUrl"], acme.reviewer.email, viewport={"width": 390, "height": 700})
    card = page.get_by_text("Refund 49.00 EUR on ORD-55")
    expect(card).not_to_be_in_viewport()
    page.keyboard.press("a")
    expect(card).to_be_in_viewport()
    assert acme.deliveries() == []
    page.get_by_text("Change its details").click()
    page.get_by_label("reason").fill("Lost")
    expect(page.get_by_text("Refund 49.00 EUR on ORD-55 (reason: Lost)")).to_be_visible()
    page.get_by_role("button", name="Approve and next").click()
    expect(page.locator(".toast")).to_be_visible()
    requests_end()
    work()
    assert shop.calls[0]["arguments"]["reason"] == "Lost"


def test_an_action_with_no_schema_tells_the_agent_of_its_sentences_blanks(acme, hook):
    command("action add cancel", hook.url, "--tenant=acme", "--sentence", "Cancel order {order}")
    acme.says()
    assert acme.snapshot()["actions"][0]["schema"] == {"type": "object", "required": ["order"]}
