"""What an agent and a reviewer need to know: context, tags, feedback, and the lists that find work."""

import pytest

from supportdesk.core.tenants.access import Actor
from supportdesk.desk.actions.duplicates import close_as_duplicate
from tests.support.cast import command, everything_stored, exported, work

CONTEXT = {"order": "ORD-5512", "total": 49.9, "tracking": "https://track.example/p/77123", "items": [{"sku": "A"}]}
DETAILS = {"context": CONTEXT, "tags": ["VIP", " late, vip"], "externalUrl": "https://help.example/t/42"}


def update(desk, **fields):
    return desk.api.post("/tickets", {"ticketId": "T-42"} | fields)


def test_they_reach_the_agent_and_the_reviewer(acme):
    snapshot = acme.says(**DETAILS)
    assert snapshot["context"] == CONTEXT
    assert snapshot["tags"] == ["vip", "late"]
    assert snapshot["externalUrl"] == DETAILS["externalUrl"]
    for page in (acme.reviewer.open(acme.propose()), acme.ticket_page(acme.reviewer)):
        assert "items sku: A order ORD-5512 total 49.9" in page.text
        assert 'href="https://track.example/p/77123"' in page.html
        assert 'href="https://help.example/t/42"' in page.html
        assert "?tag=vip" in page.html


def test_the_context_vouches_for_its_figures_and_its_very_link(acme):
    text = "ORD-5512 came to 49.90 EUR. See https://track.example/p/77123."
    assert len(acme.drafted(text, ticket="T-1")["warnings"]) == 3
    assert acme.drafted(text, **DETAILS)["warnings"] == []
    others = acme.propose("See https://track.example/p/77123/pay and https://help.example/t/42.")
    assert [each["code"] for each in others["warnings"]] == ["unknown_link"] * 2


def test_only_a_changed_context_outdates_a_draft(acme):
    proposal = acme.drafted(**DETAILS)
    page = acme.reviewer.open(proposal)
    same = dict(reversed(CONTEXT.items())) | {"total": "49.9", "coupon": None}
    snapshot = update(acme, context=same, tags="urgent", externalUrl="https://help.example/t/43").json()
    assert snapshot["tags"] == acme.snapshot()["tags"] == ["urgent"]
    assert acme.outcome(proposal)["state"] == "pending"
    assert update(acme, context={"order": "lost"}).json()["context"] == {"order": "lost"}
    refused = page.approve()
    assert refused.status == 409
    assert "Context: order: lost" in refused.text


@pytest.mark.parametrize(
    "fields",
    [
        {"context": "order=5"},
        {"context": {"note": "x" * 50_001}},
        {"context": {str(number): 1 for number in range(201)}},
        {"tags": ["x" * 101]},
        {"tags": [{"name": "vip"}]},
        {"externalUrl": "javascript:alert(1)"},
    ],
)
def test_what_cannot_be_kept_is_refused_by_name(acme, fields):
    acme.says()
    refused = update(acme, **fields)
    assert refused.status_code == 422
    assert refused.json()["detail"].startswith(*fields)


def test_markup_and_a_nul_in_the_context_stay_text(acme):
    acme.says(context={"<b>": ["<script>\x00"], "link": "javascript:alert(1)"})
    html = acme.ticket_page(acme.reviewer).html
    assert "&lt;script&gt;\ufffd" in html
    assert 'href="javascript' not in html


def test_tickets_and_queues_are_filtered_by_tag(acme):
    acme.drafted(ticket="T-1")
    acme.drafted(ticket="T-2", tags=["vip"])
    acme.drafted(ticket="T-3")
    acme.reviewer.open(f"/admin/tickets/{acme.ticket('T-3').pk}/edit/").save(tags="VIP, new")
    for url in ("/admin/tickets/?tag=VIP", "/admin/queues/review/?tag=+vip"):
        html = acme.reviewer.open(url).html
        assert [f">T-{number}<" in html for number in (1, 2, 3)] == [False, True, True]
    assert ">T-2<" in acme.reviewer.post("/admin/queues/review/start/", tag="vip").html
    assert [each["ticketId"] for each in acme.api.get("/tickets?tag=New").json()["items"]] == ["T-3"]


@pytest.mark.parametrize("handed_on", [False, True])
def test_they_are_personal_data(acme, handed_on):
    acme.says(**DETAILS)
    assert all(text in exported(acme, "c-9") for text in ("ORD-5512", '"vip"', "help.example"))
    if handed_on:
        assert acme.patch(customer={"email": "fox@example.com"})["context"] == {}
    command("erase --tenant acme --customer c-9 --yes")
    stored = repr(everything_stored())
    assert "ORD-5512" not in stored
    assert ("'vip'" in stored) == ("help.example" in stored) == handed_on


def test_the_agent_hears_every_note_since_the_customer_wrote(acme, events):
    acme.reviewer.open(acme.drafted()).reject("tone", note="Warmer.")
    page = acme.ticket_page(acme.reviewer).submit(do="redraft", instruction="Name the order.", note="A regular.")
    assert "A regular." in page.text
    assert "To the agent, for a new draft: Name the order." in page.text
    assert acme.snapshot()["feedback"]["note"] == "Name the order."
    acme.reviewer.open(acme.propose()).reject("incomplete", note="And the date.")
    work()
    for feedback in (acme.snapshot()["feedback"], events.events("ticket.needs_draft")[-1]["data"]["feedback"]):
        assert feedback["note"] == "And the date."
        assert feedback["earlier"] == [
            {"reason": "tone", "note": "Warmer."},
            {"reason": "requested", "note": "Name the order."},
        ]
    assert acme.says("Any news?")["feedback"] is None


