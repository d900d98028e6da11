"""Django's admin, limited to one tenant at a time. See docs/extending.md."""

from supportdesk.core.admin.scoped import ScopedAdmin

__all__ = ["ScopedAdmin"]
