"""The cast of every test: a tenant, its n8n and its people, each acting through HTTP as they really would."""

import io
import json
import tempfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import quote

from django.apps import apps
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.utils import timezone

from approvals.actions.asking import ask_again
from approvals.delivery.actions.channels import save_channel
from approvals.delivery.actions.outbox import claim_deliveries, sweep_deliveries
from approvals.delivery.actions.resuming import claim_endings, sweep_endings
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.actions.people import add_member
from supportdesk.core.tenants.actions.tenants import change_settings, create_tenant
from supportdesk.core.tenants.actions.tokens import create_token
from supportdesk.core.tenants.models import Scope
from supportdesk.core.webhooks.actions import claim_events
from supportdesk.desk import queues
from supportdesk.desk.actions.snoozing import end_due_snoozes
from tests.support.installation import PASSWORD
from tickets.models import Ticket

DANA = {"id": "c-9", "email": "dana@example.com", "name": "Dana"}


class Api:
    def __init__(self, token):
        self.token, self.client = token, Client()

    def call(self, method, path, body=None, **headers):
        data = body if isinstance(body, bytes | None) else json.dumps(body)
        headers = {"Authorization": f"Bearer {self.token}"} | {k.replace("_", "-"): v for k, v in headers.items()}
        return self.client.generic(method, f"/api/v1{path}", data or b"", "application/json", headers=headers)

    def get(self, path):
        return self.call("GET", path)

    def post(self, path, body, **headers):
        return self.call("POST", path, body, **headers)


