"""Run by `test_extending.py`, with the app of docs/extending.md installed."""

import json

import pytest
from acme_desk.models import Snippet, Translation

from supportdesk.core.audit.models import AuditEvent
from supportdesk.core.tenants.models import Team
from tests.support.cast import work

LIST = "/admin/acme_desk/snippet/"


@pytest.fixture
def theirs(globex):
    team = Team.objects.create(tenant=globex.tenant, name="secret team")
    return Snippet.objects.create(tenant=globex.tenant, team=team, name="secret snippet", text="Hello")


@pytest.fixture
def ours(acme):
    return Snippet.objects.create(tenant=acme.tenant, name="Greeting", text="Hello")


def events():
    return list(AuditEvent.objects.filter(target_type="snippet").order_by("pk").values_list("event", "data"))


def test_it_is_in_the_sidebar_of_admins_only(acme):
    assert "Snippets" in acme.admin.open("/admin/").text
    assert "Snippets" not in acme.lead.open("/admin/").text
    assert acme.lead.open(LIST).status == 403


def test_a_row_is_added_with_its_inline_then_changed_and_deleted(acme):
    inline = {"translation_set-0-language": "de", "translation_set-0-text": "Hallo"}
    assert "was added" in acme.admin.open(f"{LIST}add/").save(name="Greeting", text="Hello", **inline).text
    snippet = Snippet.objects.get(tenant=acme.tenant)
    acme.admin.open(f"{LIST}{snippet.pk}/change/").save(text="Hi")
    assert Snippet.objects.get().text == "Hi"
    assert Translation.objects.get().text == "Hallo"
    acme.admin.open(f"{LIST}{snippet.pk}/delete/").submit(post="yes")
    assert not Snippet.objects.exists()
    assert events() == [("record.added", {}), ("record.changed", {"fields": ["Text"]}), ("record.deleted", {})]


def test_a_name_is_unique_within_its_tenant(acme, ours, theirs):
    assert "already exists" in acme.admin.open(f"{LIST}add/").save(name="Greeting", text="x").text
    assert "was added" in acme.admin.open(f"{LIST}add/").save(name="secret snippet", text="x").text


def test_another_tenants_rows_are_neither_shown_nor_touched(acme, ours, theirs):
    for page in ("", "add/", "?q=Hello", f"?team__id__exact={theirs.team_id}", f"{ours.pk}/change/"):
        assert "secret" not in acme.admin.open(LIST + page).html
    for page in ("change/", "delete/", "history/"):
        assert acme.admin.open(f"{LIST}{theirs.pk}/{page}").status == 404
    assert "Select a valid choice" in acme.admin.open(f"{LIST}{ours.pk}/change/").save(team=theirs.team_id).text
    acme.admin.post(LIST, action="retire", index=0, select_across=1, _selected_action=[theirs.pk])
    assert not Snippet.objects.filter(is_retired=True).exists()


def test_it_filters_searches_and_sorts(acme, ours):
    Snippet.objects.create(tenant=acme.tenant, name="Farewell", text="Bye", is_retired=True)

    def names(query):
        text = acme.admin.open(LIST + query).text
        return sorted((name for name in ("Greeting", "Farewell") if name in text), key=text.index)

    assert names("?is_retired__exact=1") == ["Farewell"]
    assert names("?q=hello") == ["Greeting"]
    assert names("?o=1") == ["Farewell", "Greeting"]
    assert names("?o=-1") == ["Greeting", "Farewell"]
    assert len(names("?text__startswith=B")) == 2


def test_an_action_is_run_and_audited(acme, ours):
    assert "Retired: 1." in acme.admin.post(LIST, action="retire", index=0, _selected_action=[ours.pk]).text
    assert events() == [("record.acted_on", {"action": "retire"})]
    question = acme.admin.post(LIST, action="delete_selected", index=0, _selected_action=[ours.pk])
    assert Snippet.objects.exists()
    question.submit(post="yes")
    assert not Snippet.objects.exists()


def test_two_people_keep_each_others_changes(acme, ours):
    first, second, third = (acme.admin.open(f"{LIST}{ours.pk}/change/") for _ in range(3))
    first.save(text="Hi")
    second.save(is_retired="on")
    assert "Somebody changed this to “Hi”" in third.save(text="Hey").text
    assert list(Snippet.objects.values_list("text", "is_retired")) == [("Hi", True)]


def test_the_transport_delivers_to_its_own_recipient(acme, hook):
    acme.channel("sms", f"sms+{hook.url}")
    acme.approved("On its way.", channel="sms", customer={"id": "c-1", "phone": "+12025550141"})
    work()
    assert acme.delivery()["state"] == "sent"
    assert [json.loads(each.body) for each in hook.requests] == [{"to": "+12025550141", "text": "On its way."}]


def test_the_check_warns(acme):
    assert [each["code"] for each in acme.drafted("You are legally right.")["warnings"]] == ["legal"]
