"""Logging in: lock-out, resets, invitations, second factors and single sign-on."""

import re
import time
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
import requests
from allauth.mfa.totp.internal.auth import format_hotp_value, hotp_value
from django.core.cache import cache
from django.utils import timezone
from oidc_provider_mock import run_server_in_thread

from supportdesk.core.lib.errors import Refusal
from supportdesk.core.tenants.actions.invitations import invite
from supportdesk.core.tenants.actions.people import add_member
from supportdesk.core.tenants.models import Invitation, User
from supportdesk.ops.embedded import free_port
from tests.support.cast import PASSWORD, Person, at_once, command, everything_stored
from tests.support.installation import until

NEW = "another good one"


def log_in(email, password=PASSWORD, visitor=None):
    return (visitor or Person()).open("/admin/login/").submit(login=email, password=password)


def is_in(page):
    return 'class="sidebar"' in page.html


def code_of(key, step=0):
    return format_hotp_value(hotp_value(key, int(time.time()) // 30 + step))


def with_app(email, visitor=None):
    """Sets up an authenticator app. Returns its key and the recovery codes."""
    form = log_in(email, visitor=visitor).person.open("/admin/two-factor/app/activate/")
    key = re.search(r'id="key">(\w+)', form.html)[1]
    return key, re.findall(r"<li>(\d{8})</li>", form.submit(code=code_of(key)).html)


@pytest.fixture
def mail(settings, mailoutbox):
    settings.EMAIL_IS_SET_UP = True
    return mailoutbox


def link_in(mail):
    until(lambda: mail)
    return re.search(r"http\S+", mail[-1].body)[0]


def test_ten_wrong_passwords_lock_the_account_and_spare_colleagues(acme):
    email = acme.reviewer.email
    for spelling in [email, email.upper(), f" {email} "] * 3:
        assert "don't match" in log_in(spelling, "wrong").text
    assert is_in(log_in(email))
    log_in(email, "wrong")
    cache.set_many({f"stranger-{n}": 1 for n in range(400)}, 3600)
    assert "locked this account" in log_in(email).text
    assert is_in(log_in(acme.lead.email))
    command("user unlock", email)
    assert is_in(log_in(email))


def test_a_lock_out_ends(acme, monkeypatch):
    for _ in range(10):
        log_in(acme.reviewer.email, "wrong")
    soon = time.time() + 901
    monkeypatch.setattr(time, "time", lambda: soon)
    assert is_in(log_in(acme.reviewer.email))


@pytest.mark.django_db(transaction=True)
def test_guesses_at_once_get_no_more_tries(acme):
    email = acme.reviewer.email
    pages = at_once(*[lambda: log_in(email, "wrong")] * 16)
    assert sum("don't match" in page.text for page in pages) <= 10


def test_a_reset_link_works_once_lifts_a_lock_out_and_ends_other_logins(acme, mail):
    old = acme.reviewer
    for _ in range(10):
        log_in(old.email, "wrong")
    answers = {
        Person().client.post("/admin/password/reset/", {"email": email}, HTTP_HOST="localhost:9")["Location"]
        for email in ("nobody@example.com", old.email.upper())
    }
    assert len(answers) == 1
    assert urlsplit(link_in(mail)).netloc == "127.0.0.1:8000"
    assert len(mail) == 1
    assert "is set" in Person().open(link_in(mail)).submit(password1=NEW, password2=NEW).text
    assert "has been used" in Person().open(link_in(mail)).text
    assert is_in(old.open("/admin/")) is False
    assert is_in(log_in(old.email, NEW)) is True


def test_without_mail_the_reset_page_says_whom_to_ask(db):
    assert "sends no mail" in Person().post("/admin/password/reset/", email="a@example.com").text


def test_an_invitation_is_mailed_and_expires(acme, mail):
    page = acme.admin.post("/admin/people/add/", email="new@acme.example", role="lead")
    assert "was mailed" in page.text
    assert "/join/" not in page.html
    assert mail[0].to == ["new@acme.example"]
    assert "Join acme" in Person().open(link_in(mail)).text
    Invitation.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert Person().open(link_in(mail)).status == 404


def test_an_invitation_that_cannot_be_mailed_can_be_copied(acme, settings):
    settings.EMAIL_IS_SET_UP, settings.EMAIL_HOST, settings.EMAIL_PORT = True, "127.0.0.1", free_port()
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    assert "/admin/join/" in acme.admin.post("/admin/people/add/", email="new@acme.example", role="lead").html
    assert "Check your mail" in Person().post("/admin/password/reset/", email=acme.admin.email).text


def test_an_account_that_an_admin_could_have_made_gains_nothing_elsewhere(acme, globex):
    squatter = Person()
    squatter.open(invite(actor=acme.operator, email="ceo@globex.example", role="drafter")).submit(
        password=PASSWORD, again=PASSWORD
    )
    with_app("ceo@globex.example")
    for line in ("--tenant globex --role admin", "--tenant acme --role admin --operator"):
        with pytest.raises(Refusal, match="copied invitation"):
            command(f"user add ceo@globex.example {line}")
    add_member(actor=globex.operator, email="ceo@globex.example", role="admin", password=NEW)
    assert is_in(squatter.open("/admin/")) is False
    assert is_in(log_in("ceo@globex.example", NEW)) is True


def test_whoever_made_an_account_does_not_follow_it_into_another_tenant(acme, globex):
    squatter = Person()
    squatter.open(invite(actor=acme.operator, email="ceo@globex.example", role="drafter")).submit(
        password=PASSWORD, again=PASSWORD
    )
    form = log_in("ceo@globex.example").person.open(
        invite(actor=globex.operator, email="ceo@globex.example", role="admin")
    )
    assert [is_in(form.submit(password=each, again=each)) for each in ("", PASSWORD, NEW)] == [False, False, True]
    assert not is_in(squatter.open("/admin/"))


def test_an_admin_cannot_become_an_operator_or_change_an_account(acme, globex):
    admin, shared = acme.admin, add_member(actor=acme.operator, email=globex.lead.email, role="lead")
    before = everything_stored()["User"]
    wishes = {"is_superuser": "on", "operator": "on", "password": NEW, "email": "mine@example.com", "role": "admin"}
    for pk in (admin.user.memberships.get().pk, shared.pk):
        admin.post(f"/admin/people/{pk}/", **wishes)
    assert everything_stored()["User"] == before


def test_a_removed_member_is_out_on_the_next_request(acme):
    assert is_in(acme.reviewer.open("/admin/"))
    command("user remove --tenant acme", acme.reviewer.email)
    assert acme.reviewer.open("/admin/").status == 403


def test_a_code_or_a_recovery_code_logs_in_once(acme):
    email = acme.reviewer.email
    key, recovery = with_app(email)
    assert key not in str(everything_stored())
    for code in (code_of(key, 1), recovery[0]):
        asked = log_in(email)
        assert (is_in(asked), is_in(asked.person.open("/admin/")), is_in(asked.submit(code="1"))) == (False,) * 3
        assert is_in(log_in(email).submit(code=code)) is True
        assert is_in(log_in(email).submit(code=code)) is False
    command("user unlock --reset-two-factor", email)
    assert is_in(log_in(email))


def test_codes_cannot_be_guessed_for_long(acme):
    key, _ = with_app(acme.reviewer.email)
    for _ in range(10):
        log_in(acme.reviewer.email).submit(code="000000")
    assert "A new password doesn't lift" in log_in(acme.reviewer.email).submit(code=code_of(key, 1)).text
    assert acme.admin.open("/admin/people/").text.count("Locked") == 1
    command("user unlock", acme.reviewer.email)
    assert "Locked" not in acme.admin.open("/admin/people/").text
    assert is_in(log_in(acme.reviewer.email).submit(code=code_of(key, 1)))


def test_neither_a_reset_nor_an_invitation_skips_the_code(acme, globex, mail):
    with_app(email := acme.reviewer.email)
    (visitor := Person()).post("/admin/password/reset/", email=email)
    visitor.open(link_in(mail)).submit(password1=NEW, password2=NEW)
    invite(actor=globex.operator, email=email, role="lead")
    visitor.post(urlsplit(link_in(mail)).path, password=NEW, again=NEW)
    assert is_in(visitor.open("/admin/")) is False
    assert "Enter your code" in log_in(email, NEW).text


@pytest.mark.django_db(transaction=True)
def test_a_tenant_can_require_a_second_factor(acme, globex):
    add_member(actor=globex.operator, email=(email := acme.reviewer.email), role="reviewer")
    page, earlier = acme.reviewer.open(acme.drafted()), log_in(email).person
    command("tenant set acme require_two_factor=on")
    assert is_in(page.approve()) is False
    assert acme.deliveries() == []
    assert "acme requires it. Go to globex, which doesn't" in log_in(email).text
    assert is_in(earlier.open("/admin/?tenant=globex"))

    with_app(email, current := Person())
    assert is_in(current.open("/admin/"))
    assert "requires it" in current.open("/admin/two-factor/app/deactivate/").submit().text
    assert earlier.open("/admin/two-factor/recovery/").url.startswith("/admin/login/")


def test_typed_text_outlasts_a_login_with_a_code(acme):
    key, _ = with_app(email := acme.reviewer.email)
    page = acme.reviewer.open(acme.drafted())
    acme.reviewer.client.logout()
    login = page.approve(body="My own words")
    asked = acme.reviewer.post("/admin/login/", **login.fields, login=email, password=PASSWORD)
    assert asked.submit(code=code_of(key, 1)).fields["body"] == "My own words"


@pytest.fixture
def provider(settings, monkeypatch):
    """Returns a login as someone of whom a provider on loopback makes these claims."""
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    with run_server_in_thread() as server:
        issuer = f"http://127.0.0.1:{server.server_port}"
        options = {"server_url": issuer, "oauth_pkce_enabled": True}
        app = {"provider_id": "sso", "name": "Okta", "client_id": "desk", "secret": "s", "settings": options}
        settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [app]}}

        def sign_on(email, *, verified=True, visitor=None, query="", action="", **claims):
            visitor = visitor or Person()
            visitor.client.defaults["HTTP_HOST"] = "127.0.0.1:8000"
            claims |= {} if verified is None else {"email_verified": verified}
            requests.put(f"{issuer}/users/7", json={"email": email, "name": "Nia"} | claims)
            there = visitor.client.get(f"/admin/sso/login/{query}")["Location"]
            back = requests.post(there, {"sub": "7", "action": action}, allow_redirects=False).headers["Location"]
            return visitor.open(back)

        sign_on.options = options
        yield sign_on


