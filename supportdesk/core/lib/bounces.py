"""What a mail system's report says: by RFC 3464 where it follows that, and else by the words that servers share."""

import re
from dataclasses import dataclass
from enum import StrEnum

from supportdesk.core.lib.addresses import emails_in, find_email, message_ids
from supportdesk.core.lib.subjects import is_forward, is_reply

# On each of our mails. A report returns it even where the provider has replaced our Message-ID.
DELIVERY_HEADER = "X-Supportdesk-Delivery"
MAX_READ = 200_000
MAX_NAMED = 50


class Says(StrEnum):
    FAILED = "failed"
    DELAYED = "delayed"
    # That a mail arrived, was read, or was called spam.
    OTHER = "other"


@dataclass(frozen=True)
class Report:
    says: Says
    reason: str
    # Of the mail that it is about: its ids, whom it failed for, and its subject, as far as the report gives them.
    ids: tuple[str, ...]
    recipients: tuple[str, ...]
    subjects: tuple[str, ...]
    names_a_message_id: bool


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE | re.MULTILINE)


_DAEMON = _pattern(r"^mail(?:er)?[-_. ]?daemon|^microsoftexchange|^mail delivery (?:sub)?system")
_OPERATOR = _pattern(r"^(?:post[-_]?master|no-?reply|bounces?|mailer|mta)\b")
_FAILURE_WORDS = _pattern(
    r"undeliver|non[- ]?deliver|not (?:be(?:en)? )?deliver|n't (?:be )?deliver|returned mail|returning message"
    r"|deliver\w* (?:has |to \S+ )?(?:fail|status|notif|report|error|problem)|fail\w* (?:notice|(?:to )?deliver)"
    r"|unable to deliver|(?:mail|message) (?:system )?(?:fail|error|reject)|permanent (?:\w+ )?(?:error|fail)"
    r"|(?:not|n't) (?:be )?reach|unzustellbar|non remis|no se puede entregar|não entregue|non recapitabile|onbestelbaar"
    r"|配信(?:不能|でき)|退信"
)
_DELAY_WORDS = _pattern(
    r"\bdelay|still (?:trying|being retried|undelivered)|(?:not|n't) yet been delivered|(?:not|n't) been delivered yet"
    r"|will (?:be )?(?:retr|try again|keep trying|continue (?:to|trying)|attempt)|attempts will continue|^warning\b"
    r"|warning (?:message )?only|only a warning|not need to resend|verzöger|retard|retras"
)
_FINAL_WORDS = _pattern(
    r"permanent (?:\w+ )?(?:error|fail)|failed permanently|(?:given|giving|gave) up|too long"
    r"|no (?:further|more) attempts|not (?:going to|be) (?:try|retried)"
    r"|retry time(?:out)? (?:exceeded|not reached)|expired"
)
_SUCCESS_WORDS = _pattern(r"\((?:success|relay)\)|successful mail delivery|^(?:delivered|relayed|read|not read):")
_STATUS_CODE = _pattern(r"\b[45]\d\d[ -]#?[45]\.\d|\b[45]\.\d\.\d{1,3}\b|\b55\d[ :-]")
_MAILBOX_WORDS = _pattern(
    r"(?:no such|unknown|invalid) (?:user|recipient|address|mailbox)|user unknown|mailbox (?:is )?(?:full|unavailable)"
    r"|over quota|does(?: not|n't) exist|(?:recipient|user|address)(?: name)?(?: is| was)? not (?:found|recogni)"
)
_SMTP_WORDS = _pattern(
    r"^[>\s]{0,10}(?:(?:RCPT TO|MAIL FROM|Received|Return-Path|Reporting-MTA|Diagnostic-Code):|<<< |Remote host said)"
)
_ACTION = _pattern(r"^Action:[ \t]*(failed|delayed|delivered|deliverable|relayed|expanded)\b")
_RECIPIENT = _pattern(r"^(?:Final|Original)-Recipient:[^;\n]{0,20};(.{1,300})")
_MESSAGE_ID = _pattern(r"^[>\s]{0,10}(?:X-[\w-]{0,40})?(?:Original-)?Message-ID:\s{0,20}(\S{1,300})")
_OUR_HEADER = _pattern(rf"{DELIVERY_HEADER}:\s{{0,20}}([0-9a-f-]{{36}})")
_OUR_FORM_OF_ID = re.compile(r"[0-9a-f-]{36}@[\w.-]{0,200}\w")
_SUBJECT = _pattern(r"^[>\s]{0,10}Subject:[ \t]*(.{1,1000})")
# Where the returned mail begins, if it is in the notice's own text.
_RETURNED = _pattern(r"^[>\s]{0,10}(?:Return-Path|Received|DKIM-Signature|Message-ID|From|Cc):")
_REASON = _pattern(r"\b5\d\d[ -]#?5\.\d.{0,300}|^Diagnostic-Code:.{0,300}")


