from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

from django.utils import timezone

from supportdesk.core.lib import ledger
from supportdesk.core.lib.errors import Refusal
from supportdesk.ops.after_restore import access_ended_since, withdraw_again
from supportdesk.ops.commands import DeskCommand
from supportdesk.privacy.actions.erasing import erase_again, run_erasure
from supportdesk.privacy.ledger import entries_of, erasures_among
from supportdesk.privacy.models import Erasure


class Command(DeskCommand):
    help = "List past erasures without personal data, or apply such a list again after a restore."

    def add_arguments(self, parser: ArgumentParser) -> None:
        _, apply = self.verbs(
            parser,
            list="Print an entry for each erasure.",
            apply="Erase whom a restore has brought back, and end the access that it has given back.",
        )
        apply.add_argument("files", nargs="+", type=Path, metavar="FILE", help="An erasure list, or a log.")

    def list(self, **_: object) -> None:
        for erasure in Erasure.objects.order_by("pk"):
            self.stdout.write("\n".join(map(str, entries_of(erasure))))

    def apply(self, files: Sequence[Path], **_: object) -> None:
        entries = [entry for path in files for entry in ledger.entries_in(Path(path))]
        began = timezone.now()
        withdraw_again(entries)
        for line in access_ended_since(began):
            self.stdout.write(line)
        begun, refused = erase_again(erasures_among(entries))
        for erasure in begun:
            run_erasure(erasure)
        self.stdout.write(f"Erasures applied again: {len(begun)}")
        if refused:
            raise Refusal("refused", " ".join(refused))
