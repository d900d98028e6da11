"""Migrating an empty database takes twenty seconds, so it is done once, and tests start from copies.

The tests of a first start, an upgrade and a managed host still migrate by themselves.
"""

import fcntl
import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGES = ("approvals", "conversations", "supportdesk", "tickets")


def copy_migrated_folder(target):
    """Fill a data folder with an embedded PostgreSQL that has every table and no rows."""
    Path(target).mkdir(mode=0o700, parents=True, exist_ok=True)
    # Unlike shutil, cp keeps the owner, who isn't us when we are root.
    subprocess.run(
        ["cp", "-pR", *(_original() / name for name in ("postgres", "database_password")), target], check=True
    )


def _original():
    cache = ROOT / ".migrated_cache"
    cache.mkdir(exist_ok=True)
    folder = cache / _fingerprint()
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            unfinished = tempfile.mkdtemp(dir=cache)
            environment = os.environ | {"SUPPORTDESK_DATA_DIR": unfinished, "DATABASE_URL": ""}
            subprocess.run([sys.executable, "-m", "supportdesk", "migrate", "-v0"], env=environment, check=True)
            Path(unfinished).rename(folder)
    return folder


def _fingerprint():
    """It changes with everything that decides what the copy holds."""
    migrations = sorted(path for package in PACKAGES for path in (ROOT / package).rglob("migrations/*.py"))
    digest = hashlib.sha256(os.environ.get("SUPPORTDESK_POSTGRES_BIN", "").encode())
    for path in (*migrations, ROOT / "requirements.txt", ROOT / "supportdesk/ops/embedded.py"):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
