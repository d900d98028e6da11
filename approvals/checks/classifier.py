"""Tells a sentence that promises something, or claims that something was done, from all others.

It is a logistic regression over words and their parts, for all our languages at once.
`python -m benchmarks.train` makes its weights.
"""

import json
import math
import re
from functools import cache
from itertools import pairwise
from pathlib import Path

from approvals.checks.lexicon import plain

WEIGHTS = Path(__file__).with_name("classifier.json")
# Weights are stored as whole numbers, in hundredths.
SCALE = 100
_WORD = re.compile(r"[^\W\d_]+|\d[\d.,]*|[?%$€£]")
_SIGNS = {"€": "$", "£": "$"}


def words_of(sentence: str) -> list[str]:
    return ["0" if word[0].isdigit() else _SIGNS.get(word, word) for word in _WORD.findall(plain(sentence))]


def features_of(sentence: str) -> set[str]:
    """Beginnings and endings stand in for stems and tenses, and middles find the parts of a compound."""
    words = words_of(sentence)
    long_words = [word for word in words if len(word) > 4]
    return {
        *words,
        *(f"{word[:5]}-" for word in long_words),
        *(f"-{word[-3:]}" for word in long_words),
        *(f"~{word[at : at + 5]}" for word in long_words if len(word) > 6 for at in range(1, len(word) - 4)),
        *(f"{first} {second}" for first, second in pairwise(["^", *words])),
        *(f"{first} -{second[-2:]}" for first, second in pairwise(words) if len(second) > 4),
        *(f"{first[:5]}_{third[:5]}" for first, third in zip(words, words[2:], strict=False)),
    }


def strength_of(features: set[str]) -> float:
    """Each feature of a long sentence counts for less."""
    return max(len(features), 1) ** -0.25


@cache
def weights() -> dict[str, list[int]]:
    """For each feature, how much it speaks for a promise and for a claim. The empty one is the bias."""
    return json.loads(WEIGHTS.read_text(encoding="utf-8"))


def chances(sentence: str) -> tuple[float, float]:
    """That it is a promise, and that it is a claim."""
    table = weights()
    features = features_of(sentence)
    known = zip((0, 0), *filter(None, map(table.get, features)), strict=True)
    sums = [bias + strength_of(features) * sum(each) for bias, each in zip(table[""], known, strict=True)]
    promise, claim = (math.exp(min(each / SCALE, 50)) for each in sums)
    return promise / (1 + promise + claim), claim / (1 + promise + claim)


def known_share(text: str) -> float:
    """How many of its words the classifier has met."""
    words = [word for word in words_of(text) if word.isalpha()]
    return sum(word in weights() for word in words) / len(words) if words else 1
