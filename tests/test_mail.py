"""Whole mail, posted to the API: whose it is, which ticket it joins, and what the reviewer sees of it."""

import re
from base64 import b64encode
from email.message import EmailMessage
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from supportdesk.core.lib import quotes
from tests.support.cast import command, everything_stored, exported, work
from tests.support.mails import PDF, PHOTO, attachment, mail, report, sample

THREE_THINGS = "We need three things before we can go on with the repair of your machine, please."


@pytest.fixture
def aliased(acme):
    acme.set(own_addresses=["help@acme.example", "help@shop.example"])
    return acme


def answer(desk, smtp, first=None, text="Which order is it?", **fields):
    """A mail comes and is answered. Returns its ticket's id and our reply."""
    ticket = desk.gets_mail(first or mail())["ticketId"]
    desk.approve(desk.propose(text, ticket, **fields), acknowledge="on")
    work()
    return ticket, smtp.mails[-1]


def open_and_folded(desk, ticket):
    """The words of the last message, as the page shows them."""
    html = re.findall(r'<article id="message.*?</article>', desk.ticket_page(desk.reviewer, ticket).html, re.S)[-1]
    folds = re.compile(r"<details>.*?</details>", re.S)
    return unescape(folds.sub("", html)), unescape("".join(folds.findall(html)))


def test_a_mail_starts_a_ticket_and_its_reply_is_threaded(acme, smtp):
    first = mail("Grüße", From="Zoë Zed <Zed@z.example>", Cc="Al <al@z.example>, help@acme.example")
    response = acme.try_mailing(first, "?team=billing")
    snapshot = response.json()
    assert response.status_code == 201
    assert snapshot["customer"]["name"] == "Zoë Zed"
    assert (snapshot["subject"], snapshot["team"], snapshot["needsReply"]) == ("Lid", "billing", True)
    assert snapshot["carries"] == ["attachments", "cc", "markdown"]
    [message] = snapshot["messages"]
    assert (message["body"], message["cc"], message["sentAt"]) == ("Grüße", ["al@z.example"], "2021-01-04T08:12:00Z")
    _, ours = answer(acme, smtp, first)
    assert ours["In-Reply-To"] == first["Message-ID"]
    assert ours["Cc"] is None


@pytest.mark.parametrize("message_id", ["<one@z.example>", ""])
def test_a_mail_that_comes_twice_is_one_message(acme, message_id):
    first = mail(Message_ID=message_id, files={"a.png": ("image/png", PHOTO)})
    snapshot = acme.gets_mail(first)
    assert acme.try_mailing(first).status_code == 200
    assert acme.gets_mail(first) == snapshot


def test_an_idempotency_key_stands_for_one_mail(acme):
    first = mail()
    assert [acme.try_mailing(first, Idempotency_Key="k").status_code for _ in range(2)] == [201, 201]
    assert acme.try_mailing(mail("Other"), Idempotency_Key="k").json()["code"] == "idempotency_key_reused"


@pytest.mark.parametrize("body", [b"", b'{"from": "zed@z.example"}', b"Just some words.", PHOTO])
def test_what_is_no_mail_is_refused(acme, body):
    before = everything_stored()
    response = acme.try_mailing(body)
    assert (response.status_code, response.json()["code"]) == (400, "unreadable")
    assert everything_stored() == before


@pytest.mark.parametrize("knows_its_address", [True, False])
def test_a_groups_writers_are_each_their_own_customer(acme, smtp, knows_its_address):
    if knows_its_address:
        acme.set(own_addresses=["help@shop.example"])
    _, to_bo = answer(acme, smtp, sample("group-1-first-customer"), "For Bo alone")
    snapshot = acme.gets_mail(sample("group-2-second-customer"))
    assert to_bo["To"] == "bo@b.example"
    assert (snapshot["customer"]["email"], snapshot["customer"]["name"]) == ("cy@c.example", "Cy Wren")
    assert "For Bo alone" not in str(snapshot)


