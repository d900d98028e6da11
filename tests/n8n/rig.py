"""The rig, and a company that connects to it as a builder would: from the Connect page, choosing what n8n asks for."""

import html
import re
import threading
from contextlib import contextmanager
from urllib.parse import quote, urlsplit

import psycopg

from supportdesk.ops.embedded import free_port
from tests.n8n.instance import N8n
from tests.n8n.model import Model
from tests.n8n.web import Web
from tests.support.cast import PASSWORD, Page
from tests.support.dovecot import Dovecot
from tests.support.installation import Installation, until
from tests.support.receivers import MailServer, WebServer, text_of

POLICY = "Ask for the order reference, and never promise a refund."
# Quick retries, and no request for a draft is repeated unless a test makes it due.
TIMING = {"SUPPORTDESK_RETRY_SECONDS": ",".join(["2"] * 100), "SUPPORTDESK_DRAFT_WAIT_SECONDS": "86400,86400"}
INTAKE = {"X-Intake-Token": "loopback-only"}


class Rig:
    def __init__(self, stack, folder):
        self.model, self.smtp = map(stack.enter_context, (Model(), MailServer()))
        self.imap = stack.enter_context(Dovecot())
        self.shop = stack.enter_context(WebServer())
        self.inbox = self.imap.new_mailbox()
        self.desk = stack.enter_context(Installation(folder, **TIMING))
        self.desk.serve()
        database_port = urlsplit(self.desk.database_url).port
        self.spare_port = free_port()
        ports = [self.model.port, self.smtp.controller.port, self.desk.port, database_port]
        self.n8n = stack.enter_context(N8n(folder, may_reach=[*ports, self.shop.server.server_port, self.spare_port]))
        self.model_credential = self.n8n.add_credential("OpenAI account", "openAiApi", apiKey="x", url=self.model.url)
        mail = {"host": "127.0.0.1", "port": self.smtp.controller.port, "secure": False}
        self.n8n.add_credential("SMTP account", "smtp", **mail)

    def settle(self):
        """Wait until supportdesk has no event left to post and n8n has nothing running."""
        with psycopg.connect(self.desk.database_url, autocommit=True) as database:
            waiting = """
                SELECT FROM webhooks_outgoingevent JOIN webhooks_endpoint AS endpoint ON endpoint.id = endpoint_id
                WHERE state = 'waiting' AND NOT paused
            """
            until(lambda: not database.execute(waiting).rowcount and self.n8n.is_idle(), 180)

    def make_requests_due(self, ticket):
        with psycopg.connect(self.desk.database_url, autocommit=True) as database:
            its = "SELECT id FROM tickets_ticket WHERE external_id = %s"
            database.execute(
                f"UPDATE approvals_draftrequest SET due_at = now() WHERE ticket_id IN ({its})", [ticket.id]
            )

    def company(self, slug, **options):
        return Company(self, slug, **options)

    @contextmanager
    def mail_held_back(self):
        """The mail server hangs until this is left."""
        released = threading.Event()
        self.smtp.controller.loop.call_soon_threadsafe(released.wait, 120)
        try:
            yield
        finally:
            released.set()

    def mails_to(self, address):
        return [mail for mail in self.smtp.mails if address in mail["To"]]


class Visitor:
    """A logged-in person with a browser that has no JavaScript."""

    def __init__(self, url, email):
        self.web, self.email = Web(url), email
        assert "Log out" in self.open("/admin/login/").submit(login=email, password=PASSWORD).text

    def open(self, url):
        return Page(self, url, self.web.get(url))

    def post(self, url, /, **fields):
        return Page(self, url, self.web.post(url, fields))


