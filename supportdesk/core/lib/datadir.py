"""The data folder, which holds the embedded database and generated secrets."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import platformdirs

# The variable by which our own processes are told where the embedded database writes its port.
PORT_FILE = "SUPPORTDESK_PORT_FILE"


def data_dir() -> Path:
    return Path(os.environ.get("SUPPORTDESK_DATA_DIR") or platformdirs.user_data_dir("supportdesk")).absolute()


def stored_secret(name: str) -> str:
    """A secret made on first use. Of several processes that start together, one wins and all read its value."""
    path = data_dir() / name
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as file, suppress(FileExistsError):
            file.write(secrets.token_hex(32))
            file.flush()
            os.fsync(file.fileno())
            os.link(file.name, path)
    return path.read_text().strip()


def replace_secret(name: str, value: str) -> None:
    with written_whole(data_dir() / name) as file:
        file.write(value.encode())


@contextmanager
def written_whole(path: Path) -> Iterator[IO[bytes]]:
    """A file that only its owner can read, and that is in place only once all of it is on the disk."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        partial = Path(folder, "partial")
        partial.touch(mode=0o600)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    parent = os.open(path.parent, os.O_RDONLY)
    os.fsync(parent)
    os.close(parent)


def avoid_unreadable_home() -> None:
    """libpq looks for a client certificate in the home folder. If it may not, it gives up on TLS, or goes without."""
    try:
        Path("~/.postgresql/postgresql.crt").expanduser().stat()
    except (FileNotFoundError, NotADirectoryError, RuntimeError):
        return
    except OSError:
        os.environ.setdefault("PGSSLCERT", str(data_dir() / "postgresql.crt"))
