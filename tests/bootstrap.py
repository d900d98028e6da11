"""Loaded before pytest-django: gives the run a data folder of its own and, without DATABASE_URL, its own PostgreSQL."""

import os
import tempfile
from contextlib import ExitStack

import pytest

from supportdesk.ops import embedded


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config):
    stack = ExitStack()
    early_config.add_cleanup(stack.close)
    for name in ("SUPPORTDESK_URL", "SECRET_KEY", "EMAIL_URL"):
        os.environ.pop(name, None)
    os.environ["DJANGO_SETTINGS_MODULE"] = "supportdesk.settings"
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"  # Playwright keeps an event loop running in the test's thread.
    os.environ["SUPPORTDESK_DATA_DIR"] = stack.enter_context(tempfile.TemporaryDirectory(prefix="supportdesk-"))
    os.environ["DATABASE_URL"] = stack.enter_context(embedded.database())
