from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from supportdesk.core.lib.errors import Refusal
from supportdesk.ops.commands import DeskCommand
from supportdesk.privacy.actions.erasing import erase_again
from supportdesk.privacy.ledger import entry_of
from supportdesk.privacy.models import Erasure


class Command(DeskCommand):
    help = "List past erasures without personal data, or apply such a list again after a restore."

    def add_arguments(self, parser: ArgumentParser) -> None:
        _, apply = self.verbs(
            parser, list="Print an entry for each erasure.", apply="Erase whom a restore has brought back."
        )
        apply.add_argument("files", nargs="+", type=Path, metavar="FILE", help="An erasure list, or a log.")

    def list(self, **_: Any) -> None:
        for erasure in Erasure.objects.order_by("pk"):
            self.stdout.write(entry_of(erasure))

    def apply(self, files: Sequence[Path], **_: Any) -> None:
        erased, refused = 0, []
        for path in files:
            with Path(path).open(errors="replace") as lines:
                for outcome in erase_again(lines):
                    if isinstance(outcome, Refusal):
                        refused.append(outcome.detail)
                    else:
                        erased += 1
        self.stdout.write(f"Erasures applied again: {erased}")
        if refused:
            raise Refusal("refused", " ".join(dict.fromkeys(refused)))
