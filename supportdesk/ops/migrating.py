"""Bringing the database up to date when a process starts."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from django.core.management import call_command
from django.db import connection, connections
from django.db.migrations import Migration
from django.db.migrations.executor import MigrationExecutor

from supportdesk.core.lib.errors import Refusal
from supportdesk.ops.binaries import OLDEST


def pending_migrations() -> int:
    executor = MigrationExecutor(connection)
    return len(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def migrate() -> None:
    if not pending_migrations():
        return
    if connection.pg_version < OLDEST * 10_000:  # type: ignore[attr-defined]
        raise Refusal("old_postgresql", f"supportdesk needs PostgreSQL {OLDEST} or later.")
    print("Preparing the database.", file=sys.stderr)
    with turn_to_migrate():
        call_command("migrate", verbosity=0, skip_checks=True)


@contextmanager
def turn_to_migrate() -> Iterator[None]:
    """Processes that start together take turns. Migrations commit as they go, so the lock has a connection of its own.

    A migration that builds an index concurrently waits for every statement that began before it. A statement that
    waited for this lock would be one of those, and neither would ever end. So we ask for the lock again and again.
    """
    with closing(connections.create_connection("default")) as holder:
        holder.set_autocommit(False)
        cursor = holder.cursor()
        while not cursor.execute("SELECT pg_try_advisory_xact_lock(hashtextextended('migrate', 0))").fetchone()[0]:
            time.sleep(0.2)
        yield


def drop_unfinished_index(plan: list[tuple[Migration, bool]], **_: object) -> None:
    """Procrastinate builds one index outside a transaction. If that is cut off, what is left fails each retry."""
    if any(migration.name == "0046_pre_add_todo_doing_lock_index" for migration, _is_backwards in plan):
        with connection.cursor() as cursor:
            cursor.execute("DROP INDEX IF EXISTS procrastinate_jobs_todo_doing_lock_idx_v1")
