"""Reading the quality figures."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from functools import reduce
from operator import or_
from typing import Any

from django.contrib.postgres.expressions import ArraySubquery
from django.contrib.postgres.fields import ArrayField
from django.db.models import Aggregate, BigIntegerField, F, Q, QuerySet, Value
from django.db.models.functions import Coalesce, TruncMonth, TruncWeek
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _

from approvals.models import Reason
from supportdesk.core.lib.db import AnyOf
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.reports.models import Price, Score, Tally
from supportdesk.reports.quality.scoring import MEASURES, NANO
from tickets.queries import tagged, visible_tickets

# What a report can be grouped or narrowed by.
FACETS: dict[str, Any] = {
    "agentName": F("agent_name"),
    "agentVersion": F("agent_version"),
    "runtime": F("runtime"),
    "model": F("model"),
    "policyRevision": F("policy"),
    "team": Coalesce(F("team__name"), Value("")),
    "tag": F("tag"),
    "day": F("day"),
    "week": TruncWeek("day"),
    "month": TruncMonth("day"),
}
GROUPINGS = {
    "agent": (_("Agent version"), ("agentName", "agentVersion")),
    "runtime": (_("Runtime"), ("runtime",)),
    "model": (_("Model"), ("model",)),
    "policy": (_("Policy revision"), ("policyRevision",)),
    "team": (_("Team"), ("team",)),
    "tag": (_("Tag"), ("tag",)),
    "day": (_("Day"), ("day",)),
    "week": (_("Week"), ("week",)),
    "month": (_("Month"), ("month",)),
}
ENOUGH = 30
Z = 1.96


class _Totals(Aggregate):
    """The sum of each measure. As one expression it is built ten times as quickly as with a `Sum` for each."""

    template = "ARRAY[" + ", ".join(f"sum(sums[{place}])" for place in range(1, len(MEASURES) + 1)) + "]::bigint[]"
    output_field = ArrayField(BigIntegerField())


def parts_of(measure: str) -> tuple[str, ...]:
    """`judged` is what every rate is out of."""
    return ("unedited", "edited", "rejected") if measure == "judged" else (measure,)


@dataclass(frozen=True)
class Slice:
    """The proposals that a report is about. `only` maps facets to their values. Days are in UTC."""

    actor: Actor
    since: date | None = None
    until: date | None = None
    only: dict[str, Any] = field(default_factory=dict)

    def tallies(self, *, by_tag: bool = False) -> QuerySet[Tally]:
        self.actor.require(Permission.AUDIT)
        tallies = self.actor.scoped(Tally.objects.all(), team="team_id")
        tallies = tallies.filter(day__range=(self.since or date.min, self.until or date.max))
        tallies = tallies.exclude(tag="") if by_tag or "tag" in self.only else tallies.filter(tag="")
        return tallies.alias(**{f"is_{name}": FACETS[name] for name in self.only}).filter(
            **{f"is_{name}": value for name, value in self.only.items()}
        )

    def scores(self, measure: str = "proposals") -> QuerySet[Score]:
        """Those that add to this measure."""

        def adds_to_it(column: str) -> Q:
            return reduce(or_, (Q(**{f"{column}__{MEASURES.index(each)}__gt": 0}) for each in parts_of(measure)))

        if "tag" in self.only:
            whatever_the_tag = replace(self, only={name: each for name, each in self.only.items() if name != "tag"})
            tickets = tagged(visible_tickets(self.actor), self.only["tag"])
            return whatever_the_tag.scores(measure).filter(ticket_id__in=tickets.values("pk"))
        tallies = self.tallies().filter(adds_to_it("sums")).values("pk")
        return Score.objects.filter(adds_to_it("values"), AnyOf(F("tally_id"), ArraySubquery(tallies)))

    def by_check(self) -> dict[str, Counter[str]]:
        """For each code, what became of the proposals that had such a warning."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for checks in self.tallies().exclude(checks={}).values_list("checks", flat=True).iterator():
            for code, sums in checks.items():
                counts[code].update(dict(zip(MEASURES, sums, strict=False)))
        return counts

    def figures(self, grouping: str) -> list["Figures"]:
        return self.figures_by(*GROUPINGS[grouping][1])

    def figures_by(self, *names: str) -> list["Figures"]:
        keys = {f"by_{name}": FACETS[name] for name in names}
        prices = {price.model: price for price in self.actor.fetch(Price, "true")}
        groups: dict[tuple, Figures] = {}
        rows = self.tallies(by_tag="tag" in names).annotate(**keys).values(*keys, "model")
        for row in rows.annotate(totals=_Totals()):
            key = tuple(row[name] for name in keys)
            figures = groups.setdefault(key, Figures(dict(zip(names, key, strict=True))))
            figures.add(dict(zip(MEASURES, row["totals"], strict=True)), prices.get(row["model"]))
        return [groups[key] for key in sorted(groups, key=_naturally) if groups[key].n["proposals"]]


