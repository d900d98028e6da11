import signal
from typing import Any

from supportdesk.ops.commands import DeskCommand
from supportdesk.ops.server import stop_with_parent
from supportdesk.ops.worker import Worker


class Command(DeskCommand):
    help = "Send approved replies, events and summaries. On SIGTERM it finishes the sends that it has begun."

    def handle(self, *args: Any, **options: Any) -> None:
        worker = Worker()
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: worker.stopping.set())
        stop_with_parent()
        worker.run()
