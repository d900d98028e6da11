"""Deleting an erased customer's rows from one of n8n's stores."""

from typing import Any

from django.utils import timezone

from conversations.actions.sync import open_source
from conversations.models import Forgotten, Session, Source
from conversations.queries import customers_named
from conversations.rules import keys_of
from conversations.sources.base import SourceError
from supportdesk.privacy.actions.holds import held_customers
from supportdesk.privacy.models import Erasure
from supportdesk.privacy.subject import Subject
from tickets.erasure import SAME_WORDS_FOR


def delete_from(source: Source, subject: Subject, erasure: Erasure, *, is_read: bool) -> dict[str, object]:
    """How many rows went, or why none could. `is_read` if an earlier run saw which of its sessions are theirs."""
    is_vectors = source.kind == Source.Kind.VECTORS
    if not (is_read or is_vectors) and source.error:
        return {"error": source.error}
    bars = Forgotten.objects.filter(tenant_id=source.tenant_id, source_id=source.pk, erasure_id=erasure.pk)
    bars.filter(is_name=True).delete()  # Each of their rows is barred now, so they may write in again.
    try:
        with open_source(source) as store:
            if is_vectors:
                deleted = _delete_vectors(store, subject)
            else:
                deleted = _delete_sessions(store, source, subject, set(bars.values_list("mark", flat=True)))
    except SourceError as error:
        return {"error": str(error), "read": True}
    bars.update(until=timezone.now() + SAME_WORDS_FOR)
    return {"deleted": deleted + erasure.sources.get(source.name, {}).get("earlier", 0)}


def _delete_sessions(store: Any, source: Source, subject: Subject, checksums: set[int]) -> int:
    """A session that we still hold is someone else's, or theirs anew, and loses only the rows that were erased."""
    named = {name for name in store.names() if name in subject.sessions or subject.is_named(name)}
    held = set(
        Session.objects.filter(tenant_id=source.tenant_id, source=source, name__in=named).values_list("name", flat=True)
    )
    shared = {name for name in named - set(subject.sessions) if set(keys_of(name)) & set(subject.shared_keys)}
    return store.delete(named - held - shared) + store.delete(held, only=checksums)


def _delete_vectors(store: Any, subject: Subject) -> int:
    holders = customers_named(subject.tenant_id, subject.identifiers).values()
    if set(held_customers(subject.tenant_id)).intersection(pk for pks in holders for pk in pks):
        raise SourceError("They have written in again, and that customer is under a legal hold.")
    return store.delete({*subject.our_keys, *subject.own_keys, *subject.identifiers} - set(subject.shared_keys))
