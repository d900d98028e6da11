"""A draft's actions. Each entry has a `name`, `arguments`, the `summary` on its card, and a `key`.

The key stays the same through edits and copies. By it, what is done is never done again.
"""

import json
from collections.abc import Sequence
from decimal import Decimal
from typing import Any
from uuid import uuid4

from approvals.catalogue.arguments import fitted, summary_of, why_unfit
from approvals.delivery.models import ActionKind, Approver
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.prepared import fetch
from supportdesk.core.lib.text import one_line

MAX_ACTIONS = 10
Action = dict[str, Any]


def catalogue_of(tenant_id: int) -> dict[str, ActionKind]:
    return {kind.name: kind for kind in fetch(ActionKind, "tenant_id = %s ORDER BY name", tenant_id)}


def new_key() -> str:
    return uuid4().hex[:16]


def cleaned_actions(tenant_id: int, given: Sequence[Action], *, standing: Sequence[Action] = ()) -> list[Action]:
    """Each has a name and arguments, and may have a key. One that is the same as in `standing` stays as it is there."""
    if len(given) > MAX_ACTIONS:
        raise Invalid(f"A draft can have {MAX_ACTIONS} actions, and this has {len(given):,}.", field="actions")
    unchanged = {(each["key"], request_of(each)): each for each in standing}
    catalogue = catalogue_of(tenant_id) if given else {}
    return [unchanged.get((each.get("key"), request_of(each))) or _entry(catalogue, each) for each in given]


def _entry(catalogue: dict[str, ActionKind], given: Action) -> Action:
    kind = catalogue.get(given["name"].strip().lower())
    if not kind:
        known = f"It has {', '.join(catalogue)}." if catalogue else "It is empty, until an admin adds to it."
        detail = f"The catalogue has no action “{one_line(given['name'], 100)}”. {known}"
        raise Invalid(detail, "unknown_action", field="actions")
    arguments = fitted(kind, given["arguments"])
    key = given.get("key") or new_key()
    return {"key": key, "name": kind.name, "arguments": arguments, "summary": summary_of(kind, arguments)}


def request_of(action: Action) -> str:
    return json.dumps([action["name"], action["arguments"]], sort_keys=True)


def are_all_offered(catalogue: dict[str, ActionKind], actions: Sequence[Action]) -> bool:
    return all(
        each["name"] in catalogue and not why_unfit(catalogue[each["name"]], each["arguments"]) for each in actions
    )


def approvers_for(catalogue: dict[str, ActionKind], actions: Sequence[Action]) -> set[str]:
    kinds = [kind for name, kind in catalogue.items() if any(each["name"] == name for each in actions)]
    return {kind.approver for kind in kinds if _passes_limit(kind, actions)} - {Approver.REVIEWER}


def _passes_limit(kind: ActionKind, actions: Sequence[Action]) -> bool:
    """A draft's actions of one kind count together, and a value that is no number is over any limit."""
    if kind.limit is None:
        return True
    values = [each["arguments"].get(kind.limit_argument) for each in actions if each["name"] == kind.name]
    try:
        return sum(abs(Decimal(str(value))) for value in values) > kind.limit
    except ArithmeticError:
        return True
