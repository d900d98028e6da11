"""Which lines of a message only repeat the thread. Nothing else is ever folded, so no new word is hidden."""

import re
from itertools import groupby
from operator import itemgetter

# A shorter quote is there to show what is being answered.
FOLD_FROM = 50
MAX_KNOWN = 200_000
# Each line that doesn't follow on from the last is searched for in the whole thread.
MAX_SEARCHES = 300
# Marks that mail programs add or drop as they quote.
_LAYOUT = re.compile(r"[\s>*_`#|<()\[\]\\•-]+|^\s*\d{1,2}\.\s", re.MULTILINE)
# After one of these, Outlook quotes without marking each line.
_HEADER = re.compile(r"-{2,}.{3,40}-{2,}$|_{20,}$|\*?(?:From|Von|De|Da|Van|Från|Fra) ?:\*? ", re.IGNORECASE)


def comparable(text: str) -> str:
    return _LAYOUT.sub("", text)


def may_quote(body: str) -> bool:
    return any(line.startswith(">") or _HEADER.match(line) for line in body.split("\n"))


def split_repeats(body: str, known: str) -> list[tuple[bool, str]]:
    """The message in pieces, each with whether it is folded. `known` is the `comparable` thread before it."""
    lines = body.split("\n")
    folded = [False] * len(lines)
    for first, last, length in _runs(lines, known[-MAX_KNOWN:]):
        if length >= FOLD_FROM:
            folded[first : last + 1] = [True] * (last + 1 - first)
    pieces = [
        (is_folded, "\n".join(line for _, line in group))
        for is_folded, group in groupby(zip(folded, lines, strict=True), itemgetter(0))
    ]
    return _joined(pieces) if any(text.strip() and not is_folded for is_folded, text in pieces) else [(False, body)]


def _runs(lines: list[str], known: str) -> list[tuple[int, int, int]]:
    """Stretches of quoted lines that stand in the thread in the same order: the first, the last and their length."""
    runs: list[tuple[int, int, int]] = []
    is_after_header = False
    follows_at = -1
    searches = 0
    for number, line in enumerate(lines):
        is_after_header = is_after_header or bool(_HEADER.match(line))
        words = comparable(line)
        if not words:
            continue
        if not (is_after_header or line.startswith(">")):
            follows_at = -1
        elif follows_at >= 0 and known.startswith(words, follows_at):
            runs[-1] = (runs[-1][0], number, runs[-1][2] + len(words))
            follows_at += len(words)
        elif searches < MAX_SEARCHES:
            searches += 1
            found = _find(known, words, comparable("".join(lines[number + 1 : number + 3])))
            follows_at = found + len(words) if found >= 0 else -1
            runs += [(number, number, len(words))] if found >= 0 else []
        else:
            break
    return runs


def _find(known: str, words: str, next_words: str) -> int:
    """A greeting stands in many messages, so prefer the place where the next lines follow it."""
    with_next = known.find(words + next_words)
    return with_next if with_next >= 0 else known.find(words)


def _joined(pieces: list[tuple[bool, str]]) -> list[tuple[bool, str]]:
    """Folds with only empty lines between them become one."""
    with_words = [(is_folded, text.strip("\n")) for is_folded, text in pieces if text.strip("> \n")]
    return [
        (is_folded, "\n\n".join(text for _, text in group)) for is_folded, group in groupby(with_words, itemgetter(0))
    ]
