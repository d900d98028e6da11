from argparse import ArgumentParser
from typing import Any

from supportdesk.ops.commands import DeskCommand, acting_on
from supportdesk.privacy import receipt
from supportdesk.privacy.actions.erasing import preview_erasure, run_erasure, start_erasure, unfinished_erasure
from supportdesk.privacy.actions.holds import require_no_hold
from supportdesk.privacy.subject import find_customer


class Command(DeskCommand):
    help = "Erase a customer, here and in every source that allows it. Without --yes, show what would go."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--tenant", required=True, metavar="SLUG")
        parser.add_argument("--customer", required=True, metavar="ID_EMAIL_OR_PHONE")
        parser.add_argument("--yes", action="store_true")
        parser.add_argument(
            "--include-shared", action="store_true", help="Also sessions that hold other people's turns."
        )

    def handle(self, *args: Any, **options: Any) -> None:
        actor, name = acting_on(options["tenant"]), options["customer"]
        if not (options["yes"] and (erasure := unfinished_erasure(actor, name))):
            customer = find_customer(actor, name)
            if not options["yes"]:
                counts, shared = preview_erasure(actor=actor, customer_pk=customer.pk)
                self._report(counts, len(shared))
                require_no_hold(actor.tenant_id, customer.pk)
                return self.tell("Nothing was erased. Add --yes to erase it.")
            erasure = start_erasure(actor=actor, customer_pk=customer.pk, include_shared=options["include_shared"])
        run_erasure(erasure)
        self.stdout.write(f"{erasure}: {erasure.get_state_display()}")
        self._report(erasure.counts, len(erasure.shared_left))
        for source, outcome, _ in receipt.in_n8n(erasure):
            self.stdout.write(f"Source {source}: {outcome}")
        self.stdout.write("Beyond us:\n" + "\n".join(f"- {each}" for each in receipt.beyond_us()))
        return None

    def _report(self, counts: dict[str, int], shared: int) -> None:
        for label, count in receipt.counted(counts):
            self.stdout.write(f"{label}: {count}")
        if shared:
            self.stdout.write(f"Sessions shared with others, which go only with --include-shared: {shared}")
