"""Amounts, phone numbers and references that appear nowhere in the thread, the policy or the sources.

The patterns start with a digit and then look around it, which lets the regex engine skip prose quickly.
"""

import re
from collections.abc import Iterator

from approvals.checks.registry import Context, Finding, check, shorten
from supportdesk.core.lib import detectors
from supportdesk.core.lib.detectors import Link, Span

DIGITS = re.compile(r"\d\d*")
NOT_DIGITS = re.compile(r"\D+")
DATE = re.compile(r"(?:\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-](?:\d\d){1,2})(?![./-]?\d)")

CURRENCIES = {
    "€": "€ eur euro euros",
    "$": "$ us$ ca$ au$ nz$ a$ c$ r$ usd cad aud nzd sgd mxn brl dollar dollars bucks",
    "£": "£ gbp pound pounds quid",
    "¥": "¥ jpy cny yen 円 元",
    "₹": "₹ inr rs rs. rupees",
    "kr": "kr kr. sek nok dkk kronor kroner",
    "chf": "chf francs",
    "zł": "zł pln",
    "kč": "kč czk",
    "₪": "₪ ils",
    "₩": "₩ krw",
    "₺": "₺",
    "₽": "₽",
    "aed": "aed",
    "zar": "zar",
}
SYMBOLS = {name: symbol for symbol, names in CURRENCIES.items() for name in names.split()}
CURRENCY = "|".join(map(re.escape, sorted(SYMBOLS, key=len, reverse=True)))
CURRENCY_BEFORE = re.compile(rf"(?<![a-z])({CURRENCY})[ \xa0\u202f]?\Z", re.IGNORECASE)
CURRENCY_AFTER = re.compile(rf"[ \xa0\u202f]?({CURRENCY})(?![a-z\d])", re.IGNORECASE)
NUMBER = re.compile(r"(\d(?<!\d\d)(?:\d{0,2}(?:(?:,\d\d){0,2}[,.'’ \xa0\u202f]\d{3}(?!\d)){1,4}|\d*+))(?:[.,](\d++))?")
PRICE_LABEL = re.compile(r"\b(?:total|price|costs?|fee|charged?|paid|balance|amount|bill)(?: is| was| of|:)? \Z", re.I)
COUNTS_SOMETHING = re.compile(
    r"[ -]?(?:%|(?:business |working |calendar )?(?:day|hour|minute|week|month|year)|[ap]m\b)|[./:-]\d|[a-z]", re.I
)

PHONE = re.compile(r"[+(\d](?<![\w+#/.-].)(?:[ \xa0.()\u2011-]{0,2}+\d){6,16}(?![\w/]|[:.-]\d)")
PHONE_SHAPE = re.compile(r"\+|\(?0\d{1,4}[ )-]|0\d\.\d\d\.|(?:1[ .-])?\(?\d{3}[ ).-]{1,2}\d{3}[ .-]\d{4}$")
PHONE_LABEL = re.compile(r"\b(?:call|ring|dial|text|\w{0,4}phone|tel|fax|mobile|hotline|whatsapp)\b\D{0,24}\Z", re.I)
HOURS = re.compile(r"[0-2]?\d\.?[03]0 ?- ?[0-2]\d\.?[03]0")
SHORTEST_PHONE = 7

TOKEN_REST = re.compile(r"\d(?:[-/]?[A-Za-z\d])*+")
SPACED_DIGITS = re.compile(r"\d\d*+(?: \d++)*+")
TOKEN_START = re.compile(r"(?<![A-Za-z])#?(?:[A-Za-z]{1,8}-?){0,3}+\Z")
REFERENCE_SHAPE = re.compile(r"#[A-Z-]*+\d{4}|[A-Z-]{2,}-\d{3}|[A-Z-]{2,}\d{5}|(?=\d*+-?[A-Z])[A-Z\d-]{8,}$")
REFERENCE_LABEL = re.compile(
    r"\b(?:order|invoice|ticket|case|ref|reference|tracking|booking|confirmation|rma|return|claim|transaction|receipt"
    r"|account|shipment|parcel|bestell\w{0,6}|rechnung\w{0,7}|commande|pedido)"
    r"(?:[ .:(*]{1,4}(?:number|no|nr|id|code|is|was|as)){0,3}[ .:(*]{0,4}\Z",
    re.IGNORECASE,
)
# Standards, masked numbers, and quantities such as 256GB.
NOT_A_REFERENCE = re.compile(
    r"(?:ISO|IEC|RFC|SHA|AES|RSA|UTF|CVE|EN|DIN|UTC|GMT)-?\d|XXX|\d+-?[A-Za-z]+$|\d\d?(?i:[ap]m|h\d*)-"
)
TIME_OR_HANDLE = re.compile(r"(?:(?<!\d)\d\d?:|(?<!\w)@[\w.]*)\Z")

KINDS = {
    "unknown_amount": "Unknown amount.",
    "unknown_phone": "Unknown phone number.",
    "unknown_reference": "Unknown reference.",
}


@check
def unknown_figures(text: str, context: Context) -> Iterator[Finding]:
    if not DIGITS.search(text):
        return
    amounts = list(find_amounts(text))
    phones = list(find_phones(text))
    references = list(find_references(text))
    if not (amounts or phones or references):
        return
    known = "\n".join((context.thread, context.sources, context.records, context.trusted_text, context.customer_phone))
    unknown = {
        "unknown_amount": amounts and unknown_amounts(amounts, known),
        "unknown_phone": phones and unknown_phones(phones, "\n".join((known, *context.phones))),
        "unknown_reference": references and unknown_references(references, known),
    }
    taken = other_detections(text) if any(unknown.values()) else set()
    for code, spans in unknown.items():
        for start, end, _ in spans:
            if taken.isdisjoint(range(start, end)):
                taken.update(range(start, end))
                detail = f"{shorten(text[start:end])} isn't in the thread, the context, the policy or the sources."
                yield Finding(code, KINDS[code], detail, False, start, end)


