import re

import psycopg
import pytest
from django.apps import apps
from django.db import connection

from conversations.actions.sources import save_source
from conversations.models import Session
from supportdesk.core.lib.errors import Refusal
from supportdesk.core.lib.personal import personal_fields
from supportdesk.core.webhooks.actions import save_endpoint
from supportdesk.ops.binaries import fetched
from supportdesk.ops.embedded import free_port
from supportdesk.privacy import columns
from supportdesk.privacy.actions import erasing, scrubbing
from supportdesk.privacy.models import Erasure
from tests.support.cast import at_once, claim, command, everything_stored, later, work
from tests.support.memory import chat, database_url, dump, read_only

ZORA = {"id": "zora-1", "email": "zora@example.com", "phone": "+12025550177", "name": "Zora"}
ERASE = "erase --tenant acme --customer Zora@Example.com"


def traces(stored):
    return re.findall(r"(?i).{0,40}(?:zora|2025550177).{0,40}", str(stored))


def personal_columns():
    marked = {model._meta.label: [field.name for field in personal_fields(model)] for model in apps.get_models()}
    unmarked = {label: marked[label] + names.split() for label, names in columns.PERSONAL.items()}
    return {label: names for label, names in (marked | unmarked).items() if names}


def test_every_text_or_json_column_is_classed():
    def is_text(field):
        return re.match("varchar|text|json|tsvector|bytea", field.db_type(connection) or "")

    models = apps.get_models(include_auto_created=True)
    models = [model for model in models if model._meta.app_label not in columns.NOT_PERSONAL_APPS]
    stored = [(model._meta.label, field.name) for model in models for field in model._meta.fields if is_text(field)]
    classed = [(label, name) for label, names in personal_columns().items() for name in names]
    classed += [(label, name) for label, names in columns.NOT_PERSONAL.items() for name in names.split()]
    assert sorted(stored) == sorted(classed)


def live_a_little(acme, hook):
    """Zora's name gets into every personal column. Returns her first conversation key."""
    acme.channel("chat", hook.url)
    save_endpoint(actor=acme.operator, name="n8n", new=True, url=hook.url)
    message = {
        "id": "zora-m",
        "body": "I am Zora",
        "from": "zora@work.example",
        "cc": ["zora@home.example"],
        "references": ["zora@r"],
    }
    message |= {"emailMessageId": "<zora@m>", "attachments": [{"name": "zora.pdf", "url": "https://x.example/zora"}]}
    ticket = {
        "ticketId": "zora-t",
        "subject": "Zora",
        "summary": "Zora",
        "channel": "chat",
        "customer": ZORA,
        "message": message,
    }
    key = acme.api.post("/tickets", ticket, Idempotency_Key="zora").json()["conversationKey"]
    acme.api.post("/tickets/zora-t/conversation", {"principal": "zora's friend"})
    acme.api.post(
        f"/conversations/{key}/turns", {"turns": [{"id": "zora", "role": "human", "text": "zora@example.com"}]}
    )
    proposal = acme.propose(
        "Hi Zora https://zora.example", "zora-t", conversationKey="zora-key", sources=[{"title": "Zora"}]
    )
    acme.reviewer.open(proposal).reject(note="Zora won't like it")
    acme.approve(acme.propose("Dear Zora, it is done now.", "zora-t"), body="Dear Zora, it is all done now.")
    hook.answers = [(200, {"outcome": "sent", "providerId": "zora-p", "detail": "Sent to Zora"}, {})]
    work()
    acme.says("Dear Zora, it is all done now. Zora's desk", "zora-t", {"author": "agent"}, customer=ZORA)
    acme.set(facts=True)
    acme.api.post("/tickets/zora-t/facts", {"text": "Zora prefers mornings"})
    acme.ticket_page(acme.lead, "zora-t").submit(do="note", note="Zora called")
    acme.approved("Unsent, for Zora", "zora-2", customer=ZORA, subject="Zora again")
    return key


