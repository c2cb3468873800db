"""Fields of text, UUIDs, bytes and JSON."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, time
from decimal import Decimal
from functools import cached_property, partial
from typing import Any
from uuid import UUID

import sqlalchemy as sa

from rowcall.connectors.engines.base.functions import Sized
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.connectors.relations import Column, Kind
from rowcall.core.measures import EXACT
from rowcall.core.results import How
from rowcall.measure.equality.field import Field, Long, Plain, Value, as_text

UUID_PATTERN = "-".join(f"[0-9A-Fa-f]{{{digits}}}" for digits in (8, 4, 4, 4, 12))
UUID_TEXT, UUID_LENGTH = re.compile(UUID_PATTERN), 36
PADDED = re.compile(r"(?i)(n?char|character|bpchar)(\(|$)")
# PostgreSQL writes bytes so.
HEX_TEXT = re.compile(rb"\\x(?:[0-9a-f]{2})*")
ISO_TIME = re.compile(r"(?P<day>\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d[-+.:Z\d]*")


class Text(Field):
    """Text that differs in any character, but for CHAR padding and the letter case of a UUID."""

    @cached_property
    def _is_padded(self) -> bool:
        return any(PADDED.match(one.type_name) for one in (self.column, self.other))

    def _read(self, raw: Any) -> Plain:
        text = as_text(raw).rstrip(" ") if self._is_padded else as_text(raw)
        return text.lower() if len(text) == UUID_LENGTH and UUID_TEXT.fullmatch(text) else text

    def shown(self, raw: Any) -> Plain:
        plain = self.plain(raw)
        return as_text(raw) if isinstance(plain, str) and UUID_TEXT.fullmatch(plain) else plain

    def how(self, source: Value, target: Value) -> How:
        ours, theirs = _head(source), _head(target)
        if _is_cut(source, target):
            return How.TRUNCATED
        return How.ENCODING if ours != theirs and _is_garbled(ours, theirs) else How.OTHER

    def _trimmed(self) -> str | None:
        is_exotic = self.column.kind is Kind.OTHER and not self.spelling.prints_any_type
        if is_exotic or self.column.kind not in (Kind.TEXT, Kind.INTEGER, Kind.UNTYPED, Kind.OTHER):
            return None
        text = self._own_text
        text = self._sql.without_trailing.format(text, " ") if self._is_padded else text
        # A collation may take a space for empty text.
        is_filled = f"{self._sql.size.format(text)} > 0"
        return f"CASE WHEN {is_filled} THEN {text} END" if self._empty_is_null else text

    def key_text(self) -> str | None:
        text = self._trimmed() if self.spelling.can_hash else None
        if text is None or Kind.INTEGER in (self.column.kind, self.other.kind):
            return text
        is_uuid = self.spelling.matches(sa.literal_column(text), f"^{UUID_PATTERN}$")
        # The regular expression is costly, so only a text of a UUID's length meets it.
        folded = f"CASE WHEN {self.spelling.sql_of(is_uuid)} THEN lower({text}) ELSE {text} END"
        is_as_long = f"{self._sql.size.format(text)} = {UUID_LENGTH}"
        return f"CASE WHEN {is_as_long} THEN {folded} ELSE {text} END"

    def text(self) -> Sized | None:
        holds_uuids = UUID_LENGTH in (self.column.most_characters, self.other.most_characters)
        text = self.key_text() if holds_uuids else self._trimmed()
        return self._sized(text) if text else None

    def literals(self, plain: Plain) -> Sequence[str] | None:
        text = str(plain)
        if self.column.kind is Kind.INTEGER:
            return [text] if re.fullmatch(r"-?[0-9]{1,38}", text) else None
        # A column's character set may refuse any other literal, and an enum any at all.
        is_safe = text.isascii() and text.isprintable() and not self._is_padded
        if not is_safe or not re.search("(?i)char|text|string", self.column.type_name):
            return None
        cases = [text, text.upper()] if UUID_TEXT.fullmatch(text) else [text]
        return list(map(self.spelling.text_literal, cases))


class Uuid(Field):
    """A UUID, of which one side has the engine's own type or 16 bytes."""

    def _read(self, raw: Any) -> Plain:
        data = raw.encode() if isinstance(raw, str) and self.other.holds_bytes else raw
        if isinstance(data, bytes | bytearray | memoryview) and len(data) == 16:
            return str(UUID(bytes=bytes(data)))
        return str(UUID(as_text(raw).removeprefix("\\x")))

    def key_text(self) -> str | None:
        if self.column.holds_bytes:
            return f"lower({self.spelling.sql_of(self.spelling.hex_of(self.column))})"
        if self.column.kind is Kind.UNTYPED and self.other.holds_bytes:
            return None
        return f"lower(replace({self._own_text}, '-', ''))"

    def text(self) -> Sized | None:
        text = self.key_text()
        return Sized(self._sql.digits.format(self._sql.size.format(text)), text) if text else None

    def literals(self, plain: Plain) -> Sequence[str] | None:
        text = str(plain)
        if not UUID_TEXT.fullmatch(text):
            return None
        digits, quoted = text.replace("-", ""), self.spelling.text_literal
        if self.column.holds_bytes:
            return [self.spelling.bytes_literal(digits)]
        if self.column.type_name.lower() == "uuid":
            return [f"CAST({quoted(text)} AS UUID)" if self.spelling.casts_uuids else quoted(text)]
        return [quoted(one) for one in (text, text.upper(), digits, digits.upper())]


