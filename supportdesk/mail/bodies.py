"""A mail's text and its files."""

import binascii
import email.policy
import mimetypes
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import cast

import webencodings

from supportdesk.core.lib.html_text import MAX_HTML, html_to_text
from supportdesk.core.lib.text import CUT_MARK, unix_line_ends
from supportdesk.mail.parsing import Part, without_cut_mark
from tickets.files import NewFile
from tickets.rules import MAX_MESSAGE

# A plain part this short may only say “View this in HTML”.
STUB = 300
MAX_PASTED = 20
MAX_ATTACHED_MAILS = 3
_PASTED = re.compile(rb"data:image/([a-z]{3,5});base64,([A-Za-z0-9+/=\s]++)", re.IGNORECASE)
_LOST_IN_PLAIN_TEXT = re.compile(r"<(?:s|strike|del|table)[\s>]|line-through", re.IGNORECASE)
_AS_IT_CAME = email.policy.default.clone(refold_source="none")
_SIGNATURES = ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature")


def children(part: Part) -> list[Part]:
    """An attached mail has none here, since it is a file and not the sender's words."""
    is_container = part.get_content_maintype() == "multipart" and part.is_multipart()
    return cast(list[Part], part.get_payload()) if is_container else []


def leaves(part: Part) -> Iterator[Part]:
    if not children(part):
        yield part
    for child in children(part):
        yield from leaves(child)


def is_text(part: Part) -> bool:
    # A multipart whose boundary never came is read as plain text.
    is_broken = part.get_content_maintype() == "multipart" and not part.is_multipart()
    is_readable = part.get_content_type() in ("text/plain", "text/html") or is_broken
    return is_readable and not part.is_attachment() and not (part.depth and part.get_filename())


def characters(part: Part) -> str:
    """Mail names its character sets as loosely as the web does, so their names are read as a browser reads them."""
    encoding = webencodings.lookup(part.get_content_charset("utf-8")) or webencodings.UTF8
    text, _ = webencodings.decode(bytes_of(part)[: 4 * MAX_HTML], encoding)
    return without_cut_mark(unix_line_ends(text)) + (CUT_MARK if part.is_cut else "")


def bytes_of(part: Part) -> bytes:
    if part.is_multipart():
        inner = cast(list[Part], part.get_payload())
        return b"".join(each.as_bytes(policy=_AS_IT_CAME) for each in inner)
    return cast(bytes, part.get_payload(decode=True))


def text_of(part: Part) -> str:
    if not children(part):
        return _text_of_leaf(part)
    if part.get_content_subtype() == "alternative":
        return _best_text(children(part))
    # Apple Mail splits a text into several parts around its pictures.
    texts: list[str] = []
    for child in children(part):
        if sum(map(len, texts)) <= MAX_MESSAGE:
            texts.append(text_of(child))
    return "\n\n".join(filter(None, texts))


def _text_of_leaf(part: Part) -> str:
    if not is_text(part):
        return ""
    text = characters(part)
    if part.get_content_subtype() == "html":
        return html_to_text(text)
    if str(part.get_param("format")).lower() == "flowed":
        text = _unflowed(text[: 2 * MAX_MESSAGE], deletes_space=str(part.get_param("delsp")).lower() == "yes")
    return text.strip()


def _best_text(alternatives: list[Part]) -> str:
    """The plain one is as its writer typed it. But it may be a stub, and it can't show a table or a struck word."""
    rich = next((each for each in reversed(alternatives) if any(map(_is_html, leaves(each)))), None)
    if not rich:
        plain_first = sorted(alternatives, key=lambda each: each.get_content_type() != "text/plain")
        return next(filter(None, map(text_of, plain_first)), "")
    plain = next(filter(None, (text_of(each) for each in alternatives if each.get_content_type() == "text/plain")), "")
    says_more = any(_LOST_IN_PLAIN_TEXT.search(characters(each)) for each in leaves(rich) if _is_html(each))
    if len(plain) >= STUB and not says_more:
        return plain
    text = text_of(rich)
    is_stub = not plain or not all(word in text for word in re.findall(r"\w+", plain[:STUB]))
    return (text or plain) if says_more or (is_stub and len(text) > len(plain) / 2) else plain


def _is_html(part: Part) -> bool:
    return part.get_content_subtype() == "html" and is_text(part)


def _unflowed(text: str, *, deletes_space: bool) -> str:
    """RFC 3676: a line that ends in a space goes on in the next one, at the same depth of quoting."""
    pieces = []
    flowing_at = None
    for line in text.split("\n"):
        words = line.lstrip(">")
        depth = len(line) - len(words)
        words = words.removeprefix(" ")
        if depth != flowing_at:
            pieces.append("\n" + "> " * min(depth, 20))
        flowing_at = depth if words.endswith(" ") and words != "-- " else None
        pieces.append(words[:-1] if deletes_space and flowing_at is not None else words)
    return "".join(pieces)


def files_of(mail: Part) -> list[NewFile]:
    """Inline pictures too. One that went past the size limit has no data."""
    attached = [
        NewFile.clean(_name_of(part), part.get_content_type(), None if part.is_cut else bytes_of(part))
        for part in leaves(mail)
        if not is_text(part) and part.get_content_type() not in _SIGNATURES
    ]
    return [*attached, *(file for part in leaves(mail) if _is_html(part) for file in _pasted_into(part))]


def _pasted_into(html: Part) -> Iterator[NewFile]:
    """Some webmail leaves a pasted picture in the HTML itself."""
    for found in islice(_PASTED.finditer(bytes_of(html)), MAX_PASTED):
        with suppress(binascii.Error):
            kind = found[1].decode().lower()
            yield NewFile.clean(f"image.{kind}", f"image/{kind}", binascii.a2b_base64(found[2]))


def attached_mails(mail: Part) -> list[Part]:
    attached = [part for part in leaves(mail) if part.get_content_type() == "message/rfc822" and part.is_multipart()]
    return [cast(Part, part.get_payload(0)) for part in attached[:MAX_ATTACHED_MAILS]]


def _name_of(part: Part) -> str:
    ending = mimetypes.guess_extension(part.get_content_type())
    return part.get_filename() or (f"{part.get_content_maintype()}{ending}" if ending else part.get_content_subtype())
