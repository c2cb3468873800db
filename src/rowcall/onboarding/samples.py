"""A first look at a column's values, at the cost of a few rows."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date

from rowcall.connectors.relations import Column
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.dates import EPOCH_DIGITS, Dates

ROWS = 200
PLAUSIBLE_YEARS = range(1980, 2100)


def sample(dataset: Dataset, column: Column) -> list[object]:
    """Fetches some of a column's values, unfiltered, since a filter could read the whole table."""
    spelling = dataset.spelling
    bare = replace(dataset, dates=None, filters=[])
    statement = bare.select(spelling.column(column), where=spelling.partition_filter(column))
    rows = dataset.rows(spelling.render(statement.limit(ROWS)))
    return [value for (value,) in rows if value is not None and str(value).strip()]


def are_mostly_plausible(parsed: Sequence[date | None]) -> bool:
    plausible = sum(when is not None and when.year in PLAUSIBLE_YEARS for when in parsed)
    return 2 * plausible > len(parsed)


def fitting_formats(dates: Dates, values: Sequence[object]) -> list[str | None]:
    """Gives the formats in which most values are plausible dates. None stands for ISO 8601.

    Day-first and month-first text cannot be told apart safely, so neither is tried.
    """
    readers = [
        replace(dates, date_format=date_format, stored_in=UTC)
        for date_format in (None, "yyyymmdd", *EPOCH_DIGITS, "epoch_days")
    ]
    return [
        reader.date_format
        for reader in readers
        if are_mostly_plausible([reader.parse(value) for value in values])
    ]
