import os
from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from supportdesk.core.lib.errors import Invalid
from supportdesk.core.tenants.actions.people import setup_link
from supportdesk.ops import server
from supportdesk.ops.commands import DeskCommand
from supportdesk.ops.keys import holding_keys


class Command(DeskCommand):
    help = "Run the database, migrations, web server and background worker."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--workers", type=int, default=min(os.cpu_count() or 1, 4), help="Web processes.")
        parser.add_argument("--no-worker", action="store_true", help="Send nothing from this process.")

    def handle(self, *args: object, **options: Any) -> None:
        host = options["host"]
        port = options["port"]
        workers = options["workers"]
        if workers < 1:
            raise Invalid("--workers must be at least 1.")
        self.check(tags=["admin"])
        server.require_free_port(host, port)
        with holding_keys():
            server.serve(
                host=host, port=port, workers=workers, with_worker=not options["no_worker"], greeting=self.greeting()
            )

    def greeting(self) -> str:
        link = setup_link()
        if link:
            return f"supportdesk is running. Create the first admin and tenant with this one-time link:\n\n  {link}\n"
        return f"supportdesk is running at {settings.SUPPORTDESK_URL}/admin/"
