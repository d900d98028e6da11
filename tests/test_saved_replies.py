import pytest

from approvals.saved.models import SavedReply
from tests.support.cast import everything_stored, work

FILLED = "Hello Dana, thank you for asking about order A-1001. Its status is: in transit."


def names(api, query):
    return [each["name"] for each in api.get(f"/saved-replies?{query}").json()["items"]]


def test_the_agent_proposes_one_by_name_and_we_fill_it(acme, routine, smtp):
    call = routine.call(savedReply=" Order-Status ")
    proposal = acme.api.post("/reviews", call).json()
    assert proposal["state"] == "pending"
    assert acme.api.post("/reviews", call).json() == proposal
    assert acme.outcome(proposal)["body"] == FILLED
    assert acme.outcome(proposal)["savedReply"] == "order-status"
    assert "Saved reply: order-status" in acme.reviewer.open(proposal).text


def test_a_repeated_proposal_is_known_by_its_saved_reply(acme, routine):
    version = acme.says(context={"order": "A-1", "status": "packed"})["ticketVersion"]
    call = {"ticketId": "T-42", "ticketVersion": version, "savedReply": "order-status"}
    first, second = (acme.api.post("/proposals", call) for _ in range(2))
    assert [first.status_code, second.status_code] == [201, 200]
    routine.save(name="other")
    assert acme.api.post("/proposals", call | {"savedReply": "other"}).json()["code"] == "stale_ticket"


def test_an_empty_blank_stops_it_and_the_message_stays(acme, routine):
    answer = acme.api.post("/reviews", routine.call(context={"order": "A-1", "status": " "}))
    assert answer.status_code == 409
    assert answer.json()["blanks"] == ["context.status"]
    assert acme.snapshot("R-1")["needsReply"]


@pytest.mark.parametrize(
    ("fields", "why"), [({"savedReply": "nope"}, "none of that name"), ({"body": "Mine."}, "not both")]
)
def test_a_wrong_call_stores_nothing(acme, routine, fields, why):
    before = everything_stored()
    assert why in acme.api.post("/reviews", routine.call(**fields)).json()["detail"]
    assert everything_stored() == before


def test_blanks_are_read_as_people_write_them(acme, routine):
    saved = routine.save("{{ Customer.Name }} {customer.first_name} {context.Order.id} {context.note} {ticket.id}")
    assert saved["version"] == 2
    proposal = routine.ask(context={"order": {"ID": 7}, "note": "{ticket.id}"})
    assert acme.outcome(proposal)["body"] == "Dana Reyes Dana 7 {ticket.id} R-1"
    refused = acme.api.call("PUT", "/saved-replies/x", {"title": "X", "body": "Hi {name}"})
    assert "{name}, which is no blank" in refused.json()["detail"]


@pytest.mark.parametrize("name", ["Reyes, Dana", "Dr Reyes", "D. Reyes"])
def test_a_first_name_is_never_guessed(acme, routine, name):
    answer = acme.api.post("/reviews", routine.call(customer={"email": "d@example.com", "name": name}))
    assert answer.json()["blanks"] == ["customer.firstName"]


def test_the_same_text_again_is_the_same_version_and_keeps_its_team(routine):
    routine.save(team="Billing", language="German")
    assert routine.save() | {"body": "", "blanks": []} == {
        "name": "order-status",
        "version": 2,
        "title": "Where is my order",
        "body": "",
        "blanks": [],
        "team": "billing",
        "language": "de",
    }


def test_the_agent_finds_those_that_fit(acme, globex, routine):
    routine.save("Guten Tag, wir schicken Ihnen gern ein Etikett für die Rücksendung.", "retoure", "Rücksendung")
    routine.save("We can send you a label for the return of your order.", "returns", "Returns", team="shipping")
    acme.says()
    assert names(acme.api, "q=where+are+my+orders") == ["order-status", "returns"]
    assert names(acme.api, "language=de-DE") == ["retoure"]
    assert names(acme.api, "ticketId=T-42") == ["retoure"]
    assert names(acme.token("draft", teams=["billing"]), "q=return") == []
    assert names(globex.api, "") == []
    assert acme.api.post("/reviews", routine.call(savedReply="returns")).json()["code"] == "saved_reply_unfit"


def test_a_teams_lead_changes_only_that_teams_replies(acme, routine):
    lead = acme.person("lead", "limited", teams=["billing"])
    assert lead.open(SavedReply.objects.get().get_absolute_url()).save(body="Mine.").status == 403
    assert "Saved." in lead.open("/admin/saved-replies/add/").save(name="a", title="A", body="Mine.").text


def test_an_old_tab_overwrites_no_newer_version(acme, routine):
    page = acme.lead.open(SavedReply.objects.get().get_absolute_url())
    routine.save("Newer.")
    assert "Somebody changed this" in page.save(body="Older.").text
    assert SavedReply.objects.get(is_current=True).body == "Newer."


def test_a_reviewer_cannot_approve_a_reply_with_a_blank_left(acme, routine):
    proposal = acme.drafted()
    [offer] = acme.reviewer.client.get(f"/admin/tickets/{acme.ticket().pk}/offers/?q=wher").json()["items"]
    assert offer["empty"] == ["context.order", "context.status"]
    page = acme.reviewer.open(proposal).approve(body=offer["text"], acknowledge="on")
    assert "still has the blank {context.order}" in page.text
    assert "until you fill in or take out {context.order}, {context.status}." in page.text
    assert "I have checked these warnings" not in page.text
    assert acme.deliveries() == []


def test_a_lead_turns_an_edit_into_one_without_the_customers_details(acme):
    proposal = acme.drafted(context={"order": "A-7731"})
    acme.says("My card ends in 4412.", context={"order": "A-7731"})
    proposal = acme.propose()
    acme.approve(proposal, body="Hello Dana, we are looking at A-7731 and the card 4412.", acknowledge="on")
    work()
    final = acme.outcome(proposal)["final"]["draftId"]
    assert "Make this a saved reply" in acme.lead.open(f"/admin/drafts/{final}/").text
    url = f"/admin/saved-replies/add/?draft={final}"
    page = acme.lead.open(url)
    assert page.fields["body"] == "Hello {customer.firstName}, we are looking at {context.order} and the card 4412."
    fields = page.fields | page.values | {"name": "looking", "title": "Looking"}
    assert "“4412”" in acme.lead.client.post(url, fields).text
    acme.lead.client.post(url, fields | {"body": page.fields["body"].replace(" 4412", "")})
    assert names(acme.api, "q=card") == ["looking"]


def test_removing_one_deletes_its_text_and_keeps_its_drafts(acme, routine):
    proposal = routine.ask()
    acme.lead.open(f"/admin/saved-replies/{SavedReply.objects.get().pk}/remove/").submit()
    assert SavedReply.objects.get().body == ""
    assert names(acme.api, "") == []
    assert acme.outcome(acme.approve(proposal))["finalText"] == FILLED
    assert routine.save()["version"] == 2
