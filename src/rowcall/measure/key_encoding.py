"""How a key column is encoded, so that one key is the same value on both sides."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, tzinfo
from decimal import Decimal
from enum import Enum, auto
from uuid import UUID

from rowcall.connectors.relations import NUMBERS, TEMPORAL, Column, Kind
from rowcall.measure.dates import Dates
from rowcall.measure.values import as_text

SAME_TEXT_EVERYWHERE = (Kind.INTEGER, Kind.TEXT, Kind.DATE, Kind.UNTYPED)
TIMES = (Kind.TIMESTAMP, Kind.INSTANT)
# As MySQL, ClickHouse and DuckDB write the types that keep fewer than six.
UNDECLARED_DIGITS = {"datetime": 0, "DateTime": 0, "TIMESTAMP_S": 0, "TIMESTAMP_MS": 3}
TRUTHS = {"t": "1", "true": "1", "f": "0", "false": "0"}


class KeyEncoding(Enum):
    INTEGER = auto()
    TEXT = auto()
    UUID = auto()
    BYTES = auto()
    # Engines spell the rest differently, so only Python can compare them.
    DATE_COLUMN = auto()
    TIME = auto()
    NUMBER = auto()
    BOOLEAN = auto()
    VALUE = auto()
    # A time that the target keeps with fewer digits, whether rounded or cut, is not compared.
    COARSER_TIME = auto()

    @property
    def can_be_hashed(self) -> bool:
        return self in (KeyEncoding.INTEGER, KeyEncoding.TEXT, KeyEncoding.UUID, KeyEncoding.BYTES)

    def plain(self, value: object, dates: Dates | None, zone: tzinfo | None) -> int | str | None:
        """Gives a value as both sides spell it. One that does not fit is compared as its text.

        `zone` is that of wall times, if the other side's times are instants or have a zone too.
        """
        if self is KeyEncoding.INTEGER and isinstance(value, int):
            return value
        text = as_text(value)
        if text is None or self is KeyEncoding.TEXT:
            return text
        if self is KeyEncoding.COARSER_TIME:
            return ""
        with suppress(ValueError, ArithmeticError):
            match self:
                case KeyEncoding.INTEGER if isinstance(value, Decimal):
                    return int(value)
                case KeyEncoding.UUID:
                    return str(UUID(text))
                case KeyEncoding.DATE_COLUMN if dates:
                    return as_text(dates.parse(value))
                case KeyEncoding.TIME:
                    when = datetime.fromisoformat(text)
                    return as_text(when.replace(tzinfo=when.tzinfo or zone))
                case KeyEncoding.NUMBER:
                    return as_text(Decimal(text))
                case KeyEncoding.BOOLEAN:
                    return TRUTHS.get(text.lower(), text)
        return text


def encoding_of(source: Column, target: Column, dates: Sequence[Dates | None]) -> KeyEncoding:
    """Chooses the encoding of one column of the key, from its types on both sides."""
    if _digits(target) < _digits(source) and {source.kind, target.kind} <= set(TIMES):
        return KeyEncoding.COARSER_TIME
    is_date_column = (source, target) == _differently_dated(*dates)
    return KeyEncoding.DATE_COLUMN if is_date_column else _by_type(source, target)


def _digits(column: Column) -> int:
    """Gives the digits of a second that a time's type keeps, of the six that Python reads."""
    declared = re.search(r"\((\d)", column.type_name)
    return min(int(declared[1]), 6) if declared else UNDECLARED_DIGITS.get(column.type_name, 6)


def holds_bytes(column: Column) -> bool:
    return bool(re.match(r"bytea|(var)?binary|\w*blob", column.type_name.lower()))


def _differently_dated(a: Dates | None, b: Dates | None) -> tuple[Column, Column] | None:
    """Gives the date columns if they hold the same moments in different zones or formats."""
    if not a or not b or a.has_times != b.has_times:
        return None
    ours, theirs = ((d.column.kind, d.date_format, d.has_times and d.stored_in) for d in (a, b))
    return None if ours == theirs else (a.column, b.column)


def _by_type(*columns: Column) -> KeyEncoding:
    kinds = {column.kind for column in columns}
    if any(column.holds_uuids for column in columns):
        return KeyEncoding.UUID
    if all(map(holds_bytes, columns)):
        return KeyEncoding.BYTES
    if all(map(_holds_integers, columns)):
        return KeyEncoding.INTEGER
    if kinds.issubset(SAME_TEXT_EVERYWHERE):
        return KeyEncoding.TEXT
    if kinds.intersection(TEMPORAL):
        return KeyEncoding.TIME
    if Kind.BOOLEAN in kinds:
        return KeyEncoding.BOOLEAN
    return KeyEncoding.NUMBER if kinds.intersection(NUMBERS) else KeyEncoding.VALUE


def _holds_integers(column: Column) -> bool:
    is_whole = column.kind is Kind.DECIMAL and ",0)" in column.type_name
    return is_whole or column.kind is Kind.INTEGER
