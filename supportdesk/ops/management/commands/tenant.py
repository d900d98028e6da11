import re
from argparse import ArgumentParser
from typing import Any

from supportdesk.core.lib.errors import Invalid
from supportdesk.core.tenants.actions.tenants import SETTINGS, change_settings, create_tenant
from supportdesk.ops.commands import DeskCommand, acting_on, switch


class Command(DeskCommand):
    help = "Add a tenant, or change its settings."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add, change = self.verbs(parser, add="Add a tenant.", set=f"Change settings: {', '.join(SETTINGS)}.")
        add.add_argument("slug")
        add.add_argument("--name", default="")
        change.add_argument("slug")
        change.add_argument("pairs", nargs="+", metavar="KEY=VALUE")

    def add(self, slug: str, name: str, **_: object) -> None:
        self.stdout.write(create_tenant(operator=None, slug=slug, name=name).slug)

    def set(self, slug: str, pairs: list[str], **_: object) -> None:
        change_settings(actor=acting_on(slug), values=dict(map(_setting, pairs)))


def _setting(pair: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in pair.partition("="))
    if not equals:
        raise Invalid(f"{pair!r} isn't KEY=VALUE.")
    key = key.lower().replace("-", "_")
    match key:
        case "domains" | "phones" | "own_addresses" | "forbidden_phrases":
            return key, [item.strip() for item in value.split(",") if item.strip()]
        case "business_hours":
            return key, [line.strip() for line in value.split(";") if line.strip()]
        case "holidays":
            # The comma in "Dec 25, 2027" separates nothing.
            return key, [day.strip() for day in re.split(r";|,(?! ?\d{4} *(?:[,;]|$))", value) if day.strip()]
        case "retention_days" | "transcript_retention_days" if value.lower() in ("", "off", "none", "0"):
            return key, None
        case "paused" | "legal_hold" | "facts" | "require_two_factor" | "standing_approvals":
            return key, switch(value)
        case "second_reviewer":
            return key, value.lower()
    return key, value
