import csv
import html
import io
import json
import re

import pytest

from supportdesk.api.reports import Quality
from supportdesk.privacy.actions.retention import purge
from supportdesk.reports.quality.actions import take_in_new_seals
from supportdesk.reports.quality.figures import Share, difference
from tests.support.cast import at_once, command, everything_stored, later, work
from tests.support.receivers import DROP

FOUR_WORDS = "one two three four"


def report(desk, query="", api=None):
    answer = (api or desk.api).get(f"/reports/quality?{query}").json()
    Quality.model_validate(answer)
    return answer["items"]


@pytest.fixture(params=["read at the end", "read after every step"])
def history(request, acme, smtp):
    """Worked out by hand.

    v12: 5 proposals at 0.01. One approved as it was, one with a word of four changed, one rejected for tone, one
    superseded, one undone and then rejected as wrong. So 2 of 4 judged, and 0.05 / 2 for each accepted.
    v13: 3 proposals. One approved and lost, at 0.04; one approved and refused, with tokens only; one pending, at 0.02.
    """

    def proposed(ticket, version, body=FOUR_WORDS, **agent):
        acme.says(
            ticket=ticket,
            team="legal" if version == 13 else "billing",
            message={"sentAt": later(minutes=-10).isoformat()},
        )
        proposal = acme.propose(
            body, ticket, agent={"name": "drafter", "version": version, "model": f"m{version}", **agent}
        )
        if request.param == "read after every step":
            report(acme)
        return proposal

    acme.approve(proposed("a", 12, cost=0.01))
    acme.approve(proposed("b", 12, cost=0.01), body="one two three five")
    work()
    acme.reviewer.open(proposed("c", 12, "We will refund you.", cost=0.01)).reject("tone", note="Too keen")
    acme.ticket_page(acme.reviewer, "c").submit(do="reply", body="By hand").approve()
    proposed("d", 12, cost=0.01)
    acme.says("More", "d", team="billing")
    acme.reviewer.open(acme.approve(proposed("e", 12, cost=0.01))).submit(do="undo").reject("wrong")
    work()
    for ticket, fault, agent in (
        ("f", DROP, {"cost": 0.04}),
        ("g", "550 No", {"promptTokens": 1000, "completionTokens": 100}),
    ):
        smtp.faults["DATA"] = [fault]
        acme.approve(proposed(ticket, 13, **agent))
        work()
    proposed("h", 13, cost=0.02)


def test_the_figures_match_a_history_worked_out_by_hand(acme, globex, history):
    v12, v13 = report(acme)
    counts = ("proposals", "approvedUnedited", "approvedEdited", "rejected", "superseded", "pending", "withWarnings")
    assert [[each[name] for name in counts] for each in (v12, v13)] == [[5, 1, 1, 2, 1, 0, 1], [3, 2, 0, 0, 0, 1, 0]]
    assert v12["agentName"] == "drafter"
    assert v12["agentVersion"] == "12"
    assert v12["acceptanceRate"] == 0.5
    assert v12["meanEditSize"] == 0.25
    assert {k: n for k, n in v12["rejectedByReason"].items() if n} == {"tone": 1, "wrong": 1}
    assert v12["costPerAccepted"] == 0.025
    assert v12["meanSecondsToFirstReply"] >= 600
    assert v13["meanSecondsToFirstReply"] is None
    assert v13["failedDeliveries"] == 1
    assert v13["unknownDeliveries"] == 1
    assert v13["costPerAccepted"] is None
    assert v13["costUnknown"] == 1
    assert v13["estimatedCostPerAccepted"] == 0.045

    acme.lead.post("/admin/prices/add/", model="m13", prompt=10, completion=100)  # 0.01 + 0.01
    assert report(acme, "agentVersion=13")[0]["costPerAccepted"] == 0.04
    assert [(each["team"], each["proposals"]) for each in report(acme, "by=team")] == [("billing", 5), ("legal", 3)]
    assert [
        sum(each["proposals"] for each in report(acme, f"by={by}"))
        for by in ("runtime", "model", "policy", "day", "week", "month")
    ] == [8] * 6
    assert report(acme, f"from={later(days=2).date()}") == report(globex) == []
    assert [each["agentVersion"] for each in report(acme, api=acme.token("audit", teams=["legal"]))] == ["13"]


@pytest.mark.parametrize("history", ["read at the end"], indirect=True)
def test_every_count_links_to_its_drafts_and_the_page_exports(acme, history):
    page = acme.auditor.open("/admin/quality/")
    assert "Too little data" in page.text
    assert page.html.count("data:image/svg+xml") == 2
    links = re.findall(r'href="(/admin/t/acme/quality/drafts/[^"]+)">\s*(\d+)(?:\s*<|&nbsp;[tw])', page.html)
    assert len(links) >= 20
    for url, count in links:
        assert acme.auditor.open(html.unescape(url)).html.count('href="/admin/t/acme/drafts/') == int(count), url

    rows = csv.DictReader(
        io.StringIO(acme.auditor.client.get("/admin/quality/?format=csv").getvalue().decode("utf-8-sig"))
    )
    assert [(row["agentVersion"], row["rejected tone"], row["costPerAccepted"]) for row in rows] == [
        ("12", "1", "0.025"),
        ("13", "0", ""),
    ]
    lines = acme.auditor.client.get("/admin/quality/drafts/?format=jsonl").getvalue().splitlines()
    examples = {each["ticketId"]: each for each in map(json.loads, lines)}
    assert sorted(examples) == list("abcefg")
    assert examples["b"]["proposal"] == FOUR_WORDS
    assert examples["b"]["finalText"] == "one two three five"
    assert examples["c"]["reason"] == "tone"
    assert examples["c"]["finalText"] is None
    assert examples["c"]["context"]["messages"] == [{"author": "customer", "body": "I was charged twice."}]


