"""What concerns a person: the timeline, search, export, erasure, holds and retention give one answer."""

import io
import json
import re
import zipfile
from urllib.parse import urlencode, urlsplit
from uuid import uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conversations.actions.sources import save_source
from conversations.models import Session, Turn
from supportdesk.privacy.actions.erasing import run_due_erasures, run_erasure, start_erasure
from supportdesk.privacy.actions.retention import purge
from supportdesk.privacy.models import Erasure
from tests.support.cast import DANA, at_once, command, everything_stored, exported, later, work
from tests.support.memory import chat, database_url, read_only
from tests.support.undone import undone
from tickets.models import Customer, Ticket

ALICE = {"id": "alice", "email": "alice@example.com", "name": "Alice"}
BOB = {"id": "bob", "email": "bob@example.com", "name": "Bob"}
INTACT = "The trail is intact.\n"


def url_of(name):
    return Customer.objects.get(external_id=name).get_absolute_url()


def timeline(desk, name):
    return desk.lead.open(f"{url_of(name)}timeline/").text


def erase(name, *options):
    return command("erase --tenant acme --yes --customer", name, *options)


def hold(desk, name, held="on"):
    desk.lead.post(f"{url_of(name)}hold/", held=held)


def purge_everything(desk):
    desk.set(retention_days=1)
    purge(actor=desk.operator, now=later(days=2))


def stored():
    return str(everything_stored())


class World:
    """Three people and two tickets. Every text is a word of its own, and we note whose it should be."""

    PEOPLE = ("ann", "ben", "cat")

    def __init__(self, desk):
        self.desk = desk
        self.emails = {name: [f"{name}@example.com"] for name in self.PEOPLE}
        self.holders = {"A": "ann", "B": "ben"}
        self.whose = {}
        self.follows = {"A": [], "B": []}
        self.tickets = {}
        desk.says("Hello", "C", customer=self.identity("cat"))
        for ticket in self.holders:
            self.write(ticket, self.holders[ticket])

    def identity(self, name):
        return {"id": name, "email": self.emails[name][-1]}

    def word(self, ticket, name):
        word = f"word{'abcdefghijklmnopqrstuvwxyz'[len(self.whose)]}x"
        self.whose[word] = name
        self.tickets[word] = ticket
        return word

    def write(self, ticket, name):
        """A third party writes from the first address that they ever had."""
        word = self.word(ticket, name)
        is_holder = name == self.holders[ticket]
        sender = {} if is_holder else {"from": self.emails[name][0]}
        self.desk.says(word, ticket, sender, customer=self.identity(self.holders[ticket]))
        if is_holder:
            self.follows[ticket].append(word)

    def reply(self, ticket, _):
        self.write(ticket, self.holders[ticket])
        self.desk.approve(self.desk.propose(self.word(ticket, self.holders[ticket]), ticket))
        work()

    def move(self, ticket, name):
        self.desk.patch(ticket, customer=self.identity(name))
        self.holders[ticket] = name
        self.whose |= dict.fromkeys(self.follows[ticket], name)

    def hand_over(self, ticket, name):
        self.desk.patch(ticket, customer=self.identity(name), earlierWrote=True)
        if name != self.holders[ticket]:
            self.follows[ticket] = []
        self.holders[ticket] = name

    def correct(self, _, name):
        self.emails[name].append(f"{name}{len(self.emails[name])}@example.com")
        self.desk.lead.post(url_of(name), external_id=name, email=self.emails[name][-1])


def words_in(text):
    return set(re.findall(r"word[a-z]x", text))


