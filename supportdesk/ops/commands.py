"""What the commands share."""

from abc import ABC, abstractmethod
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.core.management import BaseCommand
from tqdm import tqdm

from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.progress import Progress
from supportdesk.core.mailing import oauth
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.actions.tokens import OVERLAP_HOURS
from supportdesk.core.tenants.models import Tenant
from supportdesk.core.webhooks.destinations import TOKEN_HEADER, rotate_signing_secret
from supportdesk.core.webhooks.models import Destination
from supportdesk.ops.after_restore import finish_restore
from supportdesk.ops.keys import require_right_key
from supportdesk.ops.migrating import migrate

SWITCH = {"on": True, "true": True, "yes": True, "1": True, "off": False, "false": False, "no": False, "0": False}


class PlainCommand(BaseCommand):
    """`NAME add` calls the method `add`."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color")
    }

    def handle(self, *args: Any, **options: Any) -> None:
        getattr(self, options["verb"])(**options)

    def verbs(self, parser: ArgumentParser, **helps: str) -> list[ArgumentParser]:
        choices = parser.add_subparsers(dest="verb", required=True)
        return [choices.add_parser(verb, help=text, description=text) for verb, text in helps.items()]

    def tell(self, sentence: str) -> None:
        """For people. stdout is for results."""
        self.stderr.write(sentence, style_func=str)

    @contextmanager
    def progress(self, doing: str, things: str) -> Iterator[Progress]:
        """A running count on stderr, if that is a terminal."""
        with tqdm(desc=doing, unit=f" {things}", disable=None, leave=False) as counter:
            yield counter.update


class DeskCommand(PlainCommand):
    """Any command may be the first to run on an empty database."""

    def execute(self, *args: object, **options: object) -> Any:
        prepare_database()
        return super().execute(*args, **options)


class DestinationCommand(DeskCommand, ABC):
    """Channels and event endpoints are set up alike. `fields` are the options that `add_options` adds."""

    model: type[Destination]
    save: Callable[..., str]
    fields: tuple[str, ...]
    # Each takes a name and a tenant, and has a method.
    more_verbs: dict[str, str] = {}

    @abstractmethod
    def add_options(self, verb: ArgumentParser) -> None: ...

    def add_arguments(self, parser: ArgumentParser) -> None:
        add, change, rotate, *switches = self.verbs(
            parser,
            add="Add one. A webhook's signing secret is printed, once.",
            set="Change one.",
            rotate="Print a new signing secret. Calls carry both signatures until the overlap ends.",
            pause="Send nothing to it until it is resumed.",
            resume="Send to it again.",
            **self.more_verbs,
        )
        for verb in (add, change, rotate, *switches):
            verb.add_argument("name")
            verb.add_argument("--tenant", required=True, metavar="SLUG")
        rotate.add_argument("--overlap-hours", type=float, default=OVERLAP_HOURS, metavar="HOURS")
        add.add_argument("url")
        change.add_argument("--url")
        for verb in (add, change):
            verb.add_argument("--timeout", type=float, metavar="SECONDS")
            verb.add_argument("--header-token", metavar="TOKEN", help=f"Sent as {TOKEN_HEADER}, for n8n's Header Auth.")
            self.add_options(verb)

    def handle(self, *args: Any, **options: Any) -> None:
        verb = options["verb"]
        if verb in ("rotate", *self.more_verbs):
            super().handle(*args, **options)
            return
        names = ("url", "timeout", "header_token", *self.fields)
        values = {name: options[name] for name in names if options.get(name) is not None}
        if oauth_in(options):
            values["oauth"] = oauth_in(options)
        if verb in ("pause", "resume"):
            values["paused"] = verb == "pause"
        secret = self.save(actor=acting_on(options["tenant"]), name=options["name"], new=verb == "add", **values)
        if secret:
            self.tell("The signing secret, shown once:")
            self.stdout.write(secret)

    def rotate(self, name: str, tenant: str, overlap_hours: float, **_: object) -> None:
        secret = rotate_signing_secret(actor=acting_on(tenant), model=self.model, name=name, hours=overlap_hours)
        self.tell("The new signing secret, shown once:")
        self.stdout.write(secret)


def add_oauth_options(verb: ArgumentParser) -> None:
    for name in oauth.FIELDS:
        verb.add_argument(f"--oauth-{name.replace('_', '-')}", metavar="TEXT", help="To log in by OAuth 2.")


def oauth_in(options: dict[str, Any]) -> dict[str, str]:
    return {name: options[f"oauth_{name}"] for name in oauth.FIELDS if options.get(f"oauth_{name}") is not None}


def prepare_database() -> None:
    migrate()
    require_right_key()
    finish_restore()


def acting_on(slug: str) -> Actor:
    tenant = Tenant.objects.filter(slug=slug.strip().lower()).first()
    if not tenant:
        raise Invalid(f"There is no tenant called {slug}. Add it with `supportdesk tenant add {slug}`.")
    return Actor.command_line(tenant)


def switch(text: str) -> bool:
    try:
        return SWITCH[text.strip().lower()]
    except KeyError:
        raise Invalid(f"{text!r} is neither on nor off.") from None
