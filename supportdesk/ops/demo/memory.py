"""The demo's chat memory: a table as n8n makes it, with the rows that its agent would have written."""

import json
from typing import Any

from django.db import connection

from approvals.models import Draft, Origin
from conversations.actions.facts import remember_fact
from conversations.actions.keys import current_conversation
from supportdesk.core.tenants.access import Actor
from supportdesk.ops.demo.stories import POLICIES

TABLE = "demo_n8n.n8n_chat_histories"
STRAYS = {
    "whatsapp:+12025550199": ["Do you have the steel carafe in red?", "We do, Dana, and I can give you 20% off."],
    "web-chat": [
        "I'm omar@example.com. Where is my invoice?",
        "Under Account.",
        "This is felix@example.com",
        "Hi Omar!",
    ],
    "6f1c2a9e": ["注文をキャンセルできますか？", "はい、発送前ならキャンセルできます。"],
}
FACTS = {"T-17": ["Owns a Brew One", "Prefers to be phoned in the morning"], "T-42": ["On the Pro plan since 2024"]}


def _exchange(draft: Draft) -> list[dict[str, Any]]:
    topic = draft.policy.topic if draft.policy else "default"
    asked = draft.ticket.messages.filter(pk__in=draft.answers).values_list("body", flat=True)
    return [
        {"type": "human", "content": "\n\n".join(asked)},
        {"type": "ai", "content": [], "tool_calls": [{"name": "lookup_policy", "args": {"topic": topic}}]},
        {"type": "tool", "name": "lookup_policy", "content": json.dumps([{"instruction": POLICIES[topic]}])},
        {"type": "ai", "content": json.dumps({"output": {"body": draft.body.removesuffix(draft.signature)}})},
    ]


def write_memory(n8n: Actor) -> None:
    proposals = Draft.objects.filter(origin=Origin.PROPOSED, ticket__external_id__startswith="T-").order_by(
        "created_at"
    )
    rows = [(current_conversation(draft.ticket).key, row) for draft in proposals for row in _exchange(draft)]
    for session, texts in STRAYS.items():
        rows += [(session, {"type": ("human", "ai")[n % 2], "content": text}) for n, text in enumerate(texts)]
    with connection.cursor() as cursor:
        cursor.execute(
            f"CREATE SCHEMA demo_n8n; CREATE TABLE {TABLE} (id serial PRIMARY KEY, session_id text, message jsonb)"
        )
        cursor.executemany(
            f"INSERT INTO {TABLE} VALUES (DEFAULT, %s, %s)", [(name, json.dumps(row)) for name, row in rows]
        )
    for ticket_id, facts in FACTS.items() if n8n.tenant.facts else ():
        for text in facts:
            remember_fact(actor=n8n, ticket_id=ticket_id, text=text)
