"""Words for search. We split text ourselves: PostgreSQL's parser keeps `-7731` and a Japanese sentence whole."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from django.apps import apps
from django.contrib.postgres.search import SearchVectorField
from django.db import connection, models
from django.db.models.functions import Coalesce

from supportdesk.core.lib.phones import clean_phone, may_be_same_phone, phone_in

MAX_INDEXED = 100_000
# The last position that a tsvector can hold.
MAX_WORDS = 16_383
MAX_QUERY = 200
# Words that COMMON of the FIRST_READ newest rows hold are found sooner by reading on than through the index.
FIRST_READ = 1000
COMMON = 4
MOST_READ = 60_000
# What no index finds, such as the middle of a name, a quick search looks for in this many of the newest rows.
RECENT = 3000
# New words wait in a list of this size and join the index together, which halves their cost. A search reads the list.
PENDING_KB = 512
# The list of a table that takes many words. `join_pending_words` empties it before it fills, unless writes flood in.
LARGE_PENDING_KB = 4096
PHONE_DIGITS = 9
SHORTEST_BEGINNING = 3
SNIPPET = 220

# Scripts that put no space between words are indexed as overlapping pairs of characters.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
_WORD = re.compile(rf"[0-9]{{1,64}}|[{_UNSPACED}]+|(?:[^\W0-9_{_UNSPACED}]|[\u0900-\u0963\u0970-\u0dff]){{1,64}}")
_ASCII_WORD = re.compile(r"[a-z]{1,64}|[0-9]{1,64}")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad\u200b-\u200d]")
_LONG_RUN_OF_MARKS = re.compile(r"([^\w\x00-\x7f]{30})")
_PHONE = re.compile(r"[0-9](?:[ ().\-/]{0,2}[0-9]){8,14}")
_WHOLE_NUMBER = re.compile(rf"\+?{_PHONE.pattern}")


class _Folding(dict[int, str]):
    def __missing__(self, code: int) -> str:
        plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", chr(code)).casefold())
        self[code] = str(unicodedata.decimal(chr(code), unicodedata.normalize("NFC", plain)))
        return self[code]


_FOLDING = _Folding(str.maketrans({"ø": "o", "Ø": "o", "ł": "l", "Ł": "l", "đ": "d", "Đ": "d", "ı": "i"}))


def _composed(text: str) -> str:
    """NFC. Sorting a run of accents takes the square of its length, so a long run is composed in pieces."""
    return "".join(unicodedata.normalize("NFC", piece) for piece in _LONG_RUN_OF_MARKS.split(text))


def fold(text: str) -> str:
    """Without case and accents."""
    return text.lower() if text.isascii() else _composed(text).translate(_FOLDING)


def _words(folded: str) -> list[str]:
    if folded.isascii():
        return _ASCII_WORD.findall(folded)
    words: list[str] = []
    for run in _WORD.findall(folded):
        words += [run[start : start + 2] for start in range(len(run))] if _IS_UNSPACED(run) else [run]
    return words


def _is_phone(term: str) -> bool:
    return bool(_PHONE.fullmatch(term.strip('"+(')))


def _phone_word(number: str) -> str:
    """The end of a number is the same with or without its country code."""
    return "#" + re.sub(r"\D", "", number)[-PHONE_DIGITS:]


def index_of(text: str, tenant_id: int) -> str:
    """A tsvector. It names its tenant, so that the index alone narrows a search to one."""
    folded = fold(text[:MAX_INDEXED])
    placed = [f"{word}:{place}" for place, word in enumerate(_words(folded)[:MAX_WORDS], 1)]
    return " ".join([f"@{tenant_id}", *placed, *map(_phone_word, _PHONE.findall(folded)[:100])])


@dataclass(frozen=True)
class Query:
    """Every term must be found. A term is a "quoted phrase", or what stands between spaces, such as ORD-7731."""

    terms: list[str]

    @classmethod
    def parse(cls, typed: str) -> "Query":
        folded = fold(typed[:MAX_QUERY]).strip()
        phone = phone_in(folded)
        if _is_phone(phone):
            return cls([folded if _is_phone(folded) else phone])
        return cls([term for term in re.findall(r'["“„][^"“”]+["”“]|\S+', folded) if _words(term)])

    def tsquery(self, tenant_id: int) -> str:
        return " & ".join([f"@{tenant_id}", *map(_phrase, self.terms)])

    def tsquery_of_beginnings(self, tenant_id: int) -> str:
        """Finds words that only begin as these do, for a name that is half typed."""
        words = [word for term in self.terms for word in _words(term)]
        beginnings = [
            f"{word}:*" if len(word) >= SHORTEST_BEGINNING and not word.isdecimal() else word for word in words
        ]
        return " & ".join([f"@{tenant_id}", *beginnings])

    def is_misled_by(self, text: str) -> bool:
        """The index knows a long number by its last digits. This tells whether the text has only others that end so."""
        for term in filter(_is_phone, self.terms):
            folded = fold(text[:MAX_INDEXED])
            numbers = [each for each in _WHOLE_NUMBER.findall(folded) if _phone_word(each) == _phone_word(term)]
            wanted = clean_phone(term)
            is_among_them = any(may_be_same_phone(clean_phone(each), wanted) for each in numbers)
            if numbers and not is_among_them and f" {' '.join(_words(term))} " not in f" {' '.join(_words(folded))} ":
                return True
        return False

    def snippet(self, text: str) -> list[tuple[str, bool]]:
        """The text around the first hit, in pieces, each with whether it is a hit."""
        text = " ".join(_composed(text[:MAX_INDEXED]).split())
        origin = range(len(text)) if text.isascii() else [n for n, sign in enumerate(text) for _ in _FOLDING[ord(sign)]]
        pattern = "|".join(map(_pattern, self.terms))
        hits = [(origin[hit.start()], origin[hit.end() - 1] + 1) for hit in re.finditer(pattern, fold(text)) if hit[0]]
        done = (
            text.rfind(" ", max(0, hits[0][0] - 90), max(0, hits[0][0] - 60)) + 1 or max(0, hits[0][0] - 90)
            if hits
            else 0
        )
        end = done + SNIPPET
        pieces = [("…" if done else "", False)]
        for start, stop in hits:
            if done <= start < end:
                pieces += [(text[done:start], False), (text[start:stop], True)]
                done = stop
        return [*pieces, (text[done:end] + ("…" if len(text) > end else ""), False)]


def _phrase(term: str) -> str:
    words = _words(term)
    if len(words[-1]) == 1 and _IS_UNSPACED(words[-1]):
        words[-1] += ":*"  # In the text, more may follow it.
    phrase = " <-> ".join(words)
    return f"({phrase} | {_phone_word(term)})" if _is_phone(term) else f"({phrase})"


def _pattern(term: str) -> str:
    if _is_phone(term):
        return r"\D{0,2}".join(_phone_word(term)[1:])
    runs = _WORD.findall(term)
    before, after = ("0-9" if run[0].isdigit() else "a-z" if run.isascii() else "\0" for run in (runs[0], runs[-1]))
    return f"(?<![{before}])" + r"[\W_]{0,10}".join(map(re.escape, runs)) + f"(?![{after}])"


class WordsField(SearchVectorField):
    """Holds `index_of` a row's text. Given the field that it is `of`, it follows that at every save."""

    def __init__(self, *args: Any, of: str = "", **options: Any) -> None:
        super().__init__(*args, **options)
        self.of = of

    def pre_save(self, model_instance: Any, add: bool) -> Any:
        if self.of:
            return index_of(getattr(model_instance, self.of), model_instance.tenant_id)
        return super().pre_save(model_instance, add)


