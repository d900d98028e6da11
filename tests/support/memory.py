"""Real stores of chat memory, written to as n8n writes."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import suppress
from urllib.parse import urlsplit
from uuid import uuid4

import psycopg
import pytest
import redis
from django.db import connection

from conversations.actions.sources import save_source
from conversations.actions.sync import sync_source
from conversations.models import Source
from supportdesk.core.lib.datadir import data_dir
from supportdesk.core.lib.errors import Refusal
from supportdesk.ops.binaries import fetched, server_programs
from supportdesk.ops.embedded import Cluster, free_port
from tests.support.installation import until


def database_url():
    return urlsplit(os.environ["DATABASE_URL"])._replace(path=connection.settings_dict["NAME"]).geturl()


def row(kind, content, **more):
    return {"type": kind, "content": content, "additional_kwargs": {}, "response_metadata": {}} | more


def chat(*texts):
    return [row(("human", "ai")[n % 2], text) for n, text in enumerate(texts)]


class Store:
    def __init__(self, desk, name, url, **values):
        self.desk, self.name = desk, name
        save_source(actor=desk.operator, name=name, new=True, url=url, **values)

    def sync(self, afresh=True, **options):
        source = Source.objects.get(tenant=self.desk.tenant, name=self.name)
        sync_source(source, afresh=afresh, **options)
        return source

    def turns(self, key):
        return self.desk.api.get(f"/conversations/{key}/turns").json()["items"]

    def texts(self, key):
        """Removed turns are in brackets."""
        return [f"({each['text']})" if each["removed"] else each["text"] for each in self.turns(key)]

    def rewrite(self, session, rows):
        self.clear(session)
        self.write(session, rows)


class Table(Store):
    def __init__(self, desk, database, schema):
        self.sql, self.table = database.execute, f"{schema}.n8n_chat_histories"
        self.sql(f"CREATE TABLE {self.table} (id serial PRIMARY KEY, session_id varchar(255), message jsonb)")
        super().__init__(desk, "postgres", database_url(), table=self.table.upper())

    def write(self, session, rows):
        for each in rows:
            self.sql(f"INSERT INTO {self.table} (session_id, message) VALUES (%s, %s)", [session, json.dumps(each)])

    def clear(self, session):
        self.sql(f"DELETE FROM {self.table} WHERE session_id = %s", [session])

    def sessions(self):
        return {name for (name,) in self.sql(f"SELECT session_id FROM {self.table}")}


class Lists(Store):
    def __init__(self, desk, url):
        self.client = redis.Redis.from_url(url, decode_responses=True)
        self.client.flushall()
        super().__init__(desk, "redis", url)

    def write(self, session, rows):
        for each in rows:
            nested = isinstance(each, dict) and {
                "type": each["type"],
                "data": {k: v for k, v in each.items() if k != "type"},
            }
            self.client.lpush(session, json.dumps(nested) if nested else each)

    def clear(self, session):
        self.client.delete(session)

    def sessions(self):
        return set(self.client.keys())


@pytest.fixture
def table(acme):
    schema = f"n8n_{uuid4().hex}"
    with psycopg.connect(database_url(), autocommit=True) as database:
        database.execute(f"CREATE SCHEMA {schema}")
        yield Table(acme, database, schema)
        database.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    if not (program := shutil.which("redis-server") or shutil.which("valkey-server")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no redis-server or valkey-server on PATH.")
    port = free_port()
    options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--requirepass", "s3cret"]

    def listens():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen(
        [program, *options], cwd=tmp_path_factory.mktemp("redis"), stdout=subprocess.DEVNULL
    ) as server:
        until(listens)
        yield f"redis://:s3cret@127.0.0.1:{port}/1"
        server.terminate()


@pytest.fixture
def lists(acme, redis_url):
    return Lists(acme, redis_url)


@pytest.fixture(params=["table", "lists"])
def store(request, acme):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def pgvector_url(tmp_path_factory):
    """A PostgreSQL of its own with pgvector, from conda-forge."""
    try:
        programs = fetched("pgvector", "postgresql >=17", "pgvector")
    except Refusal as refusal:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(refusal.detail)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SUPPORTDESK_DATA_DIR", str(tmp_path_factory.mktemp("pgvector")))
        cluster = Cluster(data_dir())
    cluster.programs = programs
    cluster.start()
    yield cluster.url("supportdesk")
    cluster.run("pg_ctl", "stop", "-D", "{home}/data", "-m", "immediate")


def dump(url, programs=None):
    """Every row of the database, as pg_dump writes it."""
    with psycopg.connect(url) as database:
        programs = programs or server_programs(database.info.server_version // 10_000)
    return subprocess.run([programs / "pg_dump", "--data-only", url], capture_output=True, text=True, check=True).stdout


def read_only(lists, redis_url):
    """From now on, our login to Redis may not delete."""
    lists.client.execute_command("ACL", "SETUSER", "reader", "reset", "on", ">x", "~*", "+@read", "+@connection")
    save_source(actor=lists.desk.operator, name=lists.name, new=False, url=redis_url.replace(":s3cret", "reader:x"))
