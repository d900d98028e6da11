"""Bytes as a tree of parts, by the standard library's parser, within limits on time and memory."""

import email.policy
import re
from collections.abc import Iterator
from email.feedparser import BytesFeedParser
from email.headerregistry import HeaderRegistry
from email.message import EmailMessage
from functools import lru_cache
from itertools import count
from secrets import token_hex
from typing import IO, Any

import webencodings
from django.conf import settings

from supportdesk.core.lib.body_limits import MB

# Past the size limit each part may still have this much, so that a text which follows a large file is kept.
LATE_PART = MB
LATE_PARTS = 5 * MB
LATE_HEADERS = 4096
# What Python needs to hold even an empty line.
LINE_COST = 60
MAX_LINE = MB
MAX_PARTS = 1000
MAX_DEPTH = 30
MAX_HEADERS = 2000
MAX_HEADER_CHARS = 20_000
MAX_PARAMETER_CHARS = 2000
# Stands where lines were left out.
_CUT = f"cut-{token_hex(16)}"
_CHARSET_OF_A_WORD = re.compile(r"(?<==\?)[\w-]{1,30}(?=\?[bq]\?)", re.IGNORECASE)
_STRUCTURED = ("content-type", "content-disposition", "content-transfer-encoding")


class TooComplex(ValueError):
    pass


class Part(EmailMessage):
    depth = 0

    def attach(self, payload: Any) -> None:
        payload.depth = self.depth + 1
        if payload.depth > MAX_DEPTH:
            raise TooComplex(f"Its parts are nested more than {MAX_DEPTH} deep.")
        super().attach(payload)

    def set_raw(self, name: str, value: str) -> None:
        if len(self) >= MAX_HEADERS:
            raise TooComplex(f"It has more than {MAX_HEADERS:,} headers.")
        super().set_raw(name, value[: MAX_PARAMETER_CHARS if name.lower() in _STRUCTURED else MAX_HEADER_CHARS])

    def raw(self, name: str) -> list[str]:
        """A header's values with their encoded words as they came, since one may hold a comma or a false address."""
        values = (value for each, value in self.raw_items() if each.lower() == name.lower())
        return [" ".join(value.encode(errors="surrogateescape").decode(errors="replace").split()) for value in values]

    def text_of(self, name: str) -> str:
        return decoded("".join(self.raw(name)[:1]))

    @property
    def is_cut(self) -> bool:
        if self.is_multipart():
            return any(_CUT in str(part.get_payload()) for part in self.walk() if not part.is_multipart())
        return _CUT in self._payload  # type: ignore[attr-defined]  # `get_payload` would copy it.


_usual_headers = HeaderRegistry()
_plain_headers = HeaderRegistry(use_default_map=False)


def decoded(words: str) -> str:
    return str(_plain_headers("Text", _CHARSET_OF_A_WORD.sub(_as_a_browser_reads_it, words))).strip()


def _as_a_browser_reads_it(charset: re.Match[str]) -> str:
    """Mail that says gb2312 is often GBK, as on the web."""
    encoding = webencodings.lookup(charset[0])
    return encoding.codec_info.name if encoding else charset[0]


def _header(name: str, value: str) -> Any:
    return (_usual_headers if name.lower() in _STRUCTURED else _plain_headers)(name, value)


def parse(source: IO[bytes]) -> Part:
    numbers = count()

    def new_part(policy: Any) -> Part:
        if next(numbers) > MAX_PARTS:
            raise TooComplex(f"It has more than {MAX_PARTS:,} parts.")
        return Part(policy)

    # The library parses a header each time that it is asked for.
    policy = email.policy.default.clone(header_factory=lru_cache(MAX_PARTS)(_header), message_factory=new_part)
    parser: Any = BytesFeedParser(policy=policy)
    batch = bytearray()
    for line in _lines_that_fit(source):
        batch += line
        if len(batch) > 65_536:
            parser.feed(bytes(batch))
            batch.clear()
    parser.feed(bytes(batch))
    return parser.close()


def _lines_that_fit(source: IO[bytes]) -> Iterator[bytes]:
    """A part that ends past the limit loses its later lines, and is marked."""
    kept = 0
    in_this_part = 0
    is_cutting = False
    while line := source.readline(MAX_LINE):
        if line.startswith(b"--"):
            in_this_part = 0
            is_cutting = False
        if is_cutting:
            continue
        # The parser also takes a bare carriage return for the end of a line.
        cost = max(len(line), LINE_COST * max(1, line.count(b"\r")))
        kept += cost
        in_this_part += cost
        beyond = kept - settings.MAX_MAIL_BYTES
        is_cutting = beyond > 0 and in_this_part > (LATE_PART if beyond < LATE_PARTS else LATE_HEADERS)
        is_over = beyond > 2 * LATE_PARTS
        yield f"\n{_CUT}\n".encode() if is_cutting or is_over else line
        if is_over:
            return


def without_cut_mark(text: str) -> str:
    return text.replace(_CUT, "")
