"""The demo's mail server, on loopback, and the page that reads its mail."""

import email
import email.policy
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Mailbox
from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render

from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.lib.errors import NotFound

SHOWN = 50


class DemoServer(Mailbox):
    """It refuses any address at `nowhere.example`, and hangs up after taking mail for `silent.example`."""

    async def handle_RCPT(self, server: object, session: object, envelope: Any, address: str, options: object) -> str:
        if address.endswith("@nowhere.example"):
            return "550 5.1.1 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server: Any, session: Any, envelope: Any) -> str:
        answer = await super().handle_DATA(server, session, envelope)
        if envelope.rcpt_tos[0].endswith("@silent.example"):
            server.transport.abort()
        return answer


def start_mail_server() -> str:
    """Returns its URL."""
    Controller(DemoServer(settings.DEMO_MAILBOX), hostname="127.0.0.1", port=settings.EMAIL_PORT).start()
    return f"smtp://127.0.0.1:{settings.EMAIL_PORT}"


def mailbox_page(request: AdminRequest) -> HttpResponse:
    if not settings.DEMO_MAILBOX:
        raise NotFound("page")
    files = sorted(Path(settings.DEMO_MAILBOX, "new").iterdir(), key=lambda file: -file.stat().st_mtime)
    return render(request, "ops/mailbox.html", {"mails": list(map(_read, files[:SHOWN])), "section": "mailbox"})


def _read(file: Path) -> dict[str, Any]:
    mail = email.message_from_bytes(file.read_bytes(), policy=email.policy.default)
    headers = {"recipient": mail["To"], "subject": mail["Subject"], "message_id": mail["Message-ID"]}
    text: Any = mail.get_body(["plain"])
    return headers | {
        "at": datetime.fromtimestamp(file.stat().st_mtime, UTC),
        "cc": mail.get_all("Cc", []),
        "body": text.get_content(),
        "attachments": [{"name": part.get_filename(), "url": ""} for part in mail.iter_attachments()],
    }
