from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import call_command

from approvals.delivery.models import Delivery, State
from supportdesk.core.lib.errors import Invalid
from supportdesk.ops.backups import load_backup
from supportdesk.ops.commands import PlainCommand, prepare_database
from supportdesk.privacy.ledger import add_to_list, entries_in
from tickets.models import Ticket

NEXT_STEPS = """Sending is paused. Before you resume it, under Deliveries:
- settle the unknown replies, by what your mail provider or helpdesk shows
- apply any other machine's erasure list, with `supportdesk erasures apply FILE`
- repeat every change of access since the backup: tokens, members, roles, passwords and two-factor logins"""


class Command(PlainCommand):
    help = "Load a backup into an empty installation, pause sending, and repeat the erasures made since."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--erasures", nargs="+", type=Path, default=[], metavar="FILE", help="Erasure lists.")

    def handle(self, *args: object, **options: Any) -> None:
        missing = [path for path in (options["file"], *options["erasures"]) if not Path(path).is_file()]
        if missing:
            raise Invalid(f"There is no file {missing[0]}.")
        add_to_list(entry for path in options["erasures"] for entry in entries_in(Path(path)))
        made_at = load_backup(Path(options["file"]))
        prepare_database()
        self.stdout.write(f"Restored the backup of {made_at[:16].replace('T', ' ')} UTC.")
        self.stdout.write(f"Replies that are unknown: {Delivery.objects.filter(state=State.UNKNOWN).count()}")
        self.stdout.write(f"Tickets that may have been answered: {Ticket.objects.filter(maybe_answered=True).count()}")
        self.tell(NEXT_STEPS)
        if settings.ERASURE_LIST.exists():
            call_command("erasures", "apply", settings.ERASURE_LIST, stdout=self.stdout, stderr=self.stderr)
        else:
            self.tell("No erasure list was found, so anyone who was erased since the backup is back.")
