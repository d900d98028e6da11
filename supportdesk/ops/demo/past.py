"""Ten weeks of the demo's past, so that the Quality page has something to say. Version 13 is better, and costs more."""

import random
from datetime import timedelta
from decimal import Decimal

from django.utils import timezone

from supportdesk.ops.demo.stage import Story, clock_at
from supportdesk.ops.demo.stories import Begin, person

WEEKS = 10
EACH_WEEK = 6
NAMES = ("Ada Berg", "Bruno Costa", "Carmen Diaz", "Dev Patel", "Elif Kaya", "Frieda Müller", "Gao Wen", "Ivo Novak")
CASES = (
    ("billing", "Invoice copy", "Can I have the invoice for ORD-{}?", "You can download it under Account, Invoices."),
    ("shipping", "Parcel is late", "ORD-{} hasn't arrived.", "I've opened a trace with the carrier for you."),
    ("", "Weak coffee", "My Brew One from ORD-{} makes weak coffee.", "Try a finer grind, one step at a time."),
)
# The weeks in which each ran, its cost, and the odds of: unedited, edited, rejected, overtaken by the customer.
VERSIONS = {"12": (range(7), "0.0031", (9, 4, 6, 1)), "13": (range(3, WEEKS), "0.0038", (16, 2, 1, 1))}


def live_through(ticket: Begin) -> None:
    dice = random.Random(7)
    start = timezone.now() - timedelta(weeks=WEEKS)
    turns = [(week, version) for week in range(WEEKS) for version in VERSIONS if week in VERSIONS[version][0]]
    for n, (week, version) in enumerate(turn for turn in turns for _ in range(EACH_WEEK)):
        (team, subject, question, answer) = dice.choice(CASES)
        name = dice.choice(NAMES)
        asked = start + timedelta(weeks=week, hours=dice.uniform(0, 160))
        with clock_at(asked):
            story = ticket(f"H-{n + 100}", person(name), subject, team=team, tags=[subject.lower()]).says(
                question.format(6000 + n)
            )
            story.drafted(
                f"Hi {name.split()[0]},\n\n{answer}", agent_version=version, cost=Decimal(VERSIONS[version][1])
            )
        with clock_at(asked + timedelta(minutes=dice.uniform(2, 40))):
            _decide(story, dice, VERSIONS[version][2])


def _decide(story: Story, dice: random.Random, odds: tuple[int, ...]) -> None:
    match dice.choices(["unedited", "edited", "rejected", "overtaken"], odds)[0]:
        case "unedited":
            story.delivered(then="close")
        case "edited":
            story.delivered(replacing=(",\n\n", ",\n\nSorry about that. "), then="close")
        case "rejected":
            story.rejected(dice.choice(["wrong", "incomplete", "incomplete", "tone"])).closed()
        case "overtaken":
            story.says("Never mind, it's sorted.").closed()
