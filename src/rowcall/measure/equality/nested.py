"""Fields of JSON, arrays and records."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from rowcall.connectors.engines.base.functions import Sized
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.connectors.relations import Column, Kind
from rowcall.core.model.results import How
from rowcall.measure.equality.elements import Elements
from rowcall.measure.equality.field import Field, Plain, Token, Value, as_text, head_of
from rowcall.measure.equality.json_order import in_order
from rowcall.measure.equality.spoilt_text import is_garbled
from rowcall.measure.equality.texts import Text

QUOTED = r'"((?:[^"\\]|\\.)*)"'
HSTORE_PAIR = re.compile(rf"{QUOTED} ?=> ?(?:{QUOTED}|NULL)(?:, ?|$)", re.DOTALL)
# The types that hold any JSON: a string or a number too. MariaDB's is "json text".
ANY_JSON = re.compile(r"(?i)(jsonb?|json text|variant|super)$")


@dataclass(frozen=True, kw_only=True)
class Json(Field):
    """JSON, arrays and records, whatever the order of their keys and the form of their numbers."""

    elements: Elements
    # Whether both engines are likely to print it alike. If not, hashing it in SQL would be in vain.
    prints_alike: bool = False
    # Whether one side's engine gives an empty array in place of NULL.
    empty_array_is_null: bool = False

    @property
    def _has_several_forms(self) -> bool:
        return self.elements.is_loose or self.elements.may_spell_bytes

    @property
    def _is_a_set(self) -> bool:
        return self.column.type_name.startswith("set")

    def _read(self, raw: Any, *, cuts: bool = False) -> Plain:
        if self._is_a_set:
            raw = list(filter(None, as_text(raw).split(",")))  # Loaders make an array of a SET.
        elif isinstance(raw, str | bytes):
            raw = json.loads(raw, parse_float=Decimal, parse_int=Decimal)
        text = _canonical(raw, self.elements, cuts=cuts)
        return None if self.empty_array_is_null and text == "[]" else text

    def tokens(self, cells: Sequence[Any]) -> Sequence[Token]:
        """Has the json module put each text in order, which is many times quicker than `plain`."""
        if self.empty_array_is_null or not self.elements.are_exact:
            return self.plain_column(cells)
        return list(map(self._token, cells))

    def _token(self, raw: Any) -> Token:
        if isinstance(raw, (str, bytes)) and not self._is_a_set:
            return in_order(raw) or self.plain(raw)
        plain = self.plain(raw)
        return None if plain is None else in_order(str(plain)) or plain

    def plains(self, raw: Any) -> Sequence[Plain]:
        plain = self.plain(raw)
        forms = [plain]
        if plain is not None and self.elements.is_loose:
            with suppress(ValueError, ArithmeticError, RecursionError):
                forms.append(self._read(raw, cuts=True))
        if self._with_bytes_in_base64:
            forms += self._with_bytes_in_base64.plains(raw)
        return forms

    @cached_property
    def _with_bytes_in_base64(self) -> "Json | None":
        elements = self.elements
        if elements.in_base64 or not (elements.has_bytes and elements.may_spell_bytes):
            return None
        return replace(self, elements=replace(elements, in_base64=True))

    def how(self, source: Value, target: Value) -> How:
        ours = head_of(source)
        theirs = head_of(target)
        is_encoded_twice = ours[:1] in ("{", "[") and theirs.startswith(f'"{ours[0]}')
        lost_nuls = "\\u0000" in ours and ours.replace("\\u0000", "") == theirs
        is_spoilt = is_encoded_twice or lost_nuls or is_garbled(source, target)
        return How.ENCODING if is_spoilt else How.OTHER

    def text(self) -> Sized | None:
        return self._sized(self._own_text) if self.prints_alike else None


class JsonInALine(Json):
    """A value of JSON Lines, and the JSON that it is held against. A string is no number here.

    A line has only one null, for JSON's and for SQL's. And many loaders write a whole object or
    list into a string, which then equals both that string and what it holds.
    """

    @property
    def _has_several_forms(self) -> bool:
        return True

    @property
    def has_a_rough_form(self) -> bool:
        return True

    def rough_column(self, cells: Sequence[Any]) -> Sequence[Plain]:
        return self.plain_column(list(map(_out_of_its_string, cells)))

    def _read(self, raw: Any, *, cuts: bool = False) -> Plain:
        text = super()._read(self._unpacked(raw), cuts=cuts)
        return None if text == "null" else text

    def _token(self, raw: Any) -> Token:
        token = super()._token(self._unpacked(raw))
        return None if token == "null" else token

    def plains(self, raw: Any) -> Sequence[Plain]:
        if self._unpacked(raw) is raw:
            return (self.plain(raw),)
        return self.plain(raw), super()._read(raw)

    def _unpacked(self, raw: Any) -> Any:
        return _out_of_its_string(raw) if self.column.json_sql else raw

    def text(self) -> Sized | None:
        """A line's JSON has lost its spacing, so only that of another line is printed alike."""
        are_lines = self.column.json_sql and self.other.json_sql
        return self._sized(self._own_text) if are_lines else None


