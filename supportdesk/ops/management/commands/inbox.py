from argparse import ArgumentParser
from typing import Any

from supportdesk.core.lib.errors import Refusal
from supportdesk.mail.actions.inboxes import remove_inbox, save_inbox, try_inbox
from supportdesk.mail.imap import Trouble
from supportdesk.ops.commands import DeskCommand, acting_on, add_oauth_options, oauth_in


class Command(DeskCommand):
    help = "Add, change, test or remove a mailbox that the worker reads: imaps:// or imap://."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add, change, *others = self.verbs(
            parser,
            add="Add one, as imaps://user:password@host or with a /FOLDER.",
            set="Change one.",
            pause="Read nothing from it until it is resumed.",
            resume="Read it again, from where we were.",
            test="Log in, and count its mail.",
            remove="Stop reading it. Its tickets stay.",
        )
        for verb in (add, change, *others):
            verb.add_argument("name")
            verb.add_argument("--tenant", required=True, metavar="SLUG")
        add.add_argument("url")
        change.add_argument("--url", default="")
        for verb in (add, change):
            verb.add_argument("--channel", metavar="NAME", help="Its tickets are answered through this one (email).")
            verb.add_argument("--team", metavar="NAME")
            add_oauth_options(verb)

    def add(self, **options: Any) -> None:
        given = {name: options[name] for name in ("name", "url", "channel", "team")}
        save_inbox(actor=acting_on(options["tenant"]), new=options["verb"] == "add", oauth=oauth_in(options), **given)

    set = add

    def pause(self, name: str, tenant: str, verb: str, **_: object) -> None:
        save_inbox(actor=acting_on(tenant), name=name, new=False, paused=verb == "pause")

    resume = pause

    def test(self, name: str, tenant: str, **_: object) -> None:
        try:
            count = try_inbox(actor=acting_on(tenant), name=name)
        except Trouble as trouble:
            raise Refusal("unreachable", str(trouble)) from None
        self.stdout.write(f"The login works. Mails in the folder: {count}.")

    def remove(self, name: str, tenant: str, **_: object) -> None:
        remove_inbox(actor=acting_on(tenant), name=name)
