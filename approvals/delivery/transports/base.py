"""What a transport is given, what it must do, and what it can say."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from approvals.delivery.models import Channel
from supportdesk.core.tenants.access import Actor
from tickets.files import NewFile
from tickets.identity import Identity, identifies
from tickets.models import Kind


@dataclass(frozen=True)
class Reply:
    delivery_id: str
    ticket_id: str
    channel: str
    recipient: str
    subject: str
    body: str
    digest: str
    # The customer's `id`, `email` and `phone`, as far as they are known.
    addresses: dict[str, str] = field(default_factory=dict)
    message_id: str = ""
    # The thread's Message-IDs, ending with the one that this answers.
    references: tuple[str, ...] = ()
    # A reply has these only if its transport `carries` them.
    cc: Sequence[str] = ()
    html: str = ""
    files: Sequence[NewFile] = ()


@dataclass(frozen=True)
class Accepted:
    """Unless `confirmed`, the receiver only took the request, and a receipt must follow."""

    detail: str
    provider_id: str = ""
    confirmed: bool = True


@dataclass(frozen=True)
class Refused:
    """It is certain that this attempt delivered nothing."""

    detail: str
    permanent: bool
    retry_after: float = 0
    # It is about our login or quota and not about this reply, so the channel is held.
    is_about_account: bool = False
    is_unreachable: bool = False


@dataclass(frozen=True)
class NoAnswer:
    """The reply was handed over, and may or may not have been accepted."""

    detail: str


Result = Accepted | Refused | NoAnswer


class Unreachable(Exception):
    """Raised by `Transport.probe`, with the reason."""


class Transport(ABC):
    """One way to deliver a reply. The scheme of a channel's URL says which transport the channel uses."""

    schemes: tuple[str, ...]
    # For the help of the channel form.
    url_example = ""
    # Which of `from_address`, `header_token`, `carries`, `receipt_seconds` and `dedupe_seconds` apply to it.
    form_fields: tuple[str, ...] = ()
    # Whether a new channel gets a signing secret.
    signs = False

    @abstractmethod
    def send(self, channel: Channel, reply: Reply) -> Result:
        """One attempt, with no transaction open. Say `Refused` only when it is certain that nothing was delivered."""

    def probe(self, channel: Channel) -> str:
        """For `supportdesk doctor`: connect and send nothing. Returns what it found, or raises `Unreachable`."""
        return "It has no check."

    def recipient(self, given: Identity, known: Identity) -> str:
        """`given` is whom the ticket came from. `known` has its gaps filled from the customer's main addresses."""
        return _strongest_address(given) or _strongest_address(known)

    def addresses(self, known: Identity) -> dict[str, str]:
        """What the reply carries beside its recipient. The reviewer sees these too."""
        return {}

    def carries(self, channel: Channel | None) -> list[str]:
        """Which of `attachments`, `cc` and `markdown` it passes on. A draft with any other can't be approved."""
        return []

    def sends_at_once(self, channel: Channel) -> int:
        """For each worker, unless the channel says otherwise."""
        return 4

    def send_test(self, channel: Channel, reply: Reply) -> Result:
        """For “Send a test”, which must not pass on the strength of an earlier login."""
        return self.send(channel, reply)

    def message_id(self, channel: Channel, delivery_id: str) -> str:
        """The Message-ID that the reply will have, by which an echo or a bounce is known as its own."""
        return ""

    def clean(self, actor: Actor, channel: Channel, url: str, values: dict[str, Any]) -> dict[str, Any]:
        """The values to store on a channel that is being saved. `url` is empty if the stored one is kept."""
        return values


def _strongest_address(identity: Identity) -> str:
    """The id, else the phone, else the email. A phone that is no real number comes last."""
    addresses = identity.addresses
    if identifies(Kind.PHONE, identity.phone):
        return addresses.get(Kind.ID) or identity.phone
    return next(iter(addresses.values()), "")
