"""The statements that count. Each gives rows of: bucket, segment values, then the measures.

A bucket is the index of a span, UNDATED_BUCKET, or the raw value where Python parses the dates.
"""

from collections.abc import Sequence
from itertools import chain, count, islice
from typing import Any, NamedTuple

import sqlalchemy as sa

from rowcall.connectors.engines.base.spelling import Expression
from rowcall.measure.dataset import Dataset
from rowcall.measure.dates import Dates, Span

UNDATED_BUCKET = -1
MOST_SEGMENTS = 1000
# Through an index a statement costs what its days cost; without one, each is a whole scan.
SPANS_PER_INDEXED_STATEMENT = 31


class Layout(NamedTuple):
    """Where the parts of a row stand, after the bucket at 0."""

    segment: slice
    key: slice
    measures: slice

    @classmethod
    def of(cls, dataset: Dataset, *, with_key: bool) -> "Layout":
        """Only the rows of `raw_values`, and of the innermost subquery, are `with_key`."""
        width = 1 + len(dataset.by)
        end = width + len(dataset.key) * with_key
        return cls(slice(1, width), slice(width, end), slice(end, None))


def whole_table(dataset: Dataset) -> str:
    grouped = _grouped(dataset, sa.literal_column("0"), None, most_buckets=1)
    return dataset.spelling.render(grouped)


def ordered(dataset: Dataset, dates: Dates, spans: Sequence[Span], undated: bool) -> list[str]:
    """Gives the statements for dates that the engine can compare with bounds."""
    bounds = [(index, *dates.bounds(span)) for index, span in enumerate(spans)]
    is_bare = dataset.counts_only_rows and not dataset.filters
    # Days of one column are cheap through an index; hours are better counted in one pass.
    are_days = len({span.day for span in spans}) == len(spans)
    by_index = dates.column.indexed and are_days
    shape = _range_per_span if by_index and is_bare else _one_pass
    size = SPANS_PER_INDEXED_STATEMENT if by_index else max(1, len(bounds))
    parts = [bounds[start : start + size] for start in range(0, len(bounds), size)] or [[]]
    no_date = dates.undated() if undated else None
    return [
        shape(dataset, dates, part, None if number else no_date)
        for number, part in enumerate(parts)
        if part or no_date is not None
    ]


def raw_values(dataset: Dataset, dates: Dates, spans: Sequence[Span]) -> str:
    """Gives the statement for text dates, which groups by the raw value for Python to parse.

    One key may have several raw dates in a day, so the rows keep their keys and are sorted by them.
    """
    outside = surely_outside(dates, spans)
    cell, key, aggregates = _parts(dataset, dates.value, None if outside is None else ~outside)
    statement = sa.select(*cell, *key, *chain(*aggregates)).group_by(*cell, *key)
    return dataset.spelling.render(statement.order_by(*key))


def surely_outside(dates: Dates, spans: Sequence[Span]) -> Expression | None:
    return dates.surely_outside(spans[0].day, spans[-1].day) if spans else None


def count_up_to(dataset: Dataset, where: Expression, most: int) -> str:
    some = dataset.select(_number(1).label(dataset.alias("one")), where=where).limit(most)
    counted = sa.select(sa.func.count()).select_from(some.subquery("rowcall_rows"))
    return dataset.spelling.render(counted)


Bounds = Sequence[tuple[int, str, str]]


def _range_per_span(
    dataset: Dataset, dates: Dates, bounds: Bounds, undated: Expression | None
) -> str:
    """Counts each span by its own range. It joins text, since compiling a SELECT a day is slow."""
    spelling, table = dataset.spelling, dataset.relation.sql
    column = spelling.quote(dates.column.name)
    tests = [(index, f"{column} >= {low} AND {column} < {high}") for index, low, high in bounds]
    if undated is not None:
        tests.append((UNDATED_BUCKET, spelling.sql_of(undated)))
    rows = spelling.sql_of(sa.func.count())
    branches = (f"SELECT {index}, {rows} FROM {table} WHERE {test}" for index, test in tests)
    return spelling.tagged("\nUNION ALL ".join(branches))


def _one_pass(dataset: Dataset, dates: Dates, bounds: Bounds, undated: Expression | None) -> str:
    tests = [between(dates, low, high) for low, high in _merged(bounds)]
    bucket = bucket_of(dates, bounds) if bounds else _number(UNDATED_BUCKET)
    if undated is not None:
        tests.append(undated)
        bucket = sa.case((undated, _number(UNDATED_BUCKET)), else_=bucket)
    return dataset.spelling.render(
        _grouped(dataset, bucket, sa.or_(*tests), most_buckets=len(bounds) + 1)
    )


def between(dates: Dates, low: str, high: str) -> Expression:
    return sa.and_(dates.value >= sa.literal_column(low), dates.value < sa.literal_column(high))


def _merged(bounds: Bounds) -> list[tuple[str, str]]:
    ranges: list[tuple[str, str]] = []
    for _, low, high in bounds:
        if ranges and ranges[-1][1] == low:
            low = ranges.pop()[0]
        ranges.append((low, high))
    return ranges


def bucket_of(dates: Dates, bounds: Bounds) -> Expression:
    """Finds a row's span by a balanced CASE, so a year takes nine comparisons, not hundreds."""
    if len(bounds) == 1:
        return _number(bounds[0][0])
    middle = len(bounds) // 2
    is_early = dates.value < sa.literal_column(bounds[middle][1])
    early, late = bucket_of(dates, bounds[:middle]), bucket_of(dates, bounds[middle:])
    return sa.case((is_early, early), else_=late)


def _grouped(
    dataset: Dataset, bucket: Expression, where: Expression | None, most_buckets: int
) -> sa.Select[Any]:
    """Groups by bucket and segment. With a key it groups twice, the first time by the key too."""
    cell, key, aggregates = _parts(dataset, bucket, where)
    statement = sa.select(*cell, *chain(*aggregates)).group_by(*cell, *key)
    if key:
        per_key = iter(statement.subquery("rowcall_keys").c)
        cell = list(islice(per_key, len(cell)))
        totals = [
            measure.over_keys(list(islice(per_key, len(own))))
            for measure, own in zip(dataset.measures, aggregates, strict=True)
        ]
        statement = sa.select(*cell, *chain(*totals)).group_by(*cell)
    return statement.limit(most_buckets * MOST_SEGMENTS + 1) if dataset.by else statement


def _parts(
    dataset: Dataset, bucket: Expression, where: Expression | None
) -> tuple[Sequence[Expression], Sequence[Expression], list[list[Expression]]]:
    """Gives the bucket and segment columns, the key columns, and each measure's aggregates.

    All of them refer to one subquery, which selects the rows.
    """
    spelling, layout = dataset.spelling, Layout.of(dataset, with_key=True)
    values = [bucket, *map(spelling.exact, [*dataset.by, *dataset.key])]
    values += [value for measure in dataset.measures for value in measure.inputs(spelling)]
    labelled = [value.label(dataset.alias(str(i))) for i, value in enumerate(values)]
    columns = list(dataset.select(*labelled, where=where).subquery("rowcall_rows").c)
    inputs, numbers = iter(columns[layout.measures]), count()
    aggregates: list[list[Expression]] = [
        [value.label(dataset.alias(f"m{next(numbers)}")) for value in measure.aggregates(inputs)]
        for measure in dataset.measures
    ]
    return [columns[0], *columns[layout.segment]], columns[layout.key], aggregates


def _number(value: int) -> Expression:
    return sa.literal_column(str(value))
