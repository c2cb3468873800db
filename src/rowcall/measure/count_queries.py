"""Runs the planner's statements, and turns their rows into measures."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import date, datetime
from itertools import islice
from typing import NamedTuple, TypeVar

from rowcall.connectors.engines.base.sessions import Row
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.core.days import Calendar
from rowcall.core.model.measures import Measures, digest
from rowcall.errors import TooMuchError
from rowcall.measure import planner
from rowcall.measure.dataset import Dataset
from rowcall.measure.dates import Dates, Span
from rowcall.measure.equality.field import Plain
from rowcall.measure.planner import MOST_CELLS, MOST_SEGMENTS, UNDATED_BUCKET

T = TypeVar("T")
K = TypeVar("K")
# The `plains` of each of a segment's values, and after them the slice if the dataset has slices.
Values = tuple[tuple[Plain, ...], ...]
Buckets = dict[int, dict[Values, Measures]]
ROWS_AT_ONCE = 10_000


class Fetched(NamedTuple):
    """One row as its side has it. The last inputs are the hashes of the row and of its key."""

    bucket: int
    segment: Values
    key: Row
    updated: object
    inputs: Row
    cells: Row

    @property
    def key_hash(self) -> int:
        return int(self.inputs[-1])

    @property
    def row_hash(self) -> int:
        """Only a dataset with a key and compared values has it."""
        return int(self.inputs[-2])


def add_to(totals: dict[K, Measures], key: K, measures: Measures) -> None:
    totals[key] = totals[key].plus(measures) if key in totals else measures


class _Tally:
    """Adds up measures by bucket and segment, and refuses more of them than memory should hold."""

    def __init__(self, dataset: Dataset, spans: Sequence[Span]) -> None:
        self.buckets: Buckets = defaultdict(dict)
        self._dataset, self._cells = dataset, 0
        are_days = not dataset.slices and not any(span.later_days for span in spans)
        self._most_segments = MOST_SEGMENTS if are_days else MOST_CELLS

    def add(self, bucket: int, values: Values, measures: Measures) -> None:
        cell = self.buckets[bucket]
        self._cells += values not in cell
        add_to(cell, values, measures)
        if len(cell) > self._most_segments or self._cells > MOST_CELLS:
            names = ", ".join(field.column.name for field in self._dataset.by)
            words = f"{names} splits a day into over {MOST_SEGMENTS:,} segments"
            raise TooMuchError(f"{words}; put coarser columns in by")


def count(dataset: Dataset, spans: Sequence[Span], sqls: Sequence[str]) -> Buckets:
    """Runs the statements, and gives the measures by bucket and segment.

    A bucket is a span's index or UNDATED_BUCKET, and a whole table is bucket 0. Empty buckets are
    left out.
    """
    dates, width = dataset.dates, len(dataset.by) + bool(dataset.slices)

    def of_groups(rows: Iterator[tuple[int, Row]]) -> Buckets:
        tally = _Tally(dataset, spans)
        for bucket, row in rows:
            if (measures := dataset.read(row[1 + width :])).rows:
                its_slice = ((int(row[width]),),) if dataset.slices else ()
                tally.add(bucket, _segment_of(dataset, row) + its_slice, measures)
        return tally.buckets

    buckets: Buckets = {}
    for sql in sqls:
        if dataset.is_read_by_row:
            by_shard = fetch(dataset, spans, sql, lambda rows: _of_rows(dataset, spans, rows))
        elif dates and not dates.is_ordered:
            by_shard = _stream(dataset, spans, sql, of_groups, rows_at=1 + width)
        else:
            by_shard = [of_groups((int(row[0]), row) for row in dataset.rows(sql))]
        buckets |= by_shard[0] if len(by_shard) == 1 else _added_up(dataset, spans, by_shard)
    if dates and dates.is_ordered and dates.date_format and UNDATED_BUCKET in buckets:
        _refuse_mostly_stray_numbers(dataset, dates, buckets)
    return buckets


def _added_up(dataset: Dataset, spans: Sequence[Span], by_shard: Sequence[Buckets]) -> Buckets:
    tally = _Tally(dataset, spans)
    for bucket, cell in (item for buckets in by_shard for item in buckets.items()):
        for values, measures in cell.items():
            tally.add(bucket, values, measures)
    return tally.buckets


def _segment_of(dataset: Dataset, row: Row) -> Values:
    return tuple([tuple(field.plains(row[i])) for i, field in enumerate(dataset.by, start=1)])


def fetch(
    dataset: Dataset,
    spans: Sequence[Span],
    sql: str,
    consume: Callable[[Iterator[Fetched]], T],
    slices: Mapping[int, Collection[int]] | None = None,
) -> list[T]:
    """Runs a statement that gives single rows, and hands each shard's to `consume` as they arrive.

    With `slices`, it is the planner's `fetching`: only their rows are kept, with all their cells.
    """
    key, values = dataset.key, dataset.values
    fields = planner.cells_of(dataset, all_cells=slices is not None)
    key_start = 1 + len(dataset.by)
    key_end = key_start + (len(key.values()) if key else 0)
    cells_start = key_end + bool(dataset.updated)
    cells_end = cells_start + len(fields)
    long = [(i, field) for i, field in enumerate(fields) if field.may_be_long]
    by_python = values.hashed_by_python if values else []
    hashed = [(i if slices is not None else n) for n, i in enumerate(by_python)]
    row_hash_at = len(dataset.sums)

    def taken_apart(rows: Iterator[tuple[int, Row]]) -> Iterator[Fetched]:
        for bucket, row in rows:
            stored, inputs = tuple(row[key_start:key_end]), list(row[cells_end:])
            if key and key.may_be_nested:
                stored = tuple(key.hashable(stored))
            if key and not key.is_hashed_in_sql:
                inputs.append(digest(key.firm(stored), 4))
            if slices is not None and inputs[-1] % dataset.slices not in slices.get(bucket, ()):
                continue
            cells = list(row[cells_start:cells_end])
            for place, field in long:
                cells[place] = field.held(cells[place])
            if hashed:
                rest = [fields[place].value(cells[place]) for place in hashed]
                inputs[row_hash_at] = digest((int(inputs[row_hash_at]), rest), 4)
            yield Fetched(
                bucket,
                _segment_of(dataset, row) if dataset.by else (),
                () if key and key.is_makeshift else stored,
                row[key_end] if dataset.updated else None,
                tuple(inputs),
                () if slices is None else tuple(cells),
            )

    return _stream(dataset, spans, sql, lambda rows: consume(taken_apart(rows)))


def _of_rows(dataset: Dataset, spans: Sequence[Span], rows: Iterator[Fetched]) -> Buckets:
    """Measures single rows. Where distinct keys are counted, they come in the order of those."""
    tally, key, cells_of_key = _Tally(dataset, spans), None, set[tuple[int, Values]]()
    while some := list(islice(rows, ROWS_AT_ONCE)):
        inputs, new_keys = defaultdict(list), defaultdict[tuple[int, Values], int](int)
        for row in some:
            its_slice = [(row.key_hash % dataset.slices,)] if dataset.slices else []
            cell = row.bucket, (*row.segment, *its_slice)
            inputs[cell].append(row.inputs)
            if row.key != key:
                key, cells_of_key = row.key, set()
            new_keys[cell] += cell not in cells_of_key
            cells_of_key.add(cell)
        for cell, own in inputs.items():
            measures = dataset.add_up(own, [1] * len(own))
            tally.add(
                *cell, measures._replace(keys=new_keys[cell]) if dataset.counts_keys else measures
            )
    return tally.buckets


def _stream(
    dataset: Dataset,
    spans: Sequence[Span],
    sql: str,
    consume: Callable[[Iterator[tuple[int, Row]]], T],
    rows_at: int | None = None,
) -> list[T]:
    """Hands a statement's rows to `consume`, each with its bucket. Text dates are parsed for that.

    If most of the table's dates do not parse, the format is wrong, and that is an error. If each
    row stands for a group, `rows_at` is the column that has the group's number of rows.
    """
    dates = dataset.dates
    if dates is None or dates.is_ordered:
        return dataset.stream(sql, lambda rows: consume((int(r[0]), r) for r in rows))
    find = _span_finder(spans, dates.calendar)

    def of_shard(rows: Iterator[Row]) -> tuple[T, int]:
        strays_over_dated = 0

        def with_buckets() -> Iterator[tuple[int, Row]]:
            nonlocal strays_over_dated
            for row in rows:
                is_blank = row[0] is None or not str(row[0]).strip()
                when = None if is_blank else dates.parse(row[0])
                if not is_blank:
                    times = int(row[rows_at] or 0) if rows_at else 1
                    strays_over_dated += -times if when else times
                bucket = UNDATED_BUCKET if when is None else find(when)
                if bucket is not None:
                    yield bucket, row

        return consume(with_buckets()), strays_over_dated

    answers, strays = zip(*dataset.stream(sql, of_shard), strict=True)
    # Under slices the dates are not judged, since the rows may be only some of the table's.
    excess, outside = 0 if dataset.slices else sum(strays), dates.surely_outside(spans)
    if excess > 0 and (outside is None or not has(dataset, outside, excess)):
        raise dates.unreadable()
    return list(answers)


def rows_by_span(dataset: Dataset, spans: Sequence[Span]) -> list[int]:
    """Counts only the rows of each span. A table without dates gives its one count."""
    bare = dataset.bare()
    buckets = count(bare, spans, planner.counting(bare, spans, undated=False))
    return [
        buckets.get(i, {}).get((), Measures()).rows for i in range(len(spans) if bare.dates else 1)
    ]


def rows_by_time(dataset: Dataset, spans: Sequence[Span]) -> list[int]:
    """Counts the rows of spans shorter than a day. A row that has only a date is in none."""
    has_times = dataset.dates and dataset.dates.has_times
    return rows_by_span(dataset, spans) if has_times else [0] * len(spans)


def _span_finder(spans: Sequence[Span], calendar: Calendar) -> Callable[[date], int | None]:
    """Gives a function that finds the index of the span that holds a parsed value."""
    starts = [span.start for span in spans]
    whole = [
        index
        for index, span in enumerate(spans)
        if span.later_days
        or span.end - span.start >= calendar.end_of(span.day) - calendar.start_of(span.day)
    ]
    first_days = [spans[index].day for index in whole]

    def find(when: date) -> int | None:
        if not isinstance(when, datetime):
            place = bisect_right(first_days, when) - 1
            return whole[place] if place >= 0 and when <= spans[whole[place]].last else None
        index = max(0, bisect_right(starts, when) - 1)
        if not spans or (when < starts[index] and spans[index].day > date.min):
            return None
        return index if when < spans[index].end or spans[index].last == date.max else None

    return find


def _refuse_mostly_stray_numbers(dataset: Dataset, dates: Dates, buckets: Buckets) -> None:
    """Raises if most numbers in the date column are no dates, which means a wrong format."""
    rows = {
        bucket: sum(measures.rows for measures in cell.values()) for bucket, cell in buckets.items()
    }
    undated, stray = rows.pop(UNDATED_BUCKET), dates.stray()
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
