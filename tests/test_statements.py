"""What the hot paths cost in statements, and that prepared statements behave like any others."""

import re
from contextlib import suppress

import pytest
from django.db import DataError, IntegrityError, connection, transaction
from django.db.models import F
from django.db.models.expressions import RawSQL
from django.db.models.signals import post_save
from django.db.transaction import TransactionManagementError
from django.test.utils import CaptureQueriesContext
from hypothesis import example, given, settings
from hypothesis import strategies as st

from supportdesk.core.lib.db import lock_names
from supportdesk.core.lib.prepared import fetch_one, run, store
from supportdesk.core.lib.words import join_pending_words
from supportdesk.core.tenants.models import Team, Tenant
from tests.support.cast import claim, later
from tickets.models import Message

STORABLE = st.text(st.characters(codec="utf-8", exclude_characters="\x00"), max_size=40)


def statements(work):
    with CaptureQueriesContext(connection) as made:
        work()
    # A process looks up the latest seal, and stores a token's count, only now and then.
    return len([each for each in made if not re.search(r"SAVEPOINT|audit_seal|UPDATE .?tenants_token", each["sql"])])


def test_the_hot_paths_take_few_statements_however_much_came_before(acme):
    def costs(ticket):
        proposal, page = {}, []
        return {
            "intake": statements(lambda: acme.says(ticket=ticket, team="billing")),
            "proposal": statements(lambda: proposal.update(acme.propose(ticket=ticket, ticketVersion=1))),
            "review screen": statements(lambda: page.append(reviewer.open(proposal))),
            "approval": statements(page[0].approve),
            "sending": statements(lambda: (job := claim()).record(job.call())),
            "ticket page": statements(lambda: acme.ticket_page(reviewer, ticket)),
            "search": statements(lambda: lead.open("/admin/search/?q=charged")),
        }

    reviewer, lead = acme.reviewer, acme.lead
    *_, fourth, _, _, seventh = (costs(f"T-{n}") for n in range(7))
    writes = {"intake": 14, "proposal": 5, "approval": 48, "sending": 29}  # An approval's include the next page's.
    assert fourth == seventh == writes | {"review screen": 24, "ticket page": 22, "search": 29}


@settings(max_examples=60)
@given(STORABLE)
@example("'); DELETE FROM tenants_team; -- \\' %s $1 \"")
def test_any_text_stays_text(acme, text):
    with transaction.atomic():
        team = Team(tenant=acme.tenant, name=text)
        store(team)
        assert fetch_one(Team, "name = %s", text) == team == Team.objects.get(name=text)
        assert run("SELECT %s::text, %s::text[]", text, [text]) == [(text, [text])]
        transaction.set_rollback(True)


def test_an_error_is_raised_by_the_statement_that_causes_it(acme):
    with pytest.raises(IntegrityError), transaction.atomic():
        store(Tenant(slug="acme", name="Again"))
    with pytest.raises(DataError), transaction.atomic():
        run("SELECT %s::text", "a\x00b")
    assert Tenant.objects.count() == 1


def test_the_busiest_writes_send_signals_and_keep_one_version_each(acme):
    heard = []

    def listen(sender, created, **_):
        heard.append((sender.__name__, created))

    post_save.connect(listen)
    acme.drafted()
    post_save.disconnect(listen)
    assert {("Ticket", True), ("Message", True), ("Draft", True), ("Ticket", False), ("AuditEvent", True)} <= set(heard)
    assert [each.status for each in acme.ticket().history.all()] == ["drafted", "open"]


def test_an_expression_is_saved_as_the_orm_would(acme):
    acme.says()
    ticket = acme.ticket()
    ticket.rejections = F("rejections") + 2
    store(ticket)
    assert acme.ticket().rejections == 2


def test_values_travel_apart_from_the_statement(acme):
    seen = Tenant.objects.annotate(sent=RawSQL("current_query()", [])).exclude(name="Dana's secret").get().sent
    assert "secret" not in seen
    assert "secret" not in run("SELECT current_query(), %s::text", "Dana's secret")[0][0]


def test_a_list_of_more_ids_than_a_statement_can_bind_still_works(acme):
    assert Tenant.objects.filter(pk__in=[acme.tenant.pk, *range(-70_000, 0)]).count() == 1


def test_postgresql_refuses_a_row_of_another_tenant_than_its_tickets(acme, globex):
    with transaction.atomic():
        store(Message(tenant=acme.tenant, ticket=globex.ticket(), author="note", sent_at=later(), position=later()))
        with pytest.raises(IntegrityError, match="tenant_is_tickets"):
            connection.check_constraints()
        transaction.set_rollback(True)


@pytest.mark.django_db(transaction=True)
class TestTransactions:
    def test_a_caught_failure_never_passes_for_a_commit(self):
        announced = []
        with transaction.atomic():
            transaction.on_commit(lambda: announced.append(True))
            store(Tenant(slug="a", name="a"))
            with suppress(IntegrityError):
                store(Tenant(slug="a", name="a"))
            with pytest.raises(TransactionManagementError):
                run("SELECT 1")
        assert not Tenant.objects.exists()
        assert not announced

    def test_a_lock_needs_a_transaction(self):
        with pytest.raises(TransactionManagementError):
            lock_names("anything")

    def test_statements_are_prepared_again_on_a_new_connection(self):
        store(Tenant(slug="a", name="a"))
        connection.close()
        store(Tenant(slug="b", name="b"))
        assert Tenant.objects.count() == 2


def test_waiting_words_join_their_index_and_are_still_found(acme):
    acme.says("My zeppelin has not come.")
    join_pending_words()
    assert run("SELECT gin_clean_pending_list('message_words')") == [(0,)]
    assert "has not come" in acme.lead.open("/admin/search/?q=zeppelin").text