class Bytes(Field):
    """Bytes, as their hex digits. Text on the other side stands for its UTF-8, or spells them."""

    @property
    def _is_against_text(self) -> bool:
        return not (self.column.holds_bytes and self.other.holds_bytes)

    def selected(self) -> Expression:
        is_hidden = self.spelling.text_is_bytes and not self.column.holds_bytes
        return self.spelling.hex_of(self.column) if is_hidden else super().selected()

    def _read(self, raw: Any) -> Plain:
        if self.spelling.text_is_bytes:
            raw = bytes.fromhex(raw)
        is_bytes = isinstance(raw, bytes | bytearray | memoryview)
        data = bytes(raw) if is_bytes else as_text(raw).encode()
        if self._is_against_text and HEX_TEXT.fullmatch(data):
            data = bytes.fromhex(data[2:].decode())
        if self._is_against_text and len(data) == UUID_LENGTH:
            text = data.decode("latin-1")
            data = UUID(text).bytes if UUID_TEXT.fullmatch(text) else data
        return data.hex()

    def label(self, plain: Plain) -> str | None:
        if plain is None:
            return None
        text = bytes.fromhex(str(plain)).decode(errors="surrogateescape")
        return text if text.isprintable() and not text.startswith("\\x") else f"\\x{plain}"

    def how(self, source: Value, target: Value) -> How:
        return How.TRUNCATED if _is_cut(source, target) else How.OTHER

    def key_text(self) -> str | None:
        if self._is_against_text:
            return None
        return f"lower({self.spelling.sql_of(self.spelling.hex_of(self.column))})"

    def text(self) -> str | None:
        md5 = None if self._is_against_text else self._sql.md5_of_bytes
        return md5 and md5.format(self._name)

    def literals(self, plain: Plain) -> Sequence[str] | None:
        return None if self._is_against_text else [self.spelling.bytes_literal(str(plain))]


@dataclass(frozen=True)
class Json(Field):
    """JSON, arrays and records, whatever the order of their keys and the form of their numbers."""

    # Whether both engines are likely to print it alike. If not, hashing it in SQL would be in vain.
    prints_alike: bool = False

    def _read(self, raw: Any) -> Plain:
        if self.column.type_name.startswith("set"):
            raw = list(filter(None, as_text(raw).split(",")))  # Loaders make an array of a SET.
        elif isinstance(raw, str | bytes):
            raw = json.loads(raw, parse_float=Decimal, parse_int=Decimal)
        return _canonical(raw, has_times=self._has_times)

    @cached_property
    def _has_times(self) -> bool:
        """Whether a side declares times inside it, which each engine spells in its own way."""
        return any("time" in one.type_name.lower() for one in (self.column, self.other))

    def how(self, source: Value, target: Value) -> How:
        ours, theirs = _head(source), _head(target)
        return How.ENCODING if ours != theirs and _is_garbled(ours, theirs) else How.OTHER

    def text(self) -> Sized | None:
        return self._sized(self._own_text) if self.prints_alike else None


