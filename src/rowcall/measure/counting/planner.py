"""The statements that count. Each gives rows of: bucket, segment values, then the measures.

A bucket is the index of a span, UNDATED_BUCKET, or the raw value where Python parses the dates.
A dataset that is cut into slices has the slice after the segment values.

A statement has one of three shapes:

- A range count for each day, joined by UNION ALL. This serves a bare count where an index leads
  with the date column, since each branch then scans only a range of that index.
- One pass, grouped by a balanced CASE. This serves all else that the engine can compare: without an
  index, or with a filter, a branch for each day would scan the table once for each.
- One pass, grouped by the raw value. This serves dates in text, and so every date in SQLite, since
  SQL cannot compare those safely. It only leaves out well-formed ISO text far from the due days.

Equal checksums mean the same keys. So distinct keys are counted only where no primary key proves
them: on the target, and on a day that differs.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import inf
from typing import Any, NamedTuple

import sqlalchemy as sa

from rowcall.connectors.engines.base.spelling import PRIME, Expression
from rowcall.measure.balanced_case import balanced_case
from rowcall.measure.counting.file_ranges import in_needed_files
from rowcall.measure.equality.field import Field
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.dates import Bounds, Dates, Span

UNDATED_BUCKET = -1
# The most segments of one day, and the most rows in the answer to one statement.
MOST_SEGMENTS = 1000
MOST_CELLS = 200_000
# With an index, a statement costs only what its days cost, so many small ones do no harm. Without
# one, each statement scans the whole table.
SPANS_PER_INDEXED_STATEMENT = 31
# Each span is a branch of a CASE. A row store copes with thousands, but a warehouse compiles them
# at great cost: 1,830 are enough to stop a small Trino.
SPANS_PER_WAREHOUSE_STATEMENT = 366
NO_LIMIT = 10**15

# Spans with their buckets.
Numbered = Sequence[tuple[int, Span]]


class Selection(NamedTuple):
    """Which rows a statement reads, and the bucket of each."""

    bucket: Expression
    where: Expression | None
    # False under text dates, where each raw value is a bucket and there may be one for every row.
    has_few_buckets: bool = True


@dataclass(frozen=True)
class Statement:
    """A statement over some days of a dataset, which can be written for a part of their rows."""

    dataset: Dataset
    spans: Sequence[Span]
    undated: bool
    write: Callable[[Dataset], str]
    # Whether its answer may be too large to hold.
    has_many_rows: bool
    reads_only_an_index: bool = False
    # The name of its only column, if that holds integers. A row of its answer then has many.
    number_column: str | None = None
    # A range need not grow beyond so many rows, however quick it is.
    enough_rows: float = inf

    @cached_property
    def sql(self) -> str:
        return self.write(self.dataset)

    def sql_within(self, tests: Sequence[str]) -> str:
        return self.write(narrowed(self.dataset, tests)) if tests else self.sql


def narrowed(dataset: Dataset, tests: Sequence[str]) -> Dataset:
    """Gives only those of a dataset's rows that pass these tests in SQL."""
    more: list[Expression] = [sa.literal_column(f"({test})") for test in tests]
    return replace(dataset, filters=[*dataset.filters, *more])


def counting(dataset: Dataset, spans: Sequence[Span], *, undated: bool) -> list[Statement]:
    """Gives the statements that measure these spans, and with `undated` the rows without a date."""
    dates = dataset.dates
    numbered = list(enumerate(spans))
    if dataset.relation.is_empty:
        return []
    if dates is None or not dates.is_ordered:
        return [_count(dataset, numbered, undated, by_index=False)]
    # Days of one column are cheap through an index; hours are better counted in one pass.
    are_days = len({span.day for span in spans}) == len(spans)
    by_index = dates.column.indexed and are_days and not dataset.has_sparse_days
    most = max(1, len(spans)) if dataset.spelling.uses_indexes else SPANS_PER_WAREHOUSE_STATEMENT
    size = SPANS_PER_INDEXED_STATEMENT if by_index else most
    parts = [numbered[start : start + size] for start in range(0, len(spans), size)] or [[]]
    undated = undated and dates.undated is not None
    return [
        _count(dataset, part, undated and not number, by_index=by_index)
        for number, part in enumerate(parts)
        if part or undated
    ]


