"""Emptying what an erased customer has on tickets, their own and others'. Each ticket has a transaction of its own."""

from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet

from approvals.actions.asking import ask_for_draft
from approvals.actions.revisions import close, raise_revision
from approvals.erasure import scrub_address, scrub_drafts
from approvals.models import ERASED, Draft
from approvals.queries import live_draft
from conversations.erasure import forget_facts_and_keys
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.addresses import find_email
from supportdesk.core.lib.db import past_the_triggers
from supportdesk.core.tenants.access import Actor, save
from supportdesk.desk.erasure import forget_answers, forget_calls, forget_copies, forget_unlisted_files
from supportdesk.desk.records import Record
from supportdesk.privacy.subject import Subject
from tickets.erasure import scrub_messages, scrub_ticket
from tickets.models import Message, Ticket
from tickets.people import with_whose
from tickets.queries import lock_main_of, lockable


def forget_tickets(actor: Actor, subject: Subject) -> int:
    """Returns how many of their entries a legal hold on another customer keeps, for now."""
    record = Record(subject.tenant_id, [subject.customer_id])
    once_theirs = Ticket.history.filter(customer_id=subject.customer_id).values_list("id", flat=True)
    forget_answers(set(once_theirs))
    held = sum(_erase_their_part(actor, subject, pk) for pk in record.other_ticket_pks)
    for pk in list(record.own_tickets().values_list("pk", flat=True)):
        _erase_ticket(actor, record.own_tickets().filter(pk=pk))
    forget_facts_and_keys(subject.customer_id)
    return held + _forget_copied_in(actor, subject)


@transaction.atomic
def _erase_ticket(actor: Actor, one_ticket: QuerySet[Ticket]) -> None:
    """What other customers wrote on it, or were told on it, stays theirs."""
    ticket = lockable(one_ticket).first()
    if not ticket:
        return
    close(actor, ticket, "erasure", quietly=True)
    of_others = dict(with_whose(ticket.messages.all()).exclude(whose=ticket.customer_id).values_list("pk", "whose"))
    for pk, customer_pk in of_others.items():
        Message.objects.filter(pk=pk).update(owner=customer_pk)
    scrub_drafts(ticket.drafts.filter(owner=None) | ticket.drafts.filter(owner=ticket.customer_id))
    scrub_messages(ticket, ticket.messages.exclude(pk__in=list(of_others)))
    forget_copies([ticket.pk])
    forget_calls([ticket.pk])
    forget_unlisted_files(ticket)
    scrub_ticket(ticket)
    _destroy_unused_salt(ticket)
    audit.record(Event.ERASED, actor=actor, target=ticket)


@transaction.atomic
def _erase_their_part(actor: Actor, subject: Subject, ticket_pk: int) -> int:
    """The rest of another customer's ticket stays. A hold on that customer covers all of it, and then this counts."""
    ticket = lockable(Ticket.objects.filter(pk=ticket_pk)).first()
    if not ticket:
        return 0
    drafts = list(ticket.drafts.filter(owner=subject.customer_id).exclude(ERASED))
    messages = list(ticket.messages.filter(owner=subject.customer_id, is_erased=False))
    if ticket.customer.legal_hold:
        return len(drafts) + len(messages)
    forget_copies([ticket.pk])
    _stop_waiting_for(actor, ticket, [message.pk for message in messages])
    if ticket.duplicate_of_id:
        main = lock_main_of(ticket)
        forget_copies([main.pk])
        _stop_waiting_for(actor, main, [message.pk for message in messages])
        ask_for_draft(main, "ticket_changed")
    for row in (*drafts, *messages):
        audit.record(Event.ERASED, actor=actor, target=row)
    scrub_messages(ticket, ticket.messages.filter(pk__in=[message.pk for message in messages]))
    scrub_drafts(Draft.objects.filter(pk__in=[draft.pk for draft in drafts]))
    forget_unlisted_files(ticket)
    Ticket.objects.filter(pk=ticket.pk).update(follows_erasure=True)
    if ticket.erased_at:
        _destroy_unused_salt(ticket)
    ask_for_draft(ticket, "ticket_changed")
    return 0


def _stop_waiting_for(actor: Actor, ticket: Ticket, message_pks: list[int]) -> None:
    """An erased message needs no answer, and a draft that answers it must not go out."""
    if set(ticket.unanswered) & set(message_pks):
        ticket.unanswered = [pk for pk in ticket.unanswered if pk not in message_pks]
        raise_revision(actor, ticket, "erasure")
        save(ticket, by=actor)


def _destroy_unused_salt(ticket: Ticket) -> None:
    """Without the salt, no digest can be guessed at. While a text is left, it is needed to prove that text."""
    if not ticket.messages.filter(is_erased=False).exists() and not ticket.drafts.exclude(ERASED).exists():
        Ticket.objects.filter(pk=ticket.pk).update(salt="")


def _forget_copied_in(actor: Actor, subject: Subject) -> int:
    """Take their addresses out of every Cc, and out of others' replies. Returns how many a legal hold keeps."""
    held = 0
    for email in {find_email(each).lower() for each in subject.identifiers} - {""}:
        copied = Message.objects.filter(tenant_id=subject.tenant_id, cc__icontains=email).exclude(cc=[])
        for pk, ticket_pk in copied.values_list("pk", "ticket_id"):
            held += _take_out_of_cc(email, pk, ticket_pk)
        to_others = Draft.objects.filter(~Q(cc=[]) | ~Q(usual_recipient=""), tenant_id=subject.tenant_id)
        names_them = Q(cc__icontains=email) | (Q(recipient__iexact=email) & ~Q(usual_recipient=""))
        for draft_pk, ticket_pk in to_others.filter(names_them).values_list("pk", "ticket_id"):
            held += _take_out_of_reply(actor, email, draft_pk, ticket_pk)
    return held


@transaction.atomic
def _take_out_of_cc(email: str, message_pk: int, ticket_pk: int) -> int:
    ticket = lockable(Ticket.objects.filter(pk=ticket_pk)).first()
    message = Message.objects.filter(pk=message_pk).first()
    others = [each for each in message.cc if find_email(each).lower() != email] if message else []
    if not ticket or not message or others == message.cc:
        return 0
    if ticket.customer.legal_hold:
        return 1
    with past_the_triggers("no_update", Message):
        Message.objects.filter(pk=message_pk).update(cc=others)
    forget_answers([ticket_pk])
    return 0


@transaction.atomic
def _take_out_of_reply(actor: Actor, email: str, draft_pk: UUID, ticket_pk: int) -> int:
    """A reply that hasn't gone out is stopped first."""
    ticket = lockable(Ticket.objects.filter(pk=ticket_pk)).first()
    draft = Draft.objects.filter(pk=draft_pk).first()
    if not ticket or not draft or email not in map(str.lower, [draft.recipient, *draft.cc]):
        return 0
    if ticket.customer.legal_hold:
        return 1
    if live_draft(ticket) == draft:
        raise_revision(actor, ticket, "erasure")
        save(ticket, by=actor)
        ask_for_draft(ticket, "ticket_changed")
    scrub_address(actor, draft, email, ticket.salt)
    return 0