class ArrayOrItsText(Json):
    """A PostgreSQL array, which a loader may write into text as JSON or as {a,b}."""

    @property
    def is_loose(self) -> bool:
        return True

    def selected(self) -> Expression:
        as_json = super().selected()
        if not is_json(self.column):
            return as_json
        # JSON has no line break of its own.
        both = self._sql.glued(self.spelling.sql_of(as_json), "chr(10)", self._own_text)
        return sa.literal_column(both)

    def _read(self, raw: Any) -> Plain:
        return super()._read(raw.partition("\n")[0] if is_json(self.column) else raw)

    def plains(self, raw: Any) -> Sequence[Plain]:
        plain = self.plain(raw)
        if plain is None:
            return (None,)
        return plain, raw.partition("\n")[2] if is_json(self.column) else as_text(raw)


def _canonical(value: Any, *, has_times: bool) -> str:
    inner = partial(_canonical, has_times=has_times)
    if isinstance(value, Mapping):
        items = (f"{inner(as_text(key))}:{inner(one)}" for key, one in value.items())
        return f"{{{','.join(sorted(items))}}}"
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return f"[{','.join(map(inner, value))}]"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, int | float | Decimal):
        number = Decimal(str(value)).normalize(EXACT)
        # Written out, 1e999999 would take a megabyte.
        return as_text(number) if abs(number.adjusted()) < 40 else str(number)
    text = value.isoformat() if isinstance(value, datetime) else as_text(value)
    return json.dumps(_plain_time(text) if has_times else text, ensure_ascii=False)


def _plain_time(text: str) -> str:
    """Spells a time in one way, and an instant in UTC. Any other text stays as it is."""
    with suppress(ValueError, OverflowError):
        if found := ISO_TIME.fullmatch(text):
            when = datetime.fromisoformat(text) if found["day"] else time.fromisoformat(text)
            if isinstance(when, datetime) and when.tzinfo:
                when = when.astimezone(UTC).replace(tzinfo=None)
            return when.isoformat()
    return text


def is_json(column: Column) -> bool:
    nested = r"(?i)(jsonb?|variant|super|object|array|map|struct|record|row|tuple)\b|.*\]$"
    return bool(re.match(nested, column.type_name))


def _head(value: Value) -> str:
    return value.head if isinstance(value, Long) else str(value)


def _is_cut(source: Value, target: Value) -> bool:
    ours, theirs = (v.length if isinstance(v, Long) else len(str(v)) for v in (source, target))
    return 0 < theirs < ours and _head(source).startswith(_head(target))


def _is_garbled(source: str, target: str) -> bool:
    """Tells whether a wrong character set could have made the one text of the other.

    Only their starts are compared, since a long text is not held whole.
    """
    start, marks = 100, "[?\ufffd]+"
    if source.isascii():
        return False
    theirs = re.sub(marks, "?", target)[:start]
    return any(re.sub(marks, "?", one)[:start] == theirs for one in _garblings(source))


def _garblings(text: str) -> Iterator[str]:
    for lost in ("[^\0-\x7f]", "[^\0-\xff]", "[^\0-\uffff]"):
        yield from (re.sub(lost, mark, text) for mark in ("?", ""))
    for encoding in ("cp1252", "latin-1"):
        yield text.encode(encoding, "replace").decode(encoding)
        yield text.encode(encoding, "replace").decode(errors="replace")
        yield text.encode(errors="replace").decode(encoding, "replace")
    yield from (unicodedata.normalize(form, text) for form in ("NFC", "NFD"))
    yield unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
