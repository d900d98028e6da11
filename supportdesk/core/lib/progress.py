"""How a long action tells its caller that it is getting on."""

from collections.abc import Callable

# It is called with how many more things have been done.
Progress = Callable[[int], object]


def unwatched(count: int) -> None:
    """For callers that show no progress."""
