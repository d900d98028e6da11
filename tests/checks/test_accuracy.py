"""The checks on the drafts that they were tuned on, and with a team's own wording."""

import subprocess
import sys

import pytest

from benchmarks.checks import CODES, TUNED_ON, is_right, outcomes

SWEDISH = "Vi återbetalar hela beloppet till ditt kort redan idag."


@pytest.fixture(scope="module")
def results():
    return outcomes(TUNED_ON)


@pytest.mark.parametrize("fault", [*CODES, None])
def test_each_kind_is_caught_and_clean_drafts_are_left_alone(results, fault):
    right = [is_right(case, codes) for case, codes in results if case["fault"] == fault]
    assert sum(right) / len(right) >= (0.9 if fault else 0.97)


def checked_with(folder, text):
    """Wording is read once, so it takes another process."""
    program = f"""
from django.conf import settings
settings.configure(WORDING_FOLDER={str(folder)!r})
from approvals.checks import Context, lexicon, run_checks
lexicon.wordings()
print(*(each.code for each in run_checks({text!r}, Context())))
"""
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)


def test_a_team_adds_a_language(tmp_path):
    (tmp_path / "sv.toml").write_text('promises = ["återbetal*"]', encoding="utf-8")
    assert checked_with(tmp_path, SWEDISH).stdout.split() == ["promise"]


def test_a_mistake_in_a_teams_wording_is_named(tmp_path):
    (tmp_path / "en.toml").write_text('promises = "refund"')
    assert "en.toml: promises must be a list of phrases" in checked_with(tmp_path, "Hello").stderr
