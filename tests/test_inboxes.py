"""Reading mail from a real Dovecot, and sending through it."""

import pytest
import trustme

from supportdesk.core.lib.errors import Refusal
from supportdesk.core.lib.network import tls
from supportdesk.mail.actions import polling
from supportdesk.mail.imap import Mailbox, Trouble
from supportdesk.mail.models import Inbox
from tests.support.cast import Desk, at_once, command, everything_stored, later, work
from tests.support.dovecot import CLIENT, PASSWORD, Dovecot
from tests.support.mails import PHOTO, mail
from tickets.models import Message, Ticket


@pytest.fixture(scope="module")
def dovecot():
    with Dovecot(trustme.CA()) as server:
        yield server


@pytest.fixture
def box(dovecot, trusted, tmp_path):
    dovecot.authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    tls.cache_clear()
    mailbox = dovecot.new_mailbox()
    dovecot.oauth.user = mailbox.user
    dovecot.oauth.grants.clear()
    dovecot.relay.mails.clear()
    return mailbox


def add(box, *options, url="", name="help"):
    command(f"inbox add {name}", url or box.url, "--tenant", "acme", *options)


def read(**delay):
    now = later(**delay or {"hours": 1})
    for pk in polling.due_inboxes(now).values_list("pk", flat=True):
        polling.read_inbox(inbox_pk=pk, now=now)


def said():
    return list(Message.objects.order_by("pk").values_list("body", flat=True))


def oauth_options(dovecot, **more):
    given = {"token_url": dovecot.oauth.url, **CLIENT, **more}
    return [f"--oauth-{name.replace('_', '-')}={value}" for name, value in given.items()]


@pytest.mark.parametrize("scheme", ["imap", "imaps"])
def test_mail_becomes_tickets_whatever_is_marked_as_read(acme, events, dovecot, box, scheme):
    add(box, "--team", "billing", url=box.url_for(scheme))
    read()
    box.receive(mail("One", Subject="One", files={"lid.png": ("image/png", PHOTO)}))
    box.receive(mail("Two", Subject="Two"), is_read=True)
    read()
    assert ", TLS" in dovecot.logins[-1]
    read()
    work()
    assert said() == ["One", "Two"]
    assert [each["data"]["cause"] for each in events.events("ticket.needs_draft")] == ["inbox", "inbox"]
    assert {ticket.team.name for ticket in Ticket.objects.all()} == {"billing"}
    assert box.count("UNSEEN") == 1


def test_of_earlier_mail_only_what_is_unread_and_recent_is_taken(acme, box):
    box.receive(mail("Old"), at=later(days=-30))
    box.receive(mail("Dealt with"), at=later(days=-1), is_read=True)
    box.receive(mail("Waiting"), at=later(days=-1))
    add(box)
    read()
    assert said() == ["Waiting"]


def test_a_changed_uidvalidity_loses_and_doubles_nothing(acme, box):
    add(box)
    box.receive(mail("One"), mail("Two", Message_ID=""))
    read()
    before = Inbox.objects.get().uid_validity
    box.receive(mail("Three"), is_read=True)
    box.number_anew()
    read()
    assert Inbox.objects.get().uid_validity != before
    assert said() == ["One", "Two", "Three"]


def test_a_worker_that_dies_at_a_mail_loses_nothing(acme, box, monkeypatch):
    def dies_after_storing(*arguments, store=polling._store, **options):
        store(*arguments, **options)
        raise KeyboardInterrupt

    add(box)
    box.receive(mail("One"), mail("Two"))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(polling, "_store", dies_after_storing)
        read()
    assert said() == []
    read()
    assert said() == ["One", "Two"]


def test_several_workers_take_each_mail_once(transactional_db, box):
    Desk("acme")
    add(box)
    box.receive(*(mail(str(n), Subject=str(n), Message_ID="") for n in range(12)))
    at_once(read, read, read)
    read()
    assert said() == [str(n) for n in range(12)]


def test_what_cannot_be_parsed_is_shown_and_stops_nothing(acme, box):
    add(box)
    box.receive(b"\xff\xfe no mail at all", mail("After it"))
    read()
    assert said()[1:] == ["After it"]
    assert "A mail that couldn't be read" in acme.lead.open("/admin/queues/came-back/").text


def test_a_mail_that_the_server_withholds_holds_up_no_other(acme, box, monkeypatch):
    def withholds_the_first(self, listed, file, download=Mailbox.download):
        if listed.uid == 1:
            raise Trouble("The server refused to fetch.")
        return download(self, listed, file)

    add(box)
    box.receive(mail("One"), mail("Two"))
    with monkeypatch.context() as patch:
        patch.setattr(Mailbox, "download", withholds_the_first)
        read()
    assert said() == ["Two"]
    assert "refused to fetch" in acme.admin.open("/admin/inboxes/").text
    read()
    assert said() == ["Two", "One"]


