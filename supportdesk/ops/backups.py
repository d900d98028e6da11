"""A backup is a zip of `database.sql`, from pg_dump, and of the `keys` without which its credentials are unreadable."""

import json
import os
import shutil
import subprocess
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from django.apps import apps
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone
from psycopg.conninfo import make_conninfo

from supportdesk.core.lib.datadir import written_whole
from supportdesk.core.lib.errors import Conflict, Invalid, Refusal
from supportdesk.core.lib.vault import keyring
from supportdesk.core.lib.work import count_workers
from supportdesk.core.tenants.models import Tenant, User
from supportdesk.ops.after_restore import UNFINISHED
from supportdesk.ops.binaries import client_programs
from supportdesk.ops.keys import adopt_keys

FORMAT = 1
# A managed host has schemas and extensions of its own in our database, which we could neither read nor create.
_NO_EXTENSIONS = "NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')"
_IS_OUR_SCHEMA = """
    (nspname = current_schema OR pg_has_role(nspowner, 'USAGE') AND nspname !~ '^(pg_|information_schema$)'
    AND schema.oid NOT IN (SELECT extnamespace FROM pg_extension WHERE NOT pg_has_role(extowner, 'USAGE')))
"""
_OUR_SCHEMAS = f"SELECT quote_ident(nspname) FROM pg_namespace AS schema WHERE {_IS_OUR_SCHEMA}"
_OUR_EXTENSIONS = "SELECT quote_ident(extname) FROM pg_extension WHERE pg_has_role(extowner, 'USAGE')"
# Such as a second table that n8n's role has made in its schema.
_UNREADABLE = f"""
    SELECT format('%I.%I', nspname, relname) FROM pg_class JOIN pg_namespace AS schema ON schema.oid = relnamespace
    WHERE {_IS_OUR_SCHEMA} AND relkind IN ('r', 'p', 'S', 'v', 'm') AND pg_class.oid {_NO_EXTENSIONS}
    AND (NOT has_table_privilege(pg_class.oid, 'SELECT') OR row_security_active(pg_class.oid)) ORDER BY 1
"""
_IN_SCHEMA = "quote_ident(current_schema)::regnamespace"
_TABLES = f"""
    SELECT relname FROM pg_class
    WHERE relnamespace = {_IN_SCHEMA} AND relkind IN ('r', 'p', 'v', 'm') AND oid {_NO_EXTENSIONS}
"""
# What procrastinate's and django-pgtrigger's migrations make beside tables.
_ROUTINES_AND_TYPES = f"""
    SELECT 'ROUTINE IF EXISTS ' || oid::regprocedure FROM pg_proc
    WHERE pronamespace = {_IN_SCHEMA} AND proname ~ '^_?(procrastinate|pgtrigger)_'
    UNION ALL SELECT 'TYPE IF EXISTS ' || oid::regtype FROM pg_type
    WHERE typnamespace = {_IN_SCHEMA} AND typname ~ '^procrastinate_' AND typtype IN ('c', 'e')
"""


def write_backup(path: Path) -> list[str]:
    """It may run while the desk is in use: pg_dump sees one moment. Returns the tables of others that it left out."""
    migrations = sorted(MigrationLoader(connection).graph.leaf_nodes())
    about = {"format": FORMAT, "version": version("supportdesk"), "at": timezone.now().isoformat()}
    schemas = _column(_OUR_SCHEMAS)
    unreadable = _column(_UNREADABLE)
    ours = {model._meta.db_table for model in apps.get_models()}
    for name in unreadable:
        if name.rpartition(".")[2] in ours:
            raise Conflict("unreadable", f"This login can't read all of {name}. Back up as the one that serves.")
    options = ["--no-owner", "--no-privileges", "--no-comments", "--encoding=UTF8"]
    options += [f"--schema={name}" for name in schemas]
    options += [f"--extension={name}" for name in _column(_OUR_EXTENSIONS)]
    options += [f"--exclude-table={name}" for name in unreadable]
    with written_whole(path) as file, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("about.json", json.dumps(about | {"migrations": migrations}))
        archive.writestr("keys", "\n".join(keyring()))
        with (
            _running("pg_dump", *options, stdout=subprocess.PIPE) as dump,
            archive.open("database.sql", "w", force_zip64=True) as sql,
        ):
            shutil.copyfileobj(dump.stdout, sql)
    return unreadable


