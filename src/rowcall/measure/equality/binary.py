"""Fields of bytes, of bits and of UUIDs, any of which a loader may spell as text."""

import re
from base64 import b64decode, b64encode, urlsafe_b64encode
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any
from uuid import UUID

import sqlalchemy as sa

from rowcall.connectors.engines.base.functions import Sized
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.connectors.relations import Column, Kind
from rowcall.core.model.results import How
from rowcall.measure.equality.field import Field, Plain, Value, as_text, head_of
from rowcall.measure.equality.numbers import TRUTHS, Number
from rowcall.measure.equality.spoilt_text import is_cut, is_in_base64
from rowcall.measure.equality.texts import UUID_LENGTH, UUID_TEXT

UUID_BYTES = 16
UUID_IN_BASE64 = 24
# PostgreSQL writes bytes so.
HEX_PREFIX = "\\x"
HEX = re.compile(rb"(?:\\x|0x)?((?:[0-9a-f]{2})*|(?:[0-9A-F]{2})*)")
BASE64 = re.compile(rb"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
# The base64 of URLs has two other characters.
FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")
# A shorter text without a prefix or padding is often hex or base64 by chance. This only orders the
# readings, all of which are tried.
SHORTEST_LIKELY_SPELLING = 16
FIXED_BYTES = re.compile(r"binary\(\d+\)")
# These come as bytes, and loaders copy them so.
SHAPES_OF_MYSQL = re.compile(r"geom|multi(point|line|poly)|linestring|polygon")
BITS = re.compile(r"(?i)(?:var)?bit\b(?:\((\d+)\))?")


class Uuid(Field):
    """A UUID, of which one side has the engine's own type or 16 bytes.

    Those bytes may as well be a short text, which their column has padded with zeros.
    """

    @property
    def _may_be_short_text(self) -> bool:
        is_text = self.column.kind in (Kind.TEXT, Kind.UNTYPED) and self.column.type_name != "uuid"
        return is_text and self.other.holds_bytes

    def selected(self) -> Expression:
        return self.spelling.hex_of(self.column) if self._hides_bytes else super().selected()

    @property
    def _hides_bytes(self) -> bool:
        return self._may_be_short_text and self.spelling.text_is_bytes

    def _read(self, raw: Any) -> Plain:
        data = bytes.fromhex(raw) if self._hides_bytes else raw
        if self._may_be_short_text:
            data = _as_bytes(data).ljust(UUID_BYTES, b"\0")
        if isinstance(data, bytes | bytearray | memoryview) and len(data) == UUID_BYTES:
            return str(UUID(bytes=bytes(data)))
        text = as_text(data)
        if self._may_be_short_text and len(text) == UUID_IN_BASE64 and text.endswith("=="):
            return str(UUID(bytes=next(decodings(data), b"")))
        return str(UUID(text.removeprefix(HEX_PREFIX)))

    def shown(self, raw: Any) -> Plain:
        """Shows a text that stands for itself as that text."""
        is_text = self._may_be_short_text and not self._hides_bytes and raw is not None
        is_short = is_text and len(_as_bytes(raw)) <= UUID_BYTES and as_text(raw).isprintable()
        return as_text(raw) if is_short else self.plain(raw)

    def how(self, source: Value, target: Value) -> How:
        spelt = decodings(head_of(target).encode(errors="replace"))
        is_spelt = any(data.hex() == head_of(source).replace("-", "") for data in spelt)
        return How.ENCODING if is_spelt else How.OTHER

    def key_text(self) -> str | None:
        if self.column.holds_bytes:
            return f"lower({self.spelling.sql_of(self.spelling.hex_of(self.column))})"
        text = self._own_text
        sql = self._sql
        digits = f"replace({text}, '-', '')"
        if not self._may_be_short_text:
            return f"lower({digits})"
        if self.column.kind is Kind.UNTYPED or not (from_base64 := self._from_base64()):
            return None
        digits = f"replace({digits}, {self.spelling.text_literal(HEX_PREFIX)}, '')"
        padded = f"substring({sql.glued(sql.hex.format(text), repr('0' * 32))}, 1, 32)"
        size = sql.size.format(text)
        return (
            f"lower(CASE WHEN {size} <= {UUID_BYTES} THEN {padded}"
            f" WHEN {size} = {UUID_IN_BASE64} THEN {from_base64} ELSE {digits} END)"
        )

    def _from_base64(self) -> str | None:
        """Gives SQL for the hex digits of a text in base64. Any other would raise an error."""
        text = self._own_text
        if not self._sql.hex_of_base64 or not self.spelling.has_regexp:
            return None
        fits = self.spelling.matches(sa.literal_column(text), "^[A-Za-z0-9+/_-]{21}[AQgw]==$")
        standard = f"replace(replace({text}, '-', '+'), '_', '/')"
        decoded = self._sql.hex_of_base64.format(standard)
        return f"CASE WHEN {self.spelling.sql_of(fits)} THEN {decoded} ELSE {text} END"

    def text(self) -> Sized | None:
        text = self.key_text()
        if not text:
            return None
        # Asking for a size that is known would make the server write the text twice.
        if self.column.type_name.lower() in ("uuid", "binary(16)"):
            return Sized(f"CASE WHEN {self._name} IS NOT NULL THEN '32' END", text)
        return Sized(self._sql.digits.format(self._sql.size.format(text)), text)

    def literals(self, plain: Plain) -> Sequence[str] | None:
        text = str(plain)
        if not UUID_TEXT.fullmatch(text):
            return None
        digits = text.replace("-", "")
        quoted = self.spelling.text_literal
        if self.column.holds_bytes:
            return [self.spelling.bytes_literal(digits)]
        if self.column.type_name.lower() == "uuid":
            return [f"CAST({quoted(text)} AS UUID)" if self.spelling.casts_uuids else quoted(text)]
        texts = [text, text.upper(), digits, digits.upper()]
        if self._may_be_short_text:
            if UUID(text).bytes.rstrip(b"\0").decode(errors="surrogateescape").isprintable():
                return None
            in_base64 = (encode(UUID(text).bytes) for encode in (b64encode, urlsafe_b64encode))
            texts += [HEX_PREFIX + digits, *map(bytes.decode, dict.fromkeys(in_base64))]
        return list(map(quoted, texts))


class Bytes(Field):
    """Bytes, as their hex digits. Text on the other side is their UTF-8, their hex or base64."""

    @property
    def _is_against_text(self) -> bool:
        return not (holds_bytes(self.column) and holds_bytes(self.other))

    @property
    def _has_several_forms(self) -> bool:
        return self._is_against_text

    @property
    def has_a_rough_form(self) -> bool:
        return True

    @cached_property
    def _is_padded(self) -> bool:
        has_fixed_bytes = any(
            FIXED_BYTES.match(column.type_name) for column in (self.column, self.other)
        )
        return has_fixed_bytes and self._is_against_text

    def selected(self) -> Expression:
        is_hidden = self.spelling.text_is_bytes and not self.column.holds_bytes
        return self.spelling.hex_of(self.column) if is_hidden else super().selected()

    def _data(self, raw: Any) -> bytes:
        return bytes.fromhex(raw) if self.spelling.text_is_bytes else _as_bytes(raw)

    def _unpadded(self, data: bytes) -> bytes:
        return data.rstrip(b"\0") if self._is_padded else data

    def _digits(self, data: bytes) -> str:
        return self._unpadded(data).hex()

    def _read(self, raw: Any) -> Plain:
        return self._readings(raw)[0]

    def plains(self, raw: Any) -> Sequence[Plain]:
        return (None,) if self._is_null(raw) else self._readings(raw)

    def _readings(self, raw: Any) -> list[str]:
        """Takes bytes as they are, and a text in every reading, the likeliest first."""
        data = self._data(raw)
        is_a_blob = isinstance(raw, bytes) and self.column.kind is Kind.UNTYPED
        if holds_bytes(self.column) or is_a_blob:
            return [self._digits(data)]
        readings = [*decodings(data), data]
        if not _looks_spelt(data):
            readings.reverse()
        return list(map(self._digits, readings))

    def rough_column(self, cells: Sequence[Any]) -> Sequence[Plain]:
        if not self._is_against_text:
            return self.plain_column(cells)
        return list(map(self._decoded_to_the_end, cells))

    def _decoded_to_the_end(self, raw: Any) -> Plain:
        """Decodes as often as it can, so that bytes and each of their spellings end alike."""
        if raw is None:
            return None
        data = self._unpadded(self._data(raw))
        while data and (decoded := _shorter_reading(data)) is not None:
            data = self._unpadded(decoded)
        return data.hex() or None

    def label(self, plain: Plain) -> str | None:
        if plain is None:
            return None
        text = bytes.fromhex(str(plain)).decode(errors="surrogateescape")
        return text if text.isprintable() and not text.startswith("\\x") else f"\\x{plain}"

    def how(self, source: Value, target: Value) -> How:
        if is_cut(source, target):
            return How.TRUNCATED
        ours = bytes.fromhex(head_of(source))
        theirs = bytes.fromhex(head_of(target))
        is_garbled = theirs in (ours.replace(b"\0", b""), ours.decode(errors="replace").encode())
        is_spelt = is_in_base64(ours, theirs.decode("latin-1"))
        return How.ENCODING if is_garbled or is_spelt else How.OTHER

    def key_text(self) -> str | None:
        if not (self.column.holds_bytes and self.other.holds_bytes):
            return None
        return f"lower({self.spelling.sql_of(self.spelling.hex_of(self.column))})"

    def text(self) -> str | None:
        sha256 = self._sql.sha256_of_bytes if self.key_text() else None
        return sha256 and sha256.format(self._name)

    def literals(self, plain: Plain) -> Sequence[str] | None:
        return [self.spelling.bytes_literal(str(plain))] if self.key_text() else None


class Bits(Number):
    """Bits on one side, and on the other the number, the bytes or the text that they spell."""

    @cached_property
    def _width(self) -> int | None:
        declared = (BITS.match(column.type_name) for column in (self.column, self.other))
        return next((int(found[1]) for found in declared if found and found[1]), None)

    def _read(self, raw: Any) -> Plain:
        if isinstance(raw, int | float | Decimal):
            return int(raw) if raw == int(raw) else as_text(raw)
        if self.column.holds_bytes or (self.column.kind is Kind.UNTYPED and type(raw) is bytes):
            return int.from_bytes(raw)
        text = as_text(raw)
        if self.column.kind is Kind.OTHER or (len(text) == self._width and not text.strip("01")):
            return int(text, 2)
        text = TRUTHS.get(text.lower(), text)
        if text.isdecimal():
            return int(text)
        for data in decodings(text.encode()):
            return int.from_bytes(data)
        raise ValueError

    def text(self) -> None:
        return None


def holds_bytes(column: Column) -> bool:
    return column.holds_bytes or bool(SHAPES_OF_MYSQL.match(column.type_name))


def decodings(text: bytes) -> Iterator[bytes]:
    """Gives the bytes that a text may spell: as a UUID, in hex, or in base64."""
    if len(text) == UUID_LENGTH and UUID_TEXT.fullmatch(text.decode("latin-1")):
        yield UUID(text.decode()).bytes
    if digits := HEX.fullmatch(text):
        yield bytes.fromhex(digits[1].decode())
    unbroken = text.translate(FROM_URL_SAFE, delete=b"\r\n")
    if BASE64.fullmatch(unbroken) and b64encode(data := b64decode(unbroken)) == unbroken:
        yield data


def _shorter_reading(data: bytes) -> bytes | None:
    """Decodes once. Bytes whose base64 would be taken for hex go the way that it will."""
    for decoded in decodings(data):
        return decoded
    in_base64 = b64encode(data)
    return next(decodings(in_base64)) if HEX.fullmatch(in_base64) else None


def _looks_spelt(text: bytes) -> bool:
    is_marked = text.startswith((b"\\x", b"0x")) or text.endswith(b"=")
    return is_marked or len(text) >= SHORTEST_LIKELY_SPELLING


def _as_bytes(raw: Any) -> bytes:
    if isinstance(raw, bytes | bytearray | memoryview):
        return bytes(raw)
    return as_text(raw).encode(errors="backslashreplace")
