from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.utils import timezone

from approvals.delivery.models import Delivery, State
from supportdesk.core.lib import ledger
from supportdesk.core.lib.errors import Invalid
from supportdesk.ops.after_restore import access_ended_since
from supportdesk.ops.backups import load_backup
from supportdesk.ops.commands import PlainCommand, prepare_database
from tickets.models import Ticket

NEXT_STEPS = """This copy reaches nothing outside: it posts no event, reads no mailbox and erases in no store.
If it is to be the live one, make sure that no other runs, and then run `supportdesk go-live`.
Sending and the inboxes are paused. Before you resume them:
- settle the unknown replies, by what your mail provider or helpdesk shows
- apply any other machine's erasure list, with `supportdesk erasures apply FILE`
- make again the tokens, members and invitations that are missing
- have people set any new password or two-factor login again"""


class Command(PlainCommand):
    help = "Load a backup into an empty installation, cut off from the outside, and repeat the erasures made since."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--erasures", nargs="+", type=Path, default=[], metavar="FILE", help="Erasure lists.")

    def handle(self, *args: object, **options: Any) -> None:
        missing = [path for path in (options["file"], *options["erasures"]) if not Path(path).is_file()]
        if missing:
            raise Invalid(f"There is no file {missing[0]}.")
        ledger.add(entry for path in options["erasures"] for entry in ledger.entries_in(Path(path)))
        began = timezone.now()
        made_at = load_backup(Path(options["file"]))
        prepare_database()
        self.stdout.write(f"Restored the backup of {made_at[:16].replace('T', ' ')} UTC.")
        unknown = Delivery.objects.filter(state=State.UNKNOWN)
        self.stdout.write(f"Replies that are unknown: {unknown.filter(action='').count()}")
        self.stdout.write(f"Actions that are unknown: {unknown.exclude(action='').count()}")
        self.stdout.write(f"Tickets that may have been answered: {Ticket.objects.filter(maybe_answered=True).count()}")
        for line in access_ended_since(began):
            self.stdout.write(line)
        self.tell(NEXT_STEPS)
        if settings.ERASURE_LIST.exists():
            call_command("erasures", "apply", settings.ERASURE_LIST, stdout=self.stdout, stderr=self.stderr)
        else:
            self.tell("No erasure list was found, so whoever was erased or removed since the backup is back.")
