"""What the hot paths cost in statements, and that statements which travel together behave like any others."""

import re
from contextlib import suppress

import pytest
from django.db import DataError, IntegrityError, connection, transaction
from django.db.transaction import TransactionManagementError
from django.test.utils import CaptureQueriesContext
from hypothesis import example, given, settings
from hypothesis import strategies as st

from supportdesk.core.lib.db import lock_names
from supportdesk.core.lib.rows import fetch_one, read_ahead, run, write
from supportdesk.core.tenants.models import Team, Tenant
from tests.support.cast import claim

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
    writes = {"intake": 23, "proposal": 9, "approval": 41, "sending": 26}  # An approval's include the next page's.
    assert fourth == seventh == writes | {"review screen": 19, "ticket page": 21, "search": 26}


@settings(max_examples=60)
@given(STORABLE)
@example("'); DELETE FROM tenants_team; -- \\' %s $1 \"")
def test_any_text_stays_text(acme, text):
    with transaction.atomic():
        write(team := Team(tenant=acme.tenant, name=text))
        assert fetch_one(Team, "name = %s", text) == team == Team.objects.get(name=text)
        assert run("SELECT %s::text, %s::text[]", text, [text]).all() == [(text, [text])]
        transaction.set_rollback(True)


@pytest.mark.django_db(transaction=True)
class TestWaitingStatements:
    @staticmethod
    def add(slug):
        write(Tenant(slug=slug, name=slug), needs_id=False)

    @staticmethod
    def stored():
        return sorted(Tenant.objects.values_list("slug", flat=True))

    def test_go_before_the_next_read_or_with_the_commit(self):
        with transaction.atomic():
            self.add("a")
            assert self.stored() == ["a"]
            self.add("b")
        assert self.stored() == ["a", "b"]

    def test_share_the_fate_of_their_own_transaction_or_savepoint(self):
        with suppress(KeyError), transaction.atomic():
            self.add("a")
            raise KeyError
        with transaction.atomic():
            self.add("b")
            with suppress(KeyError), transaction.atomic():
                self.add("c")
                raise KeyError
            self.add("d")
        assert self.stored() == ["b", "d"]

    def test_commit_nothing_and_announce_nothing_when_one_fails(self):
        announced = []

        @transaction.atomic
        def add_twice():
            transaction.on_commit(lambda: announced.append(True))
            for slug in "aba":
                self.add(slug)

        with pytest.raises(IntegrityError):
            add_twice()
        self.add("c")
        assert (self.stored(), announced) == (["c"], [])

    def test_a_caught_failure_never_passes_for_a_commit(self):
        @transaction.atomic
        def add_twice_and_look():
            self.add("a")
            self.add("a")
            with suppress(IntegrityError):
                run("SELECT 1").all()

        with pytest.raises(TransactionManagementError):
            add_twice_and_look()
        assert self.stored() == []

    def test_a_lock_needs_a_transaction(self):
        with pytest.raises(TransactionManagementError):
            lock_names("anything")

    def test_a_savepoint_rolls_back_behind_a_pooler(self, monkeypatch):
        connection.ensure_connection()
        monkeypatch.setattr(connection, "preamble", "SET LOCAL statement_timeout = 30000")
        with transaction.atomic():
            self.add("a")
            with pytest.raises(IntegrityError), transaction.atomic():
                Tenant.objects.create(slug="a")
        assert self.stored() == ["a"]

    def test_what_is_read_ahead_serves_one_call_of_its_own_transaction(self):
        def count():
            [(found,)] = run("SELECT count(*) FROM tenants_tenant")
            return found

        with transaction.atomic():
            read_ahead(count)
            self.add("a")
            assert (count(), count()) == (0, 1)
            read_ahead(count)
            self.add("b")
        assert count() == 2

    def test_are_prepared_again_on_a_new_connection(self):
        self.add("a")
        connection.close()
        self.add("b")
        assert self.stored() == ["a", "b"]

    def test_refuse_what_postgresql_would_cut_short(self):
        with pytest.raises(DataError):
            run("SELECT %s::text", "a\x00b").all()
