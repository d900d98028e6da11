"""An action's arguments: fitting them to their schema, and putting them into words."""

import json
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from approvals.delivery.models import ActionKind, Approver
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.text import one_line, storable

MAX_CHARS = 10_000
# Past this a float has no cents, and PostgreSQL would give it back as an integer.
MAX_NUMBER = 10**15
_BLANK = re.compile(r"\{([^{}]{1,100})\}")
# A comma before three digits might be either separator.
_NUMBER = re.compile(r"-?\d{1,15}(?:\.\d{1,9}|,\d\d?)?", re.ASCII)
Arguments = dict[str, Any]


def schema_of(kind: ActionKind) -> dict[str, Any]:
    if kind.schema:
        return json.loads(kind.schema)
    blanks = list(dict.fromkeys(_BLANK.findall(kind.sentence)))
    return {"type": "object", "required": blanks} if blanks else {"type": "object"}


def properties_of(kind: ActionKind) -> dict[str, dict[str, Any]]:
    schema = schema_of(kind)
    properties = schema.get("properties") or {name: {} for name in _BLANK.findall(kind.sentence)}
    return {name: _plain(each, schema) for name, each in properties.items() if isinstance(each, dict)}


def _plain(part: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    """With the type and choices that it has by way of `$ref`, or of `anyOf` with null, as generated schemas do."""
    options = [each for each in part.get("anyOf", []) if isinstance(each, dict) and each.get("type") != "null"]
    if len(options) == 1:
        part = options[0] | part
    if "$ref" in part:
        with suppress(Unresolvable, TypeError):
            root = DRAFT202012.create_resource(schema)
            part = Registry().resolver_with_root(root).lookup(part["$ref"]).contents | part
    return part


def check_kind(kind: ActionKind) -> None:
    """What an admin gave must fit together, since a fault would only show when a customer is waiting."""
    try:
        schema = schema_of(kind)
        if not isinstance(schema, dict) or schema.get("type", "object") != "object":
            raise Invalid('schema must describe an object, with "type": "object".', field="schema")
        validator_for(schema, Draft202012Validator).check_schema(schema)
    except (ValueError, TypeError, RecursionError) as error:
        raise Invalid(f"schema isn't valid JSON: {error}.", field="schema") from None
    except SchemaError as error:
        raise Invalid(f"schema is no JSON Schema: {one_line(error.message, 200)}.", field="schema") from None
    if re.search(r'"\$(?:ref|dynamicRef)": "(?!#)', json.dumps(schema)):
        raise Invalid("schema may refer only to its own parts, with a $ref that starts with #.", field="schema")
    if bool(kind.limit_argument) != (kind.limit is not None):
        raise Invalid("A limit needs both an argument and an amount.", field="limit")
    if kind.limit_argument and kind.approver == Approver.REVIEWER:
        raise Invalid(
            "A limit does nothing while any reviewer may approve. Choose who must, over it.", field="approver"
        )
    if schema and not schema.keys() & Draft202012Validator.VALIDATORS.keys():
        raise Invalid('schema has no "type" or "properties". It looks like an example of arguments.', field="schema")
    if re.search("[{}]", _BLANK.sub("", kind.sentence)):
        raise Invalid("sentence has a brace without its pair.", field="sentence")
    known = schema.get("properties")
    for field, names in (("sentence", _BLANK.findall(kind.sentence)), ("limit_argument", [kind.limit_argument])):
        for name in filter(None, names):
            if known and name not in known:
                raise Invalid(f"{field} names “{name}”, which the schema doesn't have.", field=field)


def fitted(kind: ActionKind, given: Arguments) -> Arguments:
    """As they are stored and sent. `"49"` counts as 49 where the schema wants a number, and the other way round."""
    properties = properties_of(kind)
    arguments = {name: as_type(value, properties.get(name, {}).get("type")) for name, value in given.items()}
    arguments = _storable(kind, arguments)
    fault = why_unfit(kind, arguments)
    if fault:
        raise Invalid(f"The action {kind.name} doesn't fit its schema. {fault}", "invalid_action", field="actions")
    return arguments


def as_type(value: Any, wanted: object) -> Any:
    """What can't be read as that type stays as it is."""
    types = wanted if isinstance(wanted, list) else [wanted]
    if "string" in types:
        return str(value) if type(value) is int and types == ["string"] else value
    if not isinstance(value, str) or not wanted:
        return value
    text = value.strip()
    if _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("-").isdecimal() else float(text.replace(",", "."))
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return value


def _storable(kind: ActionKind, arguments: Arguments) -> Arguments:
    def number(text: str) -> float:
        if not abs(float(text)) < MAX_NUMBER:
            raise Invalid(f"The action {kind.name} has a number that is too large. Send it as text.", field="actions")
        return float(text) + 0.0  # PostgreSQL has no negative zero.

    text = json.dumps(arguments, ensure_ascii=False)
    if len(text) > MAX_CHARS:
        raise Invalid(f"The arguments of {kind.name} have over {MAX_CHARS:,} characters.", field="actions")
    if storable(text) != text or "\\u0000" in text:
        raise Invalid(f"The arguments of {kind.name} hold a NUL or half of a surrogate pair.", field="actions")
    return json.loads(text, parse_float=number, parse_constant=number)


def why_unfit(kind: ActionKind, arguments: Arguments) -> str:
    """In decimals, because as floats 49.99 is no multiple of 0.01. The empty registry fetches no schema."""
    schema = json.loads(json.dumps(schema_of(kind)), parse_float=Decimal)
    exact = json.loads(json.dumps(arguments), parse_float=_decimal_or_whole)
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        error = best_match(validator.iter_errors(exact))
    except (Unresolvable, RecursionError):
        return "The schema has a $ref that leads nowhere."
    except ArithmeticError:
        return "A number is too large."
    if not error:
        return ""
    where = ".".join(map(str, error.absolute_path))
    message = re.sub(r"Decimal\('([^']*)'\)", r"\1", error.message)
    if error.validator == "type" and error.validator_value == "number":
        message += ". Write it like 1000 or 49.90"
    return one_line(f"{where}: {message}" if where else message, 300) + "."


def _decimal_or_whole(text: str) -> Decimal | int:
    number = Decimal(text)
    return int(number) if number == int(number) else number


def shown(value: Any, schema: dict[str, Any]) -> str:
    """A number that may have cents is shown with them. No digit is ever rounded away."""
    if isinstance(value, str):
        return value
    if type(value) is float or (type(value) is int and schema.get("type") == "number"):
        whole, _, cents = f"{Decimal(repr(value)):f}".partition(".")
        return whole if schema.get("type") == "integer" else f"{whole}.{cents:0<2}"
    return json.dumps(value, ensure_ascii=False)


def summary_of(kind: ActionKind, arguments: Arguments) -> str:
    """The sentence, and after it every argument that it leaves out, so that none is approved unseen."""
    properties = properties_of(kind)
    in_order = [name for name in dict.fromkeys([*properties, *arguments]) if name in arguments]
    words = {name: shown(arguments[name], properties.get(name, {})) for name in in_order}
    sentence = _BLANK.sub(lambda blank: words.get(blank[1], "—"), kind.sentence)
    sentence = sentence or kind.name.replace("_", " ").capitalize()
    named = _BLANK.findall(kind.sentence)
    others = "; ".join(f"{name}: {text}" for name, text in words.items() if name not in named)
    return f"{sentence} ({others})" if others else sentence
