"""The columns in which a day differs, over all of its segments."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from rowcall.core.model.results import How, Result


class DifferingColumn(NamedTuple):
    column: str
    # None for a column that the target lacks, or that cannot be compared.
    rows: int | None
    how: How
    at_least: bool


def differing_columns(of_day: Iterable[Result]) -> list[DifferingColumn]:
    """Adds up each column's faults. Missing columns come first, and then the commonest."""
    parts = defaultdict(list)
    at_least = False
    for result in of_day:
        # A search that has ended early may have left out rows of any segment.
        at_least |= result.at_least
        for column, rows, how in result.columns:
            parts[column, how].append(rows or 0)
    found = (
        DifferingColumn(column, sum(rows) or None, how, at_least)
        for (column, how), rows in parts.items()
    )
    return sorted(found, key=lambda column: (column.rows is not None, -(column.rows or 0)))


def column_labels(columns: Iterable[DifferingColumn]) -> list[str]:
    return [f"{column.column} ({column.how})" for column in columns]


def rows_words(rows: int | None, at_least: bool) -> str:
    if rows is None:
        return ""
    return f"at least {rows:,}" if at_least else f"{rows:,}"
