from functools import cache
from uuid import UUID

from django.urls import reverse

_STAND_IN = {int: 9876543210, UUID: UUID(int=0)}


def link_to(page: str, pk: int | UUID) -> str:
    """`reverse` for a row's admin page, which a list calls hundreds of times."""
    before, after = _around(page, type(pk))
    return f"{before}{pk}{after}"


@cache
def _around(page: str, kind: type) -> list[str]:
    return reverse(f"admin:{page}", args=[_STAND_IN[kind]]).split(str(_STAND_IN[kind]))
