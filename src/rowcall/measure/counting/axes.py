"""The indexed columns along which a side can be cut into ranges, and the tests for those."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import takewhile
from uuid import UUID

from rowcall.connectors.engines.base.spelling import Expression, Spelling
from rowcall.connectors.relations import EXACT_NUMBERS, TEMPORAL, Column, Form, Kind
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.dates import EARLIEST, LATEST, Dates, Span


@dataclass(frozen=True)
class Axis:
    """A column whose values are the edges of ranges. The tests take an edge as its literal.

    Only the server compares edges, so every row is in exactly one range under any collation.
    """

    spelling: Spelling
    column: Column
    # Whether a range costs only what its own rows cost. If not, it is cut only after a failure.
    is_cheap: bool

    @property
    def name(self) -> str:
        return self.spelling.quote(self.column.name)

    @property
    def selected(self) -> Expression:
        """The column in a form that the driver can read for any value, even infinity."""
        is_exact = self.column.kind in TEMPORAL
        return self.spelling.exact(self.column) if is_exact else self.spelling.column(self.column)

    def edge(self, value: object) -> str | None:
        """Writes a fetched value as a literal, if it has one."""
        if self.column.kind in TEMPORAL:
            return self._time_literal(value)
        if isinstance(value, int | Decimal) and Decimal(value).is_finite():
            return str(value) if isinstance(value, int) else f"{value:f}"
        if isinstance(value, bytes) and self.column.holds_bytes:
            return self.spelling.bytes_literal(value.hex())
        is_text = self.column.kind is Kind.TEXT and isinstance(value, str) and value.isprintable()
        if is_text or (self.column.type_name == "uuid" and isinstance(value, UUID | str)):
            return self.spelling.text_literal(str(value))
        return None

    def _time_literal(self, value: object) -> str | None:
        try:
            when = value if isinstance(value, date) else datetime.fromisoformat(str(value))
            if isinstance(when, datetime) and self.column.kind is Kind.INSTANT:
                when = when.replace(tzinfo=when.tzinfo or UTC).astimezone(UTC)
        except (ValueError, OverflowError):
            return None
        if isinstance(when, datetime) and self.column.kind is Kind.DATE:
            when = when.date()
        return self.spelling.time_literal(when, self.column)

    def before(self, edge: str) -> str:
        return f"{self.name} < {edge}"

    def at(self, edge: str) -> str:
        return f"{self.name} = {edge}"

    def since(self, edge: str) -> str:
        return f"{self.name} >= {edge}"

    def after(self, edge: str) -> str:
        return f"{self.name} > {edge}"


@dataclass(frozen=True)
class DayAxis(Axis):
    """A date column that is cut only between business days. Its edges are those days."""

    dates: Dates

    def edge(self, value: object) -> str | None:
        day = self.dates.day_of(value)
        return str(day) if day and EARLIEST.date() < day < LATEST.date() else None

    def _bounds(self, edge: str) -> tuple[str, str]:
        day = date.fromisoformat(edge)
        low, high = self.dates.bounds(Span.of(self.dates.calendar, day, day))
        return str(low), str(high)

    def before(self, edge: str) -> str:
        return super().before(self._bounds(edge)[0])

    def at(self, edge: str) -> str:
        return f"{self.since(edge)} AND {super().before(self._bounds(edge)[1])}"

    def since(self, edge: str) -> str:
        return super().since(self._bounds(edge)[0])

    def after(self, edge: str) -> str:
        return super().since(self._bounds(edge)[1])


def axes_of(dataset: Dataset) -> list[Axis]:
    """Gives the columns to cut by. Each serves for the rows that have one value in those before.

    Distinct keys add up only if all the rows of a key and day are in one range.
    """
    by_key = _by_key(dataset)
    dates = dataset.dates
    if not dates or not dates.is_indexed or not _has_literals(dates.column):
        return by_key
    spelling = dataset.spelling
    by_date = Axis(spelling, dates.column, spelling.uses_indexes)
    if dataset.counts_keys:
        by_date = DayAxis(spelling, dates.column, spelling.uses_indexes, dates)
    else:
        by_key = [axis for axis in by_key if axis.column != dates.column]
    # Only an index that ends with the primary key has one date's rows in the order of that.
    is_in_order = spelling.clusters_rows and not dataset.counts_keys
    return [by_date, *(replace(axis, is_cheap=axis.is_cheap and is_in_order) for axis in by_key)]


def is_cheap_to_cut(dataset: Dataset) -> bool:
    return any(axis.is_cheap for axis in axes_of(dataset)[:1])


def axes_in_stored_order(dataset: Dataset) -> list[Axis]:
    """Gives the primary key's columns, if a row costs less along them than by its indexed date.

    That is so where rows lie in that key's order, unless the date's index has all that is read.
    """
    dates = dataset.dates
    if not dataset.spelling.clusters_rows or not dates or not dates.is_indexed:
        return []
    is_all_in_the_index = replace(dataset, key=None).counts_only_rows and not dataset.filters
    axes = _by_key(dataset)
    if is_all_in_the_index or not axes or not axes[0].is_cheap or axes[0].column == dates.column:
        return []
    return axes if axes[0].column.name in dataset.relation.primary_key[:1] else []


def _by_key(dataset: Dataset) -> list[Axis]:
    """Prefers columns of the check's key. Along any other, a row could move and be read twice."""
    relation = dataset.relation
    spelling = dataset.spelling
    # A role that may read only some columns may not see those of the primary key.
    found = map(relation.find, () if relation.form is Form.VIEW else relation.primary_key)
    usable = takewhile(lambda column: column and _has_literals(column), found)
    primary_key = list(filter(None, usable))
    key = [part.column for part in dataset.key.parts] if dataset.key else primary_key

    def is_cheap(column: Column) -> bool:
        """Tells whether a range's rows lie together: as a rule by a number, and not by a text."""
        is_clustered = spelling.clusters_rows and column in primary_key
        is_in_order = column.kind in (*EXACT_NUMBERS, *TEMPORAL)
        return spelling.uses_indexes and (is_clustered or is_in_order)

    indexed = [column for column in key if column.indexed and _has_literals(column)]
    leading = list(takewhile(lambda column: column in key, primary_key))
    if columns := leading or indexed[:1]:
        return [Axis(spelling, column, is_cheap(column)) for column in columns]
    if dataset.counts_keys:
        return []
    return [Axis(spelling, column, is_cheap=False) for column in primary_key]


def _has_literals(column: Column) -> bool:
    """Tells whether a column can be cut at a literal. BIT cannot: MariaDB finds none below one."""
    is_ordered = column.kind in (*EXACT_NUMBERS, *TEMPORAL, Kind.TEXT, Kind.UNTYPED)
    is_bits = column.type_name.lower().startswith("bit")
    return (is_ordered and not is_bits) or column.holds_bytes or column.type_name == "uuid"
