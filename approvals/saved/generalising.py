"""Turning a reply to one customer into a text for any: their details become blanks, or must be taken out."""

import re
from collections.abc import Iterator
from typing import Any

from approvals.models import Draft
from approvals.queries import channel_of
from approvals.saved.blanks import blanks_in, first_name
from supportdesk.core.lib.errors import Invalid
from tickets.details import as_text
from tickets.queries import latest_messages

SHORTEST = 3
MESSAGES_COMPARED = 50
# An email address, or a word with three digits or more, such as an order's number.
_TELLING = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w.-]{1,200}\w|(?<![\w-])(?=(?:[^\W\d]{0,9}-?\d){3})[\w-]{3,40}")


def generalised(draft: Draft) -> str:
    ticket = draft.ticket
    name = ticket.customer.name
    blanks = {value: f"context.{key}" for key, value in _single_values(ticket.context)}
    blanks |= {ticket.external_id: "ticket.id", name: "customer.name", first_name(name): "customer.firstName"}
    blanks = {value: blank for value, blank in blanks.items() if len(value) >= SHORTEST or blank.startswith("customer")}
    blanks.pop("", None)
    channel = channel_of(ticket)
    text = draft.body.removesuffix(channel.signature if channel else "").strip()
    return _as_whole_words(list(blanks)).sub(lambda found: f"{{{blanks[found[0]]}}}", text) if blanks else text


def _single_values(context: dict[str, Any], path: str = "") -> Iterator[tuple[str, str]]:
    for name, value in context.items():
        if isinstance(value, dict):
            yield from _single_values(value, f"{path}{name}.")
        elif value is not None and not isinstance(value, bool) and not re.search(r"[{}\n]", name):
            yield f"{path}{name}", as_text({name: value})[name]


def _as_whole_words(values: list[str]) -> re.Pattern[str]:
    longest_first = sorted(values, key=len, reverse=True)
    return re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?!\w)")


def require_no_details(text: str, draft: Draft) -> None:
    """It finds what we know to be theirs. The lead reads for the rest."""
    ticket = draft.ticket
    customer = ticket.customer
    said = [each.body for each in latest_messages(ticket, MESSAGES_COMPARED, "AND author = 'customer'")]
    said += [ticket.subject, *as_text(ticket.context).values()]
    details = [*re.findall(r"\w+", customer.name), *(each.value for each in customer.addresses.all())]
    details += [ticket.external_id, *_TELLING.findall("\n".join(said))]
    for blank in blanks_in(text):
        text = text.replace(f"{{{blank}}}", " ")
    details = [each for each in details if len(each) >= SHORTEST and not ticket.tenant.is_own_address(each)]
    found = list(dict.fromkeys(_as_whole_words(details).findall(text))) if details else []
    if found:
        listed = ", ".join(f"“{each}”" for each in found[:5])
        raise Invalid(f"body still has this customer's details: {listed}. Use a blank, or take them out.", field="body")
