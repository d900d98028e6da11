"""Storing turns, whether copied from a source or pushed to the API."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from conversations.actions.sessions import reattach, sessions_named
from conversations.claims import weigh_claims
from conversations.models import Role, Session, Turn
from conversations.queries import visible_conversations
from conversations.reading import read
from conversations.rules import MAX_MENTIONS, mentions_in
from conversations.sources.base import MAX_ROW, Row, checksum
from supportdesk.core.lib.db import copy_rows, lock_names, next_ids, update_rows
from supportdesk.core.lib.errors import NotFound
from supportdesk.core.lib.text import kept
from supportdesk.core.lib.words import index_of
from supportdesk.core.tenants.access import Actor, Permission
from tickets.queries import lock_ticket

COLUMNS = (
    "tenant",
    "session",
    "source",
    "position",
    "row_id",
    "checksum",
    "role",
    "text",
    "raw",
    "words",
    "at",
    "is_dated",
)
TALLIES = ("turn_count", "human_count", "last_at", "shift", "last_position", "mark", "mentions")


def store_turns(tenant_id: int, additions: Sequence[tuple[Session, Sequence[Row]]]) -> None:
    """Append these rows to their sessions, and save the sessions. The caller holds the lock of their source."""
    now = timezone.now()
    sessions = [session for session, _ in additions]
    known = [each for each in sessions if each.pk]
    new = [each for each in sessions if not each.pk]
    for session, pk in zip(new, next_ids(Session, len(new)), strict=True):
        session.pk = pk
    # Rows are read as they are copied, so that we parse on one core while PostgreSQL indexes on another.
    copy_rows(Turn, COLUMNS, (turn for session, rows in additions for turn in _tallied(session, rows, now)))
    reattached = set(weigh_claims(tenant_id, sessions))
    update_rows(known, TALLIES)
    reattach(tenant_id, Q(pk__in=[each.pk for each in known if each in reattached]))
    fields = [field.attname for field in Session._meta.concrete_fields]
    copy_rows(Session, fields, map(attrgetter(*fields), new))


def _tallied(session: Session, rows: Sequence[Row], now: datetime) -> Iterable[tuple]:
    for row in rows:
        reading = read(row.raw)
        at = row.at or now
        if row.id is None:
            position = session.last_position + 1
        else:
            if session.lost_rows_at and row.id + session.shift <= session.last_position:
                session.shift = session.last_position
            position = row.id + session.shift
        session.last_position = max(session.last_position, position)
        session.last_at = max(session.last_at, at) if session.turn_count else at
        session.turn_count += 1
        if reading.role == Role.HUMAN:
            session.human_count += 1
            if len(session.mentions) < MAX_MENTIONS:
                session.mentions = list(dict.fromkeys([*session.mentions, *mentions_in(reading.text)]))
        words = index_of(reading.text, session.tenant_id)
        whose = (session.tenant_id, session.pk, session.source_id)
        yield *whose, position, row.id, row.checksum, str(reading.role), reading.text, row.raw, words, at, bool(row.at)


@dataclass(frozen=True)
class Pushed:
    id: str
    role: str
    text: str
    at: datetime | None = None


@transaction.atomic
def push_turns(*, actor: Actor, key: str, turns: Sequence[Pushed]) -> int:
    """For memory that we can't read. Returns how many were new: a turn whose id is known is a repeat."""
    actor.require(Permission.REMEMBER)
    conversation = key.isprintable() and visible_conversations(actor).filter(key=key).first()
    if not conversation:
        raise NotFound("conversation")
    lock_ticket(actor, need=Permission.REMEMBER, pk=conversation.ticket_id)  # It may be being erased.
    lock_names(f"pushed {key}")
    session = sessions_named(actor.tenant_id, None, [key])[key]
    rows = {}
    for turn in reversed(turns):
        raw = json.dumps({"type": turn.role, "content": kept(turn.text, MAX_ROW)}, ensure_ascii=False)
        rows[checksum(turn.id)] = Row(key, raw, checksum(turn.id), at=turn.at)
    known = set(session.turns.filter(checksum__in=rows).values_list("checksum", flat=True)) if session.pk else set()
    new = [rows[mark] for mark in dict.fromkeys(checksum(turn.id) for turn in turns) if mark not in known]
    if new:
        store_turns(actor.tenant_id, [(session, new)])
    return len(new)
