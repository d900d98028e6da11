"""Mail put into a real IMAP server, and tickets as helpdesks really send them."""

from email.message import EmailMessage
from email.utils import make_msgid

import pytest

from tests.support.installation import until


def mail_from(ticket, body=None, subtype="plain", **headers):
    mail = EmailMessage()
    usual = {"From": f"Dana Müller <{ticket.email}>", "To": "help@acme.example", "Subject": "A late parcel"}
    usual |= {"Date": "Mon, 04 Jan 2021 09:12:00 +0100", "Message_ID": make_msgid(domain="example.com")}
    for name, value in (usual | headers).items():
        if value:
            mail[name.replace("_", "-")] = value
    mail.set_content(f"Where is {ticket.order}?" if body is None else body, subtype)
    return mail


def report_on(ours, *, sender, action, returning):
    """A delivery status notification (RFC 3464), which names our mail only in what it returns."""
    head = "".join(f"{name}: {ours[name]}\n" for name in ("From", "To", "Message-ID"))
    text = f"""From: {sender}
Subject: Delivery Status Notification
Message-ID: {make_msgid(domain="example.com")}
Content-Type: multipart/report; report-type=delivery-status; boundary=b

--b
Content-Type: text/plain

This is the mail system.
--b
Content-Type: message/delivery-status

Reporting-MTA: dns; mx.example.com

Final-Recipient: rfc822; {ours["To"]}
Action: {action}
--b
Content-Type: {returning}

{head}
--b--
"""
    return text.encode()


@pytest.fixture
def arrives(rig, acme):
    """Returns the snapshot of each mail's ticket."""

    def arrive(*mails):
        seen = {each["id"] for each in rig.n8n.executions(workflowId=acme.workflows["email"])}
        rig.inbox.receive(*mails)
        return until(lambda: len(found := stored(seen)) == len(mails) and found)

    def stored(seen):
        rig.inbox.nudge()
        new = [each for each in rig.n8n.executions(workflowId=acme.workflows["email"]) if each["id"] not in seen]
        rig.settle()
        results = [rig.n8n.result(each) for each in new]
        assert not any(result.get("error") for result in results), [result.get("error") for result in results]
        runs = [run for result in results for run in result["runData"]["Store the ticket"]]
        return [acme.api("GET", f"/tickets/{run['data']['main'][0][0]['json']['ticketId']}") for run in runs]

    return arrive


@pytest.fixture
def answered(rig, arrives, ticket):
    """A ticket that came by mail, and our reply as its customer got it."""
    ticket.id = arrives(mail_from(ticket))[0]["ticketId"]
    ticket.approve()
    ticket.delivered()
    return rig.mails_to(ticket.email)[0]


def test_10_a_mail_becomes_a_ticket_and_gets_one_draft(rig, arrives, ticket):
    mail = mail_from(
        ticket, f"<style>p {{}}</style><p>Where is <b>{ticket.order}</b>?</p>", "html", Cc="cc@example.com"
    )
    mail.add_attachment(b"%PDF", "application", "pdf", filename="invoice.pdf")
    [snapshot] = arrives(mail)
    ticket.id, [message] = snapshot["ticketId"], snapshot["messages"]
    assert snapshot["customer"].items() >= {"email": ticket.email, "name": "Dana Müller"}.items()
    assert message["body"] == f"Where is {ticket.order}?"
    assert message["sentAt"] == "2021-01-04T08:12:00Z"
    assert len(rig.model.runs) == 1
    assert ticket.draft()["body"] == f"We are looking into {ticket.order}."
    assert all(shown in ticket.review().text for shown in ("invoice.pdf", "cc@example.com", message["body"]))


def test_a_reply_finds_its_ticket_through_references_even_from_another_sender(rig, arrives, ticket, answered):
    reply = mail_from(ticket, "Any news?", From="spouse@example.com", Subject="Hm", References=answered["Message-ID"])
    [snapshot] = arrives(reply)
    assert snapshot["ticketId"] == ticket.id
    assert [each["from"] for each in snapshot["messages"] if each["unanswered"]] == ["spouse@example.com"]
    assert ticket.draft()["final"]["recipient"] == ticket.email
    assert "spouse@example.com" in ticket.review().text
    assert "other than the customer" in rig.model.runs[-1].latest


