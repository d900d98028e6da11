"""One target's cases, each under the caps."""

import random
import resource
import signal
import time
from contextlib import contextmanager

import psutil

from tests.fuzz.damage import damaged

# Of this process's own processor time, so that a busy machine doesn't count.
SECONDS = 5
MEGABYTES = 400


def _time_is_up(*_):
    # Not an Exception, which a parser might catch.
    raise SystemExit(f"It took more than {SECONDS} s.")


@contextmanager
def _capped():
    limits = resource.getrlimit(resource.RLIMIT_AS)
    handler = signal.signal(signal.SIGPROF, _time_is_up)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + MEGABYTES * 2**20, limits[1]))
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_AS, limits)
        signal.signal(signal.SIGPROF, handler)


def case(target, seed, number):
    return damaged(random.Random(f"{seed} {number}"), target.samples, target.longest)


def fuzz(target, *, seed, cases):
    """Returns what went wrong, by the case's number, and the seconds of the slowest case."""
    faults = {}
    slowest = 0
    for number in range(cases):
        data = case(target, seed, number)
        began = time.process_time()
        try:
            with _capped():
                target.check(data)
        except (Exception, SystemExit) as fault:
            faults[number] = fault.with_traceback(None)
        slowest = max(slowest, time.process_time() - began)
    return faults, slowest
