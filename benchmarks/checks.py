"""How much the draft checks catch, how often they cry wolf, and how long they take.

Run it from the repository's root: python -m benchmarks.checks
"""

import json
import statistics
import timeit
from pathlib import Path

from approvals.checks import Context, run_checks

LABELLED = Path(__file__).resolve().parent.parent / "tests" / "checks" / "labelled.jsonl"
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
]


def context_with(thread: str, policy: str) -> Context:
    return Context(thread=thread, policy=policy, domains=("acme.com",), forbidden_phrases=("calm down", "your fault"))


def report_accuracy() -> None:
    caught = []
    flagged = []
    for case in map(json.loads, LABELLED.read_text(encoding="utf-8").splitlines()):
        fields = {name: tuple(value) if isinstance(value, list) else value for name, value in case["context"].items()}
        codes = {finding.code for finding in run_checks(case["text"], Context(**fields))}
        if case["fault"]:
            caught.append(case["fault"] in codes)
        else:
            flagged.append(bool(codes))
        if case["fault"] not in (codes or {None}):
            print(f"  expected {case['fault'] or 'nothing'}, found {sorted(codes)}: {case['text']!r}")
    print(f"Faults caught: {sum(caught)} of {len(caught)} ({statistics.mean(caught):.1%})")
    print(f"Clean replies flagged: {sum(flagged)} of {len(flagged)} ({statistics.mean(flagged):.1%})")


def milliseconds(text: str, context: Context, repeat: int) -> float:
    return 1000 * statistics.median(timeit.repeat(lambda: run_checks(text, context), number=1, repeat=repeat))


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
    every_lookup = "€1, order 1234, +4612345678, a@b.co, a.co, NL91ABNA0417164300"
    for share in (0.5, 1):
        length = int(LONGEST_CONTEXT * share)
        time, piece = max((milliseconds(every_lookup, hostile_context(p, length), 1), p) for p in HOSTILE)
        print(f"Slowest hostile context of {length:,} characters: {time:.0f} ms ({piece!r})")


if __name__ == "__main__":
    report_accuracy()
    report_speed()
