from argparse import ArgumentParser
from typing import Any

from django.core.management import call_command

from supportdesk.ops.commands import DeskCommand
from supportdesk.ops.keys import rotate_keys


class Command(DeskCommand):
    help = "Rotate the key that encrypts credentials and signs logins and the trail."

    def add_arguments(self, parser: ArgumentParser) -> None:
        self.verbs(parser, rotate="Encrypt every credential under a new key, and print each tenant's seal.")

    def rotate(self, **_: Any) -> None:
        self.tell(f"Credentials under the new key: {rotate_keys()}. Everyone must log in again. Keep these seals:")
        call_command("audit", "seal", stdout=self.stdout, stderr=self.stderr)
