"""Saved replies, and the standing approvals that they can earn."""
