"""A mail's HTML as text that says the same: blocks, table cells, quotes, struck words and where links lead.

It takes libxml2's events, whose tokenizer follows HTML5, and builds no tree. So no depth loses text.
"""

import re
from dataclasses import dataclass

from lxml import etree

from supportdesk.core.lib.text import CUT_MARK, storable

MAX_HTML = 2_000_000
# For a stray end tag the parser looks through every open element. This many looks take about half a second.
MAX_LOOKS = 200_000_000
MAX_QUOTE_MARKS = 6
MAX_SPAN = 20
CHUNK = 16_384

_UNSEEN = {"script", "style", "title", "template"}
_STRUCK = {"s", "strike", "del"}
_PARAGRAPHS = {"p", "blockquote", "pre", "hr", "table", "ul", "ol", "dl", "h1", "h2", "h3", "h4", "h5", "h6"}
_LINES = {
    *("div", "tr", "li", "dt", "dd", "caption", "address", "center", "fieldset", "legend", "form", "option"),
    *("article", "aside", "details", "summary", "figure", "figcaption", "footer", "header", "main", "nav", "section"),
}
_EMBEDDED_FILE = re.compile(r"data:[\w/+.-]{1,100};base64,[\w+/=]+")
_TARGET = re.compile(r"https?://\S+|(?:mailto|tel):([^?\s][^?]*).*", re.IGNORECASE | re.DOTALL)


@dataclass
class _Element:
    tag: str
    # The line breaks before and after it.
    gap: int = 0
    strikes: bool = False
    target: str = ""
    # How many parts of the text came before it, and how many items or cells it has had.
    begins_at: int = 0
    children: int = 0


class _Writer:
    def __init__(self) -> None:
        self.parts: list[str] = []
        self.open: list[_Element] = []
        self.lists_and_rows: list[_Element] = []
        self.depths = dict.fromkeys(["unseen", "struck", "blockquote", "pre"], 0)
        # The line breaks that are owed before the next words. A cell's or an item's first block adds none.
        self.gap = 0
        self.holds_line = False
        self.is_marked_struck = False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        element = _Element(tag, _gap_around(tag, attributes), begins_at=len(self.parts))
        element.strikes = tag in _STRUCK or "line-through" in attributes.get("style", "").lower()
        self.open.append(element)
        self._count(element, 1)
        self.holds_line = self.holds_line and tag not in ("tr", "li", "table")
        self._owe(element.gap)
        if tag in ("ol", "ul", "tr"):
            self.lists_and_rows.append(element)
        elif tag == "br":
            self.gap += 1
        elif tag == "a":
            found = _TARGET.fullmatch(attributes.get("href", "").strip())
            element.target = (found[1] or found[0]) if found else ""
        elif tag == "img" and attributes.get("alt", "").strip():
            self.data(f" [image: {attributes['alt'].strip()}] ")
        elif tag == "img" and _is_meant_to_be_seen(attributes):
            self.data(" [image] ")
        elif tag in ("li", "td", "th"):
            self._begin_child(tag, attributes)

    def _begin_child(self, tag: str, attributes: dict[str, str]) -> None:
        parent = self.lists_and_rows[-1] if self.lists_and_rows else _Element("")
        parent.children += 1
        if tag == "li":
            self._write(f"{parent.children}. " if parent.tag == "ol" else "- ")
        elif parent.children > 1:
            self._write(" | ")
        self.holds_line = True
        span = attributes.get("colspan", "")
        if span.isascii() and span.isdecimal() and len(span) < 4:
            self.open[-1].children = min(int(span), MAX_SPAN)

    def end(self, tag: str) -> None:
        if not self.open:
            return
        element = self.open.pop()
        if element.target and element.target.rstrip("/") not in "".join(
            self.parts[element.begins_at : element.begins_at + 20]
        ):
            self._write(f" ({element.target})")
        self._count(element, -1)
        if self.is_marked_struck and not self.depths["struck"]:
            self.parts.append("]")
            self.is_marked_struck = False
        if self.lists_and_rows and self.lists_and_rows[-1] is element:
            self.lists_and_rows.pop()
        if tag in ("td", "th"):
            has_text = len(self.parts) > element.begins_at
            self.gap = 0 if has_text else self.gap
            self.parts += [" | "] * (element.children - 1) if has_text else []
            self.holds_line = False
        self._owe(element.gap)

    def _count(self, element: _Element, step: int) -> None:
        kind = "unseen" if element.tag in _UNSEEN else element.tag
        if kind in self.depths and kind != "struck":
            self.depths[kind] += step
        if element.strikes:
            self.depths["struck"] += step

    def _owe(self, gap: int) -> None:
        if not self.holds_line:
            self.gap = max(self.gap, gap)

    def data(self, text: str) -> None:
        if self.depths["unseen"]:
            return
        first, *others = text.split("\n") if self.depths["pre"] else [text.replace("\n", " ")]
        self._words(first)
        for line in others:
            self.gap += 1
            self._words(line)

    def _words(self, text: str) -> None:
        if not text.strip():
            if "\xa0" in text and self.gap == 1 and not self.holds_line and not self.lists_and_rows:
                self.gap = 2  # Outlook's empty line.
            elif text and not self.holds_line:
                self.parts.append(" ")
            return
        if self.depths["struck"] and not self.is_marked_struck:
            text = f"[struck out: {text}"
            self.is_marked_struck = True
        self._write(text)
        self.holds_line = False

    def _write(self, text: str) -> None:
        if self.gap or not self.parts:
            self.parts.append("\n" * min(self.gap, 2) + "> " * min(self.depths["blockquote"], MAX_QUOTE_MARKS))
        self.gap = 0
        self.parts.append(text)

    def close(self) -> str:
        lines = (" ".join(line.split()) for line in "".join(self.parts).split("\n"))
        # Tables that only lay a page out leave lines of nothing but separators.
        with_words = (line for line in lines if not line or line.strip("|> "))
        return re.sub(r"\n{3,}", "\n\n", "\n".join(with_words)).strip()


def _is_meant_to_be_seen(image: dict[str, str]) -> bool:
    """One in the mail itself, or a wide one. Other remote images are mostly spacers and trackers."""
    is_wide = re.match(r"[1-9]\d\d", image.get("width", ""))
    return bool(is_wide) or image.get("src", "").lower().startswith(("cid:", "data:"))


def _gap_around(tag: str, attributes: dict[str, str]) -> int:
    if tag in _LINES or attributes.get("class", "").startswith("Mso"):  # Outlook makes each line a paragraph.
        return 1 if tag in _LINES | _PARAGRAPHS else 0
    return 2 if tag in _PARAGRAPHS else 0


def html_to_text(markup: str) -> str:
    """What is too long, or too tangled to read in a moment, is cut and marked."""
    markup = storable(_EMBEDDED_FILE.sub("data:", markup))
    writer = _Writer()
    parser = etree.HTMLParser(target=writer, huge_tree=True, no_network=True, encoding="utf-8")
    parser.feed(b"<html>")
    looks = 0
    for start in range(0, len(markup), CHUNK):
        chunk = markup[start : start + CHUNK]
        looks += len(writer.open) * chunk.count("</")
        if looks > MAX_LOOKS or start >= MAX_HTML:
            return parser.close() + CUT_MARK
        parser.feed(chunk.encode())
    return parser.close()