class Company:
    """Its `email` channel is supportdesk's own SMTP, and its `relay` channel is the Deliver workflow."""

    def __init__(self, rig, slug, *, drafts_with, inbox=False, facts=False, address="", edit=lambda node: None):
        self.rig, self.slug, self.address, self.workflows = rig, slug, address, {}
        self._open_the_desk()
        rig.desk.run("tenant", "set", slug, f"facts={'on' if facts else 'off'}")
        self._add_credentials()
        self.agent = self._add_agent()
        for name in ("draft", "draft-agent", "redraft", "deliver", *["facts"] * facts):
            workflow = self.download(name)
            for node in workflow["nodes"]:
                for choice, value in {"agentId": self.agent, "workflowId": self.workflows.get(drafts_with)}.items():
                    node["parameters"].get(choice, {})["value"] = value
                edit(node)
            self.workflows[name] = rig.n8n.publish_workflow(workflow)
        if inbox:
            self.run("inbox", "add", "help", rig.inbox.url)

    def run(self, *arguments, stdin=""):
        return self.rig.desk.run(*arguments, "--tenant", self.slug, stdin=stdin)

    def _open_the_desk(self):
        desk, email = self.rig.desk, f"admin@{self.slug}.example"
        desk.run("tenant", "add", self.slug)
        desk.run("tenant", "set", self.slug, "hold_seconds=0")
        self.run("user", "add", email, "--role", "admin", "--operator", "--password-stdin", stdin=PASSWORD)
        self.run("channel", "add", "email", self.rig.smtp.url, "--from", f"help@{self.slug}.example")
        token = self.run("token", "add", "tests", *(f"--scope={each}" for each in ("draft", "audit", "manage")))
        self.admin, self.web = Visitor(desk.url, email), Web(desk.url, {"Authorization": f"Bearer {token}"})
        self.api("PUT", "/policies/default", {"instruction": POLICY, "revision": f"{self.slug}-1"})

    def _add_credentials(self):
        """Under the names that the files give, by which n8n finds them."""
        n8n = self.rig.n8n
        self.token = self._secret_from("token", n8n_address=f"{n8n.url}/home/workflows")
        self.header_token = self._secret_from("webhooks", n8n=n8n.url, channel="relay")
        self.bearer = n8n.add_credential(f"supportdesk token ({self.slug})", "httpBearerAuth", token=self.token)
        headers = {"intake": INTAKE, "webhooks": {"X-Supportdesk-Token": self.header_token}}
        for purpose, header in headers.items():
            [(name, value)] = header.items()
            n8n.add_credential(f"supportdesk {purpose} ({self.slug})", "httpHeaderAuth", name=name, value=value)
        memory = dict(line.split("=", 1) for line in self.run("source", "provision").splitlines())
        login = {name: memory[name] for name in ("host", "database", "user", "password")}
        n8n.add_credential(f"chat memory ({self.slug})", "postgres", port=int(memory["port"]), **login)

    def _secret_from(self, form, **fields):
        hidden = {"csrfmiddlewaretoken": self.admin.open("/admin/connect/").fields["csrfmiddlewaretoken"]}
        page = self.admin.post(f"/admin/connect/{form}/", **hidden, **fields)
        return html.unescape(re.search(r'id="secret"[^>]* value="([^"]+)"', page.html)[1])

    def _add_agent(self):
        config = self.download("agent") | {"model": "openai/mock", "credential": self.rig.model_credential}
        credential = {"id": self.bearer, "name": f"supportdesk token ({self.slug})"}
        config["tools"][0]["node"]["credentials"] = {"httpBearerAuth": credential}
        agent = self.rig.n8n.add_agent(config)
        self.rig.n8n.publish_agent(agent)
        return agent

    def download(self, name):
        return self.admin.web.get(f"/admin/connect/download/?file={name}&address={self.address}").json()

    def api(self, method, path, body=None):
        answer = self.web.call(method, f"/api/v1{path}", body)
        assert answer.status_code < 300, answer.content
        return answer.json()

    def call(self, webhook, body, headers=INTAKE):
        return Web(self.rig.n8n.url, headers).call("POST", f"/webhook/supportdesk/{self.slug}/{webhook}", body)

    def outcomes(self, workflow):
        """What the last execution of a drafting workflow made of each ticket."""
        result = self.rig.n8n.result(self.last_execution(workflow))
        assert "Outcome" in result["runData"], result.get("error")
        return [run["data"]["main"][0][0]["json"] for run in result["runData"]["Outcome"]]

    def last_execution(self, workflow):
        return self.rig.n8n.executions(workflowId=self.workflows[workflow])[-1]


class Ticket:
    """A customer of their own, with one order, on one ticket."""

    def __init__(self, company, number, **fields):
        self.company, self.rig, self.fields, self.messages = company, company.rig, fields, 0
        self.id, self.order, self.email = f"T-{number}", f"ORD-{number}", f"c{number}@{company.slug}-buyers.example"

    @property
    def path(self):
        return f"/tickets/{quote(self.id, safe='')}"

    def request(self, body=None, **message):
        self.messages += 1
        message = {"id": f"m-{self.messages}", "body": f"Where is {self.order}?" if body is None else body} | message
        customer = {"email": self.email, "name": "Dana Scully"}
        return {"ticketId": self.id, "subject": "A late parcel", "customer": customer, "message": message} | self.fields

    def writes(self, body=None, *, to="draft", **message):
        """A message goes to a drafting workflow, and everything that follows from it happens."""
        answer = self.company.call(to, self.request(body, **message))
        assert answer.status_code == 202, answer.content
        self.rig.settle()
        return self

    def snapshot(self):
        return self.company.api("GET", self.path)

    def drafts(self):
        """Oldest first."""
        listed = self.company.api("GET", f"/proposals?ticketId={quote(self.id)}")["items"]
        return [self.company.api("GET", f"/proposals/{each['draftId']}") for each in reversed(listed)]

    def draft(self):
        return self.drafts()[-1]

    def review(self):
        return self.company.admin.open(self.draft()["reviewUrl"])

    def approve(self, **fields):
        page = self.review().approve(**fields)
        assert page.status == 200, page.text

    def deliveries(self):
        return self.company.api("GET", f"/deliveries?ticketId={quote(self.id)}")["items"]

    def delivered(self, state="sent"):
        until(lambda: self.deliveries()[0]["state"] not in ("held", "queued", "sending"))
        self.rig.settle()
        delivery = self.deliveries()[0]
        assert delivery["state"] == state, delivery
        return delivery

    @property
    def received(self):
        return [text_of(mail).removesuffix("\n") for mail in self.rig.mails_to(self.email)]
