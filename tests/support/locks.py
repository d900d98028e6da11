"""Doing something while another transaction holds its locks."""

import threading

from django.db import connection, transaction

from tests.support.cast import at_once
from tests.support.installation import until


def someone_waits_for_me():
    waiting = "SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
    with connection.cursor() as cursor:
        return cursor.execute(waiting).rowcount > 0


def during(change, request, *, outlasts_the_wait=False):
    """What this request returns if it comes while the change isn't committed. It has to wait for the change."""
    has_changed = threading.Event()
    has_answer = threading.Event()

    def change_slowly():
        with transaction.atomic():
            change()
            has_changed.set()
            if outlasts_the_wait:
                until(has_answer.is_set)
            else:
                until(lambda: has_answer.is_set() or someone_waits_for_me())
                assert not has_answer.is_set()

    def ask_meanwhile():
        until(has_changed.is_set)
        answer = request()
        has_answer.set()
        return answer

    return at_once(change_slowly, ask_meanwhile)[1]
