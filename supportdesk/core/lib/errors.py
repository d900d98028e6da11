"""Refusals: what an action raises when it won't do what was asked.

Pages, the API and commands each show one in their own way. `detail` names the cause and the fix.
"""

from typing import Any


class Refusal(Exception):
    status = 400

    def __init__(self, code: str, detail: str, *, field: str = "", **extra: Any) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        # The input at fault, as the API and commands call it. `detail` may begin with this name.
        self.field = field
        self.extra = extra

    def with_label(self, label: str) -> str:
        """The detail for a form, which calls the field by its label."""
        if self.detail.startswith(f"{self.field} "):
            return label + self.detail.removeprefix(self.field)
        return self.detail.removeprefix(f"{self.field}: ")


class Unauthenticated(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404

    def __init__(self, what: str) -> None:
        super().__init__("not_found", f"There is no such {what}, or it isn't yours to see.")


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413


class TooFast(Refusal):
    status = 429


class Unavailable(Refusal):
    status = 503


class Invalid(Refusal):
    status = 422

    def __init__(self, detail: str, code: str = "invalid", *, field: str = "") -> None:
        super().__init__(code, detail, field=field)
