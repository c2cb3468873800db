"""Cuts the day that is not over at the time up to which `max_lag` has it judged."""

from dataclasses import replace
from datetime import date, datetime

from rowcall.measure.counting import count_queries
from rowcall.measure.counting.reading import Part, Reading
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.dates import Span
from rowcall.measure.sides.pair import Pair


def cut_at(part: Part, until: datetime | None) -> Part:
    spans = [
        span._replace(end=until) if until and span.start < until < span.end else span
        for span in part.spans
    ]
    return replace(part, spans=spans)


def why_it_cannot_be_cut(reading: Reading, pair: Pair, day: date, until: datetime) -> str | None:
    """Says which side has only dates, and so cannot tell the rows up to a time from the rest."""
    whole = Span.of(pair.check.rules.calendar, day, day)

    def has_times(dataset: Dataset) -> bool:
        dates = dataset.dates
        if not dates or not dates.has_times or dates.is_ordered:
            return bool(dates and dates.has_times)
        # A text column may hold times or only dates. Rows with only a date are in neither half.
        halves = whole._replace(end=until), whole._replace(start=until)
        has_rows = any(count_queries.rows_by_span(dataset, [whole]))
        return not has_rows or any(count_queries.rows_by_time(dataset, halves))

    for side, is_fit in zip(pair.check.sides, reading.on_both(pair, has_times), strict=True):
        if not is_fit:
            remedy = "choose a date_column with times, or set max_lag: null"
            return f"max_lag needs times, and the {side.role} has only dates; {remedy}"
    return None
