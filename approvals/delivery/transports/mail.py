"""A reply as a mail message.

The headers are written here because the standard library's composer decodes anything in a subject that looks like an
encoded word, and ends every body with a line break. What is sent must be what was digested.
"""

import base64
import quopri
from datetime import UTC, datetime
from email.header import Header
from email.utils import format_datetime, quote
from urllib.parse import quote as percent_encode

import idna

from approvals.delivery.transports.base import Reply
from supportdesk.core.lib.addresses import find_email
from supportdesk.core.lib.bounces import DELIVERY_HEADER
from tickets.files import UNKNOWN_TYPE, NewFile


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
        "Cc": ",\n ".join(map(wire_address, reply.cc)),
        "Subject": _header_text(reply.subject),
        "Date": format_datetime(datetime.now(UTC)),
        "Message-ID": reply.message_id,
        "In-Reply-To": "".join(reply.references[-1:]),
        "References": "\n ".join(reply.references),
        DELIVERY_HEADER: reply.delivery_id,
        "X-PM-KeepID": "true",  # Postmark would replace the Message-ID.
        "MIME-Version": "1.0",
    }
    head = "".join(f"{name}: {value}\n" for name, value in headers.items() if value)
    content = _text_part("plain", reply.body)
    if reply.html:
        content = _multipart("alternative", [content, _text_part("html", f'<div dir="auto">\n{reply.html}</div>\n')])
    if reply.files:
        content = _multipart("mixed", [content, *map(_file_part, reply.files)])
    return (head.encode() + content).replace(b"\n", b"\r\n")


def _text_part(subtype: str, text: str) -> bytes:
    head = f"Content-Type: text/{subtype}; charset=utf-8\nContent-Transfer-Encoding: quoted-printable\n\n"
    return head.encode() + _quoted_printable(text)


def _file_part(file: NewFile) -> bytes:
    # Those two kinds may not be encoded (RFC 2046), and unencoded their bytes wouldn't stay the same.
    content_type = UNKNOWN_TYPE if file.content_type.startswith(("message/", "multipart/")) else file.content_type
    is_plain = _is_plain(file.name)
    name = f'filename="{quote(file.name)}"' if is_plain else _encoded_filename(file.name)
    head = f"Content-Type: {content_type}\nContent-Disposition: attachment;\n {name}\nContent-Transfer-Encoding: base64"
    return f"{head}\n\n".encode() + base64.encodebytes(file.data or b"")


def _encoded_filename(name: str) -> str:
    """RFC 2231, in pieces that each fit on a line."""
    pieces = [percent_encode(name[start : start + 20], safe="") for start in range(0, len(name), 20)]
    pieces[0] = f"utf-8''{pieces[0]}"
    return ";\n ".join(f"filename*{number}*={piece}" for number, piece in enumerate(pieces))


def _multipart(subtype: str, parts: list[bytes]) -> bytes:
    boundary = f"=_{subtype}"  # Neither quoted-printable nor base64 can hold "=_".
    line = f"\n--{boundary}".encode()
    head = f'Content-Type: multipart/{subtype}; boundary="{boundary}"\n'.encode()
    return b"".join([head, *(piece for part in parts for piece in (line, b"\n", part)), line, b"--\n"])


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
