from functools import cache
from uuid import UUID

from django.conf import settings
from django.urls import get_urlconf, reverse


def link_to(page: str, pk: int | UUID) -> str:
    """`reverse` for a row's admin page, which a list calls hundreds of times."""
    return _link(page, pk, get_urlconf())


def public_link_to(page: str, pk: int | UUID) -> str:
    """For the API and events. It is the same whoever asks, and the row itself says which tenant it leads into."""
    return settings.SUPPORTDESK_URL + _link(page, pk, settings.ROOT_URLCONF)


def _link(page: str, pk: int | UUID, urlconf: object) -> str:
    stand_in = UUID(int=0) if isinstance(pk, UUID) else 9876543210
    before, after = _around(page, stand_in, urlconf)
    return f"{before}{pk}{after}"


@cache
def _around(page: str, stand_in: int | UUID, urlconf: str | None) -> list[str]:
    return reverse(f"admin:{page}", urlconf, args=[stand_in]).rsplit(str(stand_in), 1)
