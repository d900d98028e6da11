"""Deleting an erased customer's rows from one of n8n's stores."""

from typing import Any

from django.utils import timezone

from conversations.actions.sync import open_source
from conversations.models import HIDDEN_ROWS, Forgotten, Session, Source
from conversations.sources.base import SourceError
from supportdesk.privacy.actions.holds import held_customers
from supportdesk.privacy.models import Erasure
from supportdesk.privacy.subject import Subject
from tickets.erasure import SAME_WORDS_FOR
from tickets.people import customers_named

# What an erasure's `sources` holds for one of them.
Outcome = dict[str, object]


def delete_from(source: Source, subject: Subject, erasure: Erasure, *, is_read: bool) -> Outcome:
    """How many rows went, or why some may be left. `is_read` if an earlier run saw which of its sessions are theirs."""
    is_vectors = source.kind == Source.Kind.VECTORS
    deleted = erasure.sources.get(source.name, {}).get("earlier", 0)
    if not (is_read or is_vectors) and source.error:
        return {"error": source.error, "earlier": deleted}
    is_read = is_read or not source.warning
    bars = Forgotten.objects.filter(tenant_id=source.tenant_id, source_id=source.pk, erasure_id=erasure.pk)
    if is_read:
        bars.filter(is_name=True).delete()  # Each of their rows is barred now, so they may write in again.
    try:
        with open_source(source) as store:
            if is_vectors:
                # This refuses a wrong key, under which finding nothing would pass for success.
                Source.objects.filter(pk=source.pk).update(traits=store.traits())
                deleted += _delete_vectors(store, subject)
            else:
                deleted += _delete_sessions(store, source, subject, set(bars.values_list("mark", flat=True)))
            if store.hides_rows:
                return {"error": HIDDEN_ROWS, "earlier": deleted}
    except SourceError as error:
        return {"error": str(error), "read": is_read, "earlier": deleted}
    bars.update(until=timezone.now() + SAME_WORDS_FOR)
    return {"deleted": deleted}


def _delete_sessions(store: Any, source: Source, subject: Subject, checksums: set[int]) -> int:
    """A session that we still hold is someone else's, or theirs anew, and loses only the rows that were erased."""
    names = set(store.names())
    if not subject.own_names and not subject.sessions:
        return store.delete(names, only=checksums)  # Their names are forgotten, but their rows are known.
    named = {name for name in names if name in subject.sessions or subject.is_named(name)}
    ours = Session.objects.filter(tenant_id=source.tenant_id, source=source, name__in=named)
    held = set(ours.values_list("name", flat=True))
    return store.delete(named - held) + store.delete(held, only=checksums)


def _delete_vectors(store: Any, subject: Subject) -> int:
    holders = customers_named(subject.tenant_id, subject.identifiers).values()
    if set(held_customers(subject.tenant_id)).intersection(pk for pks in holders for pk in pks):
        raise SourceError("They have written in again, and that customer is under a legal hold.")
    people = {*subject.identifiers, *subject.our_keys, *subject.own_keys}
    return store.delete(people=people, sessions=subject.own_names | set(subject.sessions))
