"""What may be a fact, and when two say the same."""

import re
from collections.abc import Callable, Iterable

from supportdesk.core.lib.detectors import find_card_numbers, find_ibans, find_secrets
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.text import require_storable
from supportdesk.core.lib.words import fold

MAX_FACT = 500
_CODE = re.compile(r"(?i)\b(?:pin|cvv|cvc|otp|passcode|(?:security|door|verification) code)\b\D{0,20}\d{3,8}\b")
_FORBIDDEN: dict[str, Callable[[str], Iterable[object]]] = {
    "a card number": find_card_numbers,
    "an IBAN": find_ibans,
    "a password or key": find_secrets,
    "a PIN or code": _CODE.finditer,
}
# What only shapes a sentence. Any other sign may be the point, as in “> 50”, “-20” and “C#”.
_PUNCTUATION = re.compile(r"[\"“”„‘’'`()\[\]。、，]|[.,;:!?]+(?=[\s\"”’')]|$)|(?<=[^\W\d])-(?=[^\W\d])")
_WORD_OR_SIGN = re.compile(r"\d+(?:[.,:]\d+)*|[^\s\d!-/:-@\[-`{-~]+|\S")
# No word of negation, direction or time is here: without it, a fact would equal its opposite.
_FILLER = {
    "a",
    "an",
    "the",
    "this",
    "customer",
    "user",
    "he",
    "she",
    "they",
    "his",
    "her",
    "their",
    "is",
    "are",
    "in",
    "s",
}


def clean_fact(text: str) -> str:
    text = " ".join(require_storable(text, "text").split())
    if not text or len(text) > MAX_FACT:
        raise Invalid(f"text must be 1 to {MAX_FACT} characters.", field="text")
    for what, find in _FORBIDDEN.items():
        if any(find(text)):
            raise Invalid(
                f"text holds {what}, which is never remembered. Leave it out.", "sensitive_fact", field="text"
            )
    return text


def gist_of(text: str) -> str:
    """Equal for “Prefers mornings.” and “the customer prefers the morning”, and not for “prefers evenings”.

    Closeness of vectors can't decide this, since opposites embed closely.
    """
    words = _WORD_OR_SIGN.findall(_PUNCTUATION.sub(" ", fold(text)))
    # A last word may look like filler and still be the point, as in “on plan A”.
    meant = [word for word in words[:-1] if word not in _FILLER] + words[-1:]
    return " ".join(word.removesuffix("s") if len(word) > 3 else word for word in meant) or text
