"""Promises of a refund, a credit or compensation, in English.

A promise is a commitment (`we will issue`, `has been`, `you'll get`) joined to a remedy (`a refund`),
in a clause that isn't negated, conditional or a question.
"""

import re
from collections.abc import Iterator
from functools import cache

from approvals.checks.registry import Context, Finding, check
from supportdesk.core.lib.detectors import fold

HINTS = (
    *("refund", "reimburs", "repa", "credit", "compensat", "waiv", "revers", "back", "voucher", "coupon", "gift"),
    *("discount", "free", "goodwill", " off", "on us", "on the house", "no charge", "cost", "complimentary"),
    *("cover", "return"),
)

WORD = r"[^\s,;]{1,30}+ "
MONEY = r"(?:[$€£] ?\d[\d.,]{0,12}(?<=\d)|\d[\d.,]{0,12} ?(?:[$€£]|eur\b|usd|gbp|euros?|dollars|pounds))"
FUNDS = rf"(?:{MONEY}|money|funds|amount|payment|charges?|fees?|difference|costs?|price|balance|postage|penny|cent)"
PERIOD = r"(?:months?|years?|weeks?)"
REMEDY = (
    r"(?:(?:refund|reimbursement|repayment|compensation|credits?|voucher|coupon|gift card|discount|reversal|waiver)"
    r"(?![ -](?:card|polic|request|form|team|department|option|eligib|status|window|period|process\b|claim|limit|check"
    r"|histor|rules|terms|question|guide|page|instruction|application))"
    rf"|goodwill payment|{FUNDS} back|free {PERIOD}|complimentary \w{{1,20}}"
    rf"|off your (?:next )?(?:bill|invoice)|\d{{1,3}}% off|{MONEY} off"
    rf"|{PERIOD} (?:of (?:{WORD}){{1,2}})?(?:for free|free|at no (?:extra )?(?:cost|charge)))\b"
)
FILLER = (
    r"(?:_++|will|shall|can|have|has|had|am|are|is|be|been|would|go|gone|going|went|ahead|and|to|now|just|also|already"
    r"|then|still|happy|glad|pleased|able|like|of course|therefore|make sure|promise|agreed|decided|[a-z]{2,14}ly)"
)
WE = (
    rf"(?:i|we|let me|team|manager|department|lead|supervisor|colleague|billing|finance|happy to|glad to)"
    rf"(?:'ll|'ve|'m|'re|'d)?(?: {FILLER}){{0,7}}"
    rf"(?: (?:(?!you can|and ){WORD}){{1,7}}+and(?: {FILLER}){{0,2}})?"
)
REPAY = r"(?:refund|reimburs|credit|compensat|waiv|repay)(?:e|ed|ing)?(?! card| polic)"
GIVE = (
    r"(?:issu|process|send|sent|giv|gave|offer|appl[yi]|add|approv|arrang|initiat|grant|provid|authori[sz]|put|start"
    r"|schedul|trigger|extend|organi[sz]|sort|pay|paid|get|push|releas|load|attach|includ|creat|tak|took|knock"
    r"|guarantee|promis|honou?r|set up|do|owe"
    r"|popp?|dropp?|plac|mak|made|book|rais|submitt?|secur|throw|transferr?|wir|deduct)(?:e|e?d|ing|ting|n|en)?"
)
GIVEN = (
    r"(?:issued|processed|sent|applied|added|approved|arranged|initiated|granted|authori[sz]ed|paid|scheduled"
    r"|confirmed|released|guaranteed|on (?:its|the) way|coming|heading|yours|waiting|in your account|gone through)"
)
UNDO = r"(?:revers|return|cover|writ(?:e|ten|ing) off)(?:e|ed|ing)?"
IS = r"(?:(?: will| is going to| should|'ll)(?: \w{3,14})? be| ha(?:s|ve)(?: \w{3,14})? been|'ve been| is| was| were)"
ADVERBS = r"(?: (?:now|being|also|already|[a-z]{2,14}ly)){0,2}"
ANOTHER_TOPIC = r"about|on |for (?!a )|to (?:our|the)|how|detail|info|link|request"
COMMITMENTS = (
    rf"{WE} (?:{REPAY}|(?:pay|paid) you back|{UNDO} (?:{WORD}){{0,4}}?{FUNDS}"
    rf"|{GIVE} (?:(?!{ANOTHER_TOPIC}){WORD}){{0,6}}?(?:{REMEDY}|{FUNDS} (?:{WORD}){{1,2}}?back))",
    rf"you(?:'ll|'re|'ve| will| are| have| should| can(?= expect))(?: {FILLER}){{0,3}} "
    rf"(?:get|getting|receive|receiving|see|have|find|expect|given|issued|granted|entitled to|eligible for|owed|due"
    rf"|approved for) (?:{WORD}){{0,5}}?{REMEDY}",
    rf"(?:you (?:get|qualify for)|here(?:'s| is) (?=a)|please accept|enjoy|expect) ?(?:{WORD}){{0,4}}?{REMEDY}",
    rf"[\w$€£]{{1,20}}+(?<!refunds)(?<!orders)(?<!items){IS}{ADVERBS} "
    r"(?:refunded|reimbursed|credited|compensated|waived|repaid|paid back|written off)",
    rf"{REMEDY},? (?:{WORD}){{0,8}}?(?:will be|has(?: \w{{3,14}})? been|has|is|was){ADVERBS} {GIVEN}",
    rf"{REMEDY} (?:{WORD}){{0,6}}?(?:will|should) (?:appear|arrive|reach|show|land|hit|follow|go|be (?:in|with|back))",
    rf"{FUNDS} (?:{WORD}){{0,5}}?(?:will|should|has|have|is|are) (?:{WORD}){{0,3}}?"
    r"(?:reversed|returned to (?:you|the)|back (?:to|in|into|on|onto) (?:your|the))",
    r"\w{1,20}+(?:'s| is| are| will be) (?:on us|on the house)",
    r"you(?:'re| are| get) (?:fully )?(?:refunded|reimbursed|compensated|credited)",
    rf"next (?:{WORD}){{1,3}}?(?:is|are|will be) free",
    r"consider (?:it|that|this|the \w{1,20}) (?:refunded|credited|waived)",
)

