"""Mail put into a real IMAP server, and tickets as helpdesks really send them."""

from email.message import EmailMessage
from email.utils import make_msgid

from playwright.sync_api import expect

from tests.support.installation import until
from tests.support.mails import PDF, PHOTO, attachment, files_in


def mail_from(ticket, body=None, subtype="plain", **headers):
    mail = EmailMessage()
    usual = {"From": f"Dana Müller <{ticket.email}>", "To": "help@acme.example", "Subject": "A late parcel"}
    usual |= {"Date": "Mon, 04 Jan 2021 09:12:00 +0100", "Message_ID": make_msgid(domain="example.com")}
    for name, value in (usual | headers).items():
        if value:
            mail[name.replace("_", "-")] = value
    mail.set_content(f"Where is {ticket.order}?" if body is None else body, subtype)
    return mail


def arrives(rig, acme, ticket, mail):
    """The ticket takes the id that its mail got."""

    def newest():
        listed = acme.api("GET", "/tickets")["items"]
        return listed and listed[0]["ticketId"] not in known and listed[0]["ticketId"]

    known = {each["ticketId"] for each in acme.api("GET", "/tickets")["items"]}
    rig.inbox.receive(mail)
    ticket.id = until(newest)
    rig.settle()


def test_10_a_mail_with_a_photo_is_drafted_approved_with_a_pdf_and_answered_once(rig, acme, ticket, tab):
    mail = mail_from(ticket, f"<p>Where is <b>{ticket.order}</b>?</p>", "html", Cc="cc@example.com")
    mail.add_attachment(PHOTO, "image", "png", filename="damage.png")
    arrives(rig, acme, ticket, mail)
    [run] = rig.model.runs
    assert "[Attachment: damage.png]" in run.latest
    assert ticket.draft()["final"]["format"] == "markdown"
    page = tab(ticket.draft()["reviewUrl"], acme.admin.email)
    expect(page.locator(".message img")).to_have_js_property("naturalWidth", 8)
    page.set_input_files("[type=file]", {"name": "label.pdf", "mimeType": "application/pdf", "buffer": PDF})
    page.get_by_role("button", name="Approve and next").click()
    until(ticket.deliveries)
    ticket.delivered()
    [sent] = rig.mails_to(ticket.email)
    assert files_in(sent) == {"label.pdf": PDF}
    assert (sent["In-Reply-To"], sent["Cc"]) == (mail["Message-ID"], None)
    assert ticket.received == [f"We are looking into {ticket.order}."]


def test_a_new_subject_reaches_the_agent_and_an_out_of_office_does_not(rig, acme, ticket):
    first = mail_from(ticket)
    arrives(rig, acme, ticket, first)
    away = mail_from(ticket, "Away.", In_Reply_To=first["Message-ID"], Auto_Submitted="auto-replied")
    rig.inbox.receive(away, mail_from(ticket, "See above.", Subject="Cancel it", References=first["Message-ID"]))
    until(lambda: len(ticket.snapshot()["messages"]) == 3)
    rig.settle()
    assert len(rig.model.runs) == 2
    assert "New subject: Cancel it" in rig.model.runs[-1].latest


def test_the_deliver_workflow_passes_on_files_cc_and_markdown(rig, acme, new_ticket):
    acme.run("channel", "set", "relay", "--carries", "attachments,cc,markdown")
    try:
        ticket = new_ticket(channel="relay").writes(cc="cc@example.com")
        extras = {"body": "**Sorry.**", "format": "markdown", "cc": "cc@example.com", "attachments": [attachment()]}
        acme.api("POST", "/proposals", {"ticketId": ticket.id, "ticketVersion": 2} | extras)
        ticket.approve()
        ticket.delivered()
    finally:
        acme.run("channel", "set", "relay", "--carries", "none")
    [sent] = rig.mails_to(ticket.email)
    assert (files_in(sent), sent["Cc"]) == ({"label.pdf": PDF}, "cc@example.com")
    assert "<strong>Sorry.</strong>" in sent.get_body(["html"]).get_content()


def test_a_helpdesks_history_is_imported_without_a_model_run(rig, acme, ticket):
    history = [ticket.request(sentAt=1609751520), ticket.request("On its way.", author="agent", sentAt="1609751580000")]
    assert acme.call("draft", [each | {"import": "true"} for each in history]).status_code == 202
    assert acme.call("draft", {"ticketId": ticket.id, "status": "closed"}).status_code == 202
    rig.settle()
    assert ticket.snapshot()["status"] == "closed"
    assert len(ticket.snapshot()["messages"]) == 2
    assert rig.model.runs == []


def test_a_customer_with_only_a_phone_and_an_awkward_ticket_id_gets_a_draft(new_ticket, runtime):
    ticket = new_ticket(customer={"phone": "+1 (202) 555-0199"}, channel="relay")
    ticket.id += "/ü #1?%"
    ticket.writes("", to=runtime, attachments=[{"name": "photo.jpg", "url": "https://files.example/1"}])
    assert ticket.draft()["final"]["recipient"] == "+12025550199"
    assert "photo.jpg" in ticket.review().text