def _count(dataset: Dataset, spans: Numbered, undated: bool, *, by_index: bool) -> Statement:
    def is_bare(rows: Dataset) -> bool:
        return rows.counts_only_rows and not rows.filters

    def write(rows: Dataset) -> str:
        shape = _range_per_span if by_index and is_bare(rows) else _one_pass
        return shape(rows, spans, undated)

    dates = dataset.dates
    return Statement(
        dataset,
        [span for _, span in spans],
        undated,
        write,
        has_many_rows=dataset.is_read_by_row or bool(dates and not dates.is_ordered),
        reads_only_an_index=bool(dates and dates.is_indexed and is_bare(dataset)),
    )


def fetching(
    dataset: Dataset,
    spans: Sequence[Span],
    slices: Mapping[int, Collection[int]],
    key_hashes: Collection[int] | None = None,
) -> Statement:
    """Fetches the rows of some slices of some buckets, and perhaps more.

    With `key_hashes`, it asks for those of the buckets' rows instead.
    """
    assert dataset.key
    cells = _cells(dataset, cells_of(dataset, all_cells=True))
    if not dataset.key.is_hashed_in_sql:
        test = None
    elif key_hashes is None:
        test = in_slices(dataset, spans, slices)
    else:
        test = _is_among(dataset.key.hash, key_hashes)

    def select(rows: Dataset, selection: Selection) -> sa.Select[Any]:
        return _rows(rows, selection, cells)

    return _of_single_rows(dataset, spans, slices.keys(), select, test)


def outlining(
    dataset: Dataset, spans: Sequence[Span], slices: Mapping[int, Collection[int]]
) -> Statement:
    """Fetches for each row of some slices its key's hash times PRIME, plus its own hash."""
    assert dataset.key
    outline = dataset.key.hash * _number(PRIME)
    if dataset.values:
        (row_hash,) = dataset.values.inputs(dataset.spelling)
        outline += row_hash
    name = dataset.alias("outline")
    are_all = all(len(numbers) == dataset.slices for numbers in slices.values())

    def select(rows: Dataset, selection: Selection) -> sa.Select[Any]:
        return rows.select(outline.label(name), where=selection.where)

    test = None if are_all else in_slices(dataset, spans, slices)
    statement = _of_single_rows(dataset, spans, slices.keys(), select, test)
    return replace(statement, number_column=name)


def _of_single_rows(
    dataset: Dataset,
    spans: Sequence[Span],
    buckets: Collection[int],
    select: Callable[[Dataset, Selection], sa.Select[Any]],
    test: Expression | None,
) -> Statement:
    numbered = [(index, span) for index, span in enumerate(spans) if index in buckets]
    undated = UNDATED_BUCKET in buckets

    def write(rows: Dataset) -> str:
        selected = select(rows, _selection(rows, numbered, undated))
        return rows.spelling.render(selected if test is None else selected.where(test))

    return Statement(dataset, [span for _, span in numbered], undated, write, has_many_rows=True)


def in_slices(
    dataset: Dataset, spans: Sequence[Span], slices: Mapping[int, Collection[int]]
) -> Expression:
    """Gives the test for these slices of these buckets. Under text dates it ignores the bucket."""
    assert dataset.key
    dates = dataset.dates
    own = dataset.key.hash % _number(dataset.slices)
    if not dates or not dates.is_ordered or len(slices) == 1:
        return _is_among(own, {number for some in slices.values() for number in some})
    # The slice and the bucket are combined into one number, so that a single IN tests both. A test
    # for each day would repeat the hash's SQL.
    numbered = [(index, span) for index, span in enumerate(spans) if index in slices]
    bucket = _selection(dataset, numbered, UNDATED_BUCKET in slices).bucket
    buckets = len(spans) + 1
    wanted = (number * buckets + index for index, some in slices.items() for number in some)
    return _is_among(own * _number(buckets) + bucket.self_group(), wanted)


