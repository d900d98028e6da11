"""A PGVector or Supabase vector table. We never copy it; erasure deletes a customer's rows from it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg

from conversations.models import Source
from conversations.sources.base import SourceError
from conversations.sources.postgres import Relation, connect

DEFAULT_TABLE = "n8n_vectors"
PERSON_KEYS = ("customerId", "customer_id", "customer", "userId", "user_id", "email", "phone")
SESSION_KEYS = ("conversationKey", "sessionId", "session_id", "ticketId", "ticket_id")


class VectorTable(Relation):
    def __init__(self, connection: psycopg.Connection, source: Source) -> None:
        super().__init__(connection, source.table or DEFAULT_TABLE)
        if self.columns.get("metadata") not in ("jsonb", "json"):
            raise SourceError(f"{self.label} isn't a vector table of n8n's: it has no JSON column called metadata.")
        self.keys = [source.metadata_key] if source.metadata_key else [*PERSON_KEYS, *SESSION_KEYS]
        self.keys_seen = source.traits.get("keys")

    def traits(self) -> dict[str, Any]:
        """The table may begin with a knowledge base, whose rows name nobody. So all of it is looked through."""
        [(has_rows, is_named)] = self.run(
            "SELECT EXISTS (SELECT FROM {table}), EXISTS (SELECT FROM {table} WHERE metadata::jsonb ?| %s)", self.keys
        )
        # Once the keys have been seen, finding none means that the last customer's rows are gone.
        is_known = is_named or self.keys_seen == self.keys
        if has_rows and not is_known:
            raise SourceError(
                f"No row of {self.label} has {' or '.join(self.keys[:3])} in its metadata. "
                "Name the key that holds the customer."
            )
        return ({"keys": self.keys} if is_known else {}) | ({"hidden": True} if self.hides_rows else {})

    def delete(self, *, people: Collection[str], sessions: Collection[str]) -> int:
        """Rows that name one of these people or sessions. Ticket 1001 is no reason to delete customer 1001's."""
        session_keys = [key for key in self.keys if key in SESSION_KEYS]
        person_keys = [key for key in self.keys if key not in SESSION_KEYS]
        return self._delete(person_keys, people) + self._delete(session_keys, sessions)

    def _delete(self, keys: list[str], names: Collection[str]) -> int:
        """An email matches in any case, and anything else exactly."""
        theirs = (
            "EXISTS (SELECT FROM unnest(%s::text[]) AS key, LATERAL (SELECT metadata::jsonb ->> key AS value) AS given"
            " WHERE CASE WHEN strpos(value, '@') > 0 THEN lower(value) = ANY(%s) ELSE value = ANY(%s) END)"
        )
        return self.delete_where(theirs, keys, [name.lower() for name in names], list(names))


@contextmanager
def open_vectors(source: Source) -> Iterator[VectorTable]:
    with connect(source) as connection:
        yield VectorTable(connection, source)