def test_our_own_address_is_no_customer_on_a_posted_ticket(acme):
    ours = {"email": "Help+form@acme.example"}
    named = acme.says(ticket="T-1", customer=ours, message={"replyTo": "Bo <bo@b.example>"})
    assert named["customer"]["email"] == "bo@b.example"
    assert [acme.says(ticket=each, customer=ours)["customer"]["email"] for each in ("T-2", "T-3")] == [None, None]
    assert acme.ticket("T-2").customer != acme.ticket("T-3").customer
    assert acme.reviewer.open(acme.propose(ticket="T-2")).approve().status == 409


def test_a_forms_visitor_is_the_customer_and_a_stub_gives_way_to_the_html(acme):
    form = mail("View this in HTML", From="noreply@acme.example", Reply_To="mo@m.example")
    form.add_alternative("<p>The real question</p>", "html")
    snapshot = acme.gets_mail(form)
    assert snapshot["customer"]["email"] == "mo@m.example"
    assert snapshot["messages"][0]["body"] == "The real question"


def test_a_mail_with_no_references_joins_its_senders_recent_ticket_on_that_subject(aliased):
    first, second = (aliased.gets_mail(sample(f"no-references-{n}")) for n in (1, 2))
    assert second["ticketId"] == first["ticketId"]
    assert aliased.gets_mail(mail(Subject="Re: Broken hinge 4471"))["ticketId"] != first["ticketId"]
    assert aliased.gets_mail(mail(From="hu@h.example", Subject="Other"))["ticketId"] != first["ticketId"]


def test_a_new_subject_on_an_old_thread_is_seen(aliased, smtp):
    ticket, ours = answer(aliased, smtp, mail(From="uma@u.example"))
    snapshot = aliased.gets_mail(sample("new-subject-on-old-thread", OUR_ID=ours["Message-ID"]))
    assert (snapshot["ticketId"], snapshot["messages"][-1]["subject"]) == (ticket, "Cancel order 6620 today")
    assert "Cancel order 6620 today" in aliased.reviewer.open(aliased.propose(ticket=ticket)).text


def test_someone_else_on_the_thread_is_not_the_customer(acme, smtp):
    ticket, ours = answer(acme, smtp)
    snapshot = acme.gets_mail(mail("Any news?", From="spouse@z.example", References=ours["Message-ID"]))
    assert (snapshot["ticketId"], snapshot["customer"]["email"]) == (ticket, "zed@z.example")
    assert snapshot["messages"][-1]["from"] == "spouse@z.example"


@pytest.mark.parametrize(
    ("name", "state"),
    [
        ("own-reply-in-inbox", "sent"),
        ("autoreply-exchange", "sent"),
        ("delay-taken-for-bounce", "sent"),
        ("bounce-sender-without-domain", "bounced"),
        ("bounce-original-inline", "bounced"),
        ("bounce-no-message-id", "bounced"),
    ],
)
def test_what_no_customer_wrote_asks_for_no_draft(aliased, smtp, name, state):
    ticket, ours = answer(aliased, smtp)
    snapshot = aliased.gets_mail(sample(name, OUR_ID=ours["Message-ID"], THEIR_ID=ours["In-Reply-To"]))
    assert (snapshot["ticketId"], snapshot["needsReply"]) == (ticket, False)
    assert aliased.delivery(ticket)["state"] == state
    assert snapshot["status"] == ("sent" if state == "sent" else "open")
    assert [each["author"] for each in snapshot["messages"]].count("customer") == 1


def test_a_report_that_fits_no_reply_goes_to_a_person(acme, smtp):
    ticket, _ = answer(acme, smtp)
    snapshot = acme.gets_mail(report(recipient="zed@z.example", returned="Message-ID: <newsletter@acme.example>"))
    assert acme.delivery(ticket)["state"] == "sent"
    assert not snapshot["needsReply"]
    assert "came-back" in acme.queues_of(snapshot["ticketId"])


