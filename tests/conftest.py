import os
from urllib.parse import urlsplit
from uuid import uuid4

import pgtrigger
import psycopg
import pytest
import trustme
from django.conf import settings as django_settings
from django.core.management.commands import flush
from django.db import connection, transaction
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from approvals.saved.actions import proposing
from supportdesk.core.lib.network import tls
from supportdesk.core.webhooks.actions import save_endpoint
from tests.support.actions import Shop
from tests.support.cast import Desk
from tests.support.receivers import MailServer, WebServer
from tests.support.saved import Routine
from tests.support.waiting import Executions

pytest_plugins = ["tests.support.browser", "tests.support.memory"]

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _tables_are_emptied_between_tests():
    """After a test that commits. Django's own way truncates each table and index, which takes a second."""

    def delete_all_rows(self, **options):
        tables = set(connection.introspection.django_table_names(only_existing=True, include_views=False))
        tables -= {"django_content_type", "auth_permission"}
        steps = ", ".join(f"gone_{number} AS (DELETE FROM {table})" for number, table in enumerate(sorted(tables)))
        with transaction.atomic(), pgtrigger.ignore():
            connection.cursor().execute(f"WITH {steps} SELECT 1")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(flush.Command, "handle", delete_all_rows)
        yield


@pytest.fixture(autouse=True)
def _quick_passwords_and_clients(settings):
    settings.WHITENOISE_AUTOREFRESH = True  # Or each new client reads the list of all static files.
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture(scope="session")
def django_db_modify_db_settings(django_db_modify_db_settings):
    django_settings.DATABASES["default"]["TEST"]["TEMPLATE"] = os.environ.get("TEST_DATABASE_TEMPLATE")


def one_more_database(template):
    server, name = urlsplit(os.environ["DATABASE_URL"]), f"supportdesk_{uuid4().hex}"
    # A template can't be copied while someone is connected to it.
    maintenance = server._replace(path="/postgres").geturl()
    with psycopg.connect(maintenance, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    yield server._replace(path=f"/{name}").geturl()
    with psycopg.connect(maintenance, autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def empty_database():
    """The URL of one more, on the suite's own server."""
    yield from one_more_database("template1")


@pytest.fixture
def migrated_database():
    """The same, with the tables already there if the suite runs its own server."""
    yield from one_more_database(os.environ.get("TEST_DATABASE_TEMPLATE", "template1"))


@pytest.fixture
def smtp():
    with MailServer() as server:
        yield server


@pytest.fixture
def hook():
    with WebServer() as server:
        yield server


@pytest.fixture
def acme(db, smtp):
    """A tenant whose `email` channel is a real SMTP server on loopback, with no hold."""
    desk = Desk("acme")
    desk.channel("email", smtp.url, from_address="Acme Support <help@acme.example>", timeout=5)
    return desk


@pytest.fixture
def n8n(acme):
    """Where acme's workflows wait."""
    with WebServer() as server:
        yield Executions(acme, server)


@pytest.fixture
def events(acme):
    """The receiver of acme's events."""
    with WebServer() as server:
        save_endpoint(actor=acme.operator, name="events", new=True, url=server.url)
        yield server


@pytest.fixture
def shop(acme):
    """What acme's agent may have done."""
    with WebServer() as server:
        yield Shop(acme, server)


@pytest.fixture
def routine(acme, monkeypatch):
    """Acme's saved reply on orders. Chance picks none of its drafts for a person."""
    monkeypatch.setattr(proposing.chance, "random", lambda: 0.999)
    return Routine(acme)


@pytest.fixture
def globex(db):
    """Another tenant, which also has a T-42."""
    desk = Desk("globex")
    desk.says("Globex's secret question", subject="Globex's secret subject", customer={"email": "hank@globex.example"})
    return desk


@pytest.fixture
def trusted(monkeypatch, tmp_path):
    """A certificate authority that outgoing TLS trusts."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    tls.cache_clear()
    yield authority
    tls.cache_clear()