@WordsField.register_lookup
class Finds(models.Lookup):
    """`words__finds=tsquery`. A cast, where `to_tsquery` would parse the words again."""

    lookup_name = "finds"
    template = "{} @@ %s::tsquery"

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        column, params = self.process_lhs(compiler, connection)
        return self.template.format(column), (*params, self.rhs)


@WordsField.register_lookup
class Reads(Finds):
    """The same, row by row. No index serves a function, so the planner can't choose one."""

    lookup_name = "reads"
    template = "ts_match_vq({}, %s::tsquery)"


def newest_matches(
    rows: models.QuerySet,
    tsquery: str,
    *,
    by: str,
    wanted: int,
    among: models.QuerySet,
    is_narrowed: bool,
) -> list[tuple[Any, Any]]:
    """Try the newest rows, where a common word is found at once, and only then the index, which finds a rare one.

    Left to choose, the planner walks every row for an absent word, or sorts every match of a common one.
    `among` is the tenant's rows that an index lists by time, and `is_narrowed` says that `rows` may be far fewer.
    """
    keyed = rows.values_list("pk", by)
    times = among.order_by(f"-{by}").values_list(by, flat=True)
    depth = FIRST_READ
    while True:
        edge = times[depth : depth + 1].first()
        newer = models.Q(**{f"{by}__gte": edge}) if edge else models.Q()
        recent = list(keyed.filter(newer, words__reads=tsquery).order_by(f"-{by}", "-pk")[:wanted])
        if len(recent) == wanted or not edge:
            return recent
        if depth == MOST_READ:
            break
        # Where the words are common, and only a phrase or a filter is rare, the index would bring up most rows.
        loosely = tsquery.replace("<->", "&")
        if len(recent) < COMMON and not (
            (is_narrowed or loosely != tsquery) and times.filter(newer, words__reads=loosely)[COMMON : COMMON + 1]
        ):
            break
        depth = min(MOST_READ, 2 * depth * wanted // (len(recent) + 1))
    # No index has this order.
    return list(keyed.filter(words__finds=tsquery).order_by(Coalesce(by, by).desc(), "-pk")[:wanted])


def join_pending_words() -> None:
    """Move waiting words into their indexes, so that no search reads a long list and no request pays for the move."""
    for model in apps.get_models():
        for index in model._meta.indexes:
            if getattr(index, "gin_pending_list_limit", None):
                connection.cursor().execute("SELECT gin_clean_pending_list(%s::regclass)", [index.name])


class WithoutWords(models.Manager):
    """Only the index reads `words`, so rows are loaded without them."""

    def get_queryset(self) -> Any:
        return super().get_queryset().defer("words")
