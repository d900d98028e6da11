"""Tenants, teams and roles. One walk visits every URL as everyone, and fails on a URL that it doesn't know."""

import re

import pytest
from django.urls import URLResolver, get_resolver

from approvals.catalogue.actions import save_action_kind
from approvals.delivery.models import ActionKind, Channel, Delivery
from approvals.models import Draft
from approvals.saved.models import Pairing, SavedReply
from conversations.actions.sources import save_source
from conversations.models import Fact, Session, Source
from supportdesk.core.tenants.actions.invitations import invite
from supportdesk.core.tenants.actions.people import add_member
from supportdesk.core.tenants.models import Invitation, Membership, Scope, Token
from supportdesk.core.webhooks.actions import save_endpoint
from supportdesk.core.webhooks.models import Endpoint, OutgoingEvent
from supportdesk.mail.actions.inboxes import save_inbox
from supportdesk.mail.models import Inbox
from supportdesk.ops.embedded import free_port
from supportdesk.privacy.actions.erasing import start_erasure
from supportdesk.privacy.models import Erasure
from supportdesk.reports.models import Price
from tests.support.cast import DANA, Api, Person, everything_stored, work
from tests.support.mails import attachment
from tickets.models import Customer, File, Policy, Ticket

EVERYONE = {"drafter", "reviewer", "lead", "admin", "auditor"}
WRITERS = EVERYONE - {"auditor"}
REVIEWERS = WRITERS - {"drafter"}
LEADS, ADMINS, AUDITORS = {"lead", "admin"}, {"admin"}, {"lead", "admin", "auditor"}
# What nobody gets from each page that belongs to no tenant. A redirect leads to the login.
OUTSIDE = {
    **dict.fromkeys(
        ["healthz", "readyz", "api/v1/docs", "api/v1/openapi.json", "admin/login/", "admin/inactive/"], 200
    ),
    **{f"admin/password/reset/{page}": 200 for page in ("", "sent/", "done/", "{}-{}/")},
    **dict.fromkeys(["admin/setup/{}/", "admin/join/{}/", "admin/{}/login/", "admin/{}/login/callback/"], 404),
    **dict.fromkeys(["", "admin", "admin/logout/"], 302),
    **{f"admin/password/{page}": 302 for page in ("", "set/", "confirm/")},
    **{f"admin/two-factor/{page}": 302 for page in ("", "code/", "confirm/", "app/activate/", "app/deactivate/")},
    **{f"admin/two-factor/recovery/{page}": 302 for page in ("", "generate/", "download/")},
    "metrics": 401,
    "api/v1/": 404,
}
SCOPES_OF = {
    **dict.fromkeys(["POST tickets", "GET tickets/{}", "POST proposals", "GET proposals/{}"], frozenset({"draft"})),
    **{f"POST tickets/{{}}/{call}": {"draft"} for call in ("conversation", "conversation/reset", "facts")},
    **{f"GET tickets/{{}}/{call}": {"draft"} for call in ("conversations", "facts")},
    **{call: {"draft"} for call in ("GET tickets", "GET proposals", "POST reviews", "POST reviews/stop-waiting")},
    **{call: {"draft"} for call in ("POST mail", "GET files/{}")},
    "GET reports/evaluations": {"audit"},
    "POST conversations/{}/turns": {"draft"},
    "GET deliveries": {"draft", "deliver"},
    **{call: {"draft", "manage"} for call in ("GET policies/{}", "GET saved-replies")},
    **{call: {"deliver"} for call in ("POST deliveries", "POST deliveries/{}/receipt", "POST actions/{}/receipt")},
    **{call: {"manage"} for call in ("PATCH tickets/{}", "PUT policies/{}", "PUT saved-replies/{}")},
    **{call: {"audit"} for call in ("GET conversations/{}/turns", "GET search", "GET reports/quality")},
}
WHO_MAY = {
    **dict.fromkeys(["", "queues/{}/", "drafts/{}/", "drafts/{}/watch/", "files/{}/", "mailbox/"], EVERYONE),
    **dict.fromkeys(["tickets/", "tickets/{}/", "tickets/{}/history/", "tickets/{}/compare/"], EVERYONE),
    **dict.fromkeys(["customers/", "customers/{}/", "customers/{}/history/"], EVERYONE),
    **dict.fromkeys(["deliveries/", "deliveries/{}/", "policies/", "policies/{}/"], EVERYONE),
    "drafts/{}/outcome/": EVERYONE,
    **dict.fromkeys(["drafts/{}/check/", "tickets/{}/offers/"], WRITERS),
    **dict.fromkeys(["drafts/{}/ahead/", "customers/{}/unblock/", "notifications/", "waiting/"], REVIEWERS),
    **dict.fromkeys(["saved-replies/", "saved-replies/{}/"], EVERYONE),
    **dict.fromkeys(["saved-replies/add/", "saved-replies/{}/remove/", "standing-approvals/{}/withdraw/"], LEADS),
    **dict.fromkeys(["standing-approvals/", "standing-approvals/{}/", "reviewers/"], AUDITORS),
    "deliveries/{}/dismiss/": EVERYONE,
    **dict.fromkeys(
        ["queues/{}/start/", "tickets/{}/edit/", "tickets/{}/customer/", "deliveries/{}/again/"], REVIEWERS
    ),
    **dict.fromkeys(["policies/add/", "deliveries/pause/"], LEADS),
    **dict.fromkeys(["audit/", "search/", "conversations/", "conversations/{}/", "memory-health/"], AUDITORS),
    **dict.fromkeys(["customers/{}/timeline/", "tickets/{}/memory/"], AUDITORS),
    **dict.fromkeys(["customers/{}/export/", "tickets/{}/export/", "audit/verify/"], AUDITORS),
    **dict.fromkeys(["erasures/", "erasures/{}/"], AUDITORS),
    **dict.fromkeys(["customers/{}/erase/", "customers/{}/hold/", "erasures/{}/extend/", "prices/add/"], LEADS),
    **dict.fromkeys(
        ["quality/", "checks/", "quality/drafts/", "prices/", "prices/{}/", "prices/{}/history/"], AUDITORS
    ),
    **dict.fromkeys(["customers/{}/merge/", "customers/{}/split/", "customers/{}/confirm/"], LEADS),
    **dict.fromkeys(["facts/{}/", "customers/{}/address/"], REVIEWERS),
    **dict.fromkeys(["sources/{}/test/", "sources/{}/remove/", "retention/"], ADMINS),
    **dict.fromkeys(["inboxes/{}/test/", "inboxes/{}/remove/", "channels/{}/retire/", "actions/{}/remove/"], ADMINS),
    "tenants/add/": set(),
    **{f"connect/{page}": ADMINS for page in ("", "status/", "download/", "token/", "webhooks/")},
    **dict.fromkeys(["settings/", "settings/history/", "teams/", "teams/add/"], ADMINS),
    **dict.fromkeys(["people/", "people/add/", "people/{}/", "people/{}/history/", "people/{}/remove/"], ADMINS),
    **dict.fromkeys(["invitations/", "invitations/add/", "invitations/{}/withdraw/"], ADMINS),
    **dict.fromkeys(["tokens/", "tokens/add/", "tokens/{}/history/", "tokens/{}/revoke/", "tokens/{}/rotate/"], ADMINS),
    **dict.fromkeys(["events/", "events/{}/", "events/{}/replay/", "channels/{}/test/"], ADMINS),
    **{f"{kind}/{{}}/rotate/": ADMINS for kind in ("channels", "actions", "endpoints")},
    **{
        f"{kind}/{page}": ADMINS
        for kind in ("channels", "inboxes", "actions", "endpoints", "sources")
        for page in ("", "add/", "{}/", "{}/history/", "{}/pause/", "{}/resume/")
    },
}
ROWS = {
    "drafts": Draft,
    "tickets": Ticket,
    "customers": Customer,
    "deliveries": Delivery,
    "policies": Policy,
    "people": Membership,
    "invitations": Invitation,
    "tokens": Token,
    "channels": Channel,
    "inboxes": Inbox,
    "actions": ActionKind,
    "files": File,
    "endpoints": Endpoint,
    "events": OutgoingEvent,
    "sources": Source,
    "erasures": Erasure,
    "facts": Fact,
    "prices": Price,
    "conversations": Session,
    "saved-replies": SavedReply,
    "standing-approvals": Pairing,
}
SECRETS = ("SECRET", "secret")