def test_an_erased_mail_does_not_come_back_when_the_mailbox_is_numbered_anew(acme, box):
    add(box)
    box.receive(mail("First"), mail("Second"), mail("Third", Message_ID=""))
    read()
    command("erase --tenant acme --customer zed@z.example --yes")
    box.number_anew()
    read()
    assert "zed@z.example" not in str(everything_stored())


def test_two_brands_answer_from_their_own_addresses(acme, smtp, dovecot, box):
    other = dovecot.new_mailbox()
    acme.channel("outlet", smtp.url, from_address="care@outlet.example")
    add(box)
    add(other, "--channel", "outlet", name="outlet")
    box.receive(mail())
    other.receive(mail(To="care@outlet.example"))
    read()
    for ticket in Ticket.objects.all():
        acme.approve(acme.propose(ticket=ticket.external_id))
    work()
    assert {each.mail_from for each in smtp.envelopes} == {"help@acme.example", "care@outlet.example"}


def test_an_admin_sets_one_up_tests_it_and_is_told_when_it_is_down(acme, dovecot, box):
    admin = acme.person("admin", operator=True)
    server = {"host": "127.0.0.1", "port": dovecot.ports["imaps"], "security": "tls", "user": box.user}
    page = admin.open("/admin/inboxes/add/").save(name="Help", password="wrong", **server)
    url = f"/admin/inboxes/{Inbox.objects.get().pk}/"
    assert "Check the user and the password" in page.submit(f"{url}test/").text
    read()
    assert "Down" in admin.open("/admin/inboxes/").text
    assert "refused the login" in admin.open("/admin/").text
    form = admin.open(url)
    assert "wrong" not in form.html
    assert "The login works" in form.save(password=PASSWORD).submit(f"{url}test/").text
    box.receive(mail("One"))
    read(seconds=1)
    assert said() == ["One"]
    assert "refused the login" not in admin.open("/admin/").text
    assert PASSWORD not in str(everything_stored())


def test_only_an_operator_points_an_inbox_at_a_private_address(acme):
    page = acme.admin.open("/admin/inboxes/add/").save(name="help", host="127.0.0.1", user="help", password="x")
    assert "private" in page.text
    assert not Inbox.objects.exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda url: url.replace("imap:", "imaps:"), "STARTTLS"),
        (lambda url: f"{url}/Nowhere", "The folder Nowhere can't be opened"),
    ],
)
def test_an_error_says_what_to_check(acme, box, change, cause):
    add(box, url=change(box.url))
    with pytest.raises(Refusal, match=cause):
        command("inbox test help --tenant acme")


def test_an_inbox_logs_in_by_oauth_and_keeps_the_newest_refresh_token(acme, dovecot, box):
    add(box, *oauth_options(dovecot, refresh_token=dovecot.oauth.refresh_token), url=box.url_for("imaps", ""))
    box.receive(mail("One"))
    read()
    read()
    assert "XOAUTH2" in dovecot.logins[-1]
    dovecot.oauth.owners.clear()
    box.receive(mail("Two"))
    read()
    read()
    assert said() == ["One", "Two"]
    assert dovecot.oauth.grants == ["refresh_token"] * 2


@pytest.mark.parametrize("method", ["PLAIN", "XOAUTH2"])
def test_replies_go_out_over_starttls_on_one_login(acme, dovecot, box, method):
    options = oauth_options(dovecot) if method == "XOAUTH2" else []
    command("channel add real", box.url_for("smtp", "" if options else PASSWORD), "--tenant", "acme", *options)
    for number in range(3):
        acme.approved(ticket=f"T-{number}", channel="real")
        work()
    assert len(dovecot.relay.mails) == 3
    [login] = [each for each in dovecot.logins if box.user in each]
    assert f"method={method}" in login
    assert ", TLS" in login


def test_a_refused_oauth_client_holds_the_channel(acme, dovecot, box):
    options = oauth_options(dovecot, client_secret="expired")
    command("channel add real", box.url_for("smtp", ""), "--tenant", "acme", *options)
    acme.approved(channel="real")
    work()
    assert acme.delivery()["state"] == "queued"
    assert "invalid_client" in acme.admin.open("/admin/channels/").text
    command("channel set real --tenant acme --oauth-client-secret", CLIENT["client_secret"])
    work()
    assert acme.delivery()["state"] == "sent"
