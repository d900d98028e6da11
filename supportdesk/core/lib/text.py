"""Making text from outside fit to store."""

import re

from supportdesk.core.lib.errors import Invalid

# PostgreSQL stores neither a NUL nor half of a surrogate pair.
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
LINE_BREAKS = re.compile("[\r\n\v\f\x1c-\x1e\x85\u2028\u2029]+")
CUT_MARK = "\n\n[Cut here: the rest was too long to keep.]"
MAX_NAME = 100


def storable(text: str) -> str:
    return UNSTORABLE.sub("\ufffd", text)


def require_storable(text: str, field: str) -> str:
    """For text that must be kept to the letter, where a silent repair would be wrong."""
    found = UNSTORABLE.search(text)
    if found:
        what = "a NUL character" if found[0] == "\x00" else "half of a surrogate pair"
        raise Invalid(f"{field} has {what} at position {found.start() + 1}. Remove it.", field=field)
    return text


def unix_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def one_line(text: str, limit: int) -> str:
    line = LINE_BREAKS.sub(" ", storable(text)).strip()
    return line if len(line) <= limit else line[: limit - 1] + "…"


def kept(text: str, limit: int) -> str:
    """A customer's text is never refused: it is repaired, and cut with a mark if too long."""
    text = unix_line_ends(storable(text))
    return text if len(text) <= limit else text[:limit] + CUT_MARK


def canonical_name(name: str, field: str) -> str:
    """The one spelling of a team, topic or channel name, so that `Billing ` is `billing`."""
    name = " ".join(name.split()).lower()
    if not name or len(name) > MAX_NAME or not name.isprintable():
        raise Invalid(f"{field} must be 1 to {MAX_NAME} printable characters.", field=field)
    return name


def split_quoted(body: str) -> tuple[str, str]:
    """A mail's own words, and the earlier mail that it quotes at its end."""
    lines = body.split("\n")
    start = len(lines)
    while start and (lines[start - 1].startswith(">") or not lines[start - 1].strip()):
        start -= 1
    if not any(line.strip() for line in lines[start:]):
        start = len(lines)
    elif start and lines[start - 1].rstrip().endswith(":"):
        start -= 1
    start = next((n for n, line in enumerate(lines[:start]) if _ORIGINAL_MESSAGE.match(line)), start)
    own = "\n".join(lines[:start]).rstrip()
    return (own, "\n".join(lines[start:])) if own else (body, "")


_ORIGINAL_MESSAGE = re.compile(r"-{2,20} ?Original Message ?-{2,20}|_{30,80}$", re.IGNORECASE)
