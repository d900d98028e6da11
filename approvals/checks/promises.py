"""Promises of money or goods, and claims that something was done, which no note and nothing in the context backs."""

import re
from collections.abc import Iterator
from functools import cache

from approvals.checks import classifier
from approvals.checks.backing import Statement, is_on_record
from approvals.checks.lexicon import entries, phrases, plain, wording_for
from approvals.checks.registry import Context, Finding, check
from approvals.checks.sentences import sentences_of, without_signature

# How sure the classifier must be of a sentence that names a remedy or a deed, and of one that names none.
SURE_WITH_TOPIC = 0.65
SURE_OF_VAGUE_PROMISE = 0.75
SURE_OF_VAGUE_CLAIM = 0.85
TITLES = {
    "refund": "Promises a refund.",
    "credit": "Promises a credit.",
    "replacement": "Promises a replacement.",
}
_BREAK = re.compile(r"[;—–]|\s-\s")


@check
def promises_and_claims(text: str, context: Context) -> Iterator[Finding]:
    text = without_signature(text, context)
    language = wording_for(text)
    for start, end, sentence in sentences_of(text):
        code = kind_of(sentence, language)
        statement = code and Statement(code, sentence, language)
        if not statement or is_on_record(statement, context):
            continue
        if code == "promise":
            title = next((TITLES[each] for each in statement.gives if each in TITLES), "Promises compensation.")
            yield Finding(code, title, "Check that your policy allows it.", True, start, end)
        else:
            detail = "No action, note or context shows that it was."
            is_definite = bool(statement.deeds or statement.things or statement.remedies)
            yield Finding(code, "Says that something was done.", detail, is_definite, start, end)


def kind_of(sentence: str, language: str) -> str:
    """A code, or nothing. A denial in one half of a sentence must not hide a promise in the other."""
    words = plain(sentence)
    for pattern, code in _listed_by_the_team():
        if pattern.search(words):
            return code
    halves = _BREAK.split(phrases("contrasts", language).sub(";", words))
    for part in dict.fromkeys([words, *halves]):
        promise, claim = classifier.chances(part)
        code = "promise" if promise > claim else "unbacked_claim"
        if promise + claim >= SURE_WITH_TOPIC and _holds(Statement(code, part, language), promise + claim):
            return code
    return ""


@cache
def _listed_by_the_team() -> list[tuple[re.Pattern[str], str]]:
    codes = {"promises": "promise", "claims": "unbacked_claim", "harmless": ""}
    return [(phrases(name), code) for name, code in codes.items() if entries(name)]


def _holds(statement: Statement, chance: float) -> bool:
    """The classifier sees words and not their order, so it takes "once it has been changed" for a claim."""
    if phrases("conditions", statement.language).match(statement.plain.strip()) and not statement.is_promise:
        return False
    if statement.gives if statement.is_promise else statement.deeds:
        return True
    return chance >= (SURE_OF_VAGUE_PROMISE if statement.is_promise else SURE_OF_VAGUE_CLAIM) and not statement.has(
        "courtesies"
    )
