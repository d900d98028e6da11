"""What holds for any text, and for checks that a team adds."""

from hypothesis import given, settings
from hypothesis import strategies as st
from stdnum import luhn

from approvals.checks import Context, Finding, check, registry, run_checks

quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)
PIECES = [
    *("https://", "acme.com", "evil.net", "we'll ", "refund", "password: ", "order ", "4111 ", "DE89", "49", "٤٩"),
    *("{{", "}}", '{"a":', "<think>", "name", "İ", "ſ", "\u200d", "\ud800", *"@./\\:[]()€$+-, \n"),
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join)
labels = st.text("abcxyz", min_size=1, max_size=10)


@quick
@given(texts, texts)
def test_findings_are_in_order_and_inside_the_text(text, other):
    findings = run_checks(text, Context(thread=other, policy=other, forbidden_phrases=(other,)))
    spans = [(finding.start, finding.end) for finding in findings]
    assert spans == sorted(spans)
    assert all(0 <= start < end <= len(text) or start == end == 0 for start, end in spans)
    assert all(f.title.endswith(".") and f.detail.endswith(".") and len(f.detail) < 140 for f in findings)


@quick
@given(texts)
def test_the_thread_and_sources_never_excuse_a_serious_finding(text):
    alone = [f for f in run_checks(text, Context()) if f.serious]
    assert [f for f in run_checks(text, Context(thread=text, sources=text)) if f.serious] == alone


@quick
@given(labels, st.sampled_from(["{}acme.com", "acme.com.{}.net", "acme.com@{}.net", "{}.net/acme.com"]))
def test_only_real_subdomains_are_trusted(label, look_alike):
    context = Context(domains=("acme.com",))
    assert run_checks(f"https://{label}.acme.com", context) == []
    assert [f.code for f in run_checks(f"https://{look_alike.format(label)}", context)] == ["unknown_link"]


@quick
@given(st.integers(1, 99_999_999))
def test_an_amount_is_known_in_any_spelling(cents):
    english = f"{cents / 100:,.2f}"
    german = english.translate(str.maketrans(",.", ".,"))
    assert run_checks(f"It was €{english}.", Context(thread=f"{german} EUR")) == []
    assert run_checks(f"It was €{(cents + 1) / 100:.2f}.", Context(thread=f"{german} EUR")) != []


@quick
@given(st.integers(4 * 10**14, 5 * 10**14 - 1), st.sampled_from(["", " ", "-"]))
def test_a_card_number_is_found_and_never_repeated(stem, gap):
    digits = f"{stem}{luhn.calc_check_digit(str(stem))}"
    written = gap.join(digits[index : index + 4] for index in range(0, 16, 4))
    [finding] = run_checks(f"Call about account {written}.", Context())
    assert finding.code == "card_number"
    assert not any(character.isdigit() for character in finding.detail)


def test_a_flood_of_one_kind_hides_no_other():
    codes = [f.code for f in run_checks("€5 {name} " * 500 + "evil.net", Context())]
    assert codes.count("unknown_amount") == codes.count("placeholder") == registry.MAX_FINDINGS_PER_CODE
    assert codes[-1] == "unknown_link"


def test_a_team_can_add_a_check(monkeypatch):
    monkeypatch.setattr(registry, "CHECKS", list(registry.CHECKS))

    @check
    def shouting(text, context):
        yield Finding("shouting", "Shouts.", "It is all capitals.", False, 0, len(text))

    assert [f.code for f in run_checks("HELLO", Context())] == ["shouting"]
