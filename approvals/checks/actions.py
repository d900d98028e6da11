"""Checks of a draft's actions against its ticket and its text."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from approvals.checks import figures
from approvals.checks.backing import STATEMENTS, Statement, Words
from approvals.checks.lexicon import wording_for
from approvals.checks.promises import kind_of
from approvals.checks.registry import Context, Finding, shorten
from approvals.checks.sentences import sentences_of
from supportdesk.core.lib.detectors import Span

Action = dict[str, Any]
# A schema doesn't say what an argument means, so its name must.
_MONEY = re.compile(r"amount|total|price|sum\b|value|credit|fee|refund|cents|betrag|importe|montant", re.IGNORECASE)
_RECORD = re.compile(
    r"order|invoice|reference|number|booking|bestell|pedido|commande|(?:\b|_)id\b|(?-i:Id\b)", re.IGNORECASE
)
_CENTS = re.compile(r"cents|minor", re.IGNORECASE)
_WRITTEN_AMOUNT = re.compile(rf"(?:{figures.CURRENCY})?[\s-]*(\d(?:[\d.,'’\s]*\d)?)\s*[^\d\s]*\s*", re.IGNORECASE)


class Figures(NamedTuple):
    """What an action's arguments say in digits. An amount's value is spelled as in `figures`."""

    amounts: list[Span]
    references: list[str]


def figures_of(action: Action) -> Figures:
    arguments = list(_flattened(action["arguments"]))
    currency = next(filter(None, (figures.SYMBOLS.get(str(value).lower()) for _, value in arguments)), "")
    found = Figures([], [])
    for name, value in arguments:
        is_record = _RECORD.search(name) and not _MONEY.search(name)
        is_money = not is_record and (_MONEY.search(name) or type(value) is float)
        amount = _amount_in(value) if is_money else None
        if amount is not None:
            amount /= 100 if _CENTS.search(name) else 1
            found.amounts.append(Span(0, 0, f"{_spelled(amount)} {currency}".strip()))
        elif figures.DIGITS.search(str(value)) and (is_record or _looks_like_a_reference(str(value))):
            found.references.append(str(value))
    return found


def _amount_in(value: Any) -> Decimal | None:
    """A number, or text such as `5,000` or `€49`."""
    if type(value) in (int, float):
        return abs(Decimal(str(value)))
    written = _WRITTEN_AMOUNT.fullmatch(str(value))
    number = written and figures.NUMBER.fullmatch(written[1])
    return Decimal(f"0{figures.value_of(number)}0") if number else None


def _looks_like_a_reference(value: str) -> bool:
    return " " not in value and bool(figures.REFERENCE_SHAPE.match(value))


def _flattened(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for inner, each in value.items():
            yield from _flattened(each, inner)
    elif isinstance(value, list):
        for each in value:
            yield from _flattened(each, name)
    else:
        yield name, value


def _spelled(amount: Decimal) -> str:
    whole, _, cents = f"{amount:f}".partition(".")
    return f"{whole.lstrip('0')}.{cents.rstrip('0')}"


def _number(amount: Span) -> Decimal:
    return Decimal(f"0{amount.value.split()[0]}0")


def _is_same_amount(one: Span, other: Span) -> bool:
    currencies = {each.value.partition(" ")[2] for each in (one, other)} - {""}
    return _number(one) == _number(other) and len(currencies) <= 1


def _is_named_in(reference: str, text: str) -> bool:
    return not figures.unknown_references([Span(0, 0, figures.digits_of(reference))], text)


def _shown(amount: Span) -> str:
    number = _number(amount).normalize()
    digits = f"{number:f}" if len(f"{number:f}".partition(".")[2]) > 2 else f"{number:.2f}"
    return f"{digits} {amount.value.partition(' ')[2]}".strip()


def doubts_about(actions: Sequence[Action], text: str, context: Context) -> Iterator[Finding]:
    known = "\n".join([context.thread, context.records, context.sources])
    for action in actions:
        amounts, references = figures_of(action)
        unknown = [
            *map(_shown, figures.unknown_amounts(amounts, known) if amounts else []),
            *(each for each in references if not _is_named_in(each, known)),
            *(str(value) for _, value in _flattened(action["arguments"]) if type(value) in (int, float) and value < 0),
        ]
        for figure in unknown[:3]:
            detail = f"{shorten(figure)}, in {action['name']}, isn't in the thread, the context or the sources."
            yield Finding("unknown_argument", "An action has an unknown figure.", detail, True, 0, 0)
        for detail in _differences(action, actions, text)[:3]:
            yield Finding("argument_differs", "An action differs from the text.", detail, True, 0, 0)


def _differences(action: Action, actions: Sequence[Action], text: str) -> list[str]:
    """It is held against the sentences that speak of it or, where those have no such figure, against the whole text."""
    name = action["name"].capitalize()
    about_it = _sentences_about(action, text)
    if about_it and all(each.has("denials") and not kind_of(each.text, each.language) for each in about_it):
        return [f"{name} would be done, and the text doesn't say so plainly."]
    near = "\n".join(each.text for each in about_it)
    stated = list(figures.find_amounts(near)) or list(figures.find_amounts(text))
    naming = next((each for each in (near, text) if any(figures.find_references(each))), "")
    amounts, references = figures_of(action)
    differing = [
        *((_shown(each), _shown(stated[0])) for each in amounts if stated and not _is_stated(each, stated, actions)),
        *((each, "another reference") for each in references if naming and not _is_named_in(each, naming)),
    ]
    return [f"{name} has {shorten(figure)}, and the text has {shorten(other)}." for figure, other in differing]


def _total(actions: Sequence[Action]) -> Decimal:
    return sum((_number(each) for action in actions for each in figures_of(action).amounts), Decimal())


def _is_stated(amount: Span, stated: list[Span], actions: Sequence[Action]) -> bool:
    """A text may give only the sum of several."""
    is_one_of_several = _total(actions) != _number(amount)
    return any(
        _is_same_amount(amount, each) or (is_one_of_several and _number(each) == _total(actions)) for each in stated
    )


def repeats_among(actions: Sequence[Action], standing: Sequence[Action]) -> Iterator[Finding]:
    """`standing` are the customer's others that are done, or may yet be."""
    for number, action in enumerate(actions):
        if essence_of(action) in map(essence_of, standing):
            detail = f"“{shorten(action['summary'])}” is done or under way for this customer already."
        elif essence_of(action) in map(essence_of, actions[:number]):
            detail = f"“{shorten(action['summary'])}” is in this draft twice."
        else:
            continue
        yield Finding("repeated_action", "An action would be done twice.", detail, True, 0, 0)


