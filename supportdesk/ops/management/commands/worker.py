import signal

from django.conf import settings
from django.db import connection

from supportdesk.core.lib.connections import limit_statements
from supportdesk.ops.chores import Chores
from supportdesk.ops.commands import DeskCommand
from supportdesk.ops.keys import holding_keys
from supportdesk.ops.outboxes import Outboxes
from supportdesk.ops.server import stop_with_parent


class Command(DeskCommand):
    help = "Send approved replies and events, and do periodic work. On SIGTERM it finishes what it has begun."

    def handle(self, *args: object, **options: object) -> None:
        limit_statements(10 * settings.STATEMENT_SECONDS)
        connection.close()
        outboxes = Outboxes()
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: outboxes.stopping.set())
        stop_with_parent()
        with holding_keys():
            chores = Chores(outboxes.stopping)
            chores.start()
            outboxes.run()
            chores.join()
