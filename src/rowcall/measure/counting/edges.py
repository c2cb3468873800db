"""Asks a server where the rows of a statement lie, and where its next range ends."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import sqlalchemy as sa

from rowcall.connectors.engines.base.sessions import Row
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.connectors.relations import Kind
from rowcall.errors import ConnectionDownError, CountError, PassingError, TooMuchError
from rowcall.measure.counting import planner
from rowcall.measure.counting.axes import Axis
from rowcall.measure.counting.planner import Statement
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.shards import Shard, respelt

T = TypeVar("T")
# The tests in SQL that a range's rows pass. They have values of rows, and must not be stored.
Range = tuple[str, ...]
# After so many values in a row that have no literal, the rest of the rows is one range.
MOST_MISSES = 4


class Edge(NamedTuple):
    """Where a range ends: the value that the server gave, and what its axis made of that."""

    value: object
    literal: str


class Start(NamedTuple):
    """Where a range begins: at an edge, just after one, or with the first row."""

    literal: str | None = None
    is_after: bool = False

    def tests(self, axis: Axis) -> Range:
        if self.literal is None:
            return ()
        return (axis.after(self.literal) if self.is_after else axis.since(self.literal),)


@dataclass(frozen=True)
class Edges:
    statement: Statement
    shard: Shard
    axis: Axis
    # The rows that are being cut.
    outer: Range

    def next(self, start: Start, rows: int, *, is_bounded: bool) -> Edge | None:
        """Gives the value that follows so many rows, if there are more.

        With `is_bounded`, all rows are counted off, so that the server never reads more than those.
        """
        tests = (*self.outer, *start.tests(self.axis))
        dataset = self._rows([] if is_bounded else self._filters_that_skip_rows(), tests)
        for miss in range(MOST_MISSES):
            found = self._ask(self._value_after(dataset, rows + miss * rows // 8))
            if not found:
                return None
            (value,) = found[0]
            literal = self.axis.edge(value)
            if literal is not None and self._lies_ahead(literal, start):
                return Edge(value, literal)
        return None

    def _rows(self, filters: list[Expression], tests: Range) -> Dataset:
        dataset = replace(self.statement.dataset, filters=filters, slice_filter=None)
        return planner.narrowed(dataset, tests)

    def _filters_that_skip_rows(self) -> list[Expression]:
        """Gives the tests that name an indexed column. Without them, all rows would be walked."""
        dataset = self.statement.dataset
        tests = list(dataset.filters)
        if dataset.dates and dataset.dates.is_ordered and not dataset.dates.is_indexed:
            tests.append(planner.within(dataset.dates, self.statement.spans))
        relation = self.shard.relation
        names = {
            *relation.skips_by,
            *(column.name for column in relation.columns if column.indexed),
        }
        return [test for test in tests if _names_any(dataset.spelling.sql_of(test), names)]

    def _value_after(self, dataset: Dataset, skipped: int) -> sa.Select[tuple[object]]:
        column = dataset.spelling.column(self.axis.column)
        alias = dataset.alias("edge")
        in_order = dataset.select(column.label(alias), where=column.is_not(None)).order_by(column)
        edge = in_order.offset(skipped).limit(1).subquery("rowcall_rows")
        selected = replace(self.axis, column=replace(self.axis.column, name=alias)).selected
        return sa.select(selected).select_from(edge)

    def _lies_ahead(self, literal: str, start: Start) -> bool:
        """Tells whether the server reads a literal as a value that is not before the start.

        A time may have lost digits on its way, and a text may have become another.
        """
        if self.axis.column.kind is not Kind.TEXT:
            return start != Start(literal, is_after=True)
        dataset = self._rows([], (*self.outer, *start.tests(self.axis), self.axis.at(literal)))
        return bool(self._ask(dataset.select(sa.literal_column("1")).limit(1)))

    def _ask(self, query: sa.Select[tuple[object]]) -> list[Row]:
        first = self.statement.dataset.shards[0]
        sql = respelt(self.statement.dataset.spelling.render(query), first, self.shard)
        like = respelt(self.statement.sql, first, self.shard)
        return _unless_refused(lambda: self.shard.connector.rows(sql, like=like))


def fills_half_the_table(statement: Statement, shard: Shard) -> bool:
    """Tells whether the server expects half of the table's rows in a statement's days, or more.

    Such days are read along the primary key, since each row costs more through the date's index.
    """
    dataset = replace(statement.dataset, filters=[], slice_filter=None)
    assert dataset.dates
    every_row = dataset.select(sa.literal_column("1"))
    in_the_days = every_row.where(planner.within(dataset.dates, statement.spans))
    both = dataset.spelling.render(sa.union_all(in_the_days, every_row))
    sql = respelt(both, dataset.shards[0], shard)
    match _unless_refused(lambda: shard.connector.planned_rows(sql)):
        case [rows_of_the_days, rows_of_the_table]:
            half = rows_of_the_table // 2
            return half > 0 and rows_of_the_days >= half
    return False


def _unless_refused(ask: Callable[[], list[T]]) -> list[T]:
    """Gives nothing if the server refuses, as the role need not be allowed to read a column.

    A mistake in a filter will fail the statement itself.
    """
    try:
        return ask()
    except (TooMuchError, PassingError, ConnectionDownError):
        raise
    except CountError:
        return []


def _names_any(sql: str, names: set[str]) -> bool:
    return any(re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", sql) for name in names)
