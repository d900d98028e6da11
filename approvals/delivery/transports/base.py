"""What a transport is given, and what it can say."""

from dataclasses import dataclass, field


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


@dataclass(frozen=True)
class NoAnswer:
    """The reply was handed over, and may or may not have been accepted."""

    detail: str


Result = Accepted | Refused | NoAnswer
