"""Read an inbox's backlog from a real Dovecot, by IMAP over TLS: python -m benchmarks.inbox [MAILS]"""

import random
import sys
import time
from email.utils import formatdate

import psutil
import psycopg
import trustme

from benchmarks.corpus import texts
from benchmarks.rig import installation, tell
from tests.support.dovecot import Dovecot, Mailbox
from tests.support.installation import until
from tests.support.mails import mail

FILE_BYTES = 100_000


def _fill(mailbox: Mailbox, count: int) -> None:
    """Each sender writes twice, on two subjects. Every other mail is HTML, and one in ten has a file."""
    dice = random.Random(1)
    mailbox.count("ALL")  # The first login makes its folder.
    for number in range(count):
        text = "\n\n".join(dice.choices(texts(), k=3))
        body = (f"<div><p>{text}</p></div>", "html") if number % 2 else (text, "plain")
        files = {"scan.pdf": ("application/pdf", dice.randbytes(FILE_BYTES))} if number % 10 == 0 else {}
        sender = f"Dana Lee <c{number // 2}@example.com>"
        mailbox.deliver(mail(*body, files, From=sender, Subject=f"Question {number}", Date=formatdate()))
    mailbox.count("ALL")  # Dovecot indexes them now, and not on our time.


def main(count: int) -> None:
    authority = trustme.CA()
    with installation() as desk, Dovecot(authority, mailboxes=1) as dovecot:
        tell("Filling the mailbox")
        mailbox = dovecot.new_mailbox()
        _fill(mailbox, count)
        authority.cert_pem.write_to_path(desk.folder / "authority.pem")
        desk.env["SSL_CERT_FILE"] = str(desk.folder / "authority.pem")
        desk.run("inbox", "add", "help", mailbox.url_for("imaps"), "--tenant=acme")
        worker = psutil.Process(desk.start("worker").pid)
        with psycopg.connect(desk.database_url, autocommit=True) as database:

            def wait_for(mails: int) -> tuple[float, int]:
                until(lambda: database.execute("SELECT FROM mail_inbox WHERE taken >= %s", [mails]).rowcount, 3600)
                return time.perf_counter(), worker.memory_info().rss // 2**20

            began, _ = wait_for(1)
            _, early = wait_for(count // 10)
            ended, late = wait_for(count)
        print(f"Read {count:,} mails at {count / (ended - began):.0f} a second.")
        print(f"The worker had {early} MB after a tenth of them, and {late} MB at the end.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
