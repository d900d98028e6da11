from functools import cache
from uuid import UUID

from django.urls import reverse


def link_to(page: str, pk: int | UUID) -> str:
    """`reverse` for a row's admin page, which a list calls hundreds of times."""
    before, after = _around(page, UUID(int=0) if isinstance(pk, UUID) else 9876543210)
    return f"{before}{pk}{after}"


@cache
def _around(page: str, stand_in: int | UUID) -> list[str]:
    return reverse(f"admin:{page}", args=[stand_in]).split(str(stand_in))
