"""The one rule for who someone is.

An id is stronger than an email, and an email than a phone. The strongest kind that both sides have decides, but it
never joins two people who each have a stronger one. A value that tells nobody apart, such as `N/A`, decides nothing.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from supportdesk.core.lib import phones
from supportdesk.core.lib.addresses import clean_email, find_email
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.text import one_line
from tickets.models import Address, Customer, Kind, Ticket
from tickets.rules import clean_id

KINDS = tuple(Kind.values)
# What forms and workflows put where they have no value, in lower case and without punctuation.
PLACEHOLDERS = {
    *("", "na", "none", "null", "nil", "nan", "undefined", "false", "empty", "objectobject", "tbd"),
    *("unknown", "anonymous", "guest", "notprovided", "notavailable", "private", "withheld", "restricted"),
}


def key_of(kind: str, value: str) -> str:
    """The same for every spelling of a cleaned address. A placeholder has none."""
    if "".join(filter(str.isalnum, value.lower())) in PLACEHOLDERS:
        return ""
    if kind == Kind.EMAIL:
        return f"email:{value.lower()}"
    if kind == Kind.PHONE:
        return f"phone:{phones.phone_key(value)}"
    return f"id:{value}"


def identifies(kind: str, value: str) -> bool:
    """Whether this address may match a customer. One that may not can still take a reply, as a short code can."""
    return bool(key_of(kind, value)) and (kind != Kind.PHONE or phones.is_real_phone(value))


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
    return next((key_of(kind, value) for kind, value in addresses_in(sender).items()), "")


def may_be_same(kind: str, one: str, other: str) -> bool:
    """Looser than equal keys, since a phone may lack its country. It is never enough to join two customers."""
    if kind == Kind.PHONE:
        return phones.may_be_same_phone(one, other)
    return key_of(kind, one) == key_of(kind, other)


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
        is_guest = external_id.strip() == "0" and bool(email or phone)
        return cls(
            external_id=clean_id(external_id, "customer.id") if external_id and not is_guest else "",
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
    def keys(self) -> dict[str, str]:
        return {kind: key_of(kind, value) for kind, value in self.addresses.items()}

    def require_address(self) -> None:
        if not (self.external_id or self.email or self.phone):
            raise Invalid("customer needs at least one of id, email and phone.")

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
    has_stronger = bool(stronger & set(identity.addresses))
    weak = [each for each in holders if not stronger & set(Identity.of(each).addresses)]
    if len(holders) == 1:
        return holders[0] if weak or not has_stronger else None
    return weak[0] if weak and not has_stronger else None
