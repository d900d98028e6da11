"""Pages of a list that may be too long to count."""

from functools import cached_property

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet

from supportdesk.core.admin.pages import whole_number
from supportdesk.core.lib.db import capped_count

PAGE_SIZE = 50
MAX_PAGE = 100_000


class Pages(Paginator):
    """Finds a page's ids first, so that the rows before it are neither joined nor counted a second time."""

    def __init__(self, rows: QuerySet, asked: str | None, size: int = PAGE_SIZE) -> None:
        super().__init__(rows, size)
        self.rows = rows
        self.number = min(whole_number(asked, 1), MAX_PAGE) or 1

    @property
    def _start(self) -> int:
        return (self.number - 1) * self.per_page

    @cached_property
    def _ids(self) -> list[object]:
        """With one of the next page, if there is one. A page past the end gives way to the last."""
        ids = self.rows.prefetch_related(None).values_list("pk", flat=True)
        found = list(ids[self._start :][: self.per_page + 1])
        if found or self.number == 1:
            return found
        total = capped_count(self.rows, self._start)
        self.number = max(0, total - 1) // self.per_page + 1
        return list(ids[self._start :][: self.per_page])

    @cached_property
    def count(self) -> int:
        return len(self._ids) + self._start

    @cached_property
    def current_ids(self) -> Page:
        return Page(self._ids[: self.per_page], self.number, self)

    @cached_property
    def current(self) -> Page:
        rows = list(self.rows.filter(pk__in=self.current_ids.object_list))
        return Page(rows, self.number, self)
