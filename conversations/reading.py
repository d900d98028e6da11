"""Reading a row of chat memory, in every shape that n8n has written."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from conversations.models import Role
from supportdesk.core.lib.text import storable

ROLES = {"user": Role.HUMAN, "assistant": Role.AI, "function": Role.TOOL} | {role.value: role for role in Role}
_ANNOUNCES_CALL = re.compile(r"Calling (tools: |\S+ with input: )")
_THINKING = re.compile(r"\s*<(think|thinking)>")


@dataclass
class Reading:
    role: str
    text: str = ""
    # What a transcript folds away, as (kind, text). The kinds are `tool` and `reasoning`.
    asides: list[tuple[str, str]] = field(default_factory=list)
    is_readable: bool = True


def read(raw: str) -> Reading:
    """A row that makes no sense is a system row that holds its raw text."""
    row = _json(raw)
    kind, fields = _kind_and_fields(row) if isinstance(row, dict) else ("", {})
    if kind not in ROLES:
        return Reading(Role.SYSTEM, raw, is_readable=False)
    reading = Reading(ROLES[kind])
    content = fields.get("content")
    parts = [_part(reading, part) for part in (content if isinstance(content, list) else [content])]
    reading.text = "\n".join(filter(None, parts))
    if reading.role == Role.AI:
        _fold_away(reading, fields)
    reading.text = storable(reading.text)
    reading.asides = [(kind, storable(text)) for kind, text in reading.asides]
    return reading


def _kind_and_fields(row: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """LangChain gives the kind as a word, such as `ai`, or as a class, such as a stream's `AIMessageChunk`."""
    match row:
        case {"type": "constructor", "id": [*_, str(kind)], "kwargs": dict(fields)}:
            pass
        case {"type": str(kind), "data": dict(fields)}:  # Redis nests them.
            pass
        case _:
            kind = str(row.get("type"))
            fields = row
    kind = kind.lower().removesuffix("chunk").removesuffix("message")
    return str(fields.get("role")) if kind in ("chat", "generic") else kind, fields


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _part(reading: Reading, part: Any) -> str:
    match part:
        case str() | None:
            return part or ""
        case {"type": "thinking" | "reasoning" | "redacted_thinking"}:
            reading.asides.append(
                ("reasoning", str(part.get("thinking") or part.get("reasoning") or part.get("text") or ""))
            )
        case {"type": "tool_use" | "tool_call" | "tool-call"}:
            reading.asides.append(("tool", _call(part)))
        case {"text": str(text)}:
            return text
        case {"type": str(kind)}:
            return f"[{kind}]"
        case _:
            return json.dumps(part, ensure_ascii=False)
    return ""


def _call(call: object) -> str:
    if not isinstance(call, dict):
        return str(call)
    return f"{call.get('name')} {json.dumps(call.get('args', call.get('input', {})), ensure_ascii=False)}"


def _fold_away(reading: Reading, fields: dict[str, Any]) -> None:
    extra = fields.get("additional_kwargs")
    calls = fields.get("tool_calls")
    text = reading.text
    if isinstance(extra, dict) and extra.get("reasoning_content"):
        reading.asides.append(("reasoning", str(extra["reasoning_content"])))
    if isinstance(calls, list) and calls:
        reading.asides += [("tool", _call(call)) for call in calls]
        text = "" if _ANNOUNCES_CALL.match(text) else text
    if text.startswith("[Used tools:") and (end := _closing_bracket(text)):
        reading.asides.append(("tool", text[1:end]))
        text = text[end + 1 :].lstrip()
    tag = _THINKING.match(text)
    if tag and f"</{tag[1]}>" in text:
        thought, _, text = text[tag.end() :].partition(f"</{tag[1]}>")
        reading.asides.append(("reasoning", thought.strip()))
        text = text.lstrip()
    reading.text = _unwrapped(text)


def _closing_bracket(text: str) -> int:
    """Where the first bracket closes. A tool's input and result are JSON, with brackets of their own."""
    depth = 0
    for sign in re.finditer(r'"(?:[^"\\\n]|\\.){0,5000}+"|[\[\]]', text):
        depth += {"[": 1, "]": -1}.get(sign[0], 0)
        if not depth:
            return sign.start()
    return max(text.rfind("] "), 0)


def _unwrapped(text: str) -> str:
    """With a Structured Output Parser, the answer is the string `{"output": {"body": "…"}}`."""
    match _json(text) if text.startswith("{") else None:
        case {"output": {"body": str(body)}} | {"output": str(body)} | {"body": str(body)}:
            return body
        case dict() as other:
            return json.dumps(other, ensure_ascii=False)
    return text
