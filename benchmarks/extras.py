"""What a share of the tickets has besides. It runs inside `history.load`, whose table `plan` it reads."""

import hashlib
import json

from django.db import connection

from approvals.catalogue.actions import save_action_kind
from approvals.delivery.models import Delivery
from approvals.saved.actions.replies import save_reply
from benchmarks.corpus import texts
from benchmarks.inserting import insert
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.models import Tenant
from supportdesk.reports.models import ReviewerTally, Tally
from tests.support.mails import PHOTO
from tickets.models import File

SAVED_REPLIES = 200
REFUND = {"arguments": {"amount": 20}, "key": "k1", "name": "refund", "summary": "Refund 20"}


def load() -> None:
    actor = Actor.command_line(Tenant.objects.get(pk=1))
    for number in range(SAVED_REPLIES):
        body = f"Hello {{customer.firstName}}, about order {{context.order}}. {texts()[number]}"
        save_reply(actor=actor, name=f"reply-{number}", title=texts()[number][:40], body=body)
    schema = json.dumps({"type": "object", "properties": {"amount": {"type": "number"}}})
    save_action_kind(
        actor=actor, name="refund", new=True, url="http://127.0.0.1:9/", sentence="Refund {amount}", schema=schema
    )
    _photos()
    _refunds()
    _put_aside()
    _figures()


def _photos() -> None:
    """On the first message of one ticket in eleven."""
    entry = {"name": "lid.png", "url": "", "contentType": "image/png", "size": len(PHOTO)}
    entry["sha256"] = hashlib.sha256(PHOTO).hexdigest()
    insert(
        File, "plan WHERE n % 11 = 0", id="md5('file' || n)::uuid", tenant_id="tenant", ticket_id="n", name="'lid.png'",
        content_type="'image/png'", size=str(len(PHOTO)), sha256=f"'{entry['sha256']}'", data=f"decode('{PHOTO.hex()}', 'hex')",
    )  # fmt: skip
    connection.cursor().execute(f"""
        UPDATE tickets_message SET attachments = jsonb_build_array('{json.dumps(entry)}'::jsonb || jsonb_build_object('id', file.id))
        FROM tickets_file AS file WHERE tickets_message.id = 4 * file.ticket_id
    """)


def _refunds() -> None:
    """With one draft in thirteen of the large tenant's."""
    actions = json.dumps([REFUND], separators=(",", ":"))
    plain = "array_to_json(ARRAY[md5(ticket_id::text), channel, recipient, subject, body])::text"
    connection.cursor().execute(f"""
        UPDATE approvals_draft SET actions = '{actions}', digest_version = 3,
            digest = encode(sha256(convert_to(rtrim({plain}, ']') || ',[],"",[],{actions}]', 'UTF8')), 'hex')
        WHERE tenant_id = 1 AND ticket_id % 13 = 0;
        UPDATE approvals_decision SET digest = draft.digest FROM approvals_draft AS draft
        WHERE draft.id = draft_id AND draft.digest_version = 3;
        UPDATE delivery_delivery SET step = 1 WHERE tenant_id = 1 AND ticket_id % 13 = 0
    """)
    insert(
        Delivery, "plan WHERE state = 'approved' AND tenant = 1 AND n % 13 = 0", id="md5('refund' || n)::uuid", tenant_id="1",
        ticket_id="n", draft_id="md5('draft' || n)::uuid", decision_id="n", action="'refund'", action_key="'k1'", state="'sent'",
        created_at="at", expires_at="at", due_at="at", claimed_at="at", attempt_count="1",
    )  # fmt: skip


def _put_aside() -> None:
    """A tenth of the closed tickets are spam, and a tenth of those that need a draft are snoozed."""
    connection.cursor().execute("""
        UPDATE tickets_ticket SET is_spam = true WHERE status = 'closed' AND id % 100 < 10;
        UPDATE tickets_ticket SET snoozed_until = now() + interval '30 days' WHERE status = 'open' AND id % 100 < 10
    """)


def _figures() -> None:
    """For every day and team: by 20 tags, and by 20 reviewers."""
    connection.cursor().execute("SELECT setval(pg_get_serial_sequence('reports_tally', 'id'), max(n)) FROM plan")
    same = {name: name for name in ("tenant_id", "day", "team_id", "agent_name", "agent_version", "model", "sums")}
    insert(
        Tally,
        "reports_tally, generate_series(0, 19) AS k WHERE tenant_id = 1 AND id % 2 = 0",
        tag="'topic-' || k",
        **same,
    )
    insert(
        ReviewerTally, "(SELECT DISTINCT day, team_id FROM reports_tally WHERE tenant_id = 1) AS days, generate_series(1, 20) AS k",
        tenant_id="1", day="day", team_id="team_id", reviewer="'reviewer' || k || '@acme.example'", unedited="20", edited="4",
        rejected="3", timed="27", seconds="600",
    )  # fmt: skip
