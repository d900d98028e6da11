"""A draft in another language than the customer's, or in one that the checks don't know."""

from collections.abc import Iterator
from functools import cache

from babel import Locale
from babel.localedata import exists

from approvals.checks import classifier
from approvals.checks.lexicon import SHIPPED, Guess, language_of, pattern_of, plain, wordings
from approvals.checks.registry import Context, Finding, check
from approvals.checks.sentences import sentences_of, without_signature

UNCHECKED = "unchecked_language"
# With fewer, the detector takes a language for its neighbour too often.
LEAST_WORDS = 3
LEAST_WORDS_TO_COMPARE = 5
LAST_LATIN = "\u02ff"
# A short text that is taken for a language that we don't know, but has this many words that we do, is ours after all.
KNOWN_ENOUGH = 0.75
STRANGE = 0.5


@check
def language(text: str, context: Context) -> Iterator[Finding]:
    text = without_signature(text, context)
    ours = language_of(text)
    unknown = _unknown_language(text)
    if unknown:
        name = _name(unknown.language) if unknown.is_sure else "its language"
        detail = f"Our checks don't know {name}. Read it for promises and claims yourself."
        yield Finding(UNCHECKED, "Promises weren't checked.", detail, False, 0, 0)
    said = context.customer_wrote
    theirs = language_of(said)
    is_telling = theirs.is_sure and not _is_too_short(said, least=LEAST_WORDS_TO_COMPARE)
    differs = ours.is_sure and not _is_too_short(text) and is_telling and ours.language != theirs.language
    if differs and not _was_asked_for(ours.language, theirs.language, context):
        detail = f"The customer wrote in {_name(theirs.language)}, and this is in {_name(ours.language)}."
        yield Finding("wrong_language", "Another language.", detail, False, 0, 0)


def _unknown_language(text: str) -> Guess | None:
    """That of the whole text or, if we are sure of it, that of the sentences whose words are strange to us."""
    whole = language_of(text)
    if (
        _is_unknown(whole)
        and (whole.is_sure or not _is_too_short(text))
        and classifier.known_share(text) < KNOWN_ENOUGH
    ):
        return whole
    strange = [each.value for each in sentences_of(text) if classifier.known_share(each.value) < STRANGE]
    part = " ".join(each for each in strange if not _is_too_short(each))
    guess = language_of(part)
    return guess if guess.is_sure and _is_unknown(guess) else None


def _is_unknown(guess: Guess) -> bool:
    return bool(guess.language) and guess.language not in _covered()


def _is_too_short(text: str, least: int = LEAST_WORDS) -> bool:
    """A script that isn't Latin tells enough by itself."""
    return len(text.split()) < least and not any(each.isalpha() and each > LAST_LATIN for each in text)


@cache
def _covered() -> set[str]:
    """Those that the classifier has learned, and those for which a team has listed promises."""
    learned = {file.stem for file in SHIPPED.glob("*.toml")}
    return learned | {code for code, wording in wordings().items() if wording.get("promises")}


def _name(code: str, language: str = "en") -> str:
    return Locale(language).languages.get(code, code)


def _was_asked_for(ours: str, theirs: str, context: Context) -> bool:
    """As in "Bitte auf Englisch"."""
    names = [plain(_name(ours, each)) for each in ("en", ours, theirs) if exists(each)]
    return bool(pattern_of(f"{name}*" for name in names).search(plain(f"{context.customer_wrote}\n{context.notes}")))
