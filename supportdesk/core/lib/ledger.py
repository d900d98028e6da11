"""The erasure list: a file outside the database, with a line for each thing that a restore must not undo."""

import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path

from django.conf import settings

from supportdesk.core.lib.errors import Invalid

logger = logging.getLogger(__name__)
_ENTRY = re.compile(r"\b(?:erased:\d{1,18}:[0-9a-f]{16}:(?:own|shared)|withdrawn:[0-9a-f]{16}:\d{1,18})\b")


def keep(entries: list[str]) -> None:
    """Before the commit, so that nothing goes unlisted. In the log too, in case the machine is lost."""
    try:
        if not add(entries):
            return
    except OSError:
        logger.error("The erasure list can't be written. Check SUPPORTDESK_ERASURE_LIST.")
    logger.warning("Keep this for a restore: %s", " ".join(entries))


def add(entries: Iterable[str]) -> bool:
    """Returns whether any was new."""
    known = set(listed())
    new = [entry for entry in entries if entry not in known]
    if new:
        settings.ERASURE_LIST.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with settings.ERASURE_LIST.open("a") as file:
            print(*new, sep="\n", file=file, flush=True)
            os.fsync(file.fileno())
    return bool(new)


def listed() -> list[str]:
    return _read(settings.ERASURE_LIST) if settings.ERASURE_LIST.exists() else []


def entries_in(path: Path) -> list[str]:
    """Of a list or a log that an operator names. Whatever else its lines hold is passed over."""
    entries = _read(path)
    if not entries and path.stat().st_size:
        raise Invalid(f"{path} names no erasure. An entry looks like erased:12:0123456789abcdef:own.")
    return entries


def fields_of(kind: str, entries: Iterable[str]) -> list[list[str]]:
    """What follows the first word, in each entry of that kind."""
    return [entry.split(":")[1:] for entry in entries if entry.startswith(f"{kind}:")]


def _read(path: Path) -> list[str]:
    with path.open(errors="replace") as lines:
        return [entry for line in lines for entry in _ENTRY.findall(line)]
