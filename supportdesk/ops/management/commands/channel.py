from argparse import ArgumentParser, BooleanOptionalAction
from typing import Any

from approvals.delivery.actions.channels import retire_channel, save_channel
from approvals.delivery.models import Channel
from approvals.edits import clean_extras
from supportdesk.ops.commands import DestinationCommand, acting_on, add_oauth_options


class Command(DestinationCommand):
    help = "Add, change, pause or retire a channel: smtp://, smtps:// or http(s)://."
    model = Channel
    save = staticmethod(save_channel)
    fields = (
        "from_address",
        "signature",
        "on_request",
        "receipt_seconds",
        "dedupe_seconds",
        "carries",
        "connections",
        "new_name",
    )
    more_verbs = {"retire": "Delete one. Replies on it are then held."}

    def retire(self, name: str, tenant: str, **_: object) -> None:
        retire_channel(actor=acting_on(tenant), name=name)

    def handle(self, *args: Any, **options: Any) -> None:
        if options.get("carries") is not None:
            options["carries"] = clean_extras(options["carries"])
        super().handle(*args, **options)

    def add_options(self, verb: ArgumentParser) -> None:
        verb.add_argument("--from", dest="from_address", metavar="ADDRESS")
        verb.add_argument("--signature", metavar="TEXT")
        verb.add_argument("--on-request", action=BooleanOptionalAction, help="Wait for POST /deliveries.")
        verb.add_argument("--receipt-seconds", type=int, metavar="N", help="How long a bare 2xx waits for a receipt.")
        verb.add_argument("--dedupe-seconds", type=int, metavar="N", help="How long the receiver ignores a repeat.")
        verb.add_argument(
            "--carries",
            action="extend",
            nargs="+",
            metavar="WHAT",
            help="For a webhook: attachments, cc, markdown or none.",
        )
        verb.add_argument("--connections", type=int, metavar="N", help="How many replies each worker sends at a time.")
        verb.add_argument("--name", dest="new_name", metavar="NEW", help="Rename it.")
        add_oauth_options(verb)
