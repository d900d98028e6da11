from argparse import ArgumentParser

from supportdesk.core.webhooks.actions import save_endpoint
from supportdesk.core.webhooks.models import Endpoint, Kind
from supportdesk.ops.commands import DestinationCommand


class Command(DestinationCommand):
    help = "Add, change or pause an n8n webhook that hears of events."
    model = Endpoint
    save = staticmethod(save_endpoint)
    fields = ("kinds",)

    def add_options(self, verb: ArgumentParser) -> None:
        verb.add_argument("--event", dest="kinds", action="append", choices=Kind.values, help="All, unless given.")
