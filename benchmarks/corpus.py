"""Seeded support text whose words follow Zipf's law. The peer loads it too, so it imports nothing of ours."""

import random
from functools import cache
from itertools import accumulate

COMMON = "order"
RARE = "zeppelin"
ABSENT = "xylophone"
TEXTS = 100_000
VOCABULARY = 50_000
ONE_RARE_IN = 20_000
_USUAL = f"the i to my you a is {COMMON} and for it not please your we have with refund was invoice account parcel"


def word(rank: int) -> str:
    return str(rank).translate(str.maketrans("0123456789", "aeioustnrl")) + "en"


@cache
def texts() -> list[str]:
    """Of 15 to 60 words. One in ten names an order, such as ORD-17731."""
    dice = random.Random(1)
    usual = _USUAL.split()
    words = [*usual, *map(word, range(len(usual), VOCABULARY))]
    weights = list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
    return [
        " ".join(dice.choices(words, cum_weights=weights, k=dice.randint(15, 60))).capitalize()
        + (f" ORD-{10_000 + n}" if n % 10 == 1 else "")
        + (f" {RARE}." if n % ONE_RARE_IN == 777 else ".")
        for n in range(TEXTS)
    ]