def essence_of(action: Action) -> tuple[object, ...]:
    """Two refunds of one amount on one order are the same, whatever reason each gives."""
    amounts, references = figures_of(action)
    if amounts or references:
        return action["name"], sorted(map(_number, amounts)), set(map(figures.digits_of, references))
    return action["name"], sorted((name, str(value).casefold()) for name, value in _flattened(action["arguments"]))


def unbacked(findings: list[Finding], text: str, attached: Sequence[Action], done: Sequence[Action]) -> list[Finding]:
    """Without the promises, claims and figures of the text that these actions make true."""
    if not (attached or done):
        return findings
    return [each for each in findings if not _is_backed(each, text, attached, done)]


def _is_backed(finding: Finding, text: str, attached: Sequence[Action], done: Sequence[Action]) -> bool:
    words = text[finding.start : finding.end]
    if finding.code in ("unknown_amount", "unknown_reference"):
        return _has_only_figures_of([*attached, *done], words)
    if finding.code not in STATEMENTS:
        return False
    statement = Statement(finding.code, words, wording_for(text))
    # The refund that was made doesn't back "another".
    actions = attached if statement.has("further") else [*attached, *done]
    backing = [each for each in actions if statement.is_about(_what_it_does(each))]
    return statement.is_covered_by(list(map(_what_it_does, actions))) and _has_only_figures_of(backing, words)


def _what_it_does(action: Action) -> Words:
    return Words(f"{action['name']} {_sentence_of(action)}")


def _sentences_about(action: Action, text: str) -> list[Words]:
    does = _what_it_does(action)
    code = "promise" if does.remedies else "unbacked_claim"
    statements = (Statement(code, each.value, wording_for(text)) for each in sentences_of(text))
    return [each for each in statements if (each.gives or not each.is_promise) and each.is_about(does)]


def _sentence_of(action: Action) -> str:
    """The admin's words. Those of the arguments are the model's."""
    summary = action["summary"]
    for _, value in _flattened(action["arguments"]):
        summary = summary.replace(str(value), "")
    return summary.partition("(")[0].lower()


def _has_only_figures_of(actions: Sequence[Action], words: str) -> bool:
    amounts = [each for action in actions for each in figures_of(action).amounts]
    references = {figures.digits_of(each) for action in actions for each in figures_of(action).references}
    return all(
        any(_is_same_amount(stated, each) for each in amounts) or _number(stated) == _total(actions)
        for stated in figures.find_amounts(words)
    ) and all(each.value in references for each in figures.find_references(words))
