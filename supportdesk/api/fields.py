"""Field types that take values the way n8n sends them."""

import base64
import re
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, model_validator
from pydantic.alias_generators import to_camel

from supportdesk.core.lib.moments import read_moment
from supportdesk.core.lib.text import one_line

MAX_INTEGER = 2**31 - 1
# What n8n has in place of a file's data, when it keeps that elsewhere.
_N8N_STORES = ("filesystem", "filesystem-v2", "database", "s3")


def _text(value: object) -> str:
    """Checked by hand, because pydantic's `str` refuses the lone surrogates that we repair or name."""
    if isinstance(value, str):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value).removesuffix(".0")
    raise ValueError(f"must be text, not {describe(value)}")


def describe(value: object) -> str:
    kinds = {bool: "a boolean", dict: "an object", list: "a list", str: "text", type(None): "null"}
    return kinds.get(type(value), "a number")


def _number(value: object) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number, not a boolean")
    if isinstance(value, str) and "{{" in value:
        raise ValueError("holds an expression that n8n didn't evaluate. Switch the field from Fixed to Expression")
    return value.strip() if isinstance(value, str) else value


def _word(value: object) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _texts(value: object) -> Any:
    return [value] if isinstance(value, str) else value


def _object(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        fix = (
            ". In n8n, give it as one expression, such as {{ { name: $json.value } }}" if isinstance(value, str) else ""
        )
        raise ValueError(f"must be an object of names and values, not {describe(value)}{fix}")
    return value


def _base64(value: object) -> bytes:
    """Also in lines, as a data URL, or in the unpadded alphabet for URLs that Gmail's API uses."""
    text = _text(value)
    if text in _N8N_STORES:
        raise ValueError("only says where n8n keeps the file. Get its base64 with an Extract from File node")
    digits = "".join(re.sub(r"\Adata:[^,]{0,200};base64,", "", text).split())
    try:
        return base64.b64decode(digits + "=" * (-len(digits) % 4), altchars="-_", validate=True)
    except ValueError:
        raise ValueError("must be the file's bytes in base64") from None


def _moment(value: object) -> datetime:
    return read_moment(_text(value))


Text = Annotated[str, PlainValidator(_text, json_schema_input_type=str)]
Label = Annotated[str, PlainValidator(lambda value: one_line(_text(value), 200), json_schema_input_type=str)]
Texts = Annotated[list[Text], BeforeValidator(_texts)]
Count = Annotated[int, Field(ge=0, le=MAX_INTEGER), BeforeValidator(_number)]
Money = Annotated[Decimal, Field(ge=0, le=1_000_000), BeforeValidator(_number)]
Moment = Annotated[datetime, PlainValidator(_moment, json_schema_input_type=datetime)]
Bytes = Annotated[bytes, PlainValidator(_base64, json_schema_input_type=str)]
Object = Annotated[dict[str, Any], PlainValidator(_object, json_schema_input_type=dict)]
Word = BeforeValidator(_word)


class Input(BaseModel):
    """A request body. An unknown field is refused by name, and an empty or null one counts as absent."""

    model_config = ConfigDict(extra="forbid", alias_generator=to_camel)

    @model_validator(mode="before")
    @classmethod
    def _without_empty(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError(f"must be an object, not {describe(given)}")
        known = {field.alias for field in cls.model_fields.values()}
        return {name: value for name, value in given.items() if name and not (name in known and _is_empty(value))}


def _is_empty(value: object) -> bool:
    return value is None or value == {} or (isinstance(value, str) and not value.strip())


class Output(BaseModel):
    """The shape of an answer, for the OpenAPI document."""

    model_config = ConfigDict(extra="forbid", alias_generator=to_camel)


class Problem(Output):
    model_config = ConfigDict(extra="allow")

    code: str
    detail: str


PROBLEMS = {frozenset({400, 401, 403, 404, 408, 409, 413, 422, 429, 503}): Problem}
