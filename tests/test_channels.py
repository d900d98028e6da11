"""A channel that is held, changed, renamed or retired."""

import pytest

from approvals.delivery.models import Channel
from supportdesk.core.lib.errors import Conflict
from tests.support.cast import command, work
from tests.support.receivers import DROP

QUOTA = "550 5.4.5 Daily user sending limit exceeded."


def url_of(name="email"):
    return f"/admin/channels/{Channel.objects.get(name=name).pk}/"


def press(desk, button, name="email"):
    return desk.admin.open("/admin/channels/").submit(f"{url_of(name)}{button}/")


def states(desk):
    return [desk.delivery(f"T-{n}")["state"] for n in range(3)]


@pytest.fixture
def held(acme, smtp):
    """The server has refused the account for one reply, and two more were approved since."""
    smtp.faults["DATA"] = [QUOTA]
    for number in range(3):
        acme.approved(ticket=f"T-{number}")
        work()
    assert smtp.mails == []
    return acme


@pytest.mark.parametrize(
    "mend",
    [
        lambda desk: press(desk, "resume"),
        lambda desk: press(desk, "test"),
        lambda desk: desk.admin.open(url_of()).save(),
        lambda desk: command("channel resume email --tenant acme"),
    ],
    ids=["resume", "test", "save", "command"],
)
def test_a_refusal_of_the_account_holds_the_channel_until_it_is_mended(held, mend):
    assert "Daily user sending limit" in held.admin.open("/admin/").text
    assert "Held" in held.admin.open("/admin/channels/").text
    assert "failed" not in states(held)
    mend(held)
    work()
    assert states(held) == ["sent"] * 3
    assert "sending limit" not in held.admin.open("/admin/").text


def test_a_held_channel_tries_one_reply_now_and_then(held, smtp):
    smtp.faults["DATA"] = [QUOTA, QUOTA]
    work(minutes=16)
    assert smtp.faults["DATA"] == [QUOTA]
    smtp.faults.clear()
    for minutes in (40, 41):
        work(minutes=minutes)
    assert states(held) == ["sent"] * 3


def test_a_full_mailbox_is_about_the_reply_and_not_the_account(acme, smtp):
    smtp.faults["RCPT"] = ["552 5.2.2 Mailbox over quota"]
    acme.approved()
    work()
    assert acme.delivery()["state"] == "failed"
    assert "Held" not in acme.admin.open("/admin/channels/").text


def test_a_wrong_header_token_holds_a_webhook_and_says_what_to_check(acme, hook):
    acme.channel("chat", hook.url)
    hook.answers.append((403, b"Authorization data is wrong!", {}))
    acme.approved(channel="chat")
    work()
    assert "header token" in acme.admin.open("/admin/channels/").text
    command("channel set chat --tenant acme --header-token right")
    work()
    assert acme.delivery()["state"] == "sent"


def test_a_kept_connection_that_the_server_closed_costs_no_attempt(acme, smtp):
    acme.approved(ticket="T-0")
    work()
    smtp.faults["MAIL"] = [DROP]
    acme.approved()
    work()
    assert (acme.delivery()["state"], acme.delivery()["attempts"], len(smtp.mails)) == ("sent", 1, 2)


@pytest.mark.parametrize(
    ("answer", "told"),
    [((200, {"outcome": "sent"}, {}), "was accepted"), ((200, {}, {}), "will end as unknown"), (DROP, "is unknown")],
)
def test_a_test_claims_only_what_happened(acme, hook, answer, told):
    acme.channel("chat", hook.url)
    hook.answers.append(answer)
    assert told in press(acme, "test", "chat").text


def test_tls_to_a_plain_port_says_what_to_check(acme, smtp):
    acme.channel("wrong", smtp.url.replace("smtp:", "smtps:"))
    page = press(acme, "test", "wrong")
    assert "STARTTLS" in page.text
    assert "WRONG_VERSION_NUMBER" not in page.text


def test_a_password_may_hold_any_sign(acme):
    command("channel add one smtp://bob:p@ss#1/?@mail.example.com --tenant acme --from help@acme.example")
    form = acme.person("admin", operator=True).open("/admin/channels/add/")
    form.save(name="two", host="mail.example.com", user="bob", password="p@ss#1/?", from_address="help@acme.example")
    for name in ("one", "two"):
        channel = Channel.objects.get(name=name)
        assert channel.credentials().url.startswith("smtp://bob:p%40ss%231%2F%3F@mail.example.com")
        assert "ss#1" not in acme.admin.open(url_of(name)).html


def test_a_renamed_channel_keeps_its_tickets_and_its_waiting_replies(acme, smtp):
    acme.approved(ticket="T-0")
    proposal = acme.drafted(ticket="T-1")
    assert acme.admin.open(url_of()).save(new_name="Shop mail").status == 200
    acme.approve(proposal)
    acme.approved(ticket="T-2", channel="shop mail")
    work()
    assert states(acme) == ["sent"] * 3
    with pytest.raises(Conflict, match="still gets its tickets"):
        acme.channel("email", smtp.url)


def test_a_retired_channel_sends_nothing_and_its_replies_wait_for_another(acme, smtp, hook):
    acme.approved()
    assert acme.admin.open(f"{url_of()}retire/").submit().status == 200
    work()
    assert "no transport" in acme.delivery_page(acme.lead).text
    acme.channel("email", smtp.url)
    work()
    assert len(smtp.mails) == 1


def test_a_channel_changes_to_another_transport(acme, hook, smtp):
    page = acme.person("admin", operator=True).open(url_of()).save(url=hook.url)
    assert "whsec_" in page.html
    acme.approved()
    work()
    assert (len(hook.requests), smtp.mails) == (1, [])
