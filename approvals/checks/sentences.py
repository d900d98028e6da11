"""A draft's own words, sentence by sentence."""

import re
from collections.abc import Iterator

from approvals.checks.registry import Context
from supportdesk.core.lib.detectors import Span

# These end no sentence: a full stop inside a word or after a day's number, and a line break that only wraps a line.
_GOES_ON = r"\.(?=\w)|(?:(?<=\s\d)|(?<=\s\d\d))\.(?= \w)|(?<=\.\d\d)\.(?= [a-z])|(?<=\w)\n(?=[a-z])"
_SENTENCE = re.compile(rf"[^\s.!?](?:[^.!?\n]|{_GOES_ON})*+[.!?]?")


def without_signature(text: str, context: Context) -> str:
    return text.rstrip().removesuffix(context.signature.strip())


def sentences_of(text: str) -> Iterator[Span]:
    for match in _SENTENCE.finditer(text):
        sentence = match[0].rstrip()
        yield Span(match.start(), match.start() + len(sentence), sentence)
