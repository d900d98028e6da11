"""Whose a session is, by all that points to someone: our key, its id, and what its prompts mention.

A session's row remembers the answer. Evidence that has since been purged still counts, and new evidence is added to it.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from conversations.models import KEY_PREFIX, Conversation, Session
from conversations.rules import keys_of
from tickets.models import Customer, Message, Ticket
from tickets.people import customers_named

Attached = Session.Attached
ATTACHMENT = ("ticket_id", "customer_id", "attached", "customer_ids")


class Claim(NamedTuple):
    """A name means this customer: as the id of this ticket, or else as an address or key of theirs."""

    customer_id: int
    ticket_id: int | None = None
    # An unsure claim makes a session doubtful, and never attaches it.
    is_sure: bool = True


Claims = dict[str, set[Claim]]
FindClaims = Callable[[int, Collection[str]], Claims]


def claims_on(tenant_id: int, names: Collection[str]) -> Claims:
    """A ticket's id means its customer, and any earlier one who was told something on it."""
    claims: Claims = defaultdict(set)
    if not names:
        return claims
    for name, customers in customers_named(tenant_id, names).items():
        claims[name].update(Claim(pk, is_sure=is_sure) for pk, is_sure in customers.items())
    tickets = Ticket.objects.filter(tenant_id=tenant_id, external_id__in=list(names))
    for name, pk, customer_id in tickets.values_list("external_id", "pk", "customer_id"):
        claims[name].add(Claim(customer_id, pk))
    told = Message.objects.filter(ticket__in=tickets, owner__isnull=False, author="agent")
    for name, pk, customer_id in told.values_list("ticket__external_id", "ticket_id", "owner_id"):
        claims[name].add(Claim(customer_id, pk))
    return claims


def weigh_claims(tenant_id: int, sessions: Sequence[Session], find_claims: FindClaims = claims_on) -> list[Session]:
    """Bring each session's ATTACHMENT up to date, without saving it. Returns those that changed."""
    before = [_attachment(session) for session in sessions]
    _follow_merges(sessions)
    _attach_by_key(tenant_id, sessions)
    by_name = [session for session in sessions if session.attached not in (Attached.KEY, Attached.PERSON)]
    names = {key for session in by_name for key in keys_of(session.name)}
    claims = find_claims(tenant_id, names.union(*(session.mentions for session in sessions)))
    for session in by_name:
        _attach_by_name(session, claims)
    for session in sessions:
        meant = {*session.customer_ids, *_mentioned(session, claims), session.customer_id}
        session.customer_ids = sorted(pk for pk in meant if pk and pk not in session.ruled_out)
    return [session for session, old in zip(sessions, before, strict=True) if _attachment(session) != old]


def _attachment(session: Session) -> list[object]:
    return [getattr(session, field) for field in ATTACHMENT]


def _follow_merges(sessions: Sequence[Session]) -> None:
    meant = {pk for session in sessions for pk in session.customer_ids}
    survivors = dict(Customer.objects.filter(pk__in=meant, merged_into__isnull=False).values_list("pk", "merged_into"))
    for session in sessions:
        session.customer_id = session.customer_id and survivors.get(session.customer_id, session.customer_id)
        session.customer_ids = [survivors.get(pk, pk) for pk in session.customer_ids]
        if session.customer_id in session.ruled_out:
            session.ruled_out = [pk for pk in session.ruled_out if pk != session.customer_id]


def _attach_by_key(tenant_id: int, sessions: Sequence[Session]) -> None:
    loose = [session for session in sessions if not session.attached and session.key.startswith(KEY_PREFIX)]
    ours = Conversation.objects.filter(tenant_id=tenant_id, key__in=[each.key for each in loose], is_link=False)
    by_key = {conversation.key: conversation for conversation in ours}
    for session in loose:
        if session.key in by_key:
            session.ticket_id = by_key[session.key].ticket_id
            session.customer_id = by_key[session.key].customer_id
            session.attached = Attached.KEY


def _attach_by_name(session: Session, claims: Claims) -> None:
    """The longest reading of its id that means anyone counts. If that means several people, it is left to a lead."""
    named = next((claims[key] for key in keys_of(session.name) if claims[key]), None)
    if not named:
        return
    customers = {claim.customer_id for claim in named}
    session.customer_ids = [*session.customer_ids, *customers]
    if len(customers) > 1 or not any(claim.is_sure for claim in named):
        detach(session)
        return
    [session.customer_id] = customers
    session.ticket_id = next((claim.ticket_id for claim in named if claim.ticket_id), None)
    session.attached = Attached.TICKET if session.ticket_id else Attached.IDENTITY


def _mentioned(session: Session, claims: Claims) -> set[int]:
    """Those whom its prompts name. A mention that fits the session's own customer or ticket names nobody else."""
    mentioned: set[int] = set()
    for mention in session.mentions:
        by_ticket = {claim for claim in claims[mention] if claim.ticket_id}
        # Under our own key, a customer who gives a friend's address proves nothing.
        by_email = claims[mention] if "@" in mention and session.attached != Attached.KEY else set()
        named = by_ticket or by_email
        is_its_own_ticket = any(claim.ticket_id == session.ticket_id for claim in by_ticket)
        customers = {claim.customer_id for claim in named}
        if not is_its_own_ticket and session.customer_id not in customers:
            mentioned |= customers
    return mentioned


def detach(session: Session) -> None:
    session.ticket_id = None
    session.customer_id = None
    session.attached = ""
