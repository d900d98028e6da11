from argparse import ArgumentParser
from collections.abc import Iterable
from typing import Any

from conversations.models import Session
from supportdesk.core.tenants.access import Actor, one
from supportdesk.ops.commands import DeskCommand, acting_on
from supportdesk.privacy import receipt
from supportdesk.privacy.actions.erasing import (
    extend_erasure,
    preview_erasure,
    reopen_for_returned_sources,
    run_erasure,
    start_erasure,
    unfinished_erasure,
)
from supportdesk.privacy.actions.holds import require_no_hold
from supportdesk.privacy.models import Erasure
from supportdesk.privacy.subject import find_customer


class Command(DeskCommand):
    help = "Erase a customer, here and in every source that allows it. Without --yes, show what would go."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--tenant", required=True, metavar="SLUG")
        whom = parser.add_mutually_exclusive_group(required=True)
        whom.add_argument("--customer", metavar="ID_EMAIL_OR_PHONE")
        whom.add_argument("--resume", type=int, metavar="NUMBER", help="Go on with this erasure.")
        parser.add_argument("--yes", action="store_true")
        parser.add_argument(
            "--include-shared", action="store_true", help="Also sessions that hold other people's turns."
        )

    def handle(self, *args: object, **options: Any) -> None:
        actor = acting_on(options["tenant"])
        name = options["customer"]
        include_shared = options["include_shared"]
        if options["resume"]:
            reopen_for_returned_sources()
            erasure = one(actor.scoped(Erasure.objects.all()), pk=options["resume"])
        elif not options["yes"]:
            self._preview(actor, find_customer(actor, name).pk)
            return
        elif begun := unfinished_erasure(actor, name):
            erasure = begun
        else:
            erasure = start_erasure(
                actor=actor, customer_pk=find_customer(actor, name).pk, include_shared=include_shared
            )
        if include_shared and not erasure.include_shared:
            extend_erasure(actor=actor, erasure_pk=erasure.pk)
        run_erasure(erasure)
        self.stdout.write(f"{erasure}: {receipt.standing(erasure)}")
        self._report(
            erasure.counts,
            receipt.left_sessions(erasure),
            f"--resume {erasure.pk} --include-shared",
        )
        for source, outcome, _ in receipt.in_n8n(erasure):
            self.stdout.write(f"Source {source}: {outcome}")
        self.stdout.write("Beyond us:\n" + "\n".join(f"- {each}" for each in receipt.beyond_us()))

    def _preview(self, actor: Actor, customer_pk: int) -> None:
        self._report(*preview_erasure(actor=actor, customer_pk=customer_pk), "--include-shared")
        require_no_hold(actor.tenant_id, customer_pk)
        self.tell("Nothing was erased. Add --yes to erase it.")

    def _report(self, counts: dict[str, int], shared: Iterable[Session], choice: str) -> None:
        for label, count in receipt.counted(counts):
            self.stdout.write(f"{label}: {count}")
        for session in shared:
            self.stdout.write(f"The session {session.name!r} may be shared with others, and goes only with {choice}.")