def test_a_person_at_postmaster_is_a_person(acme):
    text = "Your newsletter to our staff is not being delivered. Could you check your SPF record?"
    assert acme.gets_mail(mail(text, From="Pat <postmaster@z.example>", Subject="Delivery problem"))["needsReply"]


def test_an_answer_through_the_customers_own_helpdesk_is_theirs(acme, smtp):
    _, ours = answer(acme, smtp)
    assert acme.gets_mail(mail("Order 7.", In_Reply_To=ours["Message-ID"], Auto_Submitted="auto-generated"))[
        "needsReply"
    ]


def test_one_mail_through_two_aliases_is_one_message(acme):
    acme.gets_mail(mail(Message_ID="<one@z.example>"))
    again = mail("The lid is cracked.\n\n-- \nYou got this as a member of Sales.", Message_ID="<one@z.example>")
    assert len(acme.gets_mail(again)["messages"]) == 1
    assert len(acme.gets_mail(mail("Other words.", Message_ID="<one@z.example>"))["messages"]) == 2


@pytest.mark.parametrize(
    ("said", "theirs"),
    [
        ("250 Ok 0100018f-aaaa-bbbb-cccc-000000", "<0100018f-aaaa-bbbb-cccc-000000@eu-west-1.amazonses.com>"),
        ("250 2.0.0 OK <AM9PR@AM9.prod.outlook.com> [Hostname=AM9]", "<AM9PR@AM9.prod.outlook.com>"),
        ("250 Queued", "<unknown-to-us@provider.example>"),
    ],
)
def test_threading_and_bounces_where_the_provider_replaces_our_message_id(acme, smtp, said, theirs):
    smtp.faults["DATA"] = [said]
    ticket, _ = answer(acme, smtp)
    acme.gets_mail(report(recipient="zed@z.example", returned=f"Message-ID: {theirs}\nSubject: Re: Lid"))
    assert acme.delivery(ticket)["state"] == "bounced"
    assert acme.gets_mail(mail("Hm", Subject="Re: Lid", In_Reply_To=theirs))["ticketId"] == ticket


@pytest.mark.parametrize(
    ("name", "sender", "words"),
    [
        ("fold-answers-inside-original", "li@l.example", ["NO, DO NOT CHARGE IT", "MOVED TO 9 OAK LANE"]),
        ("fold-words-after-original", "ny@n.example", ["Please stop the repair."]),
        ("fold-form-with-rule", "mo@m.example", ["left a burn mark"]),
        ("nofold-footer-after-quote", "pi@p.example", ["Yes please.", "Checked for viruses."]),
    ],
)
def test_only_what_repeats_the_thread_is_folded(aliased, smtp, name, sender, words):
    ours = f"{THREE_THINGS}\nShall we charge the card on file?\nIs 4 Elm Row still right?"
    answer(aliased, smtp, mail(From=sender, Subject="Repair"), ours)
    shown, folded = open_and_folded(aliased, aliased.gets_mail(sample(name))["ticketId"])
    assert all(each in shown for each in words)
    assert (THREE_THINGS in folded) == ("form" not in name)
    assert THREE_THINGS not in shown


