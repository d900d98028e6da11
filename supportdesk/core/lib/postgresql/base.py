"""Django's PostgreSQL backend, which looks the embedded database's port up again for each connection."""

import os
from pathlib import Path
from typing import Any

from django.db.backends.postgresql import base

from supportdesk.core.lib.datadir import PORT_FILE


class DatabaseWrapper(base.DatabaseWrapper):
    def get_connection_params(self) -> dict[str, Any]:
        """It comes back on another port if some other program has taken its own."""
        params = super().get_connection_params()
        if PORT_FILE in os.environ:
            params["port"] = Path(os.environ[PORT_FILE]).read_text() or params["port"]
        return params
