"""Replies by SMTP, and what each of a server's answers means for one."""

import re
import smtplib
from typing import Any
from urllib.parse import unquote, urlsplit

from approvals.delivery.models import Channel
from approvals.delivery.transports import mail, smtp_pool
from approvals.delivery.transports.base import Accepted, NoAnswer, Refused, Reply, Result, Transport, Unreachable
from approvals.delivery.transports.smtp_session import Answer, Session, Unsuitable, said
from approvals.models import Extra
from supportdesk.core.lib.addresses import find_email
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.network import PROBE_TIMEOUT, is_lasting
from supportdesk.core.lib.text import one_line
from supportdesk.core.lib.vault import Unreadable
from supportdesk.core.mailing.servers import LoginRefused
from supportdesk.core.tenants.access import Actor
from supportdesk.core.webhooks.destinations import DEFAULT_TIMEOUT
from tickets.identity import Identity

# RFC 5321, 4.5.3.2.6: the server may still be accepting the message ten minutes after the final dot.
FINAL_TIMEOUT = 600
# RFC 4954's refusals of a login.
_LOGIN_CODES = (530, 534, 535, 538)
# Gmail's and SES's sending limits, Microsoft's refusals of a sender, and a relay that wants a login.
_ABOUT_ACCOUNT = re.compile(
    r"\b5\.4\.5\b|\b5\.7\.(?:8|57|60)\b|\b5\.1\.8\b|SendAsDenied|SubmissionQuotaExceeded"
    r"|relay(?:ing)? (?:access )?denied"
    r"|(?:daily|sending) (?:\w+ ){0,2}(?:quota|limit) (?:is )?(?:exceeded|reached)|authentication (?:is )?required"
    r"|sending (?:is )?(?:paused|suspended)|sender address rejected|address is not verified|verified sender"
    r"|sender (?:is )?not (?:allowed|permitted|authori[sz]ed)|not (?:allowed|permitted) to relay"
    r"|e?mails per (?:hour|day)|(?:your|sender) account (?:\w+ ){0,2}(?:disabled|suspended|blocked|locked)",
    re.IGNORECASE,
)
# Exchange names the Message-ID that it has given the mail, and SES what it puts before the @ of its own.
_PROVIDER_ID = re.compile(r"<[^<>@\s]+@[^<>\s]+\.outlook\.com>|(?<=^250 Ok )[0-9a-f-]{20,100}\b", re.IGNORECASE)


class Smtp(Transport):
    schemes = ("smtp", "smtps")
    url_example = "smtp://user:password@host:587, smtps://…"
    form_fields = ("from_address",)

    def send(self, channel: Channel, reply: Reply) -> Result:
        return _send(channel, reply, is_alone=False)

    def send_test(self, channel: Channel, reply: Reply) -> Result:
        return _send(channel, reply, is_alone=True)

    def probe(self, channel: Channel) -> str:
        """Connects and logs in."""
        session = Session(channel, PROBE_TIMEOUT)
        try:
            session.begin()
        except (OSError, Unsuitable, LoginRefused) as error:
            raise Unreachable(_refusal(session, error).detail) from None
        finally:
            session.end()
        return f"{channel.origin} answers."

    def recipient(self, given: Identity, known: Identity) -> str:
        return known.email

    def carries(self, channel: Channel | None) -> list[str]:
        return Extra.values

    def sends_at_once(self, channel: Channel) -> int:
        is_microsoft = (urlsplit(channel.origin).hostname or "").endswith((".office365.com", ".outlook.com"))
        return 3 if is_microsoft else super().sends_at_once(channel)

    def message_id(self, channel: Channel, delivery_id: str) -> str:
        return mail.message_id_for(delivery_id, channel.from_address)

    def clean(self, actor: Actor, channel: Channel, url: str, values: dict[str, Any]) -> dict[str, Any]:
        if values.get("dedupe_seconds"):
            detail = "Mail servers don't deduplicate, so a mail channel can't declare that it does."
            raise Invalid(detail, field="dedupe_seconds")
        from_address = _from_address(values.get("from_address") or channel.from_address, url, actor)
        return values | {"from_address": from_address, "dedupe_seconds": 0}


