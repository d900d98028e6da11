from argparse import ArgumentParser, BooleanOptionalAction

from approvals.delivery.actions.channels import save_channel
from supportdesk.ops.commands import DestinationCommand


class Command(DestinationCommand):
    help = "Add, change or pause a channel: smtp://, smtps:// or http(s)://."
    save = staticmethod(save_channel)
    fields = ("from_address", "signature", "on_request", "receipt_seconds", "dedupe_seconds")

    def add_options(self, verb: ArgumentParser) -> None:
        verb.add_argument("--from", dest="from_address", metavar="ADDRESS")
        verb.add_argument("--signature", metavar="TEXT")
        verb.add_argument("--on-request", action=BooleanOptionalAction, help="Wait for POST /deliveries.")
        verb.add_argument("--receipt-seconds", type=int, metavar="N", help="How long a bare 2xx waits for a receipt.")
        verb.add_argument("--dedupe-seconds", type=int, metavar="N", help="How long the receiver ignores a repeat.")
