"""One side of a check, with its names looked up: which rows, and what to measure."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

import sqlalchemy as sa

from rowcall.clock import utc_now
from rowcall.config.settings import Side
from rowcall.config.sql_text import bracketed
from rowcall.connectors.connector import Connector
from rowcall.connectors.engines.base.sessions import Row
from rowcall.connectors.engines.base.spelling import Expression, Spelling
from rowcall.connectors.relations import NUMBERS, TEMPORAL, Column, Kind, Relation
from rowcall.core.days import Calendar
from rowcall.core.model.measures import ControlTotal, Measures
from rowcall.core.model.results import TOTAL, UNDATED, Slot
from rowcall.errors import CountError
from rowcall.measure.equality.field import Field
from rowcall.measure.sides.dates import Dates
from rowcall.measure.sides.keys import Key
from rowcall.measure.sides.measures import (
    KeyChecksum,
    Measure,
    RowChecksum,
    RowCount,
    RowsStoodFor,
    Sum,
)
from rowcall.measure.sides.shards import Shard, as_one, on_each, respelt
from rowcall.measure.sides.versions import newest_only

T = TypeVar("T")
FIRST_PLAUSIBLE_DELETION = date(1970, 1, 3)
TRUE_WORDS = ("t", "true", "y", "yes")


@dataclass(frozen=True, kw_only=True)
class Dataset:
    # A side on one connection has one shard. `relation` is what they all have, as it is read.
    shards: Sequence[Shard]
    relation: Relation
    dates: Dates | None
    filters: Sequence[Expression]
    # Those of the filters that leave out soft-deleted rows.
    not_deleted: Sequence[Expression] = ()
    weight: RowsStoodFor | None = None
    latest_by: Sequence[str] = ()
    # Of a change log: the newest rows that `latest_by` does not tell apart.
    tied: Relation | None = None
    # What its progress is shown under.
    title: str = ""
    # What is measured depends on the other side's types too, so a pair fills these in.
    by: Sequence[Field] = ()
    sums: Sequence[Sum] = ()
    key: Key | None = None
    values: RowChecksum | None = None
    # Whether distinct keys are counted too, which costs up to ten times as much as the checksum.
    counts_keys: bool = False
    # Into how many slices the keys' hashes cut each segment; 0 for none.
    slices: int = 0
    # Keeps only the rows of some slices.
    slice_filter: Expression | None = None
    updated: Dates | None = None
    # Whether its days have so few rows that one statement for all is cheapest, also with an index.
    has_sparse_days: bool = False

    @classmethod
    def of(
        cls,
        shards: Sequence[Shard],
        side: Side,
        date_column: str | None,
        calendar: Calendar,
        auto_key: Sequence[str] = (),
    ) -> "Dataset":
        spelling = shards[0].connector.spelling
        relation = as_one(shards)
        tied = None
        if side.latest_by:
            key = side.versions_of or auto_key
            if not key:
                raise CountError(
                    "latest_by needs a key, and the source has no primary key; set key"
                )
            guard = spelling.partition_filter(relation.column(date_column)) if date_column else None
            relation, tied = newest_only(spelling, relation, key, side.latest_by, guard)
        dated = (relation.day_column or relation.column(date_column)) if date_column else None
        marks = [mark for name in side.deleted_column if (mark := relation.find(name))]
        not_deleted = [_not_deleted(spelling, mark) for mark in marks]
        return cls(
            shards=shards,
            relation=relation,
            dates=Dates.of(spelling, dated, side, calendar) if dated else None,
            filters=[*(sa.literal_column(bracketed(sql)) for sql in side.where), *not_deleted],
            not_deleted=not_deleted,
            weight=RowsStoodFor(relation.column(side.count)) if side.count else None,
            latest_by=side.latest_by,
            tied=tied,
            updated=_updated(spelling, relation, side, calendar),
        )

    @cached_property
    def measures(self) -> Sequence[Measure]:
        """What is measured, in the order of a statement's columns.

        The row count comes first, since a sum needs it to work out its rounding error.
        """
        values = [self.values] if self.values else []
        key = [KeyChecksum(self.key)] if self.key else []
        return [self.weight or RowCount(), *self.sums, *values, *key]

    @property
    def compared(self) -> Sequence[Field]:
        """The fields whose values are compared. If there are any, the key's come first."""
        return self.values.fields if self.values else ()

    @property
    def fields(self) -> list[Field]:
        """The fields of its segments, its key and its compared values."""
        key = self.key.parts if self.key else ()
        return [*self.by, *key, *self.compared]

    @property
    def nothing(self) -> Measures:
        """The measures of no rows."""
        keys = 0 if self.key else None
        values = 0 if self.values else None
        return Measures(0, keys, (ControlTotal(),) * len(self.sums), keys, values)

    @property
    def counts_only_rows(self) -> bool:
        return not self.by and not self.weight and len(self.measures) == 1

    @property
    def is_read_by_row(self) -> bool:
        """Whether Python has to see each row: to hash it, or to count its key under text dates."""
        if self.values and self.values.hashed_by_python:
            return True
        has_text_dates = self.dates is not None and not self.dates.is_ordered
        if self.key is None:
            return False
        return not self.key.is_hashed_in_sql or (self.counts_keys and has_text_dates)

    def slot_of(self, raw_date: object) -> Slot:
        """Tells where a row is counted, by the fetched value of its date column."""
        if not self.dates:
            return TOTAL
        day = None if raw_date is None else self.dates.day_of(raw_date)
        return Slot.of(day) if day else UNDATED

    def bare(self) -> "Dataset":
        """Gives the same rows, of which only the number is measured."""
        return replace(self, by=(), sums=(), key=None, values=None, counts_keys=False, slices=0)

    def with_deleted_rows(self) -> "Dataset":
        kept = [test for test in self.filters if not any(test is own for own in self.not_deleted)]
        return replace(self, filters=kept, not_deleted=())

    def counting_keys(self) -> "Dataset":
        """Gives a copy that counts its distinct keys, unless it has no key or that is unique."""
        return replace(self, counts_keys=self.key is not None and not self.key.is_unique)

    def read(self, values: Iterable[Any]) -> Measures:
        """Turns the measures' aggregates into one result. Distinct keys follow them, if counted."""
        found = Measures()
        rest = iter(values)
        for measure in self.measures:
            found = measure.read(rest, found)
        keys = next(rest, None)
        return found if keys is None else found._replace(keys=int(keys))

    def add_up(self, inputs: Sequence[Sequence[Any]], times: Sequence[int]) -> Measures:
        """Measures fetched rows, from the inputs of each and how often it is there."""
        columns = iter(zip(*inputs, strict=True))
        return self.read(
            value for measure in self.measures for value in measure.add_up(columns, times)
        )

    @property
    def connector(self) -> Connector:
        """The first shard's connector, which tells the engine. To reach all shards, use `rows`."""
        return self.shards[0].connector

    def rows(self, sql: str) -> list[Row]:
        """Runs a statement, and gives the rows of one shard after those of another."""
        return [row for rows in self._on_each(sql, Connector.rows) for row in rows]

    def stream(self, sql: str) -> Iterator[Row]:
        """Gives the same as `rows` bit by bit, for an answer that may be too large to hold."""
        chunks = chain.from_iterable(self._on_each(sql, Connector.stream))
        return chain.from_iterable(chunks)

    def _on_each(self, sql: str, send: Callable[[Connector, str], T]) -> list[T]:
        first = self.shards[0]
        return on_each(self.shards, lambda shard: send(shard.connector, respelt(sql, first, shard)))

    @property
    def spelling(self) -> Spelling:
        return self.connector.spelling

    def select(self, *columns: Expression, where: Expression | None = None) -> sa.Select[Any]:
        """Selects from the relation's rows that pass the side's filters and `where`."""
        guard = self.spelling.partition_filter(self.dates.column) if self.dates else None
        tests = [
            test for test in (where, guard, *self.filters, self.slice_filter) if test is not None
        ]
        return sa.select(*columns).select_from(self.spelling.table(self.relation.sql)).where(*tests)

    def alias(self, name: str) -> str:
        """Gives an alias that no column has, since some engines would let it shadow the column."""
        alias = f"rowcall_{name}"
        while any(column.name.casefold() == alias for column in self.relation.columns):
            alias += "_"
        return alias


