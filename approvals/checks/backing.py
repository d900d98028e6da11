"""Whether what a sentence promises or claims is on record: in an action, a colleague's note or the ticket's context."""

import re
from functools import cached_property, lru_cache
from itertools import islice

from approvals.checks import figures
from approvals.checks.lexicon import phrases, plain, topics
from approvals.checks.registry import Context
from approvals.checks.sentences import sentences_of

STATEMENTS = ("promise", "unbacked_claim")
MAX_RECORDS = 100
MAX_RECORD_CHARS = 300
_WORD = re.compile(r"[^\W_]+")
_BETWEEN_WORDS = re.compile(r"_|(?<=[a-z])(?=[A-Z])")


class Words:
    """Some words, and what they speak of. With no language, they are read in all."""

    def __init__(self, text: str, language: str = "") -> None:
        self.text = text
        self.language = language

    @cached_property
    def plain(self) -> str:
        return plain(_BETWEEN_WORDS.sub(" ", self.text))

    @cached_property
    def remedies(self) -> list[str]:
        return topics("remedies", self.plain, self.language)

    @cached_property
    def deeds(self) -> set[str]:
        return set(topics("deeds", self.plain, self.language))

    @cached_property
    def things(self) -> set[str]:
        return set(topics("things", self.plain, self.language))

    @cached_property
    def is_unsettled(self) -> bool:
        words = phrases("as_asked").sub("", self.plain)
        return "?" in words or any(phrases(name, self.language).search(words) for name in ("denials", "unsettled"))

    @cached_property
    def is_done(self) -> bool:
        return self.has("done")

    def has(self, name: str) -> bool:
        return bool(phrases(name, self.language).search(self.plain))


class Statement(Words):
    """A sentence that promises or claims something."""

    def __init__(self, code: str, sentence: str, language: str) -> None:
        super().__init__(sentence, language)
        self.is_promise = code == "promise"

    def is_about(self, record: Words) -> bool:
        """A change of address backs no change of plan, and a voucher no refund."""
        if self.is_promise:
            # "It will be with you in three days" goes with whatever was given.
            return bool(set(self.remedies[:1] or record.remedies) & set(record.remedies))
        if self.things and record.things and not self.things & record.things:
            return False
        if self.deeds and record.deeds:
            return bool(self.deeds & record.deeds)
        return bool(self.things & record.things or set(self.remedies) & set(record.remedies))


def is_on_record(statement: Statement, context: Context) -> bool:
    amounts = list(figures.find_amounts(statement.text))
    if amounts and figures.unknown_amounts(amounts, f"{context.notes}\n{context.records}"):
        return False
    by_note = any(_note_backs(statement, note) for note in _notes(context.notes))
    return by_note or any(_entry_backs(statement, *entry) for entry in _entries(context.entries))


@lru_cache(maxsize=1)
def _notes(notes: str) -> list[Words]:
    parts = (part for each in sentences_of(notes) for part in each.value[:MAX_RECORD_CHARS].split(";"))
    return list(map(Words, islice(parts, MAX_RECORDS)))


@lru_cache(maxsize=1)
def _entries(entries: tuple[tuple[str, str], ...]) -> list[tuple[Words, Words]]:
    return [(Words(name[:MAX_RECORD_CHARS]), Words(value[:MAX_RECORD_CHARS])) for name, value in entries[:MAX_RECORDS]]


def _note_backs(statement: Statement, note: Words) -> bool:
    return statement.is_about(note) and not note.is_unsettled and (note.is_done or not statement.is_promise)


def _entry_backs(statement: Statement, name: Words, value: Words) -> bool:
    """`status: cancelled`, `refund: issued` and `plan: Pro` can. `plan: Basic` and `refundable: true` can't."""
    if _note_backs(statement, value):
        return not name.is_unsettled
    if not statement.is_about(name) or name.is_unsettled or value.is_unsettled:
        return False
    if statement.is_promise:
        return value.is_done or (name.is_done and value.text.strip("0.") != "")
    return value.is_done or bool(_telling_words(value) & _telling_words(statement))


def _telling_words(words: Words) -> set[str]:
    return {word.lstrip("0") for word in _WORD.findall(words.plain) if len(word) > 2 or word.isdecimal()} - {""}
