from argparse import ArgumentParser

from django.core.management import call_command

from supportdesk.core.lib.errors import Conflict
from supportdesk.ops.commands import PlainCommand, migrate, prepare_database
from supportdesk.ops.keys import require_right_key, rotate_keys


class Command(PlainCommand):
    help = "Rotate the key that encrypts credentials and signs logins and the trail."

    def add_arguments(self, parser: ArgumentParser) -> None:
        self.verbs(
            parser,
            rotate="Encrypt every credential under a new key, and print each tenant's seal.",
            lost="Go on under this key, though the database's own is gone for good.",
        )

    def lost(self, **_: object) -> None:
        migrate()
        try:
            require_right_key()
            self.tell("This is the database's own key, so nothing is lost.")
        except Conflict:
            require_right_key(old_one_is_lost=True)
            self.tell("Enter every credential again and reset two-factor logins. The trail so far can't be verified.")

    def rotate(self, **_: object) -> None:
        prepare_database()
        self.tell(f"Credentials under the new key: {rotate_keys()}. Everyone must log in again. Keep these seals:")
        call_command("audit", "seal", stdout=self.stdout, stderr=self.stderr)