def test_every_view_of_a_person_agrees(acme):
    step = st.tuples(
        st.sampled_from(["write", "reply", "move", "hand_over", "correct"]),
        st.sampled_from("AB"),
        st.sampled_from(World.PEOPLE),
    )
    assert acme.lead and acme.reviewer  # They must outlast the examples.

    @settings(max_examples=12)
    @given(st.lists(step, min_size=3, max_size=8), st.sampled_from(World.PEOPLE))
    def check(steps, name):
        with undone():
            world = World(acme)
            for verb, ticket, who in steps:
                getattr(world, verb)(ticket, who)
            theirs = {word for word, owner in world.whose.items() if owner == name}

            assert words_in(timeline(acme, name)) == theirs
            assert words_in(exported(acme, world.emails[name][0])) == theirs
            query = urlencode({"q": world.emails[name][0], "from": "2020-01-01"})
            assert words_in(acme.api.get(f"/search?{query}").content.decode()) == theirs
            with undone():
                erase(name)
                assert words_in(stored()) == set(world.whose) - theirs
                assert f"{name}@" not in stored()
                assert command("audit verify") == INTACT
            with undone():
                hold(acme, name)
                Ticket.objects.update(status="closed")
                purge_everything(acme)
                kept = {world.tickets[word] for word in theirs} | {t for t, who in world.holders.items() if who == name}
                assert words_in(stored()) == {word for word, ticket in world.tickets.items() if ticket in kept}

    check()


def test_what_she_was_told_stays_hers_and_facts_follow_the_ticket(acme):
    acme.set(facts=True)
    acme.approved("Told to Alice", customer=ALICE)
    work()
    acme.api.post("/tickets/T-42/facts", {"text": "Learned there"})
    snapshot = acme.patch(customer=BOB)
    assert "Told to Alice" not in str(snapshot) + str(acme.says(ticket="next", customer=BOB))
    assert "to Alice, not to this customer" in acme.ticket_page(acme.reviewer).text
    assert "Learned there" in exported(acme, "bob")
    assert "Learned there" not in exported(acme, "alice")

    erase("bob")
    assert "Told to Alice" in timeline(acme, "alice")
    assert command("audit verify") == INTACT
    erase("alice")
    assert Ticket.objects.exclude(salt="").count() == 0
    assert command("audit verify") == INTACT


def test_an_erased_message_says_so_and_needs_no_answer(acme):
    acme.says(ticket="hers")
    acme.says("Bob's words", customer=BOB)
    acme.says("Dana's words", customer=BOB, message={"from": "dana@example.com"})
    acme.approve(acme.propose("As Dana's words say"))
    erase("c-9")
    assert acme.delivery()["state"] == "cancelled"
    assert [each["unanswered"] for each in acme.snapshot()["messages"]] == [True, False]
    assert re.search(r"Bob's words.*Erased ·", acme.ticket_page(acme.lead).text)


def test_an_erasure_that_a_hold_keeps_from_ending_ends_when_that_is_lifted(acme):
    acme.says(ticket="hers")
    acme.says("Dana's words", customer=BOB, message={"from": "dana@example.com"})
    hold(acme, "bob")
    assert "Outstanding" in erase("c-9")
    hold(acme, "bob", "off")
    run_due_erasures(now=later(minutes=6))
    assert Erasure.objects.get().state == "done"
    assert "dana" not in stored().lower()


def test_a_session_under_her_tickets_id_is_hers(acme, store):
    store.write("T-42__Memory", chat("Under the id"))
    store.sync()
    acme.says()
    assert "Under the id" in exported(acme, "c-9")
    assert "Under the id" in timeline(acme, "c-9")
    store.sync()
    assert Session.objects.get().ticket == acme.ticket()
    erase("c-9")
    assert store.sessions() == set()


def test_a_session_id_that_means_two_people_is_left_for_a_lead(acme, table):
    acme.says(ticket="his", customer={"id": "1001"})
    table.write("1001", chat("Whose?"))
    table.sync()
    acme.says(ticket="1001")
    assert "Whose?" not in exported(acme, "1001") + exported(acme, "c-9")
    assert "The session '1001' may be shared" in erase("c-9")
    table.sync()
    assert "Whose?" not in exported(acme, "1001")

    acme.lead.post(Session.objects.get().get_absolute_url(), to="his")
    assert "Whose?" in exported(acme, "1001")
    command(f"erase --tenant acme --resume {Erasure.objects.get().pk} --include-shared")
    assert table.sessions() == {"1001"}


