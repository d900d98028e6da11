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
from itertools import islice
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
from supportdesk.core.tenants.models import Tenant, User
from supportdesk.ops.after_restore import UNFINISHED
from supportdesk.ops.binaries import client_programs
from supportdesk.ops.keys import adopt_keys

FORMAT = 1


def write_backup(path: Path) -> None:
    """It may run while the desk is in use: pg_dump sees one moment."""
    migrations = sorted(MigrationLoader(connection).graph.leaf_nodes())
    about = {"format": FORMAT, "version": version("supportdesk"), "at": timezone.now().isoformat()}
    with written_whole(path) as file, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("about.json", json.dumps(about | {"migrations": migrations}))
        archive.writestr("keys", "\n".join(keyring()))
        options = ["--no-owner", "--no-privileges", "--no-comments", "--encoding=UTF8"]
        with (
            _running("pg_dump", *options, stdout=subprocess.PIPE) as dump,
            archive.open("database.sql", "w", force_zip64=True) as sql,
        ):
            shutil.copyfileobj(dump.stdout, sql)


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
    tables = set(connection.introspection.table_names(include_views=True))
    if not tables:
        return ""
    ours = {model._meta.db_table for model in apps.get_models(include_auto_created=True)} | {"django_migrations"}
    in_use = (model.objects.exists() for model in (Tenant, User) if model._meta.db_table in tables)
    if tables - ours or any(in_use):
        raise Conflict("not_empty", "This database is in use. Restore into a new data folder or an empty database.")
    [schema] = connection.cursor().execute("SELECT quote_ident(current_schema)").fetchone()
    return f"DROP SCHEMA {schema} CASCADE; CREATE SCHEMA {schema};\n"


def _load(clearing: str, sql: IO[bytes], made_at: datetime) -> None:
    """Only our last line commits, so a file that breaks off, or a process that dies, leaves nothing behind."""
    options = ["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse"]
    with (
        _running("psql", *options, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as psql,
        suppress(BrokenPipeError),
    ):
        psql.stdin.write(f"BEGIN; SET LOCAL client_min_messages = error; {clearing}\n".encode())
        # The one line of a newer pg_dump's that PostgreSQL 15 and 16 don't know.
        psql.stdin.writelines(line for line in islice(sql, 30) if not line.startswith(b"SET transaction_timeout"))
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
