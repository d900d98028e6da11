"""Everything that we hold on one customer."""

import json
from dataclasses import asdict, dataclass, field

from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from approvals.delivery.models import IN_FLIGHT, UNSENT, Delivery
from approvals.models import Draft
from conversations.models import Conversation, Fact, Session
from conversations.queries import customers_named
from conversations.rules import key_of, keys_of, names_person
from supportdesk.core.lib.addresses import find_email
from supportdesk.core.lib.db import in_batches
from supportdesk.core.lib.errors import Invalid, NotFound
from supportdesk.core.lib.text import one_line
from supportdesk.core.lib.vault import decrypt, encrypt
from supportdesk.core.tenants.access import Actor
from tickets.models import Customer, Message, Ticket
from tickets.queries import customers_known_as
from tickets.rules import IDENTIFIERS

COUNTED = {
    "tickets": _("Tickets"),
    "messages": _("Messages and notes"),
    "drafts": _("Draft versions"),
    "unsent": _("Unsent replies, cancelled first"),
    "in_flight": _("Replies already on their way, which can't be recalled"),
    "elsewhere": _("Their messages and drafts on other customers' tickets"),
    "held": _("Not erased: the same, where a legal hold on that customer keeps them"),
    "facts": _("Facts"),
    "sessions": _("Sessions of the agent's memory"),
    "turns": _("Turns in them"),
}


def find_customer(actor: Actor, name: str) -> Customer:
    """By id, else by email or phone."""
    name = one_line(name, 300)
    found = list(customers_known_as(actor, find_email(name) or name)[:10])
    match [each for each in found if each.external_id == name] or found:
        case []:
            raise NotFound("customer")
        case [customer]:
            return customer
    ids = ", ".join(each.external_id or each.email or each.phone for each in found)
    raise Invalid(f"Several customers have that: {ids}. Name one.")


@dataclass
class Subject:
    """What a customer is known by. It can be kept, encrypted, after their row is blanked."""

    tenant_id: int
    customer_id: int
    # Their ids, emails and phones, present and past, except any that another customer has too.
    identifiers: list[str]
    our_keys: list[str]
    # Keys that their drafts were written under, where those are only theirs, and where they are not.
    own_keys: list[str]
    shared_keys: list[str]
    # The names of sessions that have been erased from our copy.
    sessions: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, customer: Customer) -> "Subject":
        ever = {value for row in customer.history.values_list(*IDENTIFIERS) for value in row}
        ever = (ever | {getattr(customer, field) for field in IDENTIFIERS}) - {""}
        holders = customers_named(customer.tenant_id, ever)
        ours = set(Conversation.objects.filter(customer=customer).values_list("key", flat=True))
        drafts = Draft.objects.filter(tenant_id=customer.tenant_id).exclude(conversation_key="")
        used = set(drafts.filter(ticket__customer=customer).values_list("conversation_key", flat=True))
        others = drafts.filter(conversation_key__in=used | ours | ever).exclude(ticket__customer=customer)
        shared = set(others.exclude(conversation_key__in=ours).values_list("conversation_key", flat=True))
        shared |= set(Conversation.objects.filter(key__in=used - ours).values_list("key", flat=True))
        shared |= {
            key for key, named in customers_named(customer.tenant_id, used - ours).items() if set(named) - {customer.pk}
        }
        identifiers = [each for each in ever if set(holders[each]) <= {customer.pk}]
        return cls(customer.tenant_id, customer.pk, *map(sorted, (identifiers, ours, used - ours - shared, shared)))

    @classmethod
    def decrypted(cls, stored: str) -> "Subject":
        return cls(**json.loads(decrypt(stored)))

    def encrypted(self) -> str:
        return encrypt(json.dumps(asdict(self)))

    def is_named(self, session_name: str) -> bool:
        """By the name alone. A session that we hold may turn out to be someone else's."""
        keys = keys_of(session_name)
        is_key = not {*self.our_keys, *self.own_keys}.isdisjoint(keys)
        return is_key or any(names_person(key, self.identifiers) for key in keys)

    def tickets(self) -> QuerySet[Ticket]:
        return Ticket.objects.filter(customer_id=self.customer_id, erased_at=None)

    def messages_elsewhere(self) -> QuerySet[Message]:
        """What they wrote on someone else's ticket."""
        if not (senders := [Q(sender__iexact=each) | Q(sender__icontains=f"<{each}>") for each in self.identifiers]):
            return Message.objects.none()
        messages = Message.objects.filter(tenant_id=self.tenant_id, author__in=["customer", "auto"]).exclude(sender="")
        return messages.filter(Q(*senders, _connector=Q.OR)).exclude(ticket__customer_id=self.customer_id)

    def drafts_elsewhere(self) -> QuerySet[Draft]:
        """What was addressed to them on a ticket that has since passed to someone else."""
        once_theirs = Ticket.history.filter(customer_id=self.customer_id).values("id")
        drafts = Draft.objects.filter(ticket__in=once_theirs, recipient__in=self.identifiers)
        return drafts.exclude(ticket__customer_id=self.customer_id)

    def memory(self, among: QuerySet[Session] | None = None) -> tuple[QuerySet[Session], QuerySet[Session]]:
        """The sessions that are theirs alone, and those that are or may be someone else's too."""
        sessions = Session.objects.filter(tenant_id=self.tenant_id) if among is None else among
        loose: QuerySet = sessions.filter(attached="").values_list("pk", "name", named=True)
        named = [each.pk for batch in in_batches(loose, 5000) for each in batch if self.is_named(each.name)]
        under_shared = sessions.filter(key__in=map(key_of, self.shared_keys)).values_list("pk", "name")
        shared = [pk for pk, name in under_shared if set(keys_of(name)) & set(self.shared_keys)]
        surely = Q(customer_id=self.customer_id) | Q(key__in=self.our_keys + self.own_keys) | Q(pk__in=named)
        theirs = sessions.filter(surely, customer_ids__contained_by=[self.customer_id]).exclude(pk__in=shared)
        perhaps = surely | Q(customer_ids__contains=[self.customer_id]) | Q(pk__in=shared)
        return theirs, sessions.filter(perhaps).exclude(pk__in=theirs.values("pk"))

    def counts(self) -> dict[str, int]:
        tickets = self.tickets()
        deliveries = Delivery.objects.filter(ticket__in=tickets)
        elsewhere = [
            held
            for rows in (self.messages_elsewhere(), self.drafts_elsewhere())
            for held in rows.values_list("ticket__customer__legal_hold", flat=True)
        ]
        return {
            "tickets": tickets.count(),
            "messages": Message.objects.filter(ticket__in=tickets).count(),
            "drafts": Draft.objects.filter(ticket__in=tickets).count(),
            "unsent": deliveries.filter(state__in=UNSENT).count(),
            "in_flight": deliveries.filter(state__in=IN_FLIGHT).count(),
            "elsewhere": elsewhere.count(False),
            "held": elsewhere.count(True),
            "facts": Fact.objects.filter(customer_id=self.customer_id).count(),
        }
