"""What the admin does for every page: old tabs, two people at once, reloads, expired logins and bulk actions."""

import html
import re

import pytest
from django.core.cache import cache
from django.test import Client

from supportdesk.core.tenants.actions.people import add_member
from supportdesk.core.tenants.models import CacheEntry, Invitation, Membership, Tenant, Token
from supportdesk.core.webhooks.actions import save_endpoint
from supportdesk.core.webhooks.models import OutgoingEvent
from tests.support.cast import Api, Person, at_once, work
from tests.support.installation import PASSWORD
from tickets.models import Policy, Priority, Ticket


def link(page, label):
    return html.unescape(re.search(rf'href="([^"]+)"[^>]*>\s*{label}', page.html)[1])


def secret_of(page):
    return re.search(r'id="secret"[^>]*?value="([^"]+)"', page.html)[1]


def test_a_page_and_its_links_belong_to_one_tenant(acme, globex):
    acme.says()
    tickets = acme.admin.open("/admin/tickets/")
    people = acme.admin.open("/admin/people/")
    add_member(actor=globex.operator, email=acme.admin.email, role="admin")
    assert "Globex's secret subject" in acme.admin.open(link(acme.admin.open("/admin/t/globex/"), "Tickets")).text

    assert "Globex" not in acme.admin.open(link(tickets, "Export CSV")).html
    assert "Globex's" not in acme.admin.open(link(tickets, "Status")).text
    acme.admin.open(link(people, "Add member")).save(email="new@acme.example", role="drafter")
    assert Invitation.objects.get().tenant == acme.tenant
    acme.admin.open("/admin/t/acme/connect/status/")
    assert acme.admin.open("/admin/tickets/").url == "/admin/t/globex/tickets/"


def test_links_that_name_no_tenant_still_open(acme, globex):
    add_member(actor=globex.operator, email=acme.admin.email, role="admin")
    assert "Globex's secret question" in acme.admin.open(globex.snapshot()["url"]).text
    assert acme.admin.open("/admin/tickets/?tenant=globex&q=T-42").url == "/admin/t/globex/tickets/?q=T-42"
    assert acme.admin.post("/admin/teams/add/", name="whose").status == 409
    assert acme.admin.open(f"/admin/t/acme/tickets/{globex.ticket().pk}/").status == 404
    assert acme.lead.open("/admin/t/globex/").status == 404


def test_two_admins_keep_each_others_settings(acme):
    first, second, third = (acme.admin.open("/admin/settings/") for _ in range(3))
    first.save(facts="", second_reviewer="always", hold_seconds=30, domains="acme.com\nacme.org")
    second.save(name="Acme Ltd")
    clash = third.save(hold_seconds=45)
    tenant = Tenant.objects.get()
    assert tenant.name == "Acme Ltd"
    assert tenant.second_reviewer == "always"
    assert tenant.hold_seconds == 30
    assert "Somebody changed this to “30”" in clash.text
    clash.save()
    tenant.refresh_from_db()
    assert tenant.name == "Acme Ltd"
    assert tenant.hold_seconds == 45
    assert tenant.domains == ["acme.com", "acme.org"]


def test_an_old_tab_lifts_no_team_limit(acme):
    acme.says(team="billing")
    url = f"/admin/people/{Membership.objects.get(user=acme.drafter.user).pk}/"
    first, second = acme.admin.open(url), acme.admin.open(url)
    first.save(teams=["billing"])
    second.save(role="reviewer")
    member = Membership.objects.get(user=acme.drafter.user)
    assert member.role == "reviewer"
    assert member.team_ids == [acme.ticket().team_id]


def test_a_field_that_an_old_tab_lacks_is_left_alone(acme):
    url = f"/admin/people/{Membership.objects.get(user=acme.drafter.user).pk}/"
    before_any_team = acme.admin.open(url)
    acme.says(team="billing")
    acme.admin.open(url).save(teams=["billing"])
    before_any_team.save(role="reviewer")
    assert Membership.objects.get(user=acme.drafter.user).team_ids == [acme.ticket().team_id]


def test_two_people_edit_different_details_of_a_ticket(acme):
    acme.says()
    url = f"{acme.ticket().get_absolute_url()}edit/"
    first = acme.lead.open(url)
    second = acme.reviewer.open(url)
    first.save(subject="Refund")
    second.save(summary="Wants it back")
    assert acme.ticket().subject == "Refund"
    assert acme.ticket().summary == "Wants it back"


