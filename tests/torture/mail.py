"""Two mail servers that can misbehave at every step of SMTP: a plain one, and one with STARTTLS and a login."""

import base64
import email
import email.policy
import ssl

from tests.support.mails import files_in
from tests.support.receivers import text_of
from tests.torture.door import Receiver
from tests.torture.faults import DEFER, EVERY_WAY, SILENCES

OK = b"250 OK\r\n"


class Mail(Receiver):
    steps = {
        **dict.fromkeys(["greeting", "EHLO", "MAIL", "RCPT", "DATA", "mid-message", "final dot"], EVERY_WAY),
        **dict.fromkeys(["kept", "QUIT"], SILENCES),
    }

    @property
    def settings(self):
        return [f"smtp://127.0.0.1:{self.address[1]}"]

    def converse(self, call):
        call.reach("greeting")
        call.say(b"220 Ready\r\n")
        self.get_acquainted(call)
        _command(call, "MAIL", OK)
        self._take_mail(call)
        # The worker keeps its connection. Each further mail on it has a fault of its own.
        while call.fault.step != "QUIT" and call.line().upper().startswith(b"MAIL"):
            call.fault = self.deck.deal()
            call.reach("MAIL")
            call.say(OK)
            self._take_mail(call)
        call.reach("QUIT")
        call.say(b"221 Bye\r\n")

    def get_acquainted(self, call):
        _command(call, "EHLO", OK)

    def _take_mail(self, call):
        recipient = _command(call, "RCPT", OK).partition("<")[2].partition(">")[0]
        _command(call, "DATA", b"354 Go on\r\n")
        lines = [call.line()]
        call.reach("mid-message")
        lines += [line.removeprefix(b".") for line in iter(call.line, b".\r\n")]
        call.reach("final dot")
        mail = email.message_from_bytes(b"".join(lines), policy=email.policy.default)
        self.keep(recipient, text_of(mail), files_in(mail).items())
        call.reach("kept")
        call.say(OK)

    def refuse(self, call, kind):
        refusal = b"451 Try later\r\n" if kind == DEFER else b"554 No\r\n"
        call.say(refusal)
        if call.fault.step == "EHLO":  # The client falls back on HELO.
            call.line()
            call.say(refusal)


class SecureMail(Mail):
    """A refused login would hold the whole channel for an admin, so the login only stalls or resets."""

    steps = Mail.steps | {"STARTTLS": (DEFER, *SILENCES), "handshake": SILENCES, "AUTH": SILENCES}

    def __init__(self, channel, seed, authority):
        super().__init__(channel, seed)
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(self.context)

    @property
    def settings(self):
        return [f"smtp://desk:secret@127.0.0.1:{self.address[1]}"]

    def get_acquainted(self, call):
        _command(call, "EHLO", b"250-Hello\r\n250 STARTTLS\r\n")
        _command(call, "STARTTLS", b"220 Go on\r\n")
        call.reach("handshake")
        call.start_tls(self.context)
        _command(call, "EHLO", b"250-Hello\r\n250 AUTH PLAIN\r\n")
        login = _command(call, "AUTH", b"235 Welcome\r\n")
        assert base64.b64decode(login.split()[-1]) == b"\0desk\0secret"


def _command(call, verb, answer):
    line = call.line().decode()
    assert line.upper().startswith(verb), f"Expected {verb}, and got {line!r}."
    call.reach(verb)
    call.say(answer)
    return line
