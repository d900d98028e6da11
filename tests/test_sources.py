"""Copying n8n's chat memory, from a real PostgreSQL and a real Redis."""

import io
import json
from datetime import timedelta
from urllib.parse import quote, urlsplit
from uuid import uuid4

import psycopg
import pytest
from django.core.management import call_command
from django.db import transaction
from django.db.models import F
from hypothesis import given, settings
from hypothesis import strategies as st

from conversations.actions.sources import check_source, save_source
from conversations.actions.sync import due_sources, open_source, sync_slice
from conversations.models import Session, Source, Turn
from conversations.sources.postgres import WINDOW_ROWS
from supportdesk.core.lib.errors import Refusal
from supportdesk.ops.embedded import free_port
from tests.support.cast import at_once, command, later
from tests.support.memory import chat, database_url, row

CALL = {"name": "lookup", "args": {"topic": "billing"}, "type": "tool_call"}
SHAPES = [
    (row("human", "Grüße"), "human", "Grüße"),
    (row("ai", [], tool_calls=[CALL]), "ai", ""),
    (row("ai", 'Calling lookup with input: {"topic":"billing"}', tool_calls=[CALL]), "ai", ""),
    (row("tool", '[{"a":1}]', name="lookup"), "tool", '[{"a":1}]'),
    (row("ai", [{"type": "thinking", "thinking": "Pondering"}, {"type": "text", "text": "Hello"}]), "ai", "Hello"),
    (row("ai", '{"output":{"body":"Hej Maja"}}'), "ai", "Hej Maja"),
    (row("ai", '[Used tools: Tool: lookup, Input: {}, Result: [{"a":"] x"}]] See [1] too'), "ai", "See [1] too"),
    (row("ai", "<think>Musing</think>\nDone", additional_kwargs={"reasoning_content": "Reasoning"}), "ai", "Done"),
    (row("human", [{"type": "text", "text": "Look"}, {"type": "image_url"}]), "human", "Look\n[image_url]"),
    (row("AIMessageChunk", "Streamed"), "ai", "Streamed"),
    (row("generic", "Any role", role="user"), "human", "Any role"),
    (row("system", "Be kind"), "system", "Be kind"),
]


def test_every_shape_of_row_is_readable_and_keeps_its_raw_form(acme, store):
    store.write("s", [shape for shape, _, _ in SHAPES] + [row("unheard-of", "Odd"), "not JSON"])
    assert store.sync().error == ""
    *turns, odd, broken = store.turns("s")
    assert [(each["role"], each["text"]) for each in turns] == [shape[1:] for shape in SHAPES]
    assert "Odd" in odd["text"]
    assert "not JSON" in broken["raw"]
    assert "Pondering" in turns[4]["raw"]
    page = acme.auditor.open(Session.objects.get().get_absolute_url())
    assert all(
        part in page.text
        for part in ("time unknown, first seen on", "Pondering", "Tool call lookup", "couldn't be read")
    )


@pytest.mark.parametrize("afresh", [True, False])
@pytest.mark.parametrize(
    ("steps", "texts"),
    [
        (["ab"], ["a", "b", "(c)"]),
        (["", "a", "ab"], ["a", "b", "(c)"]),
        (["abd"], ["a", "b", "(c)", "d"]),
        (["axc"], ["a", "(b)", "c", "x"]),
        (["abca"], ["a", "b", "c", "a"]),
        (["ab", "abd", "abdxc"], ["a", "b", "(c)", "d", "x", "c"]),
    ],
)
def test_a_rewrite_doubles_nothing_and_what_was_removed_stays(store, steps, texts, afresh):
    for step in ("abc", *steps):
        store.rewrite("s", chat(*step))
        store.sync(afresh)
    assert store.texts("s") == texts


