"""The one way out to the network: to the very address that was checked, under a deadline."""

import ipaddress
import math
import socket
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

import certifi

from supportdesk.core.lib.errors import Forbidden

PROBE_TIMEOUT = 10
_TIMED_OUT = "timed out. Check the host, the port and any firewall, and whether the port needs TLS from the start."
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_IPV4_COMPATIBLE = ipaddress.ip_network("::/96")


class PrivateAddress(OSError):
    def __init__(self, host: str) -> None:
        super().__init__(f"{host} is a private or loopback address, which only an operator can allow.")


def is_lasting(error: Exception) -> bool:
    """Whether a failure to connect needs a person, where waiting won't mend it."""
    return isinstance(error, PrivateAddress | ssl.SSLCertVerificationError)


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        wrapped = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 or ip in _IPV4_COMPATIBLE else None
        ip = wrapped or ip.ipv4_mapped or ip.sixtofour or ip
    return ip.is_global and not ip.is_multicast


def resolve(host: str, port: int, *, allow_private: bool) -> list[str]:
    addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    if not allow_private and not all(map(is_public, addresses)):
        raise PrivateAddress(host)
    return addresses


def require_public(host: str, *, field: str) -> None:
    """For an address that someone other than an operator saves."""
    try:
        resolve(host, 0, allow_private=False)
    except PrivateAddress as error:
        raise Forbidden("private_address", str(error), field=field) from None
    except (OSError, UnicodeError):
        pass  # It doesn't resolve yet. Every call checks it again.


@cache
def tls() -> ssl.SSLContext:
    """Checks certificates against the system's authorities, or those in SSL_CERT_FILE."""
    return ssl.create_default_context(cafile=None if ssl.get_default_verify_paths().capath else authorities())


def authorities() -> str:
    """A file of the authorities that we trust. python.org's build for macOS has none, and gets certifi's."""
    return ssl.get_default_verify_paths().cafile or certifi.where()


def _explain(error: BaseException) -> str:
    """What went wrong, and what to check."""
    match error:
        case ssl.SSLCertVerificationError():
            return f"the certificate isn't trusted ({error.verify_message}). Check the host's name, or SSL_CERT_FILE."
        case ssl.SSLError() if error.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
            return (
                "this port doesn't speak TLS from the start. Check the port, or use STARTTLS (for a webhook, http://)."
            )
        case ConnectionRefusedError():
            return "the connection was refused. Check the host and the port, and that the server is running."
        case socket.gaierror():
            return "the host's name wasn't found. Check its spelling."
        case TimeoutError():
            return _TIMED_OUT
    return str(error) or type(error).__name__


@dataclass
class Connection:
    """One connection, cut when its time is up.

    A socket's own timeout starts again with every byte, so a peer that drips would never meet it.
    """

    timeout: float
    allow_private: bool
    timed_out: bool = False
    _handle: socket.socket | None = None
    _deadline: float = math.inf
    _ended: threading.Event = field(default_factory=threading.Event)

    def open(self, host: str, port: int) -> socket.socket:
        """The timeout counts from here, over the look-up and every address tried."""
        deadline = time.monotonic() + self.timeout
        *others, last = resolve(host, port, allow_private=self.allow_private)[:4]
        for address in others:
            with suppress(OSError):
                return self._connect(address, port, deadline, share=0.3)
        return self._connect(last, port, deadline, share=1)

    def _connect(self, address: str, port: int, deadline: float, share: float) -> socket.socket:
        left = deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError("timed out")
        sock = socket.create_connection((address, port), left * share)
        sock.settimeout(None)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._handle = sock.dup()  # TLS takes the socket over; a duplicate can still shut it down.
        self._deadline = deadline
        threading.Thread(target=self._watch, args=[self._handle], daemon=True).start()
        return sock

    def allow(self, seconds: float) -> None:
        """Cut the connection this long from now."""
        self._deadline = time.monotonic() + seconds

    def _watch(self, handle: socket.socket) -> None:
        """It looks twice a second, since the deadline may be brought forward."""
        while (left := self._deadline - time.monotonic()) > 0:
            if self._ended.wait(min(left, 0.5)):
                return
        self.timed_out = True
        with suppress(OSError):
            handle.shutdown(socket.SHUT_RDWR)

    def explain(self, error: Exception) -> str:
        return _TIMED_OUT if self.timed_out else _explain(error)

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._ended.set()
        if self._handle:
            self._handle.close()
