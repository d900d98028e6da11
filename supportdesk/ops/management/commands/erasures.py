from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

from supportdesk.core.lib.errors import Refusal
from supportdesk.ops.commands import DeskCommand
from supportdesk.privacy.actions.erasing import erase_again, run_erasure
from supportdesk.privacy.ledger import entries_in, entries_of
from supportdesk.privacy.models import Erasure


class Command(DeskCommand):
    help = "List past erasures without personal data, or apply such a list again after a restore."

    def add_arguments(self, parser: ArgumentParser) -> None:
        _, apply = self.verbs(
            parser, list="Print an entry for each erasure.", apply="Erase whom a restore has brought back."
        )
        apply.add_argument("files", nargs="+", type=Path, metavar="FILE", help="An erasure list, or a log.")

    def list(self, **_: object) -> None:
        for erasure in Erasure.objects.order_by("pk"):
            self.stdout.write("\n".join(map(str, entries_of(erasure))))

    def apply(self, files: Sequence[Path], **_: object) -> None:
        begun, refused = erase_again([entry for path in files for entry in entries_in(Path(path))])
        for erasure in begun:
            run_erasure(erasure)
        self.stdout.write(f"Erasures applied again: {len(begun)}")
        if refused:
            raise Refusal("refused", " ".join(refused))
