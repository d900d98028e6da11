"""Verify an audit trail, and the records that it covers: python -m benchmarks.trail [EVENTS]"""

import json
import sys
from collections.abc import Iterator

import django
from django.utils import timezone

from benchmarks.rig import installation, measured

EVENTS_PER_TICKET = 6.5


def events_of_records() -> Iterator[tuple[str, str, object, int, dict]]:
    from approvals.delivery.models import Delivery
    from approvals.models import Decision, Draft
    from approvals.rules import provenance_of
    from tickets.models import Message, Ticket
    from tickets.rules import message_digest

    salts = dict(Ticket.objects.values_list("pk", "salt"))
    yield from (
        ("ticket.created", "ticket", pk, pk, {"customer": customer})
        for pk, customer in Ticket.objects.values_list("pk", "customer_id")
    )
    for each in Message.objects.values_list(
        "pk", "ticket_id", "author", "sender", "sent_at", "body", "delivery_id", "subject", "attachments", named=True
    ):
        yield (
            "message.added",
            "message",
            each.pk,
            each.ticket_id,
            {"digest": message_digest(each, salts[each.ticket_id])},
        )
    for draft in Draft.objects.iterator():
        yield (
            "draft.created",
            "draft",
            draft.pk,
            draft.ticket_id,
            {"digest": draft.digest, "provenance": provenance_of(draft)},
        )
    for pk, ticket, digest, verdict in Decision.objects.values_list("draft_id", "ticket_id", "digest", "verdict"):
        event = "draft.approved" if verdict == "approve" else "draft.rejected"
        yield event, "draft", pk, ticket, {"digest": digest, "role": "admin"}
    yield from (
        ("delivery.sent", "delivery", pk, ticket, {"digest": digest})
        for pk, ticket, digest in Delivery.objects.values_list("pk", "ticket_id", "draft__digest")
    )


def main(events: int) -> None:
    with installation() as desk:
        django.setup()
        from django.db import connection

        from benchmarks.history import load
        from supportdesk.core.audit.models import AuditEvent
        from supportdesk.core.audit.seals import SIGNED, seal_events, signature
        from supportdesk.core.lib.db import copy_rows
        from tickets.models import Ticket

        load(int(events / EVENTS_PER_TICKET) + 2000, with_memory_and_events=False)
        tenants = dict(Ticket.objects.values_list("pk", "tenant_id"))
        rows = [
            (tenants[ticket], timezone.now(), event, "user", 1, "lead@acme.example", kind, str(pk), ticket, data, "")
            for event, kind, pk, ticket, data in sorted(events_of_records(), key=lambda each: each[3])
        ]
        copy_rows(
            AuditEvent, [*SIGNED, "signature"], ((*row[:-2], json.dumps(row[-2]), "", signature(row)) for row in rows)
        )
        connection.cursor().execute("ANALYZE")
        for tenant_id in set(tenants.values()):
            seal_events(tenant_id)
        connection.cursor().execute("VACUUM ANALYZE")
        seconds, megabytes = measured(desk, "audit", "verify")
        print(f"Verified {len(rows):,} events in {seconds:.0f} s, {megabytes} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
