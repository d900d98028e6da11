"""Decisions about tickets and customers that need no database."""

from dataclasses import dataclass

from supportdesk.core.lib.addresses import clean_email, clean_phone
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.text import one_line
from supportdesk.core.lib.vault import fingerprint
from tickets.models import Customer, Message

MAX_ID = 200
MAX_SUBJECT = 1000
MAX_SUMMARY = 10_000
MAX_MESSAGE = 100_000
MAX_THREAD = 10_000
IDENTIFIERS = ("external_id", "email", "phone")
_MISSING_IN_N8N = ("undefined", "null", "[undefined]", "[object Object]")
# The paths below a ticket's own in the API.
_RESERVED_ENDINGS = ("/", "/conversation", "/conversation/reset", "/conversations", "/facts")


def clean_id(text: str, field: str) -> str:
    text = text.strip()
    if not text or len(text) > MAX_ID or not text.isprintable():
        raise Invalid(f"{field} must be 1 to {MAX_ID} printable characters.")
    if text in _MISSING_IN_N8N:
        raise Invalid(f"{field} is “{text}”, which is what n8n writes when an expression finds no id. Check it.")
    return text


def clean_ticket_id(text: str) -> str:
    ticket_id = clean_id(text, "ticketId")
    if ticket_id.endswith(_RESERVED_ENDINGS) or {".", ".."} & set(ticket_id.split("/")):
        endings = ", ".join(_RESERVED_ENDINGS)
        raise Invalid(f"ticketId would be ambiguous in a path. It can't end in {endings}, or have . or .. as a part.")
    return ticket_id


@dataclass(frozen=True)
class Identity:
    """What a caller says of a customer."""

    external_id: str = ""
    email: str = ""
    phone: str = ""
    name: str = ""

    @classmethod
    def clean(cls, *, external_id: str = "", email: str = "", phone: str = "", name: str = "") -> "Identity":
        return cls(
            external_id=external_id and clean_id(external_id, "customer.id"),
            email=email and clean_email(email, "customer.email"),
            phone=phone and clean_phone(phone),
            name=one_line(name or email.rpartition("<")[0].strip().strip('"'), 200),
        )

    @property
    def identifiers(self) -> dict[str, str]:
        """Strongest first."""
        return {field: getattr(self, field) for field in IDENTIFIERS if getattr(self, field)}

    def require_identifier(self) -> None:
        if not self.identifiers:
            raise Invalid("customer needs at least one of id, email and phone.")

    def is_of(self, customer: Customer) -> bool:
        """The strongest identifier that both have decides, so two ids that share a phone stay two people."""
        for field, value in self.identifiers.items():
            if known := getattr(customer, field):
                return known.lower() == value.lower() if field == "email" else known == value
        return False


def message_digest(message: Message, salt: str) -> str:
    """Recorded in the audit trail, so that a message changed later shows."""
    about = (salt, message.author, message.sender, message.sent_at.timestamp(), message.delivery_id)
    return fingerprint("\n".join(map(str, (*about, message.body))))
