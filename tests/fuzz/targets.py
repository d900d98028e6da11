"""Each parser, with samples of its input and what must hold of its result."""

import json
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from django.db import connection

from conversations.reading import read
from conversations.rules import mentions_in
from conversations.sources.base import MAX_ROW
from supportdesk.core.lib.html_text import MAX_HTML, html_to_text
from supportdesk.core.lib.quotes import comparable, split_repeats
from supportdesk.core.lib.text import split_quoted, storable
from supportdesk.core.lib.words import MAX_QUERY, Query, index_of
from supportdesk.mail.parsing import TooComplex, parse
from supportdesk.mail.reading import read_mail
from tests.support.mails import PHOTO, mail
from tests.support.memory import row
from tickets.rules import MAX_MESSAGE

HTML = "<p>Hi <s>no</s> <a href='https://x.example'>link</a></p><table><tr><td>1<td>2</table><ol><li><img alt=a></ol>"
THREAD = "Thank you for your order. It left our warehouse today,\nand should reach you on Monday, 4 January.\nRegards"
ANSWER = "It never came.\n\nOn Monday, Acme wrote:\n> " + THREAD.replace("\n", "\n> ")
ROWS = [
    row("human", "Where is T-42? I am dana@example.com"),
    row("ai", "[Used tools: Tool: a, Input: {}, Result: [1]] <think>Hm</think>Soon", tool_calls=[{"name": "a", "args": {}}]),
    {"type": "ai", "data": {"content": [{"type": "text", "text": '{"output": "Hi"}'}, {"type": "thinking", "thinking": "Hm"}]}},
    {"type": "constructor", "id": ["AIMessageChunk"], "kwargs": {"content": "Calling find with input: {}"}},
]  # fmt: skip
TERMS = ['"your order" ORD-7731', "+49 (0)170 1234567", "Grüße 谢谢 dana@example.com", "tel:+1-555-010-9999;ext=2"]


class Target(NamedTuple):
    check: Callable[[bytes], None]
    samples: list[bytes]
    longest: int


def _text(data):
    return storable(data.decode(errors="replace"))


def check_mail(data):
    """Without the fallback that keeps an unreadable mail as a file, since that would hide a fault."""
    try:
        incoming = read_mail(parse(BytesIO(data)), lambda address: address == "help@acme.example")
    except (TooComplex, RecursionError):  # The limits on nesting, for which the reviewer is given a reason.
        return
    assert incoming.message


def check_html(data):
    text = html_to_text(data.decode(errors="replace"))
    assert text == storable(text)


def check_quotes(data):
    """No word is lost, and none that is new is folded away."""
    body = _text(data)
    known = comparable(THREAD)
    pieces = split_repeats(body, known)
    assert "".join(_letters(text) for _, text in pieces) == _letters(body)
    folded = [line for is_folded, text in pieces if is_folded for line in text.split("\n")]
    assert all(comparable(line) in known for line in folded)
    assert _letters("".join(split_quoted(body))) == _letters(body)


def _letters(text):
    return "".join(filter(str.isalnum, text))


def check_memory_row(data):
    reading = read(_text(data))
    assert all(text == storable(text) for text in (reading.text, *(text for _, text in reading.asides)))
    mentions_in(reading.text)


def check_search_terms(data):
    """PostgreSQL takes the query and the index that we make of any text."""
    text = _text(data)
    query = Query.parse(text)
    for tsquery in (query.tsquery(1), query.tsquery_of_beginnings(1)):
        connection.cursor().execute("SELECT %s::text::tsvector @@ %s::text::tsquery", [index_of(text, 1), tsquery])
    query.is_misled_by(text)
    query.snippet(text)


def _mails():
    made = mail(HTML, "html", {"lid.png": ("image/png", PHOTO)}, Cc="Zoë <zoe@z.example>", Message_ID="<1@z.example>")
    made.set_boundary("b")
    return [bytes(made), *(path.read_bytes() for path in sorted(Path(__file__).parents[1].glob("mail/*.eml")))]


TARGETS = {
    "mail": Target(check_mail, _mails(), 2_000_000),
    "html": Target(check_html, [HTML.encode()], MAX_HTML),
    "quotes": Target(check_quotes, [ANSWER.encode(), f"No.\nFrom: Acme\n\n{THREAD}".encode()], MAX_MESSAGE),
    "memory rows": Target(check_memory_row, [json.dumps(each).encode() for each in ROWS], MAX_ROW),
    "search terms": Target(check_search_terms, [each.encode() for each in TERMS], 500 * MAX_QUERY),
}
