"""Extra queries that explain a count of no rows, or undated rows that the target seems to lack.

Without them, a wrong filter or date format would pass as two sides that agree on 0.
"""

from dataclasses import replace
from datetime import date

from rowcall.connectors.connections import blaming
from rowcall.core.due import FIRST_PLAUSIBLE, LAST_PLAUSIBLE
from rowcall.errors import ConnectionDownError, CountError
from rowcall.measure.counting import planner
from rowcall.measure.counting.count_queries import has, rows_by_span
from rowcall.measure.counting.reading import Reading
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.dates import Dates, Span
from rowcall.measure.sides.pair import Pair

# The days with which loaders replace a date that is missing, under the names people know them by.
PLACEHOLDERS = {
    "1900-01-01 or earlier": (date.min, date(1900, 1, 1)),
    "1970-01-01": (date(1969, 12, 31), date(1970, 1, 1)),
    "in 9999": (date(9999, 1, 1), date.max),
}
# The dates that real rows may have. 1970 is left out, since that is where all rows land if seconds
# are read as milliseconds.
FIRST_REAL_DAY = date(1971, 1, 1)
PLAUSIBLE = (FIRST_PLAUSIBLE, date(1969, 12, 30)), (FIRST_REAL_DAY, LAST_PLAUSIBLE)
SAMPLE = 10_000


def are_both_empty(reading: Reading, pair: Pair) -> bool:
    """Tells whether both tables are wholly empty, after the source had no rows to count.

    Raises if the configuration is the cause: a wrong date column or format, or a filter that leaves
    no row.
    """
    if pair.has_an_empty_side:
        return False
    source = pair.source
    side = pair.check.source
    dates = None if source.relation.day_column else source.dates
    try:
        if dates and has_a_plausible_date(source, dates):
            return False
        passes_any = has(source, None)
        filled = reading.on_both(pair, lambda dataset: has(replace(dataset, filters=[]), None))
    except ConnectionDownError:
        raise
    except CountError:
        return False  # The engine may refuse to look beyond the days, which then stand as empty.
    with blaming(side):
        if dates and passes_any:
            key = "date_format" if dates.date_format else "date_column"
            raise CountError(f"No row has a plausible date in {dates.column.name}; correct {key}")
        if filled[0] and not passes_any and not pair.check.rules.allow_empty:
            settings = ["where"] if side.where else []
            if len(source.filters) > len(side.where):
                settings.append("deleted_column")
            keys = " or ".join(settings)
            raise CountError(
                f"It has rows, but {keys} leaves none; correct that, or set allow_empty"
            )
    return not any(filled) and not pair.check.has_a_file_a_day


def has_a_plausible_date(dataset: Dataset, dates: Dates) -> bool:
    if dates.is_ordered:
        spans = [Span.of(dates.calendar, *days) for days in PLAUSIBLE]
        return has(dataset, planner.within(dates, spans))
    some = dataset.select(dates.value, where=dates.value.is_not(None)).distinct().limit(SAMPLE)
    days = (dates.day_of(raw) for (raw,) in dataset.rows(dataset.spelling.render(some)))
    return any(day and first <= day <= last for day in days for first, last in PLAUSIBLE)


def where_undated_rows_are(reading: Reading, pair: Pair) -> str | None:
    """Says if the target has a surplus on a day that stands for "no date"."""
    calendar = pair.check.rules.calendar
    spans = [Span.of(calendar, *days) for days in PLACEHOLDERS.values()]
    try:
        source, target = reading.on_both(pair, lambda dataset: rows_by_span(dataset, spans))
    except ConnectionDownError:
        raise
    except CountError:
        return None
    surplus, name = max(
        (theirs - ours, name)
        for ours, theirs, name in zip(source, target, PLACEHOLDERS, strict=True)
    )
    if surplus <= 0:
        return None
    rows = "1 more row" if surplus == 1 else f"{surplus:,} more rows"
    return (
        f"the target has {rows} dated {name} than the source, so the load may have put them there"
    )
