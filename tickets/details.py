"""What a ticket carries from the team's own systems: its context, its tags and its link to the helpdesk."""

import json
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.text import canonical_name, storable

MAX_CONTEXT_NAMES = 200
MAX_CONTEXT_CHARS = 50_000
MAX_TAGS = 100
MAX_URL = 4000


def clean_context(given: dict[str, Any]) -> dict[str, Any]:
    """A name with no value is left out, as an empty field is."""
    context = {name.strip(): value for name, value in given.items() if name.strip() and value not in (None, "")}
    if len(context) > MAX_CONTEXT_NAMES:
        raise Invalid(f"context has {len(context):,} names, and the limit is {MAX_CONTEXT_NAMES}.", field="context")
    try:
        size = len(json.dumps(context, ensure_ascii=False, allow_nan=False))
    except ValueError:
        raise Invalid("context has a number that is too large. Send it as text.", field="context") from None
    if size > MAX_CONTEXT_CHARS:
        detail = f"context has {size:,} characters, and the limit is {MAX_CONTEXT_CHARS:,}. Send what a reply needs."
        raise Invalid(detail, field="context")
    return _storable(context)


def _storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {storable(name): _storable(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_storable(each) for each in value]
    if isinstance(value, float):
        return value + 0.0  # PostgreSQL has no negative zero.
    return storable(value) if isinstance(value, str) else value


def as_text(context: dict[str, Any]) -> dict[str, str]:
    """As a reviewer reads it, in the order of the names. Two contexts that read alike are the same."""
    return {name: _text(context[name]) for name in sorted(context, key=str.casefold)}


def entries_of(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    """Each single value of a context, with the names that lead to it."""
    if isinstance(value, dict):
        for inner, each in value.items():
            yield from entries_of(each, f"{name} {inner}".strip())
    elif isinstance(value, list):
        for each in value:
            yield from entries_of(each, name)
    else:
        yield name, _text(value)


def _text(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name}: {text}" for name, text in as_text(value).items())
    if isinstance(value, list):
        separator = "\n" if any(isinstance(each, dict | list) for each in value) else ", "
        return separator.join(map(_text, value))
    if isinstance(value, float):
        return f"{Decimal(repr(value)).normalize():f}"  # PostgreSQL gives 1e22 back as a whole number.
    return value.strip() if isinstance(value, str) else json.dumps(value)


def clean_tags(given: Iterable[str]) -> list[str]:
    """In lower case, once each. One text may hold several, as a helpdesk or a person writes them."""
    words = (word for text in given for word in re.split("[,;\n]", text) if word.strip())
    tags = list(dict.fromkeys(canonical_name(word, "tags") for word in words))
    if len(tags) > MAX_TAGS:
        raise Invalid(f"tags has {len(tags):,} entries, and the limit is {MAX_TAGS}.", field="tags")
    return tags


def is_link(text: str) -> bool:
    """Whether the whole text is one web address."""
    return bool(re.fullmatch(r"https?://[^\s/]\S*", text, re.IGNORECASE)) and text.isprintable()


def clean_external_url(given: str) -> str:
    url = given.strip()
    if url and not (is_link(url) and len(url) <= MAX_URL):
        detail = f"externalUrl must be one http:// or https:// link, of at most {MAX_URL:,} characters."
        raise Invalid(detail, field="externalUrl")
    return url
