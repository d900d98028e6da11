"""A real Dovecot 2.3 on loopback, for IMAP and for sending, with passwords and with OAuth 2."""

import getpass
import grp
import imaplib
import json
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from urllib.parse import parse_qsl, quote
from uuid import uuid4

import psutil
import trustme

from supportdesk.ops.embedded import free_port
from tests.support.installation import children_of, listens, program, until
from tests.support.receivers import MailServer

PASSWORD = "p@ss#1 wörd"
CLIENT = {"client_id": "desk", "client_secret": "client-secret"}
CONFIGURATION = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
listen = 127.0.0.1
protocols = imap submission
default_internal_user = {internal_user}
default_internal_group = {internal_group}
default_login_user = {login_user}
first_valid_uid = 1
mail_location = maildir:{folder}/mail/%n
mail_fsync = never
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.pem
auth_mechanisms = plain login xoauth2
auth_failure_delay = 0
submission_relay_host = 127.0.0.1
submission_relay_port = {relay_port}
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {folder}/oauth2.conf
}}
passdb {{
  driver = passwd-file
  mechanisms = plain login
  args = {folder}/passwords
}}
userdb {{
  driver = static
  args = uid={uid} gid={gid} allow_all_users=yes
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {ports[imap]}
  }}
  inet_listener imaps {{
    port = {ports[imaps]}
  }}
}}
service submission-login {{
  chroot =
  inet_listener submission {{
    port = {ports[smtp]}
  }}
}}
"""


class Dovecot(ExitStack):
    """What is sent through it ends in `relay`. With no `authority`, it can be used only without TLS."""

    def __init__(self, authority=None, *, mailboxes=50):
        super().__init__()
        self.program = program("dovecot")
        self.is_trusted = bool(authority)
        self.authority = authority or trustme.CA()
        self.ports = {scheme: free_port() for scheme in ("imap", "imaps", "smtp")}
        self.users = [f"help{number or ''}@acme.example" for number in range(mailboxes)]
        self.unused = iter(self.users)

    def __enter__(self):
        # Not under pytest's folder, which Dovecot's own users can't enter.
        self.folder = Path(tempfile.mkdtemp(prefix="dovecot-"))
        self.callback(shutil.rmtree, self.folder, ignore_errors=True)
        self.relay = self.enter_context(MailServer())
        self.oauth = self.enter_context(TokenEndpoint())
        self._configure()
        self._start()
        return self

    def _start(self):
        self.process = process = subprocess.Popen([self.program, "-F", "-c", self.folder / "dovecot.conf"])
        self.callback(process.wait)
        self.callback(process.terminate)
        until(lambda: process.poll() is not None or all(map(listens, self.ports.values())))
        assert process.poll() is None, "Dovecot didn't start."

    @property
    def has_session(self):
        with suppress(psutil.NoSuchProcess):
            return any(child.name() == "imap" for child in psutil.Process(self.process.pid).children())
        return False

    def kill_and_start_again(self):
        """Its sessions die too, in the middle of whatever they do."""
        for pid in (self.process.pid, *children_of(self.process.pid)):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()
        until(lambda: not any(map(listens, self.ports.values())))
        self._start()

    def _configure(self):
        is_root = os.geteuid() == 0
        owner = pwd.getpwnam("nobody" if is_root else getpass.getuser())
        internal = pwd.getpwnam("dovecot") if is_root else owner
        self.folder.chmod(0o755)
        (self.folder / "mail").mkdir()
        os.chown(self.folder / "mail", owner.pw_uid, owner.pw_gid)
        certificate = self.authority.issue_cert("127.0.0.1")
        certificate.private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")
        (self.folder / "passwords").write_text("".join(f"{user}:{{PLAIN}}{PASSWORD}\n" for user in self.users))
        (self.folder / "oauth2.conf").write_text(f"tokeninfo_url = {self.oauth.url}?token=\n")
        configuration = CONFIGURATION.format(
            folder=self.folder,
            ports=self.ports,
            relay_port=self.relay.controller.port,
            internal_user=internal.pw_name,
            internal_group=grp.getgrgid(internal.pw_gid).gr_name,
            login_user="dovenull" if is_root else owner.pw_name,
            uid=owner.pw_uid,
            gid=owner.pw_gid,
        )
        (self.folder / "dovecot.conf").write_text(configuration)

    def new_mailbox(self):
        return Mailbox(self, next(self.unused))

    @property
    def logins(self):
        return [line for line in (self.folder / "log").read_text().splitlines() if "Login: user=" in line]


class Mailbox:
    def __init__(self, server, user):
        self.server = server
        self.user = user
        self.url = self.url_for("imap") + ("" if server.is_trusted else "?starttls=off")

    def url_for(self, scheme, password=PASSWORD):
        return f"{scheme}://{quote(self.user)}:{quote(password)}@127.0.0.1:{self.server.ports[scheme]}"

    @contextmanager
    def _client(self):
        with imaplib.IMAP4("127.0.0.1", self.server.ports["imap"]) as client:
            client.authenticate("PLAIN", lambda _: f"\0{self.user}\0{PASSWORD}".encode())
            yield client

    def receive(self, *mails, is_read=False, at=None):
        with self._client() as client:
            for mail in mails:
                assert client.append("INBOX", r"(\Seen)" if is_read else None, at, bytes(mail))[0] == "OK"

    def deliver(self, mail):
        """Straight into its folder, as a mail server does, so it works while Dovecot is down."""
        mails = self.server.folder / "mail"
        maildir = mails / self.user.partition("@")[0]
        unfinished = maildir / "tmp" / uuid4().hex
        unfinished.write_bytes(bytes(mail))
        os.chown(unfinished, mails.stat().st_uid, mails.stat().st_gid)
        unfinished.rename(maildir / "new" / unfinished.name)

    def count(self, which):
        with self._client() as client:
            client.select("INBOX", readonly=True)
            return len(client.search(None, which)[1][0].split())

    def number_anew(self):
        """As after a move to another server: every mail gets a new UID, under a new UIDVALIDITY."""
        for file in (self.server.folder / "mail" / self.user.partition("@")[0]).glob("dovecot*"):
            if "uidvalidity" not in file.name:
                file.unlink()


class TokenEndpoint(ThreadingHTTPServer):
    """It gives tokens for `user`, replaces a refresh token at each use, and tells Dovecot whose a token is."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _TokenHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/token"
        self.user = ""
        self.grants = []
        self.owners = {}
        self.refresh_token = "refresh-0"
        self.numbers = count(1)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _TokenHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        endpoint = self.server
        if not CLIENT.items() <= form.items():
            return self._answer(401, {"error": "invalid_client"})
        if form.get("refresh_token", endpoint.refresh_token) != endpoint.refresh_token:
            return self._answer(400, {"error": "invalid_grant"})
        number = next(endpoint.numbers)
        token = f"token{number}" + "x" * 1500
        endpoint.grants.append(form["grant_type"])
        endpoint.owners[token] = endpoint.user
        endpoint.refresh_token = f"refresh-{number}"
        return self._answer(200, {"access_token": token, "expires_in": 3600, "refresh_token": endpoint.refresh_token})

    def do_GET(self):
        owner = self.server.owners.get(self.path.partition("token=")[2])
        self._answer(200 if owner else 401, {"email": owner} if owner else {"error": "invalid_token"})

    def _answer(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass
