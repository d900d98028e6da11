"""Phone numbers: how one is stored, and when two spellings are the same number."""

import re
import unicodedata

import phonenumbers

from supportdesk.core.lib.text import one_line

MAX_PHONE = 140
# A number with its area code has at least this many digits, and E.164 allows no more than that many.
FEWEST_DIGITS = 8
MOST_DIGITS = 15
# However a number is spelled, it ends in the same few digits.
ENDING = 7

_WRAPPING = re.compile(r"^(?:whatsapp|tel|sms|phone):\s*|(?::\d+)?@(?:s\.whatsapp\.net|c\.us)$", re.IGNORECASE)
# For a person who hides their number, WhatsApp gives a linked id or a business-scoped id.
_WHATSAPP_ID = re.compile(r"\d+@lid|[A-Z]{2}\.(?:ENT\.)?[A-Za-z0-9]{10,128}")
_TYPED_NUMBER = re.compile(r"\(?\+?[\d ().\-/]{7,25}")
_EXTENSION = re.compile(r"(?<=\d)[ ,;]*(?:ext\.?=?|extension|x|#) ?(\d{1,8})$", re.IGNORECASE)
# WhatsApp knows some mobile numbers by a spelling that the phone network doesn't use.
_RESPELLINGS = (
    (re.compile(r"^521(\d{10})$"), r"52\1"),  # Mexico dropped the 1 after its country code.
    (re.compile(r"^549(\d{10})$"), r"54\1"),  # Argentina's 9 is dialled only from abroad.
    (re.compile(r"^55(\d\d)([6-9]\d{7})$"), r"55\g<1>9\2"),  # Brazil added a ninth digit.
)


def clean_phone(text: str) -> str:
    """E.164 where it names its country, else its digits, else as given. A phone number is never refused."""
    text = one_line(text, MAX_PHONE)
    number = _WRAPPING.sub("", text).removesuffix("#")
    if _WHATSAPP_ID.fullmatch(number):
        return number
    extension = _EXTENSION.search(number)
    if extension:
        return f"{_clean_number(number[: extension.start()])} x{extension[1]}"[:MAX_PHONE]
    return _clean_number(number) or text


def _clean_number(text: str) -> str:
    try:
        number = phonenumbers.parse(re.sub(r"^00", "+", text))
    except phonenumbers.NumberParseException:
        return digits_of(text)
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)


def digits_of(text: str) -> str:
    return "".join(str(unicodedata.decimal(sign)) for sign in text if sign.isdecimal())


def phone_in(name: str) -> str:
    """The phone that a name is, such as a session's id or something typed into a search. Else nothing."""
    bare = _WRAPPING.sub("", name.strip())
    if _WHATSAPP_ID.fullmatch(bare):
        return bare
    if not _TYPED_NUMBER.fullmatch(_EXTENSION.sub("", bare)) or len(digits_of(bare)) < ENDING:
        return ""
    names_its_country = "@" in name and not bare.startswith("+")
    return clean_phone(f"+{bare}" if names_its_country else bare)


def phone_key(phone: str) -> str:
    """Equal for the spellings of a cleaned phone that are surely the same number."""
    key = phone.removeprefix("+")
    for spelling, usual in _RESPELLINGS:
        key = spelling.sub(usual, key)
    return key


def is_real_phone(phone: str) -> bool:
    """Whether a cleaned phone can tell people apart, which `N/A`, `123` and `000 000 0000` can't."""
    if _WHATSAPP_ID.fullmatch(phone):
        return True
    digits = phone.partition(" x")[0].removeprefix("+")
    if not digits.isdecimal() or not FEWEST_DIGITS <= len(digits) <= MOST_DIGITS:
        return False
    national = _national_number(f"+{digits}") if phone.startswith("+") else digits.lstrip("0")
    is_filler = len(set(national[-FEWEST_DIGITS - 1 :])) <= 1 or national in "01234567890" or national in "9876543210"
    return not is_filler


def may_be_same_phone(one: str, other: str) -> bool:
    """Also where one lacks its country or extension. That is enough for a search, but not to join two people."""
    if (" x" in one) != (" x" in other):  # Only one names an extension.
        return may_be_same_phone(one.partition(" x")[0], other.partition(" x")[0])
    return phone_key(one) == phone_key(other) or _is_short_for(one, other) or _is_short_for(other, one)


def _is_short_for(short: str, whole: str) -> bool:
    if not short.isdecimal():
        return False
    if _WHATSAPP_ID.fullmatch(whole):
        return short == digits_of(whole)
    international = f"+{phone_key(whole)}"
    national = _national_number(international)
    if not national or short.lstrip("0") != national:
        return False
    # Digits without a plus start with a country code only if they make a number that exists there.
    return whole.startswith("+") or phonenumbers.is_valid_number(phonenumbers.parse(international))


def _national_number(international: str) -> str:
    """Without its country code and leading zeros. Nothing if it has no country code that exists."""
    try:
        return str(phonenumbers.parse(international).national_number)
    except phonenumbers.NumberParseException:
        return ""
