"""A year of tickets, written straight into the tables. Through the API, a million would take hours.

Each ticket has a customer's message and a proposal. The newest 2,000 wait for review, one in seven of the rest was
rejected, and the others were approved and sent. Words follow a skewed law, so that some are common and most are rare.
"""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection, models

from approvals.delivery.models import Delivery
from approvals.models import Decision, Draft
from supportdesk.core.lib.words import index_of
from supportdesk.reports.models import Score, Tally
from supportdesk.reports.quality.scoring import MEASURES
from tickets.models import Customer, Message, Ticket

TEXTS, WAITING = 20_000, 2000
DRAFT_ID, DELIVERY_ID = "md5('draft' || n)::uuid", "md5('delivery' || n)::uuid"
DIGEST = "encode(sha256(convert_to(array_to_json(ARRAY[md5(n::text), 'email', email, 'Re: ' || subject, answer.body])::text, 'UTF8')), 'hex')"
WITH_TEXTS = (
    f"plan JOIN texts AS asked ON asked.id = n % {TEXTS} JOIN texts AS answer ON answer.id = n::bigint * 7 % {TEXTS}"
)


def word(rank: int) -> str:
    return str(rank).translate(str.maketrans("0123456789", "aeioustnrl")) + "en"


def _texts() -> Iterator[tuple[int, str, str]]:
    dice = random.Random(1)
    for n in range(TEXTS):
        text = " ".join(word(int(50_000 ** dice.random())) for _ in range(dice.randint(8, 30))) + f" ORD-{n + 10_000}"
        yield n, text, index_of(text, 1)


def _insert(model: type[models.Model], rows: str, /, **given: str) -> None:
    """Columns that aren't given take the model's defaults."""
    fields = [each for each in model._meta.concrete_fields if each.column in given or not each.auto_created]
    blank, rest = model(), [each for each in fields if each.column not in given]
    values: list[Any] = [each.get_db_prep_save(getattr(blank, each.attname), connection) for each in rest]
    columns = ", ".join(f'"{each.column}"' for each in fields)
    chosen = ", ".join(given.get(each.column, "").replace("%", "%%") or "%s" for each in fields)
    print(f"  {model.__name__}", file=sys.stderr, flush=True)
    connection.cursor().execute(
        f"INSERT INTO {model._meta.db_table} ({columns}) SELECT {chosen} FROM {rows.replace('%', '%%')}", values
    )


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
        print("  Indexes", file=sys.stderr, flush=True)
        for table, index in indexes:
            editor.add_index(table, index)
        editor.execute("RESET ALL")
        editor.execute("VACUUM ANALYZE")


def load(tickets: int) -> None:
    """Into an installation whose only tenant and user have the id 1."""
    cursor = connection.cursor()
    cursor.execute("CREATE TEMP TABLE texts (id int PRIMARY KEY, body text, words tsvector)")
    cursor.executemany("INSERT INTO texts VALUES (%s, %s, %s)", list(_texts()))
    cursor.execute(f"""
        INSERT INTO tenants_team (tenant_id, name) SELECT 1, unnest(ARRAY['billing', 'shipping', 'legal', 'sales', 'repairs']);
        CREATE TEMP TABLE plan AS SELECT n, n % {tickets // 3} + 1 AS customer, 'c' || n % {tickets // 3} + 1 || '@example.com' AS email,
            'Question ' || n AS subject, now() - ({tickets} - n) * interval '365 days' / {tickets} AS at, n % 5 + 1 AS team,
            (n::bigint * 12 / {tickets} + n % 2)::text AS version, 'model-' || n % 3 AS model,
            CASE WHEN n > {tickets - WAITING} THEN 'pending' WHEN n % 7 = 0 THEN 'rejected' ELSE 'approved' END AS state
        FROM generate_series(1, {tickets}) AS n;
        ANALYZE plan, texts
    """)
    with _unindexed(Customer, Ticket, Message, Draft, Delivery):
        _records(tickets)
        _figures()
    for table in (Customer, Ticket, Message, Decision, Tally):
        name = table._meta.db_table
        cursor.execute(f"SELECT setval(pg_get_serial_sequence('{name}', 'id'), max(id)) FROM {name}")


