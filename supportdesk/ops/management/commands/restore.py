from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import call_command

from approvals.delivery.models import Delivery, State
from supportdesk.core.lib.errors import Invalid
from supportdesk.ops.aftermath import finish_restore
from supportdesk.ops.backups import load_backup
from supportdesk.ops.commands import PlainCommand, migrate
from tickets.models import Ticket

NEXT_STEPS = """Sending is paused. Before you resume it, under Deliveries:
- settle the unknown replies, by what your mail provider or helpdesk shows
- apply any other machine's erasure list, with `supportdesk erasures apply FILE`
- revoke again any token, and remove any member, that ended after the backup"""


class Command(PlainCommand):
    help = "Load a backup into an empty installation, pause sending, and repeat the erasures made since."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--erasures", nargs="+", type=Path, default=[], metavar="FILE", help="Erasure lists.")

    def handle(self, *args: Any, **options: Any) -> None:
        if missing := [path for path in (options["file"], *options["erasures"]) if not Path(path).is_file()]:
            raise Invalid(f"There is no file {missing[0]}.")
        made_at = load_backup(Path(options["file"]))
        migrate()
        finish_restore()
        self.stdout.write(f"Restored the backup of {made_at[:16].replace('T', ' ')} UTC.")
        self.stdout.write(f"Replies that are unknown: {Delivery.objects.filter(state=State.UNKNOWN).count()}")
        self.stdout.write(f"Tickets that may have been answered: {Ticket.objects.filter(maybe_answered=True).count()}")
        self.tell(NEXT_STEPS)
        if lists := [path for path in (settings.ERASURE_LIST, *options["erasures"]) if Path(path).exists()]:
            call_command("erasures", "apply", *map(str, lists), stdout=self.stdout, stderr=self.stderr)
        else:
            self.tell("No erasure list was found, so anyone who was erased since the backup is back.")
