"""Customers write to a mailbox on a real Dovecot, which the workers read by IMAP over TLS."""

import hashlib
import random
from email.utils import formatdate
from typing import NamedTuple
from urllib.parse import quote

from tests.support.mails import mail
from tests.torture.script import FILE_BYTES

DRAFTS_PER_MAIL = 5
CHANNEL = "incoming"


class Letter(NamedTuple):
    sender: str
    text: str
    # The SHA-256 of each.
    files: tuple


class Inbox:
    def __init__(self, dovecot, seed):
        self.mailbox, self.dice, self.delivered = dovecot.new_mailbox(), random.Random(f"{seed} inbox"), []
        assert self.mailbox.count("ALL") == 0  # The first login makes its folder.

    def keep_pace(self, drafts_done):
        while len(self.delivered) < drafts_done // DRAFTS_PER_MAIL:
            self._deliver(len(self.delivered))

    def _deliver(self, number):
        """Each sender writes two mails, and one mail in three has a file."""
        sender, text = f"writer{number // 2}@customer.example", f"Grüße. This is my letter {number}."
        files = {"scan.bin": self.dice.randbytes(self.dice.choice(FILE_BYTES))} if number % 3 == 0 else {}
        attached = {name: ("application/octet-stream", data) for name, data in files.items()}
        self.mailbox.deliver(mail(text, files=attached, From=sender, Date=formatdate()))
        digests = tuple(hashlib.sha256(data).hexdigest() for data in files.values())
        self.delivered.append(Letter(sender, text, digests))

    def stored(self, client):
        letters = []
        for listed in client.listing("/tickets"):
            if listed["channel"] == CHANNEL:
                ticket = client.api(f"/tickets/{quote(listed['ticketId'])}")
                letters += [_letter(ticket, message) for message in ticket["messages"]]
        return letters


def _letter(ticket, message):
    files = tuple(each["sha256"] for each in message["attachments"])
    return Letter(ticket["customer"]["email"], message["body"].strip(), files)
