"""Whose a call to intake is, and what kind of message it brings, where the caller may have been misled."""

from dataclasses import replace

from supportdesk.core.lib import bounces
from supportdesk.core.lib.addresses import find_email
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.tenants.models import Tenant
from supportdesk.desk.incoming import Incoming
from tickets.identity import Identity
from tickets.models import Author

UNKNOWN_SENDER = "Unknown sender"


def with_report(incoming: Incoming) -> Incoming:
    """A mail system's report is recognised even if it is posted as a customer's message."""
    message = incoming.message
    if not message or incoming.is_whole_mail or message.author == Author.NOTE:
        return incoming
    sender = message.sender or incoming.customer.email
    is_report = bounces.is_report(sender=sender, subject=incoming.subject, text=message.body)
    if not (is_report or bounces.has_status_of_our_mail(incoming.subject, message.body)):
        return incoming
    report = bounces.read_report(
        subject=incoming.subject, notice=message.body, answers="".join(message.references[-1:])
    )
    return replace(incoming, message=replace(message, author=Author.AUTO, report=report))


def without_own_address(incoming: Incoming, tenant: Tenant) -> Incoming:
    """A group or a contact form sends every customer's mail from one address, which may be ours."""
    customer = incoming.customer
    if not customer.email or not tenant.is_own_address(customer.email):
        return incoming
    message = incoming.message
    others = Identity(external_id=customer.external_id, phone=customer.phone, name=customer.name)
    if others.addresses or not message:
        return replace(incoming, customer=others)
    named = [each for each in (message.reply_to, message.sender) if find_email(each)]
    writer = next((each for each in named if not tenant.is_own_address(find_email(each))), "")
    message = replace(message, sender=writer)
    return replace(incoming, customer=Identity(name=UNKNOWN_SENDER), message=message, has_no_customer=True)


def first_customer(incoming: Incoming, ticket_id: str) -> Identity:
    """Whose a new ticket is. A mail from nobody whom we can name gets a customer of its own, for a person to settle."""
    identity = incoming.customer
    message = incoming.message
    is_mail = incoming.is_whole_mail or incoming.has_no_customer
    if identity.addresses or not message:
        return identity
    if message.sender and not incoming.is_whole_mail and (is_mail or not incoming.ticket_id):
        return Identity.clean(email=message.sender, name="" if is_mail else identity.name)
    if is_mail:
        return Identity(external_id=f"mail-{fingerprint(ticket_id)[:12]}", name=identity.name or UNKNOWN_SENDER)
    return identity
