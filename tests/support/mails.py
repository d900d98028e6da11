"""Mail and files to test with."""

import base64
import struct
import zlib
from email.message import EmailMessage
from email.utils import make_msgid
from pathlib import Path

PDF = b"%PDF-1.4\r\n\x00\xff\n.\r\nA label\n%%EOF"


def png(width=8, height=8, colour=b"\xc0\x60\x30"):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    pixels = zlib.compress((b"\0" + colour * width) * height)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


PHOTO = png()


def attachment(name="label.pdf", data=PDF, **fields):
    return {"name": name, "data": base64.b64encode(data).decode()} | fields


def mail(body="The lid is cracked.", subtype="plain", files=None, **headers):
    """`files` gives each name's type and bytes. An empty header is left out."""
    message = EmailMessage()
    usual = {"From": "Zed <zed@z.example>", "To": "help@acme.example", "Subject": "Lid"}
    usual |= {"Date": "Mon, 04 Jan 2021 09:12:00 +0100", "Message_ID": make_msgid(domain="z.example")}
    for name, value in (usual | headers).items():
        if value:
            message[name.replace("_", "-")] = value
    message.set_content(body, subtype)
    for name, (content_type, data) in (files or {}).items():
        message.add_attachment(data, *content_type.split("/"), filename=name)
    return message


def sample(name, **ids):
    """One of tests/mail, with `OUR_ID` and `THEIR_ID` filled in."""
    text = (Path(__file__).parents[1] / "mail" / f"{name}.eml").read_text()
    for placeholder, value in ids.items():
        text = text.replace(placeholder.replace("_", "-"), value)
    return text.encode()


def report(*, recipient, returned, action="failed", sender="MAILER-DAEMON@mx.example"):
    """A delivery status notification (RFC 3464). `returned` is the headers of the mail that it is about."""
    return f"""From: {sender}
To: help@acme.example
Subject: Delivery Status Notification
Message-ID: {make_msgid(domain="mx.example")}
Content-Type: multipart/report; report-type=delivery-status; boundary=b

--b
Content-Type: text/plain

This is the mail system.
--b
Content-Type: message/delivery-status

Reporting-MTA: dns; mx.example

Final-Recipient: rfc822; {recipient}
Action: {action}
--b
Content-Type: text/rfc822-headers

{returned}

--b--
""".encode()


def files_in(message):
    return {part.get_filename(): part.get_payload(decode=True) for part in message.walk() if part.get_filename()}