PROGRAMS = {
    "Gmail": """<div dir="ltr">Yes, <b>today</b>.<div><br></div><div>Zed</div></div><br><div class="gmail_quote">
        <div dir="ltr" class="gmail_attr">On Mon, Acme &lt;<a href="mailto:help@acme.example">help@acme.example</a>&gt;
        wrote:<br></div><blockquote class="gmail_quote" style="margin:0px 0px 0px 0.8ex">{}<br></blockquote></div>""",
    "Outlook": """<html xmlns:o="urn:schemas-microsoft-com:office:office"><head><style><!-- p.MsoNormal {{margin:0}} -->
        </style><!--[if gte mso 9]><xml><o:shapedefaults v:ext="edit" /></xml><![endif]--></head><body>
        <div class="WordSection1"><p class="MsoNormal">Yes, <b>today</b>.<o:p></o:p></p>
        <p class="MsoNormal"><o:p>&nbsp;</o:p></p><p class="MsoNormal">Zed<o:p></o:p></p>
        <div style="border-top:solid #E1E1E1 1.0pt"><p class="MsoNormal"><b>From:</b> Acme<br><b>Sent:</b> Monday<br>
        <b>Subject:</b> Re: Lid<o:p></o:p></p></div><p class="MsoNormal">{}<o:p></o:p></p></div></body></html>""",
    "Apple Mail": """<html><body style="overflow-wrap: break-word;">Yes, <b>today</b>.<div><br></div><div>Zed<br
        id="lineBreakAtBeginningOfMessage"><div><br><blockquote type="cite"><div>On 4 Jan, Acme wrote:</div><br
        class="Apple-interchange-newline"><div><div>{}</div></div></blockquote></div><br></div></body></html>""",
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_reply_as_a_mail_program_writes_it(acme, smtp, program):
    ticket, ours = answer(acme, smtp, text=f"**Hello.** {THREE_THINGS}", format="markdown")
    reply = mail(PROGRAMS[program].format(f"<b>Hello.</b> {THREE_THINGS}"), "html", In_Reply_To=ours["Message-ID"])
    assert acme.gets_mail(reply)["messages"][-1]["body"].startswith("Yes, today.\n\nZed\n")
    shown, folded = open_and_folded(acme, ticket)
    assert "Yes, today." in shown
    assert THREE_THINGS in folded


def test_apple_mails_text_around_a_picture_is_all_kept(acme):
    whole = mail("Before the photo.")
    whole.add_attachment(PHOTO, "image", "png", filename="IMG_1.png", disposition="inline")
    after = EmailMessage()
    after.set_content("After the photo.")
    whole.attach(after)
    [message] = acme.gets_mail(whole)["messages"]
    assert message["body"] == "Before the photo.\n\nAfter the photo."
    assert [each["name"] for each in message["attachments"]] == ["IMG_1.png"]


@given(st.lists(st.text("ab> \n", max_size=120), max_size=4), st.text("ab> \n", max_size=200))
@settings(max_examples=200)
def test_a_fold_holds_only_known_words_and_loses_none(thread, own):
    known = quotes.comparable("".join(thread))
    body = "\n".join([own, *(f"> {each}" for each in thread)])
    pieces = quotes.split_repeats(body, known)
    assert quotes.comparable("".join(text for _, text in pieces)) == quotes.comparable(body)
    folded_lines = [line for is_folded, text in pieces if is_folded for line in text.split("\n")]
    assert all(quotes.comparable(line) in known for line in folded_lines)


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("html-glued-words", ["Order 55", "12 items are missing.", "I want [struck out: a refund] a repair."]),
        ("html-table-empty-cell", ["Bolt M8 | 12 | | 3", "Nut M8 | 12 | 3 |"]),
        ("html-quote-unmarked", ["> Please cancel the order.", "I never said that."]),
    ],
)
def test_html_keeps_its_meaning(aliased, name, lines):
    body = aliased.gets_mail(sample(name))["messages"][0]["body"]
    assert set(lines) <= set(body.split("\n"))
    assert "Untitled" not in body
    assert ("acct@v.example" in body) == (name == "html-glued-words")


