"""Forgetting what tickets, messages and customers say, and keeping it from coming back."""

import re
from datetime import datetime, timedelta
from uuid import uuid4

from django.db.models import Q, QuerySet
from django.utils import timezone

from supportdesk.core.lib.db import delete_rows, past_the_triggers
from supportdesk.core.lib.personal import emptied
from supportdesk.core.lib.vault import keyed_ever
from tickets.models import Address, Customer, File, Message, Standing, Status, Ticket, Tombstone
from tickets.people import held_addresses
from tickets.rules import words_of

# With no id, the same words long afterwards are more likely a new message than a retry.
SAME_WORDS_FOR = timedelta(days=7)
# What we call a whole mail that has no Message-ID.
_ID_OF_A_MAIL = re.compile(r"mail-[0-9a-f]{24}")


def ticket_marks(tenant_id: int, ticket_id: str, *about: str) -> list[str]:
    return keyed_ever("tombstone", repr((tenant_id, ticket_id, *about)))


def message_marks(tenant_id: int, ticket_id: str, *, external_id: str, email_message_id: str, body: str) -> list[str]:
    """A Message-ID is known on any ticket, because mail without a ticketId is given one."""
    scope = "" if _ID_OF_A_MAIL.fullmatch(external_id) else ticket_id
    by_id = ticket_marks(tenant_id, scope, "id", external_id) if external_id else []
    by_mail = ticket_marks(tenant_id, "", "mail", email_message_id, body) if email_message_id else []
    return by_id + by_mail or ticket_marks(tenant_id, ticket_id, "body", body)


def mail_marks(tenant_id: int, mail_id: str, sent_at: datetime | None = None) -> list[str]:
    """With its date, for another copy of a mail. Without, for a report or an out-of-office that is about it."""
    return ticket_marks(tenant_id, "", "mail id", mail_id, str(sent_at and sent_at.timestamp()))


def _leave_tombstones(ticket: Ticket, messages: QuerySet[Message]) -> None:
    own = ticket_marks(ticket.tenant_id, ticket.external_id)[0]
    stones = [Tombstone(tenant_id=ticket.tenant_id, mark=own, revision=ticket.revision)]
    for said in messages.filter(is_erased=False).values("external_id", "email_message_id", "body").iterator():
        until = None if said["external_id"] or said["email_message_id"] else timezone.now() + SAME_WORDS_FOR
        marks = message_marks(ticket.tenant_id, ticket.external_id, **said)
        stones += [Tombstone(tenant_id=ticket.tenant_id, mark=mark, until=until) for mark in marks]
    for message in messages.exclude(email_message_id="").only("email_message_id", "sent_at", "delivery_id"):
        names = [(message.email_message_id, message.sent_at), (message.email_message_id, None)]
        names += [(str(message.delivery_id), None)] if message.delivery_id else []
        stones += [Tombstone(tenant_id=ticket.tenant_id, mark=mail_marks(ticket.tenant_id, *each)[0]) for each in names]
    Tombstone.objects.bulk_create(stones)


def scrub_messages(ticket: Ticket, messages: QuerySet[Message]) -> None:
    _leave_tombstones(ticket, messages)
    with past_the_triggers("no_update", Message):
        messages.update(**emptied(Message), is_erased=True)


def give_up_id(ticket: Ticket) -> None:
    """Free the id of a locked ticket that is being erased, so that a new message under it starts a new ticket."""
    _leave_tombstones(ticket, ticket.messages.all())
    Ticket.objects.filter(pk=ticket.pk).update(external_id=f"erased-{uuid4().hex[:12]}")


def scrub_ticket(ticket: Ticket) -> None:
    """What stays is its team, channel and times, and any message that is still there because it is someone else's."""
    give_up_id(ticket)
    Ticket.objects.filter(pk=ticket.pk).update(
        **emptied(Ticket),
        status=Status.CLOSED,
        unanswered=[],
        attention="",
        is_spam=False,
        snoozed_until=None,
        duplicate_of=None,
        duplicate_ids=[],
        erased_at=timezone.now(),
    )
    delete_rows(ticket.history.all())
    with past_the_triggers("no_update", Message):
        # The first of them may be indexed with the words of the subject.
        for message in ticket.messages.filter(is_erased=False, delivery_id=None):
            Message.objects.filter(pk=message.pk).update(words=words_of(message))


def scrub_customer(customer: Customer) -> None:
    """With the records that were merged into theirs, and their addresses where another record had them by mistake."""
    keys = held_addresses().filter(customer=customer).values("key")
    for mistake in Address.objects.filter(tenant_id=customer.tenant_id, key__in=keys, standing=Standing.DISOWNED):
        had_it = Customer.history.filter(id=mistake.customer_id, **{f"{mistake.kind}__iexact": mistake.value})
        had_it.update(**{mistake.kind: ""})
        mistake.delete()
    delete_rows(customer.addresses.all())
    records = Customer.objects.filter(Q(pk=customer.pk) | Q(merged_into=customer))
    record_pks = list(records.values_list("pk", flat=True))
    delete_rows(Customer.history.filter(id__in=record_pks))
    Ticket.history.filter(customer_id__in=record_pks).update(context={})  # Of tickets that have passed to someone else.
    records.update(**emptied(Customer), maybe_joined=False, is_blocked=False, erased_at=timezone.now())


def delete_customers(pks: list[int]) -> int:
    merged = list(Customer.objects.filter(merged_into__in=pks).values_list("pk", flat=True))
    delete_rows(Address.objects.filter(customer__in=pks))
    delete_rows(Customer.history.filter(id__in=[*pks, *merged]))
    delete_rows(Customer.objects.filter(pk__in=merged))
    return delete_rows(Customer.objects.filter(pk__in=pks))


def delete_tickets(ticket_pks: list[int]) -> None:
    with past_the_triggers("no_delete", Message, File):
        delete_rows(File.objects.filter(ticket__in=ticket_pks))
        delete_rows(Message.objects.filter(ticket__in=ticket_pks))
    Ticket.objects.filter(duplicate_of__in=ticket_pks).update(duplicate_of=None)
    delete_rows(Ticket.history.filter(id__in=ticket_pks))
    delete_rows(Ticket.objects.filter(pk__in=ticket_pks))