def _records(tickets: int) -> None:
    ours = {"tenant_id": "1", "ticket_id": "n"}
    sent, decided = (f"{WITH_TEXTS} WHERE state {test}" for test in ("= 'approved'", "<> 'pending'"))
    _insert(
        Customer,
        f"plan WHERE n <= {tickets // 3}",
        id="customer",
        tenant_id="1",
        email="email",
        name="'Customer ' || customer",
        words="('@1 customer:1 ' || customer || ':2')::tsvector",
    )
    _insert(
        Ticket, "plan", id="n", tenant_id="1", external_id="'T-' || n", customer_id="customer", channel="'email'", team_id="team",
        subject="subject", status="CASE state WHEN 'pending' THEN 'drafted' WHEN 'approved' THEN 'sent' ELSE 'closed' END",
        created_at="at", waiting_since="at", revision="2", draft_count="1", salt="md5(n::text)",
        unanswered="CASE state WHEN 'pending' THEN ARRAY[2 * n] ELSE '{}' END", replied_at="CASE state WHEN 'approved' THEN at END",
    )  # fmt: skip
    times = {"sent_at": "at", "position": "at"}
    _insert(
        Message,
        f"{WITH_TEXTS} ORDER BY n",
        **ours,
        **times,
        id="2 * n",
        author="'customer'",
        body="asked.body",
        words="asked.words",
    )
    _insert(
        Message,
        f"{sent} ORDER BY n",
        **ours,
        **times,
        id="2 * n + 1",
        author="'agent'",
        body="answer.body",
        delivery_id=DELIVERY_ID,
    )
    _insert(
        Draft, f"{WITH_TEXTS} ORDER BY n", **ours, id=DRAFT_ID, version="1", state="state", created_at="at", channel="'email'",
        recipient="email", subject="'Re: ' || subject", body="answer.body", words="answer.words", digest=DIGEST,
        ticket_revision="2", answers="ARRAY[2 * n]", origin="'proposed'", author="'drafter'", agent_name="'drafter'",
        agent_version="version", model="model", cost="0.003",
    )  # fmt: skip
    _insert(
        Decision, decided, **ours, id="n", draft_id=DRAFT_ID, verdict="CASE state WHEN 'approved' THEN 'approve' ELSE 'reject' END",
        reason="CASE state WHEN 'approved' THEN '' ELSE 'wrong' END", reviewer_id="1", reviewer_email="'lead@acme.example'",
        reviewer_role="'admin'", digest=DIGEST, ticket_revision="2", created_at="at", expires_at="at",
    )  # fmt: skip
    _insert(
        Delivery, "plan WHERE state = 'approved'", **ours, id=DELIVERY_ID, draft_id=DRAFT_ID, decision_id="n", channel="'email'",
        state="'sent'", created_at="at", expires_at="at", due_at="at", claimed_at="at", attempt_count="1",
    )  # fmt: skip


def _figures() -> None:
    """What the worker would have summed."""
    adds = {"proposals": "1", "costed": "1", "nano_cost": "3000000", "decided": "(state <> 'pending')::int"}
    adds |= {name: f"(state = '{state}')::int" for name, state in (("unedited", "approved"), ("pending", "pending"))}
    adds |= dict.fromkeys(["rejected", "rejected_wrong"], "(state = 'rejected')::int")
    values, kind = [adds.get(measure, "0") for measure in MEASURES], "at::date, team, version, model"
    _insert(
        Tally, f"plan GROUP BY {kind}", id="min(n)", tenant_id="1", day="at::date", team_id="team", agent_name="'drafter'",
        agent_version="version", model="model", sums=f"ARRAY[{', '.join(f'sum({value})' for value in values)}]",
    )  # fmt: skip
    _insert(
        Score, "plan", draft_id=DRAFT_ID, final_id=DRAFT_ID, ticket_id="n", tally_id=f"min(n) OVER (PARTITION BY {kind})",
        values=f"ARRAY[{', '.join(values)}]",
    )  # fmt: skip