def test_an_old_tab_undoes_no_correction(acme):
    acme.says()
    first, second = acme.lead.open(acme.customer_url()), acme.lead.open(acme.customer_url())
    first.save(email="dana@new.example")
    second.save(name="Dana Lee")
    customer = acme.ticket().customer
    assert customer.email == "dana@new.example"
    assert customer.name == "Dana Lee"


def test_an_old_tab_unassigns_nobody(acme):
    acme.says()
    first, second = acme.ticket_page(acme.lead), acme.ticket_page(acme.reviewer)
    first.save(do="triage", assignee=acme.lead.user.pk)
    second.save(do="triage", priority="urgent")
    assert acme.ticket().assignee == acme.lead.user
    assert acme.ticket().priority == Priority.URGENT


def test_no_policy_is_replaced_unseen(acme):
    acme.lead.open("/admin/policies/add/").save(instruction="Be kind.")
    assert "already a default policy" in acme.lead.open("/admin/policies/add/").save(instruction="Other").text
    url = f"/admin/policies/{Policy.objects.get().pk}/"
    first, second = acme.lead.open(url), acme.lead.open(url)
    first.save(instruction="Be kind.\nNo refunds.")
    assert "No refunds" in second.save(instruction="Be brief.").text
    assert Policy.objects.latest("number").instruction == "Be kind.\nNo refunds."


@pytest.mark.parametrize(
    ("url", "fields"),
    [
        ("tokens/add/", {"name": "mine"}),
        ("tokens/{token}/rotate/", {}),
        ("people/add/", {"email": "new@acme.example", "role": "lead"}),
        ("endpoints/add/", {"name": "n8n", "url": "https://n8n.invalid/hook"}),
        ("connect/webhooks/", {"n8n": "https://n8n.invalid"}),
    ],
)
def test_a_reload_shows_the_same_secret_and_makes_no_other(acme, url, fields):
    page = acme.admin.open("/admin/" + url.format(token=Token.objects.get().pk))
    secret = secret_of(page.save(**fields))
    assert secret_of(page.save(**fields)) == secret
    assert secret not in str(list(CacheEntry.objects.values()))
    cache.delete_many(
        [key.split(":", 2)[2] for key in CacheEntry.objects.values_list("pk", flat=True) if "answer" in key]
    )
    assert "done already" in page.save(**fields).text


@pytest.mark.django_db(transaction=True)
def test_a_double_click_makes_one_token(acme):
    page = acme.admin.open("/admin/connect/")
    twin = Person()
    twin.client.cookies = acme.admin.client.cookies
    clicks = [lambda who=who: who.post("/admin/connect/token/", **page.fields) for who in (acme.admin, twin)]
    [secret] = {secret_of(each) for each in at_once(*clicks)}
    assert Token.objects.count() == 2
    assert Api(secret).get("/deliveries").status_code == 200


def test_a_reload_keeps_the_two_factor_key(acme):
    person = Person()
    person.post("/admin/login/", login=acme.lead.email, password=PASSWORD)
    keys = {re.search(r'id="key">\s*(\w+)', person.open("/admin/two-factor/app/activate/").html)[1] for _ in range(2)}
    assert len(keys) == 1


def test_what_was_typed_outlasts_a_login(acme):
    page = acme.admin.open("/admin/t/acme/settings/")
    acme.admin.client.logout()
    back = page.save(name="Acme Ltd").submit(login=acme.admin.email, password=PASSWORD, at="/admin/login/")
    assert back.values["name"] == "Acme Ltd"
    assert "nothing was done" in back.text
    assert Tenant.objects.get().name == "acme"
    back.save()
    assert Tenant.objects.get().name == "Acme Ltd"


def test_a_button_pressed_after_the_login_expired_leads_back_to_its_page(acme):
    answer = Client().post(
        "/admin/t/acme/deliveries/pause/", headers={"Referer": "http://testserver/admin/deliveries/"}
    )
    assert answer["Location"] == "/admin/login/?next=/admin/deliveries/"


def test_revoking_is_confirmed_then_reported(acme):
    question = acme.admin.open(link(acme.admin.open("/admin/tokens/"), "Revoke"))
    assert acme.api.get("/deliveries").status_code == 200
    assert "was revoked" in question.submit().text
    assert acme.api.get("/deliveries").status_code == 401


