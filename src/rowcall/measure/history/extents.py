"""Finds on which days one side has rows, so that history can be cut into pieces and turns."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

import sqlalchemy as sa
from sqlalchemy.sql.elements import ClauseElement

from rowcall.core.days import DAY
from rowcall.core.history.coverage import Piece, months
from rowcall.measure.counting import count_queries, planner
from rowcall.measure.counting.file_ranges import in_needed_files
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.dates import Dates, Span


@dataclass
class Extents:
    dataset: Dataset
    dates: Dates
    _known: dict[tuple[date, date], tuple[date, date] | None] = field(default_factory=dict)

    @property
    def is_indexed(self) -> bool:
        return self.dates.is_indexed

    def within(self, first: date, last: date) -> tuple[date, date] | None:
        """Gives the first and the last of these days that have rows, if any has."""
        if (first, last) not in self._known:
            self._known[first, last] = self._ask(first, last)
        return self._known[first, last]

    def reach(self, first: date, last: date, rows: int) -> date:
        """Gives the day from which the days up to `last` hold about this many rows, or fewer.

        It is never before `first`, and never after `last`.
        """
        if self.is_indexed:
            # The filters are dropped, since the engine also has to read the rows that they leave
            # out.
            newest_first = self._values(replace(self.dataset, filters=[]), first, last)
            share = rows // len(self.dataset.shards)
            beyond = newest_first.order_by(self.dates.value.desc()).offset(share).limit(1)
            found = self.dataset.rows(self.dataset.spelling.render(beyond))
            day = max(filter(None, (self.dates.day_of(row[0]) for row in found)), default=None)
            return min(max(first, day + DAY), last) if day else first
        for piece, size in self._sizes(first, last):
            if size > rows:
                return min(piece.last - (piece.length * rows // size - 1) * DAY, last)
            rows -= size
        return first

    def _sizes(self, first: date, last: date) -> list[tuple[Piece, int]]:
        """Gives the rows of these days in pieces, the newest first."""
        if not self.dates.is_ordered:
            days = sorted((day for day in self._by_day if first <= day <= last), reverse=True)
            return [(Piece(day, day), self._by_day[day]) for day in days]
        pieces = list(months(first, last))[::-1]
        spans = [Span.of(self.dates.calendar, piece.first, piece.last) for piece in pieces]
        return list(zip(pieces, count_queries.rows_by_span(self.dataset, spans), strict=True))[::-1]

    def _ask(self, first: date, last: date) -> tuple[date, date] | None:
        dataset = self.dataset
        value = self.dates.value
        if dataset.relation.is_empty:
            return None
        if not self.dates.is_ordered:
            days = [day for day in self._by_day if first <= day <= last]
            return (min(days), max(days)) if days else None
        values = self._values(dataset, first, last)
        if self.is_indexed:
            # ORDER BY with LIMIT 1, since with a filter MySQL would read every row for a MIN.
            ends = (
                values.order_by(way).limit(1).scalar_subquery() for way in (value, value.desc())
            )
            statement: ClauseElement = sa.select(*ends, sa.literal_column("1"))
        else:
            statement = values.with_only_columns(
                sa.func.min(value), sa.func.max(value), sa.func.count()
            )
        # The number of rows is tested too, since ClickHouse gives 1970 as the MIN of no rows.
        days = [
            min(max(first, day), last)
            for oldest, newest, rows in dataset.rows(dataset.spelling.render(statement))
            if oldest is not None and rows
            for day in (self.dates.day_of(oldest) or first, self.dates.day_of(newest) or last)
        ]
        return (min(days), max(days)) if days else None

    def _values(self, dataset: Dataset, first: date, last: date) -> sa.Select[tuple[object]]:
        span = Span.of(self.dates.calendar, first, last)
        values = dataset.select(self.dates.value, where=planner.within(self.dates, [span]))
        return values.where(*in_needed_files(self.dates, [span], undated=False))

    @cached_property
    def _by_day(self) -> Counter[date]:
        """Counts the rows of every day. Text dates must all be parsed to tell where any lies."""
        value = self.dates.value
        statement = self.dataset.select(value, sa.func.count()).group_by(value)
        found: Counter[date] = Counter()
        for raw, number in self.dataset.stream(self.dataset.spelling.render(statement)):
            if raw is not None and (day := self.dates.day_of(raw)):
                found[day] += int(number)
        return found
