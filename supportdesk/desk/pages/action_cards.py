"""A draft's actions in the review form: a card for each, with a field for each of its arguments."""

import re
from typing import Any

from django.http import QueryDict

from approvals.catalogue.arguments import as_type, properties_of, shown
from approvals.catalogue.entries import MAX_ACTIONS, Action, catalogue_of, new_key
from approvals.delivery.models import ActionKind
from approvals.models import Draft
from supportdesk.core.lib.text import storable, unix_line_ends

_ADDED = re.compile(r"([0-9a-f]{16}) (.{1,100})")
_TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


def add_card(posted: QueryDict) -> None:
    """For the kind that was chosen. It is stored only with the next version. A reload posts the same key again."""
    if posted.get("actionName"):
        posted.appendlist("newAction", f"{posted.get('actionKey') or new_key()} {posted['actionName']}")


def _on_the_page(posted: QueryDict, draft: Draft) -> list[Action]:
    by_key = {each["key"]: each for each in draft.actions}
    for added in filter(None, map(_ADDED.fullmatch, posted.getlist("newAction")[: 2 * MAX_ACTIONS])):
        by_key.setdefault(added[1], {"key": added[1], "name": storable(added[2]), "arguments": {}, "summary": ""})
    return list(by_key.values())


def _schemas(action: Action, kind: ActionKind | None) -> dict[str, dict[str, Any]]:
    """An argument that the schema doesn't describe keeps the type that it came with."""
    as_given = {name: {"type": _TYPES.get(type(value), "string")} for name, value in action["arguments"].items()}
    described = properties_of(kind) if kind else {}
    return {name: as_given.get(name, {}) | described.get(name, {}) for name in (*described, *as_given)}


def _field_name(action: Action, argument: str) -> str:
    return f"argument-{action['key']}-{argument}"


def _text(action: Action, argument: str, schema: dict[str, Any]) -> str:
    return shown(action["arguments"][argument], schema) if argument in action["arguments"] else ""


def actions_in(posted: QueryDict, draft: Draft) -> list[Action]:
    """An argument whose field wasn't touched keeps its very value, and an emptied one is left out."""
    kept = [each for each in _on_the_page(posted, draft) if each["key"] not in posted.getlist("removeAction")]
    catalogue = catalogue_of(draft.tenant_id) if kept else {}
    actions = []
    for action in kept:
        arguments = dict(action["arguments"])
        for name, schema in _schemas(action, catalogue.get(action["name"])).items():
            before = _text(action, name, schema)
            typed = unix_line_ends(posted.get(_field_name(action, name), before))
            if typed == unix_line_ends(before):
                continue
            arguments.pop(name, None)
            if typed.strip():
                arguments[name] = _value(typed.strip(), schema)
        actions.append({"key": action["key"], "name": action["name"], "arguments": arguments})
    return actions


def _value(typed: str, schema: dict[str, Any]) -> Any:
    choices = {shown(each, schema): each for each in schema.get("enum", [])}
    return choices[typed] if typed in choices else as_type(typed, schema.get("type"))


def cards_for(draft: Draft, posted: QueryDict) -> dict[str, Any]:
    catalogue = catalogue_of(draft.tenant_id)
    cards = [
        {
            **action,
            "is_new": action not in draft.actions,
            "is_removed": action["key"] in posted.getlist("removeAction"),
            "fields": [
                _field(posted, action, name, schema)
                for name, schema in _schemas(action, catalogue.get(action["name"])).items()
            ],
        }
        for action in _on_the_page(posted, draft)
    ]
    return {
        "cards": cards,
        "action_names": list(catalogue) if len(cards) < MAX_ACTIONS else [],
        "next_action_key": new_key(),
        "waiting_actions": [
            kind.name
            for kind in catalogue.values()
            if (kind.paused or kind.held_until) and any(card["name"] == kind.name for card in cards)
        ],
    }


def _field(posted: QueryDict, action: Action, argument: str, schema: dict[str, Any]) -> dict[str, Any]:
    name = _field_name(action, argument)
    value = storable(posted.get(name, _text(action, argument, schema)))
    options = schema.get("enum") or ([True, False] if schema.get("type") == "boolean" else [])
    choices = [shown(each, schema) for each in options]
    return {
        "name": name,
        "label": schema.get("title") or argument,
        "value": value,
        "choices": list(dict.fromkeys(["", *choices, value])) if choices else [],
        "has_lines": "\n" in value or "\r" in value,
    }
