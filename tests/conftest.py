import os
from urllib.parse import urlsplit
from uuid import uuid4

import pgtrigger
import psycopg
import pytest
import trustme
from django.core.management.commands import flush
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from supportdesk.core.lib.network import tls
from supportdesk.core.webhooks.actions import save_endpoint
from supportdesk.ops.embedded import create_database
from tests.support.actions import Shop
from tests.support.cast import Desk
from tests.support.receivers import MailServer, WebServer
from tests.support.waiting import Executions

pytest_plugins = ["tests.support.browser", "tests.support.memory"]

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _tables_can_be_emptied_between_tests():
    handle = flush.Command.handle

    def past_the_triggers(self, **options):
        with pgtrigger.ignore():
            return handle(self, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(flush.Command, "handle", past_the_triggers)
        yield


@pytest.fixture(autouse=True)
def _quick_passwords(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def empty_database():
    """The URL of one more, on the suite's own server."""
    server, name = os.environ["DATABASE_URL"], f"supportdesk_{uuid4().hex}"
    create_database(server, name)
    yield urlsplit(server)._replace(path=f"/{name}").geturl()
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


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
