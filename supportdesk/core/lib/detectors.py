"""Find links, email addresses, card numbers, IBANs and secrets in text.

Each detector yields its spans in order, without overlaps, in linear time: every repeat in a pattern
is bounded, or possessive and tried once for each word.
"""

import re
import string
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from publicsuffixlist import PublicSuffixList


class Span(NamedTuple):
    """The code points `start` to `end`, and what they say in a form fit for comparing."""

    start: int
    end: int
    value: str


class Link(NamedTuple):
    """A link, the lower-case host it leads to, and all that follows the host and port."""

    start: int
    end: int
    host: str
    path: str


def fold(text: str) -> str:
    """Lower the case and straighten apostrophes, keeping every offset."""
    return text.replace("İ", "i").lower().replace("’", "'")


# Latin, Greek and Cyrillic: where look-alike letters come from.
_LETTER = r"a-z0-9\u00c0-\u024f\u0370-\u052f"
_HOST = rf"[{_LETTER}][{_LETTER}_-]*+(?:\.[{_LETTER}][{_LETTER}_-]*+)++"
_URL_CHARACTER = r"""(?!https?://)[^\s<>"`()\[\]|“”«»\u3001-\u30ff\uff01\uff08\uff09\uff0c]"""
_URL_REST = rf"(?:{_URL_CHARACTER}|\((?:{_URL_CHARACTER}){{0,80}}+\)|。(?=[a-z]))*+"
_LOCAL_PART = rf"[{_LETTER}](?:[{_LETTER}._%+-]|'(?=[a-z]))*+"
_EMAIL = re.compile(rf"({_LOCAL_PART})(@{_HOST})?")
_LINK = re.compile(
    rf"(?:https?:[/\\]++|[a-z]{{2,12}}://|(?<=\]\()//)(?P<url>(?:\[[0-9a-f:.]{{2,45}}\])?{_URL_REST})"
    rf"|(?P<script>javascript:(?=\S)|data:[a-z]{{1,20}}/){_URL_REST}"
    rf"|(?P<bare>{_HOST}(?::\d{{2,5}})?+(?![@%+])(?:(?:/|\?(?=\w)){_URL_REST})?)"
    rf"|[{_LETTER}][{_LETTER}_-]*+(?:@{_HOST})?"
)
_LINK_HINT = re.compile(r"[.:][^\s.:]")
_SPACE = re.compile(r"\s|\Z")
_AUTHORITY = re.compile(r"[^/\\?#]*")
_PORT = re.compile(r":\d{0,5}$")
_MAILBOX_REST = re.compile(rf"[{_LETTER}._%+-]{{0,64}}@")
_COMMON_ENDINGS = frozenset({"com", "net", "org"})
_IN_A_TEMPLATE = re.compile(r"\{ ?\$?\Z")  # As in {{ customer.name }}.
# These are endings too, but user.name is a field, and fixed.you lacks a space.
_EVERYDAY_WORDS = frozenset({"name", "date", "data", "phone", "total", "you", "best", "how", "here", "next", "read"})
_OPEN_TO_ANYONE = frozenset(
    {
        *("bit.ly", "t.co", "tinyurl.com", "goo.gl", "forms.gle", "google.com", "dropbox.com", "wetransfer.com"),
        *("office.com", "live.com", "sharepoint.com", "typeform.com", "calendly.com", "github.com", "youtube.com"),
        *(
            "youtu.be",
            "facebook.com",
            "instagram.com",
            "x.com",
            "wa.me",
            "t.me",
            "paypal.com",
            "paypal.me",
            "stripe.com",
        ),
    }
)
_RESERVED_ENDINGS = frozenset({"example", "test", "invalid"})
_NOT_AN_ENDING = re.compile(
    "xx|js|ts|py|rb|sh|md|cs|rs|go|gz|xz|db|ps|so|kt|pb|tf|id|pdf|csv|json|txt|png|jpg|docx?|xlsx?|zip|mov"
)


def find_links(text: str) -> Iterator[Link]:
    """URLs, Markdown targets and bare domains. A URL inside another, as in a redirect, is a link of its own."""
    folded = fold(text)
    for start, end in _words_with(_LINK_HINT, folded):
        for match in _LINK.finditer(folded, start, end):
            if match.lastgroup and (link := _read_link(text, match)):
                yield link


def offsets_in_links(text: str) -> set[int]:
    return {index for link in find_links(text) for index in range(link.start, link.end)}


