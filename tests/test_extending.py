"""The example of docs/extending.md, installed as an outside app. `tests/outside` uses it in another process."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from django.contrib import admin

from supportdesk.core.admin import ScopedAdmin
from supportdesk.core.admin.site import DeskSite
from supportdesk.core.tenants.models import User
from tickets.models import Ticket

ROOT = Path(__file__).parents[1]


@pytest.mark.long
def test_the_documented_app_works(tmp_path, migrated_database):
    (tmp_path / "acme_desk").mkdir()
    (tmp_path / "acme_desk/__init__.py").touch()
    for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S):
        (tmp_path / name).write_text(code)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")}
    ours = {"SUPPORTDESK_APPS": "acme_desk", "PYTHONPATH": f"{ROOT}:{tmp_path}", "DATABASE_URL": migrated_database}
    for command in ("django makemigrations acme_desk", "pytest -q --tb=short tests/outside/using.py"):
        arguments = [sys.executable, "-m", *command.split()]
        result = subprocess.run(arguments, env=inherited | ours, cwd=ROOT, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("model", "base", "options", "error"),
    [
        (Ticket, admin.ModelAdmin, {}, "E001"),
        (User, ScopedAdmin, {}, "E002"),
        (Ticket, ScopedAdmin, {"raw_id_fields": ["customer"]}, "E003"),
        (Ticket, ScopedAdmin, {"list_filter": [("team", admin.RelatedFieldListFilter)]}, "E004"),
    ],
)
def test_what_cannot_be_honoured_fails_a_check(model, base, options, error):
    site = DeskSite("trial")
    site.register(model, base, **options)
    found = [each.id for each in site.check(None)]
    site.unregister(model)
    assert found == [f"supportdesk.{error}"]
