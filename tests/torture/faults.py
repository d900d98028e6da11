"""The ways in which a receiver misbehaves, dealt from a seeded deck."""

import random
from typing import NamedTuple

DEFER, REFUSE, ERROR, STALL, DROP = "refuse for now", "refuse for good", "error", "stall", "drop"
SILENCES = (STALL, DROP)
EVERY_WAY = (DEFER, REFUSE, *SILENCES)
CLEAN_PER_FAULT = 2


class Fault(NamedTuple):
    step: str
    kind: str


CLEAN = Fault("", "")


class Deck:
    """One card for each connection. Every fault comes up once before any comes up again."""

    def __init__(self, seed, steps):
        self.faults = [Fault(step, kind) for step, kinds in steps.items() for kind in kinds]
        self.dice, self.cards = random.Random(seed), []

    def deal(self):
        if not self.cards:
            self.cards = self.faults + [CLEAN] * CLEAN_PER_FAULT * len(self.faults)
            self.dice.shuffle(self.cards)
        return self.cards.pop()
