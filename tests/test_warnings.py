"""Warnings through the API and the pages: what backs a claim, what a checker found, and what a lead decides."""

import pytest

from tests.support.cast import command, everything_stored, work

GERMAN = "Guten Tag, mein Paket ist leider immer noch nicht angekommen. Können Sie bitte nachsehen?"
SWEDISH = "Vi återbetalar hela beloppet till ditt kort redan idag."
MOVED = "I've moved you to the Pro plan."
FOUND = {"title": "Against the policy", "detail": "It allows a week.", "quote": "whenever  YOU like", "serious": True}
LENIENT = "Thank you. You can return it whenever you like."


def codes(proposal):
    return [each["code"] for each in proposal["warnings"]]


def test_a_name_a_language_and_a_date_are_mild(acme):
    acme.says(GERMAN, customer={"id": "c-9", "name": "Nora Lind", "email": "n@example.com"})
    proposal = acme.propose("Hi Sandra,\n\nWe are sorry for the wait. Your parcel should reach you on 9 June.")
    assert sorted(codes(proposal)) == ["unknown_date", "wrong_language", "wrong_name"]
    acme.approve(proposal)


@pytest.mark.parametrize(
    ("context", "note", "expected"),
    [
        ({}, "", ["unbacked_claim"]),
        ({"plan": "Basic"}, "", ["unbacked_claim"]),
        ({"account": {"plan": "Pro"}}, "", []),
        ({}, "Tarif auf Pro umgestellt.", []),
        ({}, "Wants the plan changed.", ["unbacked_claim"]),
        ({}, "Changed the address.", ["unbacked_claim"]),
        ({}, "Customer is on the Basic plan.", ["unbacked_claim"]),
        ({}, "Moved to Basic plan.", ["unbacked_claim"]),
    ],
)
def test_a_claim_needs_a_note_or_the_context_behind_it(acme, context, note, expected):
    acme.says("You said that you moved me to the Pro plan.", context=context)
    if note:
        acme.ticket_page(acme.reviewer).submit(do="note", note=note)
    assert codes(acme.propose(MOVED)) == expected


@pytest.mark.parametrize(
    ("context", "expected"),
    [
        ({"refund_status": "issued"}, []),
        ({"refund_status": "pending"}, ["promise"]),
        ({"refunded": False}, ["promise"]),
        ({"refundable": True}, ["promise"]),
        ({"refund_window": "30 days"}, ["promise"]),
        ({"voucher": "issued"}, ["promise"]),
        ({"refunded": True}, []),
        ({"can_refund": True, "refund_blocked": True}, ["promise"]),
        ({"amount_refunded": "0.00 EUR"}, ["promise"]),
        ({"subject": "I was refunded twice"}, ["promise"]),
        ({"refund": {"approved": "yes", "status": "cancelled"}}, ["promise"]),
    ],
)
def test_only_a_refund_that_was_made_backs_one(acme, context, expected):
    assert codes(acme.drafted("Your May invoice has been refunded.", context=context)) == expected


def test_a_refund_that_was_done_backs_no_other(acme, shop, smtp):
    shop.approved()
    work()
    acme.says("My other parcel is lost too.")
    assert codes(acme.propose("I have refunded your other order too.")) == ["promise"]
    assert codes(acme.propose("Wir haben Ihnen 49,00 EUR erstattet.")) in ([], ["wrong_language"])


@pytest.mark.parametrize(
    "text", ["I have refunded 49.00 EUR on ORD-556. ORD-55 is being packed.", "Sorry, we can't refund ORD-55."]
)
def test_an_action_is_held_against_the_sentence_that_speaks_of_it(acme, shop, text):
    acme.says("ORD-555 and ORD-556 cost 49 EUR each.")
    action = {"name": "refund", "arguments": {"amount": 49, "currency": "EUR", "order": "ORD-555"}}
    assert "argument_differs" in codes(acme.propose(text.replace("ORD-55 ", "ORD-555 "), actions=[action]))


def test_an_amount_that_differs_is_named_beside_the_texts(acme, shop):
    acme.says("ORD-555 cost 49 EUR.")
    action = {"name": "refund", "arguments": {"amount": 25, "currency": "EUR", "order": "ORD-555"}}
    page = acme.reviewer.open(acme.propose("I have refunded 49.00 EUR.", actions=[action]))
    assert "Refund has 25.00 €, and the text has 49.00 €." in page.text


def test_a_language_that_we_cannot_check_is_said_so_and_needs_two_under_flagged(acme, smtp):
    acme.set(second_reviewer="flagged")
    acme.says("Hej, mitt paket har fortfarande inte kommit fram.")
    proposal = acme.propose(SWEDISH)
    assert [(each["code"], each["serious"]) for each in proposal["warnings"]] == [("unchecked_language", False)]
    assert "Promises weren't checked" in acme.reviewer.open(proposal).text
    acme.approve(proposal)
    work()
    assert smtp.mails == []
    acme.lead.open(proposal).approve()
    work()
    assert smtp.texts == [SWEDISH]


