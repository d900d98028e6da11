"""Loaded before pytest-django: gives the run a data folder of its own and, without DATABASE_URL, its own PostgreSQL."""

import gc
import os
import tempfile
from contextlib import ExitStack

import pytest

from supportdesk.ops import embedded
from tests.support.migrated import copy_migrated_folder


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config):
    stack = ExitStack()
    early_config.add_cleanup(stack.close)
    for name in ("SUPPORTDESK_URL", "SECRET_KEY", "EMAIL_URL"):
        os.environ.pop(name, None)
    os.environ["DJANGO_SETTINGS_MODULE"] = "supportdesk.settings"
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"  # Playwright keeps an event loop running in the test's thread.
    os.environ["SUPPORTDESK_DATA_DIR"] = stack.enter_context(tempfile.TemporaryDirectory(prefix="supportdesk-"))
    if not os.environ.get("DATABASE_URL"):
        copy_migrated_folder(os.environ["SUPPORTDESK_DATA_DIR"])
        os.environ["TEST_DATABASE_TEMPLATE"] = "supportdesk"
    os.environ["DATABASE_URL"] = stack.enter_context(embedded.database())


def pytest_collection_finish():
    gc.freeze()  # Or each full collection walks every module.
    gc.set_threshold(20_000)
