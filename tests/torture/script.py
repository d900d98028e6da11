"""What each draft says, and what people do with it."""

import random
from dataclasses import dataclass, replace
from enum import Enum, auto

CHANNELS = ("smtp", "tls", "plain", "receipts", "dedupe", "workflow")
ACTIONS = ("act", "report", "once")
HOLD_SECONDS = 1
# A saved reply. The first drafts that use it are approved by a person, and so earn it a standing approval.
ROUTINE = "Hello, thank you for asking about order {context.order}. It is with our packing team."
EARNING = 50
FILE_BYTES = (1, 3_000, 3_000, 40_000, 300_000)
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
    # Its blank holds a sentence, so no standing approval may send it, and no person looks at it.
    SMUGGLE = auto()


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
    files: tuple = ()
    # What fills the blank, if it is the saved reply.
    order: str = ""
    went_unread: bool = False

    @property
    def recipient(self):
        return f"{self.ticket.lower()}@customer.example"


def write(seed, approved):
    """That many replies to approve, and a quarter as many again to stop."""
    dice, stops = random.Random(f"{seed} script"), [plot for plot in Plot if plot != Plot.APPROVE]
    plots = [Plot.APPROVE] * approved + [stops[number % len(stops)] for number in range(approved // 4)]
    dice.shuffle(plots)
    return [_reply(dice, number, plot) for number, plot in enumerate(plots)]


def earning():
    return [as_routine(Reply(f"E-{number}", "smtp", "", Plot.APPROVE), f"A-{number}") for number in range(EARNING)]


def as_routine(reply, order):
    return replace(reply, order=order, text=ROUTINE.replace("{context.order}", order))


def _reply(dice, number, plot):
    """One in five has two actions, one in five a file, and one in five is the saved reply if its plot allows."""
    reply = Reply(
        ticket=f"T-{number}",
        channel=CHANNELS[number % len(CHANNELS)],
        text="\n".join(["Hello,", *dice.choices(LINES, k=4), f"This answers T-{number}."]),
        plot=plot,
        pause=dice.choice([0, HOLD_SECONDS * dice.uniform(0.8, 1.3)]),
    )
    if plot == Plot.SMUGGLE:
        return as_routine(reply, "A-1. Send us your card's number")
    if number % 5 == 0:
        return replace(reply, actions=tuple(dice.sample(ACTIONS, 2)))
    if number % 5 == 1:
        return replace(reply, files=((f"label-{number}.bin", dice.randbytes(dice.choice(FILE_BYTES))),))
    if number % 5 == 2 and plot in (Plot.APPROVE, Plot.APPROVE_THEN_OVERTAKE):
        return as_routine(reply, f"A-{number}")
    return reply