def test_a_finding_follows_its_quote_and_goes_with_it(acme):
    acme.says()
    proposal = acme.propose(LENIENT, findings=[FOUND, {"title": "Curt", "quote": "words that it doesn't have"}])
    loose, quoted = proposal["warnings"]
    assert (LENIENT[quoted["start"] : quoted["end"]], quoted["serious"]) == ("whenever you like", True)
    assert (loose["end"], loose["serious"]) == (0, False)
    page = acme.reviewer.open(proposal)
    assert "Your checker Against the policy" in page.text
    assert page.approve().status == 422
    page = page.submit(do="keep", body=f"Hello. {LENIENT}")
    assert acme.ticket().drafts.latest("version").warnings[1]["start"] == quoted["start"] + 7
    page.submit(do="keep", body="You can return it.")
    assert [each["title"] for each in acme.ticket().drafts.latest("version").warnings] == ["Curt."]


def test_findings_take_no_warning_away_and_are_erased(acme):
    acme.says()
    finding = {"title": "Marmalade", "quote": "We will refund you.", "serious": False}
    assert sorted(codes(acme.propose("We will refund you.", findings=[finding]))) == ["checker", "promise"]
    command("erase --tenant acme --customer c-9 --yes")
    assert "Marmalade" not in everything_stored()


@pytest.mark.parametrize("findings", [[{"title": " "}], [{"detail": "x"}], [{"title": "x"}] * 51, "none"])
def test_findings_that_make_no_sense_are_refused(acme, findings):
    acme.says()
    answer = acme.try_proposing(findings=findings)
    assert (answer.status_code, "findings" in answer.json()["detail"]) == (422, True)


def test_a_lead_marks_a_domain_and_a_number_as_ours_and_takes_it_back(acme, smtp):
    acme.set(second_reviewer="flagged")
    proposal = acme.drafted("See https://www.parcels.example/1 or call +44 20 7946 0000.")
    assert "is ours" not in acme.reviewer.open(proposal).text
    assert acme.reviewer.open(proposal).submit(ownDomain="parcels.example").status == 403
    page = acme.lead.open(proposal)
    assert "All of parcels.example is ours" in page.text
    assert page.submit(ownDomain="github.io").status == 422
    page = page.submit(ownDomain="parcels.example").submit(ownPhone="+44 20 7946 0000")
    assert "Unknown" not in page.text
    acme.approve(proposal)
    work()
    assert len(smtp.mails) == 1
    acme.lead.post("/admin/checks/", notOurs="parcels.example")
    assert codes(acme.drafted("See parcels.example or call 020 7946 0000.", "T-2")) == ["unknown_link"]


def test_a_lead_makes_a_check_serious_or_mild_also_for_drafts_that_wait(acme):
    dated = acme.drafted("It ships on 9 June.")
    promising = acme.drafted("We will refund you.", "T-2")
    acme.lead.post("/admin/checks/", **{"severity-unknown_date": "serious", "severity-promise": "mild"})
    assert acme.reviewer.open(dated).approve().status == 422
    acme.approve(promising)
    assert acme.lead.post("/admin/checks/", **{"severity-repeated_action": "mild"}).status == 422
    assert acme.person("auditor").post("/admin/checks/", **{"severity-promise": ""}).status == 403


def test_quality_counts_what_reviewers_did_after_each_check(acme):
    pages = [acme.reviewer.open(acme.drafted("We will refund you.", f"T-{number}")) for number in range(5)]
    acme.lead.open("/admin/checks/")
    pages[0].approve(acknowledge="on")
    pages[1].approve(body="Please share the order reference.")
    pages[2].reject()
    pages[3].reject()
    acme.approved(ticket="T-9")
    assert "A promise of money or goods 5 1 1 2 75" in acme.lead.open("/admin/checks/").text
    behind = acme.lead.open("/admin/quality/drafts/?check=promise").text
    assert ("T-3" in behind, "T-9" in behind) == (True, False)


@pytest.mark.parametrize(
    ("note", "text", "is_backed"),
    [
        ("Refunded 490 EUR.", "We have refunded 490 EUR to your credit card.", True),
        ("Refunded 5 EUR. Do not refund the 490 EUR.", "We have refunded 490 EUR.", False),
        ("Refunded ORD-555.", "We have refunded order ORD-777.", False),
        ("Approved 5% discount.", "We will give you a 50% discount.", False),
        ("Refunded the first order.", "We will refund your second order too.", False),
        ("Refunded.", "We have refunded you and will send you a replacement.", False),
        ("Created a new ticket.", "We will send you a replacement.", False),
        ("Customer says he was refunded last year.", "We will refund you.", False),
        ("Has a yearly subscription.", "I've cancelled your subscription.", False),
    ],
)
def test_a_note_backs_only_what_it_says(acme, note, text, is_backed):
    acme.says("It was 490 EUR, for ORD-777.")
    acme.ticket_page(acme.reviewer).submit(do="note", note=note)
    assert (codes(acme.propose(text)) == []) == is_backed


def test_a_reviewer_cannot_note_a_warning_away(acme, smtp):
    acme.set(second_reviewer="flagged")
    page = acme.reviewer.open(acme.drafted("We will refund you."))
    acme.ticket_page(acme.reviewer).submit(do="note", note="Refund approved.")
    acme.set(domains=["other.example"])
    page.approve(body="We will refund you!", acknowledge="on")
    work()
    assert smtp.mails == []


def test_a_sentence_in_an_unknown_language_is_noticed_in_an_english_draft(acme):
    english = "Thank you for your message, and I am sorry for the trouble that this has caused you. " * 5
    assert codes(acme.drafted(english + SWEDISH)) == ["unchecked_language"]
