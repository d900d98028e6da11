"""Real receivers on loopback, which count what they got and can be told to misbehave."""

import asyncio
import email
import email.policy
import json
import ssl
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from supportdesk.ops.embedded import free_port

DROP, STALL, DRIP = "drop", "stall", "drip"


def certificate(authority, host="127.0.0.1"):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(host).configure_cert(context)
    return context


def text_of(mail):
    return mail.get_body(["plain"]).get_content().replace("\r\n", "\n")


class MailServer:
    """`faults` maps a step (MAIL, RCPT or DATA) to answers that are used once each, in turn."""

    def __init__(self, **options):
        self.mails, self.envelopes, self.faults = [], [], {}
        self.controller = Controller(self, hostname="127.0.0.1", port=free_port(), **options)
        self.url = f"smtp://127.0.0.1:{self.controller.port}"

    def __enter__(self):
        self.controller.start()
        return self

    def __exit__(self, *exception):
        self.controller.stop()

    @property
    def texts(self):
        return [text_of(mail) for mail in self.mails]

    async def _answer(self, server, step):
        fault = self.faults[step].pop(0) if self.faults.get(step) else "250 OK"
        if fault == STALL:
            await asyncio.sleep(30)
        if fault == DROP:
            server.transport.abort()
        return fault

    async def handle_MAIL(self, server, session, envelope, address, options):
        envelope.mail_from = address
        return await self._answer(server, "MAIL")

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return await self._answer(server, "RCPT")

    async def handle_DATA(self, server, session, envelope):
        if not (self.faults.get("DATA") or ["250"])[0].startswith(("4", "5")):
            self.envelopes.append(envelope)
            self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return await self._answer(server, "DATA")


@dataclass
class Request:
    path: str
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class WebServer:
    """`answers` are used once each, in turn: DROP, STALL, DRIP, or (status, JSON or bytes, headers). Then `usual`."""

    def __init__(self, tls=None):
        self.requests, self.answers, self.usual = [], [], (200, {"outcome": "sent"}, {})
        self.released = threading.Event()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.owner = self
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server.server_port}/hook"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.released.set()
        self.server.shutdown()
        self.server.server_close()

    def events(self, kind=None):
        return [each.json for each in self.requests if kind in (None, each.json["type"])]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        owner = self.server.owner
        owner.requests.append(Request(self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        answer = owner.answers.pop(0) if owner.answers else owner.usual
        if answer == STALL:
            owner.released.wait(60)
            answer = owner.usual
        try:
            while answer == DRIP and not owner.released.wait(0.05):
                self.wfile.write(b"H")
            if answer not in (DROP, DRIP):
                self._reply(*answer)
        except OSError:
            pass

    def do_GET(self):
        self._reply(*self.server.owner.usual)

    def _reply(self, status, body, headers):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass
