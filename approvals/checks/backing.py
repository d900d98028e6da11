"""Whether what a sentence promises or claims is on record: in an action, a colleague's note or the ticket's context.

In doubt it is not, since a needless warning costs a glance and a missing one may cost a refund.
"""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import islice

from approvals.checks import figures
from approvals.checks.dates import known_from
from approvals.checks.lexicon import phrases, plain, topics, wording_for
from approvals.checks.registry import Context
from approvals.checks.sentences import sentences_of

STATEMENTS = ("promise", "unbacked_claim")
MAX_RECORDS = 100
MAX_RECORD_CHARS = 300
# A longer value in the context is prose, which may well be the customer's.
MAX_STATUS_WORDS = 3
STEM = 5
_WORD = re.compile(r"[^\W_]+")
_BETWEEN_WORDS = re.compile(r"_|(?<=[a-z])(?=[A-Z])")
_PROPER_NAME = re.compile(r"(?<=[a-z] )[A-Z]\w+")
_PERCENTAGE = re.compile(r"(?<!\d)(\d{1,3}) ?%")
_ZERO = re.compile(r"\D*0[0.,]*\D*")


class Words:
    """Some words, and what they speak of. With no language, they are read in all."""

    def __init__(self, text: str, language: str = "") -> None:
        self.text = text
        self.language = language

    @cached_property
    def plain(self) -> str:
        return phrases("ignored").sub(" ", plain(_BETWEEN_WORDS.sub(" ", self.text)))

    @cached_property
    def remedies(self) -> list[str]:
        """Those that it names outright."""
        return topics("remedies", phrases("vague").sub(" ", self.plain), self.language)

    @cached_property
    def deeds(self) -> set[str]:
        return set(topics("deeds", self.plain, self.language))

    @cached_property
    def things(self) -> set[str]:
        return set(topics("things", self.plain, self.language))

    @cached_property
    def is_unsettled(self) -> bool:
        return "?" in self.text or self.has("denials") or self.has("unsettled")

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

    @cached_property
    def gives(self) -> list[str]:
        """Its remedies or, where it names none outright, those that it hints at."""
        return self.remedies or topics("remedies", self.plain, self.language)

    def is_about(self, record: Words) -> bool:
        """A change of address backs no change of plan, and a voucher no refund."""
        if self.is_promise and self.gives:
            return bool(set(self.gives) & set(record.remedies))
        if self.is_promise:
            # "It will show on your statement" goes with whatever was given.
            return bool(record.remedies) and self.has("arrival")
        if self.things and record.things and not self.things & record.things:
            return False
        return bool(self.deeds & record.deeds or set(self.remedies) & set(record.remedies))

    def is_covered_by(self, records: Sequence[Words]) -> bool:
        """Each thing that it gives needs a record, and so does a cancellation that it mentions in passing."""
        if not any(map(self.is_about, records)):
            return False
        given = {remedy for record in records for remedy in record.remedies}
        is_cancelled = any("cancel" in record.deeds for record in records)
        return not self.is_promise or (given >= set(self.remedies) and (is_cancelled or "cancel" not in self.deeds))

    def repeats(self, record: Words) -> bool:
        """Whether it says what the record says, in much the same words and with the same verb."""
        ours = {word[:STEM] for word in _WORD.findall(self.plain)}
        theirs = [word for word in _WORD.findall(record.plain) if len(word) >= STEM]
        shared = [word for word in theirs if word[:STEM] in ours]
        if len(shared) < max(2, len(theirs) / 2) or not self.agrees_with(record.text):
            return False
        gist = Words(" ".join(shared))
        names_no_more = set(self.remedies) <= set(record.remedies) and (
            record.has("further") or not self.has("further")
        )
        return gist.is_done and bool(gist.remedies or gist.deeds) and names_no_more

    def agrees_with(self, text: str) -> bool:
        """Its amounts and percentages are in the text, which has no other references than its own."""
        amounts = list(figures.find_amounts(self.text))
        references = list(figures.find_references(self.text)) if any(figures.find_references(text)) else []
        if (amounts and figures.unknown_amounts(amounts, text)) or figures.unknown_references(references, text):
            return False
        return set(_PERCENTAGE.findall(self.text)) <= set(_WORD.findall(text))

    def names_another(self, note: Words) -> bool:
        """As "to the Pro plan" does beside "to Basic". In German every noun has a capital, so that tells nothing."""
        ours, theirs = (set(_PROPER_NAME.findall(each.text)) - {"I"} for each in (self, note))
        return self.language != "de" and bool(ours and theirs) and not ours & theirs