def routes(patterns=None, prefix=""):
    for each in patterns or get_resolver().url_patterns:
        route = prefix + re.sub(r"\(\?P.*?\)|<[^>]+>", "{}", str(each.pattern).strip("^$"))
        yield from routes(each.url_patterns, route) if isinstance(each, URLResolver) else [route]


@pytest.fixture
def urls(acme, hook):
    """A row of every kind in acme's legal team, marked SECRET, and each route's URL for it."""
    acme.person("drafter", "secret")
    invite(actor=acme.operator, email="secret-guest@example.com", role="drafter")
    save_endpoint(actor=acme.operator, name="secret", new=True, url=hook.url)
    acme.api.call("PUT", "/policies/secret-legal", {"instruction": "SECRET"})
    customer = {"id": "SECRET", "email": "secret@example.com", "name": "SECRET"}
    acme.approved(
        "SECRET",
        subject="SECRET",
        team="secret-legal",
        customer=customer,
        message={"attachments": [attachment("SECRET")]},
    )
    save_action_kind(actor=acme.operator, name="secret", new=True, url=hook.url)
    save_inbox(actor=acme.operator, name="secret", new=True, url=f"imap://secret:x@127.0.0.1:{free_port()}")
    work()
    save_source(actor=acme.operator, name="secret", new=True, url=f"redis://127.0.0.1:{free_port()}")
    turns = [{"id": 1, "role": "ai", "text": "SECRET T-42"}]
    acme.api.post(f"/conversations/{acme.snapshot()['conversationKey']}/turns", {"turns": turns})
    acme.ticket_page(acme.reviewer).submit(do="reply", body="SECRET again")
    acme.set(facts=True)
    acme.api.post("/tickets/T-42/facts", {"text": "SECRET"})
    acme.api.call("PUT", "/saved-replies/secret", {"title": "SECRET", "body": "SECRET", "team": "secret-legal"})
    acme.says("SECRET", ticket="T-1", team="secret-legal", customer=customer)
    acme.propose(None, "T-1", savedReply="secret")
    acme.lead.post("/admin/prices/add/", model="m", prompt=1, completion=1)
    acme.says(ticket="T-0", team="secret-legal", customer={"id": "SECRET too"})
    start_erasure(actor=acme.operator, customer_pk=acme.ticket("T-0").customer_id)
    keys = {name: model.objects.filter(tenant=acme.tenant).order_by("pk").first().pk for name, model in ROWS.items()}
    return {route: "/admin/" + route.format(keys.get(route.split("/")[0], "review")) for route in WHO_MAY}


