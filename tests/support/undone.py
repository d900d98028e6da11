from contextlib import contextmanager

from django.db import transaction

from supportdesk.core.audit import seals


@contextmanager
def undone():
    """For one example of a property test, which must not see what the last one stored."""
    with transaction.atomic():
        yield
        transaction.set_rollback(True)
    seals._recent.clear()  # A process remembers the last seal, which may be one of those that are gone.
