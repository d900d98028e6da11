"""Connections that are kept open for the next reply. A login over TLS takes twice as long as a mail."""

import atexit
import threading
import time

from approvals.delivery.models import Channel
from approvals.delivery.transports.smtp_session import Session

# Servers allow a few minutes of silence and some hundred messages, and others may need the connection.
IDLE_SECONDS = 10
MAX_MESSAGES = 100

_lock = threading.Lock()
# Each with the time at which it was put back.
_idle: list[tuple[Session, float]] = []
_closer: threading.Timer | None = None


def _settings_of(channel: Channel) -> tuple[object, ...]:
    return channel.pk, channel.encrypted_url, channel.encrypted_oauth, channel.from_address, channel.allow_private


def take(channel: Channel) -> Session | None:
    """One that was opened with the channel as it now is. Any that was opened before a change is closed."""
    with _lock:
        its = [entry for entry in _idle if entry[0].channel.pk == channel.pk]
        outdated = [entry for entry in its if _settings_of(entry[0].channel) != _settings_of(channel)]
        taken = [entry for entry in its if entry not in outdated][-1:]
        _idle[:] = [entry for entry in _idle if entry not in (*outdated, *taken)]
    for session, _ in outdated:
        session.end()
    return taken[0][0] if taken else None


def put_back(session: Session) -> None:
    global _closer
    if session.messages_sent >= MAX_MESSAGES:
        session.end(politely=True)
        return
    session.connection.allow(3 * IDLE_SECONDS)
    with _lock:
        _idle.append((session, time.monotonic()))
        _closer = _closer or _start_closer()


def _start_closer() -> threading.Timer:
    timer = threading.Timer(IDLE_SECONDS / 2, _close_unused)
    timer.daemon = True
    timer.start()
    return timer


def _close_unused() -> None:
    global _closer
    close_idle(IDLE_SECONDS)
    with _lock:
        _closer = _start_closer() if _idle else None


@atexit.register
def close_idle(for_seconds: float = 0) -> None:
    with _lock:
        unused = [entry for entry in _idle if entry[1] <= time.monotonic() - for_seconds]
        _idle[:] = [entry for entry in _idle if entry not in unused]
    for session, _ in unused:
        session.end(politely=True)
