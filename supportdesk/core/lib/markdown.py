"""A reply's Markdown as HTML, with no raw HTML and no images."""

import html
import re
from collections.abc import Iterator
from typing import Any

from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

LINK_SCHEMES = ("https://", "http://", "mailto:", "tel:")
_STAR_INSIDE = re.compile(r"[A-Za-z0-9]\*[A-Za-z0-9]")


def _keep_star_inside_a_word(state: StateInline, silent: bool) -> bool:
    """As emphasis, 30*20*10 cm would read 302010 cm."""
    if not state.pos or not _STAR_INSIDE.match(state.src, state.pos - 1):
        return False
    if not silent:
        state.pending += "*"
    state.pos += 1
    return True


class _Markdown(MarkdownIt):
    def __init__(self) -> None:
        super().__init__("commonmark", {"html": False, "breaks": True})
        self.enable(["table", "strikethrough"])
        # In a mail, an indented line is no code, and dashes under a line begin a signature and make no heading.
        # Entities and link definitions could spell what neither the reviewer nor the checks would read.
        self.disable(["image", "code", "lheading", "entity", "reference"])
        self.inline.ruler.before("emphasis", "times", _keep_star_inside_a_word)

    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(LINK_SCHEMES)


_MARKDOWN = _Markdown()


def _inline(tokens: list[Token]) -> Iterator[Token]:
    return (child for token in tokens for child in token.children or ())


def _parsed(text: str) -> list[Token]:
    tokens = _MARKDOWN.parse(text)
    for token in _inline(tokens):
        token.attrs.pop("title", None)  # It shows only on hover.
    return tokens


def _rendered(tokens: list[Token]) -> Any:
    return _MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {})


def to_html(text: str) -> str:
    return _rendered(_parsed(text))


def has_formatting(text: str, rendered: str) -> bool:
    return html.unescape(re.sub(r"</?p>|<br />", " ", rendered)).split() != text.split()


def link_targets(text: str) -> list[str]:
    return [str(token.attrs["href"]) for token in _inline(_parsed(text)) if token.type == "link_open"]


def preview(text: str) -> SafeString:
    """As it will look, but that each link shows its target and can't be followed by a slip."""
    tokens = _parsed(text)
    for token in tokens:
        token.attrs.pop("style", None)  # A column's alignment, which our pages' content security policy refuses.
    target = ""
    for token in _inline(tokens):
        if token.type == "link_open":
            target = str(token.attrs["href"])
            token.content = "<u>"
        elif token.type == "link_close":
            token.content = format_html('</u> <bdi class="target">{}</bdi>', target)
        else:
            continue
        token.type = "html_inline"
    return mark_safe(_rendered(tokens))
