from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from supportdesk.core.lib.errors import Invalid
from supportdesk.core.tenants.models import Tenant
from supportdesk.ops.backups import write_backup
from supportdesk.ops.commands import DeskCommand


class Command(DeskCommand):
    help = "Write the database and its keys to a file. Guard that as you do the database."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: object, **options: Any) -> None:
        file = Path(options["file"])
        if file.is_dir() or not file.absolute().parent.is_dir():
            raise Invalid(f"{file} must name a file in a folder that exists.")
        if not Tenant.objects.exists():
            raise Invalid(
                "There is no tenant here, so nothing to back up. Check DATABASE_URL and SUPPORTDESK_DATA_DIR."
            )
        left_out = write_backup(file)
        if left_out:
            self.tell(f"These aren't supportdesk's and can't be read, so they are left out: {', '.join(left_out)}.")
        self.stdout.write(str(file))
