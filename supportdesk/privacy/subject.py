"""The person whom an erasure is about, in a form that outlasts their row."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, field

from django.db.models import Max

from conversations.claims import Attached, Claim, Claims, detach, weigh_claims
from conversations.models import Session
from conversations.rules import keys_of
from supportdesk.core.lib.errors import Invalid, NotFound
from supportdesk.core.lib.text import one_line
from supportdesk.core.lib.vault import decrypt, encrypt
from supportdesk.core.tenants.access import Actor
from supportdesk.desk.records import Record, all_claims_on
from tickets.identity import Identity, addresses_in, is_named_by, surely_means
from tickets.models import Customer, Kind
from tickets.people import customers_known_as, customers_named


def find_customer(actor: Actor, name: str) -> Customer:
    """By id, else by email or phone."""
    name = one_line(name, 300)
    found = list(customers_known_as(actor, name)[:10])
    match [each for each in found if each.external_id == name] or found:
        case []:
            raise NotFound("customer")
        case [customer]:
            return customer
    each_one = "; ".join(", ".join(Identity.of(each).addresses.values()) for each in found)
    raise Invalid(f"Several customers have that ({each_one}). Give an address that only one has, or use their page.")


@dataclass
class Subject:
    """What a customer was known by when their erasure began. It is kept, encrypted, until that is done."""

    tenant_id: int
    customer_id: int
    # Their ids, emails and phones, present and past, except any that another customer has too.
    identifiers: list[str] = field(default_factory=list)
    # Those of them that are ids, and so have no other spelling.
    ids: list[str] = field(default_factory=list)
    our_keys: list[str] = field(default_factory=list)
    # Other keys that their drafts were written under, and their tickets' ids, where those mean only them.
    own_keys: list[str] = field(default_factory=list)
    ticket_ids: list[str] = field(default_factory=list)
    # All of their names that mean someone else too.
    shared_keys: list[str] = field(default_factory=list)
    # The names of sessions that have been erased from our copy.
    sessions: list[str] = field(default_factory=list)
    # Whether all of our copy has been searched for them.
    is_searched: bool = False
    # The last customer that there was. If they write in again, they are a later one.
    newest_customer_id: int | None = None

    @classmethod
    def of(cls, customer: Customer) -> "Subject":
        record = Record(customer.tenant_id, [customer.pk])
        claims = all_claims_on(customer.tenant_id, record.names())
        shared = {name for name in record.names() if {each.customer_id for each in claims[name]} - {customer.pk}}
        holders = customers_named(customer.tenant_id, [each.value for each in record.addresses])
        return cls(
            tenant_id=customer.tenant_id,
            customer_id=customer.pk,
            identifiers=sorted(value for value, pks in holders.items() if set(pks) == {customer.pk}),
            ids=[each.value for each in record.addresses if each.kind == Kind.ID],
            our_keys=sorted(record.our_keys()),
            own_keys=sorted(record.draft_keys() - record.our_keys() - shared),
            ticket_ids=sorted(record.ticket_ids() - shared),
            shared_keys=sorted(shared),
            newest_customer_id=Customer.objects.aggregate(newest=Max("pk"))["newest"],
        )

    @classmethod
    def decrypted(cls, stored: str) -> "Subject":
        return cls(**json.loads(decrypt(stored)))

    def encrypted(self) -> str:
        return encrypt(json.dumps(asdict(self)))

    @property
    def own_names(self) -> set[str]:
        """What only a session of theirs can be called."""
        return {*self.identifiers, *self.our_keys, *self.own_keys, *self.ticket_ids} - set(self.shared_keys)

    def is_named(self, session_name: str) -> bool:
        """By the name alone. A session that we hold may turn out to be someone else's."""
        keys = keys_of(session_name)
        return not any(is_named_by(key, self.shared_keys) for key in keys) and any(map(self.is_called, keys))

    def is_called(self, name: str) -> bool:
        is_key = name in self.our_keys or name in self.own_keys or name in self.ticket_ids
        return is_key or self.has_address(name)

    def has_address(self, name: str) -> bool:
        meant = addresses_in(name).items()
        is_spelled_so = any(surely_means(kind, value, each) for kind, value in meant for each in self.emails_and_phones)
        return name in self.identifiers or is_spelled_so

    @property
    def emails_and_phones(self) -> list[str]:
        return [each for each in self.identifiers if each not in self.ids]

    def is_later(self, customer_pk: int | None) -> bool:
        return bool(customer_pk and self.newest_customer_id and customer_pk > self.newest_customer_id)


class RememberedRecord(Record):
    """The record of a customer whose addresses and tickets are already gone, by the names that they had."""

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject.tenant_id, [subject.customer_id])
        self.subject = subject

    def names(self) -> set[str]:
        return self.subject.own_names | set(self.subject.shared_keys)

    def weigh(self, sessions: list[Session]) -> None:
        """As if nobody had written in since the erasure began."""
        for session in sessions:
            if session.attached not in (Attached.KEY, Attached.PERSON):
                session.customer_ids = [pk for pk in session.customer_ids if not self.subject.is_later(pk)]
                if self.subject.is_later(session.customer_id):
                    detach(session)
        weigh_claims(self.tenant_id, sessions, self._claims_on)

    def _claims_on(self, tenant_id: int, names: Collection[str]) -> Claims:
        claims = all_claims_on(tenant_id, names)
        for name in names:
            claims[name] = {claim for claim in claims[name] if not self.subject.is_later(claim.customer_id)}
            if self.subject.is_called(name) or is_named_by(name, self.subject.shared_keys):
                claims[name].add(Claim(self.subject.customer_id))
            elif is_named_by(name, self.subject.emails_and_phones):
                claims[name].add(Claim(self.subject.customer_id, is_sure=False))
        return claims
