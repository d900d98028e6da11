"""Taking in one whole mail, from the API or from an inbox."""

import hashlib
import logging
from contextlib import suppress
from dataclasses import replace
from email.parser import BytesHeaderParser
from typing import IO, Any

from django.conf import settings
from django.db import transaction

from approvals.delivery.matching import deliveries_named
from approvals.delivery.queries import visible_replies
from supportdesk.core.lib.errors import Conflict, Refusal
from supportdesk.core.tenants.access import Actor, save
from supportdesk.desk.actions.intake import Intake, take_in
from supportdesk.desk.incoming import Incoming, IncomingMessage
from supportdesk.mail.parsing import Part, TooComplex, parse
from supportdesk.mail.reading import IsOurs, read_mail, writer_of
from tickets.erasure import mail_marks
from tickets.files import NewFile
from tickets.identity import Identity
from tickets.models import Attention, Author
from tickets.queries import tombstones

logger = logging.getLogger(__name__)
UNREADABLE = "This mail couldn't be read, so it is attached as it came."
UNREADABLE_ID = "unreadable"


class NotAMail(Refusal):
    def __init__(self) -> None:
        super().__init__("unreadable", "The body is no mail. Send it whole, headers first, as message/rfc822.")


def understand(source: IO[bytes], is_ours: IsOurs) -> Incoming:
    """A mail that defeats the parser is given as a file, for a person to open. `source` must be able to seek."""
    try:
        mail = parse(source)
        if not any(mail.raw(name) for name in ("From", "To", "Subject", "Message-ID", "Received")):
            raise NotAMail
        return read_mail(mail, is_ours)
    except NotAMail:
        raise
    except TooComplex as error:
        return as_it_came(source, is_ours, why=str(error))
    except RecursionError:  # The library's parser follows a header's comments to any depth.
        return as_it_came(source, is_ours, why="One of its headers is nested too deeply.")
    except Exception as error:
        logger.warning("A mail couldn't be read: %s", type(error).__name__)
        return as_it_came(source, is_ours)


def as_it_came(source: IO[bytes], is_ours: IsOurs, *, why: str = "") -> Incoming:
    """It starts a ticket of its own, in its writer's record if its headers say who that is."""
    source.seek(0)
    data = source.read(settings.MAX_MAIL_BYTES + 1)
    writer = Identity()
    subject = ""
    with suppress(Exception):
        head: Any = BytesHeaderParser(Part).parsebytes(data[:100_000])
        subject = head.text_of("Subject")
        writer = writer_of(head, is_ours)
    file = NewFile.clean("mail.eml", "message/rfc822", data if len(data) <= settings.MAX_MAIL_BYTES else None)
    message = IncomingMessage(
        author=Author.AUTO, body=f"{UNREADABLE} {why}".strip(), external_id=UNREADABLE_ID, files=[file]
    )
    ticket_id = f"M-{hashlib.sha256(data).hexdigest()[:12].upper()}"
    return Incoming(ticket_id=ticket_id, subject=subject, customer=writer, message=message, is_whole_mail=True)


@transaction.atomic
def take_mail(*, actor: Actor, mail: Incoming, channel: str = "", team: str = "") -> Intake:
    """The channel and the team are for a ticket that the mail starts."""
    _refuse_if_erased(actor, mail)
    intake = take_in(actor=actor, incoming=replace(_with_echo(actor, mail), channel=channel, team=team))
    if mail.message and mail.message.external_id == UNREADABLE_ID and intake.beginning:
        intake.ticket.attention = Attention.UNREADABLE
        save(intake.ticket, by=actor)
    return intake


def _refuse_if_erased(actor: Actor, mail: Incoming) -> None:
    """Only the person themselves may bring an erased customer back, and only with a new mail."""
    message = mail.message or IncomingMessage()
    if message.author == Author.CUSTOMER:
        marks = mail_marks(actor.tenant_id, message.email_message_id, message.sent_at) if message.sent_at else []
    else:
        about = message.report.ids if message.report else message.references[-1:]
        ids = filter(None, [*about, message.delivery_id, message.email_message_id])
        marks = [mark for each in ids for mark in mail_marks(actor.tenant_id, each)]
    if tombstones(actor.tenant_id, marks):
        raise Conflict("erased", "This mail, or the one that it is about, was erased.")


def _with_echo(actor: Actor, mail: Incoming) -> Incoming:
    """A mail from and to ourselves may be a contact form's. With the Message-ID of a reply, it is that reply."""
    message = mail.message
    if not message or message.author != Author.CUSTOMER or mail.customer.email or not message.email_message_id:
        return mail
    is_ours = deliveries_named(visible_replies(actor), [message.email_message_id])
    return replace(mail, message=replace(message, author=Author.AGENT)) if is_ours else mail