def _words_with(hint: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    """The stretches between spaces that hold a hint, so that slower patterns can skip the rest."""
    end = 0
    while (found := hint.search(text, end)) and (space := _SPACE.search(text, found.end())):
        start = max(end, text.rfind(" ", end, found.start()) + 1)
        end = space.start()
        yield start, end


def _read_link(text: str, match: re.Match[str]) -> Link | None:
    start = match.start()
    end = match.start() + len(match[0].rstrip(".,;:!?'*_~…"))
    if match["script"]:
        return Link(start, end, match["script"].partition(":")[0] + ":", "")
    authority_start = match.start("bare" if match["bare"] else "url")
    address = text[authority_start:end]
    path = _AUTHORITY.sub("", address, count=1)
    written_host = _PORT.sub("", address.removesuffix(path).rpartition("@")[2]).rstrip(".")
    if match["bare"] and not (_is_domain(written_host, path) and (path or not _MAILBOX_REST.match(match.string, end))):
        return None
    if match["bare"] and not path and _IN_A_TEMPLATE.search(text, max(start - 5, 0), start):
        return None
    return Link(start, end, written_host.lower(), path) if address else None


def _is_domain(written_host: str, path: str) -> bool:
    """Tell `evil.net` from `invoice.pdf`, `3.5`, `e.g` and `Thanks.It`."""
    *labels, ending = written_host.lower().split(".")
    if len(labels) == 3 and "".join([*labels, ending]).isdigit():
        return bool(path)
    if len(labels) > 1 and (labels[0] == "www" or _COMMON_ENDINGS.intersection(labels[1:])):
        return True
    if not labels or written_host in ("ASP.NET", "VB.NET", "ADO.NET"):
        return False
    if _NOT_AN_ENDING.fullmatch(ending) or "".join(labels).isdigit():
        return False
    if path:
        return ending.startswith("xn--") or (ending.isalpha() and len(ending) > 1)
    if written_host.rpartition(".")[2].istitle() and ending not in _COMMON_ENDINGS:
        return False
    if ending in _EVERYDAY_WORDS:
        return False
    return ending in _RESERVED_ENDINGS or bool(_suffixes().publicsuffix(written_host))


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList(accept_unknown=False)


def is_shared_by_strangers(host: str) -> bool:
    """Whether anyone can have a name or a page under it, as under co.uk, github.io or bit.ly."""
    return _suffixes().is_public(host) or _suffixes().privatesuffix(host) in _OPEN_TO_ANYONE


_EMAIL_HINT = re.compile("@")


def find_emails(text: str) -> Iterator[Span]:
    """Email addresses, in lower case."""
    if "@" not in text:
        return
    folded = fold(text)
    for start, end in _words_with(_EMAIL_HINT, folded):
        for match in _EMAIL.finditer(folded, start, end):
            address = match[0].rstrip("_-")
            if match[2] and not address.rpartition(".")[2].isdigit():
                yield Span(match.start(), match.start() + len(address), address)


_GAP = r"[ \u00a0\u202f.\u2011\u2013-]"
_CARD = re.compile(
    r"[2-6](?<![0-9A-Za-z+].)[0-9]{3}"
    rf"(?:[0-9]{{9,15}}|{_GAP}[0-9]{{6}}{_GAP}[0-9]{{4,5}}|(?:{_GAP}[0-9]{{4}}){{3}}(?P<tail>{_GAP}[0-9]{{3}})?)"
    r"(?![0-9A-Za-z])"
)
_CARD_NETWORK = re.compile(
    r"4(?:\d{12}|\d{15}|\d{18})|(?:5[0-8]|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12}|(?:35|6[02-7])\d{14,17}"
)


def find_card_numbers(text: str) -> Iterator[Span]:
    """Numbers with a card network's prefix and length and a right check digit, as digits."""
    in_ibans = None
    position = 0
    while match := _CARD.search(text, position):
        position = match.start() + 1
        card = _read_card(match)
        if card:
            if in_ibans is None:
                in_ibans = {index for iban in find_ibans(text) for index in range(iban.start, iban.end)}
            if card.start not in in_ibans:
                position = card.end
                yield card


def _read_card(match: re.Match[str]) -> Span | None:
    from stdnum import luhn  # Slow to import, and seldom needed.

    # Three more digits are either the end of a long number or a security code.
    for written in (match[0].removesuffix(match["tail"] or ""), match[0]):
        digits = re.sub(_GAP, "", written)
        if _CARD_NETWORK.fullmatch(digits) and luhn.is_valid(digits):
            return Span(match.start(), match.start() + len(written), digits)
    return None


_IBAN_CHECK_DIGITS = re.compile(r"[0-9](?<=[A-Za-z]{2}.)(?<![0-9A-Za-z]...)[0-9]")
_IBAN_GROUP = re.compile(r"[ \u00a0\u202f-]?([0-9A-Za-z]{1,34}+)(?![0-9A-Za-z])")
_LETTERS_AS_NUMBERS = str.maketrans({letter: str(int(letter, 36)) for letter in string.ascii_uppercase})


def find_ibans(text: str) -> Iterator[Span]:
    """IBANs with their country's layout and right check digits, in upper case without spaces."""
    position = 0
    while match := _IBAN_CHECK_DIGITS.search(text, position):
        iban = _read_iban(text, match.start() - 2)
        position = iban.end if iban else match.end()
        if iban:
            yield iban


def _read_iban(text: str, start: int) -> Span | None:
    number = ""
    end = start
    while len(number) < 34 and (group := _IBAN_GROUP.match(text, end)):
        number = number + group[1].upper()
        end = group.end()
        if len(number) >= 15 and int((number[4:] + number[:4]).translate(_LETTERS_AS_NUMBERS)) % 97 == 1:
            from stdnum import iban  # Slow to import, and seldom needed.

            if iban.is_valid(number, check_country=False):
                return Span(start, end, number)
    return None


# A pattern runs only if the folded text holds one of its hints. Group 1 is the secret.
_KEY_HINTS = ("_", "sk-", "akia", "asia", "aiza", "xox", "glpat-", "sg.", "eyj", "private key")
_KEY = re.compile(
    r"(?<![\w-])((?!pk_)(?:[a-z]{2,8}_(?:live|test|prod)_|whsec_|gh[pousr]_|github_pat_|shp(?:at|ss)_|npm_|hf_)\w{16,}+"
    r"|(?:sk-|xox[a-z]-|glpat-|AIza)(?=[\w-]{0,40}[\dA-Z])[\w-]{20,}+"
    r"|A[KS]IA[0-9A-Z]{16}\b"
    r"|(?:SG\.|eyJ)[\w-]{8,}+(?:\.[\w-]{8,}+){1,2}"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----"
    r"(?:\s*+(?:[\w+/=]{16,}+|[\w+/=]++(?=\s*+-----END)))*+(?:\s*+-----END [A-Z ]{1,40}-----)?)",
    re.ASCII,
)
_URL_PASSWORD = re.compile(r"://[^\s/:@]{0,100}+:([^\s/@]{1,200}+)@")
_LABEL_HINTS = ("pass", "pwd", "secret", "token", "key", "bearer")
_LABELLED = re.compile(
    r"(?:pass(?:word|wort|code|phrase)|pwd|secret|token|bearer|(?:api|access|secret|private|signing|admin)[ _-]?key)"
    r"""(?:["'*]{0,2} ?[:=]|(?: [\w@.'-]{1,40}+){0,6}?(?: (?:is|was|to)(?: now)?:?|:)(?=\s)|(?=\s))"""
    r"""[\s"'`*“‘]{0,6}+(?=[^\s"'`”’]{0,40}?(?:[\d@#$%^&]|!\w|(?-i:[a-z][A-Z][a-z]{1,20}[A-Z])))([^\s"'`”’]{6,}+)""",
    re.IGNORECASE,
)
_NOT_A_SECRET = re.compile(
    r"[<\[{(]|\$[{A-Z_]{4}|https?:|www\.|.*(?:\*{3}|•|[xX]{4}|\.\.\.|…)|[\w.+-]+@[\w-]+\.[a-z.]+$"
    r"|[\d/.:+-]*[/.:+-]\d*$|\d+-[a-z]+$|[a-z]+(?:\.[a-z]+)+(?:/|$)"
)


def find_secrets(text: str) -> Iterator[Span]:
    """Keys in well-known formats, passwords in URLs, and values introduced as a password, key or token."""
    folded = fold(text)
    found: list[tuple[int, int]] = []
    if any(hint in folded for hint in _KEY_HINTS):
        found += (match.span(1) for match in _KEY.finditer(text))
    if "@" in text:
        found += (match.span(1) for match in _URL_PASSWORD.finditer(text))
    if any(hint in folded for hint in _LABEL_HINTS):
        found += _labelled_secrets(text)
    position = 0
    for start, end in sorted(found, key=lambda span: (span[0], -span[1])):
        if start >= position:
            position = end
            yield Span(start, end, text[start:end])


def _labelled_secrets(text: str) -> Iterator[tuple[int, int]]:
    for match in _LABELLED.finditer(text):
        value = match[1].rstrip(".,;:)*")
        if not (match[1].endswith(("***", "...")) or _NOT_A_SECRET.match(value[:200])):
            yield match.start(1), match.start(1) + len(value)
