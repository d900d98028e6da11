from argparse import ArgumentParser
from typing import Any

from supportdesk.core.tenants.actions.tokens import create_token
from supportdesk.core.tenants.models import Scope
from supportdesk.ops.commands import DeskCommand, acting_on


class Command(DeskCommand):
    help = "Create an API token."

    def add_arguments(self, parser: ArgumentParser) -> None:
        [add] = self.verbs(parser, add="Create a token and print it, once.")
        add.add_argument("name")
        add.add_argument("--tenant", required=True, metavar="SLUG")
        add.add_argument("--scope", action="append", default=[], type=str.lower, choices=Scope.values)
        add.add_argument("--team", action="append", default=[], metavar="NAME", help="Limit it to this team.")
        add.add_argument("--days", type=int, help="Let it expire.")

    def add(self, name: str, tenant: str, scope: list[str], team: list[str], days: int | None, **_: Any) -> None:
        self.stdout.write(create_token(actor=acting_on(tenant), name=name, scopes=scope, teams=team, days=days))