def test_asking_from_the_review_screen_keeps_what_was_typed_and_says_if_nobody_listens(acme):
    page = acme.reviewer.open(acme.drafted()).submit(do="redraft", note="Shorter.", teamNote="A regular.")
    assert "no workflow listens" in page.text
    assert acme.snapshot()["feedback"]["note"] == "Shorter."
    assert "A regular." in acme.ticket_page(acme.reviewer).text


def causes(events):
    return [each["data"]["cause"] for each in events.events("ticket.needs_draft")]


def test_we_ask_again_with_backoff_and_then_show_it(acme, events, settings):
    settings.DRAFT_WAIT_SECONDS = [60, 600, 60]
    acme.says()
    asked = []
    for minutes in (0, 2, 5, 13, 15, 600):
        work(minutes=minutes)
        asked.append(len(causes(events)))
    assert asked == [1, 2, 2, 3, 3, 3]
    assert causes(events) == ["customer_message", "no_draft", "no_draft"]
    assert "No draft came" in acme.reviewer.open("/admin/queues/came-back/").text
    acme.propose()
    assert acme.queues_of() == {"review"}


def test_we_stop_asking_when_a_draft_comes(acme, events):
    acme.drafted()
    for hours in range(8):
        work(hours=hours)
    assert causes(events) == ["customer_message"]


def test_a_request_that_n8n_has_not_taken_is_not_doubled(acme, events):
    events.usual = (503, {}, {})
    acme.says()
    for minutes in (0, 5, 20):
        work(minutes=minutes)
    assert len({each["id"] for each in events.events()}) == 1


def listed(api, path, field="ticketId"):
    page = api.get(path).json()
    found = [each[field] for each in page["items"]]
    return found + (listed(api, f"{path.partition('&cursor')[0]}&cursor={page['next']}", field) if page["next"] else [])


def test_the_lists_are_newest_first_paged_and_scoped(acme, globex, monkeypatch):
    for module in ("calls", "reports"):
        monkeypatch.setattr(f"supportdesk.api.{module}.PAGE", 2)
    globex.propose()
    acme.says(ticket="T-1", team="billing")
    acme.approve(acme.drafted(ticket="T-2"), body="Mine.")
    acme.reviewer.open(acme.drafted(ticket="T-3")).reject()
    acme.drafted(ticket="T-4", team="billing")
    acme.approved(ticket="T-5")
    work()
    assert listed(acme.api, "/tickets?status=") == ["T-5", "T-4", "T-3", "T-2", "T-1"]
    assert listed(acme.api, "/tickets?needsReply=true") == ["T-3", "T-1"]
    assert listed(acme.api, "/tickets?needsReply=False&status=Sent") == ["T-5", "T-2"]
    assert listed(acme.api, "/proposals?state=") == ["T-5", "T-4", "T-3", "T-2", "T-2"]
    assert listed(acme.api, "/proposals?state=pending") == ["T-4"]
    assert listed(acme.api, "/proposals?ticketId=T-2", "origin") == ["edited", "proposed"]
    assert sorted(listed(acme.api, "/reports/evaluations?team=", "outcome")) == ["edited", "rejected", "unedited"]
    billing = acme.token("draft", "audit", teams=["billing"])
    assert listed(billing, "/tickets?status=") == ["T-4", "T-1"]
    assert listed(billing, "/proposals?state=") == ["T-4"]
    assert listed(billing, "/reports/evaluations?team=") == []
    for path in ("/tickets?cursor=x", "/tickets?status=new", "/proposals?cursor=1", "/reports/evaluations?cursor=1"):
        assert acme.api.get(path).status_code == 422


def test_a_context_that_goes_back_is_never_dropped_without_a_word(acme):
    acme.says()
    shipped, delayed = {"status": "shipped"}, {"status": "delayed"}
    for context in (shipped, shipped, delayed, delayed):
        assert update(acme, context=context).json()["context"] == context
    refused = update(acme, context=shipped)
    assert (refused.status_code, refused.json()["code"]) == (409, "context_seen_before")
    assert acme.snapshot()["context"] == delayed
    assert update(acme, context=shipped, ticketVersion=acme.snapshot()["ticketVersion"]).json()["context"] == shipped


def test_a_helpdesks_second_close_still_closes_an_answered_ticket(acme, smtp):
    acme.says()
    closing = {"status": "closed", "context": {"status": "solved"}}
    update(acme, **closing)
    acme.says("It is still broken.", context={"status": "open"})
    acme.reviewer.open(acme.propose()).approve()
    work()
    assert update(acme, **closing).json()["status"] == "closed"


def test_a_call_may_be_repeated_after_its_ticket_became_a_duplicate(acme):
    acme.says()
    acme.says("It is about the same order.", ticket="T-43", context={"order": "B"})
    update(acme, context={"order": "A"})
    duplicate, main = acme.ticket(), acme.ticket("T-43")
    actor = Actor.member(acme.reviewer.user.memberships.get())
    close_as_duplicate(actor=actor, ticket_pk=duplicate.pk, ticket_version=duplicate.revision, main_pk=main.pk)
    assert update(acme, context={"order": "A"}).json()["context"] == {"order": "B"}
