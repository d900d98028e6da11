"""A quick run of the fuzzer. `make fuzz` makes it a long one."""

import os
from io import BytesIO

import pytest

from supportdesk.mail.actions.receiving import understand
from tests.fuzz.run import fuzz
from tests.fuzz.targets import TARGETS

SEED = os.environ.get("FUZZ_SEED", "1")
CASES = int(os.environ.get("FUZZ_CASES", "60"))


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_input_breaks_no_parser(db, name):
    faults, slowest = fuzz(TARGETS[name], seed=SEED, cases=CASES)
    print(f"{name}: {CASES:,} cases, of which the slowest took {slowest:.1f} s.")
    assert not faults, "\n".join(f"Case {number}: {fault!r:.200}" for number, fault in faults.items())


def test_a_header_that_is_nested_too_deeply_costs_neither_the_text_nor_its_writer():
    mail = b"From: zed@z.example\nTo: help@acme.example" + b"<:" * 5000 + b"\n\nHello"
    incoming = understand(BytesIO(mail), lambda address: False)
    assert incoming.message.body == "Hello"
    assert incoming.customer.email == "zed@z.example"