def test_a_rewrite_far_behind_the_newest_rows_is_noticed_at_once(table, monkeypatch):
    monkeypatch.setattr("conversations.actions.sync.LOOK_BACK", 1)
    table.write("s", chat("a", "b", "c"))
    table.write("other", chat(*"uvwxyz"))
    table.sync()
    table.rewrite("s", chat("a", "b"))
    table.sync(afresh=False)
    assert table.texts("s") == ["a", "b", "(c)"]


def test_after_any_changes_our_live_turns_are_the_stores(store, monkeypatch):
    monkeypatch.setattr("conversations.sources.postgres.WINDOW_ROWS", 3)
    step = st.tuples(
        st.sampled_from(["s", "t"]), st.booleans(), st.text("abc", max_size=4), st.sampled_from([None, True, False])
    )

    @settings(max_examples=20)
    @given(st.lists(step, max_size=6))
    def check(steps):
        expected, savepoint = {"s": "", "t": ""}, transaction.savepoint()
        for session in expected:
            store.clear(session)
        for session, rewrites, texts, afresh in steps:
            (store.rewrite if rewrites else store.write)(session, [row("human", text) for text in texts])
            expected[session] = texts if rewrites else expected[session] + texts
            if afresh is not None:
                store.sync(afresh)
        store.sync()
        live = Turn.objects.filter(removed_at=None)
        found = {name: sorted(live.filter(session__name=name).values_list("text", flat=True)) for name in expected}
        transaction.savepoint_rollback(savepoint)
        assert found == {name: sorted(texts) for name, texts in expected.items()}

    check()


def test_the_same_greeting_long_after_a_session_expired_is_a_new_turn(store):
    store.write("s", chat("Hi", "Hello"))
    store.sync()
    store.clear("s")
    store.sync()
    assert store.texts("s") == ["(Hi)", "(Hello)"]
    Turn.objects.update(removed_at=F("removed_at") - timedelta(hours=1))
    store.write("s", chat("Hi", "Hello"))
    store.sync()
    assert store.texts("s") == ["(Hi)", "(Hello)", "Hi", "Hello"]


def test_a_row_that_commits_out_of_order_is_not_missed(table):
    table.write("s", chat("first"))
    with psycopg.connect(database_url()) as slow:
        slow.execute(
            f"INSERT INTO {table.table} (session_id, message) VALUES ('s', %s)", [json.dumps(row("ai", "slow"))]
        )
        table.write("s", chat("quick"))
        table.sync()
    table.sync(afresh=False)
    assert table.texts("s") == ["first", "slow", "quick"]


def test_a_table_that_starts_its_ids_again(table):
    table.write("s", chat("a", "b"))
    table.sync()
    table.sql(f"TRUNCATE {table.table} RESTART IDENTITY")
    table.write("s", chat("x"))
    table.sync(afresh=False)
    assert table.texts("s") == ["(a)", "(b)", "x"]


def test_a_sync_resumes_and_shows_its_progress(acme, table, monkeypatch):
    monkeypatch.setattr("conversations.sources.postgres.WINDOW_ROWS", 2)
    table.write("s", chat(*"abcdefgh"))
    table.sync(seconds=1e-9)
    assert "Reading, 25%" in acme.admin.open("/admin/sources/").text
    assert table.texts("s") == ["a", "b"]
    table.sync(afresh=False)
    assert table.texts("s") == list("abcdefgh")


@pytest.mark.django_db(transaction=True)
def test_workers_and_the_command_may_sync_at_once(table):
    def as_a_worker(**delay):
        for pk in due_sources(now=later(**delay)):
            sync_slice(source_pk=pk, now=later(**delay))

    table.write("s", chat(*"abcdefgh"))
    at_once(as_a_worker, as_a_worker, table.sync, table.sync)
    assert table.texts("s") == list("abcdefgh")
    assert due_sources(now=later()) == []
    table.write("s", chat("i"))
    as_a_worker(seconds=20)
    assert table.texts("s")[-1] == "i"