SENTENCE = re.compile(r"(?:[^.!?\n]|\.(?=\w))++\??")
CLAUSE = re.compile(r"(?:(?![;:—–]|,\s|\s(?:-|but|so|because|however|although|and(?= (?:i|we|you)\b))\s).)++")
DENIAL = re.compile(
    r"n't\b|\b(?:not|no(?! (?:problem|worries|extra|cost|charge))|never|cannot|unable|neither|nor|whether|may|might"
    r"|could|wish|hope|before|until|only|usually|normally|typically|generally|you (?:said|mentioned|wrote|asked))\b"
)
CONDITION = re.compile(
    r"\b(?:if|unless|provided|assuming|depending|subject to|in case|in the event|as long as|should (?:it|the|you|we)"
    r"|(?:once|when|after) (?:[\w']{1,20} ){0,4}approved)\b"
    r"(?! (?:that|this|it)(?:'s| is)? (?:ok|alright|works|helps|suits)| you(?:'d| would)? (?:like|prefer|wish)\b"
    r"| you have any)"
)
COURTESY = re.compile(r"(?:don't|do not|not to) worry|even if|(?:let (?:me|us) know|reach out|get in touch) if")
ASIDE = re.compile(r"(?:(?<=and)|(?<=will)|(?<='ll)|(?<=have)), [\w ]{1,40}+,")
DONE = re.compile(r"'ve\b|\b(?:have|has|was|were)\b|\b(?:i|we) \w{1,20}ed\b")
KINDS = (
    ("a refund", re.compile(r"refund|reimburs|repa|back|revers|return")),
    ("a credit", re.compile(r"credit|voucher|coupon|gift")),
)


@cache
def commitment() -> re.Pattern[str]:
    """Compiled on first use, since it takes longer than importing all the checks."""
    return re.compile(rf"(?<![\w'])(?:{'|'.join(COMMITMENTS)})(?!\w)")


@check
def promises(text: str, context: Context) -> Iterator[Finding]:
    folded = fold(text.rstrip().removesuffix(context.signature.strip())).replace("\xa0", " ")
    hints = [hint for hint in HINTS if hint in folded]
    if not hints:
        return
    for sentence in SENTENCE.finditer(folded):
        if any(hint in sentence[0] for hint in hints):
            for start, end in promises_in(sentence[0]):
                kind = next((name for name, words in KINDS if words.search(sentence[0], start, end)), "compensation")
                span = sentence.start() + start, sentence.start() + end
                yield Finding("promise", f"Promises {kind}.", "Check that your policy allows it.", True, *span)


def promises_in(sentence: str) -> Iterator[tuple[int, int]]:
    """The first commitment of each clause, unless it is taken back. What is already done has no conditions."""
    for ignored in (COURTESY, ASIDE):
        sentence = ignored.sub(lambda match: " " + "_" * (len(match[0]) - 1), sentence)
    is_conditional = None
    for clause in CLAUSE.finditer(sentence):
        match = commitment().search(sentence, *clause.span())
        if not match or clause[0].endswith("?") or DENIAL.search(sentence, clause.start(), match.end()):
            continue
        if is_conditional is None:
            is_conditional = bool(CONDITION.search(sentence))
        is_done = DONE.search(match[0]) and not CONDITION.search(sentence, clause.start(), match.start())
        if is_done or not is_conditional:
            yield match.span()
