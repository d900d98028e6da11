"""A reply's recipient, Cc, subject and Markdown, and whether its receiver carries them."""

import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import html

from supportdesk.core.lib.markdown import LINK_SCHEMES, to_html
from tests.support.cast import command, exported, work
from tests.support.mails import PDF, attachment, mail, report

EXTRAS = {"attachments": [attachment()], "cc": ["al@example.com"], "format": "markdown"}


def with_cc(desk, **fields):
    desk.says(message={"cc": ["Al <al@example.com>", "help@acme.example"]})
    return desk.propose(**fields)


def test_the_customers_cc_is_offered_and_never_added_unseen(acme, smtp):
    page = acme.reviewer.open(with_cc(acme))
    assert "Send a copy to al@example.com" in page.text
    assert 'value="help@acme.example"' not in page.html
    assert page.save(decision="approve").status == 200
    work()
    assert smtp.envelopes[0].rcpt_tos == ["dana@example.com"]
    assert acme.ticket().draft_count == 1


def test_a_reviewer_sets_the_recipient_the_cc_and_the_subject(acme, smtp):
    proposal = with_cc(acme)
    acme.approve(proposal, recipient="al@example.com", cc="Dana <dana@example.com>; ", subject="Your\r\nrefund ü")
    work()
    [sent] = smtp.mails
    assert (sent["To"], sent["Cc"], sent["Subject"]) == ("al@example.com", "dana@example.com", "Your refund ü")
    assert smtp.envelopes[0].rcpt_tos == ["al@example.com", "dana@example.com"]
    assert acme.outcome(proposal)["state"] == "edited"
    assert "to al@example.com · Cc dana@example.com" in acme.ticket_page(acme.reviewer).text
    assert "intact" in command("audit verify")


@pytest.mark.parametrize("change", [{"recipient": "al@example.com"}, {"addCc": "al@example.com"}, {"subject": "New"}])
def test_a_change_to_the_envelope_is_an_edit_which_an_undo_keeps(acme, change):
    acme.set(hold_seconds=600)
    proposal = acme.approve(with_cc(acme), **change)
    final = acme.outcome(proposal)["final"]
    assert final["digest"] != proposal["digest"]
    acme.reviewer.open(f"/admin/drafts/{final['draftId']}/").submit(do="undo")
    assert acme.outcome(proposal)["final"]["digest"] == final["digest"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"recipient": "stranger@example.com"}, "one of the thread's addresses"),
        ({"recipient": "help@acme.example"}, "one of the thread's addresses"),
        ({"cc": "al@example.com, bob"}, "“bob”, which is no email address"),
        ({"format": "html"}, "text or markdown"),
    ],
)
def test_a_bad_envelope_is_refused_and_the_text_is_kept(acme, change, cause):
    page = acme.reviewer.open(with_cc(acme)).approve(body="Typed with care", **change)
    assert (page.status, page.fields["body"]) == (422, "Typed with care")
    assert page.text.count(cause) == 1
    assert acme.deliveries() == []


def test_a_cc_from_outside_the_thread_is_a_serious_warning(acme):
    proposal = with_cc(acme, cc="AL@example.com, spy@example.com")
    assert [(each["code"], each["serious"]) for each in proposal["warnings"]] == [("unknown_cc", True)]
    page = acme.reviewer.open(proposal)
    assert page.approve().status != 200
    again = page.approve(acknowledge="on", cc="spy@example.com, other@example.com")
    assert "other@example.com is nowhere in the thread" in again.text
    assert acme.deliveries() == []
    assert again.save(decision="approve", acknowledge="on").status == 200


def test_a_refusal_or_a_bounce_of_only_a_cc_leaves_the_reply_sent(acme, smtp):
    acme.approve(with_cc(acme, cc=["al@example.com"]))
    smtp.faults["RCPT"] = ["250 OK", "550 No such user"]
    work()
    assert "The Cc al@example.com was refused" in acme.delivery()["detail"]
    returned = f"Message-ID: {smtp.mails[0]['Message-ID']}"
    acme.gets_mail(report(recipient="al@example.com", returned=returned))
    assert (acme.delivery()["state"], acme.snapshot()["status"]) == ("sent", "sent")
    acme.gets_mail(report(recipient="dana@example.com", returned=returned))
    assert acme.delivery()["state"] == "bounced"


