"""A customer's or a ticket's record as a zip: the same thing as a page to read and as JSON."""

import json
import re
import shutil
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import IO, Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import QuerySet, prefetch_related_objects
from django.db.models.functions import Length
from django.template.loader import render_to_string
from django.utils import timezone
from more_itertools import chunked, constrained_batches

from approvals import digests
from approvals.delivery.models import Delivery
from approvals.delivery.queries import steps_of
from approvals.models import Decision, Draft
from conversations.models import HUSK, Session, Turn
from conversations.queries import facts_about, visible_sessions
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.audit.models import AuditEvent
from supportdesk.core.lib.db import one_snapshot
from supportdesk.core.lib.personal import exported
from supportdesk.core.lib.progress import Progress, unwatched
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.desk.records import Record
from supportdesk.reports.outcomes import outcome_of
from tickets.files import Entry, held
from tickets.models import Customer, File, Message, Ticket
from tickets.people import held_addresses
from tickets.queries import thread_messages, visible_teams, visible_tickets

TICKETS_AT_ONCE = 100
CHARACTERS_AT_ONCE = 2_000_000
SESSIONS_AT_ONCE = 100
TURNS_AT_ONCE = 1000


def export_record(
    *,
    actor: Actor,
    about: Customer | Ticket,
    file: IO[bytes],
    include_shared: bool = False,
    progress: Progress = unwatched,
) -> int:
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
        messages = record.messages()
        drafts = record.drafts()
        if isinstance(about, Ticket):
            tickets = tickets.filter(pk__in=about.thread_pks)
            messages = thread_messages(about)
            drafts = Draft.objects.filter(ticket__in=about.thread_pks)
        theirs, doubtful = record.memory(among=sessions)
        if isinstance(about, Ticket):
            theirs = [each for each in theirs if each.ticket_id in about.thread_pks]
            doubtful = [each for each in doubtful if each.ticket_id in about.thread_pks]
        head = _head(actor, customer, tickets)
        head["sharedSessionsLeftOut"] = 0 if include_shared else len(doubtful)
        lists = {
            "tickets": _tickets(customer, tickets, messages, drafts),
            "memory": _memory([*theirs, *doubtful] if include_shared else theirs),
        }
        _write(file, head, lists, progress)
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
        "customer": exported(customer),
        "blocked": customer.is_blocked,
        "addresses": [{"kind": each.get_kind_display().lower(), "value": each.value} for each in addresses],
        "facts": [
            {**exported(each), "learnedAt": each.created_at, "confirmedAt": each.confirmed_at}
            for each in facts_about(actor, customer.pk).filter(ticket__in=tickets)
        ],
        "digest": digests.recipe(digests.PLAIN),
        "digestVersions": {version: digests.recipe(version) for version in digests.COVERED},
    }


def _write(
    file: IO[bytes], head: dict[str, Any], lists: dict[str, Iterator[dict[str, Any]]], progress: Progress
) -> None:
    """An item at a time, to both files."""

    def encoded(value: object) -> bytes:
        # Without an indent, which would make it many times slower.
        return json.dumps(value, cls=DjangoJSONEncoder, ensure_ascii=False).encode()

    files: dict[str, Entry] = {}
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive, tempfile.TemporaryFile() as page:
        page.write(render_to_string("privacy/record/head.html", head).encode())
        with archive.open("record.json", "w", force_zip64=True) as data:
            data.write(encoded(head).removesuffix(b"}"))
            for name, items in lists.items():
                data.write(f',\n"{name}": ['.encode())
                for n, item in enumerate(items):
                    files |= _name_files(item)
                    data.write(b",\n" * bool(n) + encoded(item))
                    page.write(render_to_string(f"privacy/record/{name}.html", item).encode())
                    progress(1)
                data.write(b"]")
            data.write(b"\n}\n")
        page.seek(0)
        with archive.open("record.html", "w", force_zip64=True) as readable:
            shutil.copyfileobj(page, readable)
        for path, entry in files.items():
            stored = File.objects.filter(pk=entry["id"]).values_list("data", flat=True).first()
            archive.writestr(path, stored or b"", zipfile.ZIP_STORED)


def _name_files(item: dict[str, Any]) -> dict[str, Entry]:
    """Gives each file of a ticket its `path` in the zip, and returns them by that."""
    entries = held(
        entry for row in (*item.get("messages", ()), *item.get("drafts", ())) for entry in row["attachments"]
    )
    for entry in entries:
        name = re.sub(r'[<>:"|?*]', "_", entry["name"])[-60:]  # Windows takes none of those, and no long path.
        entry["path"] = f"files/{entry['id']}/{name}"
    return {entry["path"]: entry for entry in entries}


