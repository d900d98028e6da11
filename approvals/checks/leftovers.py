"""What a template or the agent's machinery left in the text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from approvals.checks.registry import Context, Finding, check
from supportdesk.core.lib.detectors import fold


class Rule(NamedTuple):
    code: str
    title: str
    detail: str
    hints: tuple[str, ...]  # The pattern runs only if the folded text holds one of these.
    pattern: re.Pattern[str]


def placeholder(hints: tuple[str, ...], pattern: str) -> Rule:
    return Rule("placeholder", "Unfilled placeholder.", "This was never filled in.", hints, re.compile(pattern))


def leftover(title: str, detail: str, hints: tuple[str, ...], pattern: str) -> Rule:
    return Rule("leftover", title, detail, hints, re.compile(pattern))


FIELD = (
    r"(?i:insert|enter|add|your|name|firstname|customer|client|agent|company|product|item|date|time|timeframe|amount"
    r"|price|number|id|link|url|address|email|phone|code|reason|details|signature|position|title|placeholder|here"
    r"|carrier|todo|tbd|eta|x{1,9}|nombre|nom|prénom|kundenname|vorname|datum)"
)
NAMES_A_FIELD = rf"(?=(?:[\w'’/]{{1,20}}[ _-]){{0,6}}{FIELD}(?![^\W_]))"
TAG = r"(?i:think|thinking|thought|reasoning|reflection|scratchpad|analysis|tool_\w{1,12}|function_\w{1,12})"
JSON_STRING = r'"(?:[^"\\\n]|\\.){0,2000}+"'
JSON_FLAT = rf'(?:[^{{}}"]|{JSON_STRING}){{1,500}}+'
JSON_REST = rf"(?:{JSON_FLAT}|\{{(?:{JSON_FLAT})?\}}){{0,20}}+\}}"

# An earlier rule wins where two overlap.
RULES = (
    leftover("Code fence.", "The customer would see the backticks.", ("```",), r"`{3,}+\w{0,20}"),
    leftover(
        "Tool trace.",
        "This is the agent's record of its tools.",
        ("[used tool", "[tool", "[calling", "†"),
        r"(?i)\[(?:used tools?|tool(?: call| result)?|calling \w{1,40}):(?:[^\[\]]|\[[^\[\]]*+\])*+\]?"
        r"|【[^【】†]{0,40}†[^【】]{0,80}】",
    ),
    leftover(
        "Reasoning left in.",
        "This belongs to the model, not to the reply.",
        ("<", "inst]"),
        rf"<({TAG})>[^<]*+</\1>|</?(?:{TAG}|answer|response|reply|output)>|<\|\w{{1,30}}\|>|\[/?INST\]",
    ),
    leftover(
        "Agent's commentary.",
        "This isn't addressed to the customer.",
        ("thought:", "action input:", "observation:", "answer:", "assistant:", "here's", "here is", "as an ai"),
        r"(?im)^(?:thought|action input|observation|final answer|assistant):|\bas an ai(?: language model)?\b"
        r"|\A(?:\w{1,12}[!,.] )?here(?:['’]s| is) (?:an?|the|my) (?:[\w,]{1,20} ){0,3}(?:draft|reply|response|email)\b",
    ),
    leftover(
        "Raw JSON.",
        "This is data, not a reply.",
        ('":', "':", '" :'),
        rf"""\{{\s*+(?:\\?"[\w$ .-]{{1,60}}\\?"|'\w{{1,60}}') ?:(?:{JSON_REST})?""",
    ),
    leftover(
        "Missing value.",
        "A program wrote this in place of a value.",
        ("[object", "undefined", "null", "nan", "none", "invalid date"),
        r"\[object \w{1,20}\]|\b(?:NaN|Invalid Date|(?<!returns )(?:undefined(?! behavio)|null(?! and void| value))"
        r"|(?:(?<=Hi )|(?<=Dear )|(?<=Hello ))None)\b(?![\"'`”’])",
    ),
    leftover("Escaped line break.", "The customer would see the backslash.", ("\\n",), r"(?:\\n){2,}|(?<=[,.!?])\\n"),
    placeholder(
        ("{",), r"\$?\{\{[^{}]{0,200}+\}{2,3}|\{%[^{}]{0,200}%\}|\{\{|[$#]?\{(?:[A-Za-z_$][\w. $]{0,60}+|\d)\}"
    ),
    placeholder(
        ("[",), rf"\[\[[^\[\]\n]{{1,80}}+\]\]|\[(?:{NAMES_A_FIELD}[^\[\]\n@#]{{1,120}}+|[A-Z]++_[A-Z_]++)\](?![(\[])"
    ),
    # Brackets where a name, date or value belongs, as against `press [Save]`.
    placeholder(("[",), r"(?:(?<=, )|(?<= (?:by|at|is|of) )|(?<=Dear )|(?<=Hi ))\[[A-Za-z][A-Za-z ]{3,40}+\](?![(\[])"),
    placeholder(("<",), rf"<<[\w ]{{1,60}}+>>|<{NAMES_A_FIELD}(?!code>)[\w '’-]{{1,80}}+>"),
    placeholder(("%", "*|"), r"%%?[A-Za-z_]{3,40}+%%?(?!\w)|(?<![\w%])%(?:\(\w{1,40}\))?[sd]\b|\*\|\w{1,40}\|\*"),
    placeholder(
        ("_",),
        r"\b(?:(?:INSERT|CUSTOMER|FIRST|AGENT|ORDER|TRACKING)_[A-Z_]{2,40}|[A-Z_]{2,40}_HERE)\b|(?<=\w )_{3,12}(?!_)",
    ),
    placeholder(
        ("todo", "tbd", "fixme", "lorem ipsum", "xx", "(insert", "placeholder"),
        r"\b(?:TODO|TBD|FIXME|PLACEHOLDER|(?i:lorem ipsum))\b|\((?i:insert) [^()\n]{1,80}+\)"
        # Crosses that end in digits mask a number; XXL is a size.
        r"|(?<![\w*])(?<![\dX][ -])X{2,20}+(?:[./ -]X{2,20}+){0,5}+(?!\w|[ -]\d)",
    ),
)


@check
def leftovers(text: str, context: Context) -> Iterator[Finding]:
    folded = fold(text)
    taken = bytearray(len(text))
    for rule in RULES:
        if any(map(folded.__contains__, rule.hints)):
            for match in rule.pattern.finditer(text):
                start, end = match.span()
                if 1 not in taken[start:end]:
                    taken[start:end] = b"\1" * (end - start)
                    yield Finding(rule.code, rule.title, rule.detail, True, start, end)
