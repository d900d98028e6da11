import os
import re
from urllib.parse import quote

import pytest

from conversations.facts import embedding
from conversations.models import Fact
from supportdesk.core.lib.errors import Refusal
from supportdesk.privacy.actions.retention import purge
from tests.support.cast import command, everything_stored, later
from tests.test_trail import opened


@pytest.fixture
def facts(acme):
    command("tenant set acme facts=on")
    acme.says(team="billing")


@pytest.fixture
def model():
    try:
        embedding.embed(["ready"])
    except Refusal as refusal:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(refusal.detail)


def remember(desk, text, ticket="T-42"):
    return desk.api.post(f"/tickets/{ticket}/facts", {"text": text})


def recall(desk, question="", ticket="T-42", api=None):
    return [
        each["text"] for each in (api or desk.api).get(f"/tickets/{ticket}/facts?q={quote(question)}").json()["items"]
    ]


def test_facts_are_off_until_turned_on_and_that_needs_the_extra(acme, monkeypatch):
    assert acme.says()["facts"] is None
    assert remember(acme, "Likes tea").json()["code"] == "facts_off"
    monkeypatch.setattr("supportdesk.core.tenants.actions.tenants.find_spec", lambda name: None)
    with pytest.raises(Refusal, match="`facts` extra"):
        command("tenant set acme facts=on")


def test_an_equivalent_fact_refreshes_and_a_similar_one_is_kept(acme, facts):
    texts = ["Prefers mornings", "Prefers evenings", "The customer prefers the morning.", "Does not prefer mornings"]
    texts += ["On plan A", "On plan B", "Pays 4.50", "Pays 45.0", "Prefers tea over coffee", "Prefers coffee over tea"]
    assert [remember(acme, text).status_code for text in texts] == [201, 201, 200] + [201] * 7
    assert list(Fact.objects.order_by("confirmed_at").values_list("text", flat=True)) == texts[1:]
    snapshot = acme.snapshot()["facts"]
    assert [each["text"] for each in snapshot["items"]] == texts[:-6:-1]
    assert "grant nothing" in snapshot["notice"]


@pytest.mark.parametrize(
    "text",
    [
        "Card 4111 1111 1111 1111",
        "IBAN DE89 3704 0044 0532 0130 00",
        "Her password is hunter2!x",
        "Her PIN is 4821",
        "a\x00",
        "x" * 501,
        " ",
    ],
)
def test_what_must_not_be_remembered_is_refused(acme, facts, text):
    before = everything_stored()
    assert remember(acme, text).status_code == 422
    assert everything_stored() == before


def test_the_ticket_decides_the_customer_and_facts_follow_their_team(acme, globex, facts):
    acme.says(ticket="legal", team="legal")
    acme.says(ticket="other", customer={"id": "other"})
    remember(acme, "Known to billing"), remember(acme, "Known to legal", "legal")
    assert recall(acme, "anything") == ["Known to legal", "Known to billing"]
    assert recall(acme, ticket="other") == []
    assert recall(acme, api=acme.token(teams=["billing"])) == ["Known to billing"]
    globex.set(facts=True)
    assert recall(globex) == []
    assert remember(globex, "Mine", "legal").status_code == 404


def test_a_reviewer_sees_corrects_and_deletes_facts(acme, facts):
    remember(acme, "Prefers mornings")
    review = acme.reviewer.open(acme.propose())
    assert "Prefers mornings · T-42" in review.text
    link = re.search(r'href="(/admin/t/acme/facts/[^"]+)"', review.html)[1]
    assert acme.reviewer.client.post(link, {"text": "Prefers evenings"})["Location"] == review.url.replace(
        "/admin/", "/admin/t/acme/"
    )
    assert recall(acme) == ["Prefers evenings"]
    assert acme.drafter.post(link, delete="on").status == 403
    assert acme.reviewer.post(link, text="4111 1111 1111 1111").status == 422
    acme.reviewer.post(link, delete="on")
    assert recall(acme) == []


def test_export_and_retention_cover_facts(acme, facts, tmp_path):
    remember(acme, "Prefers mornings")
    acme.says(status="closed")
    command("export --tenant acme --customer c-9 --output", tmp_path / "x.zip")
    assert "Prefers mornings" in opened((tmp_path / "x.zip").read_bytes())[1]
    acme.set(retention_days=1)
    purge(actor=acme.operator, now=later(days=2))
    assert "mornings" not in str(everything_stored())


ASKED = {
    "What time of day suits them for a call?": "Prefers to be phoned in the morning",
    "Which subscription tier do they have?": "On the Pro plan since 2024",
    "Do they have a pet?": "Owns a golden retriever called Max",
    "What language should we write in?": "Would rather correspond in German",
    "Where should the parcel be left?": "Deliveries go to the neighbour at number 12",
    "What is their job?": "Works as a schoolteacher",
    "Which city are they in?": "Lives in Lisbon",
    "How do they want to receive bills?": "Wants invoices by post",
}
OTHERS = [
    f"{verb} {thing}"
    for verb in ("Bought", "Returned", "Asked about", "Was sent a manual for", "Left a review of", "Registered")
    for thing in (
        "a grinder",
        "a kettle",
        "a milk frother",
        "a steel carafe",
        "paper filters",
        "a descaler",
        "a tamper",
    )
]


def test_a_paraphrased_question_finds_its_fact_among_fifty(acme, facts, model):
    texts = [*ASKED.values(), *OTHERS]
    for text in texts:
        remember(acme, text)
    for question, fact in ASKED.items():
        found = recall(acme, question)
        assert Fact.objects.count() == 50
        assert fact in found
        assert found == sorted(found, key=texts.index, reverse=True)[:5]
        assert len(found) == 5


def test_of_two_that_disagree_the_newer_comes_first_and_a_new_model_embeds_again(acme, facts, model):
    for text in ("Prefers mornings", *OTHERS[:8], "Prefers evenings", *OTHERS[8:16]):
        remember(acme, text)
    Fact.objects.update(embedded_by="an earlier model", vector=b"\0\0")
    assert [text for text in recall(acme, "When do they like to be called?") if "Prefers" in text] == [
        "Prefers evenings",
        "Prefers mornings",
    ]
    assert set(Fact.objects.values_list("embedded_by", flat=True)) == {"Xenova/all-MiniLM-L6-v2"}


@pytest.mark.parametrize(
    ("one", "other"),
    [("> 50 units", "< 50 units"), ("-20", "20"), ("Uses C#", "Uses C"), ("Grade A-", "Grade A"), ("1/2 kg", "1-2 kg")],
)
def test_facts_that_differ_by_a_sign_are_two(acme, facts, one, other):
    assert [remember(acme, text).status_code for text in (one, other)] == [201, 201]


@pytest.mark.parametrize(("change", "left"), [({"delete": "on"}, []), ({"text": "Prefers tea"}, ["Prefers tea"])])
def test_a_persons_decision_on_a_fact_holds(acme, facts, change, left):
    fact = remember(acme, "Prefers coffee").json()
    acme.reviewer.post(f"/admin/facts/{fact['id']}/", **change)
    acme.says(ticket="later")
    for ticket in ("T-42", "later"):
        assert remember(acme, "The customer prefers coffee.", ticket).json()["code"] == "fact_overruled"
    assert recall(acme) == left
    assert "coffee" not in str(everything_stored())
