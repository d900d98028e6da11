"""The commands, called in this process. test_installation.py runs them as processes."""

import io

import pytest

from supportdesk.core.lib.errors import Refusal
from supportdesk.core.tenants.models import Membership
from tests.support.cast import PASSWORD, Api, Person, command, everything_stored, work


def test_people_and_tokens(acme, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(PASSWORD + "\r\n"))
    assert command("user add Sam@acme.example --tenant ACME --role Reviewer --team billing --password-stdin") == ""
    generated = command("user add kim@acme.example --tenant acme --role lead").strip()
    for email, password in (("sam@acme.example", PASSWORD), ("kim@acme.example", generated)):
        assert "Today" in (person := Person()).post("/admin/login/", login=email, password=password).text
    command("user remove kim@acme.example --tenant acme")
    assert person.open("/admin/").status == 403
    [token] = command("token add n8n --tenant acme --scope deliver").splitlines()
    assert [Api(token).get(path).status_code for path in ("/deliveries", "/tickets/T-1")] == [200, 403]


def test_channels_endpoints_and_settings(acme, hook):
    assert command(f"channel add chat {hook.url} --tenant acme --timeout 2").startswith("whsec_")
    assert command(f"endpoint add n8n {hook.url}/events --tenant acme --event delivery.sent").startswith("whsec_")
    command("channel set chat --tenant acme --signature Bye")
    command("channel pause chat --tenant acme")
    command("tenant set acme hold_seconds=60 second_reviewer=Authored domains=a.example,b.example")
    acme.approved("Hi", channel="chat")
    work(seconds=61)
    command("channel resume chat --tenant acme")
    work()
    assert hook.requests == []
    work(seconds=61)
    assert [each.json.get("body") or each.json["type"] for each in hook.requests] == ["Hi\n\nBye", "delivery.sent"]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("tenant add acme", "already"),
        ("tenant add a/b", "slug"),
        ("tenant set nobody hold_seconds=1", "no tenant called nobody"),
        ("tenant set acme colour=red", "no setting called colour"),
        ("tenant set acme hold_seconds", "KEY=VALUE"),
        ("tenant set acme hold_seconds=-1", "hold_seconds"),
        ("tenant set acme hold_seconds=", "hold_seconds"),
        ("tenant set acme approval_ttl_hours=nan", "approval_ttl_hours"),
        ("tenant set acme hold_seconds=5 max_proposal_chars=20001", "20000"),
        ("tenant set acme second_reviewer=sometimes", "second_reviewer"),
        ("user add nobody --tenant acme --role lead", "email"),
        ("user add a@acme.example --tenant acme --role admin --team billing", "limited to teams"),
        ("user remove a@acme.example --tenant acme", "no such member"),
        ("channel add email smtp://127.0.0.1 --tenant acme", "already exists"),
        ("channel add x ftp://127.0.0.1 --tenant acme", "must start with"),
        ("channel add x smtp://127.0.0.1:port --tenant acme", "must start with"),
        ("channel add x smtp://mail.example --tenant acme", "from address"),
        ("channel add x smtp://127.0.0.1 --tenant acme --dedupe-seconds 60", "don't deduplicate"),
        ("channel add x smtp://127.0.0.1 --tenant acme --timeout 0", "timeout"),
    ],
)
def test_a_mistake_is_named_and_stores_nothing(acme, line, named):
    before = everything_stored()
    with pytest.raises(Refusal, match=named):
        command(line)
    assert everything_stored() == before


def test_the_migrations_match_the_models(db):
    assert "No changes" in command("makemigrations --check --dry-run")


def test_resetting_a_password_keeps_a_members_teams(acme, monkeypatch):
    command("user add sam@acme.example --tenant acme --role reviewer --team billing")
    monkeypatch.setattr("sys.stdin", io.StringIO("a good new password"))
    command("user add sam@acme.example --tenant acme --role reviewer --password-stdin")
    sam = Membership.objects.filter(user__email="sam@acme.example")
    assert len(sam.get().team_ids) == 1
    command("user add sam@acme.example --tenant acme --role reviewer")
    assert sam.get().team_ids == []
