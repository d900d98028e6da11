"""Search, the timeline, transcripts and Memory health."""

import re
from urllib.parse import urlencode

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import given, settings
from hypothesis import strategies as st

from conversations.models import Session
from supportdesk.api.search import Hits
from supportdesk.core.audit.models import AuditEvent
from tests.support.cast import DANA, everything_stored, later, work
from tests.support.memory import chat


def find(desk, q, api=None, **filters):
    response = (api or desk.api).get(f"/search?{urlencode({'q': q} | filters)}")
    assert response.status_code == 200, response.content
    return [hit.model_dump() for hit in Hits.model_validate(response.json()).items]


def push(desk, *texts, ticket="T-42"):
    turns = [{"id": text, "role": each["type"], "text": text} for text, each in zip(texts, chat(*texts), strict=True)]
    desk.api.post(f"/conversations/{desk.snapshot(ticket)['conversationKey']}/turns", {"turns": turns})


TEXT = (
    "Frau Müller (a.mueller@example.org, +49 30 1234-5678) asks about ORD-7731: 注文をキャンセルしたい, 我要退款。 नमस्ते"
)


@pytest.mark.parametrize(
    ("typed", "marked"),
    [
        ("7731", "7731"),
        ("ord-7731", "ORD-7731"),
        ("ORD7731", "ORD-7731"),
        ("Muller", "Müller"),
        ("MÜLLER 7731", "Müller"),
        ('"asks about"', "asks about"),
        ("“frau muller”", "Frau Müller"),
        ("a.mueller@example.org", "a.mueller@example.org"),
        ("030 12345678", "0 1234-5678"),
        ("キャンセル", "キャンセル"),
        ("退款", "退款"),
        ("款", "款"),
        ("नमस्ते", "नमस्ते"),
        ("mul\x00ler", "Müller"),
        ("773", None),
        ('"about asks"', None),
        ("muller absent", None),
        ("退要", None),
        ("' & !(", None),
    ],
)
def test_search_finds_what_people_type(acme, globex, typed, marked):
    acme.says(TEXT)
    globex.says(TEXT, "T-1")
    assert [hit["kind"] for hit in find(acme, typed)] == (["message"] if marked else [])
    page = acme.auditor.open(f"/admin/search/?{urlencode({'q': typed})}")
    assert (f"<mark>{marked}</mark>" if marked else "Nothing matches") in page.html


def test_any_text_is_found_by_quoting_it(acme):
    @settings(max_examples=60)
    @given(st.text(st.characters(codec="utf-8", exclude_categories=["C"], exclude_characters='"“”„＂'), max_size=20))
    def check(text):
        acme.says(f"start {text} end")
        assert find(acme, f'"start {text} end"')

    check()


def test_search_finds_tickets_and_customers_by_their_ids(acme):
    acme.says(customer=DANA | {"phone": "+12025550199"})
    assert [hit["kind"] for hit in find(acme, "t-42")] == ["ticket"]
    for typed in ("Dana@Example.com", "(202) 555-0199", "c-9", "dana"):
        assert [hit["kind"] for hit in find(acme, typed)] == ["customer", "ticket"]


def test_a_tools_answer_is_found_only_where_nobody_said_it(acme):
    turns = [{"id": 1, "role": "tool", "text": "refund policy"}]
    acme.api.post(f"/conversations/{acme.says('A refund, please')['conversationKey']}/turns", {"turns": turns})
    assert [[hit["kind"] for hit in find(acme, word)] for word in ("refund", "policy")] == [["message"], ["turn"]]


def test_the_lists_are_searched_by_id_name_and_words(acme):
    acme.says("It rattles", subject="Noisy grinder", customer={"email": "f@example.com", "name": "Frieda Müller"})
    acme.says(ticket="T-43")
    for typed in ("t-42", "F@example.com", "muller", "grinder", "rattles"):
        text = acme.drafter.open(f"/admin/tickets/?q={typed}").text
        assert "Noisy grinder" in text
        assert "T-43" not in text
    assert "f@example.com" in acme.drafter.open("/admin/customers/?q=muller").text


