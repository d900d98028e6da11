"""Running the web server and the worker together."""

import gc
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from importlib import import_module
from typing import Any

from django.conf import settings
from django.db import connections
from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels

from supportdesk.core.lib.errors import Refusal
from supportdesk.ops.gateway import Gateway


def require_free_port(host: str, port: int) -> None:
    """The server sets SO_REUSEPORT, so it would share a port with another instance and not notice."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, OverflowError) as error:
        raise Refusal("port", f"Can't listen on {host}:{port} ({error}). Choose another with --port.") from None


def serve(*, host: str, port: int, workers: int, with_worker: bool, greeting: str) -> None:
    connections.close_all()
    multiprocessing.set_start_method("spawn", force=True)  # A fork would copy our threads' locks.
    os.environ["SUPPORTDESK_PARENT"] = str(os.getpid())
    address = socket.getaddrinfo(host, port, socket.AF_INET6 if ":" in host else socket.AF_INET)[0][4][0]
    logs: Any = settings.LOGGING
    server = Granian(
        "supportdesk.wsgi",
        address=str(address),
        port=port,
        interface=Interfaces.RSGI,
        workers=workers,
        http=HTTPModes.http1,
        websockets=False,
        respawn_failed_workers=True,
        workers_kill_timeout=10,
        log_level=LogLevels.error,
        log_dictconfig={
            "formatters": logs["formatters"],
            "handlers": dict.fromkeys(["console", "access"], logs["handlers"]["stderr"]),
        },
    )
    worker = _WorkerProcess()
    if with_worker:
        worker.start()
    threading.Thread(target=_announce, args=[host, port, greeting], daemon=True).start()
    try:
        server.serve(target_loader=_load_application, wrap_loader=False)
    finally:
        worker.stop()


def _announce(host: str, port: int, greeting: str) -> None:
    while True:
        with suppress(OSError), closing(HTTPConnection(host, port, timeout=30)) as probe:
            probe.request("GET", "/healthz")
            probe.getresponse()
            return print(greeting, flush=True)
        time.sleep(0.1)


def _load_application() -> Any:
    stop_with_parent()
    from supportdesk.wsgi import django_application

    import_module(settings.ROOT_URLCONF)
    collect_garbage_rarely()
    return Gateway(django_application)


def collect_garbage_rarely() -> None:
    """For a process that stays, once it has imported what it needs."""
    gc.freeze()  # Or each full collection walks every module, and a page waits a tenth of a second for it.
    gc.set_threshold(20_000)  # A request frees nearly all that it makes, so collecting in its midst finds nothing.


def stop_with_parent() -> None:
    """A process that `serve` started stops when `serve` is gone, even by kill -9."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.3)
        os.kill(os.getpid(), signal.SIGTERM)

    parent = os.environ.get("SUPPORTDESK_PARENT")
    if parent:
        threading.Thread(target=watch, args=[int(parent)], daemon=True).start()


class _WorkerProcess(threading.Thread):
    """Keeps one `supportdesk worker` running."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.stopping = threading.Event()

    def run(self) -> None:
        while not self.stopping.is_set():
            with subprocess.Popen([sys.executable, "-m", "supportdesk", "worker"]) as process:
                while not self.stopping.wait(1) and process.poll() is None:
                    pass
                process.terminate()

    def stop(self) -> None:
        self.stopping.set()
        if self.is_alive():
            self.join()
