"""Local servers that are set up as the hosts are: a managed PostgreSQL, and a pooler in front of one."""

import re
import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import urlsplit
from uuid import uuid4

import psycopg

NEON = "DO $$ BEGIN RAISE 'Neon only supports being given plaintext passwords'; END $$"
TLS_OR_GSS_REQUESTS = (b"\x04\xd2\x16\x2f", b"\x04\xd2\x16\x30")


def managed_database(server_url):
    """Its login is no superuser and doesn't own `public`, where an extension lies. The host has a schema there too."""
    name = f"managed_{uuid4().hex[:12]}"
    parts = urlsplit(server_url)._replace(path=f"/{name}")
    with psycopg.connect(server_url, autocommit=True) as server:
        server.execute(f"CREATE ROLE {name} LOGIN CREATEROLE PASSWORD 'secret'")
        server.execute(f"CREATE DATABASE {name}")
    with psycopg.connect(parts.geturl(), autocommit=True) as database:
        database.execute(f"""
            GRANT ALL ON DATABASE {name} TO {name};
            GRANT ALL ON SCHEMA public TO {name};
            CREATE EXTENSION pg_stat_statements;
            CREATE SCHEMA auth;
            CREATE TABLE auth.users ();
        """)
    return parts._replace(netloc=f"{name}:secret@{parts.hostname}:{parts.port}").geturl()


class Pooler(socketserver.ThreadingTCPServer):
    """As Supabase's, it knows a user only as `role.project`. As Neon, it refuses a password that is hashed already."""

    daemon_threads = True

    def __init__(self, database_url):
        super().__init__(("127.0.0.1", 0), _Relay)
        parts = urlsplit(database_url)
        self.database = (parts.hostname, parts.port)
        login = f"{parts.username}.project:{parts.password}"
        self.url = parts._replace(netloc=f"{login}@127.0.0.1:{self.server_address[1]}").geturl()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Relay(socketserver.StreamRequestHandler):
    def message(self):
        return self.rfile.read(int.from_bytes(self.rfile.read(4)) - 4)

    def handle(self):
        while (hello := self.message()) in TLS_OR_GSS_REQUESTS:
            self.wfile.write(b"N")
        if b".project\0" not in hello:
            return
        with socket.create_connection(self.server.database) as database:
            database.sendall(_framed(hello.replace(b".project\0", b"\0")))
            threading.Thread(target=self.answer, args=[database], daemon=True).start()
            while kind := self.rfile.read(1):
                said = re.sub(rb"ALTER ROLE \S+ LOGIN PASSWORD 'SCRAM[^']+'", NEON.encode(), self.message())
                database.sendall(kind + _framed(said))

    def answer(self, database):
        with suppress(OSError, ValueError):
            while data := database.recv(65536):
                self.wfile.write(data)


def _framed(payload):
    return (len(payload) + 4).to_bytes(4) + payload
