from argparse import ArgumentParser
from decimal import Decimal
from pathlib import Path
from typing import Any

from approvals.catalogue.actions import remove_action_kind, save_action_kind
from approvals.delivery.models import ActionKind, Approver
from supportdesk.core.lib.errors import Invalid
from supportdesk.ops.commands import DestinationCommand, acting_on


class Command(DestinationCommand):
    help = "Add, change, pause or remove something that an agent may propose to do."
    model = ActionKind
    save = staticmethod(save_action_kind)
    fields = ("sentence", "schema", "approver", "limit_argument", "limit", "receipt_seconds", "dedupe_seconds")
    more_verbs = {"remove": "Take one out of the catalogue. What it did stays on record."}

    def remove(self, name: str, tenant: str, **_: object) -> None:
        remove_action_kind(actor=acting_on(tenant), name=name)

    def handle(self, *args: Any, **options: Any) -> None:
        if options.get("schema"):
            options["schema"] = _read(options["schema"])
        if options.get("over") is not None:
            name, _, amount = options["over"].partition("=")
            options |= {"limit_argument": name, "limit": _amount(amount) if name else None}
        super().handle(*args, **options)

    def add_options(self, verb: ArgumentParser) -> None:
        verb.add_argument("--schema", metavar="FILE", help="A JSON Schema for its arguments.")
        verb.add_argument("--sentence", metavar="TEXT", help="For its card: 'Refund {amount} {currency} on {order}'.")
        verb.add_argument("--approver", choices=Approver.values, help="Who may approve it (reviewer).")
        verb.add_argument("--over", metavar="ARGUMENT=LIMIT", help="That holds only past a limit, as in amount=100.")
        verb.add_argument("--receipt-seconds", type=int, metavar="N", help="How long a bare 2xx waits for a receipt.")
        verb.add_argument("--dedupe-seconds", type=int, metavar="N", help="How long the receiver ignores a repeat.")


def _read(path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise Invalid(f"The schema couldn't be read from {path}: {error}.") from None


def _amount(text: str) -> Decimal:
    try:
        return Decimal(text)
    except ArithmeticError:
        raise Invalid("--over takes an argument and a number, as in amount=100.") from None