def _from_address(given: str, url: str, actor: Actor) -> str:
    """Left out, it is the login if that is an address, or on the command line a stand-in for a local server."""
    parts = urlsplit(url)
    local = "support@localhost" if not actor.user and parts.hostname in ("localhost", "127.0.0.1", "::1") else ""
    address = one_line(given, 400) or find_email(unquote(parts.username or "")) or local
    if not find_email(address):
        raise Invalid("A mail channel needs a from address, such as help@acme.com.", field="from_address")
    try:
        mail.sender_of(address)
    except UnicodeError:
        raise Invalid("The from address doesn't have a valid domain name.", field="from_address") from None
    return address


def _send(channel: Channel, reply: Reply, *, is_alone: bool) -> Result:
    """`is_alone` gives it a connection of its own."""
    timeout = channel.timeout or DEFAULT_TIMEOUT
    try:
        message = mail.compose(reply, channel.from_address)
        kept = None if is_alone else smtp_pool.take(channel)
        session = kept or Session(channel, timeout)
    except Unreadable as error:
        return Refused(str(error), permanent=False, is_unreachable=True)
    except UnicodeError:
        return Refused("A recipient's domain isn't a valid domain name.", permanent=True)
    try:
        if kept:
            session.connection.allow(timeout)
        else:
            session.begin()
        refused_cc = session.address(mail.wire_address(reply.recipient), list(map(mail.wire_address, reply.cc)))
    except (OSError, Unsuitable, LoginRefused) as error:
        session.end()
        # The server may have closed a kept connection meanwhile. Nothing was handed over, so try another.
        has_gone_stale = kept and isinstance(error, OSError) and getattr(error, "smtp_code", 421) in (421, 530)
        return _send(channel, reply, is_alone=False) if has_gone_stale else _refusal(session, error)
    session.connection.allow(channel.timeout or FINAL_TIMEOUT)
    result = _hand_over(session, message, refused_cc)
    if isinstance(result, Accepted) and not is_alone:
        smtp_pool.put_back(session)
    else:
        session.end(politely=not isinstance(result, NoAnswer))
    return result


def _refusal(session: Session, error: Exception) -> Refused:
    """For whatever went wrong before the message."""
    match error:
        case LoginRefused():
            return Refused(str(error), permanent=False, is_about_account=True)
        case smtplib.SMTPResponseException(smtp_code=-1):
            return Refused(
                "What answers there is no SMTP server. Check the host and the port.",
                permanent=False,
                is_unreachable=True,
            )
        case smtplib.SMTPResponseException():
            return _refused_with((error.smtp_code, error.smtp_error))
        case Unsuitable():
            return Refused(str(error), permanent=True)
    detail = f"Nothing was handed over: {session.connection.explain(error)}"
    return Refused(detail, permanent=is_lasting(error), is_unreachable=True)


def _refused_with(answer: tuple[int, bytes | str]) -> Refused:
    detail = said(answer)
    if answer[0] in _LOGIN_CODES or _ABOUT_ACCOUNT.search(detail):
        advice = "That is about the account. Check its login, its quota, and that it may send from this address."
        return Refused(f"{detail.removesuffix('.')}. {advice}", permanent=False, is_about_account=True)
    return Refused(detail, permanent=answer[0] >= 500)


def _hand_over(session: Session, message: bytes, refused_cc: dict[str, Answer]) -> Result:
    try:
        answer = session.hand_over(message)
    except OSError as error:
        return NoAnswer(f"No answer after the message was handed over: {session.connection.explain(error)}")
    if 200 <= answer[0] < 300:
        found = _PROVIDER_ID.search(said(answer))
        notes = [f"The Cc {address} was refused: {said(refusal)}" for address, refusal in refused_cc.items()]
        return Accepted(". ".join([said(answer), *notes]), provider_id=found[0] if found else "")
    if 400 <= answer[0] < 600:
        return _refused_with(answer)
    return NoAnswer(f"An unreadable answer after the message was handed over: {said(answer)}")
