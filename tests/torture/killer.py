"""Keeps three workers running, and kills them, PostgreSQL and Dovecot at seeded points in the script."""

import os
import random
import signal
from collections import Counter
from contextlib import suppress

from tests.support.installation import children_of

WORKERS = 3
DRAFTS_PER_WORKER_KILL, DRAFTS_PER_POSTGRESQL_KILL = 40, 200
DRAFTS_PER_DOVECOT_KILL = 500


class Killer:
    def __init__(self, desk, dovecot, seed, drafts):
        self.dovecot = dovecot
        self.desk, self.dice, self.counts = desk, random.Random(f"{seed} kills"), Counter()
        self.workers = [desk.start("worker") for _ in range(WORKERS)]
        self.worker_kills = self._points(drafts, max(3, drafts // DRAFTS_PER_WORKER_KILL))
        self.postgresql_kills = self._points(drafts, max(1, drafts // DRAFTS_PER_POSTGRESQL_KILL))
        self.dovecot_kills = self._points(drafts, max(1, drafts // DRAFTS_PER_DOVECOT_KILL))
        self.dead_postmaster = None

    def _points(self, drafts, count):
        """Counted in drafts and not in seconds, so that a slow machine gets the same kills."""
        return sorted(self.dice.uniform(0.1, 1) * drafts for _ in range(count))

    @property
    def is_done(self):
        return not (self.worker_kills or self.postgresql_kills or self.dovecot_kills)

    def strike(self, drafts_done):
        """Make the kills that are due. The installation has to bring PostgreSQL back by itself.

        Dovecot's kill waits until a worker is reading from it.
        """
        if self.worker_kills and self.worker_kills[0] <= drafts_done:
            self.worker_kills.pop(0)
            self._kill_worker(self.dice.randrange(WORKERS))
        if self.postgresql_kills and self.postgresql_kills[0] <= drafts_done and self._postgresql_is_back():
            self.postgresql_kills.pop(0)
            self._kill_postgresql()
        if self.dovecot_kills and self.dovecot_kills[0] <= drafts_done and self.dovecot.has_session:
            self.dovecot_kills.pop(0)
            self.dovecot.kill_and_start_again()
            self.counts["dovecot"] += 1
        for place, worker in enumerate(self.workers):
            if worker.poll() is not None:
                self.counts["exited"] += 1
                self.workers[place] = self.desk.start("worker")

    def stop_workers(self):
        for worker in self.workers:
            worker.terminate()
        for worker in self.workers:
            worker.wait(120)

    def _kill_worker(self, place):
        self.workers[place].kill()
        self.workers[place].wait()
        self.workers[place] = self.desk.start("worker")
        self.counts["worker"] += 1

    def _postgresql_is_back(self):
        return self.desk.postmaster != self.dead_postmaster and self.desk.call("/healthz")[0] == 200

    def _kill_postgresql(self):
        """Its backends too, where Linux lists them: left alone, they would finish their statements."""
        self.dead_postmaster = pid = self.desk.postmaster
        backends = children_of(pid)
        self.desk.kill_postgresql()
        for backend in backends:
            with suppress(ProcessLookupError):
                os.kill(backend, signal.SIGKILL)
        self.counts["postgresql"] += 1
