from argparse import ArgumentParser
from itertools import chain

from supportdesk.core.audit.models import AuditEvent
from supportdesk.core.audit.seals import latest_seal, seal_events
from supportdesk.core.lib.db import in_two_lanes
from supportdesk.core.lib.errors import Refusal
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.models import Tenant
from supportdesk.ops.commands import DeskCommand, acting_on
from supportdesk.privacy.verifying import parse_seal, verify_trail

# From this many on, another connection is worth its cost.
MANY_TENANTS = 5


class Command(DeskCommand):
    help = "Verify the audit trail, or print its latest seals."

    def add_arguments(self, parser: ArgumentParser) -> None:
        verify, seal = self.verbs(
            parser,
            verify="Exit non-zero, and name the record, if the trail or a text was altered.",
            seal="Print each tenant's latest seal. Keep it outside the database.",
        )
        for verb in (verify, seal):
            verb.add_argument("--tenant", metavar="SLUG", help="By default, all.")
        verify.add_argument("--seal", nargs="+", action="extend", default=[], help="Seals that you kept.")

    def _actors(self, tenant: str | None) -> list[Actor]:
        return [acting_on(tenant)] if tenant else list(map(Actor.command_line, Tenant.objects.order_by("pk")))

    def seal(self, tenant: str | None, **_: object) -> None:
        for actor in self._actors(tenant):
            seal_events(actor.tenant_id)
            self.stdout.write(str(latest_seal(actor.tenant_id)))

    def verify(self, tenant: str | None, seal: list[str], **_: object) -> None:
        actors = self._actors(tenant)
        owners = {each: parse_seal(each)[0] for each in seal}
        with self.progress("Verified", "events and texts") as progress:

            def faults_of(actor: Actor) -> list[str]:
                kept = [each for each, owner in owners.items() if owner == actor.tenant_id]
                found = verify_trail(actor=actor, kept_seals=kept, progress=progress)
                return [f"{actor.tenant.slug}: {fault}" for fault in found]

            by_tenant = in_two_lanes(faults_of, actors) if len(actors) >= MANY_TENANTS else map(faults_of, actors)
            faults = list(chain.from_iterable(by_tenant))
        if not tenant:
            known = [actor.tenant_id for actor in actors]
            strays = AuditEvent.objects.exclude(tenant_id__in=known).values_list("tenant_id", flat=True)[:1]
            faults += [f"Tenant {pk} was removed, or never existed." for pk in {*strays, *owners.values()} - set(known)]
        for fault in faults:
            self.stdout.write(fault)
        if faults:
            raise Refusal("altered", f"The trail was altered, or SECRET_KEY isn't the one that signed it. {faults[0]}")
        self.stdout.write("The trail is intact.")