def test_single_sign_on_takes_only_a_member_whose_email_is_confirmed(acme, provider):
    email = acme.reviewer.email
    assert "Continue with Okta" in Person().open("/admin/login/").text
    assert is_in(provider(email.upper())) is True
    assert is_in(log_in(email)) is True
    assert "didn't confirm" in provider(email, verified=False).text
    assert "has no account" in provider("stranger@example.com").text
    assert "didn't go through" in provider(email, action="deny").text
    assert provider("mine@example.com", visitor=acme.reviewer, query="?process=connect").status == 403
    assert list(User.objects.values_list("email", flat=True)) == [email]


def test_a_provider_that_sends_no_email_verified(acme, provider, settings):
    """As Microsoft Entra."""
    email = acme.reviewer.email
    assert "SUPPORTDESK_OIDC_DOMAINS" in provider(email, verified=None).text
    assert is_in(provider(email, verified=None, xms_edov=True))
    settings.OIDC_DOMAINS = ["acme.example"]
    assert is_in(provider(email, verified=None))
    assert not is_in(provider(email, verified=False))
    assert not is_in(provider(email, verified=None, xms_edov=False))


def test_single_sign_on_still_asks_for_the_code(acme, provider):
    key, _ = with_app(acme.reviewer.email)
    asked = provider(acme.reviewer.email)
    assert is_in(asked) is False
    assert is_in(asked.submit(code=code_of(key, 1))) is True


@pytest.mark.django_db(transaction=True)
def test_an_invited_person_needs_no_password_even_for_a_required_code(acme, provider):
    acme.set(require_two_factor=True)
    invite(actor=acme.operator, email="nia@acme.example", role="lead")
    form = provider("nia@acme.example")
    form.submit(code=code_of(re.search(r'id="key">(\w+)', form.html)[1]))
    assert is_in(form.person.open("/admin/search/"))


def test_single_sign_on_takes_an_account_back_from_whoever_opened_its_invitation(acme, provider):
    squatter = Person()
    squatter.open(invite(actor=acme.operator, email="ceo@acme.example", role="drafter")).submit(
        password=PASSWORD, again=PASSWORD
    )
    assert is_in(provider("ceo@acme.example"))
    assert is_in(squatter.open("/admin/")) is False
    assert is_in(log_in("ceo@acme.example")) is False


def test_a_provider_that_is_down_is_named(db, provider):
    provider.options["server_url"] = f"http://127.0.0.1:{free_port()}"
    assert "couldn't be reached" in Person().open("/admin/sso/login/").text
