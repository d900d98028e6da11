"""django-helpdesk from PyPI, in a virtual environment of its own and a second database of our cluster."""

import base64
import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.rig import Installation
from supportdesk.ops.embedded import create_database, free_port

HERE = Path(__file__).parent


class Peer:
    def __init__(self, desk: Installation, tickets: int) -> None:
        self.desk = desk
        self.programs = desk.folder / "peer/bin"
        self.port = free_port()
        if not (self.programs / "gunicorn").exists():
            subprocess.run([sys.executable, "-m", "venv", self.programs.parent], check=True)
            subprocess.run([self.programs / "pip", "install", "-qqq", "-r", HERE / "requirements.txt"], check=True)
        create_database(desk.database_url, "helpdesk")
        self.env = os.environ | {
            "DJANGO_SETTINGS_MODULE": "benchmarks.peer.settings",
            "PEER_DATABASE_URL": desk.database_url.rpartition("/")[0] + "/helpdesk",
            "PEER_STATIC": str(desk.folder / "peer/static"),
            "PYTHONPATH": str(HERE.parent.parent),
        }
        fill = [self.programs / "python", "-m", "benchmarks.peer.fill", str(tickets)]
        self.headers = json.loads(subprocess.check_output(fill, env=self.env))

    def serve(self, workers: int) -> subprocess.Popen:
        options = [f"--bind=127.0.0.1:{self.port}", f"--workers={workers}", "--timeout=180", "--log-level=warning"]
        application = "django.core.wsgi:get_wsgi_application()"
        server = subprocess.Popen(
            [self.programs / "gunicorn", application, *options], env=self.env, cwd=self.desk.folder
        )
        self.desk.callback(server.wait)
        self.desk.callback(server.terminate)
        return server


def listing(words: str = "") -> str:
    """The call by which its list page gets 25 rows: of a search or, its quickest list, of the open tickets."""
    query = {"filtering": {} if words else {"status__in": [1, 2]}, "search_string": words}
    query |= {"sorting": "created", "sortreverse": bool(words)}
    return f"/datatables_ticket_list/{base64.b64encode(json.dumps(query).encode()).decode()}?draw=1&start=0&length=25"
