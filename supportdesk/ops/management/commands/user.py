import sys
from argparse import ArgumentParser
from typing import Any

from supportdesk.core.lib.vault import new_password
from supportdesk.core.tenants.actions.accounts import unlock_account
from supportdesk.core.tenants.actions.people import add_member, remove_member
from supportdesk.core.tenants.models import Role, User
from supportdesk.ops.commands import DeskCommand, acting_on


class Command(DeskCommand):
    help = "Add a person to a tenant, remove them, or unlock their account."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add, remove, unlock = self.verbs(
            parser,
            add="Add a person, or change their role and teams. A new account's generated password is printed.",
            remove="End a membership.",
            unlock="Lift the lock-out that ten wrong passwords cause.",
        )
        for verb in (add, remove):
            verb.add_argument("email")
            verb.add_argument("--tenant", required=True, metavar="SLUG")
        unlock.add_argument("email")
        unlock.add_argument("--reset-two-factor", action="store_true", help="For a lost phone and recovery codes.")
        add.add_argument("--role", required=True, type=str.lower, choices=Role.values)
        add.add_argument("--team", action="append", default=[], metavar="NAME", help="Limit them to this team.")
        add.add_argument("--name", default="")
        add.add_argument("--operator", action="store_true", help="Let them run the whole installation.")
        add.add_argument("--password-stdin", action="store_true", help="Read the password, also to reset one.")

    def add(self, email: str, tenant: str, password_stdin: bool, **options: Any) -> None:
        is_new = not User.objects.filter(email=email.strip().lower()).exists()
        generated = new_password() if is_new and not password_stdin else None
        add_member(
            actor=acting_on(tenant),
            email=email,
            role=options["role"],
            teams=options["team"],
            name=options["name"],
            operator=options["operator"],
            password=sys.stdin.readline().rstrip("\r\n") if password_stdin else generated,
        )
        if generated:
            self.tell(f"The password of {email}, shown once:")
            self.stdout.write(generated)

    def remove(self, email: str, tenant: str, **_: object) -> None:
        remove_member(actor=acting_on(tenant), email=email)
        self.tell(f"{email} is no longer a member.")

    def unlock(self, email: str, reset_two_factor: bool, **_: object) -> None:
        unlock_account(email=email, without_two_factor=reset_two_factor)
        self.tell(f"{email} is unlocked.")
