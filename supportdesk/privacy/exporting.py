"""A customer's or a ticket's record as a zip: the same thing as a page to read and as JSON."""

import json
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import QuerySet
from django.template.loader import render_to_string
from django.utils import timezone

from approvals.models import Draft
from conversations.models import HUSK, Session
from conversations.queries import facts_about, visible_sessions
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.audit.models import AuditEvent
from supportdesk.core.lib.db import in_batches, one_snapshot
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.privacy.subject import Subject
from supportdesk.reports.outcomes import outcome_of
from tickets.models import Customer, Ticket
from tickets.queries import visible_tickets

DIGEST = "SHA-256 of the UTF-8 JSON array [salt, channel, recipient, subject, body], with no spaces or needless escapes"
TURNS_AT_ONCE = 1000


def export_record(*, actor: Actor, about: Customer | Ticket, file: IO[bytes], include_shared: bool = False) -> int:
    """`about` must have come through the actor's own scope. Returns how many shared sessions were left out."""
    actor.require(Permission.AUDIT)
    customer = about if isinstance(about, Customer) else about.customer
    tickets, sessions = visible_tickets(actor).filter(customer=customer), visible_sessions(actor)
    if isinstance(about, Ticket):
        tickets, sessions = tickets.filter(pk=about.pk), sessions.filter(ticket=about)
    audit.record(Event.EXPORTED, actor=actor, target=about, shared=include_shared)
    with one_snapshot():
        theirs, shared = Subject.of(customer).memory(among=sessions)
        left_out = 0 if include_shared else shared.count()
        head = {
            "exportedAt": timezone.now(),
            "exportedBy": actor.name,
            "tenant": actor.tenant.name,
            "customer": {
                "id": customer.external_id,
                "email": customer.email,
                "phone": customer.phone,
                "name": customer.name,
            },
            "facts": [
                _fields(each, text="", learnedAt="created_at", confirmedAt="confirmed_at")
                for each in facts_about(actor, customer.pk).filter(ticket__in=tickets)
            ],
            "digest": DIGEST,
            "sharedSessionsLeftOut": left_out,
        }
        _write(
            file, head, {"tickets": _tickets(tickets), "memory": _memory(theirs | shared if include_shared else theirs)}
        )
    return left_out


def _write(file: IO[bytes], head: dict[str, Any], lists: dict[str, Iterator[dict[str, Any]]]) -> None:
    """An item at a time, to both files."""

    def encoded(value: Any) -> bytes:
        return json.dumps(value, cls=DjangoJSONEncoder, ensure_ascii=False, indent=1).encode()

    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive, tempfile.TemporaryFile() as page:
        page.write(render_to_string("privacy/record/head.html", head).encode())
        with archive.open("record.json", "w", force_zip64=True) as data:
            data.write(encoded(head).removesuffix(b"\n}"))
            for name, items in lists.items():
                data.write(f',\n"{name}": ['.encode())
                for n, item in enumerate(items):
                    data.write(b",\n" * bool(n) + encoded(item))
                    page.write(render_to_string(f"privacy/record/{name}.html", item).encode())
                data.write(b"]")
            data.write(b"\n}\n")
        page.seek(0)
        with archive.open("record.html", "w", force_zip64=True) as readable:
            shutil.copyfileobj(page, readable)


def _fields(row: Any, **names: str) -> dict[str, Any]:
    return {name: getattr(row, field or name) for name, field in names.items()}


def _tickets(tickets: QuerySet[Ticket]) -> Iterator[dict[str, Any]]:
    for ticket in (each for batch in in_batches(tickets.select_related("team"), 100) for each in batch):
        drafts = ticket.drafts.select_related("delivery", "policy").prefetch_related("decisions", "delivery__attempts")
        events = AuditEvent.objects.filter(ticket_id=ticket.pk).order_by("pk")
        yield {
            **_fields(
                ticket,
                ticketId="external_id",
                subject="",
                summary="",
                channel="",
                status="",
                createdAt="created_at",
                salt="",
            ),
            "team": ticket.team and ticket.team.name,
            "messages": [
                _fields(
                    each,
                    id="external_id",
                    author="",
                    body="",
                    sentAt="sent_at",
                    sender="",
                    cc="",
                    attachments="",
                    deliveryId="delivery_id",
                )
                for each in ticket.messages.order_by("position", "pk")
            ],
            "drafts": list(map(_draft, drafts.order_by("version"))),
            "events": [_fields(each, at="", event="", by="actor_name", target="target_id", data="") for each in events],
        }


def _draft(draft: Draft) -> dict[str, Any]:
    delivery = getattr(draft, "delivery", None)
    return {
        **_fields(
            draft, draftId="pk", version="", createdAt="created_at", author="", agentVersion="agent_version", model=""
        ),
        **_fields(draft, channel="", recipient="", subject="", body="", digest="", sources="", warnings=""),
        "policyRevision": draft.policy and draft.policy.label,
        "outcome": outcome_of(draft),
        "decisions": [
            _fields(
                each,
                verdict="",
                reviewer="reviewer_email",
                role="reviewer_role",
                at="created_at",
                reason="",
                note="",
                digest="",
            )
            for each in draft.decisions.all()
        ],
        "delivery": delivery
        and {
            **_fields(delivery, deliveryId="pk", state="", providerId="provider_id", emailMessageId="email_message_id"),
            "attempts": [_fields(each, at="", source="", outcome="", detail="") for each in delivery.attempts.all()],
        },
    }


def _memory(sessions: QuerySet[Session]) -> Iterator[dict[str, Any]]:
    """A long session comes as several items."""
    for session in (each for batch in in_batches(sessions, 100) for each in batch):
        for turns in in_batches(session.turns.exclude(role=HUSK), TURNS_AT_ONCE):
            in_order = sorted(turns, key=lambda turn: turn.position)
            said = [
                _fields(each, role="", text="", at="", timeIsKnown="is_dated", removedAt="removed_at", raw="")
                for each in in_order
            ]
            yield {"sessionId": session.name, "turns": said}
