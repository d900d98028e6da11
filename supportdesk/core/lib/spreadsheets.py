"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import Any

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

# A formula's first sign, at the start or where a spreadsheet that splits on semicolons would see one.
_FORMULA = re.compile(r"""(^|[;\t\n\r])(?=[ "]{0,50}[=+\-@＝＋－＠])|^(?=[\t\r])""")


def _cell(value: object) -> Any:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if isinstance(value, dict):
        value = json.dumps(value, ensure_ascii=False)
    return _FORMULA.sub(lambda found: f"{found[0]}'", value) if isinstance(value, str) else value


def _chunks(header: Sequence[str], batches: Iterable[Iterable[Sequence[Any]]]) -> Iterator[str]:
    yield "\ufeff"  # Without it, Excel doesn't read UTF-8.
    for batch in chain([[header]], batches):
        text = io.StringIO()
        csv.writer(text).writerows(map(_cell, row) for row in batch)
        yield text.getvalue()


def csv_response(name: str, header: Sequence[str], batches: Iterable[Iterable[Sequence[Any]]]) -> Any:
    headers = {"Content-Disposition": content_disposition_header(True, f"{name}.csv") or ""}
    return StreamingHttpResponse(_chunks(header, batches), content_type="text/csv; charset=utf-8", headers=headers)