def _column(query: str) -> list[str]:
    return [value for (value,) in connection.cursor().execute(query)]


def load_backup(path: Path) -> str:
    """All of it or none. Returns when the backup was made. `migrate` and `finish_restore` must follow."""
    try:
        with ZipFile(path) as archive:
            about = json.loads(archive.read("about.json"))
            keys = archive.read("keys").decode().splitlines()
            known = MigrationLoader(None).graph.nodes
            if about["format"] > FORMAT or any(tuple(each) not in known for each in about["migrations"]):
                raise Conflict("newer", f"A later supportdesk ({about['version']}) made this backup. Upgrade first.")
            clearing = _clearing()
            adopt_keys(keys)
            with archive.open("database.sql") as sql:
                _load(clearing, sql, datetime.fromisoformat(about["at"]))
    except (BadZipFile, KeyError, EOFError, zlib.error):
        raise Invalid(f"{path} isn't a whole supportdesk backup. Nothing was restored.") from None
    connection.close()
    return about["at"]


def _clearing() -> str:
    """SQL that removes the empty tables which any earlier command has made."""
    tables = set(_column(_TABLES))
    if not tables:
        return ""
    ours = {model._meta.db_table for model in apps.get_models(include_auto_created=True)} | {"django_migrations"}
    in_use = (model.objects.exists() for model in (Tenant, User) if model._meta.db_table in tables)
    if tables - ours or any(in_use):
        raise Conflict("not_empty", "This database is in use. Restore into a new data folder or an empty database.")
    if "procrastinate_workers" in tables and count_workers():
        # It would find the restored events and inboxes before they are marked as a copy's.
        raise Conflict("not_empty", "A worker is running on this database. Stop it, wait a minute, and restore again.")
    dropped = [f"TABLE {', '.join(map(connection.ops.quote_name, tables))}", *_column(_ROUTINES_AND_TYPES)]
    return "".join(f"DROP {each} CASCADE;\n" for each in dropped)


def _fitted(line: bytes, schema: bytes) -> bytes:
    """One of the dump's first lines, for a server that may be older, and on which our schema isn't ours to create."""
    return b"" if line.startswith((b"SET transaction_timeout", b"CREATE SCHEMA " + schema + b";")) else line


def _load(clearing: str, sql: IO[bytes], made_at: datetime) -> None:
    """Only our last line commits, so a file that breaks off, or a process that dies, leaves nothing behind."""
    [schema] = _column("SELECT quote_ident(current_schema)")
    options = ["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse"]
    with (
        _running("psql", *options, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as psql,
        suppress(BrokenPipeError),
    ):
        psql.stdin.write(f"BEGIN; SET LOCAL client_min_messages = error; {clearing}\n".encode())
        for line in sql:
            psql.stdin.write(_fitted(line, schema.encode()))
            if line.startswith((b"CREATE TABLE", b"CREATE FUNCTION")):
                break
        shutil.copyfileobj(sql, psql.stdin)
        marker = f"CREATE TABLE {UNFINISHED} AS SELECT timestamptz '{made_at}' AS made_at"
        ending = f"RESET ALL; UPDATE tenants_tenant SET paused = true; {marker}; COMMIT; ANALYZE;"
        psql.stdin.write(f"\n{ending}\n".encode())


@contextmanager
def _running(program: str, *options: str, **pipes: Any) -> Iterator[Any]:
    """The password goes by the environment, since anyone on the machine can read a command line."""
    target = {key: each for key, each in connection.get_connection_params().items() if isinstance(each, str | int)}
    environment = os.environ | {"PGPASSWORD": str(target.pop("password", os.environ.get("PGPASSWORD", "")))}
    programs = client_programs(connection.pg_version // 10_000)  # type: ignore[attr-defined]
    command = [str(programs / program), "--no-password", f"--dbname={make_conninfo('', **target)}", *options]
    with tempfile.TemporaryFile("w+") as errors:
        with suppress(BrokenPipeError), subprocess.Popen(command, env=environment, stderr=errors, **pipes) as process:
            yield process
        if process.wait():
            errors.seek(0)
            raise Refusal("failed", f"{program} failed, and nothing was changed: {errors.readline().strip()}")
