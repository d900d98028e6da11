"""Attachments. A message or a draft lists each of its own, and `File` has the bytes of those that we hold."""

import hashlib
import mimetypes
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import NAMESPACE_OID, UUID, uuid5

import filetype
from django.db.models import BinaryField
from django.db.models.functions import Substr
from django.utils import timezone

from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.text import storable
from supportdesk.core.tenants.access import Actor, Permission, one
from tickets.models import File, Ticket

MAX_NAME = 200
PIECE = 2**20
UNKNOWN_TYPE = "application/octet-stream"
# Every browser shows these, and none can hold a script.
PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
# An entry of a list: `name` and `url` and, for a file that we hold, `id`, `contentType`, `size` and `sha256`.
Entry = dict[str, Any]


@dataclass(frozen=True, repr=False)
class NewFile:
    name: str
    content_type: str
    # None for one that was too large to keep.
    data: bytes | None

    @classmethod
    def clean(cls, name: str, content_type: str, data: bytes | None) -> "NewFile":
        """A file counts as a picture only if its bytes say so."""
        name = _clean_name(name)
        declared = content_type.partition(";")[0].strip().lower()
        if declared == UNKNOWN_TYPE or not re.fullmatch(r"[a-z0-9.+-]{1,100}/[a-z0-9.+_-]{1,100}", declared):
            declared = mimetypes.guess_type(name)[0] or UNKNOWN_TYPE
        seen = filetype.guess_mime(data[:8192]) if data else None
        if seen in PICTURES:
            return cls(name, seen, data)
        return cls(name, UNKNOWN_TYPE if declared in PICTURES else declared, data)

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.data or b"").hexdigest()

    def __repr__(self) -> str:
        """It stands for the file in the mark of a call, so it tells files apart and names none."""
        return f"file {hashlib.sha256(f'{self.name} {self.content_type} {self.sha256}'.encode()).hexdigest()}"

    def entry_on(self, ticket: Ticket) -> Entry:
        """The same file has the same id throughout its ticket, so a signature's logo is stored once."""
        if self.data is None:
            return {"name": self.name, "url": "", "leftOut": True}
        pk = uuid5(NAMESPACE_OID, f"{ticket.salt} {self!r}")
        return _entry(pk, self.name, self.content_type, len(self.data), self.sha256)


def _clean_name(name: str) -> str:
    """Without its folders, and without the signs that make one ending look like another."""
    last = re.split(r"[/\\]", storable(name))[-1]
    printable = "".join(filter(str.isprintable, " ".join(last.split()))).strip(". ") or "file"
    return printable if len(printable) <= MAX_NAME else f"{printable[: MAX_NAME - 21]}…{printable[-20:]}"


def store_files(ticket: Ticket, files: Iterable[NewFile], *, is_upload: bool = False) -> list[Entry]:
    """On a locked ticket. Returns their entries."""
    entries = []
    for file in files:
        entry = file.entry_on(ticket)
        entries.append(entry)
        if file.data is not None:
            row = File(
                id=entry["id"],
                tenant_id=ticket.tenant_id,
                ticket_id=ticket.pk,
                name=file.name,
                content_type=file.content_type,
                size=entry["size"],
                sha256=file.sha256,
                data=file.data,
                uploaded_at=timezone.now() if is_upload else None,
            )
            File.objects.bulk_create([row], ignore_conflicts=True)
    return entries


def entries_for(ticket: Ticket, ids: Iterable[str]) -> list[Entry]:
    """Of those among these ids that are the ticket's files, in the same order."""
    wanted = [each for each in ids if re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", each)]
    rows = File.objects.filter(ticket=ticket, pk__in=wanted).defer("data") if wanted else []
    by_id = {str(row.pk): _entry(row.pk, row.name, row.content_type, row.size, row.sha256) for row in rows}
    return [by_id[each] for each in wanted if each in by_id]


def _entry(pk: UUID, name: str, content_type: str, size: int, sha256: str) -> Entry:
    return {"name": name, "url": "", "id": str(pk), "contentType": content_type, "size": size, "sha256": sha256}


def require_held(ticket: Ticket, entries: list[Entry]) -> None:
    if entries_for(ticket, [entry["id"] for entry in entries]) != entries:
        raise Invalid("One of the files is no longer stored. Attach it again.", field="attachments")


def held(entries: Iterable[Entry]) -> list[Entry]:
    return [entry for entry in entries if "id" in entry]


def proof_of(entries: Iterable[Entry]) -> list[list[str]]:
    """What a digest covers of the files that we hold."""
    return [[entry["name"], entry["contentType"], entry["sha256"]] for entry in held(entries)]


def access_file(actor: Actor, pk: UUID | str) -> File:
    actor.require(Permission.READ)
    return one(actor.scoped(File.objects.defer("data"), team="ticket__team_id"), pk=pk)


def pieces_of(file: File) -> Iterator[bytes]:
    """So that a download never holds a whole file in memory."""
    for start in range(0, file.size, PIECE):
        piece = Substr("data", start + 1, PIECE, output_field=BinaryField())
        yield bytes(File.objects.values_list(piece, flat=True).get(pk=file.pk))


def read_files(ticket_pk: int, entries: list[Entry]) -> list[NewFile]:
    """With the bytes as they are stored. One that is missing has none."""
    rows = File.objects.filter(ticket_id=ticket_pk, pk__in=[entry["id"] for entry in entries]) if entries else []
    stored = {str(row.pk): bytes(row.data) for row in rows}
    return [NewFile(entry["name"], entry["contentType"], stored.get(entry["id"])) for entry in entries]
