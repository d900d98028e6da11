"""What concerns a person. The timeline, search, export, erasure, legal holds and retention all ask here.

- A message belongs to the one customer who has its sender's address, and else to the ticket's customer.
- A draft or reply belongs to the customer to whom it was written, whoever has the ticket now.
- Facts belong to the customer of the ticket where they were learned.
- A session is theirs if it points to them alone, and doubtful if it points to someone else too.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from django.db.models import Q, QuerySet

from approvals.models import ERASED, Draft
from conversations.claims import Attached, Claim, Claims, claims_on, weigh_claims
from conversations.models import KEY_PREFIX, Conversation, Fact, Session
from conversations.queries import mentioning
from conversations.rules import handle_of
from tickets.identity import identifies
from tickets.models import Address, Message, Ticket
from tickets.people import held_addresses, with_whose


class Memory(NamedTuple):
    theirs: list[Session]
    # These hold or may hold someone else's turns too. Only a lead's choice settles that.
    doubtful: list[Session]

    @property
    def pks(self) -> list[int]:
        return [session.pk for session in (*self.theirs, *self.doubtful)]


def all_claims_on(tenant_id: int, names: Collection[str]) -> Claims:
    """A name also means everyone whose drafts were written under it. A key of ours says itself whose it is."""
    claims = claims_on(tenant_id, names)
    drafts = Draft.objects.filter(tenant_id=tenant_id, conversation_key__in=list(names)).exclude(conversation_key="")
    for name, owner_id, customer_id in drafts.values_list("conversation_key", "owner", "ticket__customer").distinct():
        claims[name].add(Claim(owner_id or customer_id))
    keys = [name for name in names if name.startswith(KEY_PREFIX)]
    for name, customer_id in Conversation.objects.filter(key__in=keys).values_list("key", "customer_id"):
        claims[name] = {Claim(customer_id)}
    return claims


@dataclass
class Record:
    """Everything that concerns these customers, for any reader. A page narrows it to what its visitor may see."""

    tenant_id: int
    customer_pks: Collection[int]

    @cached_property
    def addresses(self) -> list[Address]:
        theirs = held_addresses().filter(customer__in=self.customer_pks)
        return [each for each in theirs if identifies(each.kind, each.value)]

    def own_tickets(self) -> QuerySet[Ticket]:
        return Ticket.objects.filter(customer__in=self.customer_pks, erased_at=None)

    @cached_property
    def other_ticket_pks(self) -> list[int]:
        """Other customers' tickets on which they wrote, or were written to."""
        keys = [each.key for each in self.addresses]
        by_sender = Message.objects.filter(tenant_id=self.tenant_id, sender_key__in=keys).exclude(sender_key="")
        found = (
            with_whose(by_sender).filter(whose__in=self.customer_pks),
            Message.objects.filter(owner__in=self.customer_pks, is_erased=False),
            Draft.objects.filter(owner__in=self.customer_pks).exclude(ERASED),
        )
        pks = {pk for rows in found for pk in rows.values_list("ticket_id", flat=True)}
        return sorted(pks - set(self._own_ticket_pks))

    @cached_property
    def _own_ticket_pks(self) -> list[int]:
        return list(self.own_tickets().values_list("pk", flat=True))

    @property
    def ticket_pks(self) -> list[int]:
        """Every ticket that holds something of theirs."""
        return [*self._own_ticket_pks, *self.other_ticket_pks]

    def messages(self) -> QuerySet[Message]:
        messages = Message.objects.filter(ticket__in=self.ticket_pks, is_erased=False)
        return with_whose(messages).filter(whose__in=self.customer_pks)

    def drafts(self) -> QuerySet[Draft]:
        theirs = Q(owner__in=self.customer_pks) | Q(owner=None, ticket__in=self._own_ticket_pks)
        return Draft.objects.filter(theirs).exclude(ERASED)

    def customers_with_messages(self) -> set[int]:
        return set(with_whose(self.messages()).values_list("whose", flat=True))

    def facts(self) -> QuerySet[Fact]:
        return Fact.objects.filter(customer__in=self.customer_pks)

    def our_keys(self) -> set[str]:
        return set(Conversation.objects.filter(customer__in=self.customer_pks).values_list("key", flat=True))

    def draft_keys(self) -> set[str]:
        return set(self.drafts().exclude(conversation_key="").values_list("conversation_key", flat=True))

    def ticket_ids(self) -> set[str]:
        return set(self.own_tickets().values_list("external_id", flat=True))

    def names(self) -> set[str]:
        """All that a session of theirs may be called."""
        return {each.value for each in self.addresses} | self.our_keys() | self.draft_keys() | self.ticket_ids()

    def memory(self, among: QuerySet[Session] | None = None) -> Memory:
        """Weighed afresh, since a session may have been copied before we knew its customer or its ticket."""
        if not self.customer_pks:
            return Memory([], [])
        sessions = Session.objects.filter(tenant_id=self.tenant_id) if among is None else among
        candidates = list(sessions.filter(pk__in=self._candidate_pks).order_by("pk"))
        self.weigh(candidates)
        memory = Memory([], [])
        customers = set(self.customer_pks)
        tickets = set(self.ticket_pks)
        for session in candidates:
            # The agent read the whole thread, so a session on the ticket holds the words of all who are on it.
            is_on_their_ticket = session.ticket_id in tickets and session.attached != Attached.PERSON
            if session.customer_id in customers and customers.issuperset(session.customer_ids):
                memory.theirs.append(session)
            elif is_on_their_ticket or not customers.isdisjoint(session.customer_ids):
                memory.doubtful.append(session)
        return memory

    def weigh(self, sessions: list[Session]) -> None:
        weigh_claims(self.tenant_id, sessions, all_claims_on)

    @cached_property
    def _candidate_pks(self) -> list[int]:
        """Each kind is asked for by itself, so that it uses its own index."""
        names = self.names()
        ways = (
            Q(tenant_id=self.tenant_id, handle__in=set(map(handle_of, names))),
            mentioning(names),
            Q(customer_ids__overlap=list(self.customer_pks)),
            Q(ticket__in=self.ticket_pks),
        )
        first, *others = (Session.objects.filter(way).values_list("pk", flat=True) for way in ways)
        return list(first.union(*others))
