"""Checks that warn a reviewer about a draft. They never rewrite it."""

# Importing a family of checks registers it.
from approvals.checks import (  # noqa: F401
    addresses,
    dates,
    figures,
    form,
    greeting,
    hidden,
    language,
    leftovers,
    phrases,
    promises,
    sensitive,
)
from approvals.checks.registry import Context, Finding, check, run_checks

__all__ = ["Context", "Finding", "check", "run_checks"]
