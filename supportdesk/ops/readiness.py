"""Whether a request could be stored just now. A full disk still answers `SELECT 1`."""

import os
import tempfile

from django.db import DatabaseError, InterfaceError, connection, transaction

from supportdesk.core.lib.datadir import PORT_FILE, data_dir

PROBE_BYTES = 256 * 1024
# A new table needs new space. A row in an old one might fit where another was deleted.
_PROBE = "CREATE TEMPORARY TABLE readiness ON COMMIT DROP AS SELECT repeat('x', 1024) FROM generate_series(1, 256)"
_DISK_FULL = "53100"
_READ_ONLY = "25006"


def why_not_ready() -> str:
    """Empty if all is well."""
    # Large requests wait in the first. The second has the embedded database, which stops when its disk is full.
    folders = [tempfile.gettempdir()]
    if PORT_FILE in os.environ:
        folders.append(str(data_dir()))
    for folder in folders:
        try:
            with tempfile.TemporaryFile(dir=folder) as file:
                file.write(os.urandom(PROBE_BYTES))
        except OSError as error:
            return f"This machine's disk takes no more: {error.strerror}."
    try:
        with transaction.atomic():
            connection.cursor().execute(_PROBE)
    except (DatabaseError, InterfaceError) as error:
        code = getattr(error.__cause__, "sqlstate", None)
        if code == _DISK_FULL:
            return "The database's disk is full."
        if code == _READ_ONLY:
            return "The database is read-only, as a managed one becomes when its disk is full."
        return "The database can't be reached, or takes no writes."
    return ""
