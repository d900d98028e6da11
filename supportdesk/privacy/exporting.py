"""A customer's or a ticket's record as a zip: the same thing as a page to read and as JSON."""

import json
import shutil
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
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
from supportdesk.desk.records import Record
from supportdesk.reports.outcomes import outcome_of
from tickets.models import Customer, Message, Ticket
from tickets.people import held_addresses
from tickets.queries import visible_teams, visible_tickets

DIGEST = "SHA-256 of the UTF-8 JSON array [salt, channel, recipient, subject, body], with no spaces or needless escapes"
TICKETS_AT_ONCE = 100
TURNS_AT_ONCE = 1000


def export_record(*, actor: Actor, about: Customer | Ticket, file: IO[bytes], include_shared: bool = False) -> int:
    """`about` must have come through the actor's own scope. Returns how many doubtful sessions were left out.

    A customer's record has only what is theirs. A ticket's has its whole thread, whoever wrote it.
    """
    actor.require(Permission.AUDIT)
    audit.record(Event.EXPORTED, actor=actor, target=about, shared=include_shared)
    with one_snapshot():
        customer = about if isinstance(about, Customer) else about.customer
        record = Record(actor.tenant_id, [customer.pk])
        tickets = visible_tickets(actor).filter(pk__in=record.ticket_pks)
        sessions = visible_sessions(actor)
        messages, drafts = record.messages(), record.drafts()
        if isinstance(about, Ticket):
            tickets = tickets.filter(pk=about.pk)
            messages, drafts = about.messages.all(), about.drafts.all()
        theirs, doubtful = record.memory(among=sessions)
        if isinstance(about, Ticket):
            theirs, doubtful = ([each for each in found if each.ticket_id == about.pk] for found in (theirs, doubtful))
        head = _head(actor, customer, tickets)
        head["sharedSessionsLeftOut"] = 0 if include_shared else len(doubtful)
        lists = {
            "tickets": _tickets(customer, tickets, messages, drafts),
            "memory": _memory([*theirs, *doubtful] if include_shared else theirs),
        }
        _write(file, head, lists)
    return head["sharedSessionsLeftOut"]


def _head(actor: Actor, customer: Customer, tickets: QuerySet[Ticket]) -> dict[str, Any]:
    addresses = held_addresses().filter(customer=customer).order_by("pk")
    return {
        "exportedAt": timezone.now(),
        "exportedBy": actor.name,
        "tenant": actor.tenant.name,
        # Said of every export by someone with such a limit, so that it tells nothing of what other teams hold.
        "partial": bool(actor.team_ids),
        "limitedToTeams": [team.name for team in visible_teams(actor)] if actor.team_ids else [],
        "customer": _fields(customer, id="external_id", email="", phone="", name=""),
        "addresses": [{"kind": each.get_kind_display().lower(), "value": each.value} for each in addresses],
        "facts": [
            _fields(each, text="", learnedAt="created_at", confirmedAt="confirmed_at")
            for each in facts_about(actor, customer.pk).filter(ticket__in=tickets)
        ],
        "digest": DIGEST,
    }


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


def _tickets(
    customer: Customer, tickets: QuerySet[Ticket], messages: QuerySet[Message], drafts: QuerySet[Draft]
) -> Iterator[dict[str, Any]]:
    """Of another customer's ticket there is only its id, and what this customer wrote or was told there."""
    for batch in in_batches(tickets.select_related("team"), TICKETS_AT_ONCE):
        said = _by_ticket(messages.filter(ticket__in=batch).values_list("ticket_id", "pk"))
        drafted = _by_ticket(drafts.filter(ticket__in=batch).values_list("ticket_id", "pk"))
        for ticket in batch:
            is_theirs = ticket.customer_id == customer.pk
            thread = Message.objects.filter(pk__in=said[ticket.pk]).order_by("position", "pk")
            versions = Draft.objects.filter(pk__in=drafted[ticket.pk]).select_related("delivery", "policy")
            versions = versions.prefetch_related("decisions", "delivery__attempts").order_by("version")
            yield {
                **_fields(ticket, ticketId="external_id", channel="", createdAt="created_at"),
                "anotherCustomers": not is_theirs,
                "subject": ticket.subject if is_theirs else "",
                "summary": ticket.summary if is_theirs else "",
                "status": ticket.status if is_theirs else "",
                "salt": ticket.salt if is_theirs or drafted[ticket.pk] else "",
                "team": ticket.team and ticket.team.name,
                "messages": list(map(_message, thread)),
                "drafts": list(map(_draft, versions)),
                "events": _events(ticket, None if is_theirs else [*said[ticket.pk], *drafted[ticket.pk]]),
            }


def _by_ticket(pairs: Iterable[tuple[int, Any]]) -> dict[int, list[Any]]:
    grouped = defaultdict(list)
    for ticket_pk, pk in pairs:
        grouped[ticket_pk].append(pk)
    return grouped


def _events(ticket: Ticket, only_about: list[Any] | None) -> list[dict[str, Any]]:
    events = AuditEvent.objects.filter(ticket_id=ticket.pk).order_by("pk")
    if only_about is not None:
        events = events.filter(target_type__in=["message", "draft"], target_id__in=list(map(str, only_about)))
    return [_fields(each, at="", event="", by="actor_name", target="target_id", data="") for each in events]


def _message(message: Message) -> dict[str, Any]:
    named = {"id": "external_id", "sentAt": "sent_at", "deliveryId": "delivery_id"}
    return _fields(message, author="", body="", sender="", cc="", attachments="", **named)


def _draft(draft: Draft) -> dict[str, Any]:
    delivery = getattr(draft, "delivery", None)
    return {
        **_fields(
            draft, draftId="pk", version="", createdAt="created_at", author="", agentVersion="agent_version", model=""
        ),
        **_fields(
            draft, channel="", recipient="", addresses="", subject="", body="", digest="", sources="", warnings=""
        ),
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


def _memory(sessions: list[Session]) -> Iterator[dict[str, Any]]:
    """A long session comes as several items."""
    for session in sessions:
        for turns in in_batches(session.turns.exclude(role=HUSK), TURNS_AT_ONCE):
            in_order = sorted(turns, key=lambda turn: turn.position)
            said = [
                _fields(each, role="", text="", at="", timeIsKnown="is_dated", removedAt="removed_at", raw="")
                for each in in_order
            ]
            yield {"sessionId": session.name, "turns": said}