@pytest.mark.parametrize(
    ("name", "prompt"), [("dana@example.com", "Hi"), ("T-42", "Hi"), ("x", "I'm dana@example.com")]
)
def test_a_hold_keeps_a_session_that_was_copied_before_we_knew_her(acme, store, name, prompt):
    store.write(name, chat(prompt, "Hello"))
    store.write("anyone", chat("Hi", "Hello"))
    store.sync()
    acme.says()
    hold(acme, "c-9")
    purge_everything(acme)
    assert store.sessions() == {each.name for each in Session.objects.all()} == {name}


def test_a_lead_settles_detaches_and_undoes_whose_a_session_is(acme, table):
    acme.says()
    acme.says(ticket="his", customer=BOB)
    table.write("c-9", chat("Send it to bob@example.com"))
    table.sync()
    url = Session.objects.get().get_absolute_url()

    def exports():
        table.write("c-9", chat("Yes, bob@example.com"))
        table.sync()
        return [name for name in ("c-9", "bob") if "Send it" in exported(acme, name)]

    assert exports() == []
    acme.lead.post(url, customer=acme.ticket().customer_id)
    assert exports() == ["c-9"]
    assert "Nobody's" in acme.lead.post(url, do="detach").text
    assert exports() == []
    assert "points to 2 customers" in acme.lead.post(url, do="unsettle").text
    acme.lead.post(url, to="dana@example.com")
    erase("c-9")
    assert table.sessions() == set()


@pytest.mark.parametrize("name", ["redis", "another"])
def test_a_source_that_is_added_again_doubles_nothing_and_brings_nothing_back(acme, lists, redis_url, name):
    acme.says()
    lists.write("c-9", chat("Dana here"))
    lists.write("other", chat("Hi", "Hello"))
    read_only(lists, redis_url)
    erase("c-9")
    command("source remove redis --tenant acme")
    assert "Not reached" in erase("c-9")

    command(f"source add {name} {redis_url} --tenant acme")
    command("source sync --tenant acme")
    assert lists.texts("other") == ["Hi", "Hello"]
    assert "Dana" not in stored()
    run_due_erasures(now=later())
    assert lists.sessions() == {"other"}
    assert Erasure.objects.get().sources == {name: {"deleted": 1}}


def test_rows_written_while_a_source_was_removed_do_not_outlast_an_erasure(acme, table):
    acme.says(customer=DANA | {"phone": "+12025550199"})
    table.write("old", chat("Past retention", "Yes"))
    table.sync()
    command("source remove postgres --tenant acme")
    table.write("whatsapp:+12025550199", chat("Dana here"))
    erase("c-9")
    purge_everything(acme)
    command(f"source add postgres {database_url()} --tenant acme --table {table.table}")
    table.sync()
    run_due_erasures(now=later())
    assert Turn.objects.count() == 0
    assert table.sessions() == {"old"}


@pytest.fixture
def guarded(acme, table):
    """The table under row-level security, read by a login that doesn't own it. Gives a way to set the policy."""
    role, schema = f"reader_{uuid4().hex}", table.table.split(".")[0]
    table.sql(f"CREATE ROLE {role} LOGIN PASSWORD 'x'; GRANT USAGE ON SCHEMA {schema} TO {role}")
    table.sql(f"CREATE VIEW {schema}.chats WITH (security_invoker) AS SELECT * FROM {table.table}")
    table.sql(f"GRANT SELECT, DELETE ON ALL TABLES IN SCHEMA {schema} TO {role}")
    table.sql(f"ALTER TABLE {table.table} ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON {table.table} USING (true)")
    server = urlsplit(database_url())
    url = server._replace(netloc=f"{role}:x@{server.hostname}:{server.port}").geturl()
    save_source(actor=acme.operator, name="postgres", new=False, url=url)
    yield lambda condition: table.sql(f"ALTER POLICY own ON {table.table} USING ({condition})")
    table.sql(f"DROP OWNED BY {role}; DROP ROLE {role}")


