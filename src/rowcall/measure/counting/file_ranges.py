"""Lets a statement skip the files of a lake table that cannot have a row of its days."""

from collections.abc import Sequence

import sqlalchemy as sa

from rowcall.connectors.engines.base.spelling import Expression
from rowcall.connectors.relations import FILE_RANGE
from rowcall.measure.sides.dates import Dates, Span


def in_needed_files(dates: Dates, spans: Sequence[Span], *, undated: bool) -> list[Expression]:
    """Gives a test that all wanted rows pass, if there is one that needs no file to be opened."""
    if not dates.column.has_file_range:
        return []
    stretches: list[Span] = []
    for span in spans:
        if stretches and stretches[-1].end == span.start:
            first = stretches.pop()
            span = first._replace(end=span.end, later_days=(span.last - first.day).days)
        stretches.append(span)
    tests = [_overlaps(*dates.bounds(stretch)) for stretch in stretches]
    if undated:
        tests.append(FILE_RANGE.has_nulls)
    return [sa.literal_column(f"({' OR '.join(tests)})")]


def _overlaps(low: str | None, high: str | None) -> str:
    ends_late_enough = f"{FILE_RANGE.last} >= {low}" if low else "true"
    starts_early_enough = f"{FILE_RANGE.first} < {high}" if high else "true"
    return f"({ends_late_enough} AND {starts_early_enough})"
