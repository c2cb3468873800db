"""Says in a sentence which columns differ, and how."""

from collections import defaultdict
from collections.abc import Sequence

from rowcall.core.differences import Changes
from rowcall.core.results import How

MOST_FAULTS, MOST_NAMES = 3, 4
MEANINGS = {
    How.STALE: "the target has an older version",
    How.TRUNCATED: "the target has it cut short",
    How.ROUNDED: "the target has it rounded",
    How.SHIFTED: "the target has it off by one constant amount",
    How.NULLED: "the target has NULL",
    How.DEFAULTED: "the target has one constant in place of NULL",
    How.ENCODING: "the target has characters garbled or lost",
    How.OTHER: "the target has other values",
    How.MISSING: "the target has no such column",
}


def changes_in_words(changes: Changes, *, at_least: bool) -> str:
    """Names the commonest faults. Columns that differ alike and as often share a clause."""
    alike = defaultdict(list)
    for column, rows, how in changes.columns:
        alike[rows or 0, how].append(column)
    if not alike:
        return f"values differ in {_rows(changes.rows, at_least)}"
    clauses = [
        f"{names_in_words(names)} differ{'s' * (len(names) == 1)} in {_rows(rows, at_least)}: "
        f"{MEANINGS[how]}"
        for (rows, how), names in alike.items()
    ]
    rest = sum(map(len, list(alike.values())[MOST_FAULTS:]))
    more = [f"{rest:,} more fault{'s' * (rest != 1)} of columns"] if rest else []
    return "; ".join(clauses[:MOST_FAULTS] + more)


def names_in_words(names: Sequence[str]) -> str:
    if len(names) > MOST_NAMES:
        names = [*names[: MOST_NAMES - 1], f"{len(names) - MOST_NAMES + 1:,} more columns"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _rows(number: int, at_least: bool) -> str:
    return f"{'at least ' * at_least}{number:,} row{'s' * (number != 1)}"