@pytest.mark.parametrize("through_a_view", [False, True])
def test_rows_that_a_policy_may_hide_keep_an_erasure_outstanding(acme, table, guarded, through_a_view):
    if through_a_view:
        command(f"source set postgres --tenant acme --table {table.table.split('.')[0]}.chats")
    acme.says()
    for name in ("seen", "hidden"):
        table.write(name, chat("Hi"))
    table.sync()
    guarded("session_id = 'seen'")
    table.write("c-9", chat("Dana here"))
    assert re.search("Outstanding.*Row-level security", erase("c-9"), re.DOTALL)
    assert table.texts("hidden") == ["Hi"]

    guarded("true")
    table.sync()
    assert "Dana" not in stored()
    assert re.search("Done.*Deleted: 1", erase("c-9"), re.DOTALL)


def test_an_empty_table_whose_policy_shows_everything_lets_an_erasure_end(acme, guarded):
    acme.says()
    assert re.search("Done.*Deleted: 0", erase("c-9"), re.DOTALL)


def test_her_address_goes_from_the_stored_answers_of_others(acme):
    acme.says(ticket="hers")
    copied = {"ticketId": "cc", "customer": BOB, "message": {"id": 1, "body": "Hi", "cc": ["Dana <dana@example.com>"]}}
    acme.api.post("/tickets", copied, Idempotency_Key="1")
    acme.api.post("/tickets", {"ticketId": "moved", "customer": DANA}, Idempotency_Key="2")
    acme.patch("moved", customer=BOB)
    erase("c-9")
    assert acme.api.post("/tickets", copied, Idempotency_Key="1").status_code == 200
    assert "dana" not in stored().lower()


@pytest.mark.parametrize("ticket", ["T-42", "T-43"])
def test_a_ticket_that_arrives_during_an_erasure_is_a_new_customers(acme, table, ticket):
    acme.says("Old words")
    table.write("c-9", chat("Old turn"))
    erasure = start_erasure(actor=acme.operator, customer_pk=acme.ticket().customer_id)
    assert acme.says("New words", ticket)["earlierTickets"] == []
    run_erasure(erasure)
    assert "New words" in exported(acme, "c-9")
    assert "Old " not in stored()
    assert table.sessions() == set()
    assert command("audit verify") == INTACT


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("removal", ["erasure", "purge"])
def test_tickets_that_race_an_erasure_or_a_purge_end_with_a_living_customer(acme, removal):
    acme.set(retention_days=1)
    for number in range(5):
        customer = {"id": f"c-{number}"}
        acme.says(ticket=f"old-{number}", customer=customer, status="closed")
        pk = acme.ticket(f"old-{number}").customer_id
        removals = {
            "erasure": lambda pk=pk: run_erasure(start_erasure(actor=acme.operator, customer_pk=pk)),
            "purge": lambda: purge(actor=acme.operator, now=later(days=2)),
        }
        names = [f"new-{number}-{n}" for n in range(3)]
        at_once(removals[removal], *[lambda n=n, c=customer: acme.says(ticket=n, customer=c) for n in names])
    assert not Ticket.objects.filter(erased_at=None, customer__erased_at__isnull=False).exists()


def test_an_export_with_a_team_limit_says_that_it_is_partial(acme):
    acme.says(team="billing")
    response = acme.person("auditor", teams=["billing"]).client.post(f"{acme.customer_url()}export/")
    with zipfile.ZipFile(io.BytesIO(response.getvalue())) as archive:
        assert json.loads(archive.read("record.json"))["limitedToTeams"] == ["billing"]
        assert b"This record is partial" in archive.read("record.html")
    assert json.loads(exported(acme, "c-9"))["partial"] is False


