"""What each draft says, and what people do with it."""

import random
from dataclasses import dataclass
from enum import Enum, auto

CHANNELS = ("smtp", "plain", "receipts", "dedupe")
ACTIONS = ("act", "report", "once")
HOLD_SECONDS = 1
# Lines that a careless transport would change.
LINES = (
    "Your parcel is on its way.",
    ".",
    ".hidden starts with a dot",
    "From here on, a=b and =3D are plain text.",
    "Grüße, 谢谢, спасибо 🙂",
    'A "quote", a \\ and two trailing spaces  ',
    "",
    "A long line. " * 20,
)


class Plot(Enum):
    APPROVE = auto()
    IGNORE = auto()
    REJECT = auto()
    OVERTAKE_THEN_APPROVE = auto()
    APPROVE_THEN_OVERTAKE = auto()
    APPROVE_THEN_UNDO = auto()


class Standing(Enum):
    APPROVED = auto()
    STOPPED = auto()
    # The customer wrote after the hold, so either they or a worker may have come first.
    RACED = auto()


@dataclass
class Reply:
    ticket: str
    channel: str
    text: str
    plot: Plot
    # Between an approval and what stops it. Some outlast the hold, to race the workers.
    pause: float = 0
    standing: Standing = Standing.STOPPED
    # The kinds of action that come before it, and whether their approval may have outlasted the hold.
    actions: tuple = ()
    may_act: bool = False

    @property
    def recipient(self):
        return f"{self.ticket.lower()}@customer.example"


def write(seed, approved):
    """That many replies to approve, and a quarter as many again to stop. One in five has two actions."""
    dice, stops = random.Random(f"{seed} script"), [plot for plot in Plot if plot != Plot.APPROVE]
    plots = [Plot.APPROVE] * approved + [stops[number % len(stops)] for number in range(approved // 4)]
    dice.shuffle(plots)
    return [
        Reply(
            ticket=f"T-{number}",
            channel=CHANNELS[number % len(CHANNELS)],
            text="\n".join(["Hello,", *dice.choices(LINES, k=4), f"This answers T-{number}."]),
            plot=plot,
            pause=dice.choice([0, HOLD_SECONDS * dice.uniform(0.8, 1.3)]),
            actions=tuple(dice.sample(ACTIONS, 2)) if number % 5 == 0 else (),
        )
        for number, plot in enumerate(plots)
    ]
