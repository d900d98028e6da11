"""A receiver's port on loopback: it deals each connection a fault, and plays those that any protocol can have."""

import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import NamedTuple

from tests.torture.faults import DEFER, DROP, STALL, Deck, Fault

# How long a worker waits for a receiver. A stall outlasts it.
TIMEOUT_SECONDS = 2
CLOSED_SECONDS = 0.3
CONNECT_FAULTS = {"connect": (DEFER, STALL, DROP)}


class Arrival(NamedTuple):
    channel: str
    recipient: str
    text: str
    # The name and the bytes of each.
    files: tuple = ()


class Call:
    """One connection. `reach` names each step of the protocol, and the one with the fault ends the call."""

    def __init__(self, sock, fault, receiver):
        self.sock, self.stream, self.fault, self.receiver = sock, sock.makefile("rb"), fault, receiver

    def line(self):
        if not (line := self.stream.readline()).endswith(b"\n"):
            raise ConnectionAbortedError
        return line

    def read(self, size):
        if len(data := self.stream.read(size)) < size:
            raise ConnectionAbortedError
        return data

    def say(self, data):
        self.sock.sendall(data)

    def start_tls(self, context):
        self.stream.close()
        self.sock = context.wrap_socket(self.sock, server_side=True)
        self.stream = self.sock.makefile("rb")

    def close(self):
        self.stream.close()
        self.sock.close()

    def reach(self, step):
        if step != self.fault.step:
            return
        self.receiver.played.append(self.fault)
        if self.fault.kind == DROP:
            self.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # Close with a reset.
        else:
            if self.fault.kind != STALL:
                self.receiver.refuse(self, self.fault.kind)
            self.stream.read()  # Until the worker hangs up.
        raise ConnectionAbortedError


class Receiver:
    """A subclass has `steps`, the faults for each, and the methods `converse(call)` and `refuse(call, kind)`."""

    def __init__(self, channel, seed):
        self.channel, self.deck = channel, Deck(f"{seed} {channel}", CONNECT_FAULTS | self.steps)
        self.arrivals, self.played, self.times = [], [], {}
        self.closing, self.threads, self.tasks = threading.Event(), ThreadPoolExecutor(64), []
        # It never listens. It keeps the port ours while the door is shut.
        self.placeholder = socket.socket()
        self.placeholder.bind(("127.0.0.1", 0))
        self.placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self.address = self.placeholder.getsockname()

    def __enter__(self):
        self.spawn(self._serve)
        return self

    def __exit__(self, *exception):
        self.closing.set()
        with self.placeholder, self.threads:
            for task in self.tasks:  # It grows while tasks run. A fault of the rig's own is raised here.
                task.result()

    def spawn(self, task, *arguments):
        self.tasks.append(self.threads.submit(task, *arguments))

    def keep(self, recipient, text, files=()):
        """The customer has it now."""
        arrival = Arrival(self.channel, recipient, text, tuple(files))
        self.times.setdefault(arrival, time.monotonic())
        self.arrivals.append(arrival)

    def _serve(self):
        while fault := self._accept_until_shut():
            self.played.append(fault)
            if fault.kind == DEFER:
                self.closing.wait(CLOSED_SECONDS)
            else:
                # With its one place in the backlog taken, the kernel leaves further connects unanswered.
                with self._listen(backlog=0), socket.socket() as filler:
                    filler.setblocking(False)
                    filler.connect_ex(self.address)
                    self.closing.wait(TIMEOUT_SECONDS + CLOSED_SECONDS)

    def _listen(self, backlog):
        return socket.create_server(self.address, backlog=backlog, reuse_port=True)

    def _accept_until_shut(self):
        """Returns the fault that shuts the door, or None at the end of the run."""
        with self._listen(backlog=64) as listener:
            listener.settimeout(0.1)
            fault = self.deck.deal()
            while not self.closing.is_set():
                if fault in (Fault("connect", DEFER), Fault("connect", STALL)):
                    return fault
                with suppress(TimeoutError, ConnectionError):
                    self.spawn(self._answer, listener.accept()[0], fault)
                    fault = self.deck.deal()
        return None

    def _answer(self, sock, fault):
        sock.settimeout(60)
        with closing(Call(sock, fault, self)) as call, suppress(OSError):
            call.reach("connect")
            self.converse(call)