def _tickets(
    customer: Customer, tickets: QuerySet[Ticket], messages: QuerySet[Message], drafts: QuerySet[Draft]
) -> Iterator[dict[str, Any]]:
    """Many tickets' threads are read together, unless that would take much memory."""
    their_messages = _by_ticket(
        messages.annotate(size=Length("body")).values_list("pk", "ticket_id", "size", named=True)
    )
    their_drafts = _by_ticket(drafts.annotate(size=Length("body")).values_list("pk", "ticket_id", "size", named=True))

    def characters_of(ticket_pk: int) -> int:
        return sum(each.size for each in (*their_messages[ticket_pk], *their_drafts[ticket_pk]))

    ticket_pks = tickets.order_by("pk").values_list("pk", flat=True)
    for pks in constrained_batches(ticket_pks, CHARACTERS_AT_ONCE, TICKETS_AT_ONCE, characters_of, strict=False):
        threads = Message.objects.filter(pk__in=[each.pk for pk in pks for each in their_messages[pk]])
        versions = Draft.objects.filter(pk__in=[each.pk for pk in pks for each in their_drafts[pk]])
        versions = versions.select_related("delivery").prefetch_related("policy", "decisions", "delivery__attempts")
        said = _by_ticket(threads.order_by("position", "pk"))
        drafted = _by_ticket(versions.order_by("version"))
        with_actions = [draft for each in drafted.values() for draft in each if draft.actions]
        prefetch_related_objects(with_actions, "steps__attempts")
        events = _by_ticket(AuditEvent.objects.filter(ticket_id__in=pks).order_by("pk"))
        for ticket in Ticket.objects.filter(pk__in=pks).select_related("team", "duplicate_of").order_by("pk"):
            yield _ticket(customer, ticket, said[ticket.pk], drafted[ticket.pk], events[ticket.pk])


def _ticket(
    customer: Customer, ticket: Ticket, messages: list[Message], drafts: list[Draft], events: list[AuditEvent]
) -> dict[str, Any]:
    """Of another customer's ticket there is only its id, and what this customer wrote or was told there."""
    is_theirs = ticket.customer_id == customer.pk
    if not is_theirs:
        their_part = {(row._meta.model_name, str(row.pk)) for row in (*messages, *drafts)}
        events = [each for each in events if (each.target_type, each.target_id) in their_part]
    return {
        **(exported(ticket) if is_theirs else dict.fromkeys(exported(ticket), "")),
        "ticketId": ticket.external_id,
        "channel": ticket.channel,
        "createdAt": ticket.created_at,
        "anotherCustomers": not is_theirs,
        "status": ticket.status if is_theirs else "",
        "duplicateOf": ticket.duplicate_of.external_id if is_theirs and ticket.duplicate_of else None,
        "snoozedUntil": ticket.snoozed_until if is_theirs else None,
        "spam": is_theirs and ticket.is_spam,
        "salt": ticket.salt if is_theirs or drafts else "",
        "team": ticket.team and ticket.team.name,
        "messages": list(map(_message, messages)),
        "drafts": list(map(_draft, drafts)),
        "events": list(map(_event, events)),
    }


def _by_ticket(rows: Iterable[Any]) -> dict[int, list[Any]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.ticket_id].append(row)
    return grouped


def _event(each: AuditEvent) -> dict[str, Any]:
    return {"at": each.at, "event": each.event, "by": each.actor_name, "target": each.target_id, "data": each.data}


def _message(message: Message) -> dict[str, Any]:
    return {**exported(message), "author": message.author, "sentAt": message.sent_at, "deliveryId": message.delivery_id}


def _draft(draft: Draft) -> dict[str, Any]:
    delivery = getattr(draft, "delivery", None)
    return {
        "draftId": draft.pk,
        "version": draft.version,
        "createdAt": draft.created_at,
        "author": draft.author,
        "agentVersion": draft.agent_version,
        "model": draft.model,
        "channel": draft.channel,
        **exported(draft),
        "format": draft.format,
        "followUp": bool(draft.follows_up),
        "digest": draft.digest,
        "digestVersion": draft.digest_version,
        "policyRevision": draft.policy and draft.policy.label,
        "outcome": outcome_of(draft),
        "decisions": [_decision(each) for each in draft.decisions.all()],
        "delivery": delivery and _delivery(delivery),
        "actionsRun": [_action(step) for _, step in steps_of(draft) if step],
    }


def _decision(decision: Decision) -> dict[str, Any]:
    return {
        "verdict": decision.verdict,
        "reviewer": decision.reviewer_email,
        "role": decision.reviewer_role,
        "standing": bool(decision.standing_id),
        "at": decision.created_at,
        "reason": decision.reason,
        "digest": decision.digest,
        **exported(decision),
    }


def _delivery(delivery: Delivery) -> dict[str, Any]:
    attempts = [
        {"at": each.at, "source": each.source, "outcome": each.outcome, **exported(each)}
        for each in delivery.attempts.all()
    ]
    return {
        "deliveryId": delivery.pk,
        "state": delivery.state,
        "onlyHanded": delivery.is_only_handed,
        **exported(delivery),
        "attempts": attempts,
    }


def _action(step: Delivery) -> dict[str, Any]:
    about = {"actionId": step.pk, "key": step.action_key, "summary": step.entry["summary"], "state": step.action_state}
    return about | {"attempts": _delivery(step)["attempts"]}


def _turn(turn: Turn) -> dict[str, Any]:
    return {
        "role": turn.role,
        "at": turn.at,
        "timeIsKnown": turn.is_dated,
        "removedAt": turn.removed_at,
        **exported(turn),
    }


def _memory(sessions: list[Session]) -> Iterator[dict[str, Any]]:
    """A session whose turns fall into several batches comes as several items."""
    for some in chunked(sessions, SESSIONS_AT_ONCE):
        names = {session.pk: session.name for session in some}
        turns = Turn.objects.filter(session__in=list(names)).exclude(role=HUSK)
        in_order = turns.order_by("session_id", "position", "pk").values_list("pk", flat=True)
        for pks in chunked(in_order, TURNS_AT_ONCE):
            found = Turn.objects.defer("words").in_bulk(pks)
            for session_pk, its_turns in groupby((found[pk] for pk in pks), attrgetter("session_id")):
                yield {"sessionId": names[session_pk], "turns": list(map(_turn, its_turns))}
