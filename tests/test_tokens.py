"""A token's life: its expiry, its successor, its last use and its rate."""

import re

import pytest

from supportdesk.core.lib.errors import Refusal
from supportdesk.core.tenants.actions import rates
from supportdesk.core.tenants.models import Token
from supportdesk.ops.demo.stage import clock_at
from tests.support.cast import Api, command, later


def works(token, **delay):
    with clock_at(later(**delay)):
        return Api(token).get("/deliveries").status_code == 200


def test_a_token_expires_and_shows_its_last_use(acme):
    token = command("token add mine --tenant acme --days 2").strip()
    assert "mine\tdraft\tlast used never" in command("token list --tenant acme")
    assert works(token) is True
    assert works(token, hours=47) is True
    assert works(token, hours=49) is False
    assert f"last used {later(hours=47):%Y-%m-%d %H}" in command("token list --tenant acme")


def test_a_successor_overlaps_with_the_old_token_and_has_its_limits(acme):
    old = command("token add mine --tenant acme --days 30 --team billing --scope deliver").strip()
    new = command("token rotate mine --tenant acme --overlap-hours 2").strip()
    assert [works(old, hours=1), works(old, hours=3), works(new, days=29), works(new, days=31)] == [True, False] * 2
    assert len({str(each) for each in Token.objects.filter(name="mine").values_list("scopes", "team_ids")}) == 1
    with pytest.raises(Refusal, match="Give a prefix"):
        command("token revoke mine --tenant acme")
    command("token revoke --tenant acme", old[:9])
    assert works(old) is False
    assert works(new) is True


def test_an_admin_rotates_a_token_once(acme):
    form = acme.admin.open(f"/admin/tokens/{Token.objects.get().pk}/rotate/")
    assert form.submit(hours="1e9").status == 422
    new = re.search(r'value="(sd_[^"]+)"', form.submit(hours=24).html)[1]
    assert works(new) is True
    assert works(acme.api.token) is True
    assert form.submit(hours=12).status == 409
    assert "End the overlap" in acme.admin.open("/admin/tokens/").text


def test_a_rate_holds_across_processes_and_spares_other_tokens(acme, settings):
    settings.RATE_BURST, settings.RATE_PER_SECOND = 5, 0.1
    with clock_at(later()):
        answers = [rates._drawn.clear() or acme.api.get("/deliveries") for _ in range(7)]
    assert [each.status_code for each in answers] == [200] * 5 + [429] * 2
    assert answers[-1].json()["code"] == "too_fast"
    assert answers[-1]["Retry-After"] == "10"
    assert works(acme.token().token) is True
    assert works(acme.api.token) is False
    assert works(acme.api.token, seconds=11) is True


def test_the_default_rate_lets_an_import_through(acme):
    token, now = Token.objects.get(), later()
    token.last_used_at = now
    for _ in range(20_000):
        rates.count_call(token, now)
    assert works(acme.api.token)