def test_half_an_emoji_and_a_huge_row_stop_nothing(acme, lists):
    huge = "".join(chr(0x20000 + n * 7 % 40_000) for n in range(80_000))
    lists.write("s", [row("ai", [], tool_calls=[{"name": "x", "args": "\ud83d"}]), row("human", huge)])
    assert lists.sync().error == ""
    assert acme.lead.open(Session.objects.get().get_absolute_url()).status == 200


def test_other_redis_keys_are_passed_over(lists):
    lists.client.lpush("bull:jobs:wait", "17")
    lists.client.set("cache", "x")
    lists.write("s", chat("Hi"))
    assert lists.sync().error == ""
    assert [session.name for session in Session.objects.all()] == ["s"]


@pytest.mark.parametrize(
    "name",
    [
        "c-9",
        "c-9__Postgres_Chat_Memory",
        "DANA@example.com",
        "+1 (202) 555-0199",
        "2025550199",
        "whatsapp:+12025550199",
        "12025550199@s.whatsapp.net",
    ],
)
def test_a_session_attaches_to_the_customer_whom_its_id_names(acme, table, name):
    table.write(name, chat("Hi"))
    table.write("c-90", chat("Someone else"))
    table.write("+1 303 555 0199", chat("Someone else"))
    table.sync()
    acme.says(customer={"id": "c-9", "email": "dana@example.com", "phone": "+12025550199"})
    table.sync()
    assert [session.name for session in Session.objects.filter(customer=acme.ticket().customer)] == [name]
    assert [each["text"] for each in table.turns(quote(name))] == ["Hi"]


def test_a_session_follows_its_tickets_team_and_a_lead_attaches_the_rest(acme, table):
    ours = acme.says(team="billing")["conversationKey"]
    table.write(f"{ours}__Memory", chat("Under our key"))
    table.write("stray", chat("Unattached"))
    table.sync()
    billing = acme.token("audit", teams=["billing"])
    assert [billing.get(f"/conversations/{name}/turns").status_code for name in (ours, "stray")] == [200, 404]
    listing = acme.lead.open("/admin/conversations/?whose=nobody").text
    assert "stray" in listing
    assert ours not in listing
    url = Session.objects.get(name="stray").get_absolute_url()
    assert [acme.auditor.post(url, to="T-42").status, acme.lead.post(url, to="T-0").status] == [403, 422]
    assert "by a lead" in acme.lead.post(url, to="T-42").text
    table.write("stray", chat("More"))
    table.sync()
    assert len(billing.get("/conversations/stray/turns").json()["items"]) == 2


def test_the_connection_test_says_what_is_wrong(acme, table, redis_url):
    schema, good = table.table.split(".")[0], urlsplit(database_url())
    table.sql(f'CREATE TABLE {schema}."Other %s" (id int)')
    for n, (url, name, named) in enumerate(
        [
            (good._replace(netloc=f"127.0.0.1:{free_port()}").geturl(), "", "Check the host and port"),
            (good._replace(path="/missing").geturl(), "", 'database "missing" does not exist'),
            (good.geturl(), f"{schema}.missing", "There is no table"),
            (good.geturl(), f'{schema}."Other %s"', "no message or session_id column"),
            (redis_url.replace("s3cret", "wrong"), "", "Check the user and password"),
            (f"redis://127.0.0.1:{free_port()}", "", "Check the host, port"),
        ]
    ):
        save_source(actor=acme.operator, name=f"s{n}", new=True, url=url, table=name)
        assert named in check_source(actor=acme.operator, name=f"s{n}").error
    assert "There is no table" in acme.admin.open("/admin/sources/").text
    table.write("s", chat("Hi"))
    with pytest.raises(Refusal, match="s0: PostgreSQL said"):
        call_command("source", "sync", "--tenant=acme", stdout=io.StringIO())
    assert table.texts("s") == ["Hi"]