def _is_among(value: Expression, numbers: Iterable[int]) -> Expression:
    """Writes the list as text, since compiling thousands of numbers is slow."""
    listed: Expression = sa.literal_column(f"({', '.join(map(str, sorted(numbers)))})")
    return value.op("IN", is_comparison=True)(listed)


def cells_of(dataset: Dataset, *, all_cells: bool) -> Sequence[Field]:
    """Gives the compared fields that single rows come with: all, or those that Python hashes."""
    values = dataset.values
    if values is None:
        return ()
    return values.fields if all_cells else [values.fields[i] for i in values.hashed_by_python]


def _cells(dataset: Dataset, fields: Sequence[Field]) -> list[Expression]:
    """Gives what a single row has between its segment values and the measures' inputs."""
    key = dataset.key.values() if dataset.key else []
    updated = [dataset.updated.selected] if dataset.updated else []
    return [*key, *updated, *(field.selected() for field in fields)]


def count_up_to(dataset: Dataset, where: Expression | None, most: int) -> str:
    some = dataset.select(_number(1).label(dataset.alias("one")), where=where).limit(most)
    counted = sa.select(sa.func.count()).select_from(some.subquery("rowcall_rows"))
    return dataset.spelling.render(counted)


def within(dates: Dates, spans: Sequence[Span]) -> Expression:
    """Gives the test for the values of an ordered column that lie in these spans."""
    ranges: list[Bounds] = []
    for low, high in map(dates.bounds, spans):
        if ranges and ranges[-1][1] == low:
            low = ranges.pop()[0]
        ranges.append((low, high))
    test = sa.or_(*(_between(dates, *bounds) for bounds in ranges))
    for span in spans:
        if (stray := dates.strays_within(span)) is not None:
            return sa.and_(test, ~stray)
    return test


def perhaps_within(dates: Dates, spans: Sequence[Span]) -> Expression | None:
    """Gives a test that the rows of these spans pass. Of dates in text, others may pass it too."""
    if dates.is_ordered:
        return within(dates, spans)
    outside = dates.surely_outside(spans)
    return None if outside is None else ~outside


def _between(dates: Dates, low: str | None, high: str | None) -> Expression:
    tests = [dates.value >= sa.literal_column(low)] if low else []
    if high:
        tests.append(dates.value < sa.literal_column(high))
    return sa.and_(*tests) if tests else dates.value.is_not(None)


def _range_per_span(dataset: Dataset, spans: Numbered, undated: bool) -> str:
    """Counts each span by its own range. It joins text, since compiling a SELECT a day is slow."""
    spelling = dataset.spelling
    table = dataset.relation.sql
    dates = dataset.dates
    assert dates
    column = spelling.quote(dates.column.name)
    tests = []
    for index, span in spans:
        low, high = dates.bounds(span)
        parts = [f"{column} >= {low}"] if low else []
        if high:
            parts.append(f"{column} < {high}")
        if (stray := dates.strays_within(span)) is not None:
            parts.append(f"NOT ({spelling.sql_of(stray)})")
        tests.append((index, " AND ".join(parts)))
    if undated and (no_date := dates.undated) is not None:
        tests.append((UNDATED_BUCKET, spelling.sql_of(no_date)))
    rows = spelling.sql_of(sa.func.count())
    branches = (f"SELECT {index}, {rows} FROM {table} WHERE {test}" for index, test in tests)
    return spelling.tagged("\nUNION ALL ".join(branches))


def _one_pass(dataset: Dataset, spans: Numbered, undated: bool) -> str:
    selection = _selection(dataset, spans, undated)
    if not dataset.is_read_by_row:
        return dataset.spelling.render(_grouped(dataset, selection))
    rows = _rows(dataset, selection, _cells(dataset, cells_of(dataset, all_cells=False)))
    if dataset.key and dataset.counts_keys:
        # In the order of their keys, so that counting the distinct ones needs no memory.
        columns = list(rows.subquery("rowcall_rows").c)
        key_start = 1 + len(dataset.by)
        key_end = key_start + len(dataset.key.parts)
        rows = sa.select(*columns).order_by(*columns[key_start:key_end])
    return dataset.spelling.render(rows)