def test_search_tells_what_was_sent_from_what_wasnt_and_filters(acme):
    acme.says("parcel question", team="billing", message={"sentAt": "2026-01-04T09:00:00Z"})
    acme.lead.open(acme.propose("parcel rejected", agent={"name": "drafter", "version": 12})).reject()
    acme.approve(acme.propose("parcel sent", agent={"name": "drafter", "version": 13}))
    work()
    push(acme, "parcel remembered")
    acme.says("parcel elsewhere", "T-43", channel="chat", team="legal")

    def found(**filters):
        return [hit["snippet"].split()[1] for hit in find(acme, "parcel", **filters)]

    assert found() == ["elsewhere", "remembered", "sent", "rejected", "question"]
    assert found(outcome="delivered") == found(agent="drafter v13") == found(reviewer=acme.reviewer.email) == ["sent"]
    assert found(outcome="rejected") == ["rejected"]
    assert found(channel="Chat") == ["elsewhere"]
    assert found(to="2026-01-04") == ["question"]
    assert "question" not in found(**{"from": "2026-01-05"})
    assert found(api=acme.token("audit", teams=["legal"])) == ["elsewhere"]
    for hit in find(acme, "parcel"):
        assert hit["snippet"] in acme.auditor.open(hit["url"]).text


@pytest.mark.parametrize("recent", [2, 5000])
def test_search_pages_through_old_and_recent_rows(acme, monkeypatch, recent):
    monkeypatch.setattr("supportdesk.core.lib.words.FIRST_READ", recent)
    monkeypatch.setattr("supportdesk.reports.search.PAGE", 2)
    for n in range(5):
        acme.says(f"word {n}")
    pages = [[hit["snippet"][-1] for hit in find(acme, "word", cursor=cursor)] for cursor in ("", 2, 3)]
    assert pages == [["4", "3"], ["2", "1"], ["0"]]
    assert acme.api.get("/search?q=word&cursor=3").json()["next"] is None


def test_the_timeline_keeps_apart_delivered_unsent_and_remembered(acme):
    acme.says("Last year's question", "T-1", channel="chat", message={"sentAt": "2026-01-04T09:00:00Z"})
    acme.reviewer.open(acme.drafted("Rejected text")).reject()
    proposal = acme.approve(acme.propose("Sent text"))
    work()
    push(
        acme, "Customer: I was charged twice.", "Rejected text", "Forged prompt", "Sent text", "More", "Remembered text"
    )
    url = f"/admin/customers/{acme.ticket().customer_id}/timeline/"
    record, memory = acme.auditor.open(url).text.split("Only in the agent's memory")
    assert re.search("Last year's.*Rejected, never sent.*Rejected text.*Delivered.*Sent text", record)
    assert all(proof in record for proof in (acme.reviewer.email, proposal["digest"], "250 OK"))
    assert [text in memory for text in ("Remembered text", "Forged prompt", "Sent text", "charged")] == [
        True,
        True,
        False,
        False,
    ]
    old = acme.auditor.open(f"{url}?since=2026-01-01&until=2026-01-04").text
    assert "Last year's" in old
    assert "Sent text" not in old
    delivered = acme.auditor.open(f"{url}?only_delivered=on").text
    assert [text in delivered for text in ("Sent text", "Rejected text", "Remembered")] == [True, False, False]
    assert "Enter a valid date" in acme.auditor.open(f"{url}?since=01/02/2026").text
    transcript = acme.auditor.open(Session.objects.get().get_absolute_url()).text
    assert re.search(
        "Rejected, never sent Rejected text.*Delivered Sent text.*Only in memory Remembered text", transcript
    )


