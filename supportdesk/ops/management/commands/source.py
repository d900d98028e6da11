import os
import time
from argparse import ArgumentParser
from typing import Any

from conversations.actions.sources import check_source, provision_source, remove_source, save_source
from conversations.actions.sync import sync_source
from conversations.models import Source
from conversations.sources.postgres import improvements
from supportdesk.core.lib.errors import Refusal
from supportdesk.ops.commands import DeskCommand, acting_on


class Command(DeskCommand):
    help = "Add, test, sync or provision a store of n8n's chat memory."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add, change, remove, test, provision, _ = verbs = self.verbs(
            parser,
            add="Add a source: postgresql:// or redis://.",
            set="Change a source.",
            remove="Forget a source's address. Our copy of its memory stays.",
            test="Connect to a source, and print the SQL that would improve its table.",
            provision="Create a memory table with timestamps, an index and a role of its own, and add it as a source.",
            sync="Read every source to its end now, rewrites included.",
        )
        for verb in verbs:
            verb.add_argument("--tenant", required=True, metavar="SLUG")
        for verb in (add, change, remove, test):
            verb.add_argument("name")
        add.add_argument("url")
        add.add_argument(
            "--kind", type=str.lower, help=f"{', '.join(Source.Kind.values)}. By default, as the URL says."
        )
        change.add_argument("--url")
        for verb in (add, change):
            verb.add_argument("--table", metavar="NAME", help="table or schema.table. For Redis, a pattern of keys.")
            verb.add_argument(
                "--metadata-key", metavar="KEY", help="In a vector table, the key that names the customer."
            )
        provision.add_argument("name", nargs="?", default="memory")
        provision.add_argument("url", nargs="?", help="A login that may create roles. By default, our own database.")
        provision.add_argument("--again", action="store_true", help="Keep its table, and make a new password.")

    def add(self, tenant: str, name: str, **options: Any) -> None:
        values = {key: options[key] for key in ("url", "kind", "table", "metadata_key") if options.get(key) is not None}
        save_source(actor=acting_on(tenant), name=name, new=options["verb"] == "add", **values)
        error = check_source(actor=acting_on(tenant), name=name).warning
        if error:
            self.tell(f"It is saved, but can't be read in full yet. {error}")
        else:
            self.tell("It is saved, and can be read.")

    set = add

    def remove(self, tenant: str, name: str, **_: object) -> None:
        remove_source(actor=acting_on(tenant), name=name)

    def test(self, tenant: str, name: str, **_: object) -> None:
        source = check_source(actor=acting_on(tenant), name=name)
        if source.warning:
            raise Refusal("unreadable", source.warning)
        self.tell(f"{source} can be read.")
        if source.kind == Source.Kind.POSTGRES and (sql := improvements(source)):
            self.tell("This adds the timestamp or index that its table lacks:")
            self.stdout.write(sql)

    def provision(self, tenant: str, name: str, url: str | None, again: bool, **_: object) -> None:
        url = url or os.environ["DATABASE_URL"]
        made = provision_source(actor=acting_on(tenant), name=name, admin_url=url, again=again)
        self.tell("For n8n's Postgres credential and the memory node's Table Name, shown once:")
        self.stdout.write("\n".join(f"{key}={value}" for key, value in made.items()))

    def sync(self, tenant: str, **_: object) -> None:
        sources = list(acting_on(tenant).scoped(Source.objects.order_by("name")))
        self.told_at = time.monotonic()
        for source in sources:
            sync_source(source, afresh=True, tell=self._progress)
            if not source.error:
                self.stdout.write(f"{source} is up to date. {source.warning}".strip())
        failed = [f"{source}: {source.error}" for source in sources if source.error]
        if failed:
            raise Refusal("unreadable", "\n".join(failed))

    def _progress(self, source: Source) -> None:
        if time.monotonic() - self.told_at > 5:
            self.told_at = time.monotonic()
            self.tell(f"{source}: {source.progress}%" if source.progress else f"{source}: reading")
