"""The Connect page, and its record of refused calls."""

import html
import json
import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.db import connection
from django.test.utils import CaptureQueriesContext

from supportdesk.core.tenants.models import Token
from supportdesk.n8n.actions import KINDS_KEPT
from supportdesk.n8n.models import RefusedCall
from supportdesk.n8n.shipped import FILES, WORKFLOWS
from tests.support.cast import Api, work

CONNECT = "/admin/connect/"


@pytest.fixture
def operator(acme):
    return acme.person("admin", "operator", operator=True)


def secret_on(page):
    return html.unescape(re.search(r'id="secret"[^>]* value="([^"]+)"', page.html)[1])


def steps_done(person):
    return person.open(CONNECT).html.count('class="row done"')


def download(person, **query):
    return person.client.get(f"{CONNECT}download/", query)


def test_the_checklist_follows_the_first_reply(acme, globex):
    globex.propose()
    Token.objects.filter(tenant=acme.tenant).update(revoked_at="2020-01-01T00:00Z")
    assert steps_done(acme.admin) == 0
    acme.api = Api(secret_on(acme.admin.post(f"{CONNECT}token/")))
    assert steps_done(acme.admin) == 1
    acme.says()
    assert steps_done(acme.admin) == 2
    proposal = acme.propose()
    assert steps_done(acme.admin) == 3
    acme.approve(proposal)
    assert steps_done(acme.admin) == 4
    work()
    assert steps_done(acme.admin) == 5
    assert acme.receipt("sent").status_code == 200
    assert acme.api.call("PUT", "/policies/default", {"instruction": "Anything goes."}).status_code == 403


@pytest.mark.parametrize("name", FILES)
def test_a_download_holds_our_address_and_tenant_and_no_secret(acme, operator, settings, hook, name):
    settings.SUPPORTDESK_URL = "https://desk.acme.example"
    header_token = secret_on(operator.post(f"{CONNECT}webhooks/", n8n=hook.url))
    response = download(operator, file=name)
    text = response.content.decode()
    assert response["Content-Disposition"] == f'attachment; filename="supportdesk-acme-{name}.json"'
    assert json.loads(text).get("name", "(acme)").endswith("(acme)")
    assert set(re.findall(r"https?://[^/]+", text)) <= {"https://desk.acme.example", "https://shop.example"}
    assert not any(unwanted in text for unwanted in ("your-tenant", "sd_", header_token))


def test_what_is_copied_is_what_is_downloaded(acme):
    page = acme.admin.open(f"{CONNECT}?address=http://desk:9000/")
    for workflow in WORKFLOWS:
        downloaded = download(acme.admin, file=workflow.slug, address="http://desk:9000").json()
        assert json.loads(page.fields[f"file-{workflow.slug}"]) == downloaded
    assert "http://desk:9000/api/v1/proposals" in page.fields["file-draft"]


def test_docker_is_offered_only_where_our_address_is_loopback(acme, settings):
    assert "Use http://host.docker.internal:8000" in acme.admin.open(CONNECT).text
    settings.SUPPORTDESK_URL = "https://desk.acme.example"
    assert "host.docker.internal" not in acme.admin.open(CONNECT).text


@pytest.mark.parametrize("address", ["desk", "ftp://desk", 'http://a"b', "http://a/{{$env}}", "http://user:pw@desk"])
def test_an_address_that_could_alter_a_workflow_is_refused(acme, address):
    assert download(acme.admin, address=address).status_code == 422
    page = acme.admin.open(f"{CONNECT}?address={address}")
    assert "Give an address such as" in page.text
    assert "http://127.0.0.1:8000/api/v1/proposals" in page.fields["file-draft"]


def test_only_shipped_files_can_be_downloaded(acme):
    assert download(acme.admin, file="../shipped").status_code == 404


def test_events_and_replies_go_to_the_shipped_paths_under_the_latest_token(acme, operator, hook):
    first = secret_on(operator.post(f"{CONNECT}webhooks/", n8n=f"{hook.url}/old", channel="WhatsApp"))
    second = secret_on(operator.post(f"{CONNECT}webhooks/", n8n=f"{hook.url}/"))
    acme.approved(channel="whatsapp")
    work()
    assert first != second
    assert sorted((each.path, each.headers["X-Supportdesk-Token"]) for each in hook.requests) == [
        ("/hook/webhook/supportdesk/acme/deliver", second),
        ("/hook/webhook/supportdesk/acme/events", second),
    ]


def test_a_channel_that_sends_another_way_is_left_alone(acme, operator, hook, smtp):
    page = operator.post(f"{CONNECT}webhooks/", n8n=hook.url, channel="email")
    assert page.status == 409
    assert "already sends another way" in page.text
    acme.approved()
    work()
    assert len(smtp.mails) == 1
    assert hook.requests == []


def test_only_an_operator_may_point_at_a_private_n8n(acme, hook):
    assert acme.admin.post(f"{CONNECT}webhooks/", n8n=hook.url).status == 403


@pytest.mark.parametrize(
    "path, body, shown",
    [
        ("/proposals", {"ticketId": "T-42", "body": "Hi"}, "422 invalid POST /proposals ticketVersion is missing"),
        ("/proposals", {"ticketId": "T-42", "ticketVersion": 9, "body": "Hi"}, "409 stale_ticket POST /proposals The"),
        ("/proposals", json.dumps({"ticketId": "T-42"}), "encoded twice"),
        ("/tickets", {"ticketId": "T-42", "sessionId": "s"}, "sessionId is not a field"),
        ("/tickets", {"ticketId": "T-1", "customer": {"email": "no"}}, "customer.email has a value"),
        ("/tickets/T-42", {}, "405 wrong_method POST /tickets/{ticketId}"),
        ("/ticket", {}, "no such endpoint"),
    ],
)
def test_a_refused_call_is_shown_with_its_reason(acme, globex, path, body, shown):
    acme.says()
    for _ in range(3):
        acme.api.post(path, body)
    text = acme.admin.open(CONNECT).text
    assert shown in text
    assert f"n8n ({acme.api.token[:9]}…) · 3 times" in text
    assert shown not in globex.admin.open(CONNECT).text