def test_a_cc_gets_nothing_when_the_recipient_is_refused(acme, smtp):
    acme.approve(with_cc(acme, cc=["al@example.com"]))
    smtp.faults["RCPT"] = ["550 No such user"]
    work()
    assert (acme.delivery()["state"], smtp.mails) == ("failed", [])


def test_erasing_someone_takes_them_out_of_others_replies(acme):
    acme.approve(with_cc(acme, cc=["al@example.com"]))
    work()
    acme.gets_mail(mail(From="al@example.com"))
    command("erase --tenant acme --customer al@example.com --yes")
    assert "al@example.com" not in exported(acme, "c-9")
    assert "intact" in command("audit verify")


def test_markdown_goes_as_text_and_html_and_shows_where_its_links_lead(acme, smtp):
    text = "**Sorry.** See [acme.example](https://evil.example/x).\n\n<script>x</script> ![a](https://t.example/p.png)"
    acme.says()
    page = acme.reviewer.open(acme.propose(text, format="Markdown"))
    assert '<strong>Sorry.</strong> See <u>acme.example</u> <bdi class="target">https://evil.example/x' in page.html
    page.approve(acknowledge="on")
    work()
    sent = smtp.mails[0].get_body(["html"]).get_content()
    assert '<strong>Sorry.</strong> See <a href="https://evil.example/x">' in sent
    assert "<script" not in sent
    assert "<img" not in sent
    assert smtp.texts == [text]


def test_a_star_between_figures_stays():
    assert to_html("30*20*10 cm is *large*") == "<p>30*20*10 cm is <em>large</em></p>\n"


PIECES = [
    "[a]",
    "(",
    ")",
    "!",
    "<",
    ">",
    "img src=x",
    "javascript:x",
    "https://a.example",
    '"',
    "\n",
    "*",
    "`",
    " ",
    "|",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_no_markdown_makes_more_than_text_and_plain_links(text):
    for element in html.fragment_fromstring(to_html(text), create_parent="p").iter():
        assert element.tag in ("p", "a", "em", "strong", "code", "pre", "br", "hr", "ul", "li", "blockquote")
        assert set(element.attrib) <= {"href", "class"}
        assert element.get("href", "https://").startswith(LINK_SCHEMES)


@pytest.mark.parametrize("field", EXTRAS)
def test_a_draft_that_its_receiver_would_drop_part_of_cannot_be_approved(acme, hook, n8n, field):
    acme.channel("chat", hook.url)
    assert acme.says(ticket="T-1", channel="chat")["carries"] == []
    for proposal in (acme.propose(ticket="T-1", **{field: EXTRAS[field]}), n8n.start().asks(**{field: EXTRAS[field]})):
        page = acme.reviewer.open(proposal)
        assert "This can't be approved" in page.text
        assert page.approve(acknowledge="on").status == 409
        ids = [each["id"] for each in acme.outcome(proposal)["final"]["attachments"]]
        assert page.approve(cc="", format="text", removeFile=ids).status == 200
    work()
    assert not {"attachments", "cc", "html"} & hook.requests[0].json.keys()


def test_a_receiver_gets_what_it_says_it_carries(acme, hook, n8n):
    command("channel add chat", hook.url, "--tenant", "acme", "--carries", "attachments,CC", "markdown")
    acme.says(ticket="T-1", channel="chat")
    acme.approve(acme.propose("*Hi*", "T-1", **EXTRAS), acknowledge="on")
    execution = n8n.start()
    acme.approve(execution.asks("*Hi*", carries=["attachments", "cc", "markdown"], **EXTRAS), acknowledge="on")
    work()
    for payload in (hook.requests[0].json, execution.calls[0]):
        assert (payload["body"], payload["html"], payload["cc"]) == ("*Hi*", "<p><em>Hi</em></p>\n", EXTRAS["cc"])
        [file] = payload["attachments"]
        assert (file["name"], file["contentType"], base64.b64decode(file["data"])) == (
            "label.pdf",
            "application/pdf",
            PDF,
        )


def test_a_channel_that_stops_carrying_files_stops_the_reply(acme, hook):
    acme.says()
    proposal = acme.approve(acme.propose(attachments=[attachment()]))
    command("channel set email --tenant acme --url", hook.url)
    work()
    assert hook.requests == []
    assert acme.outcome(proposal)["final"]["state"] == "pending"