@pytest.mark.django_db(transaction=True)
def test_no_trace_is_left_here_or_in_n8n_and_nobody_else_is_touched(acme, smtp, hook, table, lists, pgvector_url):
    acme.approved("For Dana")
    work()
    key = live_a_little(acme, hook)
    for store in (table, lists):
        for name in (key, "zora-1", "zora-1__Postgres_Chat_Memory", "whatsapp:+12025550177", "zora-key"):
            store.write(name, chat("Zora here", "Hi Zora"))
        store.write("other-10", chat("Someone else"))
    table.sync()  # The lists have never been read.
    with psycopg.connect(pgvector_url, autocommit=True) as vectors:
        vectors.execute(
            "CREATE EXTENSION vector; CREATE TABLE n8n_vectors (text text, metadata jsonb, embedding vector(2))"
        )
        for text, metadata in (
            ("Zora likes tea", '{"email": "ZORA@example.com"}'),
            ("Dana likes coffee", '{"customerId": "c-9"}'),
        ):
            vectors.execute("INSERT INTO n8n_vectors VALUES (%s, %s, '[1,2]')", [text, metadata])
    command(f"source add vectors {pgvector_url} --tenant acme --kind pgvector")
    dana, before = acme.snapshot(), everything_stored()

    assert "Tickets: 2" in command(ERASE)
    assert everything_stored() == before
    receipt = command(f"{ERASE} --yes")
    work()

    assert re.search(
        "Done.*cancelled first: 1.*postgres: Deleted: 10.*redis: Deleted: 10.*vectors: Deleted: 1.*Backups",
        receipt,
        re.DOTALL,
    )
    vector_dump = dump(pgvector_url, fetched("pgvector"))
    assert traces(dump(database_url()) + vector_dump + receipt) == []
    assert table.sessions() == {"other-10"}
    assert lists.sessions() == {"other-10"}
    assert "Dana likes coffee" in vector_dump
    assert acme.snapshot() == dana
    assert smtp.texts == ["For Dana"]
    assert command("audit verify") == "The trail is intact.\n"


def test_every_personal_column_is_emptied_and_the_counts_stay(acme, hook):
    live_a_little(acme, hook)
    before = everything_stored()
    command(f"{ERASE} --yes")
    for label, names in personal_columns().items():
        for row in apps.get_model(label)._base_manager.values(*names) if label != "sessions.Session" else ():
            assert [value for value in row.values() if value and not str(value).startswith("erased-")] == [], label
    after = everything_stored()
    assert all(len(after[name]) == len(before[name]) for name in ("Ticket", "Draft", "Decision", "Delivery", "Message"))
    for url in (
        "tickets/",
        "deliveries/",
        "audit/",
        f"tickets/{after['Ticket'][0]['id']}/",
        f"drafts/{after['Draft'][0]['id']}/",
    ):
        assert acme.lead.open(f"/admin/{url}").status == 200


def test_only_sessions_with_their_very_name_go(acme, store):
    acme.says(customer={"id": "s-41"})
    acme.says(ticket="T-43", customer={"id": "s-41__b"})
    for name in ("s-41", "s-41__Postgres_Chat_Memory", "s-410", "s-41__b"):
        store.write(name, chat("Hi"))
    command("erase --tenant acme --customer s-41 --yes")
    assert store.sessions() == {session.name for session in Session.objects.all()} == {"s-410", "s-41__b"}


@pytest.mark.parametrize("choice", ["", "--include-shared"])
def test_a_shared_session_goes_only_by_explicit_choice(acme, table, choice):
    for ticket, customer in (("T-1", ZORA), ("T-2", {"id": "other"})):
        acme.says(ticket=ticket, customer=customer)
        acme.propose(ticket=ticket, conversationKey="constant")
    table.write("constant", chat("From both"))
    receipt = command(f"{ERASE} --yes {choice}")
    assert (table.sessions(), "shared with others" in receipt) == ((set(), False) if choice else ({"constant"}, True))
    command(f"erase --tenant acme --resume {Erasure.objects.get().pk} --include-shared")
    assert table.sessions() == set()
    assert Session.objects.count() == 0
    assert Erasure.objects.get().state == "done"


def test_removing_a_source_that_is_gone_lets_an_erasure_end(acme):
    acme.says(customer=ZORA)
    command(f"source add gone redis://127.0.0.1:{free_port()} --tenant acme")
    assert "Outstanding" in command(f"{ERASE} --yes")
    command("source remove gone --tenant acme")
    assert "Outstanding" not in command(f"{ERASE} --yes")


