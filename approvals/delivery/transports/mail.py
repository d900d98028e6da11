"""A reply as a mail message.

The headers are written here because the standard library's composer decodes anything in a subject that looks like an
encoded word, and ends every body with a line break. What is sent must be what was digested.
"""

import quopri
from datetime import UTC, datetime
from email.header import Header
from email.utils import format_datetime, quote

import idna

from approvals.delivery.transports.base import Reply
from supportdesk.core.lib.addresses import find_email


def wire_address(address: str) -> str:
    """With its domain in ASCII (IDNA 2008). A non-ASCII local part stays, and needs SMTPUTF8."""
    local, _, domain = address.rpartition("@")
    return address if domain.isascii() else f"{local}@{idna.encode(domain, uts46=True).decode()}"


def sender_of(from_address: str) -> str:
    return wire_address(find_email(from_address))


def message_id_for(delivery_id: str, from_address: str) -> str:
    return f"<{delivery_id}@{sender_of(from_address).rpartition('@')[2][:200]}>"


def compose(reply: Reply, from_address: str) -> bytes:
    headers = {
        "From": f"{_display_name(from_address)} <{sender_of(from_address)}>".strip(),
        "To": wire_address(reply.recipient),
        "Subject": _header_text(reply.subject),
        "Date": format_datetime(datetime.now(UTC)),
        "Message-ID": reply.message_id,
        "In-Reply-To": "".join(reply.references[-1:]),
        "References": "\n ".join(reply.references),
        "MIME-Version": "1.0",
        "Content-Type": "text/plain; charset=utf-8",
        "Content-Transfer-Encoding": "quoted-printable",
    }
    head = "".join(f"{name}: {value}\n" for name, value in headers.items() if value)
    return (head.encode() + b"\n" + _quoted_printable(reply.body)).replace(b"\n", b"\r\n")


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable() and "=?" not in text and len(text) <= 900


def _header_text(text: str) -> str:
    return text if _is_plain(text) else Header(text, "utf-8", header_name="Subject").encode()


def _display_name(from_address: str) -> str:
    name = from_address.rpartition("<")[0].strip().strip('"')
    return name and (f'"{quote(name)}"' if _is_plain(name) else _header_text(name))


def _quoted_printable(body: str) -> bytes:
    if body.endswith("\n"):
        return quopri.encodestring(body.encode())
    # SMTP needs a last line break, so make it a soft one. The stand-in keeps room for the "=" on its line.
    return quopri.encodestring(body.encode() + b"x")[:-1] + b"=\n"
