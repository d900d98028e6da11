"""One whole mail as a call to intake: who wrote it, what kind of mail it is, and what it says."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import getaddresses, parsedate_to_datetime
from textwrap import indent

from supportdesk.core.lib import bounces, subjects
from supportdesk.core.lib.addresses import find_email, message_ids
from supportdesk.core.lib.text import one_line
from supportdesk.core.lib.vault import fingerprint
from supportdesk.desk.incoming import Incoming, IncomingMessage
from supportdesk.mail import bodies
from supportdesk.mail.parsing import Part, decoded
from tickets.identity import Identity, identifies
from tickets.models import Author, Kind

IsOurs = Callable[[str], bool]
_STATUS_PARTS = ("message/delivery-status", "message/global-delivery-status")
_OTHER_REPORTS = ("message/feedback-report", "message/disposition-notification")
_COMPLAINT = re.compile(r"complaint about message|(?:abuse|spam) report", re.IGNORECASE)
# RFC 2142, and the names that list managers have used since.
_LIST_MANAGER = re.compile(r"^owner-|-(?:admin|owner|request|bounces)@", re.IGNORECASE)
# What web sites send their forms from.
_FORM = re.compile(r"(?:wordpress|website|webforms?|contact-?form|www-data)@|mailer@shopify\.com$", re.IGNORECASE)
_LIST_HEADERS = ("X-MLServer", "X-Mailman-Version", "X-List-Administrivia")


def read_mail(mail: Part, is_ours: IsOurs) -> Incoming:
    subject = mail.text_of("Subject")
    text = bodies.text_of(mail)
    writer = writer_of(mail, is_ours)
    sender = next(iter(people_in(mail, "From")), Identity())
    others = [each.email for each in people_in(mail, "To", "Cc") if not is_ours(each.email)]
    message = IncomingMessage(
        body=text,
        sent_at=_sent_at(mail),
        # A group or a form passes on what someone else wrote, and is nobody to tell the reviewer of.
        sender=sender.email if _is_person(sender.email, is_ours) and not _is_rewritten(mail, sender, is_ours) else "",
        cc=[each for each in _copied(mail, others) if each.lower() != writer.email.lower()],
        files=bodies.files_of(mail),
        email_message_id="".join(mail.raw("Message-ID")[:1]),
        references=list(dict.fromkeys(message_ids(" ".join(mail.raw("References") + mail.raw("In-Reply-To"))))),
        delivery_id=mail.text_of(bounces.DELIVERY_HEADER),
    )
    report = _report_in(mail, subject, text)
    if report:
        failed = [each for each in report.recipients if not is_ours(each)]
        report = replace(report, recipients=tuple(failed))
        # It holds their address and what we told them, so it belongs in their record.
        writer = Identity(email=failed[0]) if len(failed) == 1 else Identity(name="Mail system")
        sent_by = sender.email or "the mail system"
        message = replace(message, author=Author.AUTO, sender=sent_by, cc=[], report=report, delivery_id="")
    elif _is_automatic(mail, subject, sender):
        message = replace(message, author=Author.AUTO)
    elif not writer.email and is_ours(sender.email) and (message.delivery_id or _is_colleagues_reply(mail, is_ours)):
        writer = Identity(email=others[0]) if others else writer
        message = replace(message, author=Author.AGENT, sender=sender.email, cc=others[1:])
    else:
        message = _with_forwarded(message, mail)
    if not message_ids(message.email_message_id):
        said = [*mail.raw("From"), *mail.raw("Reply-To"), *mail.raw("Date"), subject, text, *map(repr, message.files)]
        message = replace(message, external_id=f"mail-{fingerprint(ascii(said))[:24]}")
    return Incoming(subject=subject, customer=writer, message=message.cleaned(may_be_empty=True), is_whole_mail=True)


def _with_forwarded(message: IncomingMessage, mail: Part) -> IncomingMessage:
    """A mail that is forwarded as a file is also quoted, with its own files beside it."""
    for inner in bodies.attached_mails(mail):
        quoted = f"From: {inner.text_of('From')}\nSubject: {inner.text_of('Subject')}\n\n{bodies.text_of(inner)}"
        body = f"{message.body}\n\n[An attached mail]\n{indent(quoted, '> ', lambda line: True)}".strip()
        message = replace(message, body=body, files=[*message.files, *bodies.files_of(inner)])
    return message


def _is_colleagues_reply(mail: Part, is_ours: IsOurs) -> bool:
    """A form or a group also writes from our address, but to us, or with no mail before it."""
    to = people_in(mail, "To")
    is_to_others = bool(to) and not any(is_ours(each.email) for each in to)
    return is_to_others and bool(mail.raw("In-Reply-To") or mail.raw("References")) and not mail.raw("List-ID")


def people_in(mail: Part, *headers: str) -> list[Identity]:
    values = [value for header in headers for value in mail.raw(header)[:10]]
    pairs = []
    for value in values:
        with suppress(RecursionError):  # A header with groups a thousand deep names nobody.
            pairs += getaddresses([value])
    return [
        Identity(email=address, name=one_line(decoded(name), 200)) for name, address in pairs if find_email(address)
    ]


def writer_of(mail: Part, is_ours: IsOurs) -> Identity:
    """A group names them in a header of its own, and a contact form in Reply-To. With nobody, there is only a name."""
    senders = people_in(mail, "From")
    if senders and _is_rewritten(mail, senders[0], is_ours):
        named = people_in(mail, "X-Original-From", "Reply-To", "X-Original-Sender")
        candidates = [*people_in(mail, "Reply-To"), *named] if _is_form(named, is_ours) else named
        candidates = [each for each in candidates if each.email.lower() != senders[0].email.lower()]
    else:
        # A Reply-To that the mail also went to is a list's.
        lists = {each.email.lower() for each in people_in(mail, "To", "Cc")} if mail.raw("List-ID") else set()
        candidates = [each for each in people_in(mail, "Reply-To") if each.email.lower() not in lists] + senders
    people = [each for each in candidates if _is_person(each.email, is_ours)]
    if not people:
        return Identity(name=senders[0].name if senders else one_line(mail.text_of("From"), 200))
    same = [each.name for each in candidates if each.email.lower() == people[0].email.lower()]
    return replace(people[0], name=next(filter(None, same), ""))


def _is_form(named: list[Identity], is_ours: IsOurs) -> bool:
    """Whether a group's original sender is itself only a form, whose Reply-To names the visitor."""
    return len({each.email.lower() for each in named if _is_person(each.email, is_ours)}) > 1