def test_a_late_retry_does_not_bring_them_back_but_they_may_write_again(acme, table):
    old = {"ticketId": "T-1", "customer": ZORA}
    calls = [old | {"message": {"id": "m-1", "body": "Zora 1"}}, old | {"message": {"body": "Zora 2"}}, old]
    calls += [
        old | {"message": {"author": "agent", "body": "Bye Zora"}},
        {"customer": ZORA, "message": {"body": "Zora 3", "emailMessageId": "<z@x>"}},
    ]
    key = acme.api.post("/tickets", calls[0]).json()["conversationKey"]
    for call in calls:
        acme.api.post("/tickets", call)
    command(f"{ERASE} --yes")
    table.write(key, chat("A turn of Zora's that was still running"))
    table.sync()
    assert [acme.api.post("/tickets", call).json()["code"] for call in calls] == ["erased"] * 5
    assert acme.api.post(f"/conversations/{key}/turns", {"turns": []}).status_code == 404
    assert traces(everything_stored()) == []

    snapshot = acme.says("Hello again", "T-1", customer=ZORA)
    assert snapshot["needsReply"] is True
    assert len(snapshot["messages"]) == 1
    assert snapshot["earlierTickets"] == []
    assert acme.api.post("/tickets", calls[0]).json()["code"] == "erased"
    assert acme.try_proposing("Late", "T-1", ticketVersion=1).json()["code"] == "stale_ticket"
    table.write("zora-1", chat("New words"))
    table.sync()
    assert table.texts("zora-1") == ["New words"]


def test_a_source_that_we_may_not_delete_from_is_outstanding_and_never_copied_again(acme, lists, redis_url):
    acme.says(customer=ZORA)
    lists.write("zora-1", chat("Zora here"))
    read_only(lists, redis_url)
    assert "Outstanding, and retried" in command(f"{ERASE} --yes")
    lists.sync()
    assert traces(everything_stored()) == []
    assert lists.sessions() == {"zora-1"}
    save_source(actor=acme.operator, name="redis", new=False, url=redis_url)
    assert "Deleted: 1" in command(f"{ERASE} --yes")


@pytest.mark.django_db(transaction=True)
def test_the_worker_finishes_an_erasure_begun_in_the_admin_and_retries_what_was_down(acme, table, smtp):
    def as_the_worker(**delay):
        at_once(lambda: erasing.run_due_erasures(now=later(**delay)))

    acme.approved(customer=ZORA)
    table.write("(202) 555-0177", chat("Zora here"))
    save_source(actor=acme.operator, name="postgres", new=False, url=f"postgresql://127.0.0.1:{free_port()}/n8n")
    page = acme.lead.open(f"/admin/customers/{acme.ticket().customer_id}/erase/")
    assert page.submit(confirm="yes").status == 422
    receipt = page.submit(confirm="Erase")
    work()
    as_the_worker()
    assert smtp.mails == []
    assert "Outstanding" in acme.auditor.open(receipt.url).text
    assert traces(everything_stored()) == []
    save_source(actor=acme.operator, name="postgres", new=False, url=database_url())
    as_the_worker(minutes=6)
    assert table.sessions() == set()
    assert Erasure.objects.get().state == "done"
    assert traces(everything_stored()) == []


def test_a_run_that_is_cut_short_is_taken_up_again(acme, hook, monkeypatch):
    live_a_little(acme, hook)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(scrubbing, "scrub_ticket", lambda ticket: 1 / 0)
        command(f"{ERASE} --yes")
    assert "Done" in command(f"{ERASE} --yes")
    assert traces(everything_stored()) == []


def test_an_answer_that_comes_after_the_erasure_is_not_stored(acme, smtp):
    smtp.faults["RCPT"] = ["550 No zora here"]
    acme.approved(customer=ZORA)
    job = claim()
    command(f"{ERASE} --yes")
    job.record(job.call())
    work(hours=1)
    assert traces(everything_stored()) == []
    assert command("audit verify") == "The trail is intact.\n"


def test_what_is_theirs_on_another_customers_ticket_goes_too(acme):
    acme.says(ticket="T-1", customer=ZORA)
    acme.approve(acme.propose("Hi Zora", "T-1"))
    work()
    acme.api.call("PATCH", "/tickets/T-1", {"customer": {"id": "c-9"}})
    acme.says("Dana's own words", message={"cc": ["Zora <zora@example.com>", "sam@example.com"]})
    acme.says("Zora's words", message={"from": "Zora <ZORA@example.com>"})
    command(f"{ERASE} --yes")
    assert traces(everything_stored()) == []
    assert command("audit verify") == "The trail is intact.\n"
    assert [(each["body"], each["cc"]) for each in acme.snapshot()["messages"]] == [
        ("Dana's own words", ["sam@example.com"]),
        ("", []),
    ]


