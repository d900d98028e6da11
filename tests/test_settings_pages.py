"""A tenant's admin needs no shell."""

import re
import socket

import pytest

from supportdesk.core.lib import network
from supportdesk.core.tenants.actions.people import setup_link
from supportdesk.core.tenants.models import User
from tests.support.cast import PASSWORD, Api, Person, command, everything_stored, work
from tickets.models import Policy


def secret_of(page):
    return re.search(r'id="secret" class="mono" value="([^"]+)"', page.html)[1]


def test_the_first_admin_link_works_once(db):
    link, visitor = setup_link(), Person()
    assert visitor.open(link[:-3] + "/").status == 404
    form = visitor.open(link)
    account = {"tenant_name": "Acme Ltd", "email": "Boss@Acme.example"}
    assert "open the one-time link" in Person().open("/admin/").text
    assert "passwords differ" in form.submit(**account, password=PASSWORD, again="a slip of the hand").text
    assert "too common" in form.submit(**account, password="password123", again="password123").text
    assert "Get set up" in form.submit(**account, password=PASSWORD, again=PASSWORD).text
    assert User.objects.get(email="boss@acme.example").is_superuser
    assert Person().open(link).status == 404
    assert setup_link() is None
    assert "one-time link" not in Person().open("/admin/").text
    assert visitor.post("/admin/tenants/add/", name="Globex", slug="globex").url == "/admin/t/globex/"


def test_a_token_is_shown_once_and_can_be_revoked(acme):
    token = secret_of(acme.admin.post("/admin/tokens/add/", name="Mine", scopes=["draft"]))
    listing = acme.admin.open("/admin/tokens/")
    assert token not in listing.html
    assert token not in str(everything_stored())
    assert Api(token).get("/deliveries").status_code == 200
    acme.admin.post(re.search(r'href="([^"]+/revoke/)"', listing.html)[1])
    assert Api(token).get("/deliveries").status_code == 401


def test_an_invitation_makes_an_account_once(acme):
    acme.says(team="billing")
    link = secret_of(
        acme.admin.post("/admin/people/add/", email="New@acme.example", role="reviewer", teams=["billing"])
    )
    assert "Today" in Person().open(link).submit(name="Nia", password=PASSWORD, again=PASSWORD).text
    assert Person().open(link).status == 404
    assert re.search("new@acme.example ?Nia ?Reviewer ?billing", acme.admin.open("/admin/people/").text)


def test_an_invitation_gives_no_way_into_an_existing_account(acme, globex):
    link = secret_of(acme.admin.post("/admin/people/add/", email=globex.lead.email, role="reviewer"))
    assert Person().open(link).url.startswith("/admin/login/")
    assert "Log in as" in acme.admin.open(link).submit(password="another password", again="another password").text
    assert "Today" in globex.lead.open(link).submit().text
    assert User.objects.get(email=globex.lead.email).check_password(PASSWORD)


@pytest.mark.parametrize("change", ["user remove", "user add --role lead"])
def test_an_invitation_ends_when_whoever_gave_it_is_no_admin(acme, change):
    link = secret_of(acme.admin.post("/admin/people/add/", email="friend@example.com", role="admin"))
    assert re.search("friend@example.com.*admin@acme.example", acme.admin.open("/admin/invitations/").text)
    command(f"{change} --tenant acme", acme.admin.email)
    assert Person().open(link).status == 404


def test_a_removed_member_has_no_ticket_open_and_none_waits_for_them(acme):
    acme.drafted()
    acme.ticket_page(acme.reviewer).save(do="triage", assignee=acme.reviewer.user.pk)
    acme.reviewer.post("/admin/queues/review/start/")
    assert "has it open" in acme.lead.open("/admin/queues/review/").text
    command("user remove --tenant acme", acme.reviewer.email)
    assert "reviewer@" not in acme.lead.open("/admin/queues/review/").text


def test_a_revoked_token_has_ended_and_its_history_is_in_the_readers_time(acme):
    acme.admin.client.cookies["zone"] = "Asia/Tokyo"
    command("token add brief --tenant acme --days 3")
    command("token revoke brief --tenant acme")
    listing = acme.admin.open("/admin/tokens/")
    assert "Ended" in listing.text
    assert "Ends" not in listing.text
    history = acme.admin.open(re.search(r'href="([^"]+/history/)"', listing.html)[1]).text
    assert "JST" in history
    assert "+00:00" not in history


