"""Forgetting what tickets, messages and customers say, and keeping it from coming back."""

from datetime import timedelta
from uuid import uuid4

from django.db.models import QuerySet
from django.utils import timezone

from supportdesk.core.lib.db import delete_rows, past_the_triggers
from supportdesk.core.lib.rows import run
from supportdesk.core.lib.vault import keyed_ever
from tickets.models import Customer, Message, Status, Ticket, Tombstone

# With no id, the same words long afterwards are more likely a new message than a retry.
SAME_WORDS_FOR = timedelta(days=7)


def ticket_marks(tenant_id: int, ticket_id: str, *about: str) -> list[str]:
    return keyed_ever("tombstone", repr((tenant_id, ticket_id, *about)))


def message_marks(tenant_id: int, ticket_id: str, *, external_id: str, email_message_id: str, body: str) -> list[str]:
    """A Message-ID is known on any ticket, because mail without a ticketId is given one."""
    by_id = ticket_marks(tenant_id, ticket_id, "id", external_id) if external_id else []
    by_mail = ticket_marks(tenant_id, "", "mail", email_message_id, body) if email_message_id else []
    return by_id + by_mail or ticket_marks(tenant_id, ticket_id, "body", body)


def tombstones(tenant_id: int, marks: list[str]) -> dict[str, int]:
    """The last revision under each of these marks that still stands."""
    query = """
        SELECT mark, max(revision) FROM tickets_tombstone
        WHERE tenant_id = %s AND mark = ANY(%s::text[]) AND (until IS NULL OR until > %s) GROUP BY mark
    """
    return dict(run(query, tenant_id, marks, timezone.now()).all())


def scrub_messages(ticket: Ticket, messages: QuerySet[Message]) -> None:
    own = ticket_marks(ticket.tenant_id, ticket.external_id)[0]
    stones = [Tombstone(tenant_id=ticket.tenant_id, mark=own, revision=ticket.revision)]
    for said in messages.values("external_id", "email_message_id", "body").iterator():
        until = None if said["external_id"] or said["email_message_id"] else timezone.now() + SAME_WORDS_FOR
        marks = message_marks(ticket.tenant_id, ticket.external_id, **said)
        stones += [Tombstone(tenant_id=ticket.tenant_id, mark=mark, until=until) for mark in marks]
    Tombstone.objects.bulk_create(stones)
    with past_the_triggers("no_update", Message):
        messages.update(
            body="", sender="", external_id="", email_message_id="", cc=[], references=[], attachments=[], words=""
        )


def scrub_ticket(ticket: Ticket) -> None:
    """What stays is its team, channel and times. Without the salt, no digest on it can be guessed at."""
    scrub_messages(ticket, ticket.messages.all())
    Ticket.objects.filter(pk=ticket.pk).update(
        external_id=f"erased-{uuid4().hex[:12]}",
        subject="",
        summary="",
        salt="",
        status=Status.CLOSED,
        unanswered=[],
        attention="",
        erased_at=timezone.now(),
    )
    delete_rows(ticket.history.all())


def scrub_customer(customer: Customer) -> None:
    Customer.objects.filter(pk=customer.pk).update(
        external_id="", email="", phone="", name="", words="", erased_at=timezone.now()
    )
    delete_rows(customer.history.all())


def delete_tickets(ticket_pks: list[int]) -> None:
    with past_the_triggers("no_delete", Message):
        delete_rows(Message.objects.filter(ticket__in=ticket_pks))
    delete_rows(Ticket.history.filter(id__in=ticket_pks))
    delete_rows(Ticket.objects.filter(pk__in=ticket_pks))
