"""One side of a check, with its names looked up: which rows, and what to measure."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from rowcall.config.settings import Side
from rowcall.connectors.connector import Connector
from rowcall.connectors.engines.base.spelling import Expression, Spelling
from rowcall.connectors.relations import NUMBERS, TEMPORAL, Column, Kind, Relation
from rowcall.core.days import Calendar
from rowcall.core.measures import Measures
from rowcall.measure.dates import Dates
from rowcall.measure.measures import DistinctKeys, Measure, RowCount, Sum

PLAUSIBLE_DELETIONS = date(1970, 1, 3), date(2100, 1, 1)
ONLY_ROWS = (RowCount(),)
TRUE_WORDS = ("t", "true", "y", "yes")


@dataclass(frozen=True, kw_only=True)
class Dataset:
    connector: Connector
    relation: Relation
    dates: Dates | None
    filters: Sequence[Expression]
    by: Sequence[Column] = ()
    # A row has their values in this order. The row count comes first, since sums need it. The
    # distinct keys come last, since for text dates Python counts them and appends the value.
    measures: Sequence[Measure] = ONLY_ROWS

    @classmethod
    def of(
        cls,
        connector: Connector,
        relation: Relation,
        side: Side,
        date_column: Column | None,
        calendar: Calendar,
    ) -> "Dataset":
        spelling = connector.spelling
        marks = [mark for name in side.deleted_column if (mark := relation.find(name))]
        dataset = cls(
            connector=connector,
            relation=relation,
            dates=Dates.of(spelling, date_column, side, calendar) if date_column else None,
            filters=[*map(_as_typed, side.where), *(_not_deleted(spelling, m) for m in marks)],
            by=[relation.column(name) for name in side.by],
            measures=[*ONLY_ROWS, *(Sum(relation.column(name)) for name in side.sums)],
        )
        return dataset.with_key(side.key) if side.key else dataset

    def with_key(self, names: Sequence[str]) -> "Dataset":
        others = [measure for measure in self.measures if not isinstance(measure, DistinctKeys)]
        keys = DistinctKeys([self.relation.column(name) for name in names])
        return replace(self, measures=[*others, keys])

    @cached_property
    def key(self) -> Sequence[Column]:
        return next((m.columns for m in self.measures if isinstance(m, DistinctKeys)), ())

    @property
    def sums(self) -> Sequence[Column]:
        return [measure.column for measure in self.measures if isinstance(measure, Sum)]

    @property
    def counts_only_rows(self) -> bool:
        return not self.by and len(self.measures) == 1

    def read(self, values: Iterable[Any]) -> Measures:
        """Turns the values of the measures' aggregates into one result."""
        found, rest = Measures(), iter(values)
        for measure in self.measures:
            found = measure.read(rest, found)
        return found

    @property
    def spelling(self) -> Spelling:
        return self.connector.spelling

    def select(self, *columns: Expression, where: Expression | None = None) -> sa.Select[Any]:
        """Selects from the relation's rows that pass the side's filters and `where`."""
        guard = self.spelling.partition_filter(self.dates.column) if self.dates else None
        tests = [test for test in (where, guard, *self.filters) if test is not None]
        return sa.select(*columns).select_from(self.spelling.table(self.relation.sql)).where(*tests)

    def alias(self, name: str) -> str:
        """Gives an alias that no column has, since some engines would let it shadow the column."""
        alias = f"rowcall_{name}"
        while any(column.name.casefold() == alias for column in self.relation.columns):
            alias += "_"
        return alias


def _as_typed(where: str) -> Expression:
    # The brackets hold a top-level OR, and the line break ends a trailing comment.
    return sa.literal_column(f"({where.strip().rstrip(';')}\n)")


def _not_deleted(spelling: Spelling, mark: Column) -> Expression:
    """Gives the test that keeps the rows that a soft-delete mark of any type does not mark."""
    value = spelling.column(mark)
    kind = mark.kind if spelling.enforces_types else Kind.UNTYPED
    if kind in TEMPORAL:
        # Zero dates, 1970 and 9999 are what a NOT NULL column has for "never".
        first, last = (_as_literal(spelling, mark, day) for day in PLAUSIBLE_DELETIONS)
        unset = sa.or_(value < first, value >= last)
    elif kind is Kind.BOOLEAN:
        unset = value == sa.false()
    elif kind in NUMBERS:
        unset = value == 0
    else:
        # Unknown words mark nothing: with every row left out, both sides would agree on 0.
        text = sa.func.lower(sa.func.trim(spelling.as_text(value)))
        has_a_digit = [text.like(f"%{digit}%") for digit in range(1, 10)]
        never = [text.like(f"{start}%") for start in ("0001-", "1970-01-01", "9999-")]
        unset = sa.or_(~sa.or_(text.in_(TRUE_WORDS), *has_a_digit), *never)
    return sa.or_(value.is_(None), unset)


def _as_literal(spelling: Spelling, column: Column, day: date) -> Expression:
    midnight = datetime.combine(day, time(0), UTC if column.kind is Kind.INSTANT else None)
    value = day if column.kind is Kind.DATE else midnight
    return sa.literal_column(spelling.time_literal(value, column))