@pytest.mark.parametrize(
    ("url", "fields", "name", "words"),
    [
        ("settings/", {"domains": "acme"}, "domains", "isn't a domain"),
        ("settings/", {"forbidden_phrases": "x" * 500}, "forbidden_phrases", "Entry 1: Ensure"),
        ("retention/", {"retention_days": 10**6}, "retention_days", "Ensure this value"),
        ("policies/add/", {"instruction": "x", "label": "0"}, "label", "Label of the new revision must"),
        ("tokens/add/", {"name": "x", "days": 0}, "days", "A token can last"),
        ("channels/add/", {"name": "x", "url": "ftp://x"}, "url", "The URL must"),
        ("teams/add/", {"name": "a\x07b"}, None, "printable"),
    ],
)
def test_an_error_is_at_its_field_in_plain_words(acme, url, fields, name, words):
    page = acme.admin.open(f"/admin/{url}").save(**fields)
    assert words in page.text
    assert f"{name}:" not in page.text
    assert name is None or f'id="id_{name}_error"' in page.html


def test_a_duplicate_is_refused_at_its_field(acme):
    acme.says(team="billing")
    page = acme.admin.open("/admin/teams/add/").save(name="billing")
    assert "This team already exists." in page.text
    assert 'id="id_name_error"' in page.html


def test_a_blank_reply_is_called_a_reply(acme):
    assert "The reply is blank." in acme.reviewer.open(acme.drafted()).approve(body=" ").text
    assert "The reply is blank." in acme.ticket_page(acme.reviewer).submit(do="reply", body="").text


def bulk(page, action, *ticket_ids):
    pks = list(Ticket.objects.filter(external_id__in=ticket_ids).values_list("pk", flat=True))
    return page.submit(action=action, index=0, _selected_action=pks)


def test_bulk_closing_spares_what_changed_or_has_a_reply_waiting(acme):
    acme.says(ticket="T-1")
    acme.says(ticket="T-2")
    acme.approved(ticket="T-3")
    listing = acme.reviewer.open("/admin/tickets/")
    acme.says("One more thing.", ticket="T-2")
    question = bulk(listing, "close", "T-1", "T-2", "T-3")
    assert acme.ticket("T-1").status == "open"
    page = question.submit(answered="yes", _selected_action=list(Ticket.objects.values_list("pk", flat=True)))
    assert [acme.ticket(f"T-{n}").status for n in (1, 2, 3)] == ["closed", "open", "drafted"]
    assert "Tickets closed: 1." in page.text
    assert "T-2: It has changed" in page.text
    assert "T-3: An approved reply" in page.text


def test_bulk_triage_asks_for_its_value_and_changes_only_that(acme):
    acme.says(ticket="T-1", priority="low")
    bulk(acme.lead.open("/admin/tickets/"), "assign", "T-1").submit(answered="yes", assignee=acme.drafter.user.pk)
    assert acme.ticket("T-1").assignee == acme.drafter.user
    assert acme.ticket("T-1").priority == Priority.LOW
    bulk(acme.lead.open("/admin/tickets/"), "prioritise", "T-1").submit(answered="yes", priority="high")
    assert acme.ticket("T-1").assignee == acme.drafter.user
    assert acme.ticket("T-1").priority == Priority.HIGH


def test_bulk_actions_keep_to_roles_and_never_approve(acme):
    proposal = acme.drafted()
    for person, action in ((acme.auditor, "prioritise"), (acme.drafter, "close"), (acme.admin, "delete_selected")):
        assert f'value="{action}"' not in bulk(person.open("/admin/tickets/"), action, "T-42").html
    assert acme.outcome(proposal)["state"] == "pending"
    bulk(acme.reviewer.open("/admin/tickets/"), "ask_for_drafts", "T-42").submit(answered="yes")
    assert acme.outcome(proposal)["state"] == "superseded"


def test_events_are_replayed_in_bulk(acme, hook):
    save_endpoint(actor=acme.operator, name="n8n", new=True, url=hook.url)
    acme.says()
    work()
    acme.admin.post("/admin/events/", action="replay_all", index=0, _selected_action=[OutgoingEvent.objects.get().pk])
    work()
    assert len(hook.requests) == 2


def test_a_list_sorts_by_a_column_and_labels_its_cells(acme):
    acme.says(ticket="T-urgent", priority="urgent")
    acme.says(ticket="T-low", priority="low")
    ascending = acme.lead.open(link(acme.lead.open("/admin/tickets/"), "Priority"))
    descending = acme.lead.open(link(ascending, "Priority"))
    assert ascending.text.index("T-low") < ascending.text.index("T-urgent")
    assert descending.text.index("T-low") > descending.text.index("T-urgent")
    assert 'data-label="Priority"' in ascending.html