@pytest.mark.parametrize("history", ["read at the end"], indirect=True)
def test_erasure_and_retention_leave_the_figures(acme, history):
    acme.reviewer.post("/admin/queues/review/start/").reject()
    before = report(acme)
    command("erase --tenant acme --customer c-9 --yes")
    assert report(acme) == before
    assert acme.auditor.client.get("/admin/quality/drafts/?format=jsonl").getvalue() == b""
    acme.set(retention_days=1)
    assert purge(actor=acme.operator, now=later(days=2))[0]["tickets"] == 8
    assert report(acme) == before


@pytest.mark.django_db(transaction=True)
def test_workers_and_readers_count_each_proposal_once(acme):
    for n in range(5):
        acme.approved(ticket=str(n))
    command("audit seal")
    at_once(*[take_in_new_seals, lambda: report(acme)] * 2)
    assert report(acme)[0]["approvedUnedited"] == 5


def test_the_intervals_match_newcombes_worked_example():
    """56 of 70 against 48 of 80."""
    assert difference(Share(48, 80), Share(56, 70)) == pytest.approx((0.0524, 0.3339), abs=1e-4)
    assert Share(0, 10).interval == pytest.approx((0, 0.2775), abs=1e-4)


@pytest.mark.parametrize(("rejects", "verdict"), [(4, "drafter v13 is better"), (1, "No clear difference")])
def test_two_versions_are_compared_plainly(acme, monkeypatch, rejects, verdict):
    monkeypatch.setattr("supportdesk.reports.pages.quality.ENOUGH", 4)
    for version in (9, 13):
        for n in range(4):
            acme.says(ticket=f"{version}-{n}")
            page = acme.reviewer.open(
                acme.propose(ticket=f"{version}-{n}", agent={"name": "drafter", "version": version})
            )
            page.reject() if version == 9 and n < rejects else page.approve()
    assert verdict in acme.lead.open("/admin/quality/").text


def test_the_home_page_shows_each_role_its_day(acme, smtp):
    smtp.faults["DATA"] = [DROP]
    acme.approved(ticket="lost", subject="Lost reply")
    work()
    acme.drafted(ticket="drafted", subject="Has a draft")
    acme.says(subject="Needs words", message={"sentAt": later(days=-1).isoformat()})
    seen = {role: getattr(acme, role).open("/admin/").text for role in ("drafter", "reviewer", "lead")}
    shown = {
        role: [each in text for each in ("Needs words", "Has a draft", "Lost reply", "1 Overdue")]
        for role, text in seen.items()
    }
    assert shown == {
        "drafter": [True, False, False, True],
        "reviewer": [False, True, False, True],
        "lead": [False, True, True, True],
    }


def test_words_changed_leave_out_the_signature_and_a_resent_reply_stays_accepted(acme, smtp):
    command("channel set email --tenant acme --signature Acme")
    smtp.faults["DATA"] = ["554 No"]
    page = acme.reviewer.open(acme.drafted("One two three four"))
    page.approve(body=acme.ticket().drafts.get().body.replace("four", "five"))
    work()
    acme.delivery_page(acme.lead).submit(f"/admin/deliveries/{acme.delivery()['deliveryId']}/again/")
    assert "1 100% 0 1 25%" in acme.lead.open("/admin/quality/").text


def test_figures_by_tag_follow_the_tickets_tags_and_forget_an_erased_customers(acme):
    acme.approved(tags=["refund", "dana reyes"])
    acme.reviewer.open(acme.drafted(ticket="T-43", tags=["refund"], customer={"id": "c-2"})).reject()

    def by_tag():
        rows = acme.api.get("/reports/quality?by=tag").json()["items"]
        return {each["tag"]: (each["proposals"], each["rejected"]) for each in rows}

    assert by_tag() == {"dana reyes": (1, 0), "refund": (2, 1)}
    assert acme.api.get("/reports/quality").json()["items"][0]["proposals"] == 2
    behind = acme.lead.open("/admin/quality/drafts/?is.tag=dana+reyes&of=proposals").text
    assert "T-42" in behind
    assert "T-43" not in behind
    command("erase --tenant acme --yes --customer c-9")
    assert by_tag() == {"refund": (1, 1)}
    assert "dana reyes" not in repr(everything_stored())
    acme.ticket_page(acme.reviewer, "T-43").submit(do="close")
    acme.set(retention_days=1)
    purge(actor=acme.operator, now=later(days=2))
    assert by_tag() == {}
    assert acme.api.get("/reports/quality").json()["items"][0]["proposals"] == 2


def test_figures_by_reviewer_count_each_decision_once(acme):
    acme.approve(acme.drafted(), secondsOnScreen="10")
    acme.approve(acme.drafted(ticket="T-43"), body="Which order?", secondsOnScreen="20")
    acme.lead.open("/admin/reviewers/")
    acme.reviewer.open(acme.drafted(ticket="T-44")).reject()
    assert "reviewer@acme.example 3 1 1 50% 1 15 s" in acme.lead.open("/admin/reviewers/").text
    assert "reviewer@acme.example,3,1,1,1,0.5,15.0" in acme.lead.open("/admin/reviewers/?format=csv").html
