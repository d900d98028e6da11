"""What a person may change of a draft, and the limits on what a draft holds."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from approvals.catalogue.entries import Action, cleaned_actions
from approvals.models import Draft, Extra, Format
from supportdesk.core.lib.addresses import find_email, split_addresses
from supportdesk.core.lib.errors import Invalid, TooLarge
from supportdesk.core.lib.text import one_line, unix_line_ends
from tickets.files import Entry
from tickets.rules import MAX_SUBJECT

MAX_CC = 50
MAX_FILES = 20
# In base64 that is as much as a mail server commonly takes.
MAX_FILE_BYTES = 25 * 2**20


@dataclass(frozen=True)
class Edits:
    """What is None stays as it is."""

    body: str | None = None
    subject: str | None = None
    recipient: str | None = None
    cc: list[str] | None = None
    format: str | None = None
    attachments: list[Entry] | None = None
    actions: list[Action] | None = None

    def changes_to(self, draft: Draft) -> dict[str, Any]:
        """The fields that would differ, as they are stored."""
        wanted = {name: value for name, value in vars(self).items() if value is not None}
        if self.body is not None:
            wanted["body"] = unix_line_ends(self.body)
        if self.subject is not None and self.subject != draft.subject:
            wanted["subject"] = one_line(self.subject, MAX_SUBJECT) or draft.subject
        if self.cc is not None:
            wanted["cc"] = clean_cc(self.cc, recipient=self.recipient or draft.recipient)
        if self.actions is not None:
            wanted["actions"] = cleaned_actions(draft.tenant_id, self.actions, standing=draft.actions)
        if self.format not in (None, *Format.values):
            raise Invalid(f"format must be {' or '.join(Format.values)}.", field="format")
        return {name: value for name, value in wanted.items() if value != getattr(draft, name)}


def clean_cc(given: Iterable[str], *, recipient: str = "") -> list[str]:
    """Each address once, and without the recipient's. One text may hold several."""
    addresses: dict[str, str] = {}
    for text in split_addresses(given):
        for word in [text] if find_email(text) else text.split():
            address = find_email(word)
            if not address:
                raise Invalid(f"cc has “{one_line(text, 60)}”, which is no email address.", field="cc")
            addresses.setdefault(address.lower(), address)
    addresses.pop(recipient.lower(), None)
    if len(addresses) > MAX_CC:
        raise Invalid(f"cc has {len(addresses):,} addresses, and the limit is {MAX_CC}.", field="cc")
    return list(addresses.values())


def require_room_for(sizes: list[int]) -> None:
    if len(sizes) > MAX_FILES:
        raise Invalid(f"A reply can have {MAX_FILES} files, and this has {len(sizes):,}.", field="attachments")
    if sum(sizes) > MAX_FILE_BYTES:
        limit = MAX_FILE_BYTES // 2**20
        raise TooLarge("too_large", f"A reply's files can have {limit} MB in all. Send a link to a larger one.")


def clean_extras(given: Iterable[str]) -> list[str]:
    """What a receiver says that it carries. One text may hold several."""
    words = {word for text in given for word in text.lower().replace(",", " ").split()} - {"none"}
    if not words <= set(Extra.values):
        raise Invalid(f"carries can have {', '.join(Extra.values)}, and nothing else.", field="carries")
    return [extra for extra in Extra.values if extra in words]
