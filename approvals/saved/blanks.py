"""The blanks in a saved reply, and filling them from our record of the customer and from the ticket's context."""

import re
from typing import Any, NamedTuple

from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.text import unix_line_ends
from tickets.details import as_text
from tickets.identity import Identity
from tickets.models import Ticket

FIXED = ("customer.name", "customer.firstName", "ticket.id")
_BLANK = re.compile(r"\{((?:customer|context|ticket)\.[^{}\n]+)\}")
_IN_BRACES = re.compile(r"\{+([^{}\n]{0,300})\}+")
_TITLES = frozenset({"mr", "mrs", "ms", "mx", "miss", "dr", "prof", "herr", "frau", "mme", "sr", "sra", "the"})


class Filled(NamedTuple):
    # An empty blank stands in it as it was written.
    text: str
    values: dict[str, str]

    @property
    def empty(self) -> list[str]:
        return [name for name, value in self.values.items() if not value]


def blanks_in(text: str) -> list[str]:
    return list(dict.fromkeys(_BLANK.findall(text)))


def with_clean_blanks(body: str) -> str:
    """`{{ Customer.Name }}` is `{customer.name}`. Anything else in braces would reach a customer, so it is refused."""

    def cleaned(found: re.Match[str]) -> str:
        name = found[1].strip()
        source, _, key = name.partition(".")
        if source.lower() == "context" and key.strip():
            return f"{{context.{key.strip()}}}"
        for known in FIXED:
            if known.lower() == name.lower().replace("_", ""):
                return f"{{{known}}}"
        offered = ", ".join(f"{{{each}}}" for each in FIXED)
        raise Invalid(f"body has {found[0][:60]}, which is no blank. Use {offered} or {{context.KEY}}.", field="body")

    return _IN_BRACES.sub(cleaned, body)


def fill(body: str, ticket: Ticket, customer: Identity) -> Filled:
    """In one pass, so that a value which looks like a blank stays as it is."""
    known = {"customer.name": customer.name, "customer.firstName": first_name(customer.name), "ticket.id": str(ticket)}
    values = {
        name: known[name] if name in known else _from_context(ticket.context, name.removeprefix("context."))
        for name in blanks_in(body)
    }
    return Filled(_BLANK.sub(lambda found: values[found[1]] or found[0], body), values)


def first_name(name: str) -> str:
    """Empty where the first word may be something else, as in “Smith, Dana”, “Dr Smith” or “D. Smith”."""
    first = next(iter(name.split()), "")
    is_doubtful = "," in name or "@" in name or first.endswith(".") or len(first) < 2 or first.lower() in _TITLES
    return "" if is_doubtful else first


def _from_context(context: dict[str, Any], key: str) -> str:
    """`order.status` may be a name of its own, or a path. Letter case counts only where two names differ by it."""
    for spelled in (str, str.casefold):
        for name, value in context.items():
            if spelled(name) == spelled(key):
                return "" if value is None or isinstance(value, dict) else unix_line_ends(as_text({"": value})[""])
            if isinstance(value, dict) and spelled(key).startswith(f"{spelled(name)}."):
                return _from_context(value, key[len(name) + 1 :])
    return ""
