"""Checks that warn a reviewer about a draft. They never rewrite it."""

# Importing a family of checks registers it.
from approvals.checks import addresses, figures, hidden, leftovers, phrases, promises, sensitive  # noqa: F401
from approvals.checks.registry import Context, Finding, check, run_checks

__all__ = ["Context", "Finding", "check", "run_checks"]
