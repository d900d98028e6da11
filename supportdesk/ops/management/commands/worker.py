import logging
import signal
import time

from django.conf import settings
from django.db import OperationalError, connection

from supportdesk.core.lib.connections import limit_statements
from supportdesk.ops.chores import Chores
from supportdesk.ops.commands import PlainCommand, prepare_database
from supportdesk.ops.keys import holding_keys
from supportdesk.ops.outboxes import Outboxes
from supportdesk.ops.server import collect_garbage_rarely, stop_with_parent


class Command(PlainCommand):
    help = "Send approved replies and events, and do periodic work. On SIGTERM it finishes what it has begun."

    def handle(self, *args: object, **options: object) -> None:
        stop_with_parent()
        _wait_for_database()
        limit_statements(10 * settings.STATEMENT_SECONDS)
        connection.close()
        collect_garbage_rarely()
        outboxes = Outboxes()
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: outboxes.stopping.set())
        with holding_keys():
            chores = Chores(outboxes.stopping)
            chores.start()
            outboxes.run()
            chores.join()


def _wait_for_database() -> None:
    """It may start after us, or be restarting."""
    last_reason = ""
    while True:
        try:
            return prepare_database()
        except OperationalError as error:
            connection.close()
            reason = str(error).splitlines()[0]
            if reason != last_reason:
                logging.getLogger(__name__).warning("The worker is waiting for the database: %s", reason)
            last_reason = reason
            time.sleep(1)
