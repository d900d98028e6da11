"""One SMTP connection, driven a step at a time, so that we know on which side of the hand-over a failure fell."""

import base64
import re
import smtplib
import socket
from contextlib import suppress

from approvals.delivery.models import Channel
from approvals.delivery.transports import mail
from supportdesk.core.lib.network import Connection, tls
from supportdesk.core.mailing import oauth
from supportdesk.core.mailing.servers import LoginRefused, Server

Answer = tuple[int, bytes]


class Unsuitable(Exception):
    """The server lacks something that this message needs."""


class Session(smtplib.SMTP):
    def __init__(self, channel: Channel, timeout: float) -> None:
        self.sender = mail.sender_of(channel.from_address)
        super().__init__(local_hostname=self.sender.rpartition("@")[2])
        self.channel = channel
        self.server = Server.of(channel.credentials().url)
        self.connection = Connection(timeout, channel.allow_private)
        self._host = self.server.host
        self.messages_sent = 0

    def _get_socket(self, host: str, port: int, timeout: object) -> socket.socket:
        sock = self.connection.open(host, port)
        return tls().wrap_socket(sock, server_hostname=host) if self.server.speaks_tls_at_once else sock

    def begin(self) -> None:
        """Connect and log in."""
        _expect(self.connect(self.server.host, self.server.port), 220)
        self.ehlo_or_helo_if_needed()
        assert self.sock
        if self.server.wants_starttls(self.sock, is_offered=self.has_extn("starttls")):
            if not self.has_extn("starttls"):
                raise Unsuitable("The server doesn't offer STARTTLS, and mail is never sent in the clear.")
            self.starttls(context=tls())
            self.ehlo_or_helo_if_needed()
        if self.server.user:
            self._log_in()

    def _log_in(self) -> None:
        """smtplib's own login takes only ASCII, where RFC 4616 allows UTF-8."""
        user = self.server.user
        offered = self.esmtp_features.get("auth", "").upper().split()
        if self.channel.encrypted_oauth:
            answer = self._authenticate("XOAUTH2", oauth.login_string(self.channel, user))
        elif "PLAIN" in offered:
            answer = self.docmd("AUTH", "PLAIN " + _encoded(f"\0{user}\0{self.server.password}"))
        elif "LOGIN" in offered:
            answer = self._authenticate("LOGIN", user, self.server.password)
        else:
            raise LoginRefused("The server takes no password, by AUTH PLAIN or LOGIN. Check whether it needs OAuth.")
        if answer[0] >= 500:
            oauth.forget_token(self.channel)
            what = (
                "the user, and that the OAuth client may send for it"
                if self.channel.encrypted_oauth
                else "the user and the password"
            )
            raise LoginRefused(f"The server refused the login: {said(answer).rstrip('.')}. Check {what}.")
        _expect(answer, 235)

    def _authenticate(self, mechanism: str, *responses: str) -> Answer:
        """A token is too long to go with the command. After a bad one, the server's refusal follows an empty line."""
        answer = self.docmd("AUTH", mechanism)
        for response in (*responses, ""):
            if answer[0] == 334:
                answer = self.docmd(_encoded(response))
        return answer

    def address(self, recipient: str, cc: list[str]) -> dict[str, Answer]:
        """Up to the server's word to send the message. Returns its refusal of each Cc that it won't take."""
        option = ""
        if not "".join([self.sender, recipient, *cc]).isascii():
            if not self.has_extn("smtputf8"):
                raise Unsuitable("An address isn't ASCII, and the server doesn't offer SMTPUTF8.")
            option = " SMTPUTF8"
            self.command_encoding = "utf-8"
        commands = [f"MAIL FROM:<{self.sender}>{option}", *(f"RCPT TO:<{each}>" for each in (recipient, *cc)), "DATA"]
        if self.has_extn("pipelining"):
            # RFC 2920. If the recipient is refused we hang up, and with no message nobody gets anything.
            self.send("".join(f"{command}\r\n" for command in commands))
            answers = (self.getreply() for _ in commands)
        else:
            answers = (self.docmd(command) for command in commands)
        _expect(next(answers), 250)
        _expect(next(answers), 250, 251)
        for_cc = {address: next(answers) for address in cc}
        _expect(next(answers), 354)
        return {address: answer for address, answer in for_cc.items() if answer[0] not in (250, 251)}

    def hand_over(self, message: bytes) -> Answer:
        self.send(re.sub(rb"(?m)^\.", b"..", message) + b".\r\n")
        self.messages_sent += 1
        return self.getreply()

    def end(self, *, politely: bool = False) -> None:
        if politely:
            with suppress(OSError):
                self.connection.allow(1)
                self.quit()
        self.close()
        self.connection.close()


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _expect(answer: Answer, *codes: int) -> None:
    if answer[0] not in codes:
        raise smtplib.SMTPResponseException(*answer)


def said(answer: tuple[int, bytes | str]) -> str:
    code, text = answer
    return f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"
