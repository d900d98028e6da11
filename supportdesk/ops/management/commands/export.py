from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from supportdesk.core.lib.datadir import written_whole
from supportdesk.core.tenants.access import Permission
from supportdesk.ops.commands import DeskCommand, acting_on
from supportdesk.privacy.exporting import export_record
from supportdesk.privacy.subject import find_customer
from tickets.queries import access_ticket


class Command(DeskCommand):
    help = "Write a customer's or a ticket's record as a zip of HTML and JSON."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--tenant", required=True, metavar="SLUG")
        about = parser.add_mutually_exclusive_group(required=True)
        about.add_argument("--customer", metavar="ID_EMAIL_OR_PHONE")
        about.add_argument("--ticket", metavar="TICKET_ID")
        parser.add_argument("--output", required=True, type=Path, metavar="FILE.zip")
        parser.add_argument(
            "--include-shared", action="store_true", help="Also sessions that hold other people's turns."
        )

    def handle(self, *args: object, **options: Any) -> None:
        actor = acting_on(options["tenant"])
        output = Path(options["output"])
        if options["customer"] is not None:
            about: Any = find_customer(actor, options["customer"])
        else:
            about = access_ticket(actor, need=Permission.AUDIT, external_id=options["ticket"].strip())
        with written_whole(output) as file, self.progress("Written", "tickets and sessions") as progress:
            left_out = export_record(
                actor=actor, about=about, file=file, include_shared=options["include_shared"], progress=progress
            )
        if left_out:
            self.tell(f"Sessions shared with others, left out without --include-shared: {left_out}")
        self.stdout.write(str(output))
