"""Sending as it is with a mail provider: `python -m benchmarks.provider [FOLDER]`.

The server wants STARTTLS and a login, and each round trip takes 50 ms. FOLDER is another checkout to compare with.
"""

import asyncio
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import trustme
from aiosmtpd.smtp import AuthResult

from benchmarks.rig import row
from tests.support.installation import Installation, until
from tests.support.receivers import MailServer, certificate

REPLIES = 300
ONE_WAY = 0.025
APPROVE_ALL = """
from approvals.actions.decisions import Seen, approve_draft
from approvals.models import Draft
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.models import Membership
reviewer = Actor.member(Membership.objects.get())
for draft in Draft.objects.all():
    approve_draft(actor=reviewer, draft_id=draft.pk, seen=Seen(draft.digest, draft.ticket_revision))
"""


async def _pass_on(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    loop = asyncio.get_running_loop()
    while data := await reader.read(65_536):
        loop.call_later(ONE_WAY, writer.write, data)
    loop.call_later(2 * ONE_WAY, writer.close)


async def _delay(port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    await asyncio.sleep(2 * ONE_WAY)  # TCP's own handshake.
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
    with suppress(asyncio.CancelledError):  # A kept connection is still open when the server stops.
        await asyncio.gather(_pass_on(reader, far_writer), _pass_on(far_reader, writer), return_exceptions=True)


def _distant_port(server: MailServer) -> int:
    listening = asyncio.start_server(partial(_delay, server.controller.port), "127.0.0.1", 0)
    return asyncio.run_coroutine_threadsafe(listening, server.controller.loop).result().sockets[0].getsockname()[1]


def _approve_a_backlog(desk: Installation) -> None:
    token = desk.set_up("paused=on")
    for number in range(REPLIES):
        ticket = {"ticketId": number, "customer": {"email": f"c{number}@example.com"}, "message": {"body": "Hello"}}
        desk.call("/api/v1/tickets", ticket, token)
        desk.call("/api/v1/proposals", {"ticketId": number, "ticketVersion": 1, "body": "We are on it."}, token)
    desk.run("shell", "-c", APPROVE_ALL)


def _rate(checkout: Path) -> float:
    authority = trustme.CA()
    guards = {"tls_context": certificate(authority), "require_starttls": True, "auth_required": True}
    with (
        tempfile.TemporaryDirectory(prefix="supportdesk-") as folder,
        authority.cert_pem.tempfile() as trusted,
        MailServer(authenticator=lambda *_: AuthResult(success=True), **guards) as server,
        Installation(folder, PYTHONPATH=str(checkout), SSL_CERT_FILE=trusted) as desk,
    ):
        desk.serve()
        _approve_a_backlog(desk)
        url = f"smtp://help%40acme.example:password@127.0.0.1:{_distant_port(server)}"
        desk.run("channel", "add", "email", url, "--tenant=acme")
        desk.run("tenant", "set", "acme", "paused=off")
        until(lambda: server.mails)
        already = len(server.mails)
        began = time.perf_counter()
        until(lambda: len(server.mails) == REPLIES, 600)
        return (REPLIES - already) / (time.perf_counter() - began)


def main() -> None:
    row("Checkout", "Replies a second, one worker", heading=True)
    for checkout in (Path(__file__).parents[1], *map(Path, sys.argv[1:])):
        row(checkout.name, f"{_rate(checkout.resolve()):.1f}")


if __name__ == "__main__":
    main()
