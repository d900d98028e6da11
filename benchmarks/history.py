"""A year of tickets, written straight into the tables. Through the API, a million would take hours.

Nine in ten belong to the tenant `acme`, and the rest to a hundred small ones. Each has one to three messages from its
customer and a proposal, and over half have four turns of chat memory. The newest 5% wait, a fifth of those with their
draft rejected. Of the others one in seven was closed unanswered, and the rest were answered. Each has a tag and a
context, and `extras` adds files, actions and saved replies.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, models

from approvals.delivery.models import Delivery
from approvals.models import Decision, Draft
from benchmarks import extras
from benchmarks.corpus import TEXTS, texts
from benchmarks.inserting import insert
from benchmarks.rig import customer_count, tell
from conversations.models import Conversation, Session, Turn
from supportdesk.core.audit.models import AuditEvent
from supportdesk.core.lib.words import index_of
from supportdesk.core.tenants.models import Membership, Team, Tenant
from supportdesk.reports.models import Score, Tally
from supportdesk.reports.quality.scoring import MEASURES
from tickets.models import Address, Customer, Message, Policy, Ticket

SMALL_TENANTS = 100
DRAFT_ID = "md5('draft' || n)::uuid"
DELIVERY_ID = "md5('delivery' || n)::uuid"
KEY = "'sd-' || md5('key' || n)"
DIGEST = "encode(sha256(convert_to(array_to_json(ARRAY[md5(n::text), 'email', email, 'Re: ' || subject, body])::text, 'UTF8')), 'hex')"
WORDS = "('@' || tenant)::tsvector || words"
OURS = {"tenant_id": "tenant", "ticket_id": "n"}
ANSWERS = f"plan JOIN texts ON texts.id = n::bigint * 7 % {TEXTS}"
POLICY = "Be brief and kind. Never promise a refund or a date. Ask for the order reference where it is missing. " * 5


@contextmanager
def _unindexed(*tables: type[models.Model]) -> Iterator[None]:
    with connection.schema_editor(atomic=False) as editor:
        editor.execute(
            "SET session_replication_role = replica; SET maintenance_work_mem = '1GB'; SET work_mem = '256MB'"
        )
        indexes = [(table, index) for table in tables for index in table._meta.indexes]
        for table, index in indexes:
            editor.remove_index(table, index)
        yield
        for number, (table, index) in enumerate(indexes, 1):
            tell(f"Index {number} of {len(indexes)}: {index.name}")
            editor.add_index(table, index)
        editor.execute("RESET ALL")
        tell("Vacuum")
        editor.execute("VACUUM ANALYZE")


def load(tickets: int, *, with_memory_and_events: bool = True) -> None:
    """Into an installation whose only tenant and user have the id 1. The events are unsigned."""
    customers = customer_count(tickets)
    cursor = connection.cursor()
    cursor.execute("CREATE TEMP TABLE texts (id int PRIMARY KEY, body text, words tsvector)")
    with cursor.copy("COPY texts FROM STDIN") as copy:
        for n, text in enumerate(texts()):
            copy.write_row((n, text, index_of(text, 0).removeprefix("@0 ")))
    cursor.execute(f"""
        CREATE TEMP TABLE plan AS SELECT n, n % {customers} + 1 AS customer, 'c' || n % {customers} + 1 || '@example.com' AS email,
            CASE n % 10 WHEN 0 THEN 2 + n / 10 % {SMALL_TENANTS} ELSE 1 END AS tenant, CASE WHEN n % 10 > 0 THEN n / 10 % 5 + 1 END AS team,
            'Question ' || n AS subject, now() - ({tickets} - n) * interval '365 days' / {tickets} AS at,
            (n::bigint * 12 / {tickets} + n % 2)::text AS version, 'model-' || n % 3 AS model,
            n > {tickets} * 0.95 AS waits, ARRAY(SELECT 4 * n + generate_series(0, n % 3)) AS asked,
            CASE WHEN n > {tickets} * 0.95 THEN CASE n / 7 % 5 WHEN 0 THEN 'rejected' ELSE 'pending' END
                WHEN n % 7 = 0 THEN 'rejected' ELSE 'approved' END AS state
        FROM generate_series(1, {tickets}) AS n;
        ANALYZE plan, texts
    """)
    with _unindexed(Customer, Address, Ticket, Message, Draft, Delivery, Session, Turn, AuditEvent):
        _tenants()
        _threads(customers)
        _replies()
        _figures()
        if with_memory_and_events:
            _memory()
            _events()
            extras.load()


def _tenants() -> None:
    small = f"generate_series(2, {SMALL_TENANTS + 1}) AS n"
    insert(Tenant, small, id="n", slug="'small-' || n", name="'Small ' || n")
    insert(Membership, "(VALUES (1)) AS one", tenant_id="2", user_id="1", role="'admin'")
    teams = "unnest(ARRAY['billing', 'shipping', 'legal', 'sales', 'repairs']) WITH ORDINALITY AS team (name, n)"
    insert(Team, teams, id="n", tenant_id="1", name="name")
    insert(Policy, "tenants_tenant", tenant_id="id", topic="'default'", number="1", label="'1'", instruction=f"'{POLICY}'")  # fmt: skip


def _threads(customers: int) -> None:
    insert(
        Customer, f"plan WHERE n <= {customers}", id="customer", tenant_id="tenant", email="email", name="'Customer ' || customer",
        words="('@' || tenant || ' customer:1 ' || customer || ':2')::tsvector",
    )  # fmt: skip
    insert(
        Address, f"plan WHERE n <= {customers}", tenant_id="tenant", customer_id="customer", kind="'email'", value="email", key="'email:' || email"
    )  # fmt: skip
    insert(
        Ticket, "plan", id="n", tenant_id="tenant", external_id="'T-' || n", customer_id="customer", channel="'email'", team_id="team",
        status="CASE WHEN state = 'pending' THEN 'drafted' WHEN state = 'approved' THEN 'sent' WHEN waits THEN 'open' ELSE 'closed' END",
        from_email="email", subject="subject", created_at="at", waiting_since="at", revision="2", draft_count="1", salt="md5(n::text)",
        unanswered="CASE WHEN waits THEN asked ELSE '{}' END", replied_at="CASE state WHEN 'approved' THEN at END",
        tags="ARRAY['topic-' || n % 20]", context="jsonb_build_object('order', 'A-' || n, 'status', 'in transit', 'plan', 'Gold')",
    )  # fmt: skip
    past = Ticket.history.model
    insert(
        past, "tickets_ticket, generate_series(0, 1) AS k", history_id="2 * id + k", history_date="created_at",
        history_type="(ARRAY['+', '~'])[k + 1]", **{each.column: each.column for each in past.tracked_fields},
    )  # fmt: skip
    text = f"CASE k WHEN 3 THEN n::bigint * 7 ELSE n::bigint * 13 + k * 4999 END % {TEXTS}"
    said = f"plan, generate_series(0, 3) AS k, LATERAL (SELECT * FROM texts WHERE id = {text} LIMIT 1) AS text"
    insert(
        Message, f"{said} WHERE k <= n % 3 OR (k = 3 AND state = 'approved')", **OURS, id="4 * n + k", sent_at="at", position="at",
        author="CASE k WHEN 3 THEN 'agent' ELSE 'customer' END", body="body", words=f"CASE k WHEN 3 THEN '' ELSE {WORDS} END",
        delivery_id=f"CASE k WHEN 3 THEN {DELIVERY_ID} END",
    )  # fmt: skip


def _replies() -> None:
    insert(
        Draft, f"{ANSWERS} ORDER BY n", **OURS, id=DRAFT_ID, version="1", state="state", created_at="at", channel="'email'",
        recipient="email", subject="'Re: ' || subject", body="body", words=WORDS, digest=DIGEST, ticket_revision="2", answers="asked",
        origin="'proposed'", author="'drafter'", agent_name="'drafter'", agent_version="version", model="model", cost="0.003",
        policy_id="tenant",
    )  # fmt: skip
    insert(
        Decision, f"{ANSWERS} WHERE state <> 'pending' ORDER BY n", **OURS, id="n", draft_id=DRAFT_ID, digest=DIGEST, ticket_revision="2",
        verdict="CASE state WHEN 'approved' THEN 'approve' ELSE 'reject' END", reason="CASE state WHEN 'approved' THEN '' ELSE 'wrong' END",
        reviewer_id="1", reviewer_email="'lead@acme.example'", reviewer_role="'admin'", created_at="at", expires_at="at", policy_id="tenant",
    )  # fmt: skip
    insert(
        Delivery, "plan WHERE state = 'approved'", **OURS, id=DELIVERY_ID, draft_id=DRAFT_ID, reply_of_id=DRAFT_ID, decision_id="n", channel="'email'",
        state="'sent'", created_at="at", expires_at="at", due_at="at", claimed_at="at", attempt_count="1",
    )  # fmt: skip


def _memory() -> None:
    insert(Conversation, "plan", **OURS, id="n", customer_id="customer", channel="'email'", key=KEY, created_at="at")
    insert(
        Session, "plan WHERE n % 9 < 5", **OURS, id="n", name=KEY, key=KEY, handle=KEY, customer_id="customer", attached="'key'",
        customer_ids="ARRAY[customer]", turn_count="4", human_count="2", last_at="at", last_position="3",
    )  # fmt: skip
    text = f"LATERAL (SELECT * FROM texts WHERE id = (n::bigint * 17 + k * 7001) % {TEXTS} LIMIT 1) AS text"
    insert(
        Turn, f"plan, generate_series(0, 3) AS k, {text} WHERE n % 9 < 5", id="4 * n + k", tenant_id="tenant", session_id="n", position="k",
        checksum="k", role="(ARRAY['human', 'ai'])[k % 2 + 1]", text="body", words=WORDS, at="at", is_dated="true", is_left_behind="false",
    )  # fmt: skip


def _events() -> None:
    kinds = "unnest(ARRAY['ticket.created', 'draft.created', 'draft.' || state]) AS event"
    insert(
        AuditEvent, f"plan, {kinds} WHERE event <> 'draft.pending'", **OURS, at="at", event="event", actor_kind="'token'", actor_name="'n8n'",
        target_type="split_part(event, '.', 1)", target_id=f"CASE event WHEN 'ticket.created' THEN n::text ELSE {DRAFT_ID}::text END", seal="0",
    )  # fmt: skip


def _figures() -> None:
    """What the worker would have summed."""
    adds = {"proposals": "1", "costed": "1", "nano_cost": "3000000", "decided": "(state <> 'pending')::int"}
    adds |= {name: f"(state = '{state}')::int" for name, state in (("unedited", "approved"), ("pending", "pending"))}
    adds |= dict.fromkeys(["rejected", "rejected_wrong"], "(state = 'rejected')::int")
    values = [adds.get(measure, "0") for measure in MEASURES]
    kind = "tenant, at::date, team, version, model"
    insert(
        Tally, f"plan GROUP BY {kind}", id="min(n)", tenant_id="tenant", day="at::date", team_id="team", agent_name="'drafter'",
        agent_version="version", model="model", sums=f"ARRAY[{', '.join(f'sum({value})' for value in values)}]",
    )  # fmt: skip
    insert(
        Score, "plan", draft_id=DRAFT_ID, final_id=DRAFT_ID, ticket_id="n", tally_id=f"min(n) OVER (PARTITION BY {kind})",
        values=f"ARRAY[{', '.join(values)}]",
    )  # fmt: skip