@pytest.mark.parametrize("name", ["tickets_message", "public.Conversations_Turn", "a; DROP TABLE b", "a.b.c"])
def test_a_source_cannot_be_aimed_at_our_own_tables(acme, name):
    with pytest.raises(Refusal, match=r"own tables|must be a name"):
        save_source(actor=acme.operator, name="s", new=True, url=database_url(), table=name)


def test_a_private_source_needs_an_operator_and_its_url_cannot_name_another_host(acme, table):
    assert acme.admin.post("/admin/sources/add/", name="mine", url=database_url()).status == 403
    save_source(
        actor=acme.operator, name="postgres", new=False, url=f"{database_url()}?port={free_port()}&hostaddr=::1"
    )
    assert table.sync().error == ""


def test_the_sql_that_we_offer_adds_a_timestamp_without_inventing_old_ones(acme, table):
    table.write("s", chat("old"))
    call_command("source", "test", "postgres", "--tenant=acme", stdout=(out := io.StringIO()), stderr=io.StringIO())
    for statement in out.getvalue().replace(" CONCURRENTLY", "").splitlines():  # It would wait for this test to end.
        table.sql(statement)
    table.write("s", chat("new"))
    assert table.sync().traits == {"indexed": True, "dated": True}
    assert [bool(each["at"]) for each in table.turns("s")] == [False, True]


def test_a_provisioned_role_can_do_what_n8n_does_and_nothing_else(acme, globex, table):
    if not table.sql("SELECT rolsuper OR rolcreaterole FROM pg_roles WHERE rolname = current_user").fetchone()[0]:
        pytest.skip("DATABASE_URL's user can't create roles.")
    out, name = io.StringIO(), uuid4().hex
    call_command("source", "provision", name, database_url(), "--tenant=acme", stdout=out, stderr=io.StringIO())
    made = dict(line.split("=", 1) for line in out.getvalue().splitlines())
    try:
        with psycopg.connect(made["url"], autocommit=True) as n8n:
            n8n.execute("CREATE TABLE IF NOT EXISTS n8n_chat_histories (id serial, session_id text, message jsonb)")
            n8n.execute(
                f"INSERT INTO {made['table']} (session_id, message) VALUES ('s', %s)", [json.dumps(row("ai", "Hi"))]
            )
            for forbidden in (
                "SELECT FROM public.tickets_ticket",
                "CREATE TABLE public.x ()",
                f"SELECT FROM {table.table}",
            ):
                with pytest.raises(psycopg.errors.InsufficientPrivilege):
                    n8n.execute(forbidden)
        call_command("source", "sync", "--tenant=acme", stdout=out)
        assert [(each["text"], bool(each["at"])) for each in table.turns("s")] == [("Hi", True)]

        line = f"source provision {name} {database_url()} --tenant=acme"
        with pytest.raises(Refusal, match="--again"):
            command(line)
        with pytest.raises(Refusal, match="never provisioned"):
            command(f"{line} --tenant={globex.slug} --again")
        table.sql(f"DROP OWNED BY {made['user']}; DROP ROLE {made['user']}")  # As after a restore.
        for before in ("source sync", f"source remove {name}"):
            with psycopg.connect(command(f"{line} --again").rpartition("url=")[2].strip()) as n8n:
                assert n8n.execute("SELECT session_id FROM n8n_chat_histories").fetchall() == [("s",)]
            command(f"{before} --tenant=acme")
        assert "password=" in command(f"{line} --again")
    finally:
        table.sql(f"DROP SCHEMA {made['user']} CASCADE; DROP ROLE {made['user']}")


def test_a_window_reads_no_more_of_a_large_table_than_it_holds(table):
    table.sql(f"INSERT INTO {table.table} (session_id, message) SELECT 's', '1' FROM generate_series(1, 40000)")
    table.sql(f"ANALYZE {table.table}")
    read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relid = %s::regclass"
    with open_source(Source.objects.get()) as memory, memory.connection.transaction():
        assert len(memory.rows_after(0)) == WINDOW_ROWS
        assert memory.run(read, table.table)[0][0] < 2 * WINDOW_ROWS
