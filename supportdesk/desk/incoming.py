"""What a caller tells us of a ticket, made fit to store."""

import json
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from supportdesk.core.lib.addresses import message_ids, split_addresses
from supportdesk.core.lib.bounces import Report
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.html_text import html_to_text
from supportdesk.core.lib.text import kept, one_line
from supportdesk.core.lib.vault import fingerprint
from tickets.files import NewFile
from tickets.identity import Identity, is_named_by
from tickets.models import Author, Ticket
from tickets.rules import MAX_MESSAGE, clean_id

MAX_LISTED = 100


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
    # Intake keeps it only where it isn't the ticket's.
    subject: str = ""
    # These three aren't stored as they are. The files' entries follow those in `attachments`.
    files: list[NewFile] = field(default_factory=list)
    reply_to: str = ""
    report: Report | None = None

    def cleaned(self, *, html: str = "", may_be_empty: bool = False) -> "IncomingMessage":
        body = html_to_text(html) if html and not self.body.strip() else self.body
        if not (body.strip() or html or self.attachments or self.files or self.email_message_id or may_be_empty):
            raise Invalid("message.body is empty. Give a body, html or attachments.")
        references = self.references and message_ids(" ".join(self.references))
        return replace(
            self,
            body=kept(body, MAX_MESSAGE),
            external_id=self.external_id and clean_id(self.external_id, "message.id"),
            sent_at=self.sent_at,
            sender=one_line(self.sender, 400),
            cc=[one_line(address, 400) for address in split_addresses(self.cc)[:MAX_LISTED]],
            attachments=[
                {"name": one_line(each["name"], 400), "url": one_line(each["url"], 4000)}
                for each in self.attachments[:MAX_LISTED]
            ],
            email_message_id="".join(message_ids(self.email_message_id[:1000])[:1]),
            references=references[:1] + references[1:][-MAX_LISTED:],
            files=[*self.files[:MAX_LISTED], *(replace(each, data=None) for each in self.files[MAX_LISTED:])],
        )

    def fields_on(self, ticket: Ticket) -> dict[str, Any]:
        """As a new `Message` takes them."""
        fields = {name: value for name, value in vars(self).items() if name not in ("files", "reply_to", "report")}
        attachments = [*self.attachments, *(file.entry_on(ticket) for file in self.files)]
        return fields | {"attachments": attachments, "delivery_id": None}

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
    # It is a mail that we read ourselves. With no ticket id, it may also find its ticket by its subject.
    is_whole_mail: bool = False
    # The caller named one of our own addresses as the customer.
    has_no_customer: bool = False
    # What `ticket.needs_draft` gives as its cause, where that isn't the usual one.
    cause: str = ""

    def mark(self, salt: str) -> int:
        """The same for the same whole call. A message counts by its id, since a retry may stamp it with a new time."""
        message = self.message and (self.message.external_id or _given(self.message))
        said = _given(self) | {"customer": _given(self.customer), "message": message}
        said.pop("cause", None)
        if self.message:
            said.pop("draft", None)  # A second draft for a message says nothing new of the ticket.
        return int(fingerprint(salt + json.dumps(said, sort_keys=True, default=str))[:15], 16)


def _given(fields: object) -> dict[str, object]:
    """Without what is empty, so that marks stay the same when a field is added."""
    return {name: value for name, value in vars(fields).items() if value or type(value) is int}