def _updated(
    spelling: Spelling, relation: Relation, side: Side, calendar: Calendar
) -> Dates | None:
    """Finds the updated_column. If none can be read, a change is timed from when it is seen."""
    with suppress(CountError):
        for column in filter(None, map(relation.find, side.updated_column)):
            return Dates.of(spelling, column, side, calendar)
    return None


def _not_deleted(spelling: Spelling, mark: Column) -> Expression:
    """Gives the test that keeps the rows that a soft-delete mark of any type does not mark."""
    value = spelling.column(mark)
    kind = mark.kind if spelling.enforces_types else Kind.UNTYPED
    # For "never", a NOT NULL column has a zero date, 1970, or a date far ahead, such as 2038-01-19.
    # The bound is the start of a year, so that the SQL stays the same from run to run.
    far_ahead = date(utc_now().year + 2, 1, 1)
    if kind in TEMPORAL:
        first = _as_literal(spelling, mark, FIRST_PLAUSIBLE_DELETION)
        last = _as_literal(spelling, mark, far_ahead)
        unset = sa.or_(value < first, value >= last)
    elif kind is Kind.BOOLEAN:
        unset = value == sa.false()
    elif kind in NUMBERS:
        unset = value == 0
    else:
        # Text marks a row only if it is a word for true or has a digit other than 0. If any word
        # did, "active" would leave out every row, and both sides would agree on 0.
        text = sa.func.lower(sa.func.trim(spelling.as_text(value)))
        has_a_digit = [text.like(f"%{digit}%") for digit in range(1, 10)]
        never = [text.like(f"{start}%") for start in ("0001-", "1970-01-01", "9999-")]
        is_far_ahead = sa.and_(text.like("____-__-__%"), text >= str(far_ahead.year))
        unset = sa.or_(~sa.or_(text.in_(TRUE_WORDS), *has_a_digit), *never, is_far_ahead)
    return sa.or_(value.is_(None), unset)


def _as_literal(spelling: Spelling, column: Column, day: date) -> Expression:
    midnight = datetime.combine(day, time(0), UTC if column.kind is Kind.INSTANT else None)
    value = day if column.kind is Kind.DATE else midnight
    return sa.literal_column(spelling.time_literal(value, column))