def visit(person, url):
    response = person.client.get(url)
    return person.client.post(url) if response.status_code == 405 else response


def removals_last(urls):
    return sorted(urls.items(), key=lambda each: each[0].endswith(("remove/", "retire/")))


def is_about_a_row(route):
    return "{}" in route and not route.startswith("queues")


def test_the_walk_knows_every_url():
    calls = {f"api/v1/{call.split()[1]}" for call in SCOPES_OF}
    assert set(routes()) == {f"{at}{route}" for route in WHO_MAY for at in ("admin/", "admin/t/{}/")} | calls | set(
        OUTSIDE
    )


def test_pages_outside_a_tenant_show_nobody_anything(urls, client):
    answers = {route: client.get("/" + route.replace("{}", "x")) for route in OUTSIDE}
    assert {route: answer.status_code for route, answer in answers.items()} == OUTSIDE
    assert {each["Location"].split("?")[0] for each in answers.values() if each.status_code == 302} == {
        "/admin/",
        "/admin/login/",
    }
    assert not any(b"SECRET" in answer.getvalue() for answer in answers.values())


@pytest.mark.parametrize("caller", ["draft", "deliver", "audit", "manage", "nobody", "a login", "another tenant"])
def test_each_scope_reaches_only_its_calls(acme, globex, urls, caller):
    acme.says("SECRET", ticket="T-7", customer={"id": "SECRET 7"})
    names = {
        "tickets": "T-7",
        "proposals": urls["drafts/{}/"].split("/")[-2],
        "deliveries": acme.delivery()["deliveryId"],
        "conversations": acme.snapshot()["conversationKey"],
        "policies": "secret-legal",
        "saved-replies": "secret",
        "files": urls["files/{}/"].split("/")[-2],
        "actions": acme.delivery()["deliveryId"],
    }
    api = acme.token(caller) if caller in Scope.values else globex.api if caller == "another tenant" else Api("")
    api.client = acme.admin.client if caller == "a login" else api.client
    for route in {call.split()[1] for call in SCOPES_OF}:
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
            path, scopes = route.format(names.get(route.split("/")[0])), SCOPES_OF.get(f"{method} {route}")
            answer = api.call(method, f"/{path}?q=secret", {})
            if scopes is None:
                assert answer.status_code == 405, (method, route)
            elif caller == "another tenant":
                assert b"SECRET" not in answer.content, (method, route)
                assert answer.status_code in ((404, 409, 422) if "{}" in route else (200, 400, 422)), (method, route)
            elif caller in scopes:
                assert answer.status_code in (200, 400, 404, 422), (method, route)
            else:
                assert answer.status_code == (403 if caller in Scope.values else 401), (method, route)


