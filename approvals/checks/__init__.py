"""Checks that warn a reviewer about a draft. They never rewrite it."""

from approvals.checks.registry import Context, Finding, check, run_checks

__all__ = ["Context", "Finding", "check", "run_checks"]