def test_a_legal_hold_blocks_it(acme):
    acme.says(customer=ZORA)
    hold = f"/admin/customers/{acme.ticket().customer_id}/hold/"
    acme.lead.post(hold, held="on")
    acme.lead.post(f"/admin/customers/{acme.ticket().customer_id}/", **ZORA | {"external_id": "zora-1", "name": "Z"})
    with pytest.raises(Refusal, match="This customer is under a legal hold"):
        command(f"{ERASE} --yes")
    acme.lead.post(hold, held="off")
    command("tenant set acme legal_hold=on")
    with pytest.raises(Refusal, match="whole tenant"):
        command(f"{ERASE} --yes")
    assert acme.snapshot()["status"] == "open"


def test_a_name_that_several_have_or_nobody_has_erases_nothing(acme, globex):
    for n in "ab":
        acme.says(ticket=n, customer={"id": n, "email": "zora@example.com"})
    with pytest.raises(Refusal, match="Several customers have that"):
        command(f"{ERASE} --yes")
    for name in ("hank@globex.example", ""):
        with pytest.raises(Refusal, match="no such customer"):
            command("erase --tenant acme --yes --customer", name)


def test_names_that_only_look_like_theirs_stay(acme, store):
    acme.says(ticket="T-1", customer={"id": "shop__77", "email": "zora@example.com", "phone": "+19175550123"})
    acme.propose(ticket="T-1", conversationKey="chat__991")
    acme.says()
    theirs, others = (
        ("shop__77__Memory", "chat__991", "(917) 555-0123"),
        {"whatsapp:+919175550123", "chat__992", "Zora@Example.com"},
    )
    for name in (*theirs, *others):
        store.write(name, chat("Also from dana@example.com" if "@" in name else "Hi"))
    command(f"{ERASE} --yes")
    assert store.sessions() == {session.name for session in Session.objects.all()} == others


def test_a_key_that_is_another_customers_id_is_not_theirs(acme, pgvector_url):
    acme.says()
    acme.says(ticket="T-1", customer=ZORA)
    acme.propose(ticket="T-1", conversationKey="c-9")
    with psycopg.connect(pgvector_url, autocommit=True) as vectors:
        vectors.execute("""CREATE TABLE documents AS SELECT '{"owner": "c-9"}'::jsonb AS metadata""")
        command(f"source add vectors {pgvector_url} --tenant acme --kind supabase --table documents")
        assert "Name the key" in command(f"{ERASE} --yes")
        command("source set vectors --tenant acme --metadata-key owner")
        assert "Deleted: 0" in command(f"{ERASE} --yes")


def test_a_customer_who_comes_back_while_a_source_is_outstanding_keeps_their_new_turns(acme, table, lists, redis_url):
    acme.says(customer=ZORA)
    for store in (table, lists):
        store.write("zora-1", chat("Old words"))
    read_only(lists, redis_url)
    command(f"{ERASE} --yes")
    acme.says("Hello again", "T-1", customer=ZORA)
    for store in (table, lists):
        store.write("zora-1", chat("New words"))
        store.sync()
    save_source(actor=acme.operator, name="redis", new=False, url=redis_url)
    erasing.run_erasure(erasure := Erasure.objects.get())
    assert erasure.state == "done"
    assert table.texts("zora-1") == ["New words"] * 2
    assert ["New words" in raw for raw in lists.client.lrange("zora-1", 0, -1)] == [True]


def test_the_receipt_says_what_a_hold_on_another_customer_kept(acme):
    acme.says(ticket="T-1", customer=ZORA)
    acme.says("Zora's words", message={"from": "zora@example.com"})
    acme.lead.post(f"/admin/customers/{acme.ticket().customer_id}/hold/", held="on")
    assert re.search("Not erased.*legal hold.*: 1", command(f"{ERASE} --yes"))


def test_an_erased_draft_says_so_and_offers_no_change(acme):
    proposal = acme.drafted(customer=ZORA)
    acme.approve(proposal, body="Hello Zora.")
    first, second = acme.ticket().drafts.all()
    command(f"{ERASE} --yes")
    for draft in (first, second):
        page = acme.lead.open(draft.get_absolute_url())
        assert "This draft's text has been erased." in page.text
        for offer in ("new version", "Add the note", "Change T", "Ask for a", "saved reply…"):
            assert offer not in page.text
