"""The one rule for who someone is.

An id is stronger than an email, and an email than a phone. The strongest kind that both sides have decides, but it
never joins two people who each have a stronger one. A value that tells nobody apart, such as `N/A`, decides nothing.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from supportdesk.core.lib import phones
from supportdesk.core.lib.addresses import clean_email, find_email
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.text import one_line
from supportdesk.core.lib.words import fold
from tickets.models import Address, Customer, Kind, Ticket
from tickets.rules import clean_id

KINDS = tuple(Kind.values)
# What forms and workflows put where they have no value, in lower case and without punctuation.
PLACEHOLDERS = {
    *("", "na", "none", "null", "nil", "nan", "undefined", "false", "empty", "objectobject", "tbd"),
    *("unknown", "anonymous", "guest", "notprovided", "notavailable", "private", "withheld", "restricted"),
}
NOBODYS_MAILBOXES = {"noreply", "donotreply", "noemail", "nomail", "none", "null", "unknown", "anonymous"}


def is_placeholder(value: str) -> bool:
    return _plain(value) in PLACEHOLDERS or value == "-1" or "{{" in value


def _plain(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def key_of(kind: str, value: str) -> str:
    """The same for every spelling of a cleaned address. A placeholder has none."""
    if is_placeholder(value):
        return ""
    if kind == Kind.EMAIL:
        return f"email:{value.lower()}"
    if kind == Kind.PHONE:
        return f"phone:{phones.phone_key(value)}"
    return f"id:{value}"


def identifies(kind: str, value: str) -> bool:
    """Whether this address may match a customer. One that may not can still take a reply, as a short code can."""
    if is_placeholder(value):
        return False
    if kind == Kind.EMAIL:
        return _plain(value.rpartition("@")[0]) not in NOBODYS_MAILBOXES
    return kind == Kind.ID or phones.is_real_phone(value)


def stronger_than(kind: str) -> tuple[str, ...]:
    return KINDS[: KINDS.index(kind)]


def addresses_in(name: str) -> dict[str, str]:
    """What a bare name may be, by kind: a session's id, a message's sender, or something that a person typed."""
    phone = phones.phone_in(name)
    email = "" if phone else find_email(name.strip().removeprefix("email:"))
    readings = {Kind.EMAIL.value: email, Kind.PHONE.value: phone, Kind.ID.value: name}
    return {kind: value for kind, value in readings.items() if key_of(kind, value)}


def sender_key_of(sender: str) -> str:
    """By the likeliest reading of a message's `from`."""
    kind, value = next(iter(addresses_in(sender).items()), (Kind.ID, ""))
    return key_of(kind, value) if identifies(kind, value) else ""


def may_be_same(kind: str, one: str, other: str) -> bool:
    """Looser than equal keys, since a phone may lack its country. It is never enough to join two customers."""
    if kind == Kind.PHONE:
        return phones.may_be_same_phone(one, other)
    return key_of(kind, one) == key_of(kind, other)


def surely_means(kind: str, meant: str, address: str) -> bool:
    """A name may leave out the country that a phone has. If it adds a country to one that has none, that is a guess."""
    adds_a_country = kind == Kind.PHONE and len(phones.phone_key(meant)) > len(phones.phone_key(address))
    return may_be_same(kind, meant, address) and not adds_a_country


def is_named_by(name: str, values: Collection[str]) -> bool:
    """Whether a name is one of these ids, emails and phones, in any usual spelling."""
    return any(may_be_same(kind, meant, value) for kind, meant in addresses_in(name).items() for value in values)


@dataclass(frozen=True)
class Identity:
    """What a caller says of a customer."""

    external_id: str = ""
    email: str = ""
    phone: str = ""
    name: str = ""

    @classmethod
    def clean(cls, *, external_id: str = "", email: str = "", phone: str = "", name: str = "") -> "Identity":
        # A shop such as WooCommerce gives every guest the id 0.
        if (email or phone) and (external_id.strip() == "0" or is_placeholder(external_id)):
            external_id = ""
        if (external_id or phone) and is_placeholder(email):
            email = ""
        return cls(
            external_id=external_id and clean_id(external_id, "customer.id"),
            email=email and clean_email(email, "customer.email"),
            phone=phone and phones.clean_phone(phone),
            name=one_line(name or email.rpartition("<")[0].strip().strip('"'), 200),
        )

    @classmethod
    def of(cls, customer: Customer) -> "Identity":
        """Their main addresses."""
        return cls(customer.external_id, customer.email, customer.phone, customer.name)

    @classmethod
    def given_on(cls, ticket: Ticket) -> "Identity":
        return cls(ticket.from_external_id, ticket.from_email, ticket.from_phone, ticket.from_name)

    def put_on(self, ticket: Ticket) -> None:
        ticket.from_external_id = self.external_id
        ticket.from_email = self.email
        ticket.from_phone = self.phone
        ticket.from_name = self.name

    @property
    def addresses(self) -> dict[str, str]:
        """By kind, strongest first, and without placeholders."""
        given = {kind: getattr(self, kind) for kind in KINDS}
        return {kind: value for kind, value in given.items() if key_of(kind, value)}

    @property
    def identifying(self) -> dict[str, str]:
        return {kind: value for kind, value in self.addresses.items() if identifies(kind, value)}

    @property
    def keys(self) -> dict[str, str]:
        return {kind: key_of(kind, value) for kind, value in self.addresses.items()}

    def require_address(self) -> None:
        if not (self.external_id or self.email or self.phone):
            raise Invalid("customer needs at least one of id, email and phone.", field="customer")

    def without(self, keys: Collection[str]) -> "Identity":
        return replace(self, **{kind: "" for kind, key in self.keys.items() if key in keys})

    def filled_from(self, other: "Identity") -> "Identity":
        """With the other's addresses and name where this has none."""
        missing = {kind: value for kind, value in other.addresses.items() if kind not in self.addresses}
        return replace(self, name=self.name or other.name, **missing)

    def is_among(self, known: Iterable[Address]) -> bool:
        """Whether this is the person who has these addresses, where a ticket's id already suggests that it is."""
        values: dict[str, list[str]] = {}
        for address in known:
            values.setdefault(address.kind, []).append(address.value)
        for kind, value in self.addresses.items():
            if kind in values:
                each_has_a_stronger = all(set(side) & set(stronger_than(kind)) for side in (self.addresses, values))
                return not each_has_a_stronger and any(may_be_same(kind, value, each) for each in values[kind])
        return not (self.addresses and values)


def choose_holder(identity: Identity, kind: str, holders: list[Customer]) -> Customer | None:
    """Which of the customers who have the identity's address of this kind it is, if that is sure.

    Whoever gives nothing stronger than a shared address, such as a switchboard's, gets a record with nothing stronger.
    """
    stronger = set(stronger_than(kind))
    has_stronger = bool(stronger & set(identity.identifying))
    weak = [each for each in holders if not stronger & set(Identity.of(each).identifying)]
    if len(holders) == 1:
        return holders[0] if weak or not has_stronger else None
    return weak[0] if weak and not has_stronger else None


def seem_two_people(one: Identity, other: Identity) -> bool:
    """Only a phone ties them, and their names have no word in common."""
    common = set(one.identifying) & set(other.identifying)
    names = [set(re.findall(r"\w+", fold(each.name))) for each in (one, other)]
    return common == {Kind.PHONE} and all(names) and names[0].isdisjoint(names[1])