@pytest.mark.parametrize(
    "odd",
    [
        mail(Message_ID="", Date=""),
        mail(From=""),
        mail("", Subject="The subject is all"),
        mail(Auto_Submitted="auto-generated", Precedence="bulk"),
        mail("A NUL \x00 and " + "x " * 60_000),
        b"From: not an address\nDate: 1 Jan 0001 00:00 +0000\nMessage-ID: no brackets here\nCc: a:;\n\n\xff Help",
        b"From: zed@z.example\nContent-Type: text/plain; charset=no-such\nSubject: =?x?q?=ff?=\n\nHelp",
        b"From: zed@z.example\nContent-Type: multipart/mixed; boundary=never\n\nHelp",
    ],
    ids=range(8),
)
def test_no_mail_is_lost_to_its_form(acme, odd):
    assert acme.gets_mail(odd)["needsReply"]


def test_a_mail_that_defeats_the_parser_is_kept_and_shown(acme):
    nested = b"".join(b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n" % (n, n) for n in range(500))
    whole = b"From: zed@z.example\nSubject: Deep\n" + nested
    snapshot = acme.gets_mail(whole)
    [file] = snapshot["messages"][0]["attachments"]
    assert acme.api.get(f"/files/{file['id']}").getvalue() == whole
    assert "came-back" in acme.queues_of(snapshot["ticketId"])
    assert "nested more than 30 deep" in acme.ticket_page(acme.reviewer, snapshot["ticketId"]).text


def test_past_the_limit_the_text_is_kept_and_the_file_is_named(acme, settings):
    settings.MAX_MAIL_BYTES = 2**20
    files = {"label.pdf": ("application/pdf", PDF), "film.mov": ("video/quicktime", bytes(3 * 2**20))}
    snapshot = acme.gets_mail(mail(files=files))
    [message] = snapshot["messages"]
    assert message["body"] == "The lid is cracked."
    assert [(each["name"], "leftOut" in each) for each in message["attachments"]] == [
        ("label.pdf", False),
        ("film.mov", True),
    ]
    assert "film.mov was left out" in acme.ticket_page(acme.reviewer, snapshot["ticketId"]).text


def test_a_teams_token_neither_reaches_nor_joins_another_teams_ticket(acme, smtp):
    first = mail()
    ticket = acme.gets_mail(first, "?team=billing")["ticketId"]
    sales = acme.token("draft", teams=["sales"])
    snapshot = sales.call("POST", "/mail", bytes(mail("More", In_Reply_To=first["Message-ID"]))).json()
    assert snapshot["ticketId"] != ticket
    assert "cracked" not in str(snapshot)


@pytest.mark.parametrize(
    "headers",
    [
        {"From": "help@acme.example", "To": "sales@acme.example"},
        {"From": "help@acme.example", "Cc": "al@a.example"},
        {"From": "Zed via Help <help@acme.example>", "Cc": "al@a.example", "List_ID": "<help>", "References": "<a@b>"},
    ],
)
def test_a_mail_from_our_own_address_that_names_no_writer_is_nobodys_and_waits_for_an_answer(acme, headers):
    snapshot = acme.gets_mail(mail(**headers))
    assert (snapshot["customer"]["email"], snapshot["needsReply"]) == (None, True)


def test_a_colleagues_reply_answers_the_customer(acme):
    first = mail()
    acme.gets_mail(first)
    reply = mail("Done.", From="help@acme.example", To="zed@z.example", In_Reply_To=first["Message-ID"], Date="")
    assert acme.gets_mail(reply)["status"] == "sent"


def test_what_a_form_passed_on_is_its_visitors_alone(acme):
    acme.gets_mail(mail("From the form itself", From="forms@saas.example"))
    acme.gets_mail(mail("Vera's words", From="forms@saas.example", Reply_To="vera@v.example"))
    assert "Vera's words" in exported(acme, "vera@v.example")
    assert "Vera's words" not in exported(acme, "forms@saas.example")


def test_words_about_a_bounce_or_a_complaint_make_no_report(acme, smtp):
    ticket, ours = answer(acme, smtp)
    pasted = f"My accountant got this:\nAction: failed\nMessage-ID: {ours['Message-ID']}"
    for each in (
        mail(pasted, Subject="Odd", In_Reply_To=ours["Message-ID"]),
        mail("", From="al@a.example", Subject="Complaint about order 12", files={"a.txt": ("text/plain", b"Hello")}),
        mail(
            "Not delivered.\nReceived: 4 Jan",
            From="noreply@f.example",
            Reply_To="bo@b.example",
            Subject="Not delivered",
        ),
    ):
        assert acme.gets_mail(each)["needsReply"]
    assert acme.delivery(ticket)["state"] == "sent"


def test_a_report_of_another_mail_to_the_same_person_bounces_nothing(acme, smtp):
    ticket, _ = answer(acme, smtp)
    acme.gets_mail(report(recipient="zed@z.example", returned="Subject: Your invoice for March"))
    assert acme.delivery(ticket)["state"] == "sent"


def test_only_a_new_mail_of_their_own_brings_an_erased_customer_back(acme, smtp):
    _, ours = answer(acme, smtp, mail(Message_ID="<one@z.example>"))
    command("erase --tenant acme --customer zed@z.example --yes")
    for late in (
        report(recipient="zed@z.example", returned=f"Message-ID: {ours['Message-ID']}"),
        mail("Away.", In_Reply_To=ours["Message-ID"], Auto_Submitted="auto-replied"),
        mail("The lid is cracked.\n-- \nA footer", Message_ID="<one@z.example>"),
    ):
        assert acme.try_mailing(late).json().get("code") == "erased", bytes(late)
    assert acme.gets_mail(mail("Again", In_Reply_To=ours["Message-ID"]))["needsReply"]


def test_a_copy_that_brings_a_further_file_is_kept(acme):
    acme.gets_mail(mail(Message_ID="<one@z.example>"))
    snapshot = acme.gets_mail(mail(Message_ID="<one@z.example>", files={"lid.png": ("image/png", PHOTO)}))
    assert snapshot["messages"][-1]["attachments"]


def test_a_mail_that_came_before_the_one_it_answers_is_known_again(acme):
    second = mail(Subject="Second", References="<first@z.example>")
    ticket = acme.gets_mail(second)["ticketId"]
    acme.gets_mail(mail(Subject="First", Message_ID="<first@z.example>"))
    assert acme.gets_mail(second)["ticketId"] == ticket


def test_a_pasted_picture_is_kept_and_every_picture_leaves_a_mark(acme):
    pasted = attachment(data=PHOTO)["data"]
    markup = f'This: <img src="data:image/png;base64,{pasted}"> and <img src="https://a.example/b" width="600">'
    [message] = acme.gets_mail(mail(markup + '<img src="https://t.example/p" width="1">', "html"))["messages"]
    assert message["body"] == "This: [image] and [image]"
    assert [each["contentType"] for each in message["attachments"]] == ["image/png"]


def test_a_mail_that_is_forwarded_as_a_file_is_read_too(acme):
    outer = mail("See below.", Subject="Fwd: Order")
    outer.add_attachment(mail("Order 7 is late.", From="al@a.example", files={"a.pdf": ("application/pdf", PDF)}))
    [message] = acme.gets_mail(outer)["messages"]
    assert "> Order 7 is late." in message["body"]
    assert [each["name"] for each in message["attachments"]] == ["message.eml", "a.pdf"]


def test_a_subjects_character_set_is_read_as_loosely_as_a_bodys(acme):
    whole = b"From: zed@z.example\nSubject: =?gb2312?b?" + b64encode("朱镕基".encode("gbk")) + b"?=\n\nHi"
    assert acme.gets_mail(whole)["subject"] == "朱镕基"


def test_a_web_sites_own_address_joins_no_two_visitors(acme):
    first, second = (acme.gets_mail(mail(name, From="wordpress@acme.example")) for name in ("Ina", "Jon"))
    assert first["ticketId"] != second["ticketId"]
    assert first["customer"]["email"] is None
