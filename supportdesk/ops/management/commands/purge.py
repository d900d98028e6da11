from argparse import ArgumentParser
from typing import Any

from django.utils import timezone

from supportdesk.core.lib.db import validate
from supportdesk.core.lib.errors import Invalid
from supportdesk.ops.commands import DeskCommand, acting_on
from supportdesk.privacy.actions.retention import preview_purge, purge


class Command(DeskCommand):
    help = "Show what is past a tenant's retention periods or, with --yes, delete it now. The worker does so hourly."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--tenant", required=True, metavar="SLUG")
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument("--yes", action="store_true")
        choice.add_argument("--days", type=int, help="Preview this period, without setting it.")

    def handle(self, *args: object, **options: Any) -> None:
        actor = acting_on(options["tenant"])
        tenant = actor.tenant
        if options["days"] is not None:
            tenant.retention_days = options["days"]
            validate(tenant, "retention_days")
        if not (tenant.retention_days or tenant.transcript_retention_days):
            raise Invalid(f"No period is set. Set one with `supportdesk tenant set {tenant.slug} retention_days=365`.")
        counts: dict[str, int]
        if options["yes"]:
            with self.progress("Deleted", "turns and tickets") as progress:
                counts = purge(actor=actor, now=timezone.now(), progress=progress)[0]
        else:
            counts = preview_purge(actor=actor, tenant=tenant)
        for name in ("tickets", "turns"):
            self.stdout.write(f"{name.capitalize()} {'deleted' if options['yes'] else 'that would go'}: {counts[name]}")