def other_detections(text: str) -> set[int]:
    """Offsets whose digits belong to something else, which a finding's detail must not repeat."""
    spans: tuple[Span | Link, ...] = (
        *detectors.find_links(text),
        *detectors.find_emails(text),
        *detectors.find_card_numbers(text),
        *detectors.find_ibans(text),
        *detectors.find_secrets(text),
    )
    return {index for span in spans for index in range(span.start, span.end)}


def search_before(pattern: re.Pattern[str], text: str, position: int, reach: int) -> re.Match[str] | None:
    return pattern.search(text, max(0, position - reach), position)


def digits_of(written: str) -> str:
    digits = written if written.isdecimal() else NOT_DIGITS.sub("", written)
    return digits if digits.isascii() else "".join(str(int(digit)) for digit in digits)


def find_amounts(text: str) -> Iterator[Span]:
    for number in NUMBER.finditer(text):
        amount = read_amount(number)
        if amount:
            yield amount
        elif len(number[2] or "") == 2 and is_price(number):
            yield Span(*number.span(), value_of(number))


def is_price(number: re.Match[str]) -> bool:
    labelled = search_before(PRICE_LABEL, number.string, number.start(), 30)
    return bool(labelled) and not COUNTS_SOMETHING.match(number.string, number.end())


def read_amount(number: re.Match[str]) -> Span | None:
    """The number with the currency beside it. `€49` and `49,00 EUR` both have the value `49. €`."""
    before = search_before(CURRENCY_BEFORE, number.string, number.start(), 5)
    if before:
        return Span(before.start(), number.end(), f"{value_of(number)} {SYMBOLS.get(before[1].lower())}")
    after = CURRENCY_AFTER.match(number.string, number.end())
    if after:
        return Span(number.start(), after.end(), f"{value_of(number)} {SYMBOLS.get(after[1].lower())}")
    return None


def value_of(number: re.Match[str]) -> str:
    return f"{digits_of(number[1]).lstrip('0')}.{digits_of(number[2]).rstrip('0') if number[2] else ''}"


def unknown_amounts(amounts: list[Span], known: str) -> list[Span]:
    """A number with no currency vouches for any, unless it counts something else, as in `30 days`."""
    missing: dict[str, set[str]] = {}
    for amount in amounts:
        missing.setdefault(amount.value.split()[0], set()).add(amount.value)
    for number in NUMBER.finditer(known):
        currencies = missing.get(value_of(number))
        if currencies:
            stated = read_amount(number)
            if stated:
                currencies -= {stated.value, value_of(number)}
            elif not COUNTS_SOMETHING.match(known, number.end()) and known[number.start() - 1] not in "-/#:":
                currencies.clear()
            if not currencies and len(missing) == 1:
                break
    return [amount for amount in amounts if amount.value in missing[amount.value.split()[0]]]


def find_phones(text: str) -> Iterator[Span]:
    for match in PHONE.finditer(text):
        start = match.start()
        written = match[0]
        if written.startswith("(") and ")" not in written:
            start = start + 1
            written = written[1:]
        if len(digits_of(written)) < SHORTEST_PHONE or DATE.match(written) or HOURS.fullmatch(written):
            continue
        is_phone = PHONE_SHAPE.match(written) or search_before(PHONE_LABEL, text, start, 40)
        if is_phone and not search_before(REFERENCE_LABEL, text, start, 40):
            yield Span(start, match.end(), phone_digits(written))


def phone_digits(written: str) -> str:
    return digits_of(written.replace("(0)", "")).lstrip("0")


def unknown_phones(phones: list[Span], known: str) -> list[Span]:
    """Two numbers are the same if one ends with the other, as a number does with and without its country code."""
    numbers = {phone_digits(written) for written in set(PHONE.findall(known))}
    known_endings = {ending for number in numbers for ending in endings(number)}
    return [phone for phone in phones if phone.value not in known_endings and numbers.isdisjoint(endings(phone.value))]


def endings(digits: str) -> list[str]:
    return [digits, *(digits[-length:] for length in range(SHORTEST_PHONE, len(digits)))]


def find_references(text: str) -> Iterator[Span]:
    for match in TOKEN_REST.finditer(text):
        digits = digits_of(match[0])
        if len(digits) < 3 and not (len(digits) == 2 and match[0].isupper()):
            continue
        prefix = search_before(TOKEN_START, text, match.start(), 20)
        start = prefix.start() if prefix else match.start()
        written = text[start : match.end()]
        if DATE.match(written) or NOT_A_REFERENCE.match(written) or search_before(TIME_OR_HANDLE, text, start, 30):
            continue
        is_labelled = len(written) > 3 and search_before(REFERENCE_LABEL, text, start, 40)
        if is_labelled or REFERENCE_SHAPE.match(written):
            yield Span(start, match.end(), digits)


def unknown_references(references: list[Span], known: str) -> list[Span]:
    """Only the digits are compared, since a customer's `7731` is the shop's `ORD-7731`."""
    for pattern in (DIGITS, TOKEN_REST, SPACED_DIGITS):
        if references:
            seen = set(map(digits_of, set(pattern.findall(known))))
            references = [reference for reference in references if reference.value not in seen]
    return references