def _is_rewritten(mail: Part, sender: Identity, is_ours: IsOurs) -> bool:
    """Whether a group or a list has put its own address in From."""
    addressed = {each.email.lower() for each in people_in(mail, "To", "Cc")}
    is_from_list = mail.raw("List-ID") and (sender.email.lower() in addressed or " via " in sender.name)
    is_original = sender.email.lower() in (each.email.lower() for each in people_in(mail, "X-Original-Sender"))
    return is_ours(sender.email) or bool(is_from_list and not is_original)


def _is_person(address: str, is_ours: IsOurs) -> bool:
    return bool(address) and identifies(Kind.EMAIL, address) and not is_ours(address) and not _FORM.match(address)


def _copied(mail: Part, others: list[str]) -> list[str]:
    """A lone To is how the mail reached us, even if it is an alias that we don't know."""
    to = people_in(mail, "To")
    is_alias = len(to) == 1 and len(others) == len(people_in(mail, "To", "Cc"))
    return others[1:] if is_alias else others


def _sent_at(mail: Part) -> datetime | None:
    try:
        moment = parsedate_to_datetime(mail.text_of("Date"))
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC) if 1970 < moment.year < 2200 else None


def _is_automatic(mail: Part, subject: str, sender: Identity) -> bool:
    """Forms, lists and other helpdesks also mark their mail as generated or bulk, and a customer wrote those."""
    submitted = mail.text_of("Auto-Submitted").lower()
    is_declared = submitted.startswith("auto-replied") or mail.text_of("Precedence").lower() == "auto_reply"
    if is_declared or mail.raw("X-Autoreply") or mail.raw("X-Autorespond"):
        return True
    if subjects.is_automatic(subject):
        return bool(submitted.startswith("auto") or mail.raw("X-Auto-Response-Suppress") or _has_no_return_path(mail))
    # Exchange marks alike what its rules answer and what they pass on. A mail that is passed on was someone else's.
    rules_of = mail.text_of("X-MS-Exchange-Inbox-Rules-Loop").lower()
    is_by_rules = "mailbox rules agent" in mail.text_of("X-MS-Exchange-Generated-Message-Source").lower()
    is_passed_on = mail.raw("Resent-From") or subjects.is_forward(subject) or rules_of not in ("", sender.email.lower())
    return is_by_rules and not is_passed_on


