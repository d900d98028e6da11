"""A real IMAP server on loopback: pymap, with its mail in memory."""

import imaplib
import subprocess

from supportdesk.ops.embedded import free_port
from tests.n8n import install
from tests.support.installation import until

USER, PASSWORD = "help", "loopback-only"


class Inbox:
    def __init__(self, folder):
        self.port, self.log = free_port(), folder / "imap.log"
        self.credential = {"host": "127.0.0.1", "port": self.port, "user": USER, "password": PASSWORD, "secure": False}

    def __enter__(self):
        listen = ["--host", "127.0.0.1", "--port", str(self.port), "--no-tls", "--no-service", "managesieve"]
        command = [install.IMAP_HOME / "bin/pymap", *listen, "dict", "--demo-user", USER, "--demo-password", PASSWORD]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, cwd=self.log.parent, stdout=log, stderr=log)
        until(lambda: self.process.poll() is not None or self._listens())
        assert self.process.poll() is None, self.log.read_text()
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()

    def _listens(self):
        try:
            imaplib.IMAP4("127.0.0.1", self.port).logout()
        except OSError:
            return False
        return True

    def receive(self, *mails):
        with imaplib.IMAP4("127.0.0.1", self.port) as client:
            client.login(USER, PASSWORD)
            for mail in mails:
                assert client.append("INBOX", None, None, bytes(mail))[0] == "OK"

    def nudge(self):
        """pymap tells an idling client of mail that came just before its IDLE only when something else changes."""
        with imaplib.IMAP4("127.0.0.1", self.port) as client:
            client.login(USER, PASSWORD)
            client.select("INBOX")
            for change in ("+FLAGS", "-FLAGS"):
                client.store("1", change, r"(\Flagged)")
