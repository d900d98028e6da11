"""Who someone is, where their reply goes, and what a lead can do about a wrong answer."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conversations.models import Session
from supportdesk.core.audit.models import AuditEvent
from supportdesk.core.lib.ledger import listed
from supportdesk.privacy.ledger import erasures_among
from tests.support.cast import DANA, at_once, command, everything_stored, exported, work
from tests.support.memory import chat
from tests.support.undone import undone
from tickets.models import Address, Customer

SWITCHBOARD = "+12025550100"
INTACT = "The trail is intact.\n"


def are_one(desk, first, second):
    desk.says(ticket="first", customer=first)
    desk.says(ticket="second", customer=second)
    return desk.ticket("first").customer_id == desk.ticket("second").customer_id


def recipient(desk, ticket="T-42"):
    return desk.outcome(desk.propose(ticket=ticket))["final"]["recipient"]


@pytest.mark.parametrize("phone", ["N/A", "undefined", "-", "0000000000", SWITCHBOARD])
def test_a_phone_never_joins_two_people_who_each_have_something_stronger(acme, hook, phone):
    acme.channel("chat", hook.url)
    acme.approved("For Alice", "alice", customer={"id": "alice", "phone": phone}, channel="chat")
    work()
    bob = acme.says(ticket="bob", customer={"email": "bob@example.com", "phone": phone})
    assert bob["earlierTickets"] == []
    assert bob["customer"]["id"] is None
    assert acme.snapshot("alice")["customer"]["email"] is None


@pytest.mark.parametrize(
    "customer",
    [{"phone": each} for each in ("N/A", "unknown", "123", "000-000-0000", "1234567890", "+1 111 111 1111")]
    + [{"id": each} for each in ("N/A", "guest", "-")],
    ids=str,
)
def test_what_tells_nobody_apart_matches_nobody_and_is_still_stored(acme, customer):
    assert not are_one(acme, customer, customer)
    assert len(acme.says("More", "first", customer=customer)["messages"]) == 2


def test_a_shops_guests_are_not_one_customer(acme):
    assert not are_one(acme, {"id": 0, "email": "a@example.com"}, {"id": 0, "email": "b@example.com"})


def test_a_placeholder_never_takes_a_reply(acme):
    acme.says(customer={"email": "bob@example.com", "phone": "N/A"}, channel="chat")
    assert recipient(acme) == "bob@example.com"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("+12025550141", "12025550141"),
        ("+12025550141", "whatsapp:+1 202 555 0141"),
        ("+12025550141", "12025550141@s.whatsapp.net"),
        ("+525512340001", "+5215512340001"),
        ("5215512340001", "+52 55 1234 0001"),
        ("+541123450001", "5491123450001"),
        ("+5511987650001", "551187650001"),
        ("US.13491208655302741918", "whatsapp:US.13491208655302741918"),
    ],
)
def test_spellings_of_one_phone_are_one_customer(acme, first, second):
    assert are_one(acme, {"phone": first}, {"phone": second})
    assert acme.says("More", "first", customer={"phone": second})["messages"][-1]["from"] is None


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("+12025550141", "12025550141@lid"),
        ("+12025550141", "+442025550141"),
        ("+442079460958", "020 7946 0958"),
        (f"{SWITCHBOARD} ext. 12", f"{SWITCHBOARD} ext. 13"),
        ("+551132650001", "+5511932650001"),
    ],
)
def test_phones_that_only_look_alike_are_two(acme, first, second):
    assert not are_one(acme, {"phone": first}, {"phone": second})


def test_an_address_that_several_share_picks_none_of_them(acme):
    for name in ("alice", "bob"):
        acme.says(ticket=name, customer={"id": name, "phone": SWITCHBOARD})
    assert are_one(acme, {"phone": SWITCHBOARD}, {"phone": SWITCHBOARD})
    assert acme.snapshot("first")["customer"]["id"] is None
    assert acme.says(ticket="carol", customer={"id": "carol", "phone": SWITCHBOARD})["earlierTickets"] == []


def test_no_calls_join_two_ids_or_two_emails_that_no_id_ties(acme):
    call = st.fixed_dictionaries(
        {},
        optional={
            "id": st.sampled_from("ab"),
            "email": st.sampled_from(["x@example.com", "y@example.com"]),
            "phone": st.sampled_from([SWITCHBOARD, "N/A"]),
        },
    )

    @settings(max_examples=40)
    @given(st.lists(call.filter(bool), min_size=2, max_size=5))
    def check(calls):
        with undone():
            by_customer = {}
            for number, customer in enumerate(calls):
                acme.says(ticket=number, customer=customer)
                by_customer.setdefault(acme.ticket(number).customer_id, []).append(customer)
            for theirs in by_customer.values():
                assert len({each["id"] for each in theirs if "id" in each}) <= 1
                tied = {each.get("email") for each in theirs if "id" in each}
                assert len({each["email"] for each in theirs if "email" in each} - tied) <= 1

    check()


def test_a_reply_goes_to_the_address_that_its_ticket_came_from(acme, smtp):
    acme.says(ticket="home")
    page = acme.reviewer.open(acme.drafted(ticket="work", customer={"id": "c-9", "email": "dana@work.example"}))
    assert "Their usual address is dana@example.com" in page.text
    assert "not the customer's address" not in page.text
    page.approve()
    acme.approved(ticket="unsaid", customer={"id": "c-9"})
    work()
    assert [each.rcpt_tos for each in smtp.envelopes] == [["dana@work.example"], ["dana@example.com"]]
    assert len(acme.says(ticket="again", customer={"email": "dana@work.example"})["earlierTickets"]) == 3


def test_a_webhook_gets_each_address_by_name_as_it_was_approved(acme, hook):
    acme.channel("whatsapp", hook.url)
    acme.approved(customer={"id": "shop-7", "phone": "+5215512340001"}, channel="whatsapp")
    acme.says(ticket="other", customer={"id": "shop-7", "email": "later@example.com"})
    acme.approved(ticket="by-phone", customer={"phone": "525512340001"}, channel="whatsapp")
    work()
    first, second = (each.json for each in hook.requests)
    assert first["recipient"] == "shop-7"
    assert first["customer"] == {"id": "shop-7", "email": None, "phone": "+5215512340001"}
    assert second["recipient"] == "525512340001"


def test_correcting_any_address_that_a_webhook_is_told_voids_the_approval(acme, hook):
    acme.channel("whatsapp", hook.url)
    acme.approved(customer={"id": "shop-7", "phone": "+12025550141"}, channel="whatsapp")
    acme.reviewer.post(acme.customer_url(), external_id="shop-7", phone="+12025550142")
    work()
    assert hook.requests == []
    assert acme.delivery()["state"] == "cancelled"


@pytest.mark.parametrize("never_theirs", [{}, {"never_theirs": "on"}])
def test_after_a_correction_a_message_under_the_old_address_is_stored(acme, never_theirs):
    old = {"email": "typo@example.com"}
    acme.approved(customer=old)
    acme.reviewer.post(acme.customer_url(), email="dana@example.com", **never_theirs)
    assert acme.delivery()["state"] == "cancelled"
    assert acme.says("Hello?", customer=old)["needsReply"]
    assert recipient(acme) == "dana@example.com"
    is_found = "dana@example.com" in acme.lead.open("/admin/customers/?q=typo@example.com").text
    is_matched = bool(acme.says(ticket="new", customer=old)["earlierTickets"])
    assert is_found == is_matched == (not never_theirs)


def test_an_address_can_be_disowned_and_owned_again(acme):
    acme.says(ticket="home")
    acme.approved(customer={"id": "c-9", "email": "stranger@example.com"})
    address = Address.objects.get(value="stranger@example.com")
    for _ in range(2):
        acme.reviewer.post(f"{acme.customer_url()}address/", never_theirs=address.pk)
    assert acme.delivery()["state"] == "cancelled"
    acme.says(ticket="again", customer={"id": "c-9", "email": "stranger@example.com"})
    assert recipient(acme) == recipient(acme, "again") == "dana@example.com"
    assert "stranger@example.com" not in exported(acme, "c-9").split('"facts"')[0]
    acme.reviewer.post(f"{acme.customer_url()}address/", theirs=address.pk)
    assert "T-42" in exported(acme, "stranger@example.com")


def test_erasing_someone_takes_their_address_from_a_record_that_had_it_by_mistake(acme):
    acme.says(customer={"id": "c-9", "email": "zora@example.com"})
    acme.patch(customer={"id": "c-9", "email": "dana@example.com"}, neverTheirs=True)
    acme.says(ticket="hers", customer={"email": "zora@example.com"})
    command("erase --tenant acme --customer zora@example.com --yes")
    assert "zora" not in str(everything_stored())
    assert acme.snapshot()["messages"][0]["body"] == "I was charged twice."


def test_a_teams_token_learns_nothing_of_another_teams_customer(acme):
    acme.says(team="legal", customer={"id": "c-77", "email": "secret@example.com", "name": "Secret"})
    billing = acme.token("draft", teams=["billing"])
    snapshot = billing.post("/tickets", {"ticketId": "T-1", "customer": {"id": "c-77"}, "message": {"body": "Hi"}})
    draft = billing.post("/proposals", {"ticketId": "T-1", "ticketVersion": 1, "body": "Hello"})
    answers = [snapshot, draft, billing.get("/tickets/T-1"), billing.get(f"/proposals/{draft.json()['draftId']}")]
    assert snapshot.json()["customer"] == {"id": "c-77", "email": None, "phone": None, "name": None}
    assert not any(b"secret" in each.content.lower() for each in answers)


def merge(desk, keep, other):
    return desk.lead.post(f"{desk.customer_url(keep)}merge/", other=other)


def test_a_lead_merges_two_records_of_one_person(acme, smtp, table, settings, tmp_path):
    settings.ERASURE_LIST = tmp_path / "erasures.log"
    acme.set(facts=True)
    acme.says(ticket="shop", customer={"id": "zora-1", "name": "Zora"})
    acme.approved(ticket="mail", customer={"email": "zora@example.com"})
    for ticket in ("shop", "mail"):
        acme.api.post(f"/tickets/{ticket}/facts", {"text": "Zora likes tea"})
    table.write("zora@example.com", chat("Zora here"))
    table.sync()
    other = acme.ticket("mail").customer
    acme.lead.post(f"{other.get_absolute_url()}hold/", held="on")
    assert "zora@example.com" in acme.lead.open(f"{acme.customer_url('shop')}merge/?q=Zora@Example.com").text

    assert [merge(acme, "shop", other.pk).status for _ in range(2)] == [200, 200]
    work()
    snapshot = acme.snapshot("mail")
    assert snapshot["customer"] == {"id": "zora-1", "email": "zora@example.com", "phone": None, "name": "Zora"}
    assert len(snapshot["facts"]["items"]) == len(smtp.mails) == 1
    assert Session.objects.get().customer_ids == [acme.ticket("shop").customer_id]
    assert "Legal hold" in acme.lead.open(other.get_absolute_url()).text
    assert AuditEvent.objects.get(event="customer.merged").actor_name == acme.lead.email
    assert command("audit verify") == INTACT

    acme.lead.post(f"{acme.customer_url('shop')}hold/", held="off")
    command("erase --tenant acme --customer zora@example.com --yes")
    assert "zora" not in str(everything_stored()).lower()
    assert other.pk in [entry.customer_pk for entry in erasures_among(listed())]


def test_a_ticket_that_had_both_records_keeps_its_key_through_a_merge(acme):
    acme.says()
    earlier = acme.ticket().customer_id
    key = acme.patch(customer={"id": "other"})["conversationKey"]
    acme.lead.post(f"/admin/customers/{earlier}/merge/", other=acme.ticket().customer_id)
    assert acme.snapshot()["conversationKey"] == key


def test_nobody_merges_across_tenants_or_with_a_team_limit(acme, globex):
    acme.says(team="billing")
    acme.says(ticket="other", team="billing", customer={"id": "other"})
    assert merge(acme, "T-42", globex.ticket().customer_id).status == 404
    limited = acme.person("lead", "limited", teams=["billing"])
    assert limited.post(f"{acme.customer_url()}merge/", other=acme.ticket("other").customer_id).status == 403


def test_a_lead_splits_a_wrong_match(acme, smtp, table):
    acme.set(facts=True)
    acme.says(ticket="alice", customer={"email": "alice@example.com", "phone": SWITCHBOARD})
    acme.approved("Meant for Bob", "bob", customer={"phone": SWITCHBOARD}, message={"body": "Bob's words"})
    work()
    acme.approved("Unsent", "bob", customer={"phone": SWITCHBOARD}, message={"body": "Bob again"})
    acme.api.post("/tickets/bob/facts", {"text": "Bob's fact"})
    table.write(acme.snapshot("bob")["conversationKey"], chat("Bob's turn"))
    table.sync()
    page = acme.lead.open(f"{acme.customer_url('alice')}split/")
    choices = {
        "name": "Bob",
        "tickets": acme.ticket("bob").pk,
        f"address_{Address.objects.get(kind='phone').pk}": "moves",
    }

    assert "record of their own" in page.submit(**choices).text
    assert "no longer this customer's" in page.submit(**choices).text
    work()
    assert smtp.texts == ["Meant for Bob"]
    alices, bobs = exported(acme, "alice@example.com"), exported(acme, SWITCHBOARD)
    assert re.findall(r"Meant for Bob|Bob's \w+", alices) == ["Meant for Bob"] * 2
    assert sorted(set(re.findall(r"Meant for Bob|Bob's \w+", bobs))) == ["Bob's fact", "Bob's turn", "Bob's words"]
    assert acme.says(ticket="next", customer={"phone": SWITCHBOARD})["customer"]["name"] == "Bob"
    assert AuditEvent.objects.filter(event="customer.split").count() == 2
    assert command("audit verify") == INTACT


def test_a_lead_clears_the_doubt_about_a_record(acme):
    proposal = acme.drafted()
    Customer.objects.update(maybe_joined=True)
    assert "may be two people" in acme.reviewer.open(proposal).text
    assert "may be two people" not in acme.lead.post(f"{acme.customer_url()}confirm/").text


@pytest.mark.django_db(transaction=True)
def test_tickets_that_arrive_during_a_merge_all_reach_the_one_record(acme):
    acme.says()
    acme.says(ticket="other", customer={"id": "other"})
    lead, url, other = acme.lead, f"{acme.customer_url()}merge/", acme.ticket("other").customer_id
    arrivals = [lambda n=n: acme.says(ticket=f"new-{n}", customer=[DANA, {"id": "other"}][n % 2]) for n in range(4)]
    at_once(lambda: lead.post(url, other=other), *arrivals)
    assert acme.ticket().customer.tickets.count() == 6


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"id": "-1", "email": "a@example.com"}, {"id": "-1", "email": "b@example.com"}),
        ({"id": "{{ $json.id }}", "email": "a@example.com"}, {"id": "{{ $json.id }}", "email": "b@example.com"}),
        ({"id": "a", "email": "N/A"}, {"id": "undefined", "email": "b@example.com"}),
        ({"email": "no-reply@forms.example"}, {"email": "no-reply@forms.example"}),
        ({"phone": "1" * 138 + "x1"}, {"phone": "1" * 138 + "x1"}),
    ],
)
def test_more_that_forms_and_workflows_leave_in_a_field_joins_nobody(acme, first, second):
    assert not are_one(acme, first, second)


def test_a_match_by_phone_under_another_name_is_pointed_out(acme):
    assert are_one(acme, {"phone": SWITCHBOARD, "name": "Pat"}, {"phone": SWITCHBOARD, "name": "Quinn"})
    assert "1 customer may be two people" in acme.lead.open("/admin/customers/").text


@pytest.mark.parametrize("method", ["PATCH", "POST"])
def test_naming_one_switchboard_caller_says_nothing_of_the_others(acme, method):
    for name in ("alice", "bob"):
        acme.says(ticket=name, customer={"email": f"{name}@example.com", "phone": SWITCHBOARD})
    assert are_one(acme, {"phone": SWITCHBOARD}, {"phone": SWITCHBOARD})
    bob = {"email": "bob@example.com", "phone": SWITCHBOARD}
    acme.patch("second", customer=bob) if method == "PATCH" else acme.says("It's Bob", "second", customer=bob)
    assert recipient(acme, "second") == "bob@example.com"
    assert recipient(acme, "first") == ""


def test_a_customer_with_no_id_is_corrected_by_the_api_too(acme):
    acme.says(customer={"email": "typo@example.com"})
    acme.patch(customer={"email": "dana@example.com"}, neverTheirs=True)
    assert acme.says("Hello?", customer={"email": "typo@example.com"})["customer"]["email"] == "dana@example.com"
    assert Customer.objects.count() == 1


def test_a_split_takes_along_the_addresses_that_only_its_tickets_came_with(acme):
    for name in ("kay", "kim"):
        acme.says(f"From {name}", name, customer={"id": "k", "email": f"{name}@example.com"})
    acme.lead.post(f"{acme.customer_url('kay')}split/", tickets=acme.ticket("kim").pk)
    assert recipient(acme, "kim") == "kim@example.com"
    assert "From kim" not in exported(acme, "k")


def test_search_tells_a_teams_token_nothing_of_another_teams_customer(acme):
    acme.says(team="legal", customer={"id": "c-77", "email": "secret@example.com", "name": "Secret"})
    billing = acme.token("draft", "audit", teams=["billing"])
    billing.post("/tickets", {"ticketId": "T-1", "customer": {"id": "c-77"}})
    assert b"secret" not in billing.get("/search?q=c-77").content.lower()
