import email
import email.policy

import pytest
import trustme
from aiosmtpd.smtp import AuthResult
from hypothesis import given
from hypothesis import strategies as st

from approvals.delivery.actions.channels import save_channel
from approvals.delivery.transports import Reply
from approvals.delivery.transports.mail import compose
from supportdesk.core.lib.text import one_line, unix_line_ends
from supportdesk.ops.embedded import free_port
from tests.support.cast import work
from tests.support.receivers import DROP, STALL, MailServer, certificate, text_of


def test_a_reply_is_threaded_onto_the_customers_mail(acme, smtp):
    acme.approved(".\nGrüße 👋\n.", message={"emailMessageId": "<a1@example.org>", "references": ["a0@example.org"]})
    work()
    [mail] = smtp.mails
    assert mail["In-Reply-To"] == "<a1@example.org>"
    assert mail["References"] == "<a0@example.org> <a1@example.org>"
    assert mail["From"] == "Acme Support <help@acme.example>"
    assert mail["Subject"] == "Re: Charged twice"
    assert smtp.texts == [".\nGrüße 👋\n."]
    assert smtp.envelopes[0].rcpt_tos == ["dana@example.com"]
    assert mail["Message-ID"] == f"<{acme.delivery()['deliveryId']}@acme.example>"


PIECES = st.text(st.characters(codec="utf-8", exclude_characters="\x00"), max_size=30) | st.sampled_from(
    ["\n", " ", ".", "=", "\t", "x" * 75, "=?utf-8?q?a?=", "\nBcc: a@b.c", "From "]
)


@given(st.lists(PIECES, min_size=1).map("".join), st.lists(PIECES, max_size=6).map("".join))
def test_any_text_arrives_to_the_letter(body, subject):
    body, subject = unix_line_ends(body), one_line(f"Re: {subject}", 1000)
    wire = compose(Reply("d", "t", "email", "a@b.example", subject, body, "", "<d@x>"), "Åse <c@d.example>")
    mail = email.message_from_bytes(wire, policy=email.policy.default)
    assert text_of(mail) == body
    assert mail["Subject"] == subject
    assert mail["Bcc"] is None
    assert wire.isascii()
    assert wire.endswith(b"\r\n")
    assert max(map(len, wire.split(b"\r\n"))) <= 998


@pytest.mark.parametrize(
    ("address", "utf8", "envelope"),
    [
        ("dana@faß.example", False, "dana@xn--fa-hia.example"),
        ("jörg@example.com", True, "jörg@example.com"),
        ("jörg@example.com", False, None),
    ],
)
def test_international_addresses(acme, address, utf8, envelope):
    with MailServer(enable_SMTPUTF8=utf8) as server:
        acme.channel("intl", server.url)
        acme.approved(channel="intl", customer={"email": address})
        work()
    assert [each.rcpt_tos for each in server.envelopes] == ([[envelope]] if envelope else [])
    assert acme.delivery()["state"] == ("sent" if envelope else "failed")


@pytest.mark.parametrize(
    ("step", "fault", "state"),
    [(step, "451 Try later", "queued") for step in ("MAIL", "RCPT", "DATA")]
    + [(step, "550 No", "failed") for step in ("MAIL", "RCPT", "DATA")]
    + [(step, fault, "queued") for step in ("MAIL", "RCPT") for fault in (DROP, STALL)]
    + [("DATA", fault, "unknown") for fault in (DROP, STALL, "what?")],
)
def test_only_a_certain_refusal_is_retried(acme, smtp, step, fault, state):
    save_channel(actor=acme.operator, name="email", new=False, timeout=1)
    smtp.faults[step] = [fault]
    acme.approved()
    work()
    first = acme.delivery()
    for hours in (1, 2, 3):
        work(hours=hours)
    assert first["state"] == state
    assert acme.delivery()["state"] == ("sent" if state == "queued" else state)
    assert [mail["Message-ID"] for mail in smtp.mails] == ([] if state == "failed" else [first["emailMessageId"]])


def test_a_server_that_stays_down_ends_in_failed(acme, settings):
    settings.RETRY_SECONDS = [10, 100]
    acme.channel("down", f"smtp://127.0.0.1:{free_port()}")
    acme.approved(channel="down")
    seen = []
    for seconds in (0, 5, 15, 50, 150):
        work(seconds=seconds)
        seen.append((acme.delivery()["state"], acme.delivery()["attempts"]))
    assert seen == [("queued", 1), ("queued", 1), ("queued", 2), ("queued", 2), ("failed", 3)]


@pytest.mark.parametrize("scheme", ["smtp", "smtps"])
@pytest.mark.parametrize("problem", [None, "another authority", "another name", "wrong password"])
def test_tls_and_auth(acme, trusted, scheme, problem):
    def authenticator(server, session, envelope, mechanism, login):
        return AuthResult(
            success=(login.login, login.password) == (b"me@acme.example", "pä:ss".encode()), handled=False
        )

    authority = trustme.CA() if problem == "another authority" else trusted
    context = certificate(authority, "other.example" if problem == "another name" else "127.0.0.1")
    tls = {"tls_context": context, "require_starttls": True} if scheme == "smtp" else {"ssl_context": context}
    only = {"auth_exclude_mechanism": ["PLAIN" if scheme == "smtp" else "LOGIN"], "auth_require_tls": scheme == "smtp"}
    with MailServer(authenticator=authenticator, **tls, **only) as server:
        password = "no" if problem == "wrong password" else "p%C3%A4%3Ass"
        acme.channel("secure", f"{scheme}://me%40acme.example:{password}@127.0.0.1:{server.controller.port}")
        acme.approved(channel="secure")
        work()
    state = {None: "sent", "wrong password": "queued"}.get(problem, "failed")
    assert (acme.delivery()["state"], len(server.mails)) == (state, 0 if problem else 1)


def test_mail_is_never_sent_in_the_clear_beyond_loopback(acme, smtp, monkeypatch):
    monkeypatch.setattr("ipaddress.IPv4Address.is_loopback", False)
    acme.approved()
    work()
    assert smtp.mails == []
    assert "STARTTLS" in acme.delivery()["detail"]


@pytest.mark.parametrize(
    ("sender", "report", "state"),
    [
        ("MAILER-DAEMON", "No such user", "bounced"),
        ("mta-7", "Action: failed", "bounced"),
        ("postmaster", "Action: delayed", "sent"),
    ],
)
def test_a_bounce_that_comes_as_ordinary_mail(acme, smtp, sender, report, state):
    acme.approve(acme.drafted(), then="close")
    work()
    mail = {"body": f"{report}\n\nMessage-ID: {smtp.mails[0]['Message-ID']}", "emailMessageId": "<dsn@mx.example>"}
    snapshot = acme.api.post("/tickets", {"customer": {"email": f"{sender}@mx.example"}, "message": mail}).json()
    assert snapshot["ticketId"] == "T-42"
    assert snapshot["messages"][-1]["author"] == "auto"
    assert acme.delivery()["state"] == state
    assert ("came-back" in acme.queues_of()) == (state == "bounced")
