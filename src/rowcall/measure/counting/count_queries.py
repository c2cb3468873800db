"""Runs the planner's statements, and turns their rows into measures."""

from collections.abc import Iterator, Sequence
from itertools import chain

from rowcall.connectors.engines.base.spelling import Expression
from rowcall.core.model.measures import Measures
from rowcall.measure.counting import planner, ranges, single_rows
from rowcall.measure.counting.buckets import Bucketed, BucketSorter
from rowcall.measure.counting.planner import UNDATED_BUCKET, Statement
from rowcall.measure.counting.ranges import Answer
from rowcall.measure.counting.tally import Buckets, Tally, segment_of
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.dates import Dates, Span


def count(dataset: Dataset, spans: Sequence[Span], statements: Sequence[Statement]) -> Buckets:
    """Runs the statements, and gives the measures by bucket and segment.

    A bucket is a span's index or UNDATED_BUCKET, and a whole table is bucket 0. Empty buckets are
    left out.
    """
    buckets: Buckets = {}
    for statement in statements:
        buckets |= _count(dataset, spans, statement)
    dates = dataset.dates
    if dates and dates.is_ordered and dates.date_format and UNDATED_BUCKET in buckets:
        _refuse_mostly_stray_numbers(dataset, dates, buckets)
    return buckets


def _count(dataset: Dataset, spans: Sequence[Span], statement: Statement) -> Buckets:
    width = len(dataset.by) + (1 if dataset.slices else 0)

    def of_shard(answers: Iterator[Answer]) -> tuple[Buckets, int]:
        tally = Tally(dataset, spans)
        sorter = BucketSorter(dataset, spans)
        chunks = chain.from_iterable(answer.chunks for answer in answers)
        if dataset.is_read_by_row:
            single_rows.measure(dataset, map(sorter.sorted, chunks), tally)
        else:
            for chunk in chunks:
                _add_groups(dataset, sorter.sorted(chunk, rows_at=1 + width), width, tally)
        return tally.buckets, sorter.strays_over_dated

    by_shard, strays = zip(*ranges.read(statement, of_shard), strict=True)
    # Under slices the dates are not judged, since the rows may be only some of the table's.
    if dataset.dates and sum(strays) > 0 and not dataset.slices:
        outside = dataset.dates.surely_outside(spans)
        if outside is None or not has(dataset, outside, sum(strays)):
            raise dataset.dates.unreadable()
    return by_shard[0] if len(by_shard) == 1 else _added_up(dataset, spans, by_shard)


def _add_groups(dataset: Dataset, groups: Bucketed, width: int, tally: Tally) -> None:
    """Adds rows that have `width` columns between their bucket and their aggregates."""
    for bucket, row in zip(*groups, strict=True):
        measures = dataset.read(row[1 + width :])
        if measures.rows:
            its_slice = ((int(row[width]),),) if dataset.slices else ()
            tally.add(bucket, segment_of(dataset, row) + its_slice, measures)


def _added_up(dataset: Dataset, spans: Sequence[Span], by_shard: Sequence[Buckets]) -> Buckets:
    tally = Tally(dataset, spans)
    for buckets in by_shard:
        for bucket, cell in buckets.items():
            for values, measures in cell.items():
                tally.add(bucket, values, measures)
    return tally.buckets


def rows_by_span(dataset: Dataset, spans: Sequence[Span]) -> list[int]:
    """Counts only the rows of each span. A table without dates gives its one count."""
    bare = dataset.bare()
    buckets = count(bare, spans, planner.counting(bare, spans, undated=False))
    wanted = range(len(spans) if bare.dates else 1)
    return [buckets.get(bucket, {}).get((), Measures()).rows for bucket in wanted]


def rows_by_time(dataset: Dataset, spans: Sequence[Span]) -> list[int]:
    """Counts the rows of spans shorter than a day. A row that has only a date is in none."""
    has_times = dataset.dates and dataset.dates.has_times
    return rows_by_span(dataset, spans) if has_times else [0] * len(spans)


def _refuse_mostly_stray_numbers(dataset: Dataset, dates: Dates, buckets: Buckets) -> None:
    """Raises if most numbers in the date column are no dates, which means a wrong format."""
    rows = {
        bucket: sum(measures.rows for measures in cell.values()) for bucket, cell in buckets.items()
    }
    undated = rows.pop(UNDATED_BUCKET)
    stray = dates.stray()
    if stray is None or undated <= sum(rows.values()):
        return
    strays = _count_up_to(dataset, stray, undated)
    if strays and not has(dataset, ~stray, strays):
        raise dates.unreadable()


def has(dataset: Dataset, where: Expression | None, rows: int = 1) -> bool:
    """Tells whether at least this many rows pass the test, without counting any further."""
    return _count_up_to(dataset, where, rows) >= rows


def _count_up_to(dataset: Dataset, where: Expression | None, most: int) -> int:
    return sum(int(row[0]) for row in dataset.rows(planner.count_up_to(dataset, where, most)))
