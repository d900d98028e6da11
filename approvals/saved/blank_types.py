"""What a blank may hold when nobody reads the reply.

The token that drafts also writes the context and the customer's name, so no type has room for a sentence.
"""

import re
from functools import cache
from typing import TypedDict

from babel import Locale
from babel.localedata import exists
from babel.numbers import list_currencies
from django.db import models
from django.utils.translation import gettext_lazy as _

from supportdesk.core.lib.errors import Invalid
from tickets.details import is_link

MAX_CHOICES = 100
MAX_VALUE = 300
# Words that join the parts of a date, as in "3rd of May" and "3 de mayo de 2027".
_DATE_JOINTS = frozenset({"st", "nd", "rd", "th", "of", "de", "er"})
_NUMBER = r"(?:\d{1,7}|\d{1,3}[.,' \xa0]\d{3}|\d[.,' \xa0]\d{3}[.,' \xa0]\d{3})(?:[.,]\d{1,2})?"
_CURRENCY = r"([$€£¥₹]|[A-Z]{3})"
_AMOUNT = re.compile(rf"(?:{_CURRENCY} ?)?{_NUMBER}(?: ?{_CURRENCY})?", re.ASCII)
_HEX_ID = re.compile(r"[0-9a-f]{16,64}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Kind(models.TextChoices):
    DATE = "date", _("A date")
    AMOUNT = "amount", _("An amount")
    REFERENCE = "reference", _("A short reference")
    CHOICE = "choice", _("One of a list")
    LINK = "link", _("A link under a fixed prefix")
    GIVEN_NAME = "given_name", _("A single given name")


class BlankType(TypedDict):
    kind: str
    # The choices of a list, the prefix of a link, or the prefix that a reference may have.
    given: list[str]


def clean_type(blank: str, kind: str, given: list[str]) -> BlankType:
    given = list(dict.fromkeys(filter(None, map(str.strip, given))))
    if kind not in Kind.values:
        raise Invalid(f"Choose what {{{blank}}} may hold.")
    if kind == Kind.CHOICE and not 1 <= len(given) <= MAX_CHOICES:
        raise Invalid(f"List 1 to {MAX_CHOICES} values for {{{blank}}}, one on each line.")
    if kind == Kind.LINK and not (len(given) == 1 and is_link(given[0]) and given[0].count("/") > 2):
        raise Invalid(f"Give one prefix for {{{blank}}}, with a slash after its host, as in https://acme.com/track/.")
    if kind == Kind.REFERENCE and len(given) > 1:
        raise Invalid(f"Give at most one prefix for {{{blank}}}, such as ORDER-.")
    return {"kind": kind, "given": given if kind in (Kind.CHOICE, Kind.LINK, Kind.REFERENCE) else []}


def fits(value: str, blank_type: BlankType, *, language: str) -> bool:
    if len(value) > MAX_VALUE:
        return False
    prefix = "".join(blank_type["given"])
    match blank_type["kind"]:
        case Kind.DATE:
            return _is_date(value, language)
        case Kind.AMOUNT:
            return _is_amount(value)
        case Kind.REFERENCE:
            return value.startswith(prefix) and _is_reference(value.removeprefix(prefix))
        case Kind.CHOICE:
            return value in blank_type["given"]
        case Kind.LINK:
            rest = value.removeprefix(prefix)
            return value.startswith(prefix) and (_is_reference(rest) or bool(_HEX_ID.fullmatch(rest)))
        case Kind.GIVEN_NAME:
            return _is_given_name(value)
    return False


def _is_reference(value: str) -> bool:
    """Such as #1042, ORD-2027-0815 or 1Z999AA10123456784. It has a digit, and too few letters for words."""
    letters = re.findall("[A-Za-z]+", value)
    is_shaped = re.fullmatch(r"#?[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+){0,3}", value) and re.search("[0-9]", value)
    return bool(is_shaped) and len(value) <= 30 and len("".join(letters)) <= 6 and all(len(x) <= 3 for x in letters)


def _is_amount(value: str) -> bool:
    found = _AMOUNT.fullmatch(value)
    currencies = list(filter(None, found.groups())) if found else []
    return bool(found) and len(currencies) <= 1 and all(len(each) == 1 or each in _currencies() for each in currencies)


@cache
def _currencies() -> set[str]:
    return list_currencies()


def _is_date(value: str, language: str) -> bool:
    if not re.fullmatch(r"[\w ,./-]{1,40}", value) or "_" in value:
        return False
    numbers = re.findall(r"\d+", value)
    years = [each for each in numbers if re.fullmatch(r"20\d\d", each)]
    small = [each for each in numbers if len(each) <= 2 and 1 <= int(each) <= 31]
    words = re.findall(r"[^\W\d]+", value.lower())
    months, weekdays = _names_in(language)
    named_months = [each for each in words if each in months]
    others = [each for each in words if each not in months and each not in _DATE_JOINTS]
    is_only_a_date = len(years) <= 1 and len(years) + len(small) == len(numbers) and len(words) <= 4
    has_day_and_month = len(small) + len(named_months) == 2 and bool(small)
    return is_only_a_date and has_day_and_month and len(others) <= 1 and set(others) <= weekdays


@cache
def _names_in(language: str) -> tuple[set[str], set[str]]:
    """Of the months and of the weekdays, in this language and in English."""
    locales = [Locale.parse(code) for code in {"en", language} if code and exists(code)]

    def names(tables: list) -> set[str]:
        widths = [table["format"][width] for table in tables for width in ("wide", "abbreviated")]
        return {name.lower().rstrip(".") for each in widths for name in each.values()}

    return names([each.months for each in locales]), names([each.days for each in locales])


def _is_given_name(value: str) -> bool:
    """One capitalised word. A script without capitals could hold a sentence in that, so it never fits."""
    return 2 <= len(value) <= 12 and value[0].isupper() and all(letter.islower() for letter in value[1:])