def test_every_revision_of_a_policy_can_be_reached(acme):
    for number in range(51):
        acme.api.call("PUT", "/policies/default", {"instruction": f"Rule {number}."})
    url = f"/admin/policies/{Policy.objects.last().pk}/"
    assert "?p=2" in acme.lead.open(url).html
    assert "Rule 0." in acme.lead.open(f"{url}?p=2").text


def test_the_last_admin_stays(acme):
    member = f"/admin/people/{acme.admin.user.memberships.get().pk}/"
    assert [acme.admin.post(member, role="lead").status, acme.admin.post(f"{member}remove/").status] == [409, 409]


def test_settings_are_saved_with_their_history(acme):
    values = {"name": "Acme", "hold_seconds": 30, "approval_ttl_hours": 2, "second_reviewer": "always"}
    acme.admin.post(
        "/admin/settings/",
        **values,
        max_proposal_chars=5,
        reply_target_minutes=60,
        time_zone="Europe/Berlin",
        domains="a.example\r\n\r\nB.example",
    )
    assert re.search(
        r"admin@acme.example.*Your domains: a.example, b.example", acme.admin.open("/admin/settings/history/").text
    )
    acme.says()
    assert acme.try_proposing("Sixsix").status_code == 422


def test_a_person_changes_their_own_password(acme):
    new = dict.fromkeys(["password1", "password2"], "another good one")
    assert "successfully changed" in acme.drafter.post("/admin/password/", oldpassword=PASSWORD, **new).text
    assert "Today" in Person().post("/admin/login/", login=acme.drafter.email, password="another good one").text


@pytest.fixture
def resolver(monkeypatch):
    """Every name resolves to `resolver.address`, and nothing may connect."""

    def getaddrinfo(host, port, **options):
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (getaddrinfo.address, port))]

    monkeypatch.setattr(network.socket, "getaddrinfo", getaddrinfo)
    monkeypatch.setattr(network.socket, "create_connection", lambda *a: pytest.fail("It connected."))
    return getaddrinfo


CHANNEL = {"name": "chat", "from_address": "a@acme.example", "receipt_seconds": 60, "dedupe_seconds": 0}


@pytest.mark.parametrize("scheme", ["https", "smtp"])
@pytest.mark.parametrize(
    "address", ["127.0.0.1", "10.0.0.8", "169.254.0.9", "100.64.0.1", "::1", "::ffff:10.0.0.8", "64:ff9b::a00:8"]
)
def test_a_private_destination_needs_an_operator(acme, resolver, scheme, address):
    resolver.address = address
    page = acme.admin.post("/admin/channels/add/", url=f"{scheme}://n8n.example", **CHANNEL)
    assert page.status == 403
    assert "only an operator" in page.text
    assert (
        acme.person("admin", "boss", operator=True)
        .post("/admin/channels/add/", url=f"{scheme}://n8n.example", **CHANNEL)
        .status
        == 200
    )


@pytest.mark.parametrize("scheme", ["https", "smtp"])
def test_a_name_that_turns_private_later_is_not_called(acme, resolver, scheme):
    resolver.address = "93.184.216.34"
    acme.admin.post("/admin/channels/add/", url=f"{scheme}://n8n.example", **CHANNEL)
    resolver.address = "10.0.0.8"
    acme.approved(channel="chat")
    work()
    assert acme.delivery()["state"] == "failed"
    assert "private" in acme.delivery()["detail"]


def test_stored_secrets_are_encrypted_and_never_shown_again(acme, hook):
    boss = acme.person("admin", "boss", operator=True)
    page = boss.post("/admin/channels/add/", url=f"{hook.url}/hidden-path", header_token="hidden-token", **CHANNEL)
    channel = re.search(r'href="(/admin/t/acme/channels/\d+/)">chat', boss.open("/admin/channels/").html)[1]
    seen = str(everything_stored()) + "".join(boss.open(url).html for url in (channel, f"{channel}history/"))
    assert not any(secret in seen for secret in ("hidden-path", "hidden-token", secret_of(page)))
    boss.post(channel, signature="Bye", receipt_seconds=60, dedupe_seconds=0)
    assert "was accepted" in boss.post(f"{channel}test/").text
    assert hook.requests[0].path == "/hook/hidden-path"
    assert hook.requests[0].headers["X-Supportdesk-Token"] == "hidden-token"


def test_a_test_mail_goes_to_the_admin(acme, smtp):
    test = re.search(r'formaction="([^"]+/test/)"', acme.admin.open("/admin/channels/").html)[1]
    smtp.faults["RCPT"] = ["550 Relaying denied"]
    assert "550 Relaying denied" in acme.admin.post(test).text
    acme.admin.post(test)
    assert [mail["To"] for mail in smtp.mails] == [acme.admin.email]