def _selection(dataset: Dataset, spans: Numbered, undated: bool) -> Selection:
    if dataset.dates is None:
        return Selection(_number(0), None)
    return _selection_by(dataset.dates, tuple(spans), undated)


# It is cached, since most tables have equal date columns and are asked about the same days.
@lru_cache(16)
def _selection_by(dates: Dates, spans: Numbered, undated: bool) -> Selection:
    if not dates.is_ordered:
        where = perhaps_within(dates, [span for _, span in spans])
        return Selection(dates.value, where, has_few_buckets=False)
    tests = [within(dates, [span for _, span in spans])] if spans else []
    lows = [(dates.bounds(span)[0], str(index)) for index, span in spans]
    column = dates.spelling.sql_of(dates.value)
    bucket: Expression = sa.literal_column(
        balanced_case(column, lows) if spans else str(UNDATED_BUCKET)
    )
    if undated and (no_date := dates.undated) is not None:
        tests.append(no_date)
        bucket = sa.case((no_date, _number(UNDATED_BUCKET)), else_=bucket)
    files = in_needed_files(dates, [span for _, span in spans], undated=undated)
    return Selection(bucket, sa.and_(sa.or_(*tests), *files))


def _rows(dataset: Dataset, selection: Selection, more: Sequence[Expression]) -> sa.Select[Any]:
    """Selects each row's bucket, its segment values, `more`, and the measures' inputs."""
    spelling = dataset.spelling
    values = [selection.bucket, *(field.selected() for field in dataset.by), *more]
    values += [value for measure in dataset.measures for value in measure.inputs(spelling)]
    labelled = [value.label(dataset.alias(str(i))) for i, value in enumerate(values)]
    return dataset.select(*labelled, where=selection.where)


def _grouped(dataset: Dataset, selection: Selection) -> sa.Select[Any]:
    """Groups by bucket, segment and slice. To count distinct keys, it first groups by key too.

    COUNT(DISTINCT) treats NULLs and several columns differently on each engine.
    """
    key_values = dataset.key.values() if dataset.key and dataset.counts_keys else []
    rows = _rows(dataset, selection, key_values)
    width = 1 + len(dataset.by)
    if dataset.slices and _hashes_before_grouping(dataset):
        # A limit keeps the subquery from being merged.
        rows = rows.limit(_number(NO_LIMIT))
    columns: list[Expression] = list(rows.subquery("rowcall_rows").c)
    cell = columns[:width]
    key = columns[width : width + len(key_values)]
    if dataset.slices:
        cell.append((columns[-1] % _number(dataset.slices)).label(dataset.alias("slice")))
    inputs = iter(columns[width + len(key) :])
    aggregates = [value for measure in dataset.measures for value in measure.aggregates(inputs)]
    labelled = [value.label(dataset.alias(f"m{i}")) for i, value in enumerate(aggregates)]
    statement = sa.select(*cell, *labelled).group_by(*cell, *key)
    if key:
        per_key = list(statement.subquery("rowcall_keys").c)
        totals = map(sa.func.sum, per_key[len(cell) :])
        cell = list(per_key[: len(cell)])
        statement = sa.select(*cell, *totals, sa.func.count()).group_by(*cell)
    if dataset.by and selection.has_few_buckets:
        return statement.limit(MOST_CELLS + 1)
    return statement


def _hashes_before_grouping(dataset: Dataset) -> bool:
    """Tells whether the server would otherwise sort whole rows, or hash each key's text twice."""
    spelling = dataset.spelling
    hashes_text = dataset.key is not None and not dataset.key.is_one_integer
    return spelling.sorts_for_slices or (hashes_text and spelling.repeats_expressions)


def _number(value: int) -> Expression:
    return sa.literal_column(str(value))