def test_retention_takes_a_customer_with_the_last_thing_that_they_wrote(acme):
    acme.says(ticket="hers", status="closed")
    acme.says("Dana's words", customer=BOB, message={"from": "dana@example.com"})
    purge_everything(acme)
    assert "Dana's words" in exported(acme, "c-9")
    acme.api.post("/tickets", {"ticketId": "T-42", "status": "closed"})
    purge_everything(acme)
    assert Customer.objects.count() == 0


@pytest.mark.parametrize("sender", [{}, {"from": "bob@example.com"}])
def test_what_she_wrote_from_an_address_that_another_has_too_goes_with_her(acme, sender):
    acme.says(ticket="his", customer=BOB)
    acme.says(ticket="first")
    acme.says("Dana's words", customer={"id": "c-9", "email": "bob@example.com"}, message=sender)
    erase("c-9")
    assert "Dana's words" not in stored()


def test_a_helpdesk_that_goes_on_sending_a_disowned_address_gives_its_owner_nothing(acme):
    wrong = {"id": "c-9", "email": "bob@example.com"}
    acme.says(ticket="his", customer=BOB)
    acme.says(customer=wrong)
    acme.patch(customer=DANA, neverTheirs=True)
    acme.says("Dana's words", customer=wrong)
    assert "Dana's words" in exported(acme, "c-9")
    assert "Dana's words" not in exported(acme, "bob")


def test_her_message_stays_hers_when_another_record_gets_her_address(acme):
    acme.says(ticket="hers")
    acme.says("Dana's words", customer=BOB, message={"from": "dana@example.com"})
    acme.says(ticket="other", customer={"id": "c-10", "email": "dana@example.com"})
    assert "Dana's words" in exported(acme, "c-9")


def test_an_address_from_a_teams_token_is_in_her_record_but_matches_no_ticket(acme):
    acme.says(team="legal")
    call = {"ticketId": "T-1", "customer": {"id": "c-9", "email": "second@example.com"}}
    acme.token(teams=["billing"]).post("/tickets", call)
    acme.says("Dana's words", "his", customer=BOB, message={"from": "second@example.com"})
    assert "Dana's words" in exported(acme, "c-9")
    assert acme.says(ticket="new", customer={"email": "second@example.com"})["earlierTickets"] == []


def test_a_session_that_is_hers_only_by_a_guess_stays(acme, table):
    acme.says(customer={"id": "20270001", "phone": "612 345 679"})
    for name in ("+33612345679", "2027-0001", "612345679"):
        table.write(name, chat("Hi"))
    assert "'+33612345679' may be shared" in erase("20270001")
    assert table.sessions() == {"+33612345679", "2027-0001"}


def test_another_store_under_a_removed_sources_name_does_not_pass_for_it(acme, table):
    acme.says()
    table.sql(f"CREATE TABLE {table.table}_2 (LIKE {table.table})")
    command("source remove postgres --tenant acme")
    command(f"source add postgres {database_url()} --tenant acme --table {table.table}_2")
    assert "postgres (earlier): Not reached" in erase("c-9")


def test_an_old_preview_erases_nobody_who_was_merged_in_since(acme):
    acme.says()
    acme.says(ticket="his", customer=BOB)
    preview, bobs_page = acme.lead.open(f"{url_of('c-9')}erase/"), url_of("bob")
    acme.lead.post(f"{url_of('c-9')}merge/", other=acme.ticket("his").customer_id)
    assert "has changed since" in preview.submit(confirm="erase").text
    assert "merged into that of Dana" in acme.lead.post(f"{bobs_page}hold/", held="on").text
    assert not Erasure.objects.exists()