def over_all_weeks(weekly: list["Figures"]) -> list["Figures"]:
    """Adds up figures that were grouped by week as well, which spares a second reading of the tallies."""
    totals: dict[tuple, Figures] = {}
    for each in weekly:
        key = {name: value for name, value in each.key.items() if name != "week"}
        total = totals.setdefault(tuple(key.values()), Figures(key))
        total.n.update(each.n)
        total.known_cost += each.known_cost
    return list(totals.values())


def _naturally(key: tuple) -> list:
    """Version 9 before version 12."""
    return [
        [piece.zfill(20) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", str(part))] for part in key
    ]


@dataclass
class Figures:
    key: dict[str, Any]
    n: Counter[str] = field(default_factory=Counter)
    known_cost: Decimal = Decimal(0)

    def add(self, sums: dict[str, int], price: Price | None) -> None:
        self.n.update(sums)
        self.known_cost += Decimal(sums["nano_cost"]) / NANO
        if price:
            self.n["costed"] += sums["tokens_only"]
            self.known_cost += (
                sums["prompt_tokens"] * price.prompt + sums["completion_tokens"] * price.completion
            ) / 10**6

    def link_within(self, part: Slice) -> str:
        """The query that narrows a page to these."""
        days = {name: day for name in ("since", "until") if (day := getattr(part, name))}
        return urlencode(days | {f"is.{name}": value for name, value in (part.only | self.key).items()})

    @property
    def label(self) -> str:
        parts = (
            f"v{value}" if name == "agentVersion" and value[0].isdigit() else str(value)
            for name, value in self.key.items()
            if value
        )
        return " ".join(parts) or str(_("(none)"))

    @property
    def accepted(self) -> int:
        return self.n["unedited"] + self.n["edited"]

    @property
    def judged(self) -> int:
        """A draft that was superseded, or approved in advance, is outside every rate, though inside the cost."""
        return self.accepted + self.n["rejected"]

    def as_dict(self) -> dict[str, Any]:
        n = self.n
        unknown_costs = self.n["proposals"] - self.n["costed"]
        estimate = _ratio(float(self.known_cost) * n["proposals"], n["costed"] * (self.accepted + n["standing"]), 9)
        return self.key | {
            "proposals": n["proposals"],
            "approvedUnedited": n["unedited"],
            "approvedEdited": n["edited"],
            "approvedInAdvance": n["standing"],
            "rejected": n["rejected"],
            "rejectedByReason": {reason: n[f"rejected_{reason}"] for reason in Reason.values},
            "superseded": n["superseded"],
            "pending": n["pending"],
            "acceptanceRate": _ratio(self.accepted, self.judged, 6),
            "meanEditSize": _ratio(n["edit_permille"] / 1000, n["edited"], 3),
            "withWarnings": n["warned"],
            "meanSecondsToDecision": _ratio(n["decision_seconds"], n["decided"], 1),
            "meanSecondsToFirstReply": _ratio(n["first_reply_seconds"], n["first_replies"], 1),
            "failedDeliveries": n["failed"],
            "unknownDeliveries": n["unknown"],
            "actionsApproved": n["actions_approved"],
            "actionsChanged": n["actions_changed"],
            "actionsRemoved": n["actions_removed"],
            "costUnknown": unknown_costs,
            "costPerAccepted": None if unknown_costs else estimate,
            "estimatedCostPerAccepted": estimate,
        }


def _ratio(top: float, bottom: int, digits: int) -> float | None:
    return round(top / bottom, digits) if bottom else None


@dataclass(frozen=True)
class Share:
    """A proportion, with Wilson's 95% interval."""

    count: int
    of: int

    @property
    def rate(self) -> float:
        return self.count / self.of if self.of else 0

    @property
    def interval(self) -> tuple[float, float]:
        if not self.of:
            return 0, 1
        middle = self.count + Z**2 / 2
        spread = Z * math.sqrt(self.count * (1 - self.rate) + Z**2 / 4)
        return max(0, (middle - spread) / (self.of + Z**2)), min(1, (middle + spread) / (self.of + Z**2))


def difference(a: Share, b: Share) -> tuple[float, float]:
    """Newcombe's 95% interval for how much higher b is than a."""
    (a_low, a_high) = a.interval
    (b_low, b_high) = b.interval
    gap = b.rate - a.rate
    return gap - math.hypot(b.rate - b_low, a_high - a.rate), gap + math.hypot(b_high - b.rate, a.rate - a_low)
