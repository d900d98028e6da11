"""Finding PostgreSQL's programs, or fetching conda-forge's build where the machine has none."""

import asyncio
import fcntl
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs

from supportdesk.core.lib.errors import Refusal

OLDEST = 15
FETCHED = 18
USUAL_PLACES = (
    "usr/lib/postgresql/*/bin/pg_dump",
    "usr/pgsql-*/bin/pg_dump",
    "opt/homebrew/opt/postgresql*/bin/pg_dump",
    "usr/local/opt/postgresql*/bin/pg_dump",
)


def server_programs(major: int | None) -> Path:
    """The folder of the newest PostgreSQL or, since a cluster opens only with its own version, of that one."""
    installed = _installed("postgres")
    major = major or max(installed, default=FETCHED)
    return installed.get(major) or _fetched_version(major)


def client_programs(server_major: int) -> Path:
    """pg_dump must be at least as new as the server."""
    installed = _installed("pg_dump")
    newest = max(installed, default=0)
    return installed[newest] if newest >= server_major else _fetched_version(max(server_major, FETCHED))


def _installed(program: str) -> dict[int, Path]:
    return {version: folder for folder in _candidates() if (version := _major_of(folder / program)) >= OLDEST}


def _fetched_version(major: int) -> Path:
    return fetched(f"postgresql-{major}", f"postgresql {major}.*")


def _candidates() -> list[Path]:
    chosen = os.environ.get("SUPPORTDESK_POSTGRES_BIN")
    if chosen:
        if chosen != "conda-forge" and not Path(chosen).is_dir():
            raise Refusal("invalid", "SUPPORTDESK_POSTGRES_BIN must be a folder, or conda-forge.")
        return [] if chosen == "conda-forge" else [Path(chosen)]
    found = [path for pattern in USUAL_PLACES for path in Path("/").glob(pattern)]
    on_path = shutil.which("pg_ctl")
    return [path.resolve().parent for path in ([Path(on_path)] if on_path else []) + found]


def _major_of(program: Path) -> int:
    if not program.exists():
        return 0
    said = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    version = re.search(r"\d+", said)
    return int(version[0]) if version else 0


def fetched(name: str, *specs: str) -> Path:
    """The programs of these conda-forge packages, kept in the cache under this name."""
    # Root's home is closed to the unprivileged user that runs the server.
    cache = Path("/var/cache/supportdesk") if os.geteuid() == 0 else platformdirs.user_cache_path("supportdesk")
    prefix = cache / name
    mask = os.umask(0o022)
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (prefix / "complete").exists():
                print(f"Fetching {name} from conda-forge, once.", file=sys.stderr)
                asyncio.run(_install(specs, prefix, cache / "packages"))
                (prefix / "complete").touch()
    finally:
        os.umask(mask)
    return prefix / "bin"


async def _install(specs: tuple[str, ...], prefix: Path, downloads: Path) -> None:
    import rattler  # Large, and needed once.

    try:
        packages = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(packages, target_prefix=prefix, cache_dir=downloads, show_progress=False)
    except Exception as error:
        fix = f"Install {specs[0]}, or set DATABASE_URL."
        raise Refusal("no_postgresql", f"PostgreSQL couldn't be fetched ({error}). {fix}") from None
