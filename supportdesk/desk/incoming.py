"""What a caller tells us of a ticket, made fit to store."""

import json
import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from supportdesk.core.lib.addresses import message_ids
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.text import CUT_MARK, html_to_text, kept, one_line
from supportdesk.core.lib.vault import fingerprint
from tickets.identity import Identity, is_named_by
from tickets.models import Author
from tickets.rules import MAX_MESSAGE, clean_id

MAX_HTML = 2_000_000
MAX_LISTED = 100


def _each_address(headers: list[str]) -> list[str]:
    """A Cc header names several, and a quoted name may hold a comma."""
    return [
        each.strip() for each in re.findall(r'(?:"[^"]{0,200}"|[^,;])+', ",".join(headers)[:40_000]) if each.strip()
    ]


@dataclass(frozen=True)
class IncomingMessage:
    author: str = Author.CUSTOMER
    body: str = ""
    external_id: str = ""
    sent_at: datetime | None = None
    sender: str = ""
    # Set by intake, where the sender may be someone other than the ticket's customer.
    sender_key: str = ""
    cc: list[str] = field(default_factory=list)
    attachments: list[dict[str, str]] = field(default_factory=list)
    email_message_id: str = ""
    references: list[str] = field(default_factory=list)
    # For an echo of our own reply.
    delivery_id: str = ""

    def cleaned(self, *, html: str = "") -> "IncomingMessage":
        body = self.body
        if not body.strip() and html:
            body = html_to_text(html[:MAX_HTML]) + (CUT_MARK if len(html) > MAX_HTML else "")
        if not (body.strip() or html or self.attachments or self.email_message_id):
            raise Invalid("message.body is empty. Give a body, html or attachments.")
        references = self.references and message_ids(" ".join(self.references))
        return IncomingMessage(
            author=self.author,
            body=kept(body, MAX_MESSAGE),
            external_id=self.external_id and clean_id(self.external_id, "message.id"),
            sent_at=self.sent_at,
            sender=one_line(self.sender, 400),
            cc=[one_line(address, 400) for address in _each_address(self.cc)[:MAX_LISTED]],
            attachments=[
                {"name": one_line(each["name"], 400), "url": one_line(each["url"], 4000)}
                for each in self.attachments[:MAX_LISTED]
            ],
            email_message_id="".join(message_ids(self.email_message_id[:1000])[:1]),
            references=references[:1] + references[1:][-MAX_LISTED:],
            delivery_id=self.delivery_id,
        )

    def is_from(self, identity: Identity) -> bool:
        return is_named_by(self.sender, identity.addresses.values())


@dataclass(frozen=True)
class Incoming:
    """An empty field leaves the ticket's as it is."""

    ticket_id: str = ""
    subject: str = ""
    summary: str = ""
    channel: str = ""
    team: str = ""
    context: dict[str, Any] = field(default_factory=dict)
    tags: list[str] = field(default_factory=list)
    external_url: str = ""
    priority: int | None = None
    customer: Identity = field(default_factory=Identity)
    message: IncomingMessage | None = None
    close: bool = False
    # The revision that the caller saw. It guards a close, and tells a new call from an old one that said the same.
    ticket_version: int | None = None
    is_import: bool = False
    # The text of a draft that comes in the same call. Then nobody is asked for one.
    draft: str = ""

    def mark(self, salt: str) -> int:
        """The same for the same whole call. A message counts by its id, since a retry may stamp it with a new time."""
        message = self.message and (self.message.external_id or _given(self.message))
        said = _given(self) | {"customer": _given(self.customer), "message": message}
        if self.message:
            said.pop("draft", None)  # A second draft for a message says nothing new of the ticket.
        return int(fingerprint(salt + json.dumps(said, sort_keys=True, default=str))[:15], 16)


def _given(fields: object) -> dict[str, object]:
    """Without what is empty, so that marks stay the same when a field is added."""
    return {name: value for name, value in vars(fields).items() if value or type(value) is int}
