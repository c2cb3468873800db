"""Turns a source's cell into the value that the target's column is to hold.

Each converted value is then compared with the source's, as a check would compare them. So a mistake
here refuses a repair, and does not spoil a row.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cached_property
from math import ceil
from typing import Any
from uuid import UUID

import sqlalchemy as sa

from rowcall.connectors.engines.base.spelling import Expression
from rowcall.connectors.relations import FLOATS, NUMBERS, TEMPORAL, Column, Kind
from rowcall.core.model.measures import EXACT
from rowcall.measure.equality import binary, durations, nested, numbers, printed, texts, times
from rowcall.measure.equality.choice import Fields
from rowcall.measure.equality.ends import End, Family
from rowcall.measure.equality.field import Plain, as_text
from rowcall.measure.sides.dates import EPOCH, EPOCH_DIGITS
from rowcall.repair.dialects import dialect_of
from rowcall.repair.dialects.base import Dialect, Stored
from rowcall.repair.dialects.mysql import MySQL
from rowcall.repair.dialects.postgresql import element_text
from rowcall.repair.dialects.sqlite import SQLite
from rowcall.repair.refusals import UnwritableError

INEXACT = "it cannot hold a value of the source exactly"
NO_KNOWN_SPELLING = "rowcall cannot know how the loader spells this type there"
ZERO_DATE = "0000-00-00"
TIME_OF_DAY = re.compile(r"([01]\d|2[0-3]):.*|24:00:00")
# The types of an array's elements, each with what it takes from JSON without changing it.
ELEMENTS: dict[str, tuple[type, ...]] = {
    "text|varchar|character varying|uuid|date": (str,),
    "smallint|integer|bigint": (int,),
    "double|double precision|numeric": (int, Decimal),
    "boolean": (bool,),
}


@dataclass(frozen=True)
class Conversion:
    """One column of the source, and its partner in the target."""

    source: End
    target: End
    fields: Fields
    dialect: Dialect

    @property
    def column(self) -> Column:
        return self.target.column

    @cached_property
    def _is_verbatim(self) -> bool:
        """Whether both have one type on one engine, so that the engine's own text is the value."""
        ours = self.source
        theirs = self.target
        is_one_engine = isinstance(ours.spelling, type(theirs.spelling))
        types = {(end.column.type_name, end.column.scale) for end in (ours, theirs)}
        is_one_type = is_one_engine and len(types) == 1
        field = self.fields.source
        is_moved = isinstance(field, times.Moment) and (
            field.zone != field.other_zone or ours.date_format != theirs.date_format
        )
        is_from_csv = ours.column.empty_is_null or ours.column.decimal_mark
        return is_one_type and not is_moved and not is_from_csv

    @cached_property
    def _reader(self) -> Dialect | None:
        """The dialect that prints the source's values, unless their field selects them whole."""
        if self._is_verbatim:
            return self.dialect
        own = dialect_of(self.source.spelling)
        return own if isinstance(own, SQLite) else None

    def selected(self) -> Expression:
        if self._reader:
            return sa.literal_column(self._reader.printed(self.source.column))
        return self.fields.source.selected()

    def value(self, raw: Any) -> Stored:
        """Gives what the target will hold for a cell that `selected` has fetched."""
        if self._reader:
            raw = self._reader.read(self.source.column, raw)
        if raw is None:
            return None
        try:
            return self.dialect.stored(self.column, raw) if self._is_verbatim else self._proven(raw)
        except UnwritableError:
            raise
        except (ValueError, ArithmeticError, RecursionError):
            raise UnwritableError(INEXACT) from None

    def _proven(self, raw: Any) -> Stored:
        ours, theirs, are_comparable = self.fields
        if not are_comparable:
            raise UnwritableError(NO_KNOWN_SPELLING)
        plain = ours.plain(raw)
        if plain is None:
            return self._for_no_value(raw)
        value = self._converted(raw, plain)
        kept = self.dialect.stored(self.column, value)
        # The elements of an array have been checked one by one.
        if isinstance(value, list):
            return kept
        if not ours.are_equal(ours.values(raw), theirs.values(kept)):
            raise UnwritableError(INEXACT)
        return kept

    def _for_no_value(self, raw: Any) -> Stored:
        """Keeps a zero date where the target can, since its column may be NOT NULL."""
        has_zero_dates = isinstance(self.dialect, MySQL) and self.column.kind in TEMPORAL
        return ZERO_DATE if has_zero_dates and as_text(raw).startswith(ZERO_DATE) else None

    def _converted(self, raw: Any, plain: Plain) -> Stored:
        match self.fields.source:
            case times.Moment():
                return self._moment(str(plain))
            case durations.Duration():
                return self._duration(raw, str(plain))
            case binary.Bits():
                return self._bits(raw, int(str(plain)))
            case numbers.Number() | numbers.Boolean():
                return self._number(raw, str(plain))
            case binary.Uuid():
                return UUID(str(plain)).bytes if self.column.holds_bytes else plain
            case binary.Bytes():
                return self._bytes(raw)
            case nested.Json():
                return self._nested(raw, str(plain))
            case printed.Address() | printed.Point():
                return self._only_into(Family.TEXT, Family.ADDRESS, Family.POINT, value=plain)
            case printed.Printed():
                return self._text_of(raw)
            case texts.Text():
                return self._text(raw)
        raise UnwritableError(NO_KNOWN_SPELLING)

    def _only_into(self, *families: Family, value: Stored) -> Stored:
        is_a_shape = isinstance(self.dialect, MySQL) and self.target.family is Family.POINT
        if self.target.family not in families or is_a_shape:
            raise UnwritableError(NO_KNOWN_SPELLING)
        return value

    def _text_of(self, raw: Any) -> str:
        return raw.decode(errors="surrogateescape") if isinstance(raw, bytes) else as_text(raw)

    def _text(self, raw: Any) -> Stored:
        if isinstance(self.dialect, SQLite) and self.column.kind is Kind.UNTYPED:
            is_untyped = self.source.column.kind is Kind.UNTYPED
            if is_untyped and isinstance(raw, int | float | bytes):
                return raw
        text = str(self.fields.source.shown(self._text_of(raw)))
        if self.column.kind is Kind.INTEGER:
            return int(text)
        return self._only_into(Family.TEXT, Family.POINT, Family.BITS, Family.MOMENT, value=text)

    def _number(self, raw: Any, plain: str) -> Stored:
        column = self.column
        if column.kind is Kind.TEXT:
            return self._number_as_text(raw, plain)
        number = Decimal(plain)
        is_whole = number.is_finite() and number == number.to_integral_value()
        if not self.target.spelling.enforces_types:
            return int(number) if is_whole and abs(number) < 2**63 else float(number)
        if column.kind is Kind.FLOAT32:
            return numbers.as_float32(float(number))
        if column.kind in FLOATS:
            return float(number)
        if column.kind is Kind.BOOLEAN and self.target.spelling.has_booleans:
            return bool(number)
        if column.kind in (Kind.INTEGER, Kind.BOOLEAN):
            return int(number)
        scale = 2 if column.type_name == "money" else column.scale
        if scale is None or not number.is_finite():
            return raw if isinstance(raw, Decimal) else number
        return number.quantize(Decimal(1).scaleb(-scale), context=EXACT)

    def _number_as_text(self, raw: Any, plain: str) -> str:
        if isinstance(self.fields.source, numbers.Boolean) and plain in ("0", "1"):
            word = "true" if plain == "1" else "false"
            most = self.column.most_characters
            return word[0] if most and most < len("false") else word
        return f"{raw:f}" if isinstance(raw, Decimal) else plain

    def _bits(self, raw: Any, number: int) -> Stored:
        column = self.column
        declared = (binary.BITS.match(end.column.type_name) for end in (self.target, self.source))
        width = next((int(found[1]) for found in declared if found and found[1]), None)
        if column.kind in (*NUMBERS, Kind.BOOLEAN):
            return self._number(number, str(number))
        if width is None and isinstance(raw, str | bytes):
            width = len(raw) * (8 if self.source.column.holds_bytes else 1)
        if column.holds_bytes:
            return number.to_bytes(ceil((width or number.bit_length()) / 8))
        return f"{number:0{width or 1}b}"

    def _bytes(self, raw: Any) -> Stored:
        """Gives a cell as bytes. Text that may be hex or base64 needs a prefix that says so."""
        if not binary.holds_bytes(self.column) and self.column.kind is not Kind.UNTYPED:
            raise UnwritableError(NO_KNOWN_SPELLING)
        data = bytes.fromhex(str(self.fields.source.plains(raw)[0]))
        if binary.holds_bytes(self.source.column):
            return data
        own = raw if isinstance(raw, bytes) else as_text(raw).encode()
        if self.source.column.kind is Kind.UNTYPED and isinstance(raw, bytes):
            return own
        if data != own and not own.startswith(binary.HEX_PREFIX.encode()):
            raise UnwritableError(NO_KNOWN_SPELLING)
        return data

    def _moment(self, plain: str) -> Stored:
        field = self.fields.target
        assert isinstance(field, times.Moment)
        if plain in times.ENDS:
            return plain
        when = datetime.fromisoformat(plain)
        kind = self.column.kind
        is_a_day = isinstance(field, times.Day)
        if isinstance(field, times.Day) and kind is Kind.INSTANT:
            return str(when.replace(tzinfo=field.zones[0]).astimezone(UTC))
        when = when.replace(tzinfo=UTC)
        if field.zone:
            with suppress(OverflowError):
                when = when.astimezone(field.zone)
        if date_format := self.target.sure_format:
            return self._formatted(when, date_format)
        if is_a_day:
            return str(when.date()) if kind is Kind.DATE else plain
        # Text has to say its zone, unless stored_in does.
        is_of_an_instant = self.source.column.kind is Kind.INSTANT and kind not in TEMPORAL
        has_a_zone = kind is Kind.INSTANT or (is_of_an_instant and not self.target.side.stored_in)
        return str(when if has_a_zone else when.replace(tzinfo=None))

    def _formatted(self, when: datetime, date_format: str) -> Stored:
        if date_format in EPOCH_DIGITS:
            microseconds = (when - EPOCH) // times.MICROSECOND
            text = str(microseconds * 10 ** EPOCH_DIGITS[date_format] // times.SECOND)
        elif date_format == "epoch_days":
            text = str((when.date() - date(1970, 1, 1)).days)
        else:
            text = when.strftime("%Y%m%d" if date_format == "yyyymmdd" else date_format)
        return int(text) if self.column.kind in NUMBERS else text

    def _duration(self, raw: Any, plain: str) -> Stored:
        type_name = self.column.type_name.lower()
        own = self._text_of(raw)
        is_zoned = durations.ZONED.fullmatch(own)
        if self.column.kind is not Kind.OTHER:
            return own if is_zoned else plain
        if type_name.startswith("interval"):
            if not re.fullmatch(r"interval(\(\d\))?", type_name):
                raise UnwritableError("it keeps only some fields of an interval")
            return plain
        if "months" in plain or not (isinstance(self.dialect, MySQL) or TIME_OF_DAY.match(plain)):
            raise UnwritableError(INEXACT)
        if "with time zone" in type_name:
            return own.replace("Z", "+00") if is_zoned else f"{plain}+00"
        return plain

    def _nested(self, raw: Any, plain: str) -> Stored:
        type_name = self.column.type_name.lower()
        if nested.is_hstore(self.column):
            return _hstore_text(json.loads(plain))
        if type_name.endswith("[]"):
            return _elements(json.loads(plain, parse_float=Decimal), type_name)
        if type_name.startswith("set"):
            return ",".join(map(str, json.loads(plain)))
        if self.target.family is not Family.TEXT and not type_name.startswith("json"):
            raise UnwritableError(NO_KNOWN_SPELLING)
        # Its own text keeps the order of keys and the form of numbers.
        is_json_text = type(self.fields.source) is nested.Json and isinstance(raw, str | bytes)
        is_a_set = self.source.column.type_name.startswith("set")
        return self._text_of(raw) if is_json_text and not is_a_set else plain


def _hstore_text(pairs: Any) -> str:
    if not isinstance(pairs, dict):
        raise UnwritableError(INEXACT)
    return ", ".join(
        f"{element_text(key)}=>{'NULL' if value is None else element_text(str(value))}"
        for key, value in pairs.items()
    )


def _elements(array: Any, type_name: str) -> list[Any]:
    """Gives a flat array whose elements the column takes as they are."""
    element = type_name.removesuffix("[]")
    fitting = (kinds for names, kinds in ELEMENTS.items() if re.fullmatch(names, element))
    kinds = next(fitting, None)
    if kinds is None or not isinstance(array, list):
        raise UnwritableError(NO_KNOWN_SPELLING)
    for item in array:
        if item is None:
            continue
        if type(item) not in kinds or (element.startswith("double") and not _is_a_double(item)):
            raise UnwritableError(INEXACT)
    return array


def _is_a_double(number: int | Decimal) -> bool:
    return Decimal(repr(float(number))) == number