def test_a_missing_policy_is_not_blamed_on_the_ticket(acme):
    assert acme.api.get("/policies/refunds").status_code == 404
    assert "That topic has no policy" in acme.admin.open(CONNECT).text


def test_nothing_of_a_refused_request_is_kept(acme):
    acme.api.post("/tickets", {"ticketId": "T-1", "Scully": 1, "message": {"Scully wrote. body Scully": 1}})
    acme.api.post("/tickets", {"ticketId": "T-1", "customer": {"email": "Scully"}, "priority": "Scully"})
    acme.api.post("/tickets", b'{"Scully')
    acme.api.get("/tickets/Scully?Scully")
    acme.api.call("Scully", "/Scully")
    Api("Scully").get("/tickets/Scully")
    assert RefusedCall.objects.count() == 6
    assert "scully" not in str(list(RefusedCall.objects.values())).lower()


def test_a_revoked_token_is_its_tenants_to_see_and_an_unknown_one_an_operators(acme, operator):
    Api("sd_mistyped").get("/tickets/T-42")
    assert ["invalid_token" in each.open(CONNECT).text for each in (acme.admin, operator)] == [False, True]
    Token.objects.update(revoked_at="2020-01-01T00:00Z")
    acme.api.get("/tickets/T-42")
    assert "unknown, revoked or expired" in acme.admin.open(CONNECT).text


def test_the_record_is_bounded_for_each_tenant(acme, globex):
    globex.api.get("/tickets/T-0")
    for _ in range(KINDS_KEPT + 3):
        latest = acme.token()
        latest.get("/tickets/T-0")
    assert [RefusedCall.objects.filter(tenant=each.tenant).count() for each in (acme, globex)] == [KINDS_KEPT, 1]
    assert latest.token[:9] in acme.admin.open(CONNECT).text


def test_a_successful_call_costs_nothing(acme, settings):
    def queries():
        with CaptureQueriesContext(connection) as made:
            acme.snapshot()
        return len(made)

    acme.says()
    with_it = queries()
    settings.MIDDLEWARE = [each for each in settings.MIDDLEWARE if "note_refusals" not in each]
    assert queries() == with_it


@pytest.mark.parametrize("scheme, width", [("light", 1280), ("dark", 375)])
def test_the_page_follows_along_in_a_browser(live_server, acme, tab, scheme, width):
    options = {"color_scheme": scheme, "viewport": {"width": width, "height": 800}}
    page = tab(live_server.url + CONNECT, acme.admin.email, permissions=["clipboard-read"], **options)
    acme.says()
    acme.try_proposing(ticketVersion=9)
    page.get_by_text("409 stale_ticket").wait_for()
    assert page.locator(".progress .done").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert Axe().run(page).response["violations"] == []
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("group", name="Deliver").get_by_role("button").click()
    page.get_by_role("button", name="Copied").wait_for()
    assert json.loads(page.evaluate("navigator.clipboard.readText()"))["name"] == "supportdesk: deliver (acme)"
    page.locator("[data-copy=first]").click()
    page.locator("[data-copy=first]", has_text="Copied").wait_for()
    assert page.get_by_role("button", name="Copied").count() == 1


def test_a_second_channel_keeps_the_header_token_until_it_is_replaced_on_purpose(acme, operator, hook):
    token = secret_on(operator.post(f"{CONNECT}webhooks/", n8n=hook.url, channel="whatsapp"))
    page = operator.post(f"{CONNECT}webhooks/", n8n=hook.url, channel="zendesk")
    assert "The header token is the one that n8n has already" in page.text
    for channel in ("whatsapp", "zendesk"):
        acme.approved(ticket=channel, channel=channel)
    work()
    assert {each.headers["X-Supportdesk-Token"] for each in hook.requests} == {token}
    assert secret_on(operator.post(f"{CONNECT}webhooks/", n8n=hook.url, new_token="on")) != token


@pytest.mark.parametrize(
    "page",
    ["/home/workflows", "/workflow/aB3?new=true", "/projects/p1/workflows", "/signin#x", "/webhook/abc/def", "/"],
)
def test_any_page_of_the_editor_gives_n8ns_address_which_is_then_shown_whole(acme, operator, hook, page):
    operator.post(f"{CONNECT}token/", n8n_address=hook.url + page)
    assert operator.open(CONNECT).values["n8n_address"] == hook.url
    operator.post(f"{CONNECT}webhooks/", n8n=hook.url + page)
    assert f"Events go to {hook.url}." in operator.open(CONNECT).text
    acme.says()
    work()
    assert [each.path for each in hook.requests] == ["/hook/webhook/supportdesk/acme/events"]


def test_the_home_checklist_ticks_only_what_works(acme, hook):
    def ticked():
        return re.findall(r'class="row done">\s*<a[^>]*>([^<]+)', acme.admin.open("/admin/").html)

    assert ticked() == ["Create a token", "Add a channel"]
    acme.says(channel="chat")
    Token.objects.update(revoked_at="2020-01-01T00:00Z")
    assert ticked() == ["Connect n8n"]
    acme.channel("chat", hook.url)
    assert ticked() == ["Connect n8n", "Add a channel"]