class Page(HTMLParser):
    """A page as a browser without JavaScript holds it."""

    def __init__(self, person, url, response):
        super().__init__()
        self.person, self.url, self.status, self.html = (
            person,
            url,
            response.status_code,
            response.getvalue().decode(errors="replace"),
        )
        self.fields, self.checkboxes, self.text, self._area = {}, set(), "", None
        # What the visible inputs and selects hold.
        self.values, self._select = {}, None
        self.feed(self.html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "input" and attrs.get("type") == "hidden":
            self.fields[attrs["name"]] = attrs.get("value") or ""
        elif tag == "input" and attrs.get("type") == "checkbox":
            self.checkboxes.add(attrs.get("name"))
            if "checked" in attrs:
                self.values.setdefault(attrs["name"], []).append(attrs.get("value", "on"))
        elif tag == "input" and "name" in attrs:
            self.values[attrs["name"]] = attrs.get("value") or ""
        elif tag == "select":
            self._select = attrs["name"]
        elif tag == "option" and ("selected" in attrs or self._select not in self.values):
            self.values[self._select] = attrs.get("value") or ""
        self._area = attrs["name"] if tag == "textarea" else None

    def handle_endtag(self, tag):
        self._area = None

    def handle_data(self, data):
        self.text += data
        if self._area:
            self.fields[self._area] = data.removeprefix("\n").replace("\n", "\r\n")

    def submit(self, at=None, **fields):
        return self.person.post(at or self.url, **self.fields | fields)

    def save(self, **changes):
        """Change these fields, and post the others as they were shown."""
        return self.submit(**self.values | changes)

    def approve(self, **fields):
        return self.submit(decision="approve", **fields)

    def reject(self, reason="wrong", **fields):
        return self.submit(decision="reject", reason=reason, **fields)


class Person:
    def __init__(self, user=None):
        self.user, self.client = user, Client()
        if user:
            self.email = user.email
            self.client.force_login(user)

    def _page(self, url, response):
        while response.status_code == 302:
            url = (
                response["Location"]
                if response["Location"].startswith("/")
                else url.split("?")[0] + response["Location"]
            )
            response = self.client.get(url)
        return Page(self, url, response)

    def open(self, url):
        url = (url["reviewUrl"] if isinstance(url, dict) else url).removeprefix("http://127.0.0.1:8000")
        return self._page(url, self.client.get(url))

    def post(self, url, /, **fields):
        return self._page(url, self.client.post(url.split("?")[0], fields))


class Desk:
    def __init__(self, slug):
        self.slug = slug
        self.tenant = create_tenant(operator=None, slug=slug)
        self.set(hold_seconds=0)
        self.api = self.token(*Scope.values)

    @property
    def operator(self):
        return Actor.command_line(self.tenant)

    def set(self, **values):
        self.tenant = change_settings(actor=self.operator, values=values)

    def channel(self, name, url, **values):
        return save_channel(actor=self.operator, name=name, new=True, url=url, **values)

    def token(self, *scopes, teams=()):
        return Api(create_token(actor=self.operator, name="n8n", scopes=scopes, teams=teams))

    def person(self, role, name="", teams=(), **more):
        email = f"{name or role}@{self.slug}.example"
        return Person(
            add_member(actor=self.operator, email=email, role=role, teams=teams, password=PASSWORD, **more).user
        )

    def __getattr__(self, role):
        if role not in ("drafter", "reviewer", "lead", "admin", "auditor"):
            raise AttributeError(role)
        setattr(self, role, self.person(role))
        return getattr(self, role)

    def says(self, body="I was charged twice.", ticket="T-42", message=None, **fields):
        """A message comes in. Returns the snapshot."""
        payload = {"ticketId": ticket, "subject": "Charged twice", "customer": DANA} | fields
        response = self.api.post("/tickets", payload | {"message": {"body": body} | (message or {})})
        assert response.status_code in (200, 201), response.content
        return response.json()

    def try_mailing(self, mail, query="", **headers):
        return self.api.call("POST", f"/mail{query}", bytes(mail), Content_Type="message/rfc822", **headers)

    def gets_mail(self, mail, query=""):
        """Returns the snapshot."""
        response = self.try_mailing(mail, query)
        assert response.status_code in (200, 201), response.content
        return response.json()

    def snapshot(self, ticket="T-42"):
        return self.api.get(f"/tickets/{quote(ticket, safe='')}").json()

    def try_proposing(self, body="Please share the order reference.", ticket="T-42", **fields):
        version = {} if "ticketVersion" in fields else {"ticketVersion": self.snapshot(ticket)["ticketVersion"]}
        return self.api.post("/proposals", {"ticketId": ticket, "body": body} | version | fields)

    def propose(self, *args, **fields):
        response = self.try_proposing(*args, **fields)
        assert response.status_code == 201, response.content
        return response.json()

    def drafted(self, body="Please share the order reference.", ticket="T-42", **fields):
        self.says(ticket=ticket, **fields)
        return self.propose(body, ticket)

    def approve(self, proposal, **fields):
        page = self.reviewer.open(proposal).approve(**fields)
        assert page.status == 200, page.text
        return proposal

    def approved(self, *args, **fields):
        return self.approve(self.drafted(*args, **fields))

    def outcome(self, proposal):
        return self.api.get(f"/proposals/{proposal['draftId']}").json()

    def deliveries(self, ticket="T-42"):
        return self.api.get(f"/deliveries?ticketId={quote(ticket)}").json()["items"]

    def delivery(self, ticket="T-42"):
        return self.deliveries(ticket)[0]

    def delivery_page(self, person, ticket="T-42"):
        return person.open(f"/admin/deliveries/{self.delivery(ticket)['deliveryId']}/")

    def receipt(self, outcome, delivery=None, **fields):
        return self.api.post(
            f"/deliveries/{(delivery or self.delivery())['deliveryId']}/receipt", {"outcome": outcome} | fields
        )

    def ticket(self, ticket="T-42"):
        return Ticket.objects.get(tenant=self.tenant, external_id=ticket)

    def ticket_page(self, person, ticket="T-42"):
        return person.open(self.ticket(ticket).get_absolute_url())

    def patch(self, ticket="T-42", **fields):
        response = self.api.call("PATCH", f"/tickets/{quote(ticket, safe='')}", fields)
        assert response.status_code == 200, response.content
        return response.json()

    def customer_url(self, ticket="T-42"):
        return self.ticket(ticket).customer.get_absolute_url()

    def queues_of(self, ticket="T-42"):
        return {
            slug
            for slug in queues.QUEUES.keys() - {"overdue"}
            if f">{ticket}<" in self.lead.open(f"/admin/queues/{slug}/").html
        }


def later(**delay):
    return timezone.now() + timedelta(**delay)


def work(**delay):
    """Do what the worker would do that long from now."""
    now = later(**delay)
    sweep_deliveries(now=now)
    sweep_endings(now=now)
    end_due_snoozes(now=now)
    ask_again(now=now)
    for claim in (claim_deliveries, claim_endings, claim_events):
        while jobs := list(claim(now=now if claim is claim_deliveries else max(now, later()))):
            for job in jobs:
                job.record(job.call())
            if delay and claim is not claim_events:
                break


def claim():
    """A worker's claim, which the test finishes when it likes."""
    [job] = claim_deliveries(now=later())
    return job


def at_once(*calls):
    """Run these together, each on a database connection of its own."""
    start = threading.Barrier(len(calls))

    def run(call):
        try:
            connection.ensure_connection()
            start.wait()
            return call()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


def everything_stored():
    """To show that a refusal stores nothing."""
    bookkeeping = ("sessions.Session", "tenants.Token", "tenants.CacheEntry", "ops.KeyInUse", "n8n.RefusedCall")
    return {
        m.__name__: list(m._default_manager.order_by("pk").values())
        for m in apps.get_models()
        if m._meta.label not in bookkeeping
    }


def command(line, *more):
    """Runs `supportdesk LINE` in this process, and returns its stdout."""
    out = io.StringIO()
    call_command(*line.split(), *map(str, more), stdout=out, stderr=io.StringIO())
    return out.getvalue()


def exported(desk, customer, *options):
    """The `record.json` of a customer's export, as text."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "record.zip"
        command(f"export --tenant {desk.slug}", "--customer", customer, "--output", path, *options)
        with zipfile.ZipFile(path) as archive:
            return archive.read("record.json").decode()
