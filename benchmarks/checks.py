"""How much the draft checks catch, how often they cry wolf, and how long they take.

Run it from the repository's root: python -m benchmarks.checks
"""

import json
import statistics
import timeit
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.conf import settings

from approvals.checks import Context, run_checks
from approvals.checks.lexicon import wordings
from tickets.details import as_text, entries_of

# The rules have been tuned on the first, which is therefore a test. The published figures come from the second.
TUNED_ON = Path(__file__).resolve().parent.parent / "tests" / "checks" / "drafts.jsonl"
UNSEEN = Path(__file__).with_name("unseen_drafts.jsonl")
# The codes that catch each kind of fault. "It has been refunded" is fairly called either a promise or a claim.
CODES = {
    "promise": {"promise", "unbacked_claim"},
    "claim": {"promise", "unbacked_claim"},
    "name": {"wrong_name"},
    "language": {"wrong_language"},
    "date": {"unknown_date"},
    "attached": {"missing_file"},
    "markup": {"markup"},
    "link": {"unknown_link"},
}
LONGEST_DRAFT = 20_000
LONGEST_CONTEXT = 500_000

THREAD = "Hello, I ordered a desk lamp on 12 March (order ORD-7731, 49,00 EUR) and it still hasn't come. Any news? "
POLICY = "Parcels take 3 to 5 working days. Returns are free within 30 days. Only a lead may promise a refund. "
PLAIN = (
    "Hi Maja,\n\nThanks for getting in touch, and I'm sorry that the lamp hasn't arrived yet. I have asked the carrier "
    "to trace the parcel, and they normally answer within two working days. I'll write again as soon as I hear from "
    "them. In the meantime it's worth asking your neighbours, as drivers sometimes leave parcels next door without "
    "leaving a card.\n\nKind regards,\nSam from Acme customer support"
)
BUSY = (
    "Hi Maja,\n\nThanks for getting in touch about order ORD-7731, and I'm sorry that the lamp hasn't arrived yet. I "
    "have asked the carrier to trace the parcel, and they normally answer within 2 working days. I can't promise a "
    "refund of the €49 before then. You can follow it at https://acme.com/track, or write to help@acme.com with any "
    "questions.\n\nKind regards,\nSam from Acme customer support"
)
# Each is repeated to fill the draft and the context.
HOSTILE = [
    *("a", "a.", "a@", "a'", "a-", "a.b+", "a.co ", "a@b.co ", "https://", "http://a(", "http://a.b/", "\na.b", " "),
    *(
        "1",
        "1 ",
        "1 day ",
        "1,",
        "1-",
        "€1 ",
        "4111 ",
        "DE89 ",
        "AB-123 ",
        "+1234567 ",
        "password ",
        "password:",
        "eyJ",
        "sk-",
    ),
    *("{", "{{", '{"a":', '{"a":"', "[", "[name ", "[Used tools:", "[Used tools:[", "<think>", "X", "XX ", "A_"),
    *("refund ", "we will refund, ", "we give fee and ", "fee is ", "\u200f ", "a\u200b", "calm "),
    *("a; ", "a. ", "I have refunded you. ", "hi ", "1 May ", "**a", "<a ", "attached. ", "1.1.", "Monday "),
]


def context_with(thread: str, policy: str) -> Context:
    return Context(
        thread=thread,
        policy=policy,
        notes=thread[: len(thread) // 10],
        customer_wrote=thread[:10_000],
        customer_name="Maja Berg",
        domains=("acme.com",),
        forbidden_phrases=("calm down", "your fault"),
    )


def context_of(case: dict[str, Any]) -> Context:
    entries = as_text(case["context"])
    return Context(
        thread=f"{case['message']}\n{case['note']}",
        policy=case["policy"],
        domains=("acme.example",),
        records="\n".join([*entries, *entries.values()]),
        entries=tuple(entries_of(case["context"])),
        notes=case["note"],
        customer_wrote=case["message"],
        customer_name=case["name"],
        has_files=case["has_file"],
        is_markdown=case["format"] == "markdown",
    )


def outcomes(file: Path) -> list[tuple[dict[str, Any], set[str]]]:
    """Each draft of a set, with the codes that it raises."""
    cases = map(json.loads, file.read_text(encoding="utf-8").splitlines())
    return [(case, {each.code for each in run_checks(case["draft"], context_of(case))}) for case in cases]


def is_right(case: dict[str, Any], codes: set[str]) -> bool:
    return bool(codes & CODES[case["fault"]]) if case["fault"] else not codes


def report_accuracy(file: Path) -> None:
    results = outcomes(file)
    print(file.name)
    groups = {
        "faults caught": [each for each in results if each[0]["fault"]],
        **{f"  {kind}": [each for each in results if each[0]["fault"] == kind] for kind in CODES},
        **{
            f"  {code}": [each for each in results if each[0]["fault"] and each[0]["language"] == code]
            for code in wordings()
        },
        "clean drafts left alone": [each for each in results if not each[0]["fault"]],
    }
    for name, group in groups.items():
        right = sum(is_right(*each) for each in group)
        print(f"  {name}: {right} of {len(group)} ({right / max(len(group), 1):.1%})")


def milliseconds(text: str, context: Context, repeat: int) -> float:
    """Each run has another text and another message, so that nothing comes from a cache."""
    runs = iter(
        [
            (
                f"{text} {n}",
                replace(context, customer_wrote=f"{n} {context.customer_wrote}", thread=f"{n} {context.thread}"),
            )
            for n in range(repeat)
        ]
    )
    return 1000 * statistics.median(timeit.repeat(lambda: run_checks(*next(runs)), number=1, repeat=repeat))


def fill(piece: str, length: int) -> str:
    return (piece * (length // len(piece) + 1))[:length]


def hostile_context(piece: str, length: int) -> Context:
    return context_with(fill(piece, length // 2), fill(piece, length // 2))


def report_speed() -> None:
    typical = context_with(fill(THREAD, 1000), fill(POLICY, 1000))
    print(f"Typical draft, prose only: {milliseconds(PLAIN, typical, 2000):.3f} ms")
    print(f"Typical draft, with figures, addresses and 'refund': {milliseconds(BUSY, typical, 2000):.3f} ms")
    for share in (0.5, 1):
        length = int(LONGEST_DRAFT * share)
        time, piece = max((milliseconds(fill(piece, length), typical, 3), piece) for piece in HOSTILE)
        print(f"Slowest hostile draft of {length:,} characters: {time:.0f} ms ({piece!r})")
    every_lookup = "Hi Al, I have refunded it. By 9 May, €1, order 1234, +4612345678, a@b.co, a.co, NL91ABNA0417164300"
    for share in (0.5, 1):
        length = int(LONGEST_CONTEXT * share)
        time, piece = max((milliseconds(every_lookup, hostile_context(p, length), 1), p) for p in HOSTILE)
        print(f"Slowest hostile context of {length:,} characters: {time:.0f} ms ({piece!r})")


if __name__ == "__main__":
    settings.configure(WORDING_FOLDER="")
    report_accuracy(TUNED_ON)
    report_accuracy(UNSEEN)
    report_speed()