def test_an_out_of_office_is_recorded_and_not_answered(rig, arrives, ticket, answered):
    [snapshot] = arrives(mail_from(ticket, "Away.", In_Reply_To=answered["Message-ID"], Auto_Submitted="auto-replied"))
    assert snapshot["ticketId"] == ticket.id
    assert snapshot["status"] == "sent"
    assert [each["author"] for each in snapshot["messages"] if each["body"] == "Away."] == ["auto"]
    assert len(rig.model.runs) == 1


@pytest.mark.parametrize(
    "sender, action, returning, state",
    [
        ("MAILER-DAEMON@mx.example.com", "failed", "message/rfc822", "bounced"),
        ("bounces@mx.example.com", "failed", "text/rfc822-headers", "bounced"),
        ("MAILER-DAEMON@mx.example.com", "delayed", "text/rfc822-headers", "sent"),
    ],
)
def test_a_bounce_is_reported_and_a_delay_is_not(rig, arrives, ticket, answered, sender, action, returning, state):
    [snapshot] = arrives(report_on(answered, sender=sender, action=action, returning=returning))
    assert snapshot["ticketId"] == ticket.id
    assert ticket.deliveries()[0]["state"] == state
    assert len(rig.model.runs) == 1


def test_no_mail_is_lost_to_its_form(rig, arrives, new_ticket):
    forms = [
        {"Message_ID": "", "Date": ""},
        {"From": ""},
        {"body": "", "Subject": "The subject is all"},
        {"Auto_Submitted": "auto-generated", "Precedence": "bulk"},
        {"body": "A NUL \x00 and " + "x " * 60_000},
    ]
    odd = b"From: not an address\nDate: 1 Jan 0001 00:00 +0000\nMessage-ID: no brackets here\nCc: a:;\n\n\xff Help"
    snapshots = arrives(*(mail_from(new_ticket(), **form) for form in forms), odd)
    assert [each["status"] for each in snapshots] == ["drafted"] * 6
    assert len({each["ticketId"] for each in snapshots}) == len(rig.model.runs) == 6


def test_a_forms_visitor_is_the_customer_and_a_stub_gives_way_to_the_html(arrives, ticket):
    mail = mail_from(ticket, "View this in HTML", From="noreply@acme.example", Reply_To=ticket.email)
    mail.add_alternative("<p>The real question</p>", "html")
    [snapshot] = arrives(mail)
    assert snapshot["customer"]["email"] == ticket.email
    assert [(each["from"], each["body"]) for each in snapshot["messages"]] == [
        ("noreply@acme.example", "The real question")
    ]


def test_an_answer_through_the_customers_own_helpdesk_is_theirs(arrives, ticket, answered):
    [snapshot] = arrives(mail_from(ticket, In_Reply_To=answered["Message-ID"], Auto_Submitted="auto-generated"))
    assert snapshot["ticketId"] == ticket.id
    assert snapshot["status"] == "drafted"


def test_a_mail_that_could_not_be_stored_is_stored_by_retrying_its_execution(rig, acme, ticket):
    def failed():
        rig.inbox.nudge()
        return rig.n8n.executions(workflowId=acme.workflows["email"], status=["error"])

    rig.n8n.change_credential(acme.bearer, token="sd_mistyped")
    try:
        rig.inbox.receive(mail_from(ticket))
        [execution] = until(failed, 180)
    finally:
        rig.n8n.change_credential(acme.bearer, token=acme.token)
    assert "401 invalid_token POST /tickets" in acme.admin.open("/admin/connect/").text
    rig.n8n.rest("POST", f"/executions/{execution['id']}/retry", {})
    rig.settle()
    [outcome] = acme.outcomes("draft")
    ticket.id = outcome["ticketId"]
    assert ticket.draft()["body"] == f"We are looking into {ticket.order}."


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