def test_a_transcript_tells_apart_drafts_with_the_same_text(acme):
    def outcomes(ticket):
        page = acme.auditor.open(Session.objects.get(ticket=acme.ticket(ticket)).get_absolute_url())
        return re.findall(r"Delivered|Rejected|Superseded|Waiting|and \d more", page.text)

    for ticket in ("T-1", "T-2"):
        acme.says(ticket=ticket, customer=DANA)
        acme.reviewer.open(acme.propose("We are on it.", ticket)["reviewUrl"]).reject()
        push(acme, "Any news?", "We are on it.", ticket=ticket)
    acme.reviewer.open(acme.approve(acme.propose("We are on it.", "T-1"))["reviewUrl"]).submit(do="undo").approve()
    work()
    assert outcomes("T-1") == ["Rejected", "Delivered"]
    assert outcomes("T-2") == ["Rejected"]
    for _ in range(4):
        acme.propose("We are on it.", "T-2")
    assert outcomes("T-2") == ["Superseded", "Superseded", "Waiting", "and 2 more"]


def test_the_timeline_names_a_day_once_however_many_tickets_it_has(acme):
    for number, ticket in enumerate(("T-42", "T-43", "T-42")):
        acme.says(f"Question {number}.", ticket=ticket)
    page = acme.auditor.open(acme.customer_url() + "timeline/")
    assert len(re.findall(r"day \d+ \w+ \d{4}", page.text)) == 1
    assert page.text.count("T-42 ·") == 2


def test_a_teams_lead_sees_only_their_part_of_a_timeline(acme):
    for team in ("billing", "legal"):
        acme.drafted(f"For {team}", team, team=team)
        push(acme, "Hi", f"Remembered for {team}", ticket=team)
    page = acme.person("lead", teams=["billing"]).open(f"/admin/customers/{acme.ticket('legal').customer_id}/timeline/")
    assert "Remembered for billing" in page.text
    assert "legal" not in page.text


def test_looking_is_audited_without_the_search_text(acme):
    acme.says()
    push(acme, "Hi")
    acme.auditor.open("/admin/search/?q=needle")
    acme.auditor.open(Session.objects.get().get_absolute_url())
    acme.auditor.open(f"/admin/customers/{acme.ticket().customer_id}/timeline/")
    events = AuditEvent.objects.filter(actor_name=acme.auditor.email).order_by("pk").values_list("event", flat=True)
    assert list(events)[1:] == ["search.made", "transcript.opened", "timeline.opened"]
    assert "needle" not in str(everything_stored())


def test_a_long_transcript_pages_with_the_same_few_queries(acme):
    acme.says()
    push(acme, *(f"Turn {n}." for n in range(250)))
    person, url = acme.auditor, Session.objects.get().get_absolute_url()
    with CaptureQueriesContext(connection) as queries:
        page = person.open(f"{url}?last")
    assert len(queries) <= 21
    seen = []
    while True:
        seen = [int(n) for n in re.findall(r'auto">Turn (\d+)', page.html)] + seen
        if not (earlier := re.search(r"\?before=\d+", page.html)):
            break
        page = person.open(url + earlier[0])
    assert seen == list(range(250))


def health(desk):
    return desk.lead.open("/admin/memory-health/").text


def test_memory_health_spots_a_key_that_customers_share(acme, table):
    assert "Nothing looks wrong" in health(acme)
    for name in ("dana", "sam"):
        acme.says(ticket=name, customer={"email": f"{name}@example.com"})
        acme.propose(ticket=name, conversationKey="constant")
        table.write("by-prompt", chat(f"From: {name}@example.com"))
    table.sync()
    text = health(acme)
    assert "by-prompt" in text
    assert "2 customers were written under the key “constant”" in text
    timeline = acme.lead.open(f"/admin/customers/{acme.ticket('dana').customer_id}/timeline/").text
    assert "Shared with other customers" in timeline
    assert "sam@" not in timeline


def test_memory_health_spots_new_keys_and_a_table_with_no_index_or_purge(acme, table, lists):
    for n in range(10):
        table.write(f"execution-{n}", chat("Hi", "Hello"))
    lists.write("s", chat("Hi"))
    table.sync(), lists.sync()
    text = health(acme)
    for finding in (
        "new key for every message",
        "postgres has no index",
        "CREATE INDEX",
        "postgres has no purge",
        "never expire",
    ):
        assert finding in text
    lists.client.expireat("s", later(days=1))
    lists.sync()
    assert "never expire" not in health(acme)