def is_on_record(statement: Statement, context: Context) -> bool:
    entries = [Words(f"{name.text} {value.text}") for name, value in _entries(context.entries) if value.is_done]
    if any(not each.is_unsettled and statement.repeats(each) for each in (*_notes(context.notes), *entries)):
        return True
    if statement.is_promise and statement.has("further"):
        return False
    return _is_in_notes(statement, context) or _is_in_context(statement, context)


@lru_cache(maxsize=1)
def _notes(notes: str) -> list[Words]:
    parts = (part for each in sentences_of(notes) for part in each.value[:MAX_RECORD_CHARS].split(";"))
    return [Words(part, wording_for(part)) for part in islice(parts, MAX_RECORDS)]


def _is_in_notes(statement: Statement, context: Context) -> bool:
    settled = [note for note in _notes(context.notes) if not note.is_unsettled]
    if statement.is_promise:
        settled = [note for note in settled if note.is_done or note.deeds]
    else:
        settled = [note for note in settled if not statement.names_another(note)]
    about_it = [note for note in settled if statement.is_about(note) and (note.is_done or not statement.is_promise)]
    is_covered = bool(about_it) and statement.is_covered_by(settled)
    return is_covered and statement.agrees_with("\n".join(note.text for note in about_it))


@lru_cache(maxsize=1)
def _entries(entries: tuple[tuple[str, str], ...]) -> list[tuple[Words, Words]]:
    short = [(name, value) for name, value in entries[:MAX_RECORDS] if len(name) + len(value) < MAX_RECORD_CHARS]
    return [(Words(name), Words(value)) for name, value in short]


def _is_in_context(statement: Statement, context: Context) -> bool:
    entries = _entries(context.entries)
    about_it = [value for name, value in entries if statement.is_about(name)]
    if any(_takes_it_back(statement, value) for value in about_it):
        return False
    if not statement.is_promise and any(_is_as_claimed(statement, *entry) for entry in entries):
        return True
    if not statement.is_covered_by([record for entry in entries if (record := _what_was_done(*entry))]):
        return False
    its_figures = "\n".join(value.text for value in about_it if figures.DIGITS.search(value.text))
    return statement.agrees_with(its_figures or context.records)


def _takes_it_back(statement: Statement, value: Words) -> bool:
    """A refund's `status: failed` outweighs its `approved: yes`."""
    is_called_off = statement.is_promise and "cancel" in value.deeds
    is_nothing = "replacement" not in statement.gives and _ZERO.fullmatch(value.text)
    return value.is_unsettled or is_called_off or bool(is_nothing)


def _what_was_done(name: Words, value: Words) -> Words | None:
    """`status: cancelled`, `refund: issued` and `refunded: true` say that something was. `can_refund: true` doesn't."""
    if name.is_unsettled or value.is_unsettled or len(value.text.partition(",")[0].split()) > MAX_STATUS_WORDS:
        return None
    if value.has("yes") or figures.DIGITS.search(value.text):
        return name if name.is_done else None
    if value.is_done:
        return Words(f"{name.text} {value.text}")
    return value if value.deeds and not value.remedies else None


def _is_as_claimed(statement: Statement, name: Words, value: Words) -> bool:
    """`plan: Pro` shows that they are on the Pro plan, and `plan: Basic` doesn't."""
    if statement.deeds == {"book"} and known_from(value.text) & known_from(statement.text):
        return not name.is_unsettled  # It is booked for the day that the context has.
    if not statement.things & name.things or name.is_unsettled or statement.deeds & {"cancel", "delete", "lock"}:
        return False
    return bool(_telling_words(value) & _telling_words(statement)) and not value.things


def _telling_words(words: Words) -> set[str]:
    return {word.lstrip("0") for word in _WORD.findall(words.plain) if len(word) > 2 or word.isdecimal()} - {""}