@pytest.mark.parametrize("role", sorted(EVERYONE))
def test_each_role_reaches_only_its_pages(acme, urls, role):
    person = getattr(acme, role)
    answers = {route: visit(person, url).status_code for route, url in removals_last(urls)}
    assert {route for route, status in answers.items() if status != 403} == {r for r in urls if role in WHO_MAY[r]}
    assert {route for route, status in answers.items() if status == 404} == {"mailbox/"}


def test_nobody_is_sent_to_the_login(urls):
    assert {visit(Person(), url)["Location"].split("?")[0] for url in urls.values()} == {"/admin/login/"}


@pytest.mark.parametrize("outsider", ["another tenant", "another team"])
def test_an_outsider_sees_and_touches_nothing(acme, globex, urls, outsider):
    person = globex.admin if outsider == "another tenant" else acme.person("lead", "other", teams=["billing"])
    own = {
        "Globex's secret question",
        "Globex&#x27;s secret subject",
        "Globex&#x27;s secret question",
        "Globex's secret subject",
        "[Cc]lient.secret",
        "(?:Signing )?secret.rotated",
        "(?:severity|was)-secret",
    }
    derived = dict.fromkeys(["AuditEvent", "Seal", "Scored", "Score", "Tally", "ReviewerTally"])
    before = everything_stored() | derived
    for route, url in urls.items():
        if is_about_a_row(route) and not (outsider == "another team" and route.startswith("prices")):
            refused = {404} if outsider == "another tenant" or "lead" in WHO_MAY[route] else {403}
            answers = {person.client.get(url).status_code, person.client.post(url, {"do": "reopen"}).status_code}
            assert answers - {405} == refused, route
        for query in [""] if is_about_a_row(route) else ["", "?q=T-42&subject__startswith=S", "?format=csv"]:
            page = re.sub("|".join(own), "", person.client.get(url + query).getvalue().decode())
            assert not any(secret in page for secret in SECRETS), url + query
    assert everything_stored() | derived == before


@pytest.mark.parametrize(
    "query",
    [
        "q=a%00b&p=x&since=0001-01-01&until=9999-12-31",
        "q=%00&p=99999999999999999999&o=9&e=1&all=",
        "p=7&team=x&state=%00&since=x",
    ],
)
def test_no_query_string_breaks_a_page(acme, urls, query):
    for route, url in urls.items():
        if route.count("/") <= 1 or route.startswith(("queues", "tickets", "drafts")):
            assert acme.admin.open(f"{url}?{query}&before=x&from=x&after=x").status < 500, url


def test_no_form_breaks_on_odd_input(acme, urls):
    names = [
        "name",
        "url",
        "email",
        "body",
        "note",
        "teamNote",
        "instruction",
        "subject",
        "channel",
        "team",
        "signature",
    ]
    for route, url in sorted(urls.items()):
        for do in ("reply", "note", "keep", "triage") if route.endswith("{}/") else ("",):
            odd = dict.fromkeys([*names, "assignee", "policy", "timeout", "ticketVersion"], "a\x00b")
            assert acme.admin.post(url, do=do, finding="lost", **odd).status < 500, url


def test_history_cannot_revert(acme):
    acme.says(subject="Old")
    acme.says("More", subject="New")
    history = f"{acme.ticket().get_absolute_url()}history/"
    assert "Subject: Old New" in acme.admin.open(history).text
    version = acme.ticket().history.last().pk
    assert [acme.admin.post(url, subject="Old").status for url in (history, f"{history}{version}/")] == [405, 404]
    assert acme.snapshot()["subject"] == "New"