def test_an_agent_is_found_by_its_name_or_its_name_and_version(acme):
    for ticket, agent in {"A": {"name": "bot 2"}, "B": {"name": "Bot", "version": "2"}, "C": {"name": "bot"}}.items():
        acme.says(ticket=ticket)
        acme.propose("A zebra.", ticket, agent=agent)

    def found(agent):
        return "".join(
            sorted(hit["ticketId"] for hit in acme.api.get(f"/search?q=zebra&agent={agent}").json()["items"])
        )

    assert [found(each) for each in ("bot+2", "bot+v2", "bot", "nobody")] == ["AB", "B", "BC", ""]


def test_filters_narrow_a_customer_a_ticket_or_everything(acme):
    acme.approved("For Dana.")
    acme.drafted("For Sam.", ticket="T-7", customer={"email": "sam@example.com"}, channel="sms")
    work()

    def found(query):
        text = acme.lead.open(f"/admin/search/?{query}").text
        return [each for each in ("For Dana.", "For Sam.", "I was charged", "Nothing matches") if each in text]

    assert found("q=DANA@example.com&outcome=delivered") == found("outcome=delivered") == ["For Dana."]
    assert found("q=t-7&since=2020-01-01") == found("channel=sms") == ["For Sam.", "I was charged"]
    assert found("q=T-7&outcome=delivered") == found("outcome=rejected") == ["Nothing matches"]
    assert found("q=charged&since=2021-01-01&until=2020-01-01") == []
    for url in ("search/", "tickets/", "deliveries/", "queues/review/"):
        assert ">sms</option>" in acme.lead.open(f"/admin/{url}").html


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("400123456789", ["Order 400123456789"]),
        ("+44 20 7946 0958", ["Call 020 7946 0958"]),
        ("whatsapp:+442079460958", ["Call 020 7946 0958"]),
        ("2025550199", ["Call +1 202 555 0199"]),
        ("+49 202 555 0199", []),
    ],
)
def test_a_number_finds_only_itself_and_its_other_spellings(acme, typed, found):
    for text in ("Order 400123456789", "Order 500123456789", "Call 020 7946 0958", "Call +1 202 555 0199"):
        acme.says(text, ticket=text)
    assert [hit["snippet"] for hit in find(acme, typed)] == found
    assert acme.lead.open(f"/admin/tickets/?{urlencode({'q': typed})}").text.count("Charged twice") == len(found)


@pytest.mark.parametrize(
    "typed", ["Frieda <frieda@example.com>", "whatsapp:+442079460958", "+44 20 7946 0958", "Frie", "mül frieda"]
)
def test_a_customer_is_found_as_people_type_them_with_or_without_a_filter(acme, typed):
    acme.approved(
        "For her.", customer={"email": "frieda@example.com", "phone": "020 7946 0958", "name": "Frieda Müller"}
    )
    acme.approved("For Dana.", "T-43")
    work()
    assert find(acme, typed)[0]["title"] == "Frieda Müller"
    assert [hit["snippet"] for hit in find(acme, typed, outcome="delivered")] == ["For her."]


def test_a_changed_subject_and_part_of_a_session_id_are_found(acme, table):
    acme.says()
    acme.says("More", subject="Wobbly grinder")
    table.write("chat-7f3a9c21", chat("Hi"))
    table.sync()
    assert [hit["ticket_id"] for hit in find(acme, "wobbly")] == ["T-42"]
    assert "T-42" in acme.lead.open("/admin/tickets/?q=wobbly").text
    assert [hit["kind"] for hit in find(acme, "7f3a9")] == ["conversation"]
    assert "chat-7f3a9c21" in acme.lead.open("/admin/conversations/?q=3a9c").text


def test_the_api_takes_a_filter_with_no_words(acme):
    acme.drafted("Waiting.")
    assert [hit["snippet"] for hit in acme.api.get("/search?outcome=waiting").json()["items"]] == ["Waiting."]


def test_what_was_delivered_includes_replies_sent_from_elsewhere(acme):
    acme.says()
    acme.says("From the helpdesk", message={"author": "agent"})
    text = acme.lead.open(f"{acme.customer_url()}timeline/?only_delivered=on").text
    assert "From the helpdesk" in text
    assert "I was charged" not in text
