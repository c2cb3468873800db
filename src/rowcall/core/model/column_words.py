"""Says in a sentence which columns differ, and how."""

import re
from collections import defaultdict
from collections.abc import Sequence

from rowcall.core.model.differences import Changes
from rowcall.core.model.results import ColumnDifference, How

MOST_FAULTS = 3
MOST_NAMES = 4
# The usual names of the column that says when a row last changed.
TIME_OF_CHANGE = re.compile(r"(?i)updat|modif|chang|edited")
MEANINGS = {
    How.STALE: "the target has an older version",
    How.TRUNCATED: "the target has it cut short",
    How.ROUNDED: "the target has it rounded",
    How.SHIFTED: "the target has it off by one constant amount",
    How.NULLED: "the target has NULL",
    How.DEFAULTED: "the target has one constant in place of NULL",
    How.ENCODING: "the target has characters garbled or lost",
    How.REPLACED: "the target has one constant in place of many values",
    How.SWAPPED: "the target has another column's value",
    How.RECODED: "the target has a code of its own for each value",
    How.OTHER: "the target has other values",
    How.MISSING: "the target has no such column",
    How.INCOMPARABLE: "the target has a type that cannot be compared",
}
IN_ANOTHER_ZONE = "the target has it off as by a time zone"


def changes_in_words(changes: Changes, *, at_least: bool) -> str:
    """Names the commonest faults. Columns that differ alike and as often share a clause."""
    alike = defaultdict(list)
    for column, rows, how in _telling(changes.columns):
        is_zoned = how is How.SHIFTED and column in changes.in_another_zone
        alike[rows or 0, IN_ANOTHER_ZONE if is_zoned else MEANINGS[how]].append(column)
    # Without a key, some changed rows cannot be matched with their old versions.
    if sum(found.rows or 0 for found in changes.columns) < changes.rows:
        among = changes._replace(rows=0)
        known = f"; among them, {changes_in_words(among, at_least=at_least)}" if alike else ""
        return f"values differ in {rows_in_words(changes.rows, at_least)}{known}"
    clauses = [
        f"{names_in_words(names)} {'each differ' if len(names) > 1 else 'differs'} in "
        f"{rows_in_words(rows, at_least)}: {meaning}"
        for (rows, meaning), names in alike.items()
    ]
    rest = sum(map(len, list(alike.values())[MOST_FAULTS:]))
    more = [f"`columns` has {rest:,} more"] if rest else []
    return "; ".join(clauses[:MOST_FAULTS] + more)


def _telling(columns: Sequence[ColumnDifference]) -> Sequence[ColumnDifference]:
    """Leaves out a stale column such as updated_at if others are stale, since it adds nothing."""
    stale = [found for found in columns if found.how is How.STALE]
    times = [found for found in stale if TIME_OF_CHANGE.search(found.column)]
    return (
        [found for found in columns if found not in times] if len(times) < len(stale) else columns
    )


def names_in_words(names: Sequence[str]) -> str:
    if len(names) > MOST_NAMES:
        names = [*names[: MOST_NAMES - 1], f"{len(names) - MOST_NAMES + 1:,} more columns"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def rows_in_words(number: int, at_least: bool = False) -> str:
    rows = "1 row" if number == 1 else f"{number:,} rows"
    return f"at least {rows}" if at_least else rows
