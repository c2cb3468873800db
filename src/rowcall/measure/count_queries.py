"""Runs the planner's statements, and turns their rows into measures."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from rowcall.connectors.engines.base.sessions import Row
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.core.days import Calendar
from rowcall.core.measures import EXACT, Measures
from rowcall.errors import CountError
from rowcall.measure import planner
from rowcall.measure.dataset import ONLY_ROWS, Dataset
from rowcall.measure.dates import Dates, Span
from rowcall.measure.planner import MOST_SEGMENTS, UNDATED_BUCKET, Layout

Values = tuple[str | None, ...]
Buckets = dict[int, dict[Values, Measures]]


def statements(dataset: Dataset, spans: Sequence[Span], *, undated: bool) -> list[str]:
    """Gives the SQL that measures these spans, and with `undated` the rows without a date."""
    dates = dataset.dates
    if dataset.relation.is_empty:
        return []
    if dates is None:
        return [planner.whole_table(dataset)]
    if dates.is_ordered:
        return planner.ordered(dataset, dates, spans, undated)
    return [planner.raw_values(dataset, dates, spans)]


def count(dataset: Dataset, spans: Sequence[Span], sqls: Sequence[str]) -> Buckets:
    """Runs the statements, and gives the measures by bucket and segment.

    A bucket is a span's index or UNDATED_BUCKET, and a whole table is bucket 0. Empty buckets are
    left out.
    """
    dates = dataset.dates
    if sqls and dates and not dates.is_ordered:
        return _count_text(dataset, dates, spans, sqls[0])
    buckets: Buckets = defaultdict(dict)
    layout = Layout.of(dataset, with_key=False)
    for sql in sqls:
        for row in dataset.connector.rows(sql):
            measures = dataset.read(row[layout.measures])
            if measures.rows:
                _add(
                    dataset,
                    buckets[int(row[0])],
                    tuple(map(as_text, row[layout.segment])),
                    measures,
                )
    if dates and dates.date_format and UNDATED_BUCKET in buckets:
        _refuse_mostly_stray_numbers(dataset, dates, buckets)
    return buckets


def rows_by_span(dataset: Dataset, spans: Sequence[Span]) -> list[int]:
    """Counts only the rows of each span. A table without dates gives its one count."""
    bare = replace(dataset, by=(), measures=ONLY_ROWS)
    buckets = count(bare, spans, statements(bare, spans, undated=False))
    return [
        buckets.get(i, {}).get((), Measures()).rows for i in range(len(spans) if bare.dates else 1)
    ]


def rows_by_time(dataset: Dataset, spans: Sequence[Span]) -> list[int]:
    """Counts the rows of spans shorter than a day. A row that has only a date is in none."""
    has_times = dataset.dates and dataset.dates.has_times
    return rows_by_span(dataset, spans) if has_times else [0] * len(spans)


def as_text(value: object) -> str | None:
    """Writes a value as the same text, whatever type an engine has for it."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, bytes | memoryview):
        return bytes(value).decode(errors="backslashreplace")
    if isinstance(value, float | Decimal):
        return f"{Decimal(str(value)).normalize(EXACT):f}" if value else "0"
    if isinstance(value, timedelta) and value.days == 0:
        value = (datetime.min + value).time()  # MySQL's TIME
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None)
    return str(value)


def _add(
    dataset: Dataset, cell: dict[Values, Measures], values: Values, measures: Measures
) -> None:
    cell[values] = cell[values].plus(measures) if values in cell else measures
    if len(cell) > MOST_SEGMENTS:
        names = ", ".join(column.name for column in dataset.by)
        raise CountError(
            f"{names} splits a day into over {MOST_SEGMENTS:,} segments; put coarser columns in by"
        )


def span_finder(spans: Sequence[Span], calendar: Calendar) -> Callable[[date], int | None]:
    """Gives a function that finds the index of the span that holds a parsed value."""
    starts = [span.start for span in spans]
    whole = [
        span.end - span.start >= calendar.end_of(span.day) - calendar.start_of(span.day)
        for span in spans
    ]
    by_day = {span.day: index for index, span in enumerate(spans) if whole[index]}

    def find(when: date) -> int | None:
        if not isinstance(when, datetime):
            return by_day.get(when)
        index = bisect_right(starts, when) - 1
        return index if index >= 0 and when < spans[index].end else None

    return find


def _count_text(dataset: Dataset, dates: Dates, spans: Sequence[Span], sql: str) -> Buckets:
    """Parses the raw dates in Python, and adds each group of rows to its bucket.

    If most of the table's dates do not parse, the format is wrong, and that is an error.
    """
    layout, find = Layout.of(dataset, with_key=True), span_finder(spans, dates.calendar)

    def consume(rows: Iterator[Row]) -> tuple[Buckets, int]:
        buckets: Buckets = defaultdict(dict)
        key: Row = ()
        cells_of_key: set[tuple[int, Values]] = set()
        strays_over_dated = 0
        for row in rows:
            is_blank = row[0] is None or not str(row[0]).strip()
            when = None if is_blank else dates.parse(row[0])
            aggregates = row[layout.measures]
            if not is_blank:
                strays_over_dated += int(aggregates[0]) * (1 if when is None else -1)
            bucket = UNDATED_BUCKET if when is None else find(when)
            if bucket is None:
                continue
            values = tuple(map(as_text, row[layout.segment]))
            if dataset.key:
                # The rows come in the order of their keys, so only one key is remembered.
                if row[layout.key] != key:
                    key, cells_of_key = row[layout.key], set()
                aggregates = (*aggregates, (bucket, values) not in cells_of_key)
                cells_of_key.add((bucket, values))
            _add(dataset, buckets[bucket], values, dataset.read(aggregates))
        return buckets, strays_over_dated

    buckets, excess = dataset.connector.stream(sql, consume)
    if excess > 0 and not _has(dataset, planner.surely_outside(dates, spans), excess):
        raise dates.unreadable()
    return buckets


def _refuse_mostly_stray_numbers(dataset: Dataset, dates: Dates, buckets: Buckets) -> None:
    """Raises if most numbers in the date column are no dates, which means a wrong format."""
    rows = {
        bucket: sum(measures.rows for measures in cell.values()) for bucket, cell in buckets.items()
    }
    undated, stray = rows.pop(UNDATED_BUCKET), dates.stray()
    if stray is None or undated <= sum(rows.values()):
        return
    strays = dataset.connector.rows(planner.count_up_to(dataset, stray, undated))[0][0]
    if strays and not _has(dataset, ~stray, strays):
        raise dates.unreadable()


def _has(dataset: Dataset, where: Expression | None, rows: int) -> bool:
    """Tells whether at least this many rows pass the test, without counting any further."""
    if where is None:
        return False
    return bool(dataset.connector.rows(planner.count_up_to(dataset, where, rows))[0][0] >= rows)
