"""Every page and API read, and beside the peer's where it has one."""

import random
import statistics
from collections.abc import Callable
from functools import partial

from approvals.delivery.models import Delivery
from approvals.models import Draft
from benchmarks.corpus import ABSENT, COMMON, RARE, word
from benchmarks.peer.server import listing
from benchmarks.rig import Bench, customer_count, p95, row, tell, timed
from conversations.models import Session

WARM_UP = 4
SAMPLES = 20
ROUNDS = 4
# Of the review screen and the ticket page, in each round. Each of a server's connections is slower for its first few.
QUICK_SAMPLES = 100
Path = str | Callable[[], str]
WORDS = {"a rare word": RARE, "a common word": COMMON, "an absent word": ABSENT}
SMALL = "tenant=small-2"


def _time(call: Callable[[str], bytes], path: Path, times: int) -> list[float]:
    return timed(lambda: call(path() if callable(path) else path), times)


def _any_of(pattern: str, rows: list) -> Callable[[], str]:
    """Another row each time, which may have to come from the disk."""
    return lambda: pattern.format(random.choice(rows))


def _old(bench: Bench) -> list[int]:
    return [n for n in random.sample(range(1, int(bench.tickets * 0.95)), 400) if n % 10]


def _own(path: Path) -> Path:
    """In the large tenant, unless it ends with the `tenant=` of a small one."""
    if callable(path) or not path.startswith("/admin/"):
        return path
    page, _, slug = path.removeprefix("/admin/").partition("tenant=")
    return f"/admin/t/{slug or 'acme'}/{page}"


def compare(bench: Bench) -> None:
    waiting = list(Draft.objects.filter(tenant=1, state="pending").values_list("pk", flat=True))
    ticket = _any_of("/tickets/{}/", _old(bench))
    contests: dict[Path, dict[str, Path]] = {
        listing(): {"Review queue": "/admin/queues/review/", "Ticket list": "/admin/tickets/"},
        "/dashboard/": {"Home": "/admin/"},
        **{
            listing(typed): {
                f"Search, {name}": f"/admin/search/?q={typed}",
                f"Search, {name}, small tenant": f"/admin/search/?q={typed}&{SMALL}",
            }
            for name, typed in WORDS.items()
        },
        ticket: {"Review screen": _any_of("/admin/drafts/{}/", waiting), "Ticket page": lambda: f"/admin{ticket()}"},
    }
    row("Median ms", "supportdesk", "Its p95", "django-helpdesk", "Ratio", heading=True)
    for their_path, paths in contests.items():
        theirs = []
        ours = {name: [] for name in paths}
        is_quick = their_path is ticket
        for turn in range(ROUNDS + 1):  # The first warms both up.
            if is_quick or turn < 4 or sum(theirs) < 10_000:
                theirs += _time(bench.peer.call, their_path, QUICK_SAMPLES if is_quick else 1) * bool(turn)
            for name, path in paths.items():
                ours[name] += _time(bench.ours.call, _own(path), QUICK_SAMPLES if is_quick else 10) * bool(turn)
        for name, samples in ours.items():
            mine = statistics.median(samples)
            other = statistics.median(theirs)
            row(name, f"{mine:.0f}", f"{p95(samples):.0f}", f"{other:,.0f}", f"{other / mine:.1f}x")


def _others(bench: Bench) -> dict[str, Path]:
    old = _old(bench)
    customers = [n % customer_count(bench.tickets) + 1 for n in old]
    sessions = list(Session.objects.filter(pk__in=old).values_list("pk", "key"))
    drafts = list(Draft.objects.filter(ticket__in=old).values_list("pk", flat=True))
    deliveries = list(Delivery.objects.filter(ticket__in=old).values_list("pk", flat=True))
    lists = {
        "queues/": [
            "needs-draft/",
            "overdue/",
            "came-back/",
            "mine/",
            "second/",
            "snoozed/",
            "spam/",
            "review/?team=legal",
            "review/?p=200",
        ],
        "tickets/?": [
            *("status=open", "status=closed&team=3", "status=drafted&team=3", "p=200", "p=10000", SMALL),
            *("o=1", "o=4", "o=-5", "o=9", "priority=2"),
            *("q=T-77", "q=c78@example.com", f"q={ABSENT}", f"q={COMMON}", f"q={RARE}&status=sent"),
        ],
        "customers/?": ["", "p=200", "q=c78@example.com", "q=customer", f"q={ABSENT}"],
        "deliveries/?": ["", "state=unknown", "state=sent", "q=T-77", "p=200", SMALL],
        "conversations/?": ["", "p=200", "q=T-73", f"q={ABSENT}"],
        "audit/?": [
            *("", "p=200", "event=draft.rejected", "event=hold.placed", "q=T-77", "q=nobody@example.com"),
            "since=2020-01-01&until=2020-12-31",
        ],
        "search/?q=": [
            *(
                "ORD-17731",
                "c78@example.com",
                word(300),
                word(2000),
                word(9000),
                f"{COMMON}+{RARE}",
                "%22your+order%22",
            ),
            *(f"{COMMON}&p=20", f"{COMMON}&outcome=rejected", f"{COMMON}&agent=nobody", f"{COMMON}&channel=sms"),
            *(f"{COMMON}&outcome=waiting", f"{COMMON}&outcome=delivered", f"{COMMON}&agent=drafter+v2"),
            *(f"{COMMON}&reviewer=nobody@example.com", "&outcome=rejected", "c78@example.com&channel=email"),
        ],
        "quality/": ["", "?by=model", "?by=team", "?by=tag", "drafts/?is.agentVersion=6&of=rejected"],
        "": [
            *("memory-health/", "policies/", "erasures/", "connect/", "settings/", "people/", "tokens/", "retention/"),
            *("saved-replies/", "standing-approvals/", "reviewers/", "checks/", "actions/", "inboxes/", "waiting/"),
        ],
    }
    calls = ["deliveries", "deliveries?state=unknown", f"search?q={RARE}", f"search?q={COMMON}", "reports/quality"]
    calls += ["tickets", "tickets?needsReply=true", "tickets?tag=topic-7", "tickets?tag=none", "proposals"]
    calls += ["saved-replies?ticketId=T-77"]
    rows = {
        "/admin/customers/{}/": customers,
        "/admin/customers/{}/timeline/": customers,
        "/admin/customers/{}/erase/": customers,
        "/admin/tickets/{}/history/": old,
        "/admin/tickets/{}/memory/": old,
        "/admin/tickets/{}/offers/?q=order": old,
        "/admin/deliveries/{}/": deliveries,
        "/admin/conversations/{}/": [pk for pk, _ in sessions],
        "/api/v1/tickets/T-{}": old,
        "/api/v1/proposals/{}": drafts,
        "/api/v1/conversations/{}/turns": [key for _, key in sessions],
    }
    paths = [f"/admin/{start}{rest}".removesuffix("?") for start, each in lists.items() for rest in each]
    paths += [*(f"/api/v1/{call}" for call in calls), "/api/v1/policies/default"]
    return {path: path for path in paths} | {pattern: _any_of(pattern, each) for pattern, each in rows.items()}


def survey(bench: Bench, only: str = "") -> None:
    tell("Every other page")
    row("ms", "Median", "p95", heading=True)
    for name, path in _others(bench).items():
        if only in name:
            sample = partial(_time, bench.ours.call, _own(path))
            is_slow = min(sample(2)) > 500
            samples = sample(3) if is_slow else sample(WARM_UP + SAMPLES)[WARM_UP:]
            row(f"`{name}`", f"{statistics.median(samples):.0f}", f"{p95(samples):.0f}")