def _out_of_its_string(raw: Any) -> Any:
    """Gives the object or list that a string of JSON holds, and any other JSON as it is."""
    if isinstance(raw, str | bytes) and as_text(raw[:2]) in ('"{', '"['):
        with suppress(ValueError, RecursionError):
            held = json.loads(raw)
            json.loads(held)
            return held
    return raw


class TextInALine(Text):
    """Text against JSON Lines, where some of the values may be objects or lists."""

    def _read(self, raw: Any) -> Plain:
        text = as_text(raw)
        return (text.startswith(("{", "[")) and in_order(text)) or super()._read(raw)

    def plain_column(self, cells: Sequence[Any]) -> Sequence[Plain]:
        return list(map(self.plain, cells))


class Hstore(Json):
    """PostgreSQL's pairs of texts, which the other side has as printed, as JSON or as a map."""

    def _read(self, raw: Any, *, cuts: bool = False) -> Plain:
        if isinstance(raw, str | bytes) and not HSTORE_PAIR.sub("", as_text(raw)):
            pairs = HSTORE_PAIR.finditer(as_text(raw))
            raw = {_unescaped(pair[1]): pair[2] and _unescaped(pair[2]) for pair in pairs}
        return super()._read(raw, cuts=cuts)


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)


class ArrayOrItsText(Json):
    """A PostgreSQL array, which a loader may write into text as JSON or as {a,b}."""

    @property
    def _has_several_forms(self) -> bool:
        return True

    def selected(self) -> Expression:
        as_json = super().selected()
        if not is_json(self.column):
            return as_json
        # JSON has no line break of its own.
        both = self._sql.glued(self.spelling.sql_of(as_json), "chr(10)", self._own_text)
        return sa.literal_column(both)

    def _read(self, raw: Any, *, cuts: bool = False) -> Plain:
        return super()._read(raw.partition("\n")[0] if is_json(self.column) else raw, cuts=cuts)

    def tokens(self, cells: Sequence[Any]) -> Sequence[Token]:
        return self.plain_column(cells)

    def plains(self, raw: Any) -> Sequence[Plain]:
        if self.plain(raw) is None:
            return (None,)
        printed = raw.partition("\n")[2] if is_json(self.column) else as_text(raw)
        return *super().plains(raw), printed


def _canonical(value: Any, elements: Elements, *, cuts: bool) -> str:
    if isinstance(value, Mapping):
        items = (
            _canonical_text(as_text(key), elements, cuts=cuts)
            + f":{_canonical(member, elements.of_member(as_text(key)), cuts=cuts)}"
            for key, member in value.items()
            if member is not None or not elements.may_omit_nulls
        )
        return f"{{{','.join(sorted(items))}}}"
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return f"[{','.join(_canonical(element, elements, cuts=cuts) for element in value)}]"
    if isinstance(value, str | bytes) and elements.in_base64 and elements.has_bytes:
        # PostgreSQL's JSON has bytes as \x and hex digits.
        data = bytes.fromhex(value.removeprefix("\\x")) if isinstance(value, str) else value
        return json.dumps(b64encode(data).decode())
    if isinstance(value, str):
        value = elements.as_declared(value)
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, int | float | Decimal):
        number = elements.number(Decimal(str(value)), cuts=cuts)
        # Written out, 1e999999 would take a megabyte.
        return as_text(number) if abs(number.adjusted()) < 40 else str(number)
    if isinstance(value, bytes) and "bytea" in f"{elements.source} {elements.target}":
        value = f"\\x{value.hex()}"
    text = value.isoformat() if isinstance(value, datetime) else as_text(value)
    return _canonical_text(text, elements, cuts=cuts)


def _canonical_text(text: str, elements: Elements, *, cuts: bool) -> str:
    return json.dumps(elements.text(text, cuts=cuts), ensure_ascii=False)


def is_json(column: Column) -> bool:
    nested = r"(?i)(jsonb?|variant|super|object|array|map|struct|record|row|tuple)\b|.*\]$"
    return bool(re.match(nested, column.type_name)) or is_hstore(column)


def is_read_as_json(column: Column, other: Column) -> bool:
    """Tells whether a column of JSON Lines keeps the types of its values against its partner."""
    is_of_lines = bool(other.json_sql) and is_json(column)
    return bool(column.json_sql) and (is_of_lines or bool(ANY_JSON.match(other.type_name)))


def with_json_types(column: Column) -> Column:
    return replace(column, kind=Kind.OTHER, type_name="JSON", sql=column.json_sql)


def is_hstore(column: Column) -> bool:
    """Its name comes with a schema if that is not on the search path."""
    return column.type_name.rpartition(".")[2] == "hstore"