def is_a_mail_systems(address: str) -> bool:
    return bool(_DAEMON.match(address) or _OPERATOR.match(address))


def is_report(
    *, sender: str, subject: str, text: str, has_no_return_path: bool = False, is_for_a_person: bool = False
) -> bool:
    """For a mail that doesn't declare itself one. A person may write from postmaster@, or paste a bounce."""
    name = find_email(sender) or sender.strip(' "<')
    if _DAEMON.match(name) or _DAEMON.match(sender.strip(' "')):
        return True
    if is_forward(subject) or not (has_no_return_path or (_OPERATOR.match(name) and not is_for_a_person)):
        return False
    head = text[:MAX_READ]
    if _ACTION.search(head) and _OUR_FORM_OF_ID.search(head):
        return True
    in_words = [
        _FAILURE_WORDS.search(subject) and not is_reply(subject),
        *(each.search(head) for each in (_FAILURE_WORDS, _MAILBOX_WORDS, _STATUS_CODE)),
    ]
    technical = [each.search(head) for each in (_SMTP_WORDS, _MESSAGE_ID, _ACTION)]
    found = sum(map(bool, in_words + technical))
    # An out-of-office has no return path either, and a postmaster may tell us of an error in words of their own.
    return found >= 2 if has_no_return_path else found >= 3 and any(technical)


def has_status_of_our_mail(subject: str, text: str) -> bool:
    """For a message that comes without its headers, so that its text is all there is to go by."""
    head = text[:MAX_READ]
    is_persons = is_reply(subject) or is_forward(subject)
    return "ction:" in head and not is_persons and bool(_ACTION.search(head) and _OUR_FORM_OF_ID.search(head))


def read_report(*, subject: str, notice: str, returned: str = "", answers: str = "", is_failure: bool = True) -> Report:
    """`notice` is the system's own text and status fields. `answers` is the Message-ID that it replies to."""
    text = f"{notice[:MAX_READ]}\n\n{returned[:MAX_READ]}"
    own_words = _RETURNED.split(notice[:MAX_READ], maxsplit=1)[0]
    quoted = [each for found in _MESSAGE_ID.findall(text) for each in message_ids(found)]
    # With no Message-ID line, one of ours may stand in a sentence. With one, any other is only a reference.
    unlabelled = [] if quoted else [f"<{each}>" for each in _OUR_FORM_OF_ID.findall(own_words)]
    ids = [*_OUR_HEADER.findall(text), *quoted, *message_ids(answers), *unlabelled]
    reason = _REASON.search(notice[:MAX_READ])
    return Report(
        says=_what_it_says(subject, notice[:MAX_READ], own_words) if is_failure else Says.OTHER,
        reason=reason[0] if reason else subject,
        ids=tuple(ids[:MAX_NAMED]),
        recipients=tuple(_failed_recipients(notice[:MAX_READ], own_words)[:MAX_NAMED]),
        subjects=(subject, *_SUBJECT.findall(text)[:MAX_NAMED]),
        names_a_message_id=bool(quoted),
    )


def _what_it_says(subject: str, notice: str, own_words: str) -> Says:
    actions = {each.lower() for each in _ACTION.findall(notice)}
    if actions:
        return Says.FAILED if "failed" in actions else Says.DELAYED if "delayed" in actions else Says.OTHER
    # After a colon, the subject is often our own, which may well be about a delay.
    heading = subject.partition(":")[0]
    if _SUCCESS_WORDS.search(f"{heading}:"):
        return Says.OTHER
    words = _SUBJECT.sub("", own_words)
    is_delay = _DELAY_WORDS.search(heading) or (_DELAY_WORDS.search(words) and not _FINAL_WORDS.search(words))
    return Says.DELAYED if is_delay else Says.FAILED


def _failed_recipients(notice: str, own_words: str) -> list[str]:
    blocks = [
        block for block in re.split(r"\n\s{0,10}\n", notice) if "failed" in map(str.lower, _ACTION.findall(block))
    ]
    stated = " ".join(found for block in blocks for found in _RECIPIENT.findall(block))
    named = emails_in(stated) or emails_in(own_words)
    return list(dict.fromkeys(each.lower() for each in named if not (_DAEMON.match(each) or _OPERATOR.match(each))))