def _has_no_return_path(mail: Part) -> bool:
    """RFC 5321, 4.5.5: a notice about another mail is sent with an empty one."""
    return any(each.strip("<> ").lower() in ("", "mailer-daemon") for each in mail.raw("Return-Path")[:1])


def _report_in(mail: Part, subject: str, text: str) -> bounces.Report | None:
    parts = list(bodies.leaves(mail))
    kinds = {part.get_content_type() for part in parts}
    is_declared = mail.get_content_type() == "multipart/report" or (
        kinds & {*_STATUS_PARTS} and not subjects.is_forward(subject)
    )
    returned = "\n\n".join(filter(None, map(_returned_by, parts)))
    is_complaint = bool(kinds & {*_OTHER_REPORTS} or (returned and not text and _COMPLAINT.search(subject)))
    is_report = (
        is_declared
        or is_complaint
        or _is_from_list_manager(mail)
        or bounces.is_report(
            sender="".join(mail.raw("From")[:1]),
            subject=subject,
            text=f"{text}\n\n{returned}",
            has_no_return_path=_has_no_return_path(mail) or bool(mail.raw("X-Failed-Recipients")),
            is_for_a_person=_is_for_a_person(mail),
        )
    )
    if not is_report:
        return None
    status = [_fields_of(part) for part in parts if part.get_content_type() in _STATUS_PARTS]
    return bounces.read_report(
        subject=subject,
        notice="\n\n".join([*status, *mail.raw("X-Failed-Recipients"), text]),
        returned=returned,
        answers="".join(mail.raw("In-Reply-To")[:1] or message_ids(" ".join(mail.raw("References")))[-1:]),
        is_failure=not is_complaint,
    )


def _is_for_a_person(mail: Part) -> bool:
    """Whether it asks for answers to go to someone else, as a form's mail does."""
    senders = {each.email.lower() for each in people_in(mail, "From")}
    named = [each.email for each in people_in(mail, "Reply-To") if each.email.lower() not in senders]
    return any(identifies(Kind.EMAIL, each) and not bounces.is_a_mail_systems(each) for each in named)


def _is_from_list_manager(mail: Part) -> bool:
    """It writes in its own name when it won't pass a mail on."""
    is_its_address = any(_LIST_MANAGER.search(each.email) for each in people_in(mail, "From"))
    return is_its_address and any(map(mail.raw, _LIST_HEADERS)) and not mail.raw("Reply-To")


def _returned_by(part: Part) -> str:
    """Of a returned mail only the headers, since its text may quote other mail. Some servers give them to the part."""
    kind = part.get_content_type()
    if kind in (*_STATUS_PARTS, *_OTHER_REPORTS):
        return ""
    inner = part.get_payload(0) if part.is_multipart() else part if part.depth else None
    if isinstance(inner, Part) and inner.raw("Message-ID") + inner.raw("Subject"):
        return "\n".join(
            f"{name}: {inner.text_of(name)}" for name in ("Message-ID", "Subject", bounces.DELIVERY_HEADER)
        )
    is_headers = kind.startswith("message/") or kind in ("text/rfc822-headers", "text/plain")
    return bodies.characters(part) if is_headers and not bodies.is_text(part) else ""


def _fields_of(status: Part) -> str:
    blocks = status.get_payload() if status.is_multipart() else [status]
    return "\n\n".join(
        "\n".join(f"{name}: {' '.join(value.split())}" for name, value in block.raw_items())
        for block in blocks
        if isinstance(block, Part)
    )