@pytest.mark.parametrize("role", ["drafter", "auditor"])
def test_only_reviewers_decide(acme, role):
    page = getattr(acme, role).open(acme.drafted())
    before = everything_stored()
    answers = [page.approve(), page.reject(), page.submit(do="redraft"), page.submit(do="undo")]
    assert [each.status for each in answers] == [403] * 4
    assert everything_stored() == before


def test_an_auditor_writes_nothing(acme):
    page = acme.auditor.open(acme.drafted())
    ticket = acme.ticket_page(acme.auditor)
    before = everything_stored()
    page.submit(do="keep", body="Mine")
    for do in ("reply", "note", "close", "reopen", "triage"):
        assert ticket.submit(do=do, body="x", note="x", priority="high").status == 403
    acme.auditor.post(f"/admin/customers/{acme.ticket().customer_id}/", email="me@example.com")
    assert everything_stored() == before


def test_a_token_cannot_approve(acme, client):
    page = acme.reviewer.open(proposal := acme.drafted())
    client.post(page.url, page.fields | {"decision": "approve"}, headers={"Authorization": f"Bearer {acme.api.token}"})
    release = acme.api.post("/deliveries", {name: proposal[name] for name in ("ticketId", "ticketVersion", "digest")})
    assert release.json()["code"] == "not_approved"
    assert acme.deliveries() == []


@pytest.mark.parametrize("outsider", ["another tenant", "another team"])
def test_an_outsiders_token_finds_nothing(acme, globex, outsider):
    api = globex.api if outsider == "another tenant" else acme.token("draft", "deliver", "manage", teams=["billing"])
    proposal = acme.approved(ticket="T-7", team="legal")
    work()
    named = {"ticketId": "T-7", "ticketVersion": 1}
    answers = [
        api.get("/tickets/T-7"),
        api.get(f"/proposals/{proposal['draftId']}"),
        api.get("/deliveries?ticketId=T-7"),
        api.call("PATCH", "/tickets/T-7", {"customer": {"id": "x"}}),
        api.post("/proposals", named | {"body": "Please share the order reference."}),
        api.post("/deliveries", named | {"digest": proposal["digest"]}),
        api.post(f"/deliveries/{acme.delivery('T-7')['deliveryId']}/receipt", {"outcome": "bounced"}),
    ]
    assert [each.status_code for each in answers] == [404] * 7
    assert api.get("/deliveries").json()["items"] == []
    assert api.post("/tickets", {"ticketId": "T-8", "customer": DANA}).json()["earlierTickets"] == []


def test_two_tenants_each_have_a_t_42(acme, globex):
    acme.drafted()
    assert [each["body"] for each in globex.snapshot()["messages"]] == ["Globex's secret question"]
    assert globex.snapshot()["status"] == "open"


def test_a_team_token_stays_in_its_team(acme):
    billing = acme.token("draft", "manage", teams=["billing"])
    acme.says(team="legal")
    assert billing.post("/tickets", {"ticketId": "T-42", "team": "billing"}).status_code == 404
    assert billing.post("/tickets", {"ticketId": "T-1", "team": "legal", "customer": DANA}).status_code == 403
    assert billing.post("/tickets", {"ticketId": "T-1", "customer": DANA}).json()["team"] == "billing"
    assert billing.call("PATCH", "/tickets/T-1", {"customer": DANA | {"email": "x@example.com"}}).status_code == 403
    assert billing.call("PUT", "/policies/default", {"instruction": "x"}).status_code == 403


def test_a_tab_left_open_on_one_tenant_never_acts_on_another(acme, globex):
    person = acme.admin
    add_member(actor=globex.operator, email=person.email, role="admin")
    form, review = person.open("/admin/teams/add/"), person.open(acme.drafted())
    assert "Globex's secret subject" in person.open("/admin/tickets/?tenant=globex").text
    assert "billing" in form.submit(name="billing").text
    assert "billing" not in person.open("/admin/teams/?tenant=globex").text
    review.approve()
    assert acme.delivery()["state"] == "queued"


def test_a_team_token_sets_no_address_for_another_teams_customer(acme):
    acme.says(team="legal", customer={"id": "c-9"})
    acme.token(teams=["billing"]).post(
        "/tickets", {"ticketId": "T-1", "customer": {"id": "c-9", "email": "o@x.example"}}
    )
    assert acme.snapshot()["customer"]["email"] is None
