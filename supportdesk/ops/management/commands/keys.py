from argparse import ArgumentParser

from allauth.mfa.models import Authenticator
from django.core.management import call_command

from supportdesk.core.lib.errors import Conflict
from supportdesk.ops.commands import PlainCommand, prepare_database
from supportdesk.ops.keys import require_right_key, rotate_keys
from supportdesk.ops.migrating import migrate
from supportdesk.privacy.models import Erasure
from tickets.models import Tombstone


def _what_is_lost() -> str:
    with_apps = Authenticator.objects.values("user").distinct().count()
    return f"""Without the database's own key:
- Erased messages can come back. We know a late copy of one, from n8n or an inbox, only by a hash that needs the key.
  Such hashes: {Tombstone.objects.count():,}. Stop old retries in n8n, and delete erased people's mail from inboxes.
- Erasures that aren't finished can't be: {Erasure.objects.filter(finished_at=None).count():,}.
- The audit trail so far can't be verified.
- The credentials of every channel, action, inbox, endpoint and source must be entered again.
- Workflows that wait for a decision can't be resumed.
- Two-factor logins must be reset, with `supportdesk user unlock EMAIL --reset-two-factor`: {with_apps:,}.
Look for the key first, in the data folder's secret_key file or in a backup, with `unzip -p FILE keys`."""


class Command(PlainCommand):
    help = "Rotate the key that encrypts credentials and signs logins and the trail."

    def add_arguments(self, parser: ArgumentParser) -> None:
        _, lost = self.verbs(
            parser,
            rotate="Encrypt every credential under a new key, and print each tenant's seal.",
            lost="Go on under this key, though the database's own is gone for good.",
        )
        lost.add_argument("--yes", action="store_true", help="Do it. Without this, it only says what would be lost.")

    def lost(self, yes: bool, **_: object) -> None:
        migrate()
        try:
            require_right_key()
            self.tell("This is the database's own key, so nothing is lost.")
        except Conflict:
            self.tell(_what_is_lost())
            if not yes:
                raise Conflict("unconfirmed", "Nothing was changed. To go on without the key, add --yes.") from None
            require_right_key(old_one_is_lost=True)
            self.tell("supportdesk now runs under this key. `supportdesk doctor` names the credentials to enter again.")

    def rotate(self, **_: object) -> None:
        prepare_database()
        self.tell(f"Credentials under the new key: {rotate_keys()}. Everyone must log in again. Keep these seals:")
        call_command("audit", "seal", stdout=self.stdout, stderr=self.stderr)
