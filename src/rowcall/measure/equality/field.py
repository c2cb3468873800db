"""What every field can do, whatever its type."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cached_property
from operator import length_hint
from types import NoneType
from typing import Any, NamedTuple

from rowcall.config.columns import Within
from rowcall.connectors.engines.base.functions import Functions, Sized
from rowcall.connectors.engines.base.spelling import Expression, Spelling
from rowcall.connectors.relations import TEMPORAL, Column, Kind
from rowcall.core.model.measures import EXACT
from rowcall.core.model.results import How
from rowcall.measure.equality.long_texts import MOST_HELD, Long, LongTexts

# A value as both sides spell it.
Plain = int | str | None
# What Python hashes of a cell. Equal tokens stand for equal values; unequal ones prove nothing.
Token = Plain | float
# A longer text stands in a row's text as its hash, since engines limit the length of a result.
MOST_BYTES_IN_A_ROW = 200
# Two equal cells of one of these types are alike in every way, which 0.0 and -0.0 are not.
SIMPLE_TYPES = {str, bytes, int, bool, date}
FLAT_TYPES = {*SIMPLE_TYPES, float, Decimal, datetime, NoneType}


Value = Plain | Long


class Held(NamedTuple):
    """Stands for a fetched cell that is too large to keep, or cannot be hashed."""

    values: tuple[Value, ...]


@dataclass(frozen=True)
class Field:
    """One side's column, read such that its values can be held against the other side's."""

    spelling: Spelling
    column: Column
    # The other side's column.
    other: Column
    within: Within | None = field(default=None, kw_only=True)
    # Where it puts the whole of each long text, if that is to be shown.
    long_texts: LongTexts | None = field(default=None, kw_only=True, compare=False)

    def selected(self) -> Expression:
        return self.spelling.exact(self.column)

    def plain(self, raw: Any) -> Plain:
        """Gives a fetched value as both sides spell it. One that does not fit stays its text."""
        if self._is_null(raw):
            return None
        try:
            return self._read(raw)
        except (ValueError, ArithmeticError, RecursionError):
            return self._unread(raw)

    def _is_null(self, raw: Any) -> bool:
        return raw is None or (self._empty_is_null and not as_text(raw))

    def _read(self, raw: Any) -> Plain:
        raise NotImplementedError

    def _unread(self, raw: Any) -> str:
        return as_text(raw)

    def plain_column(self, cells: Sequence[Any]) -> Sequence[Plain]:
        """Gives each cell's plain value. Where that is safe, a repeated cell is read only once."""
        types = set(map(type, cells)) - {NoneType}
        if len(types) > 1 or not types <= SIMPLE_TYPES:
            return list(map(self.plain, cells))
        plains = {cell: self.plain(cell) for cell in set(cells)}
        return [plains[cell] for cell in cells]

    def tokens(self, cells: Sequence[Any]) -> Sequence[Token]:
        """Gives each cell's token: its plain value, unless another form is quicker to make.

        A cell's token must not depend on the other cells.
        """
        return self.plain_column(cells)

    def tokens_of_held(self, cells: Sequence[Any]) -> Sequence[Token | Held]:
        """Gives the tokens of cells that have been through `held`. A `Held` is its own token."""
        if Held not in map(type, cells):
            return self.tokens(cells)
        return [cell if isinstance(cell, Held) else self.tokens([cell])[0] for cell in cells]

    def plains(self, raw: Any) -> Sequence[Plain]:
        """Gives the plain value, and then those that other faithful ways of copying would give.

        With `within`, the value as it is comes before them, since the distance is taken from that.
        """
        return (self.plain(raw),)

    @property
    def is_loose(self) -> bool:
        """Whether equal values may have other plain ones, so that no hash can pair them."""
        return self.within is not None or self._has_several_forms

    @property
    def _has_several_forms(self) -> bool:
        """Whether the target may have any of a value's `plains`, by rounding or cutting."""
        return False

    @property
    def has_one_form(self) -> bool:
        """Whether equal values are all but sure to have the same plain value on both sides."""
        return not self.is_loose

    @property
    def has_a_rough_form(self) -> bool:
        """Whether `rough_column` gives equal values one form, so that a key can be hashed by it."""
        return not self.is_loose

    def rough_column(self, cells: Sequence[Any]) -> Sequence[Plain]:
        """Gives each cell a form that equal values share. If it `is_loose`, others may share it."""
        return self.plain_column(cells)

    def otherwise(self) -> "Field":
        """Gives a field that cuts where this one rounds, or the reverse; else the same field."""
        return self

    def value(self, raw: Any) -> Value:
        return raw.values[0] if isinstance(raw, Held) else self._shortened(self.plain(raw))

    def values(self, raw: Any) -> Sequence[Value]:
        """Two cells are equal if they have one of these in common."""
        return raw.values if isinstance(raw, Held) else list(map(self._shortened, self.plains(raw)))

    def _shortened(self, plain: Plain) -> Value:
        if not isinstance(plain, str) or len(plain) <= MOST_HELD:
            return plain
        long = Long.of(plain)
        if self.long_texts:
            self.long_texts.keep(long, plain)
        return long

    def are_equal(self, source: Sequence[Value], target: Sequence[Value]) -> bool:
        """Tells by their `values` whether two cells are equal, or as near as `within` asks."""
        if not set(source).isdisjoint(target):
            return True
        reach = self.reach(source)
        return bool(reach and any(reach[0] <= at <= reach[1] for at in self.positions(target)))

    def reach(self, source: Sequence[Value]) -> tuple[Decimal, Decimal] | None:
        """Gives the lowest and the highest position that `within` allows a copy of this cell."""
        if not self.within or not (positions := self.positions(source)):
            return None
        lowest = min(positions)
        highest = max(positions)
        return (
            EXACT.subtract(lowest, self.within.around(lowest)),
            EXACT.add(highest, self.within.around(highest)),
        )

    def positions(self, values: Sequence[Value]) -> list[Decimal]:
        """Places a cell on the line of its numbers or microseconds, if it has such a place."""
        return []

    @cached_property
    def may_be_long(self) -> bool:
        column = self.column
        is_typed = self.spelling.enforces_types
        is_open = column.kind in (Kind.TEXT, Kind.UNTYPED, Kind.OTHER)
        return not is_typed or (is_open and (column.most_characters or MOST_HELD + 1) > MOST_HELD)

    def held(self, cells: Sequence[Any]) -> Sequence[Any]:
        """Makes fetched cells small and hashable, such that `value` still reads them alike."""
        if not self.may_be_long:
            return cells
        are_flat = FLAT_TYPES.issuperset(map(type, cells))
        if are_flat and max(map(length_hint, cells)) <= MOST_HELD:
            return cells
        return list(map(self._held, cells))

    def _held(self, raw: Any) -> Any:
        is_text = isinstance(raw, str | bytes)
        is_small = len(raw) <= MOST_HELD if is_text else not isinstance(raw, Iterable)
        return raw if is_small else Held(tuple(self.values(raw)))

    def shown(self, raw: Any) -> Plain:
        """Gives a part of a key as a person or a loader would look for it."""
        return self.plain(raw)

    def label(self, plain: Plain) -> str | None:
        """Names the segment of a plain value."""
        return None if plain is None else str(plain)

    def how(self, source: Value, target: Value) -> How:
        """Tells in what way two values differ, of which neither is NULL."""
        return How.OTHER

    def offset(self, source: Value, target: Value) -> Decimal | None:
        """Gives target minus source, if the type has such a thing."""
        return None

    @property
    def can_be_written(self) -> bool:
        """Whether its engine vouches for `key_text` and `text`."""
        return self.spelling.can_write(self.column, self.other)

    def key_text(self) -> str | None:
        """Gives SQL for a text that is equal on both sides if and only if the values are."""
        return None

    def text(self) -> str | Sized | None:
        """Gives SQL for a text that is equal on both sides only if the values are."""
        return self.key_text()

    def literals(self, plain: Plain) -> Sequence[str] | None:
        """Gives literals by which an index finds the rows with this value, if there are any."""
        return None

    @cached_property
    def _empty_is_null(self) -> bool:
        return self.column.empty_is_null or self.other.empty_is_null

    @property
    def _sql(self) -> Functions:
        return self.spelling.functions

    @property
    def _name(self) -> str:
        return self.spelling.value_of(self.column)

    @cached_property
    def _own_text(self) -> str:
        return self.spelling.sql_of(self.spelling.key_text(self.column))

    def _or_own_text(self, text: str) -> str:
        """Falls back on the engine's own text for the odd values of which `text` gives NULL."""
        own = self._sql.glued("'?'", self._own_text)
        return f"COALESCE({text}, {self._unless_no_date(own)})"

    def _own_text_without_zeros(self, *, always_has_a_point: bool = False) -> str:
        """Drops the zeros at the end of a fraction: 1.50 becomes 1.5, and 100.0 becomes 100."""
        text = self._own_text
        trimmed = self._sql.without_trailing.format
        bare = trimmed(trimmed(text, "0"), ".")
        if always_has_a_point:
            return bare
        return f"CASE WHEN {text} LIKE '%.%' THEN {bare} ELSE {text} END"

    def _unless_no_date(self, text: str) -> str:
        no_date = self.spelling.no_date(self.column) if self.column.kind in TEMPORAL else None
        if no_date is None:
            return text
        return f"CASE WHEN {self.spelling.sql_of(no_date)} THEN NULL ELSE {text} END"

    def _sized(self, text: str) -> Sized:
        size = self._sql.size.format(text)
        most = self.column.most_characters
        if most is None or most * 4 > MOST_BYTES_IN_A_ROW:
            hashed = self._sql.sha256.format(text)
            text = f"CASE WHEN {size} > {MOST_BYTES_IN_A_ROW} THEN {hashed} ELSE {text} END"
        return Sized(self._sql.digits.format(size), text)


def head_of(value: Value) -> str:
    return value.head if isinstance(value, Long) else str(value)


def length_of(value: Value) -> int:
    return value.length if isinstance(value, Long) else len(str(value))


def as_text(value: object) -> str:
    """Gives one text for a value, whatever type an engine's driver has for it."""
    if type(value) is str:
        return value
    if isinstance(value, (bytes, bytearray, memoryview)):
        return bytes(value).decode(errors="backslashreplace")
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, (float, Decimal)):
        return f"{Decimal(str(value)).normalize(EXACT):f}" if value else "0"
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None)
    return str(value)
